//! Reads a table for a query.
//!
//! Statistics rule out files, row groups and pages. What is left is read in **windows** of a few
//! thousand rows. Each test of the query narrows a window's selection, and a column is decoded only
//! when a test or the result needs it, so a window that no row survives costs little more than one
//! column. A test on a column with a dictionary runs once for each distinct value.
//!
//! ```text
//! provider    chooses files, and turns filters into tests
//! operator    the plan node; takes the sort order, lanes and hints that the optimizer gives it
//! division    shares it out among workers
//! lane        walks its share of the row groups, and gathers small results into batches
//! piece       one row group: its windows, their selections, and its columns
//! chunk       one column of it, a page at a time
//! ```

mod chunk;
mod division;
mod key_filter;
mod key_order;
mod lane;
mod operator;
mod piece;
mod provider;
mod prune_files;
mod prune_groups;
mod sample;
mod selection;
mod test;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::physical_optimizer::pruning::PruningPredicate;
use roaring::RoaringBitmap;
use wharf_catalog::{Column, DataFile, Schema};

pub(crate) use self::division::ScanDescription;
pub(crate) use self::key_filter::{KeyFilter, KeySet};
pub(crate) use self::operator::ScanExec;
pub(crate) use self::provider::{ScanNotes, TableScan, View};
pub(crate) use self::sample::{Sample, WantsSamples};
use self::test::Test;
use super::Storage;
use crate::encode::PAGE_ROWS;

/// What a scan reads, however its work is shared out.
#[derive(Clone, Debug)]
struct Source {
    storage: Arc<Storage>,
    name: String,
    definition: Arc<Schema>,
    /// Every column that the scan could read. A row's file and position may come last.
    schema: SchemaRef,
    /// For each of those before the file and the position, its place in `definition`.
    stored: Vec<usize>,
    /// Positions in `schema`.
    projection: Vec<usize>,
    on_disk: Vec<Chosen>,
    inline: Vec<Chosen>,
    tests: Vec<Arc<Test>>,
    /// Of all the tests together.
    pruning: Option<Arc<PruningPredicate>>,
    limit: Option<usize>,
}

impl Source {
    /// None for a row's file or position.
    fn column(&self, position: usize) -> Option<&Column> {
        self.stored.get(position).map(|&place| &self.definition.columns[place])
    }

    fn files(&self) -> impl Iterator<Item = &Chosen> + Clone {
        self.on_disk.iter().chain(&self.inline)
    }

    fn rows(&self) -> u64 {
        self.files().map(Chosen::rows).sum()
    }

    /// The most that would each have enough to do.
    fn useful_lanes(&self) -> usize {
        let row_groups: usize = self.on_disk.iter().map(|chosen| chosen.file.contents.row_groups.len()).sum();
        row_groups.min(self.rows() as usize / (4 * PAGE_ROWS)).max(1)
    }

    /// The positions of the columns by which files are sorted, as far as the scan has them.
    fn sort_key(&self) -> Vec<usize> {
        let places = self.definition.positions(self.definition.file_order()).into_iter();
        places.map_while(|place| self.stored.iter().position(|&other| other == place)).collect()
    }
}

#[derive(Clone, Debug)]
struct Chosen {
    /// Among the table's files.
    index: usize,
    file: Arc<DataFile>,
    skipped: Arc<RoaringBitmap>,
}

impl Chosen {
    /// None if no row is left.
    fn new(index: usize, file: &Arc<DataFile>, shows_tombstones: bool) -> Option<Self> {
        let skipped = match shows_tombstones || file.contents.tombstones.is_empty() {
            true => file.dead.clone(),
            false => Arc::new(&*file.dead | &file.contents.tombstones),
        };
        Some(Self { index, file: file.clone(), skipped }).filter(|chosen| chosen.rows() > 0)
    }

    fn rows(&self) -> u64 {
        self.file.contents.rows - self.skipped.len()
    }
}

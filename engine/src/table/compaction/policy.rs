//! Which files to write again, and when.
//!
//! Only neighbours in the order of arrival are merged, since REPLACE follows that order. A file
//! joins a merge only if the newer ones in it are together as large, so a row is written again a
//! number of times that grows with the logarithm of the table's size.

use std::collections::HashMap;
use std::sync::Arc;

use wharf_catalog::{DataFile, FileId, KeyModel, Table, Version};

use super::cluster::MIN_CELL_ROWS;
use crate::table::keys::are_distinct;
use crate::table::open_files::MAX_FILE_ROWS;

const FLUSH_FILES: usize = 256;
const FLUSH_BYTES: u64 = 8 << 20;
/// Writers wait once a table has this many times what starts a flush or a compaction.
const OVERLOAD: usize = 8;
/// The small files, beyond a few for each partition, that start a compaction at once.
const COMPACTION_FILES: usize = 32;
const SMALL_FILE_BYTES: u64 = 8 << 20;
/// Files below this size count as equally large.
const TINY_BYTES: u64 = 256 << 10;

const MIN_MERGED: usize = 4;
/// Each input of a merge holds a row group in memory, unless all are small enough to be sorted at once.
const MAX_MERGED: usize = 16;
const MAX_MERGED_BYTES: u64 = 512 << 20;
const MAX_MERGED_ROWS: u64 = 2 * MAX_FILE_ROWS as u64;
/// One round swaps its files together, so it must not grow with the table.
const MAX_GROUPS: usize = 64;
const MAX_DEAD_PERCENT: u64 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Flush,
    /// What is worth its cost.
    Tidy,
    /// As few files as can be, with no dead row.
    Whole,
}

pub(super) struct Backlog {
    inline_files: usize,
    inline_bytes: u64,
    spare_small_files: usize,
}

impl Backlog {
    pub fn of(table: &Table) -> Self {
        let inline = || table.files.iter().filter(|file| file.is_inline());
        let is_cell = |file: &DataFile| !file.contents.clustered_by.is_empty();
        let mut small: Vec<_> =
            table.files.iter().filter(|file| !file.is_inline() && file.contents.bytes < SMALL_FILE_BYTES).collect();
        // The cells of one rewrite are small by design, and count as one.
        small.dedup_by(|next, file| is_cell(file) && is_cell(next) && file.transaction == next.transaction);
        Self {
            inline_files: inline().count(),
            inline_bytes: inline().map(|file| file.contents.bytes).sum(),
            spare_small_files: small.len().saturating_sub(MIN_MERGED * table.partitions.len()),
        }
    }

    pub fn needs_flush(&self) -> bool {
        self.inline_files >= FLUSH_FILES || self.inline_bytes >= FLUSH_BYTES
    }

    pub fn needs_compaction(&self) -> bool {
        self.spare_small_files >= COMPACTION_FILES
    }

    pub fn is_overloaded(&self) -> bool {
        self.inline_files >= OVERLOAD * FLUSH_FILES
            || self.inline_bytes >= OVERLOAD as u64 * FLUSH_BYTES
            || self.spare_small_files >= OVERLOAD * COMPACTION_FILES
    }
}

/// Files that are written again together or not at all, because nothing else would keep their order.
type Unit<'a> = &'a [Arc<DataFile>];

/// The table when the work began. What comes later is left, or steady writers would keep the work going.
#[derive(Clone, Copy)]
pub(super) struct Horizon {
    pub version: Version,
    pub file: FileId,
}

/// Each group is to become new files.
pub(super) fn choose(table: &Table, goal: Goal, horizon: Horizon) -> Vec<Vec<Arc<DataFile>>> {
    let mut partitions = HashMap::<_, Vec<_>>::new();
    for file in table.files.iter().filter(|file| file.version <= horizon.version) {
        partitions.entry(file.partition).or_default().push(file.clone());
    }
    let is_aggregate = table.schema.model == KeyModel::Aggregate;
    let mut groups = Vec::new();
    for mut files in partitions.into_values() {
        let is_wanted = |file: &Arc<DataFile>| file.is_inline() == (goal == Goal::Flush);
        // In the other models, what lies between two files does not matter.
        files.retain(|file| is_aggregate || is_wanted(file));
        for run in files.split(|file| !is_wanted(file)).filter(|run| !run.is_empty()) {
            let same_unit = |a: &Arc<DataFile>, b: &Arc<DataFile>| {
                a.version == b.version && (is_aggregate || a.contents.rank == b.contents.rank)
            };
            let units: Vec<Unit> = run.chunk_by(same_unit).collect();
            match goal {
                Goal::Flush => groups.push(run.to_vec()),
                Goal::Tidy => groups
                    .extend(unclustered(&units, table).or_else(|| worthwhile(&units, table)).map(<[Unit]>::concat)),
                Goal::Whole => {
                    groups.extend(all_that_fit(&units, table, horizon.file).into_iter().map(<[Unit]>::concat))
                }
            }
        }
    }
    let mut rows = 0;
    let has_room = |group: &Vec<Arc<DataFile>>| {
        let rows_before = rows;
        rows += total(&[group], |file| file.contents.rows);
        rows_before < MAX_MERGED_ROWS
    };
    groups.into_iter().take(MAX_GROUPS).take_while(has_room).collect()
}

/// The first neighbours that are not yet laid out by the table's cluster key, and are enough for two cells.
fn unclustered<'a>(units: &'a [Unit<'a>], table: &Table) -> Option<&'a [Unit<'a>]> {
    let key = &table.schema.cluster_key;
    let runs = units.split(|unit| key.is_empty() || unit[0].contents.clustered_by == *key);
    let mut fitting = runs.map(|run| &run[..(1..=run.len()).take_while(|&length| fits(&run[..length])).count()]);
    fitting.find(|run| total(run, |file| file.contents.rows - dead_rows(file)) >= 2 * MIN_CELL_ROWS)
}

fn worthwhile<'a>(units: &'a [Unit<'a>], table: &Table) -> Option<&'a [Unit<'a>]> {
    let weight = |units: &[Unit]| units.iter().map(|unit| live_bytes(unit).max(TINY_BYTES)).sum::<u64>();
    let window = |end: usize| {
        let mut start = end - 1;
        while start > 0
            && fits(&units[start - 1..end])
            && weight(&units[start - 1..start]) <= weight(&units[start..end]) * 5 / 4
        {
            start -= 1;
        }
        &units[start..end]
    };
    let gains = |units: &&[Unit]| {
        let is_small = weight(units) < SMALL_FILE_BYTES * units.len() as u64;
        units.len() >= MIN_MERGED && (is_small || overlap(units, table) || !table.schema.cluster_key.is_empty())
    };
    let is_half_dead =
        |unit: &&[Unit]| 100 * total(unit, dead_rows) >= MAX_DEAD_PERCENT * total(unit, |file| file.contents.rows);
    (1..=units.len())
        .rev()
        .map(window)
        .find(gains)
        .or_else(|| units.chunks(1).filter(|unit| fits(unit)).find(is_half_dead))
}

/// A unit alone is written again only once, since writers may go on deleting from it.
fn all_that_fit<'a>(mut units: &'a [Unit<'a>], table: &Table, newest: FileId) -> Vec<&'a [Unit<'a>]> {
    let mut groups = Vec::new();
    while !units.is_empty() {
        let length = (2..=units.len()).take_while(|&length| fits(&units[..length])).last().unwrap_or(1);
        let group;
        (group, units) = units.split_at(length);
        let has_waste = total(group, |file| dead_rows(file) + file.contents.tombstones.len()) > 0
            || overlap(group, table)
            || unclustered(group, table).is_some();
        groups.extend((length > 1 || (has_waste && fits(group) && group[0][0].id <= newest)).then_some(group));
    }
    groups
}

fn fits(units: &[Unit]) -> bool {
    let bytes = total(units, |file| file.contents.bytes);
    (units.len() <= MAX_MERGED || (bytes < SMALL_FILE_BYTES && units.len() <= FLUSH_FILES))
        && bytes <= MAX_MERGED_BYTES
        && total(units, |file| file.contents.rows) <= MAX_MERGED_ROWS
}

/// Whether a key may have to be looked for in several places.
fn overlap(units: &[Unit], table: &Table) -> bool {
    table.schema.model != KeyModel::Duplicate
        && !are_distinct(units.iter().copied().flatten(), table.schema.file_order())
}

fn live_bytes(unit: Unit) -> u64 {
    total(&[unit], |file| file.contents.bytes * (file.contents.rows - dead_rows(file)) / file.contents.rows)
}

fn dead_rows(file: &DataFile) -> u64 {
    file.dead.len()
}

fn total(units: &[Unit], measure: impl Fn(&DataFile) -> u64) -> u64 {
    units.iter().copied().flatten().map(|file| measure(file)).sum()
}

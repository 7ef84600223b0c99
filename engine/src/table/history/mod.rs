//! A table's past: reading it, reversing it, and letting it go.
//!
//! Every row has the version that added it and, once it is dead, the one that deleted it. So version
//! `v` of a table is the rows with `added <= v < deleted`, wherever they now are: in a live file, in a
//! file that was removed whole, or in a history file, to which compaction moves dead rows.
//!
//! Folding an AGGREGATE KEY table's rows counts as deleting them, at the version of the last, and
//! adding their result at that version. So no version shows any difference.

mod changes;
mod cleaning;
mod lineage;
mod marks;
mod reverse;
mod undo;
mod writer;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use wharf_catalog::{DataFile, KeyModel, PartitionId, Past, Table, Version};

pub(crate) use self::changes::changes;
pub(crate) use self::cleaning::{DEFAULT_KEEP_SECONDS, KEEP_PROPERTY, clean, keep_ms, oldest_to_keep};
use self::lineage::Lineage;
pub(crate) use self::lineage::PORTABLE;
use self::marks::{Choice, Marks};
pub(crate) use self::reverse::restore;
pub(crate) use self::undo::{too_old, undo};
pub(super) use self::writer::{HistoryWriter, merge_small_files};
use super::read::all_but;
use super::{Storage, TableScan, folded_scan, hidden};
use crate::error::Result;
use crate::operator::{Planning, scan_with};
use crate::table::Warehouse;

/// The table as it was at the version of `outline`, or some of the partitions that it had then.
pub(crate) fn table_at(
    warehouse: &Warehouse,
    outline: Table,
    partitions: Option<HashSet<PartitionId>>,
) -> Result<Arc<dyn TableProvider>> {
    let mut past = warehouse.blocking(|| warehouse.catalog.past(&outline, outline.version))?;
    past.files.retain(|past| partitions.as_ref().is_none_or(|chosen| chosen.contains(&past.file.partition)));
    let (past, outline) = (Arc::new(past), Arc::new(outline));
    if outline.schema.model == KeyModel::Aggregate {
        let rows = Lineage::plan(&past, &outline.schema, vec![Choice::VisibleAt(outline.version)])?;
        let order = [hidden::VERSION, hidden::FILE, hidden::ROW];
        return Ok(Arc::new(ViewTable::new(
            folded_scan::fold_rows(rows, &outline.schema, &[], &order)?.build()?,
            None,
        )));
    }
    let schema = TableScan::new(outline.clone(), warehouse.machine.storage.clone(), None).schema();
    Ok(Arc::new(PastScan { past, outline, storage: warehouse.machine.storage.clone(), schema }))
}

/// Works out which rows the version lacks, and is from then on an ordinary scan.
#[derive(Debug)]
struct PastScan {
    past: Arc<Past>,
    outline: Arc<Table>,
    storage: Arc<Storage>,
    schema: SchemaRef,
}

impl PastScan {
    fn plan_scan<'a>(
        &'a self,
        state: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> Planning<'a> {
        Box::pin(async move {
            let (marks, mut table) = (Marks::new(&self.storage, &self.outline.schema), Table::clone(&self.outline));
            for past in &self.past.files {
                let visible = marks.rows(past, Choice::VisibleAt(table.version)).await?;
                if !visible.is_empty() {
                    table.files.push(Arc::new(DataFile {
                        dead: Arc::new(all_but(&past.file, &visible)),
                        ..DataFile::clone(&past.file)
                    }));
                }
            }
            TableScan::new(Arc::new(table), self.storage.clone(), None).scan(state, projection, filters, limit).await
        })
    }
}

impl TableProvider for PastScan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        TableScan::new(self.outline.clone(), self.storage.clone(), None).supports_filters_pushdown(filters)
    }

    scan_with!(plan_scan);
}

fn after(version: Version) -> std::ops::RangeInclusive<i64> {
    version.0 + 1..=i64::MAX
}

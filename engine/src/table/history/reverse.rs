//! RESTORE, and what it shares with UNDO LOAD: a commit that deletes some rows and adds dead ones again.
//!
//! A row that comes back keeps the transaction that first wrote it, so its load can still be undone.

use std::sync::Arc;

use datafusion::logical_expr::ident;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use wharf_catalog::{KeyModel, Past, Reversal, Schema, Table, TableCommit, TableId, TransactionId, Version};

use super::lineage::Lineage;
use super::marks::{Choice, Marks};
use super::{KEEP_PROPERTY, after};
use crate::error::{Error, Result};
use crate::table::hidden::{self, FILE, ROW, VERSION};
use crate::table::{TableWriter, TransactionFiles, Warehouse, WriteTarget, WriterLimits, compaction};

/// What to do to one table.
pub(super) struct Step {
    pub past: Arc<Past>,
    pub deleted: Choice,
    pub put_back: Choice,
    pub reversal: Reversal,
}

/// Makes the rows, columns and partitions of an earlier version the table's next version.
pub(crate) async fn restore(warehouse: &Arc<Warehouse>, table: &Table, version: Version, user: &str) -> Result<()> {
    let _lock = warehouse.gates.lock(table.id).await;
    let past = Arc::new(warehouse.blocking(|| warehouse.catalog.past(table, version))?);
    let (mut outline, now) = (warehouse.catalog.outline_at(&past.current, version)?, &past.current.schema);
    // Ids are never used twice, and how long history lasts is no part of it.
    let mut schema = Schema { next_column_id: now.next_column_id, ..Schema::clone(&outline.schema) };
    schema.properties.retain(|(key, _)| key != KEEP_PROPERTY);
    schema.properties.extend(now.properties.iter().filter(|(key, _)| key == KEEP_PROPERTY).cloned());
    // A widened column stays so, since later versions keep their rows in the same files.
    let (_, kept) = warehouse.catalog.kept_since(&past.current)?;
    for column in &mut schema.columns {
        if let Some(latest) = kept.iter().find_map(|kept| kept.column_with(column.id)) {
            (column.column_type, column.nullable) = (latest.column_type.clone(), latest.nullable);
        }
    }
    outline.schema = Arc::new(schema);
    let (deleted, put_back) = (Choice::AddedIn(after(version)), Choice::LostSince(version));
    reverse(warehouse, vec![Step { past, deleted, put_back, reversal: Reversal::Restore(outline) }], user).await
}

/// The caller holds the lock of every table.
pub(super) async fn reverse(warehouse: &Arc<Warehouse>, steps: Vec<Step>, user: &str) -> Result<()> {
    let tables: Vec<TableId> = steps.iter().map(|step| step.past.current.id).collect();
    let files = TransactionFiles::new(warehouse, TransactionId(warehouse.catalog.next_id()), tables.clone());
    let write = async {
        let mut changes = Vec::new();
        for step in steps {
            changes.push((change_for(warehouse, &step, &files).await?, step.reversal));
        }
        Ok::<_, Error>(changes)
    };
    let written = warehouse.stopping.run_until_cancelled(write).await.unwrap_or_else(|| Err(Error::interrupted()));
    let outcome = written
        .and_then(|changes| Ok(warehouse.blocking(|| warehouse.catalog.reverse(files.transaction.id, user, changes))?));
    files.settle(&outcome);
    tables.into_iter().for_each(|table| compaction::wake(warehouse, table));
    outcome
}

async fn change_for(warehouse: &Arc<Warehouse>, step: &Step, files: &Arc<TransactionFiles>) -> Result<TableCommit> {
    let table = if let Reversal::Restore(outline) = &step.reversal { outline } else { &step.past.current };
    let (marks, mut deletions) = (Marks::new(&warehouse.machine.storage, &table.schema), Vec::new());
    for past in step.past.files.iter().filter(|past| past.removed.is_none()) {
        let rows = marks.rows(past, step.deleted.clone()).await? - &*past.file.dead;
        deletions.extend((!rows.is_empty()).then(|| (past.file.contents.path.clone(), rows)));
    }

    let schema = Arc::new(hidden::with_lineage(&table.schema, 1));
    let mut rows = Lineage::plan(&step.past, &table.schema, vec![step.put_back.clone()])?;
    if schema.model == KeyModel::Aggregate {
        rows = rows.sort([VERSION, FILE, ROW].map(|name| ident(name).sort(true, true)))?;
    }
    let (rows, state) = (
        rows.project(schema.columns.iter().map(|column| ident(column.name.to_lowercase())))?.build()?,
        warehouse.background_state(),
    );
    let mut rows = execute_stream(state.create_physical_plan(&rows).await?, state.task_ctx())?;
    let (target, limits) = (
        Arc::new(WriteTarget { schema, ..WriteTarget::new(table) }),
        WriterLimits::new(&warehouse.machine, 1, None, false),
    );
    let mut writer = TableWriter::new(&warehouse.machine, target, files.clone(), 0, limits).without_folding();
    while let Some(batch) = rows.try_next().await? {
        writer.push_columns(batch.columns().to_vec()).await?;
    }
    Ok(TableCommit {
        table: table.id,
        name: table.name.clone(),
        files: writer.finish().await?,
        deletions,
        ..TableCommit::default()
    })
}

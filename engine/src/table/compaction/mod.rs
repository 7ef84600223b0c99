//! Flush and compaction: writing inline rows and small or half-dead files again as fewer, larger files.
//!
//! Both read a snapshot and hold the table's lock only to swap files. Rows that were deleted in the
//! meantime are marked in the new files, so no writer is ever aborted and no work is ever redone.
//! When they fall behind, writers wait a little. None is refused.

mod cluster;
mod curve;
mod output;
mod policy;
mod rewrite;

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use wharf_catalog::{ColumnId, FileId, Table, TableId, Version};

pub(crate) use self::policy::Goal;
use self::policy::{Backlog, Horizon, choose};
use self::rewrite::{Keep, rewrite};
use super::{TransactionFiles, hidden, history};
use crate::error::{Error, ErrorKind, Result, report};
use crate::table::Warehouse;

const LONGEST_WAIT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
pub(crate) const TOMBSTONE_PROPERTY: &str = "tombstone_keep_seconds";
const DEFAULT_TOMBSTONE_SECONDS: u32 = 30 * 86_400;

/// Starts whatever a commit has made due.
pub(super) fn wake(warehouse: &Arc<Warehouse>, table: TableId) {
    let Some(backlog) = warehouse.catalog.table_by_id(table).map(|table| Backlog::of(&table)) else { return };
    if backlog.needs_flush() {
        start(warehouse, table, Goal::Flush);
    } else if backlog.needs_compaction() {
        start(warehouse, table, Goal::Tidy);
    }
}

/// Does nothing if the same work is under way. A flush is followed by a compaction.
fn start(warehouse: &Arc<Warehouse>, table: TableId, goal: Goal) {
    let gate = warehouse.gates.of(table);
    let Ok(turn) = if goal == Goal::Flush { &gate.flushing } else { &gate.compacting }.clone().try_lock_owned() else {
        return;
    };
    let warehouse = warehouse.clone();
    warehouse.clone().spawn(async move {
        let outcome = pursue(&warehouse, table, goal).await;
        if outcome.is_err() {
            report("flush or compact a table", outcome);
            warehouse.stopping.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_FAILURE)).await;
        }
        drop(turn);
        if goal == Goal::Flush && !warehouse.stopping.is_cancelled() {
            start(&warehouse, table, Goal::Tidy);
        }
    });
}

/// Flushes the table, and then compacts it.
pub(crate) async fn run(warehouse: &Arc<Warehouse>, table: TableId, goal: Goal) -> Result<()> {
    let (warehouse, gate) = (warehouse.clone(), warehouse.gates.of(table));
    // A task of its own, so that it still ends cleanly if this future is dropped.
    let work = warehouse.clone().spawn(async move {
        let (_compacting, flushing) = (gate.compacting.lock().await, gate.flushing.lock().await);
        pursue(&warehouse, table, Goal::Flush).await?;
        drop(flushing);
        pursue(&warehouse, table, goal).await?;
        let Some(table) = warehouse.catalog.table_by_id(table) else { return Ok(()) };
        history::merge_small_files(&warehouse, &table).await?;
        drop(table);
        warehouse.blocking(|| warehouse.collect_garbage());
        Ok(())
    });
    unless_overtaken(work.await?)
}

/// A statement that removed the files, or the table, has left nothing to do for them.
fn unless_overtaken(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| match error.kind() {
        ErrorKind::Conflict | ErrorKind::UnknownTable => Ok(()),
        _ => Err(error),
    })
}

/// Holds a writer back while the table has more than flush and compaction have coped with.
pub(super) async fn wait_for_room(warehouse: &Arc<Warehouse>, table: TableId) {
    if warehouse.catalog.table_by_id(table).is_some_and(|table| Backlog::of(&table).is_overloaded()) {
        let gate = warehouse.gates.of(table);
        let relieved = gate.relieved.notified();
        wake(warehouse, table);
        _ = tokio::time::timeout(LONGEST_WAIT, relieved).await;
    }
}

async fn pursue(warehouse: &Arc<Warehouse>, id: TableId, goal: Goal) -> Result<()> {
    let gate = warehouse.gates.of(id);
    let Some(version) = warehouse.catalog.table_by_id(id).map(|table| table.version) else { return Ok(()) };
    let horizon = Horizon { version, file: FileId(warehouse.catalog.next_id()) };
    while let Some(table) = warehouse.catalog.table_by_id(id) {
        table.check_whole()?;
        let groups = choose(&table, goal, horizon);
        if groups.is_empty() {
            break;
        }
        let (expired, (floor, earlier)) =
            (expired_tombstones(warehouse, &table, goal)?, warehouse.catalog.kept_since(&table)?);
        let keep = Keep { columns: hidden::with_dropped(&table.schema, &earlier), floor, expired };
        let files = TransactionFiles::fresh(warehouse, id);
        let write = async {
            let mut replacements = Vec::new();
            for (lane, inputs) in groups.into_iter().enumerate() {
                replacements.push(rewrite(warehouse, &table, inputs, (files.clone(), 2 * lane), &keep).await?);
            }
            Ok::<_, Error>((replacements, warehouse.gates.lock(id).await))
        };
        let written = warehouse
            .stopping
            .run_until_cancelled(write)
            .await
            .unwrap_or_else(|| Err(wharf_catalog::Error::Closed.into()));
        // A crash before this leaves only a marker and its files, which the next start removes.
        let outcome = written.and_then(|(replacements, _lock)| {
            Ok(warehouse.blocking(|| warehouse.catalog.replace_files(&table, files.transaction.id, &replacements))?)
        });
        files.settle(&outcome);
        gate.relieved.notify_waiters();
        drop(table);
        warehouse.blocking(|| warehouse.collect_garbage());
        unless_overtaken(outcome)?;
    }
    // Writers may be waiting for work that turned out to be none.
    gate.relieved.notify_waiters();
    Ok(())
}

/// The version up to which tombstones are left out. Without a sequence they hold nothing back.
fn expired_tombstones(warehouse: &Warehouse, table: &Table, goal: Goal) -> Result<Version> {
    if goal == Goal::Flush || !table.schema.model.is_keyed() {
        return Ok(Version::default());
    }
    if table.schema.column_with(ColumnId::SEQUENCE).is_none() {
        return Ok(table.version);
    }
    let seconds = table.schema.property(TOMBSTONE_PROPERTY).and_then(|seconds| seconds.trim().parse().ok());
    let oldest_kept_ms = Utc::now().timestamp_millis() - 1000 * i64::from(seconds.unwrap_or(DEFAULT_TOMBSTONE_SECONDS));
    Ok(warehouse.catalog.version_at(table, oldest_kept_ms)?.unwrap_or_default())
}

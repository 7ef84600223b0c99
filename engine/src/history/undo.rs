//! UNDO LOAD: finds what a label stands for, and whether the user may take it out.

use std::sync::Arc;

use wharf_catalog::{JobFilter, JobState, Privilege, Snapshot, Table};

use crate::access::{Object, Rights};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::table::history::{self, too_old};

const TO_UNDO: &[Privilege] = &[Privilege::Insert, Privilege::Delete];

pub(super) async fn undo(core: &Core, database: &str, label: &str, rights: &Rights) -> Result<()> {
    let loads = core.blocking(|| find(core, database, label, rights))?;
    loads.iter().try_for_each(|(table, _)| rights.require(TO_UNDO, Object::Table(database, &table.name)))?;
    history::undo(&core.warehouse, loads, label, rights.name()).await
}

/// The version that the label's latest load made in each table.
fn find(core: &Core, database: &str, label: &str, rights: &Rights) -> Result<Vec<(Arc<Table>, Snapshot)>> {
    let job = core.jobs.list(core, JobFilter::Label(core.catalog.database_id(database)?, label))?.pop();
    if job.as_ref().is_some_and(|job| !job.tables.iter().all(|name| rights.sees(Object::Table(database, name)))) {
        return Err(rights.refusal(Privilege::Delete, Object::AllTables(database)));
    }
    let mut found = Vec::new();
    for table in core.catalog.tables(database)? {
        let is_named = job.as_ref().is_some_and(|job| job.tables.contains(&table.name));
        // Every table is searched, since one may have been recovered under another name.
        match (core.catalog.snapshot_of_label(&table, label, job.as_ref().map_or(0, |job| job.created_at_ms))?, &job) {
            (Some(load), _) if job.as_ref().is_none_or(|job| job.transaction == load.transaction) => {
                found.push((table, load))
            }
            (_, Some(job))
                if is_named && job.state == JobState::Finished && has_forgotten(core, &table, job.ended_at_ms)? =>
            {
                return Err(Error::invalid(format!("Load {label} cannot be undone: {}", too_old(&table.name))));
            }
            _ => {}
        }
    }
    let latest = found.iter().filter_map(|(_, load)| load.transaction).max();
    found.retain(|(_, load)| load.transaction == latest);
    let problem = match job {
        _ if !found.is_empty() => return Ok(found),
        None => "no load with this label is in the history of any table".to_owned(),
        Some(job) if job.state == JobState::Finished => "it changed no table that still exists".to_owned(),
        Some(job) => format!("it is {}", job.state.name()),
    };
    Err(Error::invalid(format!("Load {label} cannot be undone: {problem}")))
}

/// Whether the table had a version at that time or later which it no longer keeps.
fn has_forgotten(core: &Core, table: &Table, time_ms: Option<i64>) -> Result<bool> {
    let version = core.catalog.version_at(table, time_ms.unwrap_or_default())?;
    Ok(table.oldest_version.0 > 1
        && table.created_at_ms <= time_ms.unwrap_or_default()
        && version < Some(table.oldest_version))
}

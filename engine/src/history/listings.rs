//! DESCRIBE HISTORY and SHOW TAGS.

use chrono::{DateTime, NaiveDateTime};
use wharf_catalog::{Snapshot, Table, Tag, Version};

use crate::error::Result;
use crate::listing::Cell::{Number, Text, Time};
use crate::listing::{Columns, in_memory, text};
use crate::session::Scope;
use crate::sql::NamedTable;
use crate::zone::Zone;

const HISTORY: Columns<(Option<NaiveDateTime>, Snapshot)> = &[
    ("Version", Number(|(_, made)| Some(made.version.0))),
    ("Time", Time(|(time, _)| *time)),
    ("Operation", Text(|(_, made)| text(&made.operation))),
    ("Label", Text(|(_, made)| made.label.clone())),
    ("User", Text(|(_, made)| made.user.clone())),
    ("RowsAdded", Number(|(_, made)| Some(made.rows_added))),
    ("RowsRemoved", Number(|(_, made)| Some(made.rows_removed))),
    ("Detail", Text(|(_, made)| detail(made))),
];

const TAGS: Columns<(Tag, Option<NaiveDateTime>)> = &[
    ("Name", Text(|(tag, _)| text(&tag.name))),
    ("Version", Number(|(tag, _)| Some(tag.version.0))),
    ("CreateTime", Time(|(_, time)| *time)),
];

fn detail(made: &Snapshot) -> Option<String> {
    made.undoes
        .map(|version| format!("undoes version {version}"))
        .or(made.restores.map(|version| format!("restores version {version}")))
}

/// To the millisecond, so that FOR TIMESTAMP AS OF finds the version by it.
fn wall_clock(time_ms: i64, zone: &Zone) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_millis(time_ms).map(|instant| zone.wall_clock(instant))
}

/// The newest version comes first.
pub(crate) fn describe(table: &Table, scope: &Scope) -> Result<NamedTable> {
    let (core, zone) = (&scope.core, scope.zone()?);
    let versions = core.blocking(|| core.catalog.snapshots(table.id, Version(1)))?.into_iter().rev();
    in_memory(HISTORY, &versions.map(|made| (wall_clock(made.committed_at_ms, &zone), made)).collect::<Vec<_>>())
}

pub(crate) fn tags(table: &Table, scope: &Scope) -> Result<NamedTable> {
    let (tags, zone) = (scope.core.catalog.tags(table.id)?, scope.zone()?);
    in_memory(TAGS, &tags.iter().map(|tag| (tag.clone(), wall_clock(tag.created_at_ms, &zone))).collect::<Vec<_>>())
}

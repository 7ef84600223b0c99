//! SHOW ALTER TABLE COLUMN. A change rewrites no file, so each is FINISHED by the time it is listed.

use std::sync::Arc;

use wharf_catalog::{SchemaChange, Table};

use super::relations::{Relation, visible_in};
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text, wall_clock};
use crate::session::Scope;
use crate::sql::NamedTable;

struct Change {
    table: Arc<Table>,
    made: SchemaChange,
    time: Option<String>,
}

const CHANGES: Columns<Change> = &[
    ("JobId", Number(|change| Some(change.made.job.0))),
    ("TableName", Text(|change| text(&change.table.name))),
    ("CreateTime", Text(|change| change.time.clone())),
    ("FinishTime", Text(|change| change.time.clone())),
    ("IndexName", Text(|change| text(&change.table.name))),
    ("IndexId", Number(|change| Some(change.table.id.0))),
    ("OriginIndexId", Number(|change| Some(change.table.id.0))),
    ("SchemaVersion", Text(|change| text(change.made.id))),
    ("TransactionId", Number(|change| Some(change.made.job.0))),
    ("State", Text(|_| text("FINISHED"))),
    ("Msg", Text(|_| text(""))),
    ("Progress", Text(|_| None)),
    ("Timeout", Number(|_| None)),
];

pub(super) fn list(database: &str, scope: &Scope) -> Result<NamedTable> {
    let (catalog, zone, mut changes) = (&scope.core.catalog, scope.zone()?, Vec::new());
    for table in visible_in(database, scope).iter().filter_map(Relation::table) {
        for pair in catalog.schema_changes(table.id)?.windows(2) {
            let (before, made) = (&pair[0].schema, pair[1].clone());
            if before.columns != made.schema.columns || before.has_batch_delete != made.schema.has_batch_delete {
                changes.push(Change {
                    table: table.clone(),
                    time: wall_clock(made.made_at_ms, &zone).and_then(text),
                    made,
                });
            }
        }
    }
    changes.sort_by_key(|change| change.made.job);
    in_memory(CHANGES, &changes)
}

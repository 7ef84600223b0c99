//! When a table's versions and definitions were made.

use rusqlite::params;

use crate::store::{Json, rows};
use crate::{Catalog, JobId, Result, Schema, SchemaId, TableId, Version};

#[derive(Clone, Debug)]
pub struct SchemaChange {
    pub id: SchemaId,
    pub job: JobId,
    pub made_at_ms: i64,
    pub schema: Schema,
}

impl Catalog {
    /// The table's version at a time, if it existed then.
    pub fn version_at(&self, table: TableId, time_ms: i64) -> Result<Option<Version>> {
        let query =
            "SELECT version FROM snapshots WHERE table_id = ? AND committed_at_ms <= ? ORDER BY version DESC LIMIT 1";
        Ok(self.store.read(|sql| rows(sql, query, params![table, time_ms], |row| row.get(0)))?.pop())
    }

    /// Every definition that the table has had, oldest first.
    pub fn schema_changes(&self, table: TableId) -> Result<Vec<SchemaChange>> {
        let query = "SELECT id, job_id, created_at_ms, record FROM schemas WHERE table_id = ? ORDER BY id";
        let read = |row: &rusqlite::Row<'_>| {
            row.try_into().map(|(id, job, made_at_ms, Json(schema))| SchemaChange { id, job, made_at_ms, schema })
        };
        self.store.read(|sql| rows(sql, query, [table], read))
    }
}

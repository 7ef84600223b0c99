//! A table's versions: what made each, and what the table looked like then.

use std::sync::Arc;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::catalog::read_partitions;
use crate::files::{self, Deletions};
use crate::record::Json;
use crate::store::rows;
use crate::{Catalog, DataFile, Error, JobId, Result, Schema, SchemaId, Table, TableId, TransactionId, Version};

/// How far the clock may have been set back.
const CLOCK_SLACK_MS: i64 = 60_000;
/// Of a snapshot `s` of a table `t`.
const IS_KEPT: &str =
    "(s.version >= t.oldest_version OR s.version IN (SELECT version FROM tags WHERE table_id = t.id))";

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub version: Version,
    pub operation: String,
    pub schema_id: SchemaId,
    pub committed_at_ms: i64,
    pub user: Option<String>,
    pub transaction: Option<TransactionId>,
    pub label: Option<String>,
    pub rows_added: i64,
    pub rows_removed: i64,
    pub undoes: Option<Version>,
    pub restores: Option<Version>,
}

#[derive(Clone, Debug)]
pub struct SchemaChange {
    pub id: SchemaId,
    pub job: JobId,
    pub made_at_ms: i64,
    pub schema: Schema,
}

/// Every file that holds a row of a table at some version or at any later one. It pins them.
#[derive(Debug)]
pub struct Past {
    pub since: Version,
    pub current: Arc<Table>,
    /// In the order of arrival.
    pub files: Vec<PastFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PastFile {
    pub file: Arc<DataFile>,
    /// Those after the version that was asked for.
    #[serde(with = "crate::binary::deletions")]
    pub deletions: Deletions,
    /// None for a live file.
    pub removed: Option<Version>,
}

impl Catalog {
    /// The kept versions from `first` on, oldest first.
    pub fn snapshots(&self, table: TableId, first: Version) -> Result<Vec<Snapshot>> {
        self.store.read(|sql| snapshots(sql, "s.version >= ?2 ORDER BY s.version", params![table, first]))
    }

    /// The newest kept version that a load with a label made, no earlier than a time.
    pub fn snapshot_of_label(&self, table: &Table, label: &str, since_ms: i64) -> Result<Option<Snapshot>> {
        let first = self.version_at(table, since_ms - CLOCK_SLACK_MS)?.unwrap_or_default();
        let chosen = "s.version >= ?2 AND s.label = ?3 AND s.undoes IS NULL ORDER BY s.version DESC LIMIT 1";
        Ok(self.store.read(|sql| snapshots(sql, chosen, params![table.id, first, label]))?.pop())
    }

    /// The table's version at a time, if it existed then. Before the oldest kept version, it may be up to a day older.
    pub fn version_at(&self, table: &Table, time_ms: i64) -> Result<Option<Version>> {
        let query = "SELECT version, committed_at_ms FROM snapshots WHERE table_id = ? AND version <= ? ORDER BY version DESC LIMIT 1";
        self.store.read(|sql| {
            let (mut low, mut high, mut found) = (1, table.version.0, None);
            while low <= high {
                let middle = low.midpoint(high);
                match rows::<(Version, i64)>(sql, query, params![table.id, middle], |row| row.try_into())?.pop() {
                    Some((_, committed_at_ms)) if committed_at_ms > time_ms => high = middle - 1,
                    earlier => (low, found) = (middle + 1, earlier.map(|(version, _)| version)),
                }
            }
            Ok(found)
        })
    }

    /// Every definition that the table has had, oldest first.
    pub fn schema_changes(&self, table: TableId) -> Result<Vec<SchemaChange>> {
        let query = "SELECT id, job_id, created_at_ms, record FROM schemas WHERE table_id = ? ORDER BY id";
        let read = |row: &rusqlite::Row<'_>| {
            row.try_into().map(|(id, job, made_at_ms, Json(schema))| SchemaChange { id, job, made_at_ms, schema })
        };
        self.store.read(|sql| rows(sql, query, [table], read))
    }

    /// The table's definition and partitions at a kept version, without any file.
    pub fn outline_at(&self, table: &Table, version: Version) -> Result<Table> {
        self.store.read(|sql| {
            let schema_id = kept(sql, table, version)?.schema_id;
            let query = "SELECT record FROM schemas WHERE table_id = ? AND id = ?";
            let Json(schema) = sql.prepare_cached(query)?.query_row(params![table.id, schema_id], |row| row.get(0))?;
            Ok(Table {
                version,
                schema_id,
                schema,
                partitions: read_partitions(sql, table.id, version)?,
                files: Vec::new(),
                ..table.clone()
            })
        })
    }

    /// `since` is a kept version, or 0 for the time before the table while all of its history is kept.
    pub fn past(&self, table: &Table, since: Version) -> Result<Past> {
        // The writer's connection, so that nothing is compacted or cleaned before it is pinned.
        let sql = self.store.connection()?;
        let current = self.current(table)?;
        kept(&sql, &current, since.max(Version(1)))?;
        let mut found = files::read(&sql, "removed_version > ?2", params![table.id, since])?;
        {
            let mut state = self.state.write();
            found.iter_mut().for_each(|(file, _)| state.pins.share(file));
        }
        found.extend(current.files.iter().map(|file| (file.clone(), None)));
        found.iter().try_for_each(|(file, _)| current.check_file(file))?;
        found.sort_by_key(|(file, _)| file.arrival());
        let with_deletions = |(file, removed): (Arc<DataFile>, _)| {
            let deletions = if file.dead.is_empty() { Vec::new() } else { files::deletions(&sql, file.id, since)? };
            Ok(PastFile { file, deletions, removed })
        };
        Ok(Past { since, current, files: found.into_iter().map(with_deletions).collect::<Result<_>>()? })
    }
}

pub(crate) fn kept(sql: &Connection, table: &Table, version: Version) -> Result<Snapshot> {
    let found = snapshots(sql, "s.version = ?2", params![table.id, version])?.pop();
    found.ok_or_else(|| Error::VersionNotKept { table: table.name.clone(), version })
}

fn snapshots(sql: &Connection, rest: &str, parameters: impl rusqlite::Params) -> Result<Vec<Snapshot>> {
    let query = format!(
        "SELECT s.* FROM tables t JOIN snapshots s ON s.table_id = t.id WHERE t.id = ?1 AND {IS_KEPT} AND {rest}"
    );
    rows(sql, &query, parameters, |row| {
        Ok(Snapshot {
            version: row.get("version")?,
            operation: row.get("operation")?,
            schema_id: row.get("schema_id")?,
            committed_at_ms: row.get("committed_at_ms")?,
            user: row.get("user")?,
            transaction: row.get("transaction_id")?,
            label: row.get("label")?,
            rows_added: row.get("rows_added")?,
            rows_removed: row.get("rows_removed")?,
            undoes: row.get("undoes")?,
            restores: row.get("restores")?,
        })
    })
}

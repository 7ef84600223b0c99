//! Storing the records of files, and the deletions that each version made in them.

use std::collections::HashMap;
use std::sync::Arc;

use roaring::RoaringBitmap;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, params};

use crate::binary::portable;
use crate::store::{Json, execute, rows};
use crate::{Catalog, DataFile, FileId, Result, TableId, Version};

impl Catalog {
    /// The rows of a file that each version after `since` deleted, oldest first.
    pub fn deletions(&self, file: FileId, since: Version) -> Result<Vec<(Version, RoaringBitmap)>> {
        self.store.read(|sql| deletions(sql, file, since))
    }
}

pub(crate) fn deletions(sql: &Connection, file: FileId, since: Version) -> Result<Vec<(Version, RoaringBitmap)>> {
    let query = "SELECT version, positions FROM deletions WHERE file_id = ? AND version > ? ORDER BY version";
    rows(sql, query, params![file, since], |row| row.try_into().map(|(version, Positions(dead))| (version, dead)))
}

pub(crate) fn read(sql: &Connection, table: TableId) -> Result<Vec<Arc<DataFile>>> {
    let mut dead = HashMap::<FileId, RoaringBitmap>::new();
    let query = "SELECT file_id, positions FROM deletions JOIN files ON id = file_id WHERE table_id = ?";
    rows(sql, query, [table], |row| {
        row.try_into().map(|(file, Positions(more))| *dead.entry(file).or_default() |= more)
    })?;
    let query = "SELECT id, partition_id, schema_id, transaction_id, version, record FROM files WHERE table_id = ?";
    let mut files = rows(sql, query, [table], |row| {
        let (id, partition, schema_id, transaction, version, Json(contents)) = row.try_into()?;
        let dead = Arc::new(dead.remove(&id).unwrap_or_default());
        Ok(Arc::new(DataFile { id, partition, schema_id, transaction, version, contents, dead }))
    })?;
    files.sort_by_key(|file| file.arrival());
    Ok(files)
}

pub(crate) fn insert(sql: &Connection, table: TableId, file: &DataFile) -> Result<()> {
    let DataFile { id, partition, schema_id, transaction, version, contents, .. } = file;
    let path = (!file.is_inline()).then_some(&contents.path);
    let record = params![id, table, partition, schema_id, transaction, version, path, Json(contents)];
    execute(sql, "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", record).map(drop)
}

pub(crate) fn insert_deletion(
    sql: &Connection,
    file: FileId,
    version: Version,
    positions: &RoaringBitmap,
) -> Result<()> {
    execute(sql, "INSERT INTO deletions VALUES (?, ?, ?)", params![file, version, portable(positions)]).map(drop)
}

pub(crate) fn discard(sql: &Connection, file: &DataFile) -> Result<()> {
    if !file.is_inline() {
        execute(sql, "INSERT INTO garbage VALUES (?)", [&file.contents.path])?;
    }
    execute(sql, "DELETE FROM files WHERE id = ?", [file.id]).map(drop)
}

/// For a table that is about to be deleted.
pub(crate) fn discard_all(sql: &Connection, table: TableId) -> Result<()> {
    execute(sql, "INSERT INTO garbage SELECT path FROM files WHERE table_id = ? AND path IS NOT NULL", [table])
        .map(drop)
}

struct Positions(RoaringBitmap);

impl FromSql for Positions {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        RoaringBitmap::deserialize_from(value.as_blob()?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

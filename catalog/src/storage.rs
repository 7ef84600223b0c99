//! Where the table files are, and which there are.

use std::sync::Arc;

use rusqlite::{Connection, params};

use crate::record::Json;
use crate::store::{execute, rows};
use crate::{Catalog, FileContents, Result, TableCommit};

#[derive(Clone, Debug)]
pub struct StorageRecord {
    /// Names this catalog's own directory beneath the URL.
    pub id: String,
    /// None for the data directory.
    pub url: Option<String>,
}

impl Catalog {
    pub fn storage(&self) -> Result<StorageRecord> {
        self.store.read(record)
    }

    /// Call it only after every file is there.
    pub fn set_storage(&self, storage: &StorageRecord) -> Result<()> {
        self.store.write(|sql| set_record(sql, storage))
    }

    /// As [`CatalogCopy::files`](crate::CatalogCopy::files).
    pub fn stored_files(&self) -> Result<Vec<Arc<FileContents>>> {
        self.store.read(files)
    }
}

pub(crate) fn record(sql: &Connection) -> Result<StorageRecord> {
    let (id, url) = sql.query_row("SELECT id, url FROM storage", [], |row| row.try_into())?;
    Ok(StorageRecord { id, url })
}

pub(crate) fn set_record(sql: &Connection, storage: &StorageRecord) -> Result<()> {
    execute(sql, "UPDATE storage SET id = ?, url = ?", params![storage.id, storage.url]).map(drop)
}

pub(crate) fn files(sql: &Connection) -> Result<Vec<Arc<FileContents>>> {
    let query = "SELECT record FROM files WHERE path IS NOT NULL ORDER BY id";
    let committed = rows(sql, query, [], |row| Ok(row.get(0).ok().map(|Json(contents)| contents)))?;
    let query = "SELECT prepared FROM transactions WHERE prepared IS NOT NULL";
    let prepared = rows(sql, query, [], |row| Ok(row.get::<_, Json<Vec<TableCommit>>>(0).ok()))?;
    let prepared = prepared.into_iter().flatten().flat_map(|Json(changes)| changes).flat_map(|change| change.files);
    let prepared = prepared.map(|file| file.contents).filter(|contents| contents.inline.is_none());
    Ok(committed.into_iter().flatten().chain(prepared).collect())
}

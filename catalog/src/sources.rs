//! The record of which source files each table has had.

use std::collections::HashSet;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::store::execute;
use crate::{Catalog, Error, Result, Table, TableId, TransactionId, Version};

/// What a load does to the record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceChanges {
    pub loaded: Vec<SourceIdentity>,
    /// Files whose rows the load takes out again.
    pub negated: Vec<SourceIdentity>,
    /// Set if the load chose its files by the record: those it passed over. The commit then
    /// requires that these are still recorded, and that none of `loaded` is.
    pub skipped: Option<Vec<SourceIdentity>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceIdentity {
    pub url: String,
    /// Changes when the file is replaced.
    pub fingerprint: String,
}

impl Catalog {
    /// For each file, whether the table has had it.
    pub fn has_loaded(&self, table: TableId, files: &[SourceIdentity]) -> Result<Vec<bool>> {
        self.store.read(|sql| files.iter().map(|file| is_recorded(sql, table, file)).collect())
    }
}

fn is_recorded(sql: &Connection, table: TableId, file: &SourceIdentity) -> Result<bool> {
    let query =
        "SELECT 1 FROM loaded_files WHERE table_id = ? AND url = ? AND fingerprint = ? AND removed_version IS NULL";
    Ok(sql.prepare_cached(query)?.exists(params![table, file.url, file.fingerprint])?)
}

pub(crate) fn record(
    sql: &Connection,
    table: &Table,
    transaction: TransactionId,
    sources: &SourceChanges,
) -> Result<()> {
    if let Some(skipped) = &sources.skipped {
        for (files, expected) in [(skipped, true), (&sources.loaded, false)] {
            for file in files {
                if is_recorded(sql, table.id, file)? != expected {
                    return Err(Error::LoadedFilesChanged(file.url.clone()));
                }
            }
        }
    }
    for file in sources.loaded.iter().collect::<HashSet<_>>() {
        let record = params![table.id, file.url, file.fingerprint, transaction, table.version];
        execute(sql, "INSERT INTO loaded_files VALUES (?, ?, ?, ?, ?, NULL)", record)?;
    }
    // A file that was loaded twice and negated once is still in the table.
    let forget_latest = "UPDATE loaded_files SET removed_version = ? WHERE rowid = (SELECT max(rowid) FROM loaded_files
        WHERE table_id = ? AND url = ? AND fingerprint = ? AND removed_version IS NULL)";
    for file in &sources.negated {
        execute(sql, forget_latest, params![table.version, table.id, file.url, file.fingerprint])?;
    }
    Ok(())
}

const PUT_BACK: &str =
    "INSERT INTO loaded_files SELECT table_id, url, fingerprint, transaction_id, ?1, NULL FROM loaded_files";
const FORGET: &str = "UPDATE loaded_files SET removed_version = ?1 WHERE table_id = ?2 AND removed_version IS NULL";

pub(crate) fn forget_all(sql: &Connection, table: &Table) -> Result<()> {
    execute(sql, FORGET, params![table.version, table.id]).map(drop)
}

/// Forgets the files that a transaction recorded at a version, and records those that it forgot.
pub(crate) fn undo(sql: &Connection, table: &Table, transaction: TransactionId, version: Version) -> Result<()> {
    execute(sql, &format!("{FORGET} AND transaction_id = ?3"), params![table.version, table.id, transaction])?;
    let forgotten = format!("{PUT_BACK} WHERE table_id = ?2 AND removed_version = ?3");
    execute(sql, &forgotten, params![table.version, table.id, version]).map(drop)
}

pub(crate) fn restore(sql: &Connection, table: &Table, version: Version) -> Result<()> {
    let versions = params![table.version, table.id, version];
    execute(sql, &format!("{FORGET} AND version > ?3"), versions)?;
    execute(sql, &format!("{PUT_BACK} WHERE table_id = ?2 AND version <= ?3 AND removed_version > ?3"), versions)
        .map(drop)
}

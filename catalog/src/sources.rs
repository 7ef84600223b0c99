//! The record of which source files each table has had.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::store::execute;
use crate::{Catalog, Error, Result, Table, TableId, TransactionId};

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
    let query = "SELECT 1 FROM loaded_files WHERE table_id = ? AND url = ? AND fingerprint = ?";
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
    for file in &sources.loaded {
        let record = params![table.id, file.url, file.fingerprint, transaction, table.version];
        execute(sql, "INSERT OR IGNORE INTO loaded_files VALUES (?, ?, ?, ?, ?)", record)?;
    }
    // A file that was loaded twice and negated once is still in the table.
    let forget_latest = "DELETE FROM loaded_files WHERE rowid =
        (SELECT max(rowid) FROM loaded_files WHERE table_id = ? AND url = ? AND fingerprint = ?)";
    for file in &sources.negated {
        execute(sql, forget_latest, params![table.id, file.url, file.fingerprint])?;
    }
    Ok(())
}

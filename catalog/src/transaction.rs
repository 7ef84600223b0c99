//! Transactions: a marker before the first file is written, then one atomic commit.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::catalog::{Json, next_id, rows};
use crate::{
    Catalog, Error, FileContents, Job, PartitionSpec, Result, Sample, SchemaId, Table, TableEdit, TableId,
    TransactionId,
};

/// A marker. While it stands, files that carry its id belong to no table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transaction {
    pub id: TransactionId,
    pub tables: Vec<TableId>,
}

#[derive(Debug)]
pub struct Commit {
    pub transaction: TransactionId,
    pub tables: Vec<TableCommit>,
    /// The job in its final state.
    pub job: Job,
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableCommit {
    pub table: TableId,
    pub name: String,
    /// The definition that the files were written under.
    pub schema_id: SchemaId,
    pub files: Vec<NewFile>,
    pub sources: SourceChanges,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewFile {
    pub partition: PartitionSpec,
    pub contents: FileContents,
}

/// What a load does to the record of source files that a table has had.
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
    /// Registers a transaction, which may then write files.
    pub fn begin(&self, tables: Vec<TableId>) -> Result<Transaction> {
        let mut connection = self.connection()?;
        let sql = connection.transaction()?;
        let id = TransactionId(next_id(&sql)?);
        sql.execute("INSERT INTO transactions VALUES (?, ?)", params![id, Json(&tables)])?;
        sql.commit()?;
        Ok(Transaction { id, tables })
    }

    /// Makes the files, the job's final state and its receipt visible together. The files must be synced.
    pub fn commit(&self, commit: Commit) -> Result<()> {
        let mut connection = self.connection()?;
        let sql = connection.transaction()?;
        if sql.execute("DELETE FROM transactions WHERE id = ?", [commit.transaction])? == 0 {
            return Err(Error::Conflict(format!("transaction {} has already ended", commit.transaction)));
        }
        let mut edited = Vec::new();
        for mut change in commit.tables {
            let dropped = || Error::Conflict(format!("table {} was dropped during the load", change.name));
            let table = self.table_by_id(change.table).ok_or_else(dropped)?;
            let mut edit = TableEdit::new(&sql, &table);
            record_sources(&sql, edit.table(), commit.transaction, &change.sources)?;
            change.files.sort_by_key(|file| file.contents.rank);
            for file in change.files {
                edit.add_file(file, change.schema_id, commit.transaction)?;
            }
            if edit.changed() {
                edited.push(edit.finish("load", Some((commit.transaction, commit.job.id)))?);
            }
            sql.execute("UPDATE tables SET is_provisional = FALSE WHERE id = ? AND is_provisional", [table.id])?;
        }
        crate::jobs::store(&sql, &commit.job, &commit.samples)?;
        sql.commit()?;
        let mut state = self.state.write();
        for table in edited {
            table.publish(&mut state);
        }
        Ok(())
    }

    /// The transactions whose files are to be deleted if their writers are gone.
    pub fn unfinished_transactions(&self) -> Result<Vec<Transaction>> {
        rows(&*self.connection()?, "SELECT id, table_ids FROM transactions", [], |row| {
            let (id, Json(tables)) = row.try_into()?;
            Ok(Transaction { id, tables })
        })
    }

    /// Removes a marker. Call it only after the transaction's files are gone.
    pub fn forget_transaction(&self, id: TransactionId) -> Result<()> {
        self.connection()?.execute("DELETE FROM transactions WHERE id = ?", [id])?;
        Ok(())
    }

    /// For each file, whether the table has had it.
    pub fn has_loaded(&self, table: TableId, files: &[SourceIdentity]) -> Result<Vec<bool>> {
        let connection = self.connection()?;
        files.iter().map(|file| is_recorded(&connection, table, file)).collect()
    }
}

fn is_recorded(sql: &Connection, table: TableId, file: &SourceIdentity) -> Result<bool> {
    let query = "SELECT 1 FROM loaded_files WHERE table_id = ? AND url = ? AND fingerprint = ?";
    Ok(sql.prepare_cached(query)?.exists(params![table, file.url, file.fingerprint])?)
}

fn record_sources(sql: &Connection, table: &Table, transaction: TransactionId, sources: &SourceChanges) -> Result<()> {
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
        sql.prepare_cached("INSERT OR IGNORE INTO loaded_files VALUES (?, ?, ?, ?, ?)")?.execute(record)?;
    }
    // A file that was loaded twice and negated once is still in the table.
    let forget_latest = "DELETE FROM loaded_files WHERE rowid =
        (SELECT max(rowid) FROM loaded_files WHERE table_id = ? AND url = ? AND fingerprint = ?)";
    for file in &sources.negated {
        sql.prepare_cached(forget_latest)?.execute(params![table.id, file.url, file.fingerprint])?;
    }
    Ok(())
}

//! Transactions: what one changes, and the marker that stands from its first file to its end.

use std::sync::Arc;

use roaring::RoaringBitmap;
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::record::Json;
use crate::store::{execute, rows};
use crate::{
    Catalog, ColumnId, FileContents, Job, PartitionId, PartitionSpec, Result, Sample, SchemaId, SourceChanges, TableId,
    TransactionId,
};

/// While its marker stands, files that carry its id belong to no table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transaction {
    pub id: TransactionId,
    pub tables: Vec<TableId>,
}

#[derive(Debug, Default)]
pub struct Commit {
    pub transaction: TransactionId,
    pub is_prepared: bool,
    pub tables: Vec<TableCommit>,
    /// The job in its final state.
    pub job: Job,
    pub samples: Vec<Sample>,
    /// Those under which workers wrote, or under which some of the files were written again.
    pub other_markers: Vec<TransactionId>,
    /// The files that were written again.
    pub discarded: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TableCommit {
    pub table: TableId,
    pub name: String,
    /// The definition that the files were written under.
    pub schema_id: SchemaId,
    pub files: Vec<NewFile>,
    pub sources: SourceChanges,
    pub merge: MergeRule,
    /// What is emptied before the files are added.
    pub overwrites: Option<Overwrite>,
    /// Rows by the paths of their files, old or new. They hold only while the table is locked, so they are never stored.
    #[serde(skip)]
    pub deletions: Vec<(String, RoaringBitmap)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewFile {
    pub partition: PartitionSpec,
    pub contents: Arc<FileContents>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overwrite {
    Table,
    Partitions(Vec<PartitionId>),
    /// The partitions that get rows.
    Written,
}

/// How the rows of a load meet the stored rows with their keys.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MergeRule {
    /// An upsert applies only if its value in this column is at least the stored one.
    pub condition: Option<ColumnId>,
    pub ignores_sequence: bool,
    pub partial: Option<PartialUpdate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartialUpdate {
    /// The columns that the load gives. With an index, only the rows whose [`ColumnId::PRESENCE`] has a `1` there do.
    pub given: Vec<(ColumnId, Option<usize>)>,
    pub refuses_new_keys: bool,
}

impl Catalog {
    /// An id for a job or a transaction.
    pub fn next_id(&self) -> i64 {
        self.store.next_id()
    }

    /// Stores a transaction's marker. It may then write files.
    pub fn begin(&self, transaction: &Transaction) -> Result<()> {
        let marker = params![transaction.id, Json(&transaction.tables)];
        self.store.write(|sql| execute(sql, "INSERT INTO transactions VALUES (?, ?, NULL)", marker).map(drop))
    }

    /// The transactions whose files are to be deleted if their writers are gone.
    pub fn unfinished_transactions(&self) -> Result<Vec<Transaction>> {
        self.store.read(unfinished)
    }

    /// Removes a marker. Call it only after the transaction's files are gone.
    pub fn forget_transaction(&self, id: TransactionId) -> Result<()> {
        self.store.write(|sql| execute(sql, "DELETE FROM transactions WHERE id = ?", [id]).map(drop))
    }
}

pub(crate) fn unfinished(sql: &Connection) -> Result<Vec<Transaction>> {
    let query = "SELECT id, table_ids FROM transactions WHERE prepared IS NULL";
    rows(sql, query, [], |row| row.try_into().map(|(id, Json(tables))| Transaction { id, tables }))
}

//! Two-phase commit. A prepared transaction is durable and invisible, and nothing may happen to its
//! tables that would keep it from committing.

use rusqlite::{Connection, params};

use crate::store::{Json, execute, records, rows};
use crate::{Catalog, Commit, Error, Job, Result, Schema, TableCommit, TableId, Transaction, TransactionId, jobs};

impl Catalog {
    /// Stores the changes, and the job in its prepared state. The files must be synced.
    pub fn prepare(&self, commit: &Commit, planned_under: &[&Schema]) -> Result<()> {
        let outcome = self.store.write(|sql| {
            for (change, schema) in commit.tables.iter().zip(planned_under) {
                let table = self.table_for(change)?;
                change.files.iter().try_for_each(|file| table.place_for(&file.partition).map(drop))?;
                if !change.suits(schema, &table.schema) {
                    return Err(Error::Conflict(format!("table {} was altered during the load", table.name)));
                }
            }
            let tables: Vec<_> = commit.tables.iter().map(|change| change.table).collect();
            let marker = params![commit.transaction, Json(tables), Json(&commit.tables)];
            execute(sql, "INSERT OR REPLACE INTO transactions VALUES (?, ?, ?)", marker)?;
            jobs::store(sql, &commit.job, &commit.samples)
        });
        outcome.map_err(|error| if let Error::Sqlite(_) = error { Error::Uncertain(error.to_string()) } else { error })
    }

    pub fn prepared_changes(&self, id: TransactionId) -> Result<Vec<TableCommit>> {
        let query = "SELECT prepared FROM transactions WHERE id = ? AND prepared IS NOT NULL";
        self.store.read(|sql| records(sql, query, [id]))?.pop().ok_or(Error::NotPrepared(id))
    }

    /// Stores the job's end. The transaction is then an unfinished one, for the caller to roll back.
    pub fn abort_prepared(&self, id: TransactionId, job: &Job) -> Result<Transaction> {
        self.store.write(|sql| {
            let tables = take(sql, id)?;
            jobs::store(sql, job, &[]).map(|()| Transaction { id, tables })
        })
    }
}

impl TableCommit {
    /// Whether it can still commit once the table's definition has changed from `before` to `after`.
    pub(crate) fn suits(&self, before: &Schema, after: &Schema) -> bool {
        self.merge.condition.is_none_or(|column| after.column_with(column).is_some())
            && (self.merge.partial.is_none() || before.visible_columns() == after.visible_columns())
    }
}

/// Of a commit and an abort that race, only one gets past this.
pub(crate) fn take(sql: &Connection, id: TransactionId) -> Result<Vec<TableId>> {
    let statement = "UPDATE transactions SET prepared = NULL WHERE id = ? AND prepared IS NOT NULL RETURNING table_ids";
    records(sql, statement, [id])?.pop().ok_or(Error::NotPrepared(id))
}

pub(crate) fn refuse_conflict(
    sql: &Connection,
    table: TableId,
    conflicts: impl Fn(&TableCommit) -> bool,
) -> Result<()> {
    let query = "SELECT transactions.id, prepared FROM transactions, json_each(table_ids) AS each
        WHERE prepared IS NOT NULL AND each.value = ?";
    for (id, Json(changes)) in rows::<(_, Json<Vec<TableCommit>>)>(sql, query, [table], |row| row.try_into())? {
        if let Some(change) = changes.iter().find(|change| change.table == table && conflicts(change)) {
            return Err(Error::AwaitsCommit { table: change.name.clone(), transaction: id });
        }
    }
    Ok(())
}

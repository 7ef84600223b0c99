//! Two-phase commit. A prepared transaction is durable and invisible, and nothing may happen to its
//! tables that would keep it from committing.

use rusqlite::{Connection, params};

use crate::record::Json;
use crate::store::{execute, records, rows};
use crate::{Catalog, Commit, Error, Job, Result, Schema, TableCommit, TableId, TransactionId, garbage, jobs};

const CHANGES: &str = "SELECT prepared FROM transactions WHERE id = ? AND prepared IS NOT NULL";

impl Catalog {
    /// Stores the changes, and the job in its prepared state. The files must be synced.
    pub fn prepare(&self, commit: &Commit, planned_under: &[&Schema]) -> Result<()> {
        self.store.write(|sql| {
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
        })
    }

    pub fn prepared_changes(&self, id: TransactionId) -> Result<Vec<TableCommit>> {
        self.store.read(|sql| records(sql, CHANGES, [id]))?.pop().ok_or(Error::NotPrepared(id))
    }

    /// Stores the job's end. The files become garbage, since a backup may be copying them.
    pub fn abort_prepared(&self, id: TransactionId, job: &Job) -> Result<()> {
        let paths = self.store.write(|sql| {
            let changes: Vec<TableCommit> = records(sql, CHANGES, [id])?.pop().ok_or(Error::NotPrepared(id))?;
            let files = changes.into_iter().flat_map(|change| change.files);
            let paths: Vec<_> =
                files.filter(|file| file.contents.inline.is_none()).map(|file| file.contents.path.clone()).collect();
            paths.iter().try_for_each(|path| garbage::add(sql, path))?;
            take(sql, id)?;
            jobs::store(sql, job, &[]).map(|()| paths)
        })?;
        self.state.write().garbage.extend(paths);
        Ok(())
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
pub(crate) fn take(sql: &Connection, id: TransactionId) -> Result<()> {
    match execute(sql, "DELETE FROM transactions WHERE id = ? AND prepared IS NOT NULL", [id])? {
        0 => Err(Error::NotPrepared(id)),
        _ => Ok(()),
    }
}

pub(crate) fn refuse_conflict(
    sql: &Connection,
    table: TableId,
    conflicts: impl Fn(&TableCommit) -> bool,
) -> Result<()> {
    let query = "SELECT transactions.id, prepared FROM transactions, json_each(table_ids, '$[1]') AS each
        WHERE prepared IS NOT NULL AND each.value = ?";
    for (id, Json(changes)) in rows::<(_, Json<Vec<TableCommit>>)>(sql, query, [table], |row| row.try_into())? {
        if let Some(change) = changes.iter().find(|change| change.table == table && conflicts(change)) {
            return Err(Error::AwaitsCommit { table: change.name.clone(), transaction: id });
        }
    }
    Ok(())
}

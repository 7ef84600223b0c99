//! UNDO LOAD and RESTORE. Each is a new version that deletes some rows and adds others again.

use std::sync::Arc;

use rusqlite::params;

use crate::store::{execute, now_ms, records};
use crate::{
    Catalog, Job, Origin, Partition, Result, Snapshot, Table, TableCommit, TableEdit, TransactionId, jobs, sources,
};

#[derive(Debug)]
pub enum Reversal {
    /// Of the load that made a version.
    Undo(Snapshot),
    /// To the table's outline at a version, whose definition may have been amended.
    Restore(Table),
}

impl Catalog {
    /// Changes every table or none. The caller holds their locks, and the files are synced.
    pub fn reverse(&self, marker: TransactionId, user: &str, tables: Vec<(TableCommit, Reversal)>) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (sql, mut edited) = (connection.transaction()?, Vec::new());
        execute(&sql, "DELETE FROM transactions WHERE id = ?", [marker])?;
        for (mut change, reversal) in tables {
            let mut edit = TableEdit::new(&sql, &self.store, &*self.table_for(&change)?);
            change.deletions.into_iter().try_for_each(|(path, positions)| edit.delete_rows(&path, positions))?;
            let origin = match &reversal {
                Reversal::Undo(Snapshot { version, transaction, label, .. }) => {
                    sources::undo(&sql, edit.table(), transaction.unwrap_or_default(), *version)?;
                    let query = "SELECT record FROM jobs WHERE database_id = ? AND label = ? AND holds_label";
                    let jobs: Vec<Job> = records(&sql, query, params![edit.table().database_id, label])?;
                    for job in jobs.into_iter().filter(|job| job.transaction == *transaction) {
                        jobs::store(&sql, &Job { undone_at_ms: Some(now_ms()), ..job }, &[])?;
                    }
                    Origin { label: label.as_deref(), undoes: Some(*version), ..Origin::statement("UNDO LOAD", user) }
                }
                Reversal::Restore(outline) => {
                    sources::restore(&sql, edit.table(), outline.version)?;
                    restore_outline(&mut edit, outline)?;
                    Origin { restores: Some(outline.version), ..Origin::statement("RESTORE", user) }
                }
            };
            change.files.sort_by_key(|file| file.contents.rank);
            change.files.into_iter().try_for_each(|file| edit.add_file(file, edit.table().schema_id, marker))?;
            edited.push(edit.finish(&origin)?);
        }
        self.store.seal(sql)?;
        let mut state = self.state.write();
        edited.into_iter().for_each(|table| _ = table.publish(&mut state));
        Ok(())
    }
}

fn restore_outline(edit: &mut TableEdit, outline: &Table) -> Result<()> {
    if edit.table().schema != outline.schema {
        edit.set_schema(Arc::unwrap_or_clone(outline.schema.clone()))?;
    }
    let has =
        |table: &Table, wanted: &Partition| table.partition(&wanted.spec.name).is_some_and(|it| it.spec == wanted.spec);
    for newer in edit.table().partitions.clone().iter().filter(|partition| !has(outline, partition)) {
        edit.drop_partition(newer.id)?;
    }
    for older in &outline.partitions {
        if !has(edit.table(), older) {
            edit.add_partition(older.spec.clone())?;
        }
    }
    Ok(())
}

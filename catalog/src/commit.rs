//! Committing. Whoever gets the connection next stores every commit that is waiting, with one sync.

use std::sync::{Arc, mpsc};

use rusqlite::Connection;

use crate::edit::Edited;
use crate::store::execute;
use crate::{
    Catalog, Commit, Error, Origin, Overwrite, Result, Table, TableCommit, TableEdit, garbage, jobs, prepared, sources,
};

pub(crate) struct Waiting {
    commits: Vec<Commit>,
    outcome: mpsc::Sender<Result<()>>,
}

impl Catalog {
    /// Stores all of the commits in order, or none. Each makes its files, its deletions, its job's
    /// final state and its receipt visible together. The files must be synced.
    pub fn commit(&self, commits: Vec<Commit>) -> Result<()> {
        let (outcome, answer) = mpsc::channel();
        self.waiting.lock().push(Waiting { commits, outcome });
        let mut connection = self.store.connection()?;
        if let Ok(outcome) = answer.try_recv() {
            return outcome;
        }
        let waiting = std::mem::take(&mut *self.waiting.lock());
        let (groups, callers): (Vec<_>, Vec<_>) = waiting.into_iter().map(|each| (each.commits, each.outcome)).unzip();
        match self.store_groups(&mut connection, groups) {
            Ok(outcomes) => callers.iter().zip(outcomes).for_each(|(caller, outcome)| _ = caller.send(outcome)),
            Err(error) => callers.iter().for_each(|caller| _ = caller.send(Err(error.shared()))),
        }
        answer.try_recv().unwrap_or_else(|_| Err(Error::Uncertain("the commit was interrupted".to_owned())))
    }

    fn store_groups(&self, connection: &mut Connection, groups: Vec<Vec<Commit>>) -> Result<Vec<Result<()>>> {
        let mut sql = connection.transaction()?;
        let (mut edited, mut discarded, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        for group in groups {
            let (savepoint, edited_before) = (sql.savepoint()?, edited.len());
            let paths: Vec<_> = group.iter().flat_map(|commit| commit.discarded.clone()).collect();
            let outcome = group.into_iter().try_for_each(|commit| self.apply(&savepoint, commit, &mut edited));
            match outcome {
                Ok(()) => savepoint.commit().map(|()| discarded.extend(paths))?,
                Err(error) if error.ends_transaction() => return Err(error),
                Err(_) => savepoint.finish().map(|()| edited.truncate(edited_before))?,
            }
            outcomes.push(outcome);
        }
        self.store.seal(sql)?;
        let mut state = self.state.write();
        edited.into_iter().for_each(|table| _ = table.publish(&mut state));
        state.garbage.extend(discarded);
        Ok(outcomes)
    }

    /// `edited` holds the versions that earlier commits under this sync have made.
    fn apply(&self, sql: &Connection, commit: Commit, edited: &mut Vec<Edited>) -> Result<()> {
        let (transaction, job) = (&commit.transaction, &commit.job);
        if commit.is_prepared {
            prepared::take(sql, *transaction)?;
        }
        for marker in commit.other_markers.iter().chain([transaction]) {
            execute(sql, "DELETE FROM transactions WHERE id = ?", [marker])?;
        }
        commit.discarded.iter().try_for_each(|path| garbage::add(sql, path))?;
        let origin = Origin {
            transaction: Some(*transaction),
            label: Some(&job.label),
            ..Origin::statement(job.kind.operation(), &job.user)
        };
        for mut change in commit.tables {
            let latest =
                edited.iter().map(|edited| &edited.table).rfind(|table| table.id == change.table).map(Arc::clone);
            let table = latest.map_or_else(|| self.table_for(&change), Ok)?;
            let mut edit = TableEdit::new(sql, &self.store, &table);
            match &change.overwrites {
                Some(Overwrite::Table) => edit.truncate()?,
                Some(Overwrite::Partitions(ids)) => ids.iter().try_for_each(|&id| edit.truncate_partition(id))?,
                Some(Overwrite::Written) => {
                    let written =
                        change.files.iter().filter_map(|file| table.partition_covering(&file.partition.bounds));
                    written.map(|partition| partition.id).try_for_each(|id| edit.truncate_partition(id))?;
                }
                None => {}
            }
            sources::record(sql, edit.table(), *transaction, &change.sources)?;
            change.files.sort_by_key(|file| file.contents.rank);
            change.files.into_iter().try_for_each(|file| edit.add_file(file, change.schema_id, *transaction))?;
            change.deletions.into_iter().try_for_each(|(path, positions)| edit.delete_rows(&path, positions))?;
            if edit.changed() {
                edited.push(edit.finish(&origin)?);
            }
            execute(sql, "UPDATE tables SET is_provisional = FALSE WHERE id = ? AND is_provisional", [table.id])?;
        }
        jobs::store(sql, job, &commit.samples)
    }

    /// The table that a load is about to change, as it is now.
    pub fn table_for(&self, change: &TableCommit) -> Result<Arc<Table>> {
        let dropped = || Error::Conflict(format!("table {} was dropped during the load", change.name));
        let table = self.table_by_id(change.table).ok_or_else(dropped)?;
        table.check_whole().map(|()| table)
    }
}

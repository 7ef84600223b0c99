//! Replacing files by others that hold the same rows. It makes no version.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use roaring::RoaringBitmap;
use rusqlite::params;

use crate::store::execute;
use crate::{
    Catalog, ColumnId, DataFile, Error, FileContents, FileId, Result, Table, TableId, TransactionId, Version, files,
};

/// Files of one partition that are neighbours in the order of arrival, and what takes their place.
pub struct Replacement {
    pub inputs: Vec<Arc<DataFile>>,
    pub outputs: Vec<Arc<FileContents>>,
    pub new_place: Box<NewPlace>,
    /// They hold the dead rows that a kept version still needs. A Parquet input with no living row is kept as it is.
    pub history: Vec<Arc<FileContents>>,
}

/// From an input's index and a position in it to an output's, unless the row was left out.
pub type NewPlace = dyn Fn(usize, u32) -> Option<(usize, u32)> + Send + Sync;

impl Catalog {
    /// `read` is the table as the inputs were read. What later versions deleted in them is deleted
    /// in the outputs by the same versions. The outputs must be synced.
    pub fn replace_files(&self, read: &Table, marker: TransactionId, replacements: &[Replacement]) -> Result<()> {
        let mut connection = self.store.connection()?;
        let mut table = Table::clone(&*self.current(read)?);
        let sql = connection.transaction()?;
        execute(&sql, "DELETE FROM transactions WHERE id = ?", [marker])?;
        let inputs: HashSet<_> = replacements.iter().flat_map(|each| &each.inputs).map(|file| file.id).collect();
        let removed: Vec<_> = table.files.extract_if(.., |file| inputs.contains(&file.id)).collect();
        if removed.len() != inputs.len() {
            return Err(Error::FilesChanged);
        }
        let mut paths = Vec::new();
        for Replacement { inputs, outputs, new_place, history } in replacements {
            let Some(last) = inputs.last() else { continue };
            let mut late = vec![BTreeMap::<Version, RoaringBitmap>::new(); outputs.len()];
            for (input, file) in inputs.iter().enumerate() {
                for (version, positions) in files::deletions(&sql, file.id, read.version)? {
                    for (output, position) in positions.iter().filter_map(|position| new_place(input, position)) {
                        late[output].entry(version).or_default().insert(position);
                    }
                }
                match file.is_wholly_dead_on_disk() {
                    true => files::retire(&sql, file.id, files::last_deletion(&sql, file.id)?)?,
                    false => paths.extend(files::discard(&sql, "id = ?", [file.id])?),
                }
            }
            let successor = |contents: &FileContents, dead| DataFile {
                id: FileId(self.store.next_id()),
                schema_id: read.schema_id,
                transaction: marker,
                contents: Arc::new(FileContents { rank: last.contents.rank, ..contents.clone() }),
                dead: Arc::new(dead),
                ..DataFile::clone(last)
            };
            history
                .iter()
                .try_for_each(|contents| files::insert(&sql, table.id, &successor(contents, RoaringBitmap::new())))?;
            for (contents, late) in outputs.iter().zip(late) {
                let file = successor(contents, late.values().fold(RoaringBitmap::new(), |all, more| all | more));
                files::insert(&sql, table.id, &file)?;
                late.iter().try_for_each(|(&version, dead)| files::insert_deletion(&sql, file.id, version, dead))?;
                table.files.push(Arc::new(file));
            }
        }
        table.files.sort_by_key(|file| file.arrival());
        self.store.seal(sql)?;
        let mut state = self.state.write();
        state.pins.remember(&removed);
        state.garbage.extend(paths.into_iter().flatten());
        state.put(Arc::new(table));
        Ok(())
    }

    /// The small history files of a table, in order.
    pub fn history_files(&self, table: TableId, below_bytes: u64) -> Result<Vec<Arc<DataFile>>> {
        let connection = self.store.connection()?;
        let retired = files::read(&connection, "removed_version IS NOT NULL AND path IS NOT NULL", params![table])?;
        let is_wanted = |file: &Arc<DataFile>| {
            file.contents.bytes < below_bytes && file.range_of(ColumnId::DELETED_VERSION).is_some()
        };
        let (mut files, mut state) =
            (retired.into_iter().map(|(file, _)| file).filter(is_wanted).collect::<Vec<_>>(), self.state.write());
        files.iter_mut().for_each(|file| state.pins.share(file));
        Ok(files)
    }

    /// Swaps history files of one partition for others with the same rows.
    pub fn replace_history(
        &self,
        table: TableId,
        marker: TransactionId,
        inputs: &[Arc<DataFile>],
        outputs: &[Arc<FileContents>],
    ) -> Result<()> {
        let (mut connection, Some(last)) = (self.store.connection()?, inputs.last()) else { return Ok(()) };
        let (sql, mut paths) = (connection.transaction()?, Vec::new());
        execute(&sql, "DELETE FROM transactions WHERE id = ?", [marker])?;
        for file in inputs {
            paths.push(files::discard(&sql, "id = ?", [file.id])?.pop().flatten().ok_or(Error::FilesChanged)?);
        }
        for contents in outputs {
            let contents = Arc::new(FileContents { rank: last.contents.rank, ..FileContents::clone(contents) });
            files::insert(
                &sql,
                table,
                &DataFile { id: FileId(self.store.next_id()), transaction: marker, contents, ..DataFile::clone(last) },
            )?;
        }
        self.store.seal(sql)?;
        self.state.write().garbage.extend(paths);
        Ok(())
    }
}

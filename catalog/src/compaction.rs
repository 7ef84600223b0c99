//! Replacing files by others that hold the same rows. It makes no version.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use roaring::RoaringBitmap;

use crate::store::execute;
use crate::{Catalog, DataFile, Error, FileContents, FileId, Result, Table, TransactionId, Version, files};

/// Files of one partition that are neighbours in the order of arrival, and what takes their place.
pub struct Replacement {
    pub inputs: Vec<Arc<DataFile>>,
    pub outputs: Vec<Arc<FileContents>>,
    pub new_place: Box<NewPlace>,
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
        for Replacement { inputs, outputs, new_place } in replacements {
            let Some(last) = inputs.last() else { continue };
            let mut late = vec![BTreeMap::<Version, RoaringBitmap>::new(); outputs.len()];
            for (input, file) in inputs.iter().enumerate() {
                for (version, positions) in files::deletions(&sql, file.id, read.version)? {
                    for (output, position) in positions.iter().filter_map(|position| new_place(input, position)) {
                        late[output].entry(version).or_default().insert(position);
                    }
                }
                files::discard(&sql, file)?;
            }
            for (contents, late) in outputs.iter().zip(late) {
                let file = DataFile {
                    id: FileId(self.store.next_id()),
                    schema_id: read.schema_id,
                    transaction: marker,
                    contents: Arc::new(FileContents { rank: last.contents.rank, ..FileContents::clone(contents) }),
                    dead: Arc::new(late.values().fold(RoaringBitmap::new(), |all, more| all | more)),
                    ..DataFile::clone(last)
                };
                files::insert(&sql, table.id, &file)?;
                late.iter().try_for_each(|(&version, dead)| files::insert_deletion(&sql, file.id, version, dead))?;
                table.files.push(Arc::new(file));
            }
        }
        table.files.sort_by_key(|file| file.arrival());
        self.store.seal(sql).map_err(|error| Error::Uncertain(error.to_string()))?;
        let mut state = self.state.write();
        state.discard(&removed);
        state.put(Arc::new(table));
        Ok(())
    }
}

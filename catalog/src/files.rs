//! Storing the records of files, and the deletions that each version made in them.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use roaring::RoaringBitmap;
use rusqlite::{Connection, params};

use crate::record::{Json, Positions};
use crate::store::{execute, rows};
use crate::{Catalog, ColumnId, DataFile, FileContents, FileId, Result, TableId, Version, garbage};

/// The rows of a file that each version deleted, oldest first.
pub type Deletions = Vec<(Version, RoaringBitmap)>;

/// The records of files that no live table holds, for as long as some reader does. Sharing them is what pins a file.
#[derive(Default)]
pub(crate) struct Pins(HashMap<String, Weak<FileContents>>);

impl Pins {
    pub fn remember(&mut self, files: &[Arc<DataFile>]) {
        let on_disk = files.iter().filter(|file| !file.is_inline());
        self.0.extend(on_disk.map(|file| (file.contents.path.clone(), Arc::downgrade(&file.contents))));
    }

    pub fn is_pinned(&self, path: &str) -> bool {
        self.0.get(path).is_some_and(|pin| pin.strong_count() > 0)
    }

    pub fn tidy(&mut self) {
        self.0.retain(|_, pin| pin.strong_count() > 0);
    }

    /// Makes a record that was read from the store the one that every reader shares.
    pub fn share(&mut self, file: &mut Arc<DataFile>) {
        match self.0.get(&file.contents.path).and_then(Weak::upgrade) {
            Some(shared) => Arc::make_mut(file).contents = shared,
            None => self.remember(std::slice::from_ref(file)),
        }
    }
}

impl Catalog {
    /// Those after the version `since`.
    pub fn deletions(&self, file: FileId, since: Version) -> Result<Deletions> {
        self.store.read(|sql| deletions(sql, file, since))
    }
}

pub(crate) fn deletions(sql: &Connection, file: FileId, since: Version) -> Result<Deletions> {
    let query = "SELECT version, positions FROM deletions WHERE file_id = ? AND version > ? ORDER BY version";
    rows(sql, query, params![file, since], |row| row.try_into().map(|(version, Positions(dead))| (version, dead)))
}

pub(crate) fn read_live(sql: &Connection, table: TableId) -> Result<Vec<Arc<DataFile>>> {
    Ok(read(sql, "removed_version IS NULL", params![table])?.into_iter().map(|(file, _)| file).collect())
}

/// The files of the table `?1` that meet a condition, in the order of arrival, each with the version that removed it.
pub(crate) fn read(
    sql: &Connection,
    condition: &str,
    parameters: &[&dyn rusqlite::ToSql],
) -> Result<Vec<(Arc<DataFile>, Option<Version>)>> {
    let (mut dead, chosen) = (HashMap::<FileId, RoaringBitmap>::new(), format!("table_id = ?1 AND {condition}"));
    let query = format!("SELECT file_id, positions FROM files JOIN deletions ON id = file_id WHERE {chosen}");
    let mut damaged = HashSet::<FileId>::new();
    rows(sql, &query, parameters, |row| {
        match row.get(1) {
            Ok(Positions(more)) => *dead.entry(row.get(0)?).or_default() |= &more,
            Err(_) => _ = damaged.insert(row.get(0)?),
        }
        Ok(())
    })?;
    let query = format!(
        "SELECT id, partition_id, schema_id, transaction_id, version, removed_version, path, record FROM files WHERE {chosen}"
    );
    let mut files = rows(sql, &query, parameters, |row| {
        let (id, partition, schema_id, transaction, version, removed, path) = row.try_into()?;
        let (contents, dead) = match row.get("record") {
            Ok(Json(contents)) if !damaged.contains(&id) => (contents, Arc::new(dead.remove(&id).unwrap_or_default())),
            // One table's damage must not keep the others from being served.
            _ => (Arc::new(stand_in(path, version)), Arc::default()),
        };
        Ok((Arc::new(DataFile { id, partition, schema_id, transaction, version, contents, dead }), removed))
    })?;
    files.sort_by_key(|(file, _)| file.arrival());
    Ok(files)
}

fn stand_in(path: Option<String>, version: Version) -> FileContents {
    let path = path.unwrap_or_else(|| format!("the inline commit of version {version}"));
    FileContents { path, rows: 1, is_damaged: true, ..FileContents::default() }
}

/// A history file, whose rows each say when they were deleted, is stored as removed.
pub(crate) fn insert(sql: &Connection, table: TableId, file: &DataFile) -> Result<()> {
    let DataFile { id, partition, schema_id, transaction, version, contents, .. } = file;
    let first_version = file.range_of(ColumnId::VERSION).map_or(version.0, |(least, _)| least);
    let removed_version = file.range_of(ColumnId::DELETED_VERSION).map(|(_, greatest)| greatest);
    let path = (!file.is_inline()).then_some(&contents.path);
    let record = params![
        id,
        table,
        partition,
        schema_id,
        transaction,
        version,
        first_version,
        removed_version,
        path,
        Json(contents)
    ];
    execute(sql, "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", record).map(drop)
}

pub(crate) fn insert_deletion(
    sql: &Connection,
    file: FileId,
    version: Version,
    positions: &RoaringBitmap,
) -> Result<()> {
    execute(sql, "INSERT INTO deletions VALUES (?, ?, ?)", params![file, version, Positions(positions)]).map(drop)
}

pub(crate) fn last_deletion(sql: &Connection, file: FileId) -> Result<Version> {
    Ok(sql
        .prepare_cached("SELECT max(version) FROM deletions WHERE file_id = ?")?
        .query_row([file], |row| row.get(0))?)
}

/// Keeps a file for the versions before `version` alone.
pub(crate) fn retire(sql: &Connection, file: FileId, version: Version) -> Result<()> {
    execute(sql, "UPDATE files SET removed_version = ? WHERE id = ?", params![version, file]).map(drop)
}

/// Forgets the files that meet a condition. Returns the paths that are now garbage, or None for inline rows.
pub(crate) fn discard(
    sql: &Connection,
    condition: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<Option<String>>> {
    let paths: Vec<Option<String>> =
        rows(sql, &format!("DELETE FROM files WHERE {condition} RETURNING path"), parameters, |row| row.get(0))?;
    paths.iter().flatten().try_for_each(|path| garbage::add(sql, path))?;
    Ok(paths)
}

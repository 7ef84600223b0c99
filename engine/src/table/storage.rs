//! The table files in a data directory: `tables/<table id>/<transaction id>/<rank>.parquet`.
//!
//! A transaction's files share a directory, so rolling it back needs no list of them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use parking_lot::RwLock;
use wharf_catalog::{Catalog, TableId, Transaction};

use crate::error::{Error, Result};

const TABLES: &str = "tables";

#[derive(Debug)]
pub(crate) struct Storage {
    root: PathBuf,
    pub(super) store: Arc<dyn ObjectStore>,
    /// Shared while a file and its directories are made, so that none is removed for being empty.
    directories: RwLock<()>,
}

impl Storage {
    pub fn open(root: &Path) -> Result<Self> {
        let tables = root.join(TABLES);
        fs::create_dir_all(&tables).and_then(|()| sync(root)).map_err(|error| failure("create", &tables, error))?;
        let store = LocalFileSystem::new_with_prefix(root).map_err(Error::storage)?;
        Ok(Self { root: root.to_owned(), store: Arc::new(store), directories: RwLock::new(()) })
    }

    /// Deletes a transaction's files, and then its marker.
    pub fn roll_back(&self, catalog: &Catalog, transaction: &Transaction) -> Result<()> {
        for &table in &transaction.tables {
            let directory = self.root.join(directory_of(transaction, table));
            unless_missing(fs::remove_dir_all(&directory)).map_err(|error| failure("remove", &directory, error))?;
            self.settle_removal(&directory)?;
        }
        Ok(catalog.forget_transaction(transaction.id)?)
    }

    /// Deletes the files that no table holds and no query reads.
    pub fn collect_garbage(&self, catalog: &Catalog) -> Result<()> {
        let garbage = catalog.unpinned_garbage();
        let paths: Vec<_> = garbage.iter().map(|path| self.root.join(path)).collect();
        for neighbours in paths.chunk_by(|a, b| a.parent() == b.parent()) {
            for path in neighbours {
                unless_missing(fs::remove_file(path)).map_err(|error| failure("remove", path, error))?;
            }
            self.settle_removal(&neighbours[0])?;
        }
        if garbage.is_empty() { Ok(()) } else { Ok(catalog.forget_garbage(&garbage)?) }
    }

    /// Removes the directories that a removal left empty, and makes it durable.
    fn settle_removal(&self, removed: &Path) -> Result<()> {
        let tables = self.root.join(TABLES);
        let is_gone = |directory: &Path| {
            let _exclusive = self.directories.write();
            directory != tables && unless_missing(fs::remove_dir(directory)).is_ok()
        };
        let kept = removed.ancestors().skip(1).find(|directory| !is_gone(directory)).unwrap_or(&tables);
        unless_missing(sync(kept)).map_err(|error| failure("sync", kept, error))
    }
}

/// The right to create one transaction's files.
#[derive(Debug)]
pub(crate) struct TransactionFiles {
    storage: Arc<Storage>,
    pub transaction: Transaction,
    /// A cancelled writer may run a moment longer, and must not leave a file after the rollback.
    is_open: RwLock<bool>,
}

impl TransactionFiles {
    pub fn new(storage: Arc<Storage>, transaction: Transaction) -> Self {
        Self { storage, transaction, is_open: RwLock::new(true) }
    }

    pub fn roll_back(&self, catalog: &Catalog) -> Result<()> {
        *self.is_open.write() = false;
        self.storage.roll_back(catalog, &self.transaction)
    }

    pub(super) fn relative_path(&self, table: TableId, rank: i64) -> String {
        format!("{}/{rank:016x}.parquet", directory_of(&self.transaction, table))
    }

    pub(super) fn create(&self, relative_path: &str) -> Result<(PathBuf, File)> {
        let (is_open, _shared) = (self.is_open.read(), self.storage.directories.read());
        if !*is_open {
            return Err(Error::storage("the transaction was rolled back"));
        }
        let path = self.storage.root.join(relative_path);
        let created = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(&path));
        let file = created.map_err(|error| failure("create", &path, error))?;
        Ok((path, file))
    }

    /// Makes files of one table durable, and the directories that lead to them.
    pub(super) fn sync(&self, table: TableId, relative_paths: &[&str]) -> Result<()> {
        let directories = [directory_of(&self.transaction, table), format!("{TABLES}/{table}"), TABLES.to_owned()];
        for relative_path in relative_paths.iter().copied().chain(directories.iter().map(String::as_str)) {
            let path = self.storage.root.join(relative_path);
            sync(&path).map_err(|error| failure("sync", &path, error))?;
        }
        Ok(())
    }
}

fn directory_of(transaction: &Transaction, table: TableId) -> String {
    format!("{TABLES}/{table}/{}", transaction.id)
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    Error::storage(format!("cannot {action} {}: {error}", path.display()))
}

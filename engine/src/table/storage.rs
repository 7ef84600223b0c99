//! The table files in a data directory: `tables/<table id>/<transaction id>/<rank>.parquet`.
//!
//! A transaction's files share a directory, so rolling it back needs no list of them.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use arrow::array::ArrayRef;
use parking_lot::{Mutex, RwLock};
use wharf_catalog::{Catalog, FileContents, TableId, Transaction, TransactionId};

use super::cache::Cache;
use super::keys::BlockCache;
use super::reader::Footer;
use crate::directory::sync;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};

pub(crate) const TABLES: &str = "tables";
/// Each cache may take one part in this many of the memory limit.
const CACHE_SHARE: u64 = 32;

pub(crate) struct Storage {
    root: PathBuf,
    pub(super) footers: Cache<(), Arc<Footer>>,
    /// By the offset of the page.
    pub(super) dictionaries: Cache<i64, ArrayRef>,
    pub(super) key_blocks: BlockCache,
    /// Shared while a file and its directories are made, so that none is removed for being empty.
    directories: RwLock<()>,
}

impl Storage {
    pub fn open(root: &Path, memory_limit_bytes: u64) -> Result<Self> {
        let tables = root.join(TABLES);
        fs::create_dir_all(&tables).and_then(|()| sync(root)).map_err(|error| failure("create", &tables, error))?;
        Ok(Self {
            root: root.to_owned(),
            footers: Cache::new(memory_limit_bytes / CACHE_SHARE),
            dictionaries: Cache::new(memory_limit_bytes / CACHE_SHARE),
            key_blocks: Cache::new(memory_limit_bytes / CACHE_SHARE),
            directories: RwLock::new(()),
        })
    }

    pub fn tidy_caches(&self) {
        self.footers.tidy();
        self.dictionaries.tidy();
        self.key_blocks.tidy();
    }

    pub(super) fn path_of(&self, file: &FileContents) -> PathBuf {
        self.root.join(&file.path)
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

    /// Deletes the files that no table holds and that no query, check or backup reads.
    pub fn collect_garbage(&self, catalog: &Catalog) -> Result<()> {
        // In this order: a backup that starts after the test finds these files to be garbage already.
        let garbage = catalog.unpinned_garbage();
        if garbage.is_empty() || self.is_held() {
            return Ok(());
        }
        let paths: Vec<_> = garbage.iter().map(|path| self.root.join(path)).collect();
        for neighbours in paths.chunk_by(|a, b| a.parent() == b.parent()) {
            for path in neighbours {
                unless_missing(fs::remove_file(path)).map_err(|error| failure("remove", path, error))?;
            }
            self.settle_removal(&neighbours[0])?;
        }
        Ok(catalog.forget_garbage(&garbage)?)
    }

    fn is_held(&self) -> bool {
        // Two tests at once would each take the other for a holder.
        let _exclusive = self.directories.write();
        File::open(self.root.join(TABLES))
            .is_ok_and(|tables| matches!(tables.try_lock(), Err(TryLockError::WouldBlock)))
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

impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Storage").field(&self.root).finish()
    }
}

/// The right to create one transaction's files.
#[derive(Debug)]
pub(crate) struct TransactionFiles {
    core: Arc<Core>,
    pub transaction: Transaction,
    marker: Mutex<Marker>,
    writers: Mutex<Weak<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Marker {
    /// A transaction that creates no file never needs one, which saves a small commit a sync.
    Unwritten,
    Written,
    /// A cancelled writer may run a moment longer, and must not leave a file after the rollback.
    Ended,
}

impl TransactionFiles {
    pub fn new(core: &Arc<Core>, id: TransactionId, tables: Vec<TableId>) -> Arc<Self> {
        Arc::new(Self {
            core: core.clone(),
            transaction: Transaction { id, tables },
            marker: Mutex::new(Marker::Unwritten),
            writers: Mutex::default(),
        })
    }

    /// For files that no job writes.
    pub fn fresh(core: &Arc<Core>, table: TableId) -> Arc<Self> {
        Self::new(core, TransactionId(core.catalog.next_id()), vec![table])
    }

    /// If this fails the marker stays, and the next start removes the files.
    pub fn roll_back(&self) {
        if std::mem::replace(&mut *self.marker.lock(), Marker::Ended) == Marker::Written
            && let Err(error) =
                self.core.freeing_space(|| self.core.storage.roll_back(&self.core.catalog, &self.transaction))
        {
            tracing::warn!(%error, "cannot roll back a transaction");
        }
    }

    /// Rolls back after a failed commit, unless the disk refused it. Such a commit may yet be found
    /// whole, so the next start decides about its files.
    pub fn settle(&self, outcome: &Result<()>) {
        match outcome {
            Err(error) if error.kind() != ErrorKind::CommitUnknown => self.roll_back(),
            _ => *self.marker.lock() = Marker::Ended,
        }
    }

    /// Its count of references is the number of writers at work.
    pub(super) fn join_writers(&self) -> Arc<()> {
        let mut writers = self.writers.lock();
        let company = writers.upgrade().unwrap_or_default();
        *writers = Arc::downgrade(&company);
        company
    }

    pub(super) fn relative_path(&self, table: TableId, rank: i64) -> String {
        format!("{}/{rank:016x}.parquet", directory_of(&self.transaction, table))
    }

    pub(super) fn create(&self, relative_path: &str) -> Result<(PathBuf, File)> {
        let mut marker = self.marker.lock();
        match *marker {
            Marker::Unwritten => self.core.catalog.begin(&self.transaction)?,
            Marker::Written => {}
            Marker::Ended => return Err(Error::storage("the transaction has ended")),
        }
        *marker = Marker::Written;
        let _shared = self.core.storage.directories.read();
        let path = self.core.storage.root.join(relative_path);
        let created = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(&path));
        let file = created.map_err(|error| failure("create", &path, error))?;
        Ok((path, file))
    }

    /// Makes files of one table durable, and the directories that lead to them.
    pub(super) fn sync(&self, table: TableId, relative_paths: &[&str]) -> Result<()> {
        let directories = [directory_of(&self.transaction, table), format!("{TABLES}/{table}"), TABLES.to_owned()];
        for relative_path in relative_paths.iter().copied().chain(directories.iter().map(String::as_str)) {
            let path = self.core.storage.root.join(relative_path);
            sync(&path).map_err(|error| failure("sync", &path, error))?;
        }
        Ok(())
    }
}

pub(crate) fn directory_of(transaction: &Transaction, table: TableId) -> String {
    format!("{TABLES}/{table}/{}", transaction.id)
}

/// While the handle is open, no server deletes a file that its catalog lists now or later.
pub(crate) fn hold_files(data_dir: &Path) -> io::Result<File> {
    let tables = File::open(data_dir.join(TABLES))?;
    tables.lock_shared().map(|()| tables)
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    Error::storage(format!("cannot {action} {}: {error}", path.display()))
}

//! The table files, at `tables/<table id>/<transaction id>/<rank>.parquet`, and what is cached of them.
//!
//! A transaction's files share a directory, so rolling it back needs no list of them. Removals block.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use arrow::array::ArrayRef;
use bytes::Bytes;
use parking_lot::RwLock;
use wharf_catalog::{Catalog, TableId, Transaction};

use super::Place;
use super::cache::Cache;
use super::keys::BlockCache;
use super::reader::Footer;
use crate::directory::{TABLES, sync};
use crate::error::{Error, Result};

/// Each cache may take one part in this many of the memory limit.
const CACHE_SHARE: u64 = 32;
/// Remote files have no page cache, so theirs is larger.
const SEGMENT_CACHE_SHARE: u64 = 8;

pub(crate) struct Storage {
    pub place: Place,
    /// Where a remote file is written, before it is uploaded.
    pub(super) scratch: PathBuf,
    pub(super) footers: Cache<(), Arc<Footer>>,
    /// By the offset of the page.
    pub(super) dictionaries: Cache<i64, ArrayRef>,
    pub(super) key_blocks: BlockCache,
    /// Verified bytes of remote files, by their offset.
    pub(super) segments: Cache<u64, Bytes>,
    /// Shared while a file and its directories are made, so that none is removed for being empty.
    pub(super) directories: RwLock<()>,
}

impl Storage {
    pub fn new(place: Place, scratch: &Path, memory_limit_bytes: u64) -> Self {
        Self {
            place,
            scratch: scratch.to_owned(),
            footers: Cache::new(memory_limit_bytes / CACHE_SHARE),
            dictionaries: Cache::new(memory_limit_bytes / CACHE_SHARE),
            key_blocks: Cache::new(memory_limit_bytes / CACHE_SHARE),
            segments: Cache::new(memory_limit_bytes / SEGMENT_CACHE_SHARE),
            directories: RwLock::new(()),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Remote(_))
    }

    pub fn tidy_caches(&self) {
        self.footers.tidy();
        self.dictionaries.tidy();
        self.key_blocks.tidy();
        self.segments.tidy();
    }

    /// Deletes a transaction's files, and then its marker.
    pub fn roll_back(&self, catalog: &Catalog, transaction: &Transaction) -> Result<()> {
        self.remove_files_of(transaction)?;
        Ok(catalog.forget_transaction(transaction.id)?)
    }

    pub(super) fn remove_files_of(&self, transaction: &Transaction) -> Result<()> {
        let remove = |directory: String| match &self.place {
            Place::Remote(files) => files.io.block_on(files.remove_directory(&directory)),
            Place::Disk(root) => {
                let directory = root.join(directory);
                unless_missing(fs::remove_dir_all(&directory)).map_err(|error| failure("remove", &directory, error))?;
                self.settle_removal(root, &directory)
            }
        };
        transaction.tables.iter().map(|&table| directory_of(transaction, table)).try_for_each(remove)
    }

    /// Deletes the files that no table holds and that no query, check or backup reads.
    pub fn collect_garbage(&self, catalog: &Catalog, data_dir: &Path) -> Result<()> {
        // In this order: a backup that starts after the test finds these files to be garbage already.
        let garbage = catalog.unpinned_garbage();
        if garbage.is_empty() || self.is_held(data_dir) {
            return Ok(());
        }
        match &self.place {
            Place::Remote(files) => files.io.block_on(files.remove(&garbage))?,
            Place::Disk(root) => {
                let paths: Vec<_> = garbage.iter().map(|path| root.join(path)).collect();
                for neighbours in paths.chunk_by(|a, b| a.parent() == b.parent()) {
                    for path in neighbours {
                        unless_missing(fs::remove_file(path)).map_err(|error| failure("remove", path, error))?;
                    }
                    self.settle_removal(root, &neighbours[0])?;
                }
            }
        }
        Ok(catalog.forget_garbage(&garbage)?)
    }

    fn is_held(&self, data_dir: &Path) -> bool {
        // Two tests at once would each take the other for a holder.
        let _exclusive = self.directories.write();
        File::open(data_dir.join(TABLES)).is_ok_and(|tables| matches!(tables.try_lock(), Err(TryLockError::WouldBlock)))
    }

    /// Removes the directories that a removal left empty, and makes it durable.
    pub(super) fn settle_removal(&self, root: &Path, removed: &Path) -> Result<()> {
        let tables = root.join(TABLES);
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
        f.debug_struct("Storage").finish_non_exhaustive()
    }
}

pub(crate) fn directory_of(transaction: &Transaction, table: TableId) -> String {
    format!("{TABLES}/{table}/{}", transaction.id)
}

/// While the handle is open, no server deletes a file that its catalog lists now or later, wherever the files are.
pub(crate) fn hold_files(data_dir: &Path) -> io::Result<File> {
    let tables = File::open(data_dir.join(TABLES))?;
    tables.lock_shared().map(|()| tables)
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub(super) fn failure(action: &str, path: &Path, error: io::Error) -> Error {
    Error::storage(format!("cannot {action} {}: {error}", path.display()))
}

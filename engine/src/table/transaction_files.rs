//! The right to create one transaction's files, and their end if it does not commit.

use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wharf_catalog::{TableId, Transaction, TransactionId};

use super::storage::failure;
use super::{Place, Storage, directory_of, sweep};
use crate::directory::{TABLES, sync};
use crate::error::{Error, ErrorKind, Result, report};
use crate::table::Warehouse;

#[derive(Debug)]
pub(crate) struct TransactionFiles {
    pub transaction: Transaction,
    pub(super) storage: Arc<Storage>,
    /// None if the right was [lent](Self::lend). Its owner then keeps the marker and the directories.
    owner: Option<Arc<Warehouse>>,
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
    pub fn new(warehouse: &Arc<Warehouse>, id: TransactionId, tables: Vec<TableId>) -> Arc<Self> {
        Self::of(Transaction { id, tables }, &warehouse.machine.storage, Some(warehouse.clone()))
    }

    /// For files that no job writes.
    pub fn fresh(warehouse: &Arc<Warehouse>, table: TableId) -> Arc<Self> {
        Self::new(warehouse, TransactionId(warehouse.catalog.next_id()), vec![table])
    }

    /// The right that another has lent.
    pub fn borrowed(transaction: Transaction, storage: &Arc<Storage>) -> Arc<Self> {
        Self::of(transaction, storage, None)
    }

    fn of(transaction: Transaction, storage: &Arc<Storage>, owner: Option<Arc<Warehouse>>) -> Arc<Self> {
        let (marker, writers) = (Mutex::new(Marker::Unwritten), Mutex::default());
        Arc::new(Self { transaction, storage: storage.clone(), owner, marker, writers })
    }

    /// Lets other machines write. They make no directory, so on a disk a rollback also stops them for good.
    pub fn lend(&self) -> Result<()> {
        self.mark(&mut self.marker.lock())?;
        let _shared = self.storage.directories.read();
        self.directories()
            .try_for_each(|path| fs::create_dir_all(&path).map_err(|error| failure("create", &path, error)))
    }

    /// Call it once the borrowers have finished.
    pub fn take_back(&self) -> Result<()> {
        let Place::Disk(root) = &self.storage.place else { return Ok(()) };
        let mut unused = self.directories().filter(|directory| fs::remove_dir(directory).is_ok());
        unused.try_for_each(|directory| self.storage.settle_removal(root, &directory))
    }

    fn directories(&self) -> impl Iterator<Item = PathBuf> {
        self.transaction.tables.iter().filter_map(|&table| match &self.storage.place {
            Place::Disk(root) => Some(root.join(directory_of(&self.transaction, table))),
            Place::Remote(_) => None,
        })
    }

    /// The marker stays for as long as any file may, so that the next start removes what this does not.
    pub fn roll_back(&self) {
        let marker = std::mem::replace(&mut *self.marker.lock(), Marker::Ended);
        let (Marker::Written, Some(warehouse)) = (marker, &self.owner) else { return };
        let outcome = warehouse.freeing_space(|| match self.storage.is_remote() {
            true => self.storage.remove_files_of(&self.transaction),
            false => self.storage.roll_back(&warehouse.catalog, &self.transaction),
        });
        if outcome.is_err() || self.storage.is_remote() {
            roll_back_patiently(warehouse, self.transaction.clone());
        }
        report("roll back a transaction", outcome);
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

    fn mark(&self, marker: &mut Marker) -> Result<()> {
        match (*marker, &self.owner) {
            (Marker::Unwritten, Some(warehouse)) => warehouse.catalog.begin(&self.transaction)?,
            (Marker::Ended, _) => return Err(Error::storage("the transaction has ended")),
            _ => {}
        }
        *marker = Marker::Written;
        Ok(())
    }

    /// In remote storage it is a scratch file, which its writer must upload and remove.
    pub(super) fn create(&self, relative_path: &str) -> Result<(PathBuf, File)> {
        let mut marker = self.marker.lock();
        self.mark(&mut marker)?;
        let _shared = self.storage.directories.read();
        let path = match &self.storage.place {
            Place::Disk(root) => root.join(relative_path),
            Place::Remote(_) => self.storage.scratch.join(relative_path.replace('/', "-")),
        };
        let directory = path.parent().filter(|_| self.owner.is_some() || self.storage.is_remote());
        let created = directory.map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create_new(&path));
        let file = created.map_err(|error| failure("create", &path, error))?;
        Ok((path, file))
    }

    /// Makes files of one table durable, and the directories that lead to them. An upload is durable already.
    pub(super) fn sync(&self, table: TableId, relative_paths: &[&str]) -> Result<()> {
        let Place::Disk(root) = &self.storage.place else { return Ok(()) };
        let directories = [directory_of(&self.transaction, table), format!("{TABLES}/{table}"), TABLES.to_owned()];
        for relative_path in relative_paths.iter().copied().chain(directories.iter().map(String::as_str)) {
            let path = root.join(relative_path);
            sync(&path).map_err(|error| failure("sync", &path, error))?;
        }
        Ok(())
    }
}

/// [Sweeps](sweep) a transaction's directories, and forgets it only after the last time.
pub(crate) fn roll_back_patiently(warehouse: &Arc<Warehouse>, transaction: Transaction) {
    let warehouse = warehouse.clone();
    warehouse.clone().spawn(async move {
        let remove = || async { warehouse.blocking(|| warehouse.machine.storage.remove_files_of(&transaction)) };
        if sweep::repeatedly(&warehouse, remove).await {
            let forgotten = warehouse.freeing_space(|| warehouse.catalog.forget_transaction(transaction.id));
            report("forget a transaction", forgotten);
        }
    });
}

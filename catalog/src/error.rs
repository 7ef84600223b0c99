//! What the catalog refuses, and how it can fail.

use std::path::PathBuf;

use crate::{TransactionId, Version};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Unknown database '{0}'")]
    UnknownDatabase(String),
    #[error("Can't create database '{0}'; database exists")]
    DatabaseExists(String),
    #[error("Table '{0}' doesn't exist")]
    UnknownTable(String),
    #[error("Table '{0}' already exists")]
    TableExists(String),
    #[error("'{0}' is a view, and this needs a table")]
    IsView(String),
    /// A change to partitions or a commit does not fit the table as it is now.
    #[error("{0}")]
    Conflict(String),
    /// The caller should choose its files again.
    #[error("another statement changed whether {0} counts as loaded")]
    LoadedFilesChanged(String),
    #[error("No dropped table named '{0}' is still kept")]
    NotDropped(String),
    #[error("Version {version} of table {table} is not kept; DESCRIBE HISTORY lists those that are")]
    VersionNotKept { table: String, version: Version },
    #[error("another statement removed some of the files")]
    FilesChanged,
    #[error("transaction [{0}] is not prepared")]
    NotPrepared(TransactionId),
    #[error(
        "Table {table} has the prepared transaction [{transaction}], which must be committed or aborted first; SHOW TRANSACTION lists it"
    )]
    AwaitsCommit { table: String, transaction: TransactionId },
    /// The next start may yet find the commit whole.
    #[error("{0}")]
    Uncertain(String),
    #[error("another server is using {}; stop it, or choose another data directory", .0.display())]
    Locked(PathBuf),
    #[error("the data directory has format version {found}, and this build reads up to {supported}; upgrade Wharf")]
    NewerFormat { found: u32, supported: u32 },
    #[error("the server is shutting down")]
    Closed,
    #[error("cannot use the catalog: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("cannot use the data directory: {0}")]
    Io(#[from] std::io::Error),
}

//! What the catalog refuses, and how it can fail.

use std::path::PathBuf;

use rusqlite::ErrorCode;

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
    #[error("cannot write to the catalog: No space left on device")]
    DiskFull,
    #[error("The catalog is damaged: {0}. `wharf check` lists all the damage")]
    Damaged(String),
    #[error("cannot use the catalog: {0}")]
    Sqlite(String),
    #[error("cannot use the data directory: {0}")]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether SQLite failed, and so may have rolled back the whole transaction.
    pub(crate) fn ends_transaction(&self) -> bool {
        matches!(self, Self::DiskFull | Self::Sqlite(_))
    }

    /// For each of the commits that failed together.
    pub(crate) fn shared(&self) -> Self {
        match self {
            Self::DiskFull => Self::DiskFull,
            Self::Sqlite(cause) => Self::Sqlite(cause.clone()),
            other => Self::Uncertain(other.to_string()),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match (error.sqlite_error_code(), error) {
            (Some(ErrorCode::DiskFull), _) => Self::DiskFull,
            (Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase), error) => Self::Damaged(error.to_string()),
            (_, rusqlite::Error::FromSqlConversionFailure(_, _, cause)) => Self::Damaged(cause.to_string()),
            (_, error) => Self::Sqlite(error.to_string()),
        }
    }
}

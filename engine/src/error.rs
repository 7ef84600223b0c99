//! The engine's one error type. A message names the thing, the cause and the way out.

use std::fmt;

use arrow::error::ArrowError;
use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use parquet::errors::ParquetError;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as finely as a caller would act differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    Syntax,
    /// Valid in StarRocks or Doris, and refused by name here.
    Unsupported,
    /// The statement parses, but what it asks for makes no sense.
    Invalid,
    NoDatabaseSelected,
    UnknownDatabase,
    UnknownTable,
    UnknownColumn,
    UnknownVariable,
    DatabaseExists,
    TableExists,
    LabelUsed,
    /// Another statement got there first. Trying again may succeed.
    Conflict,
    UnknownSession,
    AmbiguousColumn,
    /// A row has more or fewer values than there are columns.
    ValueCount,
    /// A variable cannot take the value.
    WrongValue,
    ReadOnly,
    /// A view was named where a table is needed, or the other way round.
    WrongObject,
    /// What a view reads has changed, or may no longer be read.
    BrokenView,
    /// A privilege on the whole server is missing.
    AccessDenied,
    DatabaseAccessDenied,
    TableAccessDenied,
    /// A user or a role is not as the statement needs it to be.
    Account,
    /// The transaction does not exist, or its state does not allow the step.
    TransactionState,
    /// Too many rows did not fit the table.
    DataQuality,
    /// A source file or its store could not be read.
    Source,
    /// The data directory could not be read or written.
    Storage,
    /// The disk failed during a commit. Only the next start can tell whether it took effect.
    CommitUnknown,
    /// A limit on memory or on waiting jobs was reached.
    Exhausted,
    /// A worker stopped answering, too late for its work to be done again.
    WorkerLost,
    Interrupted,
    Internal,
}

impl ErrorKind {
    /// The error number and SQLSTATE that MySQL clients know this kind by.
    pub fn mysql_code(self) -> (u16, &'static str) {
        match self {
            Self::Syntax => (1064, "42000"),
            Self::Unsupported => (1235, "42000"),
            Self::NoDatabaseSelected => (1046, "3D000"),
            Self::UnknownDatabase => (1049, "42000"),
            Self::UnknownTable => (1146, "42S02"),
            Self::UnknownColumn => (1054, "42S22"),
            Self::UnknownVariable => (1193, "HY000"),
            Self::DatabaseExists => (1007, "HY000"),
            Self::TableExists => (1050, "42S01"),
            Self::UnknownSession => (1094, "HY000"),
            Self::AmbiguousColumn => (1052, "23000"),
            Self::ValueCount => (1136, "21S01"),
            Self::WrongValue => (1231, "42000"),
            Self::ReadOnly => (1792, "25006"),
            Self::WrongObject => (1347, "HY000"),
            Self::BrokenView => (1356, "HY000"),
            Self::AccessDenied => (1227, "42000"),
            Self::DatabaseAccessDenied => (1044, "42000"),
            Self::TableAccessDenied => (1142, "42000"),
            Self::Account => (1396, "HY000"),
            Self::Interrupted => (1317, "70100"),
            Self::Invalid
            | Self::LabelUsed
            | Self::Conflict
            | Self::DataQuality
            | Self::Source
            | Self::Storage
            | Self::CommitUnknown
            | Self::TransactionState
            | Self::Exhausted
            | Self::WorkerLost
            | Self::Internal => (1105, "HY000"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn syntax(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Syntax, message)
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn unreadable(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Source, message)
    }

    pub(crate) fn storage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Storage, message)
    }

    pub(crate) fn internal(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "Query execution was interrupted")
    }

    /// Says what was being done: `"<context>: <message>"`.
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{context}: {}", self.message))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        let root = error.find_root();
        match root {
            DataFusionError::SchemaError(schema_error, _) => match schema_error.as_ref() {
                SchemaError::FieldNotFound { field, .. } => {
                    Self::new(ErrorKind::UnknownColumn, format!("Unknown column '{}'", field.flat_name()))
                }
                SchemaError::AmbiguousReference { field } => Self::new(
                    ErrorKind::AmbiguousColumn,
                    format!("Column '{}' is ambiguous; name its table", field.name),
                ),
                other => Self::invalid(other),
            },
            DataFusionError::SQL(parser_error, _) => Self::syntax(parser_error),
            DataFusionError::NotImplemented(_) => Self::unsupported(first_line(root)),
            DataFusionError::ResourcesExhausted(_) => Self::new(ErrorKind::Exhausted, first_line(root)),
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) | DataFusionError::ParquetError(_) => {
                Self::storage(first_line(root))
            }
            DataFusionError::ExecutionJoin(_) => Self::internal(first_line(root)),
            _ => Self::invalid(first_line(root)),
        }
    }
}

/// Later lines hold backtraces and advice meant for DataFusion's developers.
fn first_line(error: &DataFusionError) -> String {
    error.message().lines().next().unwrap_or_default().to_owned()
}

impl From<wharf_catalog::Error> for Error {
    fn from(error: wharf_catalog::Error) -> Self {
        use wharf_catalog::Error::*;
        let kind = match error {
            UnknownDatabase(_) => ErrorKind::UnknownDatabase,
            DatabaseExists(_) => ErrorKind::DatabaseExists,
            UnknownTable(_) | NotDropped(_) => ErrorKind::UnknownTable,
            TableExists(_) => ErrorKind::TableExists,
            IsView(_) => ErrorKind::WrongObject,
            Conflict(_) | AwaitsCommit { .. } | VersionNotKept { .. } => ErrorKind::Invalid,
            NotPrepared(_) => ErrorKind::TransactionState,
            Uncertain(_) => ErrorKind::CommitUnknown,
            LoadedFilesChanged(_) | FilesChanged => ErrorKind::Conflict,
            Closed => ErrorKind::Interrupted,
            Locked(_) | NewerFormat { .. } | DiskFull | Damaged(_) | Sqlite(_) | Io(_) => ErrorKind::Storage,
        };
        Self::new(kind, error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        if error.is_cancelled() { Self::interrupted() } else { Self::internal(format!("internal error: {error}")) }
    }
}

/// For work that no statement waits for.
pub(crate) fn report(step: &str, outcome: Result<()>) {
    if let Err(error) = outcome
        && !matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::UnknownTable)
    {
        tracing::warn!(%error, "cannot {step}");
    }
}

//! The record of a load, and its receipt.

use serde::{Deserialize, Serialize};

use crate::store::is_default;
use crate::{BackendId, DatabaseId, JobId, TransactionId};

/// It never holds a storage secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: JobId,
    pub database_id: DatabaseId,
    pub database: String,
    pub label: String,
    #[serde(skip_serializing_if = "is_default")]
    pub label_is_generated: bool,
    pub kind: JobKind,
    pub user: String,
    /// The address that a Stream Load came from.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub comment: Option<String>,
    pub tables: Vec<String>,
    pub state: JobState,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "is_default")]
    pub transaction: Option<TransactionId>,

    #[serde(skip_serializing_if = "is_default")]
    pub priority: Priority,
    pub timeout_seconds: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub max_filter_ratio: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub strict_mode: bool,
    pub time_zone: String,

    pub created_at_ms: i64,
    pub started_at_ms: Option<i64>,
    pub ended_at_ms: Option<i64>,
    /// When a prepared transaction is aborted, unless it has ended.
    #[serde(skip_serializing_if = "is_default")]
    pub prepared_until_ms: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub undone_at_ms: Option<i64>,

    #[serde(skip_serializing_if = "is_default")]
    pub tasks: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub lanes: u64,
    /// Those that were given a share of the work. None if it was not shared out.
    #[serde(skip_serializing_if = "is_default")]
    pub backends: Vec<BackendId>,
    #[serde(skip)]
    pub unfinished_backends: Vec<BackendId>,
    #[serde(skip_serializing_if = "is_default")]
    pub files: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub skipped_files: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub file_bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub scanned_bytes: u64,
    pub rows: RowCounts,
    #[serde(skip_serializing_if = "is_default")]
    pub column_counts: Vec<ColumnCount>,
    /// The unguessable name under which the job's samples are served, if it has any.
    #[serde(skip_serializing_if = "is_default")]
    pub error_log: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    #[default]
    Broker,
    Stream,
    Insert,
    Overwrite,
    Update,
    Delete,
}

impl JobKind {
    /// What a table's history calls it.
    pub fn operation(self) -> &'static str {
        match self {
            Self::Broker => "LOAD LABEL",
            Self::Stream => "STREAM LOAD",
            Self::Overwrite => "INSERT OVERWRITE",
            other => other.name(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    #[default]
    Pending,
    Loading,
    Prepared,
    Finished,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    Lowest,
    Low,
    #[default]
    Normal,
    High,
    Highest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    UserCancel,
    /// Listing or planning.
    EtlRunFail,
    EtlQualityUnsatisfied,
    /// Reading, writing or committing.
    LoadRunFail,
    Timeout,
    Unknown,
}

/// Every source row ends in exactly one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RowCounts {
    pub loaded: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub filtered: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub unselected: u64,
}

impl RowCounts {
    pub fn scanned(&self) -> u64 {
        self.loaded + self.filtered + self.unselected
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Rejected,
    Nulled,
    Truncated,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnCount {
    pub table: String,
    /// None for faults of a whole row.
    pub column: Option<String>,
    pub action: Action,
    pub count: u64,
}

/// One rejected row or changed value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub table: String,
    pub file: Option<String>,
    pub line: u64,
    pub column: Option<String>,
    pub value: Option<String>,
    pub action: Action,
    pub reason: String,
    pub raw_row: String,
}

macro_rules! names {
    ($type:ty { $($variant:ident => $name:literal),* }) => {
        impl $type {
            /// The word that users see.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

names!(JobKind { Broker => "BROKER", Stream => "STREAM_LOAD", Insert => "INSERT", Overwrite => "INSERT", Update => "UPDATE", Delete => "DELETE" });
names!(JobState { Pending => "PENDING", Loading => "LOADING", Prepared => "PREPARED", Finished => "FINISHED", Cancelled => "CANCELLED" });
names!(Priority { Lowest => "LOWEST", Low => "LOW", Normal => "NORMAL", High => "HIGH", Highest => "HIGHEST" });
names!(Action { Rejected => "REJECTED", Nulled => "NULLED", Truncated => "TRUNCATED" });
names!(FailureKind {
    UserCancel => "USER_CANCEL",
    EtlRunFail => "ETL_RUN_FAIL",
    EtlQualityUnsatisfied => "ETL_QUALITY_UNSATISFIED",
    LoadRunFail => "LOAD_RUN_FAIL",
    Timeout => "TIMEOUT",
    Unknown => "UNKNOWN"
});

//! The record of a load, and its receipt.

use serde::{Deserialize, Serialize};

use crate::{DatabaseId, JobId, TransactionId};

/// It never holds a storage secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub database_id: DatabaseId,
    pub database: String,
    pub label: String,
    /// A generated label is not reserved: nobody could ask for it again.
    pub label_is_generated: bool,
    pub kind: JobKind,
    pub user: String,
    pub comment: Option<String>,
    pub tables: Vec<String>,
    pub state: JobState,
    pub failure: Option<Failure>,
    pub transaction: Option<TransactionId>,

    pub priority: Priority,
    pub timeout_seconds: u64,
    pub max_filter_ratio: f64,
    pub strict_mode: bool,
    pub time_zone: String,

    pub created_at_ms: i64,
    pub started_at_ms: Option<i64>,
    pub ended_at_ms: Option<i64>,

    pub tasks: u64,
    pub lanes: u64,
    pub files: u64,
    pub skipped_files: u64,
    pub file_bytes: u64,
    pub scanned_bytes: u64,
    pub rows: RowCounts,
    pub column_counts: Vec<ColumnCount>,
    /// The unguessable name under which the job's samples are served, if it has any.
    pub error_log: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    #[default]
    Broker,
    Insert,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    #[default]
    Pending,
    Loading,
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
pub struct RowCounts {
    pub loaded: u64,
    pub filtered: u64,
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

names!(JobKind { Broker => "BROKER", Insert => "INSERT" });
names!(JobState { Pending => "PENDING", Loading => "LOADING", Finished => "FINISHED", Cancelled => "CANCELLED" });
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

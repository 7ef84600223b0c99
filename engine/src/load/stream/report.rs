//! What a client is told about a load or a transaction.

use std::time::Duration;

use chrono::Utc;
use wharf_catalog::{Action, FailureKind, Job, JobState, Sample};

use crate::error::{Error, ErrorKind};
use crate::load::job::LiveJob;
use crate::load::receipt::{clip, describe_changes, describe_sample};

const FIRST_ERRORS: usize = 5;
const MAX_ERROR_BYTES: usize = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TransactionState {
    #[default]
    Unknown,
    Open,
    /// Durable and not yet visible.
    Prepared,
    Visible,
    Aborted,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LoadReport {
    /// None if none began.
    pub transaction: Option<i64>,
    pub label: String,
    pub state: TransactionState,
    /// Why the call failed.
    pub error: Option<Error>,
    /// Why the transaction was aborted, by this call or an earlier one.
    pub abort_reason: Option<String>,
    /// The job that has the label, if the call failed for that.
    pub earlier: Option<Box<LoadReport>>,
    /// Deletes, repeated keys and rows that lose to a stored one all count as loaded.
    pub loaded_rows: u64,
    pub filtered_rows: u64,
    pub unselected_rows: u64,
    /// Those that were turned to NULL or cut.
    pub changed_values: u64,
    /// The same by column, as in `age: 2 nulled; price: 1 truncated`.
    pub changes: Option<String>,
    /// As they were received.
    pub bytes: u64,
    pub first_errors: Vec<String>,
    /// The name to give [`Engine::error_log`](crate::Engine::error_log).
    pub error_log: Option<String>,
    pub plan_time: Duration,
    pub write_time: Duration,
    pub commit_time: Duration,
}

impl LoadReport {
    pub(super) fn of(job: Job, samples: &[Sample]) -> Self {
        let changes = job.column_counts.iter().filter(|count| count.action != Action::Rejected);
        let (rejected, changed): (Vec<_>, Vec<_>) =
            samples.iter().partition(|sample| sample.action == Action::Rejected);
        let describe = |sample| clip(&describe_sample(sample), MAX_ERROR_BYTES).into_owned();
        Self {
            transaction: Some(job.transaction.map_or(job.id.0, |transaction| transaction.0)),
            state: match job.state {
                JobState::Pending | JobState::Loading => TransactionState::Open,
                JobState::Prepared => TransactionState::Prepared,
                JobState::Finished => TransactionState::Visible,
                JobState::Cancelled => TransactionState::Aborted,
            },
            abort_reason: job.failure.map(|failure| failure.message),
            loaded_rows: job.rows.loaded,
            filtered_rows: job.rows.filtered,
            unselected_rows: job.rows.unselected,
            changed_values: changes.map(|count| count.count).sum(),
            changes: describe_changes(&job.column_counts, false),
            bytes: job.scanned_bytes,
            first_errors: rejected.into_iter().chain(changed).take(FIRST_ERRORS).map(describe).collect(),
            error_log: job.error_log,
            label: job.label,
            ..Self::default()
        }
    }

    /// Without the receipt, only the state is left: messages and counts tell of rows.
    pub(super) fn shown(self, with_receipt: bool) -> Self {
        if with_receipt {
            return self;
        }
        let error = self.error.map(|error| match error.kind() {
            ErrorKind::DataQuality => Error::new(ErrorKind::DataQuality, "too many filtered rows"),
            _ => error,
        });
        Self { transaction: self.transaction, label: self.label, state: self.state, error, ..Self::default() }
    }

    /// For the call that has just driven the job, and so fails if the job did.
    pub(super) fn of_call(job: &LiveJob) -> Self {
        let (record, now) = (job.snapshot(), Utc::now().timestamp_millis());
        let error = record.failure.as_ref().map(|failure| {
            let kind = match failure.kind {
                FailureKind::EtlQualityUnsatisfied => ErrorKind::DataQuality,
                FailureKind::UserCancel | FailureKind::Timeout => ErrorKind::Interrupted,
                FailureKind::EtlRunFail | FailureKind::LoadRunFail => ErrorKind::Invalid,
                FailureKind::Unknown => ErrorKind::Internal,
            };
            Error::new(kind, &failure.message)
        });
        let between = |from: i64, to: i64| Duration::from_millis((to - from).max(0) as u64);
        let written_at = record.ended_at_ms.unwrap_or(now);
        let (write_time, commit_time) = (between(record.created_at_ms, written_at), between(written_at, now));
        Self { error, write_time, commit_time, ..Self::of(record, &job.receipt.samples()) }
    }
}

//! A job from its submission to its end. However it ends, it leaves all of its rows or none.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use datafusion::execution::TaskContext;
use futures::{FutureExt, TryStreamExt};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wharf_catalog::{
    Catalog, Commit, Failure, FailureKind, Job, JobFilter, JobState, Sample, TableCommit, TableId, TransactionId,
};

use super::operators::LoadContext;
use super::options::JobOptions;
use super::receipt::Receipt;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::{Plan, execute};
use crate::table::TransactionFiles;

#[derive(Debug)]
pub(super) struct LiveJob {
    /// Its counts are in `receipt` until the job ends.
    pub record: Mutex<Job>,
    pub receipt: Receipt,
    pub admitted: CancellationToken,
    pub ended: CancellationToken,
    stopping: CancellationToken,
    stop_reason: OnceLock<Failure>,
    /// The transaction to roll back if the job does not finish.
    open_transaction: Mutex<Option<Arc<TransactionFiles>>>,
}

pub(super) fn new_record(options: &JobOptions) -> Job {
    Job {
        priority: options.priority,
        timeout_seconds: options.timeout_seconds,
        max_filter_ratio: options.max_filter_ratio,
        strict_mode: options.strict,
        time_zone: options.zone.to_string(),
        created_at_ms: Utc::now().timestamp_millis(),
        ..Default::default()
    }
}

impl LiveJob {
    pub fn new(record: Job, options: &JobOptions) -> Arc<Self> {
        Arc::new(Self {
            record: Mutex::new(record),
            receipt: Receipt::new(options.rejected_samples),
            admitted: CancellationToken::new(),
            ended: CancellationToken::new(),
            stopping: CancellationToken::new(),
            stop_reason: OnceLock::new(),
            open_transaction: Mutex::new(None),
        })
    }

    pub fn snapshot(&self) -> Job {
        let receipt = &self.receipt;
        let (rows, scanned_bytes, column_counts) = (receipt.rows(), receipt.scanned_bytes(), receipt.column_counts());
        Job { rows, scanned_bytes, column_counts, ..self.record.lock().clone() }
    }

    /// A job that is already committing finishes all the same.
    pub fn stop(&self, kind: FailureKind, message: &str) {
        _ = self.stop_reason.set(Failure { kind, message: message.to_owned() });
        self.stopping.cancel();
    }

    /// Waits for its turn, does the work, and records how it ended.
    pub async fn drive(self: Arc<Self>, core: Arc<Core>, work: impl Future<Output = Result<(), Failure>>) {
        let seconds = self.record.lock().timeout_seconds;
        let failure = |kind, message: &str| Failure { kind, message: message.to_owned() };
        let work = AssertUnwindSafe(self.admitted.cancelled().then(|()| work)).catch_unwind();
        let outcome = tokio::select! {
            biased;
            () = self.stopping.cancelled() => self.stop_reason.get().cloned().map_or(Ok(()), Err),
            () = tokio::time::sleep(Duration::from_secs(seconds)) => {
                Err(failure(FailureKind::Timeout, &format!("load timeout: the job did not finish within {seconds} seconds")))
            }
            outcome = work => outcome.unwrap_or_else(|_| Err(failure(FailureKind::Unknown, "internal error; see the server's log"))),
        };
        if let Err(failure) = outcome
            && self.record.lock().state != JobState::Finished
        {
            core.blocking(|| self.fail(&core, failure));
        }
        let job = self.snapshot();
        tracing::info!(job.database, job.label, state = job.state.name(), rows = job.rows.loaded, "load ended");
        core.jobs.remove(job.id, &core.settings);
        self.ended.cancel();
    }

    /// Runs a plan that ends in a commit, in a new transaction.
    pub async fn write(
        &self,
        plan: Plan,
        tables: Vec<TableId>,
        context: Arc<LoadContext>,
        task: TaskContext,
    ) -> Result<()> {
        let core = &context.core;
        let transaction = core.blocking(|| core.catalog.begin(tables))?;
        self.record.lock().transaction = Some(transaction.id);
        let files =
            context.transaction.get_or_init(|| Arc::new(TransactionFiles::new(core.storage.clone(), transaction)));
        *self.open_transaction.lock() = Some(files.clone());
        execute(&plan, 0, context.task(task))?.try_for_each(async |_| Ok(())).await
    }

    /// It does not wait at any point, so it cannot be cancelled half done.
    pub fn commit(&self, core: &Core, transaction: TransactionId, tables: Vec<TableCommit>) -> Result<()> {
        let (job, samples) = self.final_record(None);
        let commit = Commit { transaction, tables, job: job.clone(), samples };
        let outcome = core.blocking(|| core.catalog.commit(commit)).map_err(Error::from);
        // A commit that the disk refused may yet be found whole. The next start knows, and decides about the files.
        if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Storage) {
            self.open_transaction.lock().take();
        }
        outcome?;
        *self.record.lock() = job;
        Ok(())
    }

    /// If this fails the marker stays, and the next start removes the files.
    pub fn roll_back(&self, core: &Core) {
        let transaction = self.open_transaction.lock().take();
        if let Some(Err(error)) = transaction.map(|transaction| transaction.roll_back(&core.catalog)) {
            tracing::warn!(%error, "cannot roll back a load");
        }
    }

    fn fail(&self, core: &Core, failure: Failure) {
        self.roll_back(core);
        let (job, samples) = self.final_record(Some(failure));
        if let Err(error) = core.catalog.end_job(&job, &samples) {
            tracing::warn!(%error, "cannot record the end of a load");
        }
        *self.record.lock() = job;
    }

    fn final_record(&self, failure: Option<Failure>) -> (Job, Vec<Sample>) {
        let samples = self.receipt.samples();
        let job = Job {
            state: if failure.is_some() { JobState::Cancelled } else { JobState::Finished },
            failure,
            ended_at_ms: Some(Utc::now().timestamp_millis()),
            error_log: (!samples.is_empty()).then(random_name),
            ..self.snapshot()
        };
        (job, samples)
    }
}

/// 128 bits from a cryptographic generator.
pub(super) fn random_name() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// `stage` is the kind of a failure that is not about the quality of the data.
pub(super) fn failure(error: &Error, stage: FailureKind) -> Failure {
    let kind = if error.kind() == ErrorKind::DataQuality { FailureKind::EtlQualityUnsatisfied } else { stage };
    Failure { kind, message: error.to_string() }
}

/// A job cannot resume after a restart, because its storage keys are never written down.
pub(crate) fn end_interrupted_jobs(catalog: &Catalog) -> Result<()> {
    for job in catalog.jobs(JobFilter::Unfinished)? {
        let message = "the server stopped before the load finished; nothing was loaded, so submit it again".to_owned();
        let failure = Some(Failure { kind: FailureKind::LoadRunFail, message });
        let ended_at_ms = Some(Utc::now().timestamp_millis());
        catalog.end_job(&Job { state: JobState::Cancelled, failure, ended_at_ms, ..job }, &[])?;
    }
    Ok(())
}

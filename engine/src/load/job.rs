//! A job from its submission to its end. However it ends, it leaves all of its rows or none.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use wharf_catalog::{
    BackendId, Catalog, Commit, Failure, FailureKind, Job, JobFilter, JobKind, JobState, Sample, TableCommit, TableId,
    TransactionId,
};

use super::options::JobOptions;
use super::receipt::{Progress, Receipt};
use super::stream::Inbox;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::table::{PendingCommit, TableLock, TransactionFiles, WriteTarget};

const LOGGED_BYTES: u64 = 1 << 20;
const LOGGED_MILLISECONDS: u64 = 1000;

#[derive(Debug)]
pub(super) struct LiveJob {
    /// Its counts are in `receipt` until the job ends.
    pub record: Mutex<Job>,
    pub receipt: Arc<Receipt>,
    pub admitted: CancellationToken,
    pub ended: CancellationToken,
    /// Set if a client drives the job call by call.
    pub inbox: OnceLock<Inbox>,
    /// The first AUTO_INCREMENT value that it drew.
    pub first_number: OnceLock<u64>,
    stopping: CancellationToken,
    stop_reason: OnceLock<Failure>,
    is_committing: AtomicBool,
    /// The transaction to roll back if the job does not finish.
    transaction: Mutex<Option<Arc<TransactionFiles>>>,
    /// Those under which its shares write. They commit or roll back with it.
    lent: Mutex<Vec<Arc<TransactionFiles>>>,
    /// What it has written so far, for each table.
    staged: Mutex<Vec<(Arc<WriteTarget>, TableCommit)>>,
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
            receipt: Arc::new(Receipt::new(options.rejected_samples)),
            admitted: CancellationToken::new(),
            ended: CancellationToken::new(),
            inbox: OnceLock::new(),
            first_number: OnceLock::new(),
            stopping: CancellationToken::new(),
            stop_reason: OnceLock::new(),
            is_committing: AtomicBool::new(false),
            transaction: Mutex::default(),
            lent: Mutex::default(),
            staged: Mutex::default(),
        })
    }

    pub fn snapshot(&self) -> Job {
        let (Progress { rows, scanned_bytes }, column_counts) = (self.receipt.progress(), self.receipt.column_counts());
        Job { rows, scanned_bytes, column_counts, ..self.record.lock().clone() }
    }

    /// A job that is already committing finishes all the same.
    pub fn stop(&self, kind: FailureKind, message: &str) {
        _ = self.stop_reason.set(Failure { kind, message: message.to_owned() });
        self.stopping.cancel();
    }

    /// Waits for its turn, does the work, and records how it ended. It must be awaited to its end.
    pub async fn drive(self: Arc<Self>, core: Arc<Core>, work: impl Future<Output = Result<(), Failure>>) {
        if let Err(failure) = self.work_until_stopped(work).await
            && !matches!(self.record.lock().state, JobState::Finished | JobState::Prepared)
        {
            self.roll_back();
            let (job, samples) = self.final_record(JobState::Cancelled, Some(failure));
            let store = || core.catalog.store_job(&job, &samples);
            // A background job is stored already, and would stay pending with its label taken.
            let stored = if job.kind == JobKind::Broker {
                core.freeing_space(store)
            } else {
                core.blocking(store).map_err(Error::from)
            };
            if let Err(error) = stored {
                tracing::warn!(%error, "cannot record the end of a load");
            }
            *self.record.lock() = job;
        }
        let (id, kind) = {
            let job = self.record.lock();
            announce_end(&job, &core);
            (job.id, job.kind)
        };
        core.jobs.remove(id, kind, &core.settings);
        self.ended.cancel();
    }

    async fn work_until_stopped(&self, work: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
        let seconds = self.record.lock().timeout_seconds;
        let failure = |kind, message: &str| Failure { kind, message: message.to_owned() };
        let work = AssertUnwindSafe(self.admitted.cancelled().then(|()| work)).catch_unwind();
        let panicked = |_| Err(failure(FailureKind::Unknown, "internal error; see the server's log"));
        let mut work = pin!(work.map(|outcome| outcome.unwrap_or_else(panicked)));
        let stopped = tokio::select! {
            biased;
            () = self.stopping.cancelled() => self.stop_reason.get().cloned().map_or(Ok(()), Err),
            () = tokio::time::sleep(Duration::from_secs(seconds)) => {
                Err(failure(FailureKind::Timeout, &format!("load timeout: the job did not finish within {seconds} seconds")))
            }
            outcome = &mut work => return outcome,
        };
        if self.is_committing.load(Ordering::Relaxed) { work.await } else { stopped }
    }

    /// Starts the transaction that its files belong to. The first has the job's own id.
    pub fn begin(&self, core: &Arc<Core>, tables: Vec<TableId>) {
        let mut record = self.record.lock();
        let id = TransactionId(if record.transaction.is_none() { record.id.0 } else { core.catalog.next_id() });
        record.transaction = Some(id);
        *self.transaction.lock() = Some(TransactionFiles::new(&core.warehouse, id, tables));
    }

    pub fn transaction(&self) -> Result<Arc<TransactionFiles>> {
        self.transaction.lock().clone().ok_or_else(|| Error::internal("a load wrote outside a transaction"))
    }

    /// A transaction for one try at a share.
    pub fn lend_files(&self, core: &Arc<Core>) -> Result<Arc<TransactionFiles>> {
        let tables = self.transaction()?.transaction.tables.clone();
        let files = TransactionFiles::new(&core.warehouse, TransactionId(core.catalog.next_id()), tables);
        self.lent.lock().push(files.clone());
        core.blocking(|| files.lend()).map(|()| files)
    }

    pub fn discard_files(&self, files: &Arc<TransactionFiles>) {
        self.lent.lock().retain(|other| !Arc::ptr_eq(other, files));
        files.roll_back();
    }

    /// They count as unfinished until the result is dropped.
    pub fn note_backends(&self, backends: Vec<BackendId>) -> AtWork<'_> {
        let mut record = self.record.lock();
        record.unfinished_backends.extend(&backends);
        record.backends.extend(&backends);
        record.backends.sort();
        record.backends.dedup();
        AtWork { job: self, backends }
    }

    /// Adds to what the job will commit.
    pub fn stage(&self, target: &Arc<WriteTarget>, change: TableCommit) -> Result<()> {
        let mut staged = self.staged.lock();
        match staged.iter_mut().find(|(_, earlier)| earlier.table == change.table) {
            None => staged.push((target.clone(), change)),
            Some((_, earlier)) if earlier.merge == change.merge => earlier.files.extend(change.files),
            Some(_) => {
                return Err(Error::invalid(
                    "Every load of a transaction must have the same partial update and merge_condition",
                ));
            }
        }
        Ok(())
    }

    pub fn staged_inline_bytes(&self) -> u64 {
        let staged = self.staged.lock();
        staged
            .iter()
            .flat_map(|(_, change)| &change.files)
            .filter_map(|file| file.contents.inline.as_ref())
            .map(|rows| rows.bytes())
            .sum()
    }

    /// Makes what was staged visible. `lock` is that of its one table, if the caller holds it.
    pub async fn commit(&self, core: &Arc<Core>, lock: Option<TableLock>) -> Result<()> {
        let (files, tables) = (self.transaction()?, self.staged.lock().drain(..).map(|(_, change)| change).collect());
        let other_markers = self.lent.lock().iter().map(|lent| lent.transaction.id).collect();
        let commit = Commit { transaction: files.transaction.id, tables, other_markers, ..Commit::default() };
        let mut pending = PendingCommit::new(commit, &core.warehouse).await?;
        let (job, samples) = self.final_record(JobState::Finished, None);
        pending.end_job(job.clone(), samples);
        self.is_committing.store(true, Ordering::Relaxed);
        let outcome = pending.commit(&core.warehouse, lock).await;
        self.is_committing.store(false, Ordering::Relaxed);
        self.take_lent().iter().chain([&files]).for_each(|files| files.settle(&outcome));
        outcome.map(|()| *self.record.lock() = job)
    }

    /// Makes what was staged durable, for a later call to commit or abort.
    pub fn prepare(&self, core: &Core, timeout: Duration) -> Result<()> {
        let (files, (targets, tables)): (_, (Vec<_>, _)) = (self.transaction()?, self.staged.lock().drain(..).unzip());
        let (mut job, samples) = self.final_record(JobState::Prepared, None);
        job.prepared_until_ms = job.ended_at_ms.take().map(|now| now + timeout.as_millis() as i64);
        let commit = Commit { transaction: files.transaction.id, tables, job, samples, ..Commit::default() };
        let schemas: Vec<_> = targets.iter().map(|target| &*target.schema).collect();
        let outcome = core.blocking(|| core.catalog.prepare(&commit, &schemas)).map_err(Error::from);
        files.settle(&outcome);
        outcome.map(|()| *self.record.lock() = commit.job)
    }

    pub fn roll_back(&self) {
        self.staged.lock().clear();
        let transaction = self.transaction.lock().take();
        self.take_lent().iter().chain(&transaction).for_each(|files| files.roll_back());
    }

    fn take_lent(&self) -> Vec<Arc<TransactionFiles>> {
        std::mem::take(&mut self.lent.lock())
    }

    fn final_record(&self, state: JobState, failure: Option<Failure>) -> (Job, Vec<Sample>) {
        let (samples, ended_at_ms) = (self.receipt.samples(), Some(Utc::now().timestamp_millis()));
        (
            Job { state, failure, ended_at_ms, error_log: (!samples.is_empty()).then(random_name), ..self.snapshot() },
            samples,
        )
    }
}

fn announce_end(job: &Job, core: &Core) {
    let milliseconds = (Utc::now().timestamp_millis() - job.created_at_ms).max(0) as u64;
    core.metrics.load_ended(job, Duration::from_millis(milliseconds));
    let Job { id, database, label, user, rows, failure, .. } = job;
    // A message about rejected rows quotes them, and users' data stays out of the log.
    let (kind, state, failure) = (job.kind.name(), job.state.name(), failure.as_ref().map(|it| it.kind.name()));
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                job_id = id.0,
                kind,
                database,
                label,
                user,
                state,
                failure,
                rows = rows.loaded,
                filtered_rows = rows.filtered,
                milliseconds,
                "load ended"
            )
        };
    }
    // Small writes may come thousands to the second.
    let is_small = job.scanned_bytes < LOGGED_BYTES && milliseconds < LOGGED_MILLISECONDS;
    if is_small && job.kind != JobKind::Broker && failure.is_none() { log!(debug) } else { log!(info) }
}

pub(super) struct AtWork<'a> {
    job: &'a LiveJob,
    backends: Vec<BackendId>,
}

impl Drop for AtWork<'_> {
    fn drop(&mut self) {
        self.job.record.lock().unfinished_backends.retain(|id| !self.backends.contains(id));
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
    for job in catalog.jobs(JobFilter::Unfinished)?.into_iter().filter(|job| job.state != JobState::Prepared) {
        let message = "the server stopped before the load finished; nothing was loaded, so submit it again".to_owned();
        let failure = Some(Failure { kind: FailureKind::LoadRunFail, message });
        let ended_at_ms = Some(Utc::now().timestamp_millis());
        catalog.store_job(&Job { state: JobState::Cancelled, failure, ended_at_ms, ..job }, &[])?;
    }
    Ok(())
}

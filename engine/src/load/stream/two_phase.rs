//! Finding a transaction by its id or label, and taking it to its next state.
//!
//! A prepared transaction has no task and no memory: it is a record in the catalog, like its files.

use std::sync::Arc;

use chrono::Utc;
use wharf_catalog::{Commit, Failure, FailureKind, Job, JobFilter, JobId, JobState, TransactionId};

use super::open_transaction::{Call, call};
use super::{LoadReport, StreamRequest, TransactionName, TransactionState, TransactionStep};
use crate::access::Object;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::load::job::LiveJob;
use crate::load::operators::Ending;
use crate::table::PendingCommit;

const USER_ABORT: &str = "User Abort";
const OVERDUE: &str = "timeout by txn manager";

/// Returns whether the user may see the transaction's receipt. Its state is for all who may see its database.
pub(super) fn authorize(core: &Core, request: &StreamRequest, name: &TransactionName, steers: bool) -> Result<bool> {
    let (rights, database) = (request.rights(core), &request.database);
    rights.require_sight(Object::Database(database))?;
    match find(core, database, name)? {
        Some(job) if steers && !rights.steers_job(&job) => {
            Err(Error::new(ErrorKind::AccessDenied, "Access denied; the transaction is not yours to change"))
        }
        job => Ok(job.is_some_and(|job| rights.sees_job(&job))),
    }
}

pub(super) async fn step(
    core: &Arc<Core>,
    database: &str,
    name: &TransactionName,
    step: TransactionStep,
) -> Result<LoadReport> {
    if let Some(job) = live_job(core, database, name)? {
        match (step, job.inbox.get()) {
            (TransactionStep::Prepare(timeout), Some(_)) => {
                return call(&job, Call::End(Ending::Prepare(timeout))).await;
            }
            (TransactionStep::Commit, Some(_)) => return call(&job, Call::End(Ending::Commit)).await,
            (TransactionStep::Abort, _) => {
                job.stop(FailureKind::UserCancel, USER_ABORT);
                job.ended.cancelled().await;
                if job.record.lock().state == JobState::Cancelled {
                    return Ok(LoadReport::of(job.snapshot(), &[]));
                }
            }
            _ => {}
        }
    }
    let prepared = find(core, database, name)?.filter(|job| job.state == JobState::Prepared);
    let outcome = match (prepared, step) {
        (Some(job), _) if is_overdue(&job) => {
            core.blocking(|| abort(core, job, FailureKind::Timeout, OVERDUE)).and(Err(wrong_state()))
        }
        (Some(job), TransactionStep::Commit) => commit(core, job).await,
        (Some(job), TransactionStep::Abort) => core.blocking(|| abort(core, job, FailureKind::UserCancel, USER_ABORT)),
        (Some(_), _) => Ok(()),
        (None, _) => Err(wrong_state()),
    };
    let report = inspect(core, database, name)?;
    Ok(match outcome {
        Err(error) if report.state == TransactionState::Prepared => LoadReport { error: Some(error), ..report },
        // Whatever went wrong, another call has decided the transaction's fate.
        Err(_) if step != TransactionStep::Inspect => refusal(report),
        _ => report,
    })
}

pub(super) fn refusal(report: LoadReport) -> LoadReport {
    LoadReport { error: Some(wrong_state()), ..report }
}

fn wrong_state() -> Error {
    Error::new(ErrorKind::TransactionState, "The transaction's state does not allow this")
}

pub(super) fn inspect(core: &Core, database: &str, name: &TransactionName) -> Result<LoadReport> {
    if let Some(job) = find(core, database, name)? {
        let samples = job.error_log.as_ref().map(|_| core.catalog.samples(job.id)).transpose()?;
        return Ok(LoadReport::of(job, &samples.unwrap_or_default()));
    }
    let TransactionName::Label(label) = name else { return Ok(LoadReport::default()) };
    // The label of a LOAD LABEL outlives its record.
    let transaction = core.jobs.label_holder(core, core.catalog.database_id(database)?, label)?.map(|job| job.0);
    let state = transaction.map_or(TransactionState::Unknown, |_| TransactionState::Visible);
    Ok(LoadReport { label: label.clone(), transaction, state, ..LoadReport::default() })
}

pub(super) fn live_job(core: &Core, database: &str, name: &TransactionName) -> Result<Option<Arc<LiveJob>>> {
    Ok(find(core, database, name)?.filter(|job| job.state != JobState::Prepared).and_then(|job| core.jobs.find(job.id)))
}

/// Only the newest job with a label can be other than aborted.
fn find(core: &Core, database: &str, name: &TransactionName) -> Result<Option<Job>> {
    let database = core.catalog.database_id(database)?;
    let filter = match name {
        TransactionName::Id(id) => JobFilter::Id(JobId(*id)),
        TransactionName::Label(label) => JobFilter::Label(database, label),
    };
    Ok(core.jobs.list(core, filter)?.pop().filter(|job| job.database_id == database))
}

async fn commit(core: &Arc<Core>, job: Job) -> Result<()> {
    let transaction = TransactionId(job.id.0);
    let tables = core.blocking(|| core.catalog.prepared_changes(transaction))?;
    let mut pending =
        PendingCommit::new(Commit { transaction, is_prepared: true, tables, ..Commit::default() }, &core.warehouse)
            .await?;
    pending.end_job(ended(job, None), Vec::new());
    pending.commit(&core.warehouse, None).await
}

fn abort(core: &Core, job: Job, kind: FailureKind, reason: &str) -> Result<()> {
    let job = ended(job, Some(Failure { kind, message: reason.to_owned() }));
    core.reserve.lend(|| Ok(core.catalog.abort_prepared(TransactionId(job.id.0), &job)?))?;
    core.collect_garbage();
    Ok(())
}

fn ended(job: Job, failure: Option<Failure>) -> Job {
    let state = if failure.is_some() { JobState::Cancelled } else { JobState::Finished };
    Job { state, failure, ended_at_ms: Some(Utc::now().timestamp_millis()), prepared_until_ms: None, ..job }
}

fn is_overdue(job: &Job) -> bool {
    job.prepared_until_ms.is_some_and(|deadline| deadline < Utc::now().timestamp_millis())
}

pub(crate) fn abort_overdue_transactions(core: &Core) -> Result<()> {
    let mut overdue = core.catalog.jobs(JobFilter::Unfinished)?.into_iter().filter(is_overdue);
    overdue.try_for_each(|job| abort(core, job, FailureKind::Timeout, OVERDUE))
}

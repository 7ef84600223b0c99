//! StarRocks' transaction API, and the state of a label.

use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use wharf_engine::{ErrorKind, LoadReport, StreamRequest, TransactionName, TransactionState, TransactionStep};

use super::caller::Caller;
use super::reply::{Reply, error_url, job_status, state_name};
use super::stream_load::{Place, chunks};

const PREPARED: &str = "PREPARED";
const DEFAULT_PREPARED_SECONDS: u32 = 86_400;

pub(super) async fn begin(caller: Caller) -> Result<Reply, Reply> {
    Ok(reply(&caller.api.engine.begin_transaction(request(&caller)?).await, &caller, None))
}

pub(super) async fn load(caller: Caller, body: Body) -> Result<Response, Reply> {
    if let Some(redirect) = caller.redirect() {
        return Ok(redirect);
    }
    Ok(reply(&caller.api.engine.load_in_transaction(request(&caller)?, chunks(body)).await, &caller, None)
        .into_response())
}

pub(super) async fn prepare(caller: Caller) -> Result<Reply, Reply> {
    let seconds = caller.header("prepared_timeout").map_or(Some(DEFAULT_PREPARED_SECONDS), |text| text.parse().ok());
    let seconds = seconds
        .filter(|&seconds| seconds > 0)
        .ok_or_else(|| refusal("prepared_timeout must be a number of seconds"))?;
    step(&caller, TransactionStep::Prepare(Duration::from_secs(seconds.into()))).await
}

pub(super) async fn commit(caller: Caller) -> Result<Reply, Reply> {
    step(&caller, TransactionStep::Commit).await
}

pub(super) async fn rollback(caller: Caller) -> Result<Reply, Reply> {
    step(&caller, TransactionStep::Abort).await
}

async fn step(caller: &Caller, step: TransactionStep) -> Result<Reply, Reply> {
    let (database, label) = names(caller)?;
    let report = caller.step_transaction(database, TransactionName::Label(label.to_owned()), step).await;
    Ok(reply(&report, caller, Some(step)))
}

fn names(caller: &Caller) -> Result<(&str, &str), Reply> {
    let label = caller.header("label").ok_or_else(|| refusal("empty label"))?;
    Ok((caller.header("db").ok_or_else(|| refusal("No database selected; name it in the header db"))?, label))
}

fn request(caller: &Caller) -> Result<StreamRequest, Reply> {
    caller
        .stream_request(names(caller)?.0, caller.header("table").unwrap_or_default())
        .map_err(|reason| refusal(&reason))
}

fn refusal(reason: &str) -> Reply {
    Reply::default().with("Status", "FAILED").with("Message", reason)
}

fn reply(report: &LoadReport, caller: &Caller, step: Option<TransactionStep>) -> Reply {
    let label = &report.label;
    let (status, message) = match report.error.as_ref().map(|error| (error.kind(), error.to_string())) {
        None => ("OK", String::new()),
        Some((ErrorKind::LabelUsed, message)) => ("LABEL_ALREADY_EXISTS", message),
        Some((ErrorKind::Conflict, message)) => ("TXN_IN_PROCESSING", message),
        Some((ErrorKind::TransactionState, _)) => match (report.state, step) {
            (TransactionState::Visible, Some(TransactionStep::Commit)) => {
                ("OK", "Transaction already commited".to_owned())
            }
            (TransactionState::Aborted, Some(TransactionStep::Abort)) => ("OK", String::new()),
            (TransactionState::Unknown, _) => {
                ("TXN_NOT_EXISTS", format!("Transaction with label {label} does not exist"))
            }
            (state, _) => {
                let reason = report.abort_reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
                ("FAILED", format!("Transaction with label {label} is {}{reason}", state_name(state, PREPARED)))
            }
        },
        Some((_, message)) => ("FAILED", message),
    };
    Reply::of(report)
        .with("Status", status)
        .with_some("ExistingJobStatus", report.earlier.as_ref().map(|earlier| job_status(earlier.state, "RUNNING")))
        .with("Message", message)
        .with_counts(report)
        .with_times(report)
        .with_receipt(report, Some(caller))
}

#[derive(Deserialize)]
pub(super) struct LabelQuery {
    label: Option<String>,
}

/// StarRocks' clients read `state`, and Doris's read `data`.
pub(super) async fn state(
    caller: Caller,
    Path(place): Path<Place>,
    Query(query): Query<LabelQuery>,
) -> Result<Reply, Reply> {
    let report = by_label(&caller, &place, query, TransactionStep::Inspect).await?;
    let url = error_url(&report, &caller).map(|url| format!(" The tracking url: {url}")).unwrap_or_default();
    Ok(success()
        .with("state", state_name(report.state, PREPARED))
        .with("data", state_name(report.state, "PRECOMMITTED"))
        .with("reason", report.abort_reason.map(|reason| reason + &url).unwrap_or_default()))
}

pub(super) async fn cancel(
    caller: Caller,
    Path(place): Path<Place>,
    Query(query): Query<LabelQuery>,
) -> Result<Reply, Reply> {
    by_label(&caller, &place, query, TransactionStep::Abort).await.map(|_| success())
}

fn success() -> Reply {
    Reply::default().with("status", "OK").with("msg", "success").with("code", 0)
}

async fn by_label(
    caller: &Caller,
    place: &Place,
    query: LabelQuery,
    step: TransactionStep,
) -> Result<LoadReport, Reply> {
    let failure = |reason: String| {
        Reply::default().with("status", "FAILED").with("msg", &*reason).with("code", 1).with("data", reason)
    };
    let label = query.label.ok_or_else(|| failure("No label selected".to_owned()))?;
    let report = caller.step_transaction(&place.db, TransactionName::Label(label.clone()), step).await;
    match &report.error {
        Some(error) if error.kind() != ErrorKind::TransactionState => Err(failure(error.to_string())),
        Some(_) if report.state != TransactionState::Aborted => {
            Err(failure(format!("Transaction with label {label} is {}", state_name(report.state, PREPARED))))
        }
        _ => Ok(report),
    }
}

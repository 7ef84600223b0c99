//! Stream Load, and Doris's second phase of it. Connectors match these messages by pattern.

use std::io;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use serde::Deserialize;
use wharf_engine::{ErrorKind, LoadReport, TransactionName, TransactionState, TransactionStep};

use super::caller::{Caller, Denied};
use super::reply::{Reply, job_status, state_name};
use super::{Role, Shared};
use crate::table_name::TableName;

const PREPARED: &str = "PRECOMMITTED";

#[derive(Deserialize)]
pub(super) struct Place {
    pub db: String,
    #[serde(default)]
    pub table: String,
}

impl Place {
    pub fn table_name(&self) -> TableName {
        TableName { database: self.db.clone(), table: self.table.clone() }
    }
}

pub(super) fn chunks(body: Body) -> impl Stream<Item = io::Result<Bytes>> + Send + 'static {
    body.into_data_stream().map_err(io::Error::other)
}

pub(super) async fn load(
    State(api): Shared,
    caller: Result<Caller, Denied>,
    Path(place): Path<Place>,
    body: Body,
) -> Response {
    let caller = match caller {
        Ok(caller) => caller,
        // A backend answers 200, whatever the outcome.
        Err(Denied(reason)) if api.role == Role::Backend => {
            let advice = if reason.starts_with("no valid") {
                "; curl sends it after a redirect only with --location-trusted"
            } else {
                ""
            };
            return reply(&LoadReport::default(), Some(reason + advice), None);
        }
        Err(denied) => return denied.into_response(),
    };
    if let Some(redirect) = caller.redirect() {
        return redirect;
    }
    match caller.stream_request(&place.db, &place.table) {
        Ok(request) => {
            let report = api.engine.stream_load(request, chunks(body)).await;
            reply(&report, report.error.as_ref().map(ToString::to_string), Some(&caller))
        }
        Err(reason) => reply(&LoadReport::default(), Some(reason), Some(&caller)),
    }
}

/// Either port takes the body.
pub(super) async fn dry_run(caller: Caller, Path(place): Path<Place>, body: Body) -> Response {
    match caller.stream_request(&place.db, &place.table) {
        Ok(request) => {
            let report = caller.api.engine.dry_run(request, chunks(body)).await;
            reply(&report, report.error.as_ref().map(ToString::to_string), Some(&caller))
        }
        Err(reason) => reply(&LoadReport::default(), Some(reason), Some(&caller)),
    }
}

fn reply(report: &LoadReport, failure: Option<String>, caller: Option<&Caller>) -> Response {
    let header = |name| caller.and_then(|caller| caller.header(name)).unwrap_or_default();
    let is_on = |name| header(name).eq_ignore_ascii_case("true");
    let (status, message) = match (&report.earlier, failure) {
        (Some(earlier), _) => {
            let (label, id, state) =
                (&report.label, earlier.transaction.unwrap_or(-1), state_name(earlier.state, PREPARED));
            (
                "Label Already Exists",
                format!("Label [{label}] has already been used, relate to txn [{id}], status [{state}]."),
            )
        }
        (None, Some(message)) => ("Fail", message),
        (None, None) => ("Success", "OK".to_owned()),
    };
    let is_grouped = !matches!(header("group_commit").to_ascii_lowercase().as_str(), "" | "off_mode");
    Reply::of(report)
        .with("Comment", header("comment"))
        .with("TwoPhaseCommit", is_on("two_phase_commit").to_string())
        .with_some("GroupCommit", is_grouped.then_some(true))
        .with("Status", status)
        .with_some("ExistingJobStatus", report.earlier.as_ref().map(|earlier| job_status(earlier.state, PREPARED)))
        .with("Message", message)
        .with_counts(report)
        .with_times(report)
        .with_some("RequestId", is_on("enable_merge_commit").then_some(&*report.label))
        .with_some("LeftTimeMs", is_on("enable_merge_commit").then_some(0))
        .with_receipt(report, caller)
        .into_response()
}

/// Connectors follow a redirect here, but none needs one.
pub(super) async fn second_phase(caller: Caller, Path(place): Path<Place>) -> Reply {
    let (status, message) = match end_transaction(&caller, &place.db).await {
        Ok(message) => ("Success", message),
        Err(message) => ("Fail", message),
    };
    Reply::default().with("status", status).with("msg", message)
}

async fn end_transaction(caller: &Caller, database: &str) -> Result<String, String> {
    let operation = caller.header("txn_operation").unwrap_or_default().to_ascii_lowercase();
    let step = match operation.as_str() {
        "commit" => TransactionStep::Commit,
        "abort" => TransactionStep::Abort,
        _ => return Err("transaction operation should be 'commit' or 'abort'".to_owned()),
    };
    let (name, asked) = match (caller.header("txn_id"), caller.header("label")) {
        (Some(id), _) => (TransactionName::Id(id.parse().map_err(|_| format!("convert txn_id [{id}] failed"))?), id),
        (None, Some(label)) => (TransactionName::Label(label.to_owned()), label),
        (None, None) => return Err("txn_id or label is required".to_owned()),
    };
    let report = caller.step_transaction(database, name, step).await;
    let subject = format!("transaction [{}]", report.transaction.map_or_else(|| asked.to_owned(), |id| id.to_string()));
    let Some(error) = report.error else { return Ok(format!("{subject} {operation} successfully.")) };
    Err(match (report.state, step) {
        _ if error.kind() != ErrorKind::TransactionState => error.to_string(),
        (TransactionState::Visible, TransactionStep::Abort) => {
            format!("{subject} is already VISIBLE, could not abort.")
        }
        (TransactionState::Visible, _) => format!("{subject} is already visible, not pre-committed."),
        (TransactionState::Aborted, _) => {
            format!("{subject} is already aborted. abort reason: {}", report.abort_reason.unwrap_or_default())
        }
        (TransactionState::Open | TransactionState::Prepared, _) => format!("{subject} is prepare, not pre-committed."),
        (TransactionState::Unknown, _) => format!("{subject} not found"),
    })
}

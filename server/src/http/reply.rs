//! The JSON that loads and transactions answer with. One object carries the keys of both dialects.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::ser::{Serialize, Serializer};
use serde_json::{Value, json};
use wharf_engine::{LoadReport, TransactionState};

use super::caller::Caller;

pub(super) struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let mut text = serde_json::to_vec_pretty(&self.0).expect("replies have only text for keys");
        text.push(b'\n');
        ([(header::CONTENT_TYPE, "application/json"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], text)
            .into_response()
    }
}

/// Doris's frontend wraps its answers in this.
pub(super) fn envelope(outcome: Result<Value, String>) -> Response {
    match outcome {
        Ok(data) => Json(json!({ "msg": "success", "code": 0, "data": data, "count": 0 })),
        Err(message) => Json(json!({ "msg": "Error", "code": 1, "data": message, "count": 0 })),
    }
    .into_response()
}

/// Keeps its keys in order, since people and scripts read the reply line by line.
#[derive(Default)]
pub(super) struct Reply(Vec<(&'static str, Value)>);

impl Serialize for Reply {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        Json(self).into_response()
    }
}

impl Reply {
    pub fn of(report: &LoadReport) -> Self {
        Self::default().with("TxnId", report.transaction.unwrap_or(-1)).with("Label", &*report.label)
    }

    pub fn with(mut self, key: &'static str, value: impl Into<Value>) -> Self {
        self.0.push((key, value.into()));
        self
    }

    pub fn with_some(self, key: &'static str, value: Option<impl Into<Value>>) -> Self {
        value.into_iter().fold(self, |reply, value| reply.with(key, value))
    }

    pub fn with_counts(self, report: &LoadReport) -> Self {
        let LoadReport { loaded_rows, filtered_rows, unselected_rows, .. } = *report;
        self.with("NumberTotalRows", loaded_rows + filtered_rows + unselected_rows)
            .with("NumberLoadedRows", loaded_rows)
            .with("NumberFilteredRows", filtered_rows)
            .with("NumberUnselectedRows", unselected_rows)
            .with("LoadBytes", report.bytes)
    }

    /// A body is received, read and written at once, so those three times are the same.
    pub fn with_times(self, report: &LoadReport) -> Self {
        let [plan, write, commit] =
            [report.plan_time, report.write_time, report.commit_time].map(|time| time.as_millis() as u64);
        self.with("LoadTimeMs", plan + write + commit)
            .with("BeginTxnTimeMs", 0)
            .with("StreamLoadPutTimeMs", plan)
            .with("StreamLoadPlanTimeMs", plan)
            .with("ReadDataTimeMs", write)
            .with("WriteDataTimeMs", write)
            .with("ReceiveDataTimeMs", write)
            .with("CommitAndPublishTimeMs", commit)
    }

    /// Connectors take an `ErrorURL` to mean that rows were filtered, so a log of changed values alone has another key.
    pub fn with_receipt(self, report: &LoadReport, caller: Option<&Caller>) -> Self {
        let url = caller.and_then(|caller| error_url(report, caller));
        self.with_some(if report.filtered_rows > 0 { "ErrorURL" } else { "WarningURL" }, url)
            .with("NumberChangedValues", report.changed_values)
            .with_some("ChangedValues", report.changes.clone())
            .with_some("FirstErrorMsg", report.first_errors.first().filter(|_| report.filtered_rows > 0).cloned())
            .with_some("FirstErrors", Some(report.first_errors.clone()).filter(|errors| !errors.is_empty()))
            .with_some(
                "ExistingJob",
                report
                    .earlier
                    .as_deref()
                    .map(|earlier| json!(Self::of(earlier).with_counts(earlier).with_receipt(earlier, caller))),
            )
    }
}

pub(super) fn error_url(report: &LoadReport, caller: &Caller) -> Option<String> {
    Some(caller.backend_url(&format!("/api/_load_error_log?file={}", report.error_log.as_ref()?)))
}

/// What `ExistingJobStatus` says of the job that has a label.
pub(super) fn job_status(state: TransactionState, prepared: &'static str) -> &'static str {
    match state {
        TransactionState::Visible => "FINISHED",
        TransactionState::Prepared => prepared,
        _ => "RUNNING",
    }
}

pub(super) fn state_name(state: TransactionState, prepared: &'static str) -> &'static str {
    match state {
        TransactionState::Unknown => "UNKNOWN",
        TransactionState::Open => "PREPARE",
        TransactionState::Prepared => prepared,
        TransactionState::Visible => "VISIBLE",
        TransactionState::Aborted => "ABORTED",
    }
}

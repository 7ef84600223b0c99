//! SHOW STREAM LOAD and SHOW TRANSACTION.

use wharf_catalog::{Job, JobFilter, JobState};

use super::jobs::{JobView, visible_jobs};
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text};
use crate::session::Scope;
use crate::sql::NamedTable;

const STREAM_LOADS: Columns<JobView> = &[
    ("Label", Text(|view| text(&view.job.label))),
    ("Db", Text(|view| text(&view.job.database))),
    ("Table", Text(|view| Some(view.job.tables.join(",")))),
    ("ClientIp", Text(|view| view.job.client.clone())),
    ("Status", Text(|view| text(load_status(&view.job)))),
    ("Message", Text(|view| view.undone().or_else(|| text(reason(&view.job).unwrap_or("OK"))))),
    ("Url", Text(|view| text(view.url.as_deref().unwrap_or("N/A")))),
    ("TotalRows", Number(|view| Some(view.job.rows.scanned() as i64))),
    ("LoadedRows", Number(|view| Some(view.job.rows.loaded as i64))),
    ("FilteredRows", Number(|view| Some(view.job.rows.filtered as i64))),
    ("UnselectedRows", Number(|view| Some(view.job.rows.unselected as i64))),
    ("LoadBytes", Number(|view| Some(view.job.scanned_bytes as i64))),
    ("StartTime", Text(|view| view.created().and_then(text))),
    ("FinishTime", Text(|view| view.ended().and_then(text))),
    ("User", Text(|view| text(&view.job.user))),
    ("Comment", Text(|view| text(view.job.comment.as_deref().unwrap_or_default()))),
    ("ChangedValues", Text(|view| text(view.changed_values().as_deref().unwrap_or("N/A")))),
];

const TRANSACTIONS: Columns<JobView> = &[
    ("TransactionId", Number(|view| Some(view.job.transaction.map_or(view.job.id.0, |transaction| transaction.0)))),
    ("Label", Text(|view| text(&view.job.label))),
    ("Coordinator", Text(|view| view.job.client.clone())),
    ("TransactionStatus", Text(|view| text(transaction_status(&view.job)))),
    ("LoadJobSourceType", Text(|view| text(view.job.kind.name()))),
    ("PrepareTime", Text(|view| view.created().and_then(text))),
    ("CommitTime", Text(|view| view.ended().filter(|_| view.job.state == JobState::Finished).and_then(text))),
    ("FinishTime", Text(|view| view.ended().and_then(text))),
    ("Reason", Text(|view| text(reason(&view.job).unwrap_or_default()))),
    ("TimeoutMs", Number(|view| Some(view.job.timeout_seconds as i64 * 1000))),
];

fn load_status(job: &Job) -> &'static str {
    match job.state {
        JobState::Pending | JobState::Loading => "Running",
        JobState::Prepared => "Prepared",
        JobState::Finished => "Success",
        JobState::Cancelled => "Fail",
    }
}

fn transaction_status(job: &Job) -> &'static str {
    match job.state {
        JobState::Pending | JobState::Loading => "PREPARE",
        JobState::Prepared => "PRECOMMITTED",
        JobState::Finished => "VISIBLE",
        JobState::Cancelled => "ABORTED",
    }
}

fn reason(job: &Job) -> Option<&str> {
    job.failure.as_ref().map(|failure| failure.message.as_str())
}

pub(super) fn stream_loads(database: &str, scope: &Scope) -> Result<NamedTable> {
    jobs(STREAM_LOADS, JobFilter::Streams(Some(scope.core.catalog.database_id(database)?), true), scope)
}

pub(super) fn list(database: &str, label: Option<String>, scope: &Scope) -> Result<NamedTable> {
    let database = scope.core.catalog.database_id(database)?;
    jobs(
        TRANSACTIONS,
        label.as_deref().map_or(JobFilter::Database(database), |label| JobFilter::Label(database, label)),
        scope,
    )
}

fn jobs(columns: Columns<JobView>, filter: JobFilter<'_>, scope: &Scope) -> Result<NamedTable> {
    let (core, zone) = (&scope.core, scope.zone()?);
    let jobs = visible_jobs(core, filter, &scope.rights)?;
    in_memory(columns, &jobs.into_iter().map(|job| JobView::new(job, core, &zone)).collect::<Vec<_>>())
}

//! SHOW EXPORT.

use serde_json::json;
use wharf_catalog::{ExportJob, ExportState};

use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text, wall_clock};
use crate::session::Scope;
use crate::sql::NamedTable;
use crate::zone::Zone;

/// StarRocks' columns, and then the two that Doris adds.
const EXPORTS: Columns<View> = &[
    ("JobId", Number(|view| Some(view.job.id.0))),
    ("QueryId", Text(|view| text(&view.job.query_id))),
    ("State", Text(|view| text(view.job.state.name()))),
    ("Progress", Text(|view| Some(format!("{}%", view.percent)))),
    ("TaskInfo", Text(|view| text(&view.job.task))),
    ("Path", Text(|view| text(&view.job.path))),
    ("CreateTime", Text(|view| view.time(Some(view.job.created_at_ms)))),
    ("StartTime", Text(|view| view.time(view.job.started_at_ms))),
    ("FinishTime", Text(|view| view.time(view.job.ended_at_ms))),
    ("Timeout", Number(|view| Some(view.job.timeout_seconds as i64))),
    ("ErrorMsg", Text(|view| text(view.job.failure.as_deref().unwrap_or(NOT_AVAILABLE)))),
    ("Label", Text(|view| text(&view.job.label))),
    ("OutfileInfo", Text(|view| Some(view.outfile_info()))),
];

const NOT_AVAILABLE: &str = "N/A";

struct View {
    job: ExportJob,
    percent: u64,
    zone: Zone,
}

impl View {
    fn time(&self, milliseconds: Option<i64>) -> Option<String> {
        milliseconds.and_then(|time| wall_clock(time, &self.zone)).map_or_else(|| text(NOT_AVAILABLE), text)
    }

    fn outfile_info(&self) -> String {
        let ExportJob { state: ExportState::Finished, totals, files_url, .. } = &self.job else {
            return NOT_AVAILABLE.to_owned();
        };
        let (files, rows, bytes, url) = (totals.files, totals.rows, totals.bytes, json!(files_url));
        format!(r#"[[{{"fileNumber":"{files}","totalRows":"{rows}","fileSize":"{bytes}","url":{url}}}]]"#)
    }
}

pub(super) fn jobs(database: &str, scope: &Scope) -> Result<NamedTable> {
    let (core, zone) = (&scope.core, scope.zone()?);
    let mut jobs = core.blocking(|| core.catalog.exports(core.catalog.database_id(database)?))?;
    jobs.retain(|job| scope.rights.sees_work(&job.user, database, std::slice::from_ref(&job.table)));
    let view = |job: ExportJob| {
        let percent = if job.state == ExportState::Finished { 100 } else { core.exports.percent_done(&job.query_id) };
        View { job, percent, zone: zone.clone() }
    };
    in_memory(EXPORTS, &jobs.into_iter().map(view).collect::<Vec<_>>())
}

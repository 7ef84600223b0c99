//! DRY RUN LOAD LABEL: reads and converts everything as the load would, and reports in place of writing.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use futures::TryStreamExt;
use parking_lot::Mutex;
use wharf_catalog::{FailureKind, JobState};

use super::job::{LiveJob, failure};
use super::operators::LoadContext;
use super::plan::{Listing, TableFiles};
use super::queue::label_used;
use super::receipt::{Receipt, clip};
use super::request::LoadRequest;
use super::verdicts::row_text;
use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::listing::{self, Cell, Columns};
use crate::operator::{Plan, execute};
use crate::remote::Remote;
use crate::table::{Router, WriteTarget};

const SAMPLE_ROWS: usize = 10;
const MAX_SAMPLE_ROW_BYTES: usize = 4096;

const COLUMNS: Columns<Finding> = &[
    ("Kind", Cell::Text(|finding| Some(finding.kind.to_owned()))),
    ("Table", Cell::Text(|finding| finding.table.clone())),
    ("File", Cell::Text(|finding| finding.file.clone())),
    ("Line", Cell::Number(|finding| finding.line.map(|line| line as i64))),
    ("Name", Cell::Text(|finding| finding.name.clone())),
    ("Value", Cell::Text(|finding| finding.value.clone())),
    ("Detail", Cell::Text(|finding| finding.detail.clone())),
];

#[derive(Default)]
struct Finding {
    kind: &'static str,
    table: Option<String>,
    file: Option<String>,
    line: Option<u64>,
    name: Option<String>,
    value: Option<String>,
    detail: Option<String>,
}

#[derive(Debug)]
pub(crate) struct DryRun(pub Arc<LoadRequest>);

impl DryRun {
    pub fn labels() -> Vec<String> {
        listing::labels(COLUMNS)
    }

    async fn findings(&self, remote: &Arc<Remote>, core: &Arc<Core>) -> Result<Vec<Finding>> {
        let request = &self.0;
        let listing = Listing::new(request, remote, core).await?;
        let reads = listing.reads(remote, &[], core).await?;
        let job = LiveJob::new(request.job(), &request.options);
        let task = LoadContext::new(core, &job, Some(remote.clone())).into_task(core.task());
        let (mut details, mut routing) = (Vec::new(), Ok(()));
        for (table, rows) in listing.tables.iter().zip(&reads.rows(0..reads.lanes)) {
            describe_sources(table, &mut details);
            let name = Some(table.load.target.name.clone());
            let sample = |row| Finding { kind: "ROW", table: name.clone(), value: Some(row), ..Default::default() };
            let (first, routed) = read_all(rows, &table.target, reads.lanes, &task).await?;
            details.extend(first.into_iter().map(sample));
            routing = routing.and(routed);
        }
        let verdict =
            routing.and(reads.rules.judge(&job.receipt)).err().map(|error| failure(&error, FailureKind::LoadRunFail));
        let state = if verdict.is_some() { JobState::Cancelled } else { JobState::Finished };
        let detail = verdict.map(|failure| format!("type:{}; msg:{}", failure.kind.name(), failure.message));
        let mut findings =
            vec![Finding { kind: "RESULT", value: Some(state.name().to_owned()), detail, ..Default::default() }];
        findings.extend(self.label_in_use(core)?);
        findings.extend(counts(&job.receipt));
        findings.extend(details);
        findings.extend(job.receipt.samples().into_iter().map(|sample| Finding {
            kind: sample.action.name(),
            table: Some(sample.table),
            file: sample.file,
            line: Some(sample.line),
            name: sample.column,
            value: sample.value.or(Some(sample.raw_row)),
            detail: Some(sample.reason),
        }));
        Ok(findings)
    }

    fn label_in_use(&self, core: &Core) -> Result<Option<Finding>> {
        let LoadRequest { database, label, .. } = self.0.as_ref();
        let is_taken = core.jobs.label_holder(core, core.catalog.database_id(database)?, label)?.is_some();
        let detail = Some(label_used(label).to_string());
        Ok(is_taken.then(|| Finding { kind: "WARNING", detail, ..Default::default() }))
    }
}

fn describe_sources(files: &TableFiles, findings: &mut Vec<Finding>) {
    let table = || Some(files.load.target.name.clone());
    for (source, matched) in files.load.sources.iter().zip(&files.files) {
        findings.extend(matched.iter().map(|file| Finding {
            kind: "FILE",
            table: table(),
            file: Some(file.url.clone()),
            value: Some(file.size.to_string()),
            detail: source.rule.for_file(&file.url).ok().map(|format| format.to_string()),
            ..Default::default()
        }));
        findings.extend(source.mapping.shown_columns().map(|(position, column)| Finding {
            kind: "COLUMN",
            table: table(),
            name: Some(column.name.clone()),
            value: Some(source.mapping.describe(position)),
            detail: Some(column.column_type.to_string()),
            ..Default::default()
        }));
    }
    findings.extend(files.changes.skipped.iter().flatten().map(|file| Finding {
        kind: "SKIPPED",
        table: table(),
        file: Some(file.url.clone()),
        detail: Some("already loaded".to_owned()),
        ..Default::default()
    }));
}

fn counts(receipt: &Receipt) -> Vec<Finding> {
    let count = |name: &str, count: u64| Finding {
        kind: "COUNT",
        name: Some(name.to_owned()),
        value: Some(count.to_string()),
        ..Default::default()
    };
    let rows = receipt.rows();
    let totals = [count("loaded", rows.loaded), count("filtered", rows.filtered), count("unselected", rows.unselected)];
    let by_column = receipt.column_counts().into_iter().map(|counted| Finding {
        table: Some(counted.table),
        name: counted.column,
        detail: Some(counted.action.name().to_owned()),
        ..count("", counted.count)
    });
    totals.into_iter().chain(by_column).collect()
}

/// Runs every lane to its end. Returns the first rows, and whether the table could make the partitions for all.
pub(super) async fn read_all(
    rows: &Plan,
    target: &WriteTarget,
    lanes: usize,
    task: &Arc<TaskContext>,
) -> Result<(Vec<String>, Result<()>)> {
    let routing = Arc::new(Mutex::new(Ok(Router::new(target))));
    let start =
        |lane| {
            let (mut batches, routing) = (execute(rows, lane, task.clone())?, routing.clone());
            let visible = target.schema.visible_columns().len();
            Ok(SpawnedTask::spawn(async move {
                let mut kept = Vec::new();
                while let Some(batch) = batches.try_next().await? {
                    let wanted = batch.num_rows().min(SAMPLE_ROWS - kept.len());
                    kept.extend((0..wanted).map(|row| {
                        clip(&row_text(&batch.columns()[..visible], row), MAX_SAMPLE_ROW_BYTES).into_owned()
                    }));
                    let mut routing = routing.lock();
                    if let Ok(Err(error)) = routing.as_mut().map(|router| router.assign(batch.columns())) {
                        *routing = Err(error);
                    }
                }
                Ok::<_, Error>(kept)
            }))
        };
    let mut first = Vec::new();
    for lane in (0..lanes).map(start).collect::<Result<Vec<_>>>()? {
        first.extend(lane.join().await??);
    }
    first.truncate(SAMPLE_ROWS);
    Ok((first, routing.lock().as_ref().map(drop).map_err(Error::clone)))
}

impl fmt::Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Command for DryRun {
    fn name(&self) -> &'static str {
        "DryRunLoad"
    }

    fn schema(&self) -> SchemaRef {
        listing::schema(COLUMNS)
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let (remote, seconds) = (self.0.remote(core), self.0.options.timeout_seconds);
            let timed_out =
                |_| Error::new(ErrorKind::Interrupted, format!("The dry run did not finish within {seconds} seconds"));
            let findings = tokio::time::timeout(Duration::from_secs(seconds), self.findings(&remote, core))
                .await
                .map_err(timed_out)?;
            listing::batch(COLUMNS, &findings.map_err(|error| remote.scrub(error))?).map(Some)
        })
    }
}

//! The tables of `information_schema` that describe loads and hold their receipts.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};
use wharf_catalog::{ColumnCount, Job, JobFilter, JobState, Sample};

use super::information_schema::SystemTable;
use super::jobs::{JobView, error_log, visible_jobs};
use crate::access::Rights;
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::listing::Cell::{Number, Text, Time};
use crate::listing::{self, Columns, Heading, text};
use crate::session::Scope;
use crate::sql::NamedTable;
use crate::zone::Zone;

const JOBS_PER_BATCH: usize = 8;

pub(super) const LOADS: &dyn SystemTable = &ByJob(JOBS, job_view);
pub(super) const LOAD_ERRORS: &dyn SystemTable = &ByJob(ERRORS, samples);
pub(super) const LOAD_ERROR_COUNTS: &dyn SystemTable = &ByJob(ERROR_COUNTS, counts);
pub(super) const LOAD_TRACKING_LOGS: &dyn SystemTable = &ByJob(TRACKING_LOGS, tracking_log);

/// The columns of StarRocks 3.1, and then those that later versions added or renamed.
const JOBS: Columns<JobView> = &[
    ("JOB_ID", Number(|view| Some(view.job.id.0))),
    ("LABEL", Text(|view| text(&view.job.label))),
    ("DATABASE_NAME", Text(|view| text(&view.job.database))),
    ("STATE", Text(|view| text(view.job.state.name()))),
    ("PROGRESS", Text(|view| Some(view.progress()))),
    ("TYPE", Text(|view| text(view.job.kind.name()))),
    ("PRIORITY", Text(|view| text(view.job.priority.name()))),
    ("SCAN_ROWS", Number(|view| Some(view.job.rows.scanned() as i64))),
    ("FILTERED_ROWS", Number(|view| Some(view.job.rows.filtered as i64))),
    ("UNSELECTED_ROWS", Number(|view| Some(view.job.rows.unselected as i64))),
    (
        "SINK_ROWS",
        Number(|view| Some(if view.job.state == JobState::Cancelled { 0 } else { view.job.rows.loaded as i64 })),
    ),
    ("ETL_INFO", Text(JobView::etl_info)),
    ("TASK_INFO", Text(|view| Some(view.task_info()))),
    ("CREATE_TIME", Time(JobView::created)),
    ("ETL_START_TIME", Time(JobView::started)),
    ("ETL_FINISH_TIME", Time(JobView::started)),
    ("LOAD_START_TIME", Time(JobView::started)),
    ("LOAD_FINISH_TIME", Time(JobView::ended)),
    ("JOB_DETAILS", Text(|view| Some(view.details()))),
    ("ERROR_MSG", Text(JobView::error_message)),
    ("TRACKING_URL", Text(|view| view.url.clone())),
    ("TRACKING_SQL", Text(JobView::tracking_sql)),
    ("REJECTED_RECORD_PATH", Text(|_| None)),
    ("ID", Number(|view| Some(view.job.id.0))),
    ("PROFILE_ID", Text(|_| None)),
    ("DB_NAME", Text(|view| text(&view.job.database))),
    ("TABLE_NAME", Text(|view| Some(view.job.tables.join(",")))),
    ("USER", Text(|view| text(&view.job.user))),
    ("WAREHOUSE", Text(|_| None)),
    ("SCAN_BYTES", Number(|view| Some(view.job.scanned_bytes as i64))),
    ("RUNTIME_DETAILS", Text(|view| Some(view.details()))),
    ("LOAD_COMMIT_TIME", Time(|view| view.ended().filter(|_| view.job.state == JobState::Finished))),
    ("PROPERTIES", Text(|view| Some(view.properties()))),
    ("CHANGED_VALUES", Text(JobView::changed_values)),
    ("COMMENT", Text(|view| view.job.comment.clone())),
];

const ERRORS: Columns<(Arc<Job>, Sample)> = &[
    ("job_id", Number(|(job, _)| Some(job.id.0))),
    ("label", Text(|(job, _)| text(&job.label))),
    ("database_name", Text(|(job, _)| text(&job.database))),
    ("table_name", Text(|(_, sample)| text(&sample.table))),
    ("file", Text(|(_, sample)| sample.file.clone())),
    ("line", Number(|(_, sample)| Some(sample.line as i64))),
    ("column_name", Text(|(_, sample)| sample.column.clone())),
    ("value", Text(|(_, sample)| sample.value.clone())),
    ("action", Text(|(_, sample)| text(sample.action.name()))),
    ("reason", Text(|(_, sample)| text(&sample.reason))),
    ("raw_row", Text(|(_, sample)| text(&sample.raw_row))),
];

const ERROR_COUNTS: Columns<(Arc<Job>, ColumnCount)> = &[
    ("job_id", Number(|(job, _)| Some(job.id.0))),
    ("label", Text(|(job, _)| text(&job.label))),
    ("database_name", Text(|(job, _)| text(&job.database))),
    ("table_name", Text(|(_, counted)| text(&counted.table))),
    ("column_name", Text(|(_, counted)| counted.column.clone())),
    ("action", Text(|(_, counted)| text(counted.action.name()))),
    ("count", Number(|(_, counted)| Some(counted.count as i64))),
];

const TRACKING_LOGS: Columns<(Job, String)> = &[
    ("JOB_ID", Number(|(job, _)| Some(job.id.0))),
    ("LABEL", Text(|(job, _)| text(&job.label))),
    ("DATABASE_NAME", Text(|(job, _)| text(&job.database))),
    ("TRACKING_LOG", Text(|(_, log)| text(log))),
    ("TYPE", Text(|(job, _)| text(job.kind.name()))),
    ("ID", Number(|(job, _)| Some(job.id.0))),
];

fn job_view(job: Job, core: &Core, zone: &Zone) -> Result<Vec<JobView>> {
    Ok(vec![JobView::new(job, core, zone)])
}

fn samples(job: Job, core: &Core, _: &Zone) -> Result<Vec<(Arc<Job>, Sample)>> {
    let samples = if job.error_log.is_some() { core.catalog.samples(job.id)? } else { Vec::new() };
    Ok(std::iter::repeat(Arc::new(job)).zip(samples).collect())
}

fn counts(job: Job, _: &Core, _: &Zone) -> Result<Vec<(Arc<Job>, ColumnCount)>> {
    let counts = job.column_counts.clone();
    Ok(std::iter::repeat(Arc::new(job)).zip(counts).collect())
}

fn tracking_log(job: Job, core: &Core, _: &Zone) -> Result<Vec<(Job, String)>> {
    let log = job.error_log.as_ref().map(|_| error_log(core, &job)).transpose()?;
    Ok(log.map(|log| (job, log)).into_iter().collect())
}

/// A table with some records for each job. They are read a few jobs at a time, as receipts can be large.
struct ByJob<T: 'static>(Columns<T>, fn(Job, &Core, &Zone) -> Result<Vec<T>>);

impl<T> SystemTable for ByJob<T> {
    fn headings(&self) -> Vec<Heading> {
        listing::headings(self.0)
    }

    fn open(&self, scope: &Scope) -> Result<NamedTable> {
        let (columns, records, zone) = (self.0, self.1, scope.zone()?);
        let read = move |core: &Core, jobs: &[Job]| {
            let records = jobs.iter().map(|job| records(job.clone(), core, &zone)).collect::<Result<Vec<_>>>()?;
            listing::batch(columns, &records.into_iter().flatten().collect::<Vec<_>>())
        };
        let (core, rights) = (scope.core.clone(), scope.rights.clone());
        let rows = JobRows { schema: listing::schema(columns), core, rights, read: Arc::new(read) };
        let provider = Arc::new(StreamingTable::try_new(rows.schema.clone(), vec![Arc::new(rows)])?);
        Ok(NamedTable { provider, column_spellings: listing::labels(columns) })
    }
}

type ReadJobs = dyn Fn(&Core, &[Job]) -> Result<RecordBatch> + Send + Sync;

struct JobRows {
    schema: SchemaRef,
    core: Arc<Core>,
    rights: Arc<Rights>,
    read: Arc<ReadJobs>,
}

impl std::fmt::Debug for JobRows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("JobRows").finish_non_exhaustive()
    }
}

impl PartitionStream for JobRows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (core, rights, read) = (self.core.clone(), self.rights.clone(), self.read.clone());
        let batches = stream::once(async move {
            let jobs = visible_jobs(&core, JobFilter::All, &rights)?;
            let starts = (0..jobs.len()).step_by(JOBS_PER_BATCH);
            Ok::<_, Error>(stream::iter(
                starts.map(move |start| read(&core, &jobs[start..jobs.len().min(start + JOBS_PER_BATCH)])),
            ))
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches.try_flatten().err_into()))
    }
}

//! An export as a plan. Making one touches no store, so EXPLAIN can show it.

use std::fmt;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::collect;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use wharf_catalog::{ColumnType, ExportTotals};

use super::delegate::Delegate;
use super::delivery::Delivery;
use super::directories::Directories;
use super::file_set::FileSet;
use super::job::{LiveExport, USER_CANCEL, Work};
use super::request::{Form, Request};
use super::share::Share;
use super::write::FileWrite;
use crate::cluster::Spread;
use crate::command::{self, Command, Running};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::formats::write::{Encoder, OutputColumn};
use crate::listing::Cell::{Number, Text};
use crate::listing::{self, Columns};
use crate::operator::Plan;
use crate::session::{Done, Scope};
use crate::sql::PlannedQuery;
use crate::sql::ast::ExportStatement;
use crate::table::declared_column;
use crate::values::column_type;

const SUMMARY: Columns<(ExportTotals, String)> = &[
    ("FileNumber", Number(|(totals, _)| Some(totals.files as i64))),
    ("TotalRows", Number(|(totals, _)| Some(totals.rows as i64))),
    ("FileSize", Number(|(totals, _)| Some(totals.bytes as i64))),
    ("URL", Text(|(_, url)| Some(url.clone()))),
];

pub(crate) struct ExportPlan {
    /// The command that starts the job.
    pub plan: LogicalPlan,
    /// The operators that the job runs.
    pub pipeline: Plan,
    /// Set if workers compute the rows, and this machine writes them.
    spread: Option<Spread>,
    form: Form,
    work: Arc<Work>,
}

pub(crate) enum Answer {
    Done(Done),
    Rows(Box<PlannedQuery>),
}

impl ExportPlan {
    pub async fn new(statement: ExportStatement, scope: &Scope, state: &SessionState) -> Result<Self> {
        let Request { form, query, options, remote, destination, mut record, database } =
            Request::new(statement, scope)?;
        let mut reader = scope.clone();
        if let Some(database) = &database {
            reader.rights = Arc::new(scope.rights.with_select(database, &record.table));
        }
        let query = reader.plan_query(query, state)?;
        let rows = state.create_physical_plan(&query.plan).await?;
        let statistics = StatisticsContext::new().compute(rows.as_ref(), &StatisticsArgs::new())?;

        let columns = output_columns(&query, &rows.schema())?;
        let directories = Directories::new(&options.partition_by, &columns)?;
        let is_stored = |(position, _): &(usize, _)| options.keeps_partition_columns || !directories.uses(*position);
        let (positions, columns): (Vec<_>, Vec<_>) = columns.into_iter().enumerate().filter(is_stored).unzip();
        if columns.is_empty() {
            return Err(Error::invalid("partition_by leaves no column for the files; set keep_partition_columns"));
        }
        let mut manifest = options.format.describe();
        manifest["id"] = json!(record.query_id);
        manifest["partition_by"] = json!(options.partition_by);
        manifest["columns"] =
            columns.iter().map(|it| json!({"name": it.name, "type": it.column_type.to_string()})).collect();

        let (remote, zone) = (Arc::new(remote), scope.zone()?);
        let write = FileWrite { options: options.clone(), directories, stored_columns: positions, lanes: 1 };
        // The files of a lost worker can be told from those of others only if their names are the export's own.
        let may_share = options.names.are_unique && !options.is_single();
        let spread = Spread::of(&query.plan, &rows, state, &scope.core).await?;
        let delegate = spread.clone().filter(|_| may_share).map(|query| {
            let (access, url, options, columns) =
                (remote.access(), destination.url.clone(), options.clone(), columns.clone());
            let share = Share { access, url, options, columns, zone: zone.clone(), shares_before: 0 };
            Delegate::new(query, write.clone(), share, remote.clone(), destination.clone())
        });
        let spread = spread.filter(|_| !may_share);
        let rows = spread.clone().map_or(rows.clone(), |spread| spread.into_plan(rows.schema()));
        let pipeline: Plan = Arc::new(CoalescePartitionsExec::new(write.plan(rows)));
        let delivery = Delivery::new(destination, options.names.clone());
        record.leftovers = delivery.leftovers(&record.files_url);
        let files = Arc::new(FileSet::new(delivery, Encoder::new(&options.format, columns, zone)?, options)?);
        let task = TaskContext::from(state).with_session_config(state.config().clone().with_extension(files.clone()));
        let work = Arc::new(Work {
            pipeline: pipeline.clone(),
            task: Arc::new(task),
            files,
            delegate,
            remote,
            manifest,
            expected_rows: statistics.num_rows.get_value().map(|&rows| rows as u64),
            record,
            database,
            is_background: form == Form::Table { is_sync: false },
        });
        let plan = command::plan(Export { form, work: work.clone(), killed: scope.killed.clone() })?;
        Ok(Self { plan, pipeline, spread, form, work })
    }

    /// For EXPLAIN. Empty unless workers take part.
    pub async fn stages(&self) -> Result<String> {
        match (&self.work.delegate, &self.spread) {
            (Some(delegate), _) => delegate.explain().await,
            (_, Some(spread)) => spread.explain(&|rows| rows).await,
            _ => Ok(String::new()),
        }
    }

    pub async fn run(self, scope: &mut Scope, state: &SessionState) -> Result<Answer> {
        let record = &self.work.record;
        scope.last_export = Some(record.query_id.clone());
        let summary = collect(state.create_physical_plan(&self.plan).await?, state.task_ctx()).await?;
        if self.form == Form::Outfile {
            let table = provider_as_source(Arc::new(MemTable::try_new(listing::schema(SUMMARY), vec![summary])?));
            let plan = LogicalPlanBuilder::scan("outfile", table, None)?.build()?;
            return Ok(Answer::Rows(Box::new(PlannedQuery { plan, labels: listing::labels(SUMMARY) })));
        }
        let rows = summary.first().and_then(|batch| batch.column_by_name("totalrows"));
        Ok(Answer::Done(Done {
            affected_rows: rows.map_or(0, |rows| rows.as_primitive::<Int64Type>().value(0) as u64),
            info: format!("{{'queryId':'{}'}}", record.query_id),
            ..Done::default()
        }))
    }
}

fn output_columns(query: &PlannedQuery, schema: &SchemaRef) -> Result<Vec<OutputColumn>> {
    let describe = |(position, name): (usize, &String)| {
        let data_type = schema.field(position).data_type();
        // Such as a row's number, which would otherwise be a LARGEINT, and so text.
        let computed =
            || if *data_type == DataType::UInt64 { Some(ColumnType::BigInt) } else { column_type(data_type) };
        match declared_column(&query.plan, position).map(|(.., column)| column.column_type).or_else(computed) {
            Some(column_type) => Ok(OutputColumn { name: name.clone(), column_type }),
            None => {
                Err(Error::unsupported(format!("Column {name} has the type {data_type}, which cannot be exported")))
            }
        }
    };
    query.labels.iter().enumerate().map(describe).collect()
}

struct Export {
    form: Form,
    work: Arc<Work>,
    killed: CancellationToken,
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let files = &self.work.files;
        write!(f, "directory={}, {}", files.delivery.destination.url, files.options.format)?;
        write!(f, ", timeout={}s", files.options.timeout_seconds)
    }
}

impl fmt::Debug for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Command for Export {
    fn name(&self) -> &'static str {
        match self.form {
            Form::Table { .. } => "ExportTable",
            Form::Outfile => "IntoOutfile",
            Form::Insert => "InsertIntoFiles",
        }
    }

    fn schema(&self) -> SchemaRef {
        listing::schema(SUMMARY)
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let job = core.blocking(|| core.exports.submit(self.work.clone(), core))?;
            if self.work.is_background {
                return Ok(None);
            }
            let guard = StopWhenDropped(&job);
            self.killed.run_until_cancelled(job.ended.cancelled()).await;
            drop(guard);
            // An export that is stopped may still finish, so only its end tells what to answer.
            listing::batch(SUMMARY, &[(job.outcome().await?, self.work.record.files_url.clone())]).map(Some)
        })
    }
}

struct StopWhenDropped<'a>(&'a LiveExport);

impl Drop for StopWhenDropped<'_> {
    fn drop(&mut self) {
        self.0.stop(&format!("{USER_CANCEL}: Query execution was interrupted"));
    }
}

//! INSERT: a load whose source is a query, and whose client waits for it.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::Schema;
use chrono::Utc;
use datafusion::execution::{SessionState, TaskContext};
use sqlparser::ast::SetExpr;
use wharf_catalog::{
    Action, Column, ColumnId, FailureKind, Job, JobKind, MergeRule, Overwrite, Table, TableCommit, TableId,
};

use super::converter::Converter;
use super::job::{LiveJob, failure, new_record, random_name};
use super::mapping::{ColumnSource, Mapping, partition_names, refuse_generated};
use super::operators::{CommitRules, DelegateQuery, Ending, LoadContext, TableWrite, commit, convert, empty_change};
use super::options::{JobOptions, Update};
use super::receipt::describe_sample;
use super::request::check_label;
use super::{insert_values, keyed};
use crate::cluster::Spread;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::Plan;
use crate::session::{Done, Scope};
use crate::sql::ast::Insert;
use crate::table::{TableLock, WriteTarget, reads_table};

/// The plan of a statement that changes a table's rows.
pub(crate) struct InsertPlan {
    pub plan: Plan,
    /// Set if workers write the rows.
    delegate: Option<Arc<DelegateQuery>>,
    table: TableId,
    reads_its_table: bool,
    record: Job,
    options: JobOptions,
}

/// What a statement does with its rows, beyond adding them.
#[derive(Default)]
pub(crate) struct Intent {
    pub(super) partitions: Option<Vec<String>>,
    pub(super) label: Option<String>,
    pub(super) overwrites: bool,
    /// Each row replaces the stored one, whatever their sequences.
    pub(super) updates: bool,
}

impl InsertPlan {
    /// A query that reads the target is planned under that table's lock. What it computes from the old
    /// rows would otherwise outlive a TRUNCATE, or overwrite a later load.
    pub async fn with_lock(insert: Insert, scope: &Scope, state: &SessionState) -> Result<(Self, Option<TableLock>)> {
        if matches!(*insert.source.body, SetExpr::Values(_)) {
            return Ok((Self::new(insert, scope, state).await?, None));
        }
        let mut held = None;
        loop {
            let plan = Self::new(insert.clone(), scope, state).await?;
            // DROP takes no lock, so the name may have passed to another table.
            let lock = held.take().filter(|(table, _)| *table == plan.table).map(|(_, lock)| lock);
            if lock.is_some() || !plan.reads_its_table {
                return Ok((plan, lock));
            }
            held = Some(scope.lock_table(&insert.table).await.map(|(table, lock)| (table.id, lock))?);
        }
    }

    pub async fn new(insert: Insert, scope: &Scope, state: &SessionState) -> Result<Self> {
        let table = scope.table(&insert.table)?;
        let given = given_columns(&table, insert.columns.as_deref())?;
        let query = &insert.source;
        let is_plain =
            query.with.is_none() && query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
        let (rows, spread, reads_its_table) = match query.body.as_ref() {
            SetExpr::Values(_) if is_plain => {
                (insert_values::plan(*insert.source.body, &given, scope, state).await?, None, false)
            }
            _ => {
                let query = scope.plan_query(insert.source, state)?.plan;
                let rows = state.create_physical_plan(&query).await?;
                (rows.clone(), Spread::of(&query, &rows, state, &scope.core).await?, reads_table(&query, table.id)?)
            }
        };
        let partitions = partition_names(&table, insert.partitions.as_deref())?;
        let intent = Intent { partitions, label: insert.label, overwrites: insert.overwrites, updates: false };
        Ok(Self { reads_its_table, ..Self::of_rows((rows, spread), &table, &given, intent, scope)? })
    }

    /// `rows` has one column for each of those `given`. With `spread`, workers compute and write them.
    pub fn of_rows(
        (rows, spread): (Plan, Option<Spread>),
        table: &Table,
        given: &[&Column],
        intent: Intent,
        scope: &Scope,
    ) -> Result<Self> {
        let schema: Arc<Schema> = rows.schema();
        if schema.fields().len() != given.len() {
            return Err(insert_values::count_mismatch(given.len(), schema.fields().len(), 1));
        }
        intent.label.as_deref().map_or(Ok(()), check_label)?;
        let (target, mut options) = (Arc::new(WriteTarget::new(table)), options(scope)?);
        if table.schema.model.is_keyed()
            && !intent.overwrites
            && scope.variables.is_on("enable_unique_key_partial_update")
        {
            options.update = Update::ListedColumns;
        }
        let may_delete = given.iter().any(|column| column.id == ColumnId::DELETE_SIGN);
        if may_delete {
            keyed::check_batch_delete(&target)?;
        }
        let source_of = |column: &Column| match given.iter().position(|given| given.id == column.id) {
            Some(position) => Ok(ColumnSource::Field(position)),
            None => keyed::omitted_source(column, &table.schema, &options, may_delete),
        };
        let columns: Vec<_> = table.schema.columns.iter().map(source_of).collect::<Result<_>>()?;
        let merge = match intent.updates {
            true => MergeRule { ignores_sequence: true, ..MergeRule::default() },
            false => keyed::merge_rule(&target, &columns, &options)?,
        };
        let emptied =
            |names: &Vec<String>| names.iter().filter_map(|name| table.partition(name)).map(|it| it.id).collect();
        let is_partitioned = !table.schema.partitioning.columns().is_empty();
        let overwrites = intent.overwrites.then(|| match &intent.partitions {
            Some(names) => Overwrite::Partitions(emptied(names)),
            None if is_partitioned && scope.variables.is_on("dynamic_overwrite") => Overwrite::Written,
            None => Overwrite::Table,
        });
        let change = TableCommit { overwrites, ..empty_change(&target, merge.clone()) };
        let mapping = Arc::new(Mapping {
            target: target.clone(),
            fields: given.iter().map(|column| column.name.clone()).collect(),
            columns,
            preceding_filter: None,
            filters: Vec::new(),
            partitions: intent.partitions,
            negative: false,
            merge,
            strict: options.strict,
            zone: options.zone.clone(),
            now: Utc::now().timestamp_micros(),
        });
        Converter::new(mapping.clone(), schema.fields())?;
        let mut writes = TableWrite::plan(convert(rows, mapping.clone()), target.clone(), &options);
        let delegate = spread.map(|query| Arc::new(DelegateQuery { query, mapping, options: options.clone() }));
        if let Some(delegate) = &delegate {
            writes = delegate.plan(writes);
        }
        let kind = match (intent.updates, intent.overwrites) {
            (true, _) => JobKind::Update,
            (_, true) => JobKind::Overwrite,
            _ => JobKind::Insert,
        };
        let max_filter_ratio = options.max_filter_ratio;
        let rules =
            CommitRules { kind, max_filter_ratio, requires_rows: false, reads_csv: false, ending: Ending::Commit };
        let plan = commit(writes, vec![(target, change)], rules);
        Ok(Self { delegate, ..Self::of_plan(plan, table, kind, intent.label, scope)? })
    }

    /// For EXPLAIN. Empty unless workers take part.
    pub async fn stages(&self) -> Result<String> {
        if let Some(delegate) = &self.delegate { delegate.explain().await } else { Ok(String::new()) }
    }

    /// `plan` ends in a commit.
    pub(super) fn of_plan(
        plan: Plan,
        table: &Table,
        kind: JobKind,
        label: Option<String>,
        scope: &Scope,
    ) -> Result<Self> {
        let options = options(scope)?;
        let record = Job {
            kind,
            database: table.database.clone(),
            label_is_generated: label.is_none(),
            label: label.unwrap_or_else(|| format!("{}_{}", kind.name().to_lowercase(), random_name())),
            user: scope.user.clone(),
            tables: vec![table.name.clone()],
            tasks: 1,
            ..new_record(&options)
        };
        Ok(Self { plan, delegate: None, table: table.id, reads_its_table: false, record, options })
    }

    /// Returns the answer, and the examples of rejected rows and changed values as warnings.
    /// `lock` is the table's, if the plan depends on what it held.
    pub async fn run(
        self,
        scope: &Scope,
        state: &SessionState,
        lock: Option<TableLock>,
    ) -> Result<(Done, Vec<String>)> {
        let core = &scope.core;
        let job = core.jobs.submit(self.record, &self.options, core)?;
        let (context, task) = (LoadContext::new(core, &job, None), TaskContext::from(state));
        *context.lock.lock() = lock;
        job.begin(core, vec![self.table]);
        let (error_slot, mut first_error) = tokio::sync::oneshot::channel();
        let work = async move {
            let outcome = context.run(&self.plan, task).await;
            outcome.map_err(|error| (failure(&error, FailureKind::LoadRunFail), error_slot.send(error)).0)
        };
        // The job is a task of its own, so that it still rolls back if this future is dropped.
        core.cpu.spawn(job.clone().drive(core.clone(), work));
        let guard = StopWhenDropped(&job);
        scope.killed.run_until_cancelled(job.ended.cancelled()).await;
        drop(guard);
        // A job that is stopped may still commit, so only its end tells what to answer.
        job.ended.cancelled().await;

        let record = job.snapshot();
        if let Some(failure) = record.failure {
            return Err(first_error.try_recv().unwrap_or_else(|_| Error::new(ErrorKind::Interrupted, failure.message)));
        }
        let changed =
            record.column_counts.iter().filter(|count| count.action != Action::Rejected).map(|count| count.count);
        let warnings = (record.rows.filtered + changed.sum::<u64>()).try_into().unwrap_or(u16::MAX);
        let (label, transaction) = (record.label, record.transaction.unwrap_or_default());
        let info = format!("{{'label':'{label}', 'status':'VISIBLE', 'txnId':'{transaction}'}}");
        Ok((
            Done {
                affected_rows: record.rows.loaded,
                info,
                warnings,
                last_insert_id: job.first_number.get().copied().unwrap_or(0),
            },
            job.receipt.samples().iter().map(describe_sample).collect(),
        ))
    }
}

struct StopWhenDropped<'a>(&'a LiveJob);

impl Drop for StopWhenDropped<'_> {
    fn drop(&mut self) {
        self.0.stop(FailureKind::UserCancel, "Query execution was interrupted");
    }
}

fn options(scope: &Scope) -> Result<JobOptions> {
    let strict = scope.variables.is_on("enable_insert_strict");
    let (max_filter_ratio, timeout_seconds) =
        (if strict { 0.0 } else { 1.0 }, scope.variables.number("insert_timeout"));
    let refuses_new_keys = scope.variables.text("partial_update_new_key_behavior") == "ERROR";
    Ok(JobOptions {
        strict,
        max_filter_ratio,
        timeout_seconds,
        refuses_new_keys,
        may_inline: true,
        ..JobOptions::new(scope.zone()?)
    })
}

pub(super) fn given_columns<'a>(table: &'a Table, names: Option<&[String]>) -> Result<Vec<&'a Column>> {
    let Some(names) = names else {
        return Ok(table.schema.visible_columns().iter().filter(|column| column.generated.is_none()).collect());
    };
    let mut seen = HashSet::new();
    let find = |name: &String| {
        let unknown = || Error::new(ErrorKind::UnknownColumn, format!("Unknown column '{name}' in '{}'", table.name));
        let column = table.schema.column(name).ok_or_else(unknown)?;
        refuse_generated(column)?;
        if seen.insert(column.id) {
            Ok(column)
        } else {
            Err(Error::invalid(format!("Column '{name}' specified twice")))
        }
    };
    names.iter().map(find).collect()
}

//! UNDO LOAD: deletes the rows of one transaction and puts back those that it displaced.
//!
//! That gives the table that there would have been without the load, unless a later write built on
//! it. Then nothing is changed, and the message names that write.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident, lit};
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use wharf_catalog::{
    JobFilter, JobState, KeyModel, Past, Privilege, Reversal, Snapshot, Table, TransactionId, Version,
};

use super::after;
use super::changes::{join_keys, key};
use super::lineage::Lineage;
use super::marks::{Choice, Marks};
use super::reverse::{Step, reverse};
use crate::access::{Object, Rights};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::sql::quote_name;
use crate::table::hidden::{DELETED, VERSION};

const TO_UNDO: &[Privilege] = &[Privilege::Insert, Privilege::Delete];

pub(crate) async fn undo(core: &Arc<Core>, database: &str, label: &str, rights: &Rights) -> Result<()> {
    let loads = core.blocking(|| find(core, database, label, rights))?;
    loads.iter().try_for_each(|(table, _)| rights.require(TO_UNDO, Object::Table(database, &table.name)))?;
    let _locks = core.gates.lock_all(loads.iter().map(|(table, _)| table.id).collect()).await;
    let mut steps = Vec::new();
    for (table, load) in loads {
        let before = Version(load.version.0 - 1);
        let past = Arc::new(core.blocking(|| core.catalog.past(&table, before))?);
        let refusal = |reason: &str| Error::invalid(format!("Load {label} cannot be undone: {reason}"));
        if before < past.current.oldest_version {
            return Err(refusal(&too_old(&table.name)));
        }
        let later =
            writes_in_force(core.blocking(|| core.catalog.snapshots(table.id, Version(load.version.0 + 1)))?, &load)
                .map_err(|reason| refusal(&reason))?;
        let undo = Undo { core, past: &past, load: &load, later };
        if let Some(reason) = undo.obstacle().await? {
            let name = quote_name(&table.name);
            return Err(refusal(&format!(
                "{reason}. To go back to before it, use RESTORE TABLE {name} TO VERSION AS OF {before}"
            )));
        }
        let (deleted, put_back) = (undo.own_rows(), Choice::DisplacedBy(load.version));
        steps.push(Step { past, deleted, put_back, reversal: Reversal::Undo(load) });
    }
    reverse(core, steps, rights.name()).await
}

fn too_old(table: &str) -> String {
    format!("the history of table {table} no longer reaches back to it")
}

/// The version that the label's latest load made in each table.
fn find(core: &Core, database: &str, label: &str, rights: &Rights) -> Result<Vec<(Arc<Table>, Snapshot)>> {
    let job = core.jobs.list(core, JobFilter::Label(core.catalog.database_id(database)?, label))?.pop();
    if job.as_ref().is_some_and(|job| !job.tables.iter().all(|name| rights.sees(Object::Table(database, name)))) {
        return Err(rights.refusal(Privilege::Delete, Object::AllTables(database)));
    }
    let mut found = Vec::new();
    for table in core.catalog.tables(database)? {
        let is_named = job.as_ref().is_some_and(|job| job.tables.contains(&table.name));
        // Every table is searched, since one may have been recovered under another name.
        match (core.catalog.snapshot_of_label(&table, label, job.as_ref().map_or(0, |job| job.created_at_ms))?, &job) {
            (Some(load), _) if job.as_ref().is_none_or(|job| job.transaction == load.transaction) => {
                found.push((table, load))
            }
            (_, Some(job))
                if is_named && job.state == JobState::Finished && has_forgotten(core, &table, job.ended_at_ms)? =>
            {
                return Err(Error::invalid(format!("Load {label} cannot be undone: {}", too_old(&table.name))));
            }
            _ => {}
        }
    }
    let latest = found.iter().filter_map(|(_, load)| load.transaction).max();
    found.retain(|(_, load)| load.transaction == latest);
    let problem = match job {
        _ if !found.is_empty() => return Ok(found),
        None => "no load with this label is in the history of any table".to_owned(),
        Some(job) if job.state == JobState::Finished => "it changed no table that still exists".to_owned(),
        Some(job) => format!("it is {}", job.state.name()),
    };
    Err(Error::invalid(format!("Load {label} cannot be undone: {problem}")))
}

/// Whether the table had a version at that time or later which it no longer keeps.
fn has_forgotten(core: &Core, table: &Table, time_ms: Option<i64>) -> Result<bool> {
    let version = core.catalog.version_at(table, time_ms.unwrap_or_default())?;
    Ok(table.oldest_version.0 > 1
        && table.created_at_ms <= time_ms.unwrap_or_default()
        && version < Some(table.oldest_version))
}

/// Those of the versions after a load that have not themselves been reversed. Fails if the load has.
fn writes_in_force(mut later: Vec<Snapshot>, load: &Snapshot) -> Result<Vec<Snapshot>, String> {
    let (mut in_force, mut undone, mut newest) = (Vec::new(), HashSet::new(), Version(i64::MAX));
    while let Some(write) = later.pop() {
        match (write.restores, write.undoes) {
            _ if write.version > newest || undone.contains(&write.version) => {}
            (Some(version), _) if version < load.version => {
                return Err(format!("the RESTORE of version {} has already taken it out", write.version));
            }
            (Some(version), _) => newest = version,
            (_, Some(version)) if version == load.version => {
                return Err(format!("it was already undone, in version {}", write.version));
            }
            (_, Some(version)) if version > load.version => _ = undone.insert(version),
            _ => in_force.push(write),
        }
    }
    in_force.reverse();
    Ok(in_force)
}

struct Undo<'a> {
    core: &'a Arc<Core>,
    past: &'a Arc<Past>,
    load: &'a Snapshot,
    later: Vec<Snapshot>,
}

impl Undo<'_> {
    fn own_rows(&self) -> Choice {
        Choice::WrittenBy(self.load.transaction.unwrap_or(TransactionId(-1)))
    }

    async fn obstacle(&self) -> Result<Option<String>> {
        let (table, displaced) = (&self.past.current, Choice::DisplacedBy(self.load.version));
        let (marks, mut has_displaced) = (Marks::new(&self.core.machine.storage, &table.schema), false);
        let before = self.core.catalog.outline_at(table, self.past.since)?;
        for past in &self.past.files {
            if !marks.rows(past, displaced.clone()).await?.is_empty() {
                has_displaced = true;
                let partition = before.partitions.iter().find(|partition| partition.id == past.file.partition);
                if partition.is_none_or(|was| table.partition_covering(&was.spec.bounds).is_none()) {
                    return Ok(Some(format!(
                        "a partition of table {} that it removed rows from has been dropped",
                        table.name
                    )));
                }
            }
        }
        let empties =
            |write: &&Snapshot| has_displaced && matches!(write.operation.as_str(), "TRUNCATE" | "INSERT OVERWRITE");
        if let Some(write) = self.later.iter().find(empties) {
            return Ok(Some(self.blame(write, "emptied the table or some partitions")));
        }
        if table.schema.model == KeyModel::Duplicate {
            return Ok(None);
        }
        if let Some(write) = self.later_write_to_same_keys().await? {
            return Ok(Some(self.blame(write, "wrote to the same keys")));
        }
        let is_folded = table.schema.model == KeyModel::Aggregate && self.is_folded_with_others().await?;
        Ok(is_folded.then(|| {
            format!("in table {} it was folded with rows that an UNDO LOAD or a RESTORE brought back", table.name)
        }))
    }

    fn blame(&self, write: &Snapshot, deed: &str) -> String {
        let label = write.label.as_ref().map(|label| format!(" {label}")).unwrap_or_default();
        format!("in table {}, version {} ({}{label}) {deed}", self.past.current.name, write.version, write.operation)
    }

    /// Rows of an AGGREGATE KEY table that have not been folded do not depend on one another.
    async fn later_write_to_same_keys(&self) -> Result<Option<&Snapshot>> {
        if self.later.is_empty() {
            return Ok(None);
        }
        let mut touched = vec![Choice::DisplacedBy(self.load.version)];
        touched.extend(self.past.current.schema.model.is_keyed().then(|| self.own_rows()));
        let later = self.rows(vec![Choice::AddedIn(after(self.load.version))])?;
        let writers = self.having_keys(later, JoinType::LeftSemi, self.rows(touched)?)?.project([ident(VERSION)])?;
        let deleters = self.rows(vec![self.own_rows()])?.project([ident(DELETED).alias(VERSION)])?;
        let versions = self.numbers(writers.union_distinct(deleters.build()?)?).await?;
        Ok(self.later.iter().find(|write| versions.contains(&write.version.0)))
    }

    /// Either one of its keys has no living row of its own, or a row that came back has taken in others.
    async fn is_folded_with_others(&self) -> Result<bool> {
        let own = |condition: Expr| Ok::<_, Error>(self.rows(vec![self.own_rows()])?.filter(condition)?);
        let lost =
            self.having_keys(own(ident(DELETED).is_not_null())?, JoinType::LeftAnti, own(ident(DELETED).is_null())?)?;
        let grown = own(ident(DELETED).eq(ident(VERSION)).and(ident(VERSION).gt(lit(self.load.version.0))))?;
        let either = lost.project([ident(VERSION)])?.union(grown.project([ident(VERSION)])?.build()?)?;
        Ok(!self.numbers(either.limit(0, Some(1))?).await?.is_empty())
    }

    fn rows(&self, choices: Vec<Choice>) -> Result<LogicalPlanBuilder> {
        Lineage::plan(self.past, &self.past.current.schema, choices)
    }

    fn having_keys(
        &self,
        rows: LogicalPlanBuilder,
        kind: JoinType,
        others: LogicalPlanBuilder,
    ) -> Result<LogicalPlanBuilder> {
        let (schema, other_key) = (&self.past.current.schema, |index: usize| format!("__wharf_key_{index}"));
        let others = others.project(key(schema).enumerate().map(|(index, column)| column.alias(other_key(index))))?;
        let pairs = schema.columns[..schema.key.len()]
            .iter()
            .enumerate()
            .map(|(index, column)| (column.name.to_lowercase(), other_key(index)));
        join_keys(rows, others.build()?, kind, pairs)
    }

    async fn numbers(&self, query: LogicalPlanBuilder) -> Result<HashSet<i64>> {
        let (state, mut numbers) = (self.core.state(&self.core.zone), HashSet::new());
        let mut batches = execute_stream(state.create_physical_plan(&query.build()?).await?, state.task_ctx())?;
        while let Some(batch) = batches.try_next().await? {
            numbers.extend(batch.column(0).as_primitive::<Int64Type>().iter().flatten());
        }
        Ok(numbers)
    }
}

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
use wharf_catalog::{KeyModel, Past, Reversal, Snapshot, Table, TransactionId, Version};

use super::after;
use super::changes::{join_keys, key};
use super::lineage::Lineage;
use super::marks::{Choice, Marks};
use super::reverse::{Step, reverse};
use crate::error::{Error, Result};
use crate::sql::quote_name;
use crate::table::Warehouse;
use crate::table::hidden::{DELETED, VERSION};

/// `loads` has the version that the load made in each table.
pub(crate) async fn undo(
    warehouse: &Arc<Warehouse>,
    loads: Vec<(Arc<Table>, Snapshot)>,
    label: &str,
    user: &str,
) -> Result<()> {
    let _locks = warehouse.gates.lock_all(loads.iter().map(|(table, _)| table.id).collect()).await;
    let mut steps = Vec::new();
    for (table, load) in loads {
        let before = Version(load.version.0 - 1);
        let past = Arc::new(warehouse.blocking(|| warehouse.catalog.past(&table, before))?);
        let refusal = |reason: &str| Error::invalid(format!("Load {label} cannot be undone: {reason}"));
        if before < past.current.oldest_version {
            return Err(refusal(&too_old(&table.name)));
        }
        let later = writes_in_force(
            warehouse.blocking(|| warehouse.catalog.snapshots(table.id, Version(load.version.0 + 1)))?,
            &load,
        )
        .map_err(|reason| refusal(&reason))?;
        let undo = Undo { warehouse, past: &past, load: &load, later };
        if let Some(reason) = undo.obstacle().await? {
            let name = quote_name(&table.name);
            return Err(refusal(&format!(
                "{reason}. To go back to before it, use RESTORE TABLE {name} TO VERSION AS OF {before}"
            )));
        }
        let (deleted, put_back) = (undo.own_rows(), Choice::DisplacedBy(load.version));
        steps.push(Step { past, deleted, put_back, reversal: Reversal::Undo(load) });
    }
    reverse(warehouse, steps, user).await
}

pub(crate) fn too_old(table: &str) -> String {
    format!("the history of table {table} no longer reaches back to it")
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
    warehouse: &'a Arc<Warehouse>,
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
        let (marks, mut has_displaced) = (Marks::new(&self.warehouse.machine.storage, &table.schema), false);
        let before = self.warehouse.catalog.outline_at(table, self.past.since)?;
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
        let (state, mut numbers) = (self.warehouse.background_state(), HashSet::new());
        let mut batches = execute_stream(state.create_physical_plan(&query.build()?).await?, state.task_ctx())?;
        while let Some(batch) = batches.try_next().await? {
            numbers.extend(batch.column(0).as_primitive::<Int64Type>().iter().flatten());
        }
        Ok(numbers)
    }
}

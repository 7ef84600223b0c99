//! GROUP BY the leading columns of a table's sort key.
//!
//! If each lane reads a range of keys in order, a group is complete when the next begins. That
//! needs no hash table, no exchange between lanes, and no memory that grows with the groups.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat, partition, take};
use arrow::datatypes::SchemaRef;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::scalar_subquery::ScalarSubqueryExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use futures::{StreamExt, TryStreamExt, future, stream};

use super::with_inputs;
use crate::error::Result;
use crate::operator::{self, Batches, Call, Operator, Plan};
use crate::table::ScanExec;

pub(super) fn rewrite(plan: Plan) -> PlanResult<Plan> {
    rewrite_within(&plan, true)
}

/// `is_free` says that no operator above relies on which lane a group comes out of.
fn rewrite_within(plan: &Plan, is_free: bool) -> PlanResult<Plan> {
    if is_free && let Some(grouped) = sorted(plan) {
        return Ok(grouped);
    }
    let exchanges =
        plan.is::<RepartitionExec>() || plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>();
    let is_indifferent = plan.is::<ProjectionExec>()
        || plan.is::<FilterExec>()
        || plan.is::<SortExec>()
        || plan.is::<ScalarSubqueryExec>()
        || plan.downcast_ref::<HashJoinExec>().is_some_and(|join| join.mode == PartitionMode::CollectLeft)
        || plan.downcast_ref::<AggregateExec>().is_some_and(|aggregate| *aggregate.mode() == AggregateMode::Partial);
    with_inputs(plan, |input| rewrite_within(input, exchanges || (is_free && is_indifferent)))
}

fn sorted(plan: &Plan) -> Option<Plan> {
    let last = plan.downcast_ref::<AggregateExec>().filter(|last| *last.mode() == AggregateMode::FinalPartitioned)?;
    let first = last.input().downcast_ref::<RepartitionExec>()?.input().downcast_ref::<AggregateExec>()?;
    let is_plain = |aggregate: &Arc<AggregateFunctionExpr>| {
        aggregate.groups_accumulator_supported() && aggregate.order_bys().is_empty()
    };
    if *first.mode() != AggregateMode::Partial
        || !first.group_expr().is_single()
        || !first.aggr_expr().iter().all(is_plain)
    {
        return None;
    }
    let keys = first.group_expr().input_exprs();
    let input = grouped(first.input(), keys.iter().map(position).collect::<Option<_>>()?)?;
    let aggregates = first.aggr_expr().iter().cloned().zip(first.filter_expr().iter().cloned()).collect();
    let lanes = input.output_partitioning().partition_count();
    Some(SortedGroups { keys, aggregates }.into_plan(vec![input], plan.schema(), lanes))
}

fn position(expr: &PhysicalExprRef) -> Option<usize> {
    expr.downcast_ref::<Column>().map(Column::index)
}

/// The plan with the rows that agree in `columns` together.
fn grouped(plan: &Plan, columns: Vec<usize>) -> Option<Plan> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Some(Arc::new(scan.grouped_by(&columns)?));
    }
    if let Some(exchange) = plan.downcast_ref::<RepartitionExec>() {
        return grouped(exchange.input(), columns);
    }
    let projection = plan.downcast_ref::<ProjectionExec>()?;
    let columns = columns.into_iter().map(|column| position(&projection.expr()[column].expr)).collect::<Option<_>>()?;
    let input = grouped(projection.input(), columns)?;
    with_inputs(plan, |_| Ok(input.clone())).ok()
}

#[derive(Debug)]
pub(super) struct SortedGroups {
    pub keys: Vec<PhysicalExprRef>,
    /// Each with its FILTER.
    aggregates: Vec<(Arc<AggregateFunctionExpr>, Option<PhysicalExprRef>)>,
}

struct Grouping {
    operator: Arc<SortedGroups>,
    schema: SchemaRef,
    accumulators: Vec<Box<dyn GroupsAccumulator>>,
    /// Of the one group that the accumulators hold, which the next batch may add to.
    open_key: Option<Vec<ArrayRef>>,
}

impl Grouping {
    /// The groups that the batch completes.
    fn add(&mut self, batch: &RecordBatch) -> Result<Option<RecordBatch>> {
        let evaluate = |expr: &PhysicalExprRef| expr.evaluate(batch)?.into_array(batch.num_rows());
        let mut keys = self.operator.keys.iter().map(evaluate).collect::<PlanResult<Vec<_>>>()?;
        if let Some(open) = &self.open_key {
            keys = open.iter().zip(&keys).map(|(open, more)| concat(&[open, more])).collect::<Result<_, _>>()?;
        }
        let groups = partition(&keys)?.ranges();
        let Some(last) = groups.last() else { return Ok(None) };
        let mut numbers = vec![0; last.end];
        groups[1..].iter().for_each(|group| numbers[group.start] = 1);
        numbers.iter_mut().fold(0, |before, number| {
            *number += before;
            *number
        });
        for (accumulator, (aggregate, filter)) in self.accumulators.iter_mut().zip(&self.operator.aggregates) {
            let values = aggregate.expressions().iter().map(evaluate).collect::<PlanResult<Vec<_>>>()?;
            let filter = filter.as_ref().map(evaluate).transpose()?;
            let filter = filter.as_ref().map(AsArray::as_boolean);
            accumulator.update_batch(&values, &numbers[last.end - batch.num_rows()..], filter, groups.len())?;
        }
        let pick = |groups: &[std::ops::Range<usize>]| {
            let starts = UInt32Array::from_iter_values(groups.iter().map(|group| group.start as u32));
            keys.iter().map(|key| take(key, &starts, None)).collect::<Result<Vec<_>, _>>()
        };
        let (complete, open) = groups.split_at(groups.len() - 1);
        self.open_key = Some(pick(open)?);
        (!complete.is_empty()).then(|| self.emit(pick(complete)?, EmitTo::First(complete.len()))).transpose()
    }

    fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.open_key.take().map(|key| self.emit(key, EmitTo::All)).transpose()
    }

    fn emit(&mut self, mut columns: Vec<ArrayRef>, groups: EmitTo) -> Result<RecordBatch> {
        for accumulator in &mut self.accumulators {
            columns.push(accumulator.evaluate(groups)?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

impl fmt::Display for SortedGroups {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let keys: Vec<_> = self.keys.iter().map(ToString::to_string).collect();
        let aggregates: Vec<_> = self.aggregates.iter().map(|(aggregate, _)| aggregate.name()).collect();
        write!(f, "keys=[{}], aggregates=[{}]", keys.join(", "), aggregates.join(", "))
    }
}

impl Operator for SortedGroups {
    fn name(&self) -> &str {
        "SortedGroupsExec"
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let accumulators = self.aggregates.iter().map(|(aggregate, _)| aggregate.create_groups_accumulator());
        let accumulators = accumulators.collect::<PlanResult<_>>()?;
        let mut grouping = Grouping { operator: self, schema: call.schema, accumulators, open_key: None };
        let with_end =
            operator::execute(&call.inputs[0], lane, call.task)?.map_ok(Some).chain(stream::iter([Ok(None)]));
        let groups = move |batch: Option<RecordBatch>| match batch {
            Some(batch) => future::ready(grouping.add(&batch)),
            None => future::ready(grouping.finish()),
        };
        Ok(with_end.try_filter_map(groups).boxed())
    }
}

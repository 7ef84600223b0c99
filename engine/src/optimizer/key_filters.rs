//! Hands the keys of each join's build side to the scans on its probe side.
//!
//! A row whose key is not among them would be dropped or ignored by the join, so any operator on the
//! way may drop it first. The filter also crosses other joins, to the columns that they equate with it.

use std::fmt;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinSide, JoinType, NullEquality};
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::joins::utils::build_join_schema;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::union::{InterleaveExec, UnionExec};
use futures::{StreamExt, TryStreamExt, future, stream};
use parking_lot::Mutex;

use super::column_of;
use super::sorted_groups::SortedGroups;
use super::yielding::Yield;
use crate::operator::{self, Batches, Call, Operator, Plan, operator_of};
use crate::table::{KeyFilter, KeySet, ScanExec};

pub(crate) fn add(plan: Plan) -> Result<Plan> {
    plan.transform_down(|plan| match plan.downcast_ref::<HashJoinExec>() {
        Some(join) if ignores_unmatched_probes(join) => {
            let sides = filtered_sides(join)?;
            replace_children_if_necessary(plan, sides).map(Transformed::yes)
        }
        // Its joins run again and again, with other keys each time.
        _ if plan.is::<RecursiveQueryExec>() => Ok(Transformed::new(plan, false, TreeNodeRecursion::Jump)),
        _ => Ok(Transformed::no(plan)),
    })
    .data()
}

fn ignores_unmatched_probes(join: &HashJoinExec) -> bool {
    use JoinType::*;
    matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi) && matches_no_null(join)
}

fn matches_no_null(join: &HashJoinExec) -> bool {
    !join.null_aware && join.null_equality == NullEquality::NullEqualsNothing
}

fn filtered_sides(join: &HashJoinExec) -> Result<Vec<Plan>> {
    let (mut probe, mut keys) = (join.right().clone(), Vec::new());
    for (key, other) in join.on() {
        let (filter, data_type) = (Arc::default(), key.data_type(&join.left().schema())?);
        let filtered = column_of(other).map_or(Ok(None), |column| push(&probe, column, &filter, &data_type))?;
        if let Some(filtered) = filtered {
            probe = filtered;
            keys.push((key.clone(), filter));
        }
    }
    if keys.is_empty() {
        return Ok(vec![join.left().clone(), probe]);
    }
    let lanes_left = join.left().output_partitioning().partition_count();
    let gathered = Mutex::new(Gathered { parts: vec![Vec::new(); keys.len()], lanes_left, memory: None });
    Ok(vec![operator::pass_through(GatherKeys { keys, gathered }, join.left().clone()), probe])
}

/// None if the filter reaches no scan.
fn push(plan: &Plan, column: usize, filter: &Arc<KeyFilter>, key_type: &DataType) -> Result<Option<Plan>> {
    if plan.fetch().is_some() || !KeySet::can_test(key_type, plan.schema().field(column).data_type()) {
        return Ok(None);
    }
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Ok(scan.with_key_filter(filter, column).map(|scan| Arc::new(scan) as Plan));
    }
    let (mut inputs, mut is_used): (Vec<_>, _) = (plan.children().into_iter().cloned().collect(), false);
    for (input, column) in sources(plan, column) {
        if let Some(filtered) = push(&inputs[input], column, filter, key_type)? {
            (inputs[input], is_used) = (filtered, true);
        }
    }
    is_used.then(|| replace_children_if_necessary(plan.clone(), inputs)).transpose()
}

/// The inputs, each with a column, whose rows matter only if that column passes a filter on `column`.
fn sources(plan: &Plan, column: usize) -> Vec<(usize, usize)> {
    let first = |column: Option<usize>| Vec::from_iter(column.map(|column| (0, column)));
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        first(column_of(&projection.expr()[column].expr))
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        first(Some(filter.projection().as_ref().map_or(column, |projection| projection[column])))
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        let is_plain = aggregate.group_expr().is_single() && aggregate.limit_options().is_none();
        first(aggregate.group_expr().expr().get(column).filter(|_| is_plain).and_then(|(key, _)| column_of(key)))
    } else if let Some(groups) = operator_of::<SortedGroups>(plan) {
        first(groups.keys.get(column).and_then(column_of))
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>() {
        join_sources(join, column)
    } else if plan.is::<UnionExec>()
        || plan.is::<InterleaveExec>()
        || plan.is::<RepartitionExec>()
        || plan.is::<CoalescePartitionsExec>()
        || operator_of::<Yield>(plan).is_some()
    {
        (0..plan.children().len()).map(|input| (input, column)).collect()
    } else {
        Vec::new()
    }
}

/// In an outer join, a row whose partner was dropped comes out with NULL or with a key that fails, so it is dropped too.
fn join_sources(join: &HashJoinExec, column: usize) -> Vec<(usize, usize)> {
    let places = build_join_schema(&join.left().schema(), &join.right().schema(), &join.join_type).1;
    let place = &places[join.projection.as_ref().map_or(column, |projection| projection[column])];
    if place.side == JoinSide::None {
        return Vec::new();
    }
    let side = usize::from(place.side == JoinSide::Right);
    let pairs =
        join.on().iter().filter(|_| matches_no_null(join)).map(|(left, right)| [column_of(left), column_of(right)]);
    let equated =
        pairs.filter(|pair| pair[side] == Some(place.index)).filter_map(|pair| Some((1 - side, pair[1 - side]?)));
    equated.chain([(side, place.index)]).collect()
}

#[derive(Debug)]
struct GatherKeys {
    keys: Vec<(PhysicalExprRef, Arc<KeyFilter>)>,
    gathered: Mutex<Gathered>,
}

#[derive(Debug)]
struct Gathered {
    /// For each key. They share their memory with the rows that the join holds.
    parts: Vec<Vec<ArrayRef>>,
    lanes_left: usize,
    memory: Option<MemoryReservation>,
}

impl GatherKeys {
    fn finish_lane(&self, call: &Call) -> crate::error::Result<()> {
        let gathered = &mut *self.gathered.lock();
        gathered.lanes_left -= 1;
        if gathered.lanes_left > 0 {
            return Ok(());
        }
        let memory = gathered.memory.insert(MemoryConsumer::new("join keys").register(call.task.memory_pool()));
        for (parts, (_, filter)) in gathered.parts.drain(..).zip(&self.keys).filter(|(parts, _)| !parts.is_empty()) {
            let keys = KeySet::new(&parts)?;
            if memory.try_grow(keys.bytes()).is_ok() {
                _ = filter.set(keys);
            }
        }
        Ok(())
    }
}

impl fmt::Display for GatherKeys {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.keys.iter().map(|(key, _)| key.to_string()).collect::<Vec<_>>().join(", "))
    }
}

impl Operator for GatherKeys {
    fn name(&self) -> &str {
        "GatherKeysExec"
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> crate::error::Result<Batches> {
        let gather = self.clone();
        let batches = operator::execute(&call.inputs[0], lane, call.task.clone())?.map(move |batch| {
            let batch = batch?;
            for ((key, _), parts) in gather.keys.iter().zip(&mut gather.gathered.lock().parts) {
                parts.push(key.evaluate(&batch)?.into_array(batch.num_rows())?);
            }
            Ok(Some(batch))
        });
        let end = stream::once(async move { self.finish_lane(&call).map(|()| None) });
        Ok(batches.chain(end).try_filter_map(future::ok).boxed())
    }
}

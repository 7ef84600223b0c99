//! ROLLUP, CUBE and GROUPING SETS from one grouping by all their columns.
//!
//! DataFusion hashes every row once for each set. If the finest groups are few, it is quicker to
//! form those first, and to hand their partial results on once for each set.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result as PlanResult;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy, evaluate_group_by};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{ExecutionPlanProperties, InputOrderMode};
use futures::{StreamExt, TryStreamExt, stream};

use super::estimates::Estimate;
use super::with_inputs;
use crate::error::{Error, Result};
use crate::operator::{self, Batches, Call, Operator, Plan};

const MIN_ROWS_PER_GROUP: f64 = 4.0;

pub(super) fn rewrite(plan: Plan) -> PlanResult<Plan> {
    let step = |plan: Plan| Ok(from_finest(&plan)?.map_or(Transformed::no(plan), Transformed::yes));
    Ok(plan.transform_up(step)?.data)
}

fn from_finest(plan: &Plan) -> PlanResult<Option<Plan>> {
    let gains = |aggregate: &&AggregateExec| {
        *aggregate.mode() == AggregateMode::Partial
            && aggregate.group_expr().groups().len() > 1
            && !aggregate.group_expr().expr().is_empty()
            && *aggregate.input_order_mode() == InputOrderMode::Linear
            && aggregate.limit_options().is_none()
            && aggregate.aggr_expr().iter().all(|function| function.order_bys().is_empty())
            && Estimate::of(plan).rows * MIN_ROWS_PER_GROUP <= Estimate::of(aggregate.input()).rows
    };
    let Some(aggregate) = plan.downcast_ref::<AggregateExec>().filter(gains) else { return Ok(None) };
    let (given, input) = (aggregate.group_expr(), aggregate.input());
    let finest = AggregateExec::try_new(
        AggregateMode::Partial,
        PhysicalGroupBy::new_single(given.expr().to_vec()),
        aggregate.aggr_expr().to_vec(),
        aggregate.filter_expr().to_vec(),
        input.clone(),
        aggregate.input_schema(),
    )?;
    let names = given.expr().iter().map(|(_, name)| name);
    let keys = names.enumerate().map(|(at, name)| (Arc::new(Column::new(name, at)) as PhysicalExprRef, name.clone()));
    let each_set = EachSet {
        sets: PhysicalGroupBy::new(keys.collect(), given.null_expr().to_vec(), given.groups().to_vec(), true),
        without_rows: with_inputs(plan, |input| Ok(Arc::new(EmptyExec::new(input.schema()))))?,
    };
    Ok(Some(each_set.into_plan(vec![Arc::new(finest)], plan.schema(), input.output_partitioning().partition_count())))
}

#[derive(Debug)]
struct EachSet {
    sets: PhysicalGroupBy,
    /// A grand total has its row even if there are no rows to add up.
    without_rows: Plan,
}

impl fmt::Display for EachSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sets={}", self.sets.groups().len())
    }
}

impl Operator for EachSet {
    fn name(&self) -> &str {
        "EachSetExec"
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let totals = operator::execute(&self.without_rows, 0, call.task.clone())?;
        let for_each_set = move |finest: RecordBatch| {
            let states = &finest.columns()[self.sets.expr().len()..];
            let with_states = |keys: Vec<_>| Ok(RecordBatch::try_new(call.schema.clone(), [&keys, states].concat())?);
            let sets = evaluate_group_by(&self.sets, &finest)?.into_iter().map(with_states);
            Ok::<_, Error>(stream::iter(sets.collect::<Vec<Result<_>>>()))
        };
        let groups = operator::execute(&call.inputs[0], lane, call.task)?.map(move |finest| for_each_set(finest?));
        // Those totals are of nothing, so they change no others.
        Ok(groups.try_flatten().chain(totals).boxed())
    }
}

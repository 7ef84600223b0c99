//! Makes joins give up their thread now and then.
//!
//! DataFusion yields only where rows enter a plan. A join can work for hours on the rows that it
//! already has, and until it yields, it cannot be killed and no other statement gets its thread.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::DataFusionError;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use futures::{StreamExt, stream};

use crate::error::Result;
use crate::operator::{self, Batches, Call, Operator, Plan};

const TURN: Duration = Duration::from_millis(10);

/// Must be the last rule, since the others cannot see through what it adds.
#[derive(Debug)]
pub(crate) struct YieldAtJoins;

impl PhysicalOptimizerRule for YieldAtJoins {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan, DataFusionError> {
        plan.transform_up(|plan| {
            let has_filter = match plan.downcast_ref::<HashJoinExec>() {
                Some(join) => join.filter().is_some(),
                None if plan.is::<NestedLoopJoinExec>() => true,
                None if plan.is::<CrossJoinExec>() => false,
                None => return Ok(Transformed::no(plan)),
            };
            // A filter may reject every pair, so that no batch ever comes out.
            let join = if has_filter { plan.map_children(yielding)?.data } else { plan };
            yielding(join)
        })
        .data()
    }

    fn name(&self) -> &str {
        "YieldAtJoins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn yielding(input: Plan) -> Result<Transformed<Plan>, DataFusionError> {
    Ok(Transformed::yes(operator::pass_through(Yield, input)))
}

#[derive(Debug)]
struct Yield;

impl fmt::Display for Yield {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "every {TURN:?}")
    }
}

impl Operator for Yield {
    fn name(&self) -> &str {
        "YieldExec"
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let input = operator::execute(&call.inputs[0], lane, call.task)?;
        let batches = stream::unfold((input, Instant::now()), |(mut input, mut turn_began)| async move {
            if turn_began.elapsed() >= TURN {
                tokio::task::yield_now().await;
                turn_began = Instant::now();
            }
            Some((input.next().await?, (input, turn_began)))
        });
        // Joins poll an input again after its end.
        Ok(batches.fuse().boxed())
    }
}

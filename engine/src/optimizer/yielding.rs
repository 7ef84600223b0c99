//! Makes joins and generated series give up their thread now and then, and start only when their rows are wanted.
//!
//! DataFusion yields only where rows enter a plan, and there only every hundred batches or so. A join can work for
//! hours on the rows that it already has. Until it yields, it cannot be killed and no other statement gets its thread.
//!
//! A join would also begin to read its build side at once, before the joins above it have their key filters ready.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::DataFusionError;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::memory::LazyMemoryExec;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::operator::{self, Batches, Call, Operator, Plan};
use crate::overlap::{TURN, Turn};
use crate::portable::Portable;

pub(crate) const PORTABLE: &[Portable] = &[Portable::passing_through::<Yield>(NAME)];
const NAME: &str = "YieldExec";

pub(crate) fn add(plan: Plan) -> Result<Plan, DataFusionError> {
    plan.transform_up(|plan| {
        let has_filter = match plan.downcast_ref::<HashJoinExec>() {
            Some(join) => join.filter().is_some(),
            None if plan.is::<NestedLoopJoinExec>() || plan.is::<SortMergeJoinExec>() => true,
            None if plan.is::<CrossJoinExec>() || plan.is::<LazyMemoryExec>() => false,
            None => return Ok(Transformed::no(plan)),
        };
        // A filter may reject every pair, so that no batch ever comes out.
        let join = if has_filter { plan.map_children(yielding)?.data } else { plan };
        yielding(join)
    })
    .data()
}

fn yielding(input: Plan) -> Result<Transformed<Plan>, DataFusionError> {
    Ok(Transformed::yes(operator::pass_through(Yield, input)))
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Yield;

impl fmt::Display for Yield {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "every {TURN:?}")
    }
}

impl Operator for Yield {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let input =
            stream::once(async move { operator::execute(&call.inputs[0], lane, call.task) }).try_flatten().boxed();
        let batches = stream::unfold((input, Turn::default()), |(mut input, mut turn)| async move {
            turn.yield_if_over().await;
            Some((input.next().await?, (input, turn)))
        });
        // Joins poll an input again after its end.
        Ok(batches.fuse().boxed())
    }
}

//! Lets sorts and aggregations spill in little memory.
//!
//! A batch of text points into the buffers of others, keeps them alive, and is charged for all of them.
//! An operator that must spill after a few megabytes cannot even take one. So the batches that go in and come
//! out are cut into small ones that own their text.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::error::DataFusionError;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::{StreamExt, TryStreamExt, stream};

use super::with_inputs;
use crate::error::Result;
use crate::operator::{self, Batches, Call, Operator, Plan};

pub(super) const ROWS: usize = 1024;
/// A batch below this is left as it is.
const SMALL_BYTES: usize = 256 << 10;

pub(super) fn add(plan: Plan) -> Result<Plan, DataFusionError> {
    plan.transform_up(|plan| {
        if !plan.is::<SortExec>() && !plan.is::<AggregateExec>() {
            return Ok(Transformed::no(plan));
        }
        let mut fed = with_inputs(&plan, |input| Ok(operator::pass_through(SmallBatches, input.clone())))?;
        // A sort with a limit keeps that many rows in a heap, which cannot spill.
        if let Some(sort) = fed.downcast_ref::<SortExec>()
            && let Some(limit) = sort.fetch().filter(|&limit| limit > ROWS)
        {
            fed = Arc::new(LocalLimitExec::new(
                Arc::new(SortExec::new(sort.expr().clone(), sort.input().clone())),
                limit,
            ));
        }
        Ok(Transformed::yes(operator::pass_through(SmallBatches, fed)))
    })
    .data()
}

#[derive(Debug)]
struct SmallBatches;

impl fmt::Display for SmallBatches {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rows={ROWS}")
    }
}

impl Operator for SmallBatches {
    fn name(&self) -> &str {
        "SmallBatchesExec"
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let cut = |batch: RecordBatch| {
            let rows = batch.num_rows();
            stream::iter((0..rows).step_by(ROWS).map(move |start| owned(batch.slice(start, ROWS.min(rows - start)))))
        };
        Ok(operator::execute(&call.inputs[0], lane, call.task)?.map_ok(cut).try_flatten().boxed())
    }
}

fn owned(batch: RecordBatch) -> Result<RecordBatch> {
    if get_record_batch_memory_size(&batch) <= SMALL_BYTES {
        return Ok(batch);
    }
    let all = UInt32Array::from_iter_values(0..batch.num_rows() as u32);
    let copy = |values: &ArrayRef| {
        let values = take(values, &all, None)?;
        Ok(match (values.as_string_view_opt(), values.as_binary_view_opt()) {
            (Some(text), _) => Arc::new(text.gc()) as ArrayRef,
            (_, Some(bytes)) => Arc::new(bytes.gc()),
            _ => values,
        })
    };
    Ok(RecordBatch::try_new(batch.schema(), batch.columns().iter().map(copy).collect::<Result<_>>()?)?)
}

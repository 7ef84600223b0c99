//! Runs its inputs one after another within each lane, which keeps the order of the source.

use std::fmt;
use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::operator::{Batches, Call, Operator, Plan, execute};

pub(super) const NAME: &str = "ChainExec";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Chain {
    inputs: usize,
}

/// The inputs, of which there is at least one, have the same columns and the same number of lanes.
pub(in crate::load) fn chain(mut inputs: Vec<Plan>) -> Plan {
    if inputs.len() == 1 {
        return inputs.remove(0);
    }
    let (schema, lanes) = (inputs[0].schema(), inputs[0].output_partitioning().partition_count());
    Chain { inputs: inputs.len() }.into_plan(inputs, schema, lanes)
}

impl fmt::Display for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "inputs={}", self.inputs)
    }
}

impl Operator for Chain {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, Call { inputs, task, .. }: Call) -> Result<Batches> {
        Ok(stream::iter(inputs).map(move |input| execute(&input, lane, task.clone())).try_flatten().boxed())
    }
}

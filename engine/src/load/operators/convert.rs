//! Turns fields into rows of a table, and enters the rest in the receipt.

use std::fmt;
use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, future};
use serde::{Deserialize, Serialize};

use super::LaneContext;
use crate::error::Result;
use crate::load::converter::{Converter, row_schema};
use crate::load::mapping::Mapping;
use crate::operator::{Batches, Call, Operator, Plan, execute, handle};

pub(super) const NAME: &str = "ConvertExec";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Convert(Arc<Mapping>);

pub(in crate::load) fn convert(input: Plan, mapping: Arc<Mapping>) -> Plan {
    let (schema, lanes) = (row_schema(&mapping), input.output_partitioning().partition_count());
    Convert(mapping).into_plan(vec![input], schema, lanes)
}

impl fmt::Display for Convert {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Operator for Convert {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let context = handle::<LaneContext>(&call.task)?;
        let (fields, input) = (call.inputs[0].schema().fields().clone(), execute(&call.inputs[0], lane, call.task)?);
        // Built at the first batch, since most lanes get none from most runs of files.
        let mut converter = None;
        let mut convert = move |batch| {
            let converter = match &mut converter {
                Some(converter) => converter,
                empty => empty.insert(Converter::new(self.0.clone(), &fields)?),
            };
            converter.convert(batch, &context.receipt, context.numbering.as_ref())
        };
        Ok(input.and_then(move |batch| future::ready(convert(batch))).boxed())
    }
}

//! Serializes a load's operators for datafusion-proto. Nothing that it writes holds a secret.

use std::sync::Arc;

use datafusion::error::DataFusionError;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_proto::bytes::{
    physical_plan_from_bytes, physical_plan_from_bytes_with_extension_codec, physical_plan_to_bytes,
    physical_plan_to_bytes_with_extension_codec,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::commit::Commit;
use super::convert::Convert;
use super::{FileScan, TableWrite};
use crate::error::{Error, Result};
use crate::operator::{Plan, assemble, operator_of};

/// The plan as another process would receive it.
pub(in crate::load) fn round_trip(plan: Plan, task: &TaskContext) -> Result<Plan> {
    let bytes = physical_plan_to_bytes_with_extension_codec(plan, &LoadCodec)?;
    Ok(physical_plan_from_bytes_with_extension_codec(&bytes, task, &LoadCodec)?)
}

#[derive(Serialize, Deserialize)]
struct Node {
    operator: AnyOperator,
    /// An empty plan with the operator's columns, as datafusion-proto encodes it.
    columns: Vec<u8>,
    lanes: usize,
}

#[derive(Serialize, Deserialize)]
enum AnyOperator {
    Scan(Arc<FileScan>),
    Convert(Arc<Convert>),
    Chain(Arc<Chain>),
    Write(Arc<TableWrite>),
    Commit(Arc<Commit>),
}

#[derive(Debug)]
struct LoadCodec;

impl PhysicalExtensionCodec for LoadCodec {
    fn try_encode(
        &self,
        plan: Plan,
        out: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<(), DataFusionError> {
        let operator = (operator_of(&plan).map(AnyOperator::Scan))
            .or_else(|| operator_of(&plan).map(AnyOperator::Convert))
            .or_else(|| operator_of(&plan).map(AnyOperator::Chain))
            .or_else(|| operator_of(&plan).map(AnyOperator::Write))
            .or_else(|| operator_of(&plan).map(AnyOperator::Commit))
            .ok_or_else(|| Error::internal(format!("{} cannot be serialized", plan.name())))?;
        let columns = physical_plan_to_bytes(Arc::new(EmptyExec::new(plan.schema())))?.into();
        let node = Node { operator, columns, lanes: plan.output_partitioning().partition_count() };
        Ok(serde_json::to_writer(out, &node).map_err(Error::internal)?)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan, DataFusionError> {
        let Node { operator, columns, lanes } = serde_json::from_slice(bytes).map_err(Error::internal)?;
        let (inputs, schema) = (inputs.to_vec(), physical_plan_from_bytes(&columns, task)?.schema());
        Ok(match operator {
            AnyOperator::Scan(operator) => assemble(operator, inputs, schema, lanes),
            AnyOperator::Convert(operator) => assemble(operator, inputs, schema, lanes),
            AnyOperator::Chain(operator) => assemble(operator, inputs, schema, lanes),
            AnyOperator::Write(operator) => assemble(operator, inputs, schema, lanes),
            AnyOperator::Commit(operator) => assemble(operator, inputs, schema, lanes),
        })
    }
}

//! Our plan nodes as bytes, for datafusion-proto. Some hold storage keys, so the bytes are never logged.

use std::sync::Arc;

use arrow::datatypes::Schema;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::error::Result as PlanResult;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion_distributed::DistributedCodec;
use datafusion_prost::Message;
use datafusion_proto::bytes::{
    physical_plan_from_bytes_with_proto_converter, physical_plan_to_bytes_with_proto_converter,
};
use datafusion_proto::physical_plan::{
    ComposedPhysicalExtensionCodec, DeduplicatingProtoConverter, PhysicalExtensionCodec, PhysicalPlanDecodeContext,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::functions::Functions;
use crate::error::{Error, Result};
use crate::operator::{Plan, handle};
use crate::portable::{Portable, from_json};
use crate::table::{Machine, ScanDescription, ScanExec};
use crate::{export, files, load, optimizer, table};

pub(super) const TABLE_SCAN: &str = "TableScanExec";

pub(super) fn portable_operators() -> impl Iterator<Item = &'static Portable> {
    let modules = [load::PORTABLE, export::PORTABLE, files::PORTABLE, table::history::PORTABLE, optimizer::PORTABLE];
    modules.into_iter().chain([super::guard::PORTABLE]).flatten()
}

pub(super) fn portable(name: &str) -> Result<&'static Portable> {
    let found = portable_operators().find(|operator| operator.name == name);
    found.ok_or_else(|| Error::unsupported(format!("{name} cannot be sent to a worker")))
}

#[derive(Serialize, Deserialize)]
struct Node {
    name: String,
    columns: String,
    lanes: usize,
    description: Box<RawValue>,
}

#[derive(Debug, Default)]
pub(super) struct Codec {
    /// Set in a [`Rehearsal`].
    functions: Option<Arc<Mutex<Functions>>>,
}

impl Codec {
    fn encode(&self, plan: &Plan, converter: &dyn PhysicalProtoConverterExtension) -> Result<Node> {
        let (description, schema) = match plan.downcast_ref::<ScanExec>() {
            Some(scan) => {
                let encode = |expr: &PhysicalExprRef| Ok(to_text(&converter.physical_expr_to_proto(expr, self)?));
                let (description, schema) = scan.describe(&encode)?;
                (to_raw_value(&description).map_err(Error::internal)?, schema)
            }
            None => ((portable(plan.name())?.describe)(plan)?, plan.schema()),
        };
        let columns = to_text(&protobuf::Schema::try_from(&*schema).map_err(Error::internal)?);
        Ok(Node {
            name: plan.name().to_owned(),
            columns,
            lanes: plan.output_partitioning().partition_count(),
            description,
        })
    }

    fn decode(
        &self,
        Node { name, columns, lanes, description }: Node,
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        let schema = Arc::new(Schema::try_from(&from_text::<protobuf::Schema>(&columns)?).map_err(Error::internal)?);
        if name != TABLE_SCAN {
            return (portable(&name)?.rebuild)(&description, inputs.to_vec(), schema, lanes);
        }
        let (context, storage) = (PhysicalPlanDecodeContext::new(task, self), handle::<Machine>(task)?.storage.clone());
        let decode =
            |text: &str, schema: &Schema| Ok(converter.proto_to_physical_expr(&from_text(text)?, schema, &context)?);
        Ok(Arc::new(from_json::<ScanDescription>(description.get())?.into_scan((schema, lanes), storage, &decode)?))
    }

    fn note(&self, add: impl FnOnce(&mut Functions) -> Result<()>) -> PlanResult<()> {
        Ok(self.functions.as_ref().map_or(Ok(()), |functions| add(&mut functions.lock()))?)
    }
}

fn to_text(message: &impl Message) -> String {
    BASE64_STANDARD.encode(message.encode_to_vec())
}

fn from_text<M: Message + Default>(text: &str) -> Result<M> {
    M::decode(BASE64_STANDARD.decode(text).map_err(Error::internal)?.as_slice()).map_err(Error::internal)
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        plan: Plan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        Ok(serde_json::to_writer(out, &self.encode(&plan, converter)?).map_err(Error::internal)?)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Plan> {
        Ok(self.decode(serde_json::from_slice(bytes).map_err(Error::internal)?, inputs, task, converter)?)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, _: &mut Vec<u8>) -> PlanResult<()> {
        self.note(|functions| functions.add_scalar(function))
    }

    fn try_encode_higher_order_function(&self, function: &HigherOrderUDF, _: &mut Vec<u8>) -> PlanResult<()> {
        self.note(|functions| functions.add_with_lambda(function))
    }
}

/// Sends plans nowhere, to learn which functions they call and whether they would arrive as they are.
#[derive(Debug)]
pub(super) struct Rehearsal {
    nodes: ComposedPhysicalExtensionCodec,
    functions: Arc<Mutex<Functions>>,
}

impl Rehearsal {
    pub fn new() -> Self {
        let functions = Arc::<Mutex<Functions>>::default();
        let ours = Arc::new(Codec { functions: Some(functions.clone()) });
        Self { nodes: ComposedPhysicalExtensionCodec::new(vec![Arc::new(DistributedCodec), ours]), functions }
    }

    pub fn encode(&self, plan: &Plan) -> Result<bytes::Bytes> {
        Ok(physical_plan_to_bytes_with_proto_converter(plan.clone(), self, &DeduplicatingProtoConverter::default())?)
    }

    pub fn decode(&self, bytes: &[u8], task: &TaskContext) -> Result<Plan> {
        Ok(physical_plan_from_bytes_with_proto_converter(bytes, task, self, &DeduplicatingProtoConverter::default())?)
    }

    /// Those of the plans so far.
    pub fn take_functions(&self) -> Functions {
        std::mem::take(&mut self.functions.lock())
    }
}

/// The composed codec would ask only its first part about functions.
impl PhysicalExtensionCodec for Rehearsal {
    fn try_encode(
        &self,
        plan: Plan,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        self.nodes.try_encode(plan, out, converter)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Plan],
        task: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Plan> {
        self.nodes.try_decode(bytes, inputs, task, converter)
    }

    fn try_encode_udf(&self, function: &ScalarUDF, _: &mut Vec<u8>) -> PlanResult<()> {
        Ok(self.functions.lock().add_scalar(function)?)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, _: &mut Vec<u8>) -> PlanResult<()> {
        Ok(self.functions.lock().add_aggregate(function)?)
    }

    fn try_encode_higher_order_function(&self, function: &HigherOrderUDF, _: &mut Vec<u8>) -> PlanResult<()> {
        Ok(self.functions.lock().add_with_lambda(function)?)
    }
}

//! Our physical operators. Each is a plain description of its work, and this makes it a plan node.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, execute_stream,
};
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;

use crate::error::{Error, Result};

pub(crate) type Plan = Arc<dyn ExecutionPlan>;
pub(crate) type Planning<'a> = BoxFuture<'a, Result<Plan, DataFusionError>>;
pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Displays as its details in EXPLAIN.
pub(crate) trait Operator: fmt::Debug + fmt::Display + Send + Sync + Sized + 'static {
    fn name(&self) -> &str;

    /// A lane is what DataFusion calls a partition, a word that tables have taken.
    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches>;

    /// A guess, by which joins are ordered.
    fn estimated_rows(&self) -> Option<usize> {
        None
    }

    /// Scans with as many lanes as this one, which together read what it does. None if it is no scan.
    fn divide(&self, _parts: usize) -> Option<Vec<Self>> {
        None
    }

    fn into_plan(self, inputs: Vec<Plan>, schema: SchemaRef, lanes: usize) -> Plan {
        Arc::new(self).into_shared_plan(inputs, schema, lanes)
    }

    fn into_shared_plan(self: Arc<Self>, inputs: Vec<Plan>, schema: SchemaRef, lanes: usize) -> Plan {
        let (columns, lanes) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(lanes));
        let properties = Arc::new(PlanProperties::new(columns, lanes, EmissionType::Both, Boundedness::Bounded));
        Arc::new(OperatorExec { operator: self, inputs, properties })
    }
}

/// What an operator runs with.
pub(crate) struct Call {
    pub inputs: Vec<Plan>,
    /// Of its own output.
    pub schema: SchemaRef,
    pub task: Arc<TaskContext>,
}

/// For an operator that hands on its input's batches as they are, so that their order and lanes still hold.
pub(crate) fn pass_through(operator: impl Operator, input: Plan) -> Plan {
    Arc::new(OperatorExec { operator: Arc::new(operator), properties: input.properties().clone(), inputs: vec![input] })
}

pub(crate) fn operator_of<O: Operator>(plan: &Plan) -> Option<Arc<O>> {
    plan.downcast_ref::<OperatorExec<O>>().map(|node| node.operator.clone())
}

#[derive(Debug)]
struct OperatorExec<O> {
    operator: Arc<O>,
    inputs: Vec<Plan>,
    properties: Arc<PlanProperties>,
}

impl<O: Operator> DisplayAs for OperatorExec<O> {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.operator.name(), self.operator)
    }
}

impl<O: Operator> ExecutionPlan for OperatorExec<O> {
    fn name(&self) -> &str {
        self.operator.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion, DataFusionError>,
    ) -> Result<TreeNodeRecursion, DataFusionError> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> Result<Plan, DataFusionError> {
        Ok(Arc::new(Self { operator: self.operator.clone(), inputs, properties: self.properties.clone() }))
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>, DataFusionError> {
        let num_rows = self.operator.estimated_rows().map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema()) }))
    }

    fn execute(&self, lane: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream, DataFusionError> {
        let batches =
            self.operator.clone().execute(lane, Call { inputs: self.inputs.clone(), schema: self.schema(), task })?;
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.err_into())))
    }
}

pub(crate) fn execute(plan: &Plan, lane: usize, task: Arc<TaskContext>) -> Result<Batches> {
    Ok(Box::pin(plan.execute(lane, task)?.err_into()))
}

/// Every lane at once.
pub(crate) fn execute_all(plan: &Plan, task: Arc<TaskContext>) -> Result<Batches> {
    Ok(Box::pin(execute_stream(plan.clone(), task)?.err_into()))
}

/// The same task, with another handle for its operators.
pub(crate) fn with_handle<T: Send + Sync + 'static>(task: &TaskContext, handle: Arc<T>) -> Arc<TaskContext> {
    Arc::new(bare_task(task.session_config().clone().with_extension(handle), task.runtime_env()))
}

/// It has no functions, since a plan holds those that it calls.
pub(crate) fn bare_task(config: SessionConfig, runtime: Arc<RuntimeEnv>) -> TaskContext {
    let (scalar, higher_order, aggregate, window) = Default::default();
    TaskContext::new(None, String::new(), config, scalar, higher_order, aggregate, window, runtime)
}

/// Live handles reach an operator through its task, so that its description holds none.
pub(crate) fn handle<T: Send + Sync + 'static>(task: &TaskContext) -> Result<Arc<T>> {
    let missing = || Error::internal(format!("a task has no {}", std::any::type_name::<T>()));
    task.session_config().get_extension().ok_or_else(missing)
}

/// Implements `TableProvider::scan` by an inherent method that returns `Planning`.
///
/// Under the bounds that `async_trait` adds, the compiler proves anew in each method that
/// DataFusion's expression types are `Send`, which costs seconds of every build.
macro_rules! scan_with {
    ($method:ident) => {
        fn scan<'a: 'all, 'b: 'all, 'c: 'all, 'd: 'all, 'all>(
            &'a self,
            state: &'b dyn datafusion::catalog::Session,
            projection: Option<&'c Vec<usize>>,
            filters: &'d [datafusion::logical_expr::Expr],
            limit: Option<usize>,
        ) -> $crate::operator::Planning<'all> {
            self.$method(state, projection, filters, limit)
        }
    };
}
pub(crate) use scan_with;

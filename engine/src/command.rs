//! Statements of our own as DataFusion plans. Planning one has no effect, so EXPLAIN can show it.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore};
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};

use crate::engine::Core;
use crate::error::Result;
use crate::operator::{Batches, Call, Operator, Plan, Planning, handle};
use crate::table::WantsSamples;

/// Written out because `async_trait` is slow to compile here; `scan_with!` gives the reason.
pub(crate) type Running<'a> = BoxFuture<'a, Result<Option<RecordBatch>>>;

/// Displays as its details in EXPLAIN, so it must show no secret.
pub(crate) trait Command: fmt::Debug + fmt::Display + Send + Sync {
    fn name(&self) -> &'static str;

    /// Without columns, the statement answers with a plain OK.
    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::empty())
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a>;
}

pub(crate) fn plan(command: impl Command + 'static) -> Result<LogicalPlan> {
    let schema = Arc::new(DFSchema::try_from(command.schema())?);
    Ok(LogicalPlan::Extension(Extension { node: Arc::new(CommandNode { command: Arc::new(command), schema }) }))
}

#[derive(Clone, Debug)]
struct CommandNode {
    command: Arc<dyn Command>,
    schema: DFSchemaRef,
}

impl UserDefinedLogicalNodeCore for CommandNode {
    fn name(&self) -> &str {
        self.command.name()
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.command.name(), self.command)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, _: Vec<LogicalPlan>) -> Result<Self, DataFusionError> {
        Ok(self.clone())
    }
}

/// A command has effects, so it equals only itself.
impl PartialEq for CommandNode {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.command, &other.command)
    }
}

impl Eq for CommandNode {}

impl PartialOrd for CommandNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for CommandNode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.command.name().hash(state);
    }
}

#[derive(Debug)]
struct RunCommand {
    name: String,
    command: Arc<dyn Command>,
}

impl fmt::Display for RunCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.command, f)
    }
}

impl Operator for RunCommand {
    fn name(&self) -> &str {
        &self.name
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        let core = handle::<Core>(&call.task)?;
        Ok(stream::once(async move { self.command.run(&core).await }).try_filter_map(async |rows| Ok(rows)).boxed())
    }
}

#[derive(Debug)]
pub(crate) struct CommandPlanner;

impl CommandPlanner {
    fn plan<'a>(plan: &'a LogicalPlan, session: &'a dyn Session) -> Planning<'a> {
        Box::pin(async move {
            let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)]);
            match sampling(plan, session)? {
                Some(state) => planner.create_physical_plan(plan, &state).await,
                None => planner.create_physical_plan(plan, session).await,
            }
        })
    }

    fn plan_node(node: &dyn UserDefinedLogicalNode) -> Option<Plan> {
        node.as_any().downcast_ref().map(|CommandNode { command, .. }| {
            let operator = RunCommand { name: format!("{}Exec", command.name()), command: command.clone() };
            operator.into_plan(Vec::new(), command.schema(), 1)
        })
    }
}

/// The session with scans that take samples, if the plan has a join to order by them.
fn sampling(plan: &LogicalPlan, session: &dyn Session) -> Result<Option<SessionState>, DataFusionError> {
    let stop_at_join = |node: &LogicalPlan| match node {
        LogicalPlan::Join(_) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    };
    let has_join = plan.apply_with_subqueries(stop_at_join)? == TreeNodeRecursion::Stop;
    let mut state = session.as_any().downcast_ref::<SessionState>().filter(|_| has_join).cloned();
    state.iter_mut().for_each(|state| state.config_mut().set_extension(Arc::new(WantsSamples)));
    Ok(state)
}

impl QueryPlanner for CommandPlanner {
    fn create_physical_plan<'a: 'all, 'b: 'all, 'c: 'all, 'all>(
        &'a self,
        plan: &'b LogicalPlan,
        session: &'c dyn Session,
    ) -> Planning<'all> {
        Self::plan(plan, session)
    }
}

#[async_trait::async_trait]
impl ExtensionPlanner for CommandPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        _: &[Plan],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Plan>, DataFusionError> {
        Ok(Self::plan_node(node))
    }
}

//! Cuts a query's plan into stages, each of which runs as one or more tasks.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result as PlanResult;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::{ExecutionPlanProperties, displayable};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse as TaskCount, DistributedExec, DistributedExt,
    DistributedLeafExec, NetworkBoundaryExt, RouteTasksEvent, RouteTasksEventResponse, ScaleUpLeafNodeEvent,
    ScaleUpLeafNodeEventResponse, SessionStateBuilderExt, WorkerResolver,
};
use futures::future;
use url::Url;

use super::briefing::Briefing;
use super::codec::{Codec, Rehearsal, portable};
use super::guard::guarded;
use super::{Backend, Cluster};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::operator::{Plan, Planning, bare_task};
use crate::optimizer;
use crate::portable::LargeScans;
use crate::table::{ScanExec, ScanNotes};
use crate::zone::Zone;

pub(crate) type Finish<'a> = &'a (dyn Fn(Plan) -> Plan + Sync);

pub(super) struct Staging<'a> {
    pub query: &'a LogicalPlan,
    pub state: &'a SessionState,
    pub core: &'a Core,
    pub workers: &'a [Arc<Backend>],
    /// Whether workers send back what each operator did.
    pub measures: bool,
}

/// A stage of one task would stay on the coordinator, so a lone worker gets two.
pub(super) fn max_tasks(workers: &[Arc<Backend>]) -> usize {
    workers.len().max(2)
}

impl Staging<'_> {
    /// The plan, and `task` with what it needs to run. An error is a reason to do without workers.
    pub async fn stages(&self, finish: Finish<'_>, task: &TaskContext) -> Result<(Plan, Arc<TaskContext>)> {
        let cluster = self.core.cluster.as_ref().filter(|_| !self.workers.is_empty());
        let cluster = cluster.ok_or_else(|| Error::unsupported("no worker is alive"))?;
        check_subqueries(self.query)?;
        let min_rows = self.core.settings.get().min_rows_to_distribute;
        let whole = finish(self.plan_whole(min_rows).await?);

        let config = self.configure(task.session_config().clone(), cluster, min_rows)?;
        let builder = SessionStateBuilder::new().with_config(config).with_query_planner(Arc::new(Ready(whole)));
        let cutter = builder.with_distributed_planner().build();
        let plan = cutter.query_planner().create_physical_plan(self.query, &cutter).await?;
        if !plan.is::<DistributedExec>() {
            return Err(Error::unsupported("no part of it can be divided"));
        }
        let plan = guard_stages(optimizer::yield_at_joins(plan)?)?;
        let briefing = self.rehearse(&plan, cluster, task)?;
        let config = cutter.config().clone().with_distributed_passthrough_headers(briefing.headers()?)?;
        Ok((plan, Arc::new(bare_task(config, task.runtime_env()))))
    }

    async fn plan_whole(&self, min_rows: u64) -> Result<Plan> {
        // Only with several lanes does a plan gather its rows wherever it needs them in one place.
        let lanes = self.workers.iter().map(|worker| worker.size().0).min().unwrap_or(0).max(2);
        let mut config =
            self.state.config().clone().with_target_partitions(lanes).with_extension(Arc::new(LargeScans { min_rows }));
        // The plan for one machine has made its notes.
        config.set_extension(Arc::new(ScanNotes::default()));
        // Their values could not reach other stages, so they become joins.
        config.options_mut().optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        let builder = SessionStateBuilder::new_from_existing(self.state.clone()).with_config(config);
        let mut state = builder
            .with_physical_optimizer_rules(optimizer::rules_for_cluster(lanes * max_tasks(self.workers)))
            .build();
        state.mark_start_execution();
        Ok(state.create_physical_plan(self.query).await?)
    }

    fn configure(&self, config: SessionConfig, cluster: &Cluster, min_rows: u64) -> Result<SessionConfig> {
        let (urls, max_tasks): (Vec<_>, _) =
            (self.workers.iter().map(|it| it.url.clone()).collect(), max_tasks(self.workers));
        let count = move |event: DesiredTaskCountEvent| task_count(event.plan, min_rows, max_tasks).map(Ok);
        // The same part of a table then goes to the same worker, which has it cached.
        let in_order = urls.clone();
        let route = move |event: RouteTasksEvent| {
            (event.task_count == in_order.len()).then(|| Ok(RouteTasksEventResponse::new(in_order.clone())))
        };
        Ok(config
            .with_create_default_catalog_and_schema(false)
            .with_distributed_worker_resolver(Urls(urls))
            .with_distributed_channel_resolver(cluster.dialer.clone())
            .with_distributed_user_codec(Codec::default())
            .with_distributed_desired_task_count_handler(count)
            .with_distributed_scale_up_leaf_node_handler(divide)
            .with_distributed_route_tasks_handler(route)
            .with_distributed_max_tasks_per_stage(max_tasks)?
            .with_distributed_metrics_collection(self.measures)?)
    }

    /// Fails unless every stage would reach a worker as it is here.
    fn rehearse(&self, plan: &Plan, cluster: &Cluster, task: &TaskContext) -> Result<Briefing> {
        let (rehearsal, mut stages) = (Rehearsal::new(), Vec::new());
        plan.apply(|node| {
            if !node.is_network_boundary() {
                return Ok(TreeNodeRecursion::Continue);
            }
            let of_first_task = node.children()[0].clone().transform_up(|node| {
                let part = node.downcast_ref::<DistributedLeafExec>().map(|leaf| leaf.variants()[0].clone());
                Ok(part.map_or(Transformed::no(node), Transformed::yes))
            })?;
            stages.push((rehearsal.encode(&of_first_task.data)?, of_first_task.data));
            Ok(TreeNodeRecursion::Jump)
        })?;
        let zone = Zone::of(self.state.config_options())?;
        let briefing = Briefing { home: cluster.home.clone(), zone, functions: rehearsal.take_functions() };
        let machine = (self.core.machine.clone(), task.runtime_env());
        let on_worker = briefing.state(SessionConfig::new(), machine, &cluster.dialer)?.task_ctx();
        for (bytes, stage) in stages {
            check_same(&stage, &rehearsal.decode(&bytes, &on_worker)?)?;
        }
        Ok(briefing)
    }
}

/// datafusion-proto leaves out a few settings of a few nodes, without a word.
fn check_same(sent: &Plan, arrived: &Plan) -> Result<()> {
    let shown = |plan: &Plan| displayable(plan.as_ref()).one_line().to_string();
    if !sent.is_network_boundary() && shown(sent) != shown(arrived) {
        return Err(Error::unsupported(format!("its {} cannot be sent to a worker", sent.name())));
    }
    sent.children().into_iter().zip(arrived.children()).try_for_each(|(sent, arrived)| check_same(sent, arrived))
}

/// As a join, a subquery with several rows would multiply the result where it should fail.
fn check_subqueries(query: &LogicalPlan) -> Result<()> {
    let may_have_several = |expr: &Expr| match expr {
        Expr::ScalarSubquery(it) => {
            Ok(it.outer_ref_columns.is_empty() && it.subquery.max_rows().is_none_or(|rows| rows > 1))
        }
        _ => Ok(false),
    };
    query.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| match expr.exists(may_have_several)? {
            true => Err(Error::unsupported("a scalar subquery may have several rows; give it LIMIT 1").into()),
            false => Ok(TreeNodeRecursion::Continue),
        })
    })?;
    Ok(())
}

/// None unless it is a scan that can be divided.
pub(super) fn rows_of_scan(plan: &Plan) -> Option<u64> {
    if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return Some(scan.rows_before_tests());
    }
    portable(plan.name()).ok().filter(|_| plan.children().is_empty())?;
    let statistics = StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new()).ok()?;
    statistics.num_rows.get_value().map(|&rows| rows as u64)
}

fn task_count(plan: &Plan, min_rows: u64, max_tasks: usize) -> Option<TaskCount> {
    if plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>() {
        return Some(TaskCount::maximum(1));
    }
    let rows = rows_of_scan(plan).filter(|_| plan.output_partitioning().partition_count() > 1)?;
    Some(TaskCount::desired((2 * rows).checked_div(min_rows).map_or(max_tasks, |tasks| tasks.max(1) as usize)))
}

fn divide(event: ScaleUpLeafNodeEvent) -> Option<PlanResult<ScaleUpLeafNodeEventResponse>> {
    let (plan, tasks) = (Some(event.plan).filter(|_| event.task_count > 1)?, event.task_count);
    let parts = match plan.downcast_ref::<ScanExec>() {
        Some(scan) => scan.divide(tasks).into_iter().map(|part| Arc::new(part) as Plan).collect(),
        None => (portable(plan.name()).ok()?.divide)(plan, tasks)?,
    };
    Some(
        DistributedLeafExec::try_new(plan.clone(), parts).map(|leaf| ScaleUpLeafNodeEventResponse::new(Arc::new(leaf))),
    )
}

fn guard_stages(plan: Plan) -> PlanResult<Plan> {
    let guard = |stage: Plan| match stage.is::<RepartitionExec>() || stage.is::<BroadcastExec>() {
        // A worker replaces these two at the top of a task.
        true => stage.map_children(|input| Ok(Transformed::yes(guarded(input)))),
        false => Ok(Transformed::yes(guarded(stage))),
    };
    let step =
        |node: Plan| if node.is_network_boundary() { node.map_children(guard) } else { Ok(Transformed::no(node)) };
    Ok(plan.transform_up(step)?.data)
}

/// datafusion-distributed cuts only what a planner has just made.
#[derive(Debug)]
struct Ready(Plan);

impl QueryPlanner for Ready {
    fn create_physical_plan<'a: 'all, 'b: 'all, 'c: 'all, 'all>(
        &'a self,
        _: &'b LogicalPlan,
        _: &'c dyn Session,
    ) -> Planning<'all> {
        Box::pin(future::ok(self.0.clone()))
    }
}

struct Urls(Vec<Url>);

impl WorkerResolver for Urls {
    fn get_urls(&self) -> PlanResult<Vec<Url>> {
        Ok(self.0.clone())
    }
}

//! A query that is large enough for workers. It is planned anew for each try, since a plan runs only once and the
//! workers may have changed.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion_distributed::{DistributedMetricsFormat, display_plan_ascii, rewrite_distributed_plan_with_metrics};
use futures::{StreamExt, TryStreamExt, future, stream};
use tokio::time::timeout;

use super::stages::{Finish, Staging};
use super::{Backend, Run, Tries, live_workers};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::memory::Thrift;
use crate::operator::{Batches, Call, Operator, Plan, execute_all};
use crate::table::ScanExec;

const WAIT_FOR_MEASUREMENTS: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Spread {
    query: LogicalPlan,
    state: Arc<SessionState>,
    core: Arc<Core>,
}

impl Spread {
    /// `alone` is the query's plan for one machine. None if that is the one to run.
    pub async fn of(query: &LogicalPlan, alone: &Plan, state: &SessionState, core: &Arc<Core>) -> Result<Option<Self>> {
        if live_workers(core).is_empty() || state.config().get_extension::<Thrift>().is_some() {
            return Ok(None);
        }
        let (min_rows, mut nodes) = (core.settings.get().min_rows_to_distribute, vec![alone]);
        while let Some(node) = nodes.pop() {
            let is_large = match node.downcast_ref::<ScanExec>() {
                Some(scan) => scan.rows_before_tests() >= min_rows && scan.rows_to_read().await? >= min_rows,
                None => super::stages::rows_of_scan(node).is_some_and(|rows| rows >= min_rows),
            };
            if is_large {
                return Ok(Some(Self { query: query.clone(), state: Arc::new(state.clone()), core: core.clone() }));
            }
            nodes.extend(node.children());
        }
        Ok(None)
    }

    /// Yields the query's rows, and starts over if a worker is lost before the first.
    pub fn into_plan(self, schema: SchemaRef) -> Plan {
        Operator::into_plan(self, Vec::new(), schema, 1)
    }

    /// `finish` puts operators of the caller's above the query's.
    pub async fn start(&self, tries: Tries, finish: Finish<'_>, task: &Arc<TaskContext>) -> Result<Run> {
        let workers = tries.workers(&self.core);
        if !workers.is_empty() {
            match self.staging(&workers, false).stages(finish, task).await {
                Ok((plan, task)) => return Ok(Run { batches: execute_all(&plan, task)?, workers }),
                Err(reason) => tracing::debug!(kind = ?reason.kind(), "a query stays on the coordinator"),
            }
        }
        Run::on(None, finish(self.state.create_physical_plan(&self.query).await?), &self.core, task)
    }

    pub async fn explain(&self, finish: Finish<'_>) -> Result<String> {
        Ok(match self.staging(&live_workers(&self.core), false).stages(finish, &self.state.task_ctx()).await {
            Ok((plan, _)) => display_plan_ascii(plan.as_ref(), false),
            Err(reason) => format!("None, so it runs on the coordinator: {reason}"),
        })
    }

    /// Runs the query, and shows its stages with what they did. None if it has no stages.
    pub async fn analyze(&self) -> Result<Option<String>> {
        let (workers, task) = (live_workers(&self.core), self.state.task_ctx());
        let Ok((plan, task)) = self.staging(&workers, true).stages(&|rows| rows, &task).await else { return Ok(None) };
        execute_all(&plan, task)?.try_for_each(async |_| Ok(())).await?;
        // A task that was never started, or whose worker has gone, sends none.
        let measuring = rewrite_distributed_plan_with_metrics(plan.clone(), DistributedMetricsFormat::Aggregated);
        let measured = timeout(WAIT_FOR_MEASUREMENTS, measuring).await.unwrap_or(Ok(plan))?;
        Ok(Some(display_plan_ascii(measured.as_ref(), true)))
    }

    fn staging<'a>(&'a self, workers: &'a [Arc<Backend>], measures: bool) -> Staging<'a> {
        Staging { query: &self.query, state: &self.state, core: &self.core, workers, measures }
    }

    async fn rows(&self, task: &Arc<TaskContext>) -> Result<Batches> {
        let mut tries = Tries::default();
        loop {
            let Run { batches, workers } = self.start(tries, &|rows| rows, task).await?;
            let mut batches = batches.try_filter(|batch: &RecordBatch| future::ready(batch.num_rows() > 0)).fuse();
            match batches.try_next().await {
                Ok(first) => return Ok(stream::iter(first).map(Ok::<_, Error>).chain(batches).boxed()),
                Err(error) => {
                    drop(batches);
                    tries = tries.after(error, &workers, &self.core).await?;
                }
            }
        }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("on workers")
    }
}

impl fmt::Debug for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spread").finish_non_exhaustive()
    }
}

impl Operator for Spread {
    fn name(&self) -> &str {
        "StagesExec"
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        Ok(stream::once(async move { self.rows(&call.task).await }).try_flatten().fuse().boxed())
    }
}

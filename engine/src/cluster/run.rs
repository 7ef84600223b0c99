//! One try at some work, on workers or on the coordinator, and where the next one goes if it fails.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    DistributedExt, DistributedTaskContext, ExecuteTaskRequest, MaybeEncoded, ProducerHead, SetPlanRequest, TaskKey,
    WorkerChannel,
};
use futures::future::join_all;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use wharf_catalog::BackendId;

use super::briefing::Briefing;
use super::codec::Codec;
use super::guard::guarded;
use super::{Backend, Cluster, live_workers};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::{Batches, Plan, bare_task, execute_all};
use crate::portable::{message_batch, messages};
use crate::zone::Zone;

/// After so many tries that each lost a worker, the coordinator does the work.
const MAX_LOSSES: usize = 3;
const REPORT_INTERVAL: Duration = Duration::from_millis(500);

/// Dropping it stops the work, wherever that is.
pub(crate) struct Run {
    pub(super) batches: Batches,
    /// None if the coordinator does the work.
    pub workers: Vec<Arc<Backend>>,
}

impl Run {
    /// The plan has one lane, and calls no function by name.
    pub fn on(worker: Option<Arc<Backend>>, plan: Plan, core: &Core, task: &Arc<TaskContext>) -> Result<Self> {
        let batches = match worker.as_ref().zip(core.cluster.as_ref()) {
            Some((worker, cluster)) => on_worker(worker, plan, cluster, task)?,
            None => execute_all(&plan, task.clone())?,
        };
        Ok(Self { batches, workers: Vec::from_iter(worker) })
    }

    pub fn backends(&self) -> Vec<BackendId> {
        if self.workers.is_empty() {
            vec![BackendId::COORDINATOR]
        } else {
            self.workers.iter().map(|it| it.id).collect()
        }
    }

    pub fn max_tasks(&self) -> usize {
        super::stages::max_tasks(&self.workers)
    }

    /// What each task has to [`report`] at its end, in their order. `note` hears of each one's progress.
    pub async fn outcomes<O, P>(self, mut note: impl FnMut(usize, P)) -> Result<Vec<O>>
    where
        O: DeserializeOwned + Send + 'static,
        P: DeserializeOwned + Send + 'static,
    {
        let (mut reports, mut outcomes) = (messages::<(Task, Report<O, P>)>(self.batches), Vec::new());
        while let Some((task, report)) = reports.try_next().await? {
            match report {
                Report::Progress(progress) => note(task.number, progress),
                Report::End(outcome) => outcomes.push((task, outcome)),
            }
        }
        if outcomes.first().is_none_or(|(task, _)| task.count != outcomes.len()) {
            return Err(Error::new(ErrorKind::WorkerLost, "a worker stopped before it had reported"));
        }
        outcomes.sort_by_key(|(task, _)| task.number);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }
}

pub(super) fn on_worker(worker: &Backend, plan: Plan, cluster: &Cluster, task: &Arc<TaskContext>) -> Result<Batches> {
    let (mut link, config) = (cluster.dialer.link(&worker.url)?, task.session_config().clone());
    let briefing =
        Briefing { home: cluster.home.clone(), zone: Zone::of(config.options())?, functions: Default::default() };
    let config =
        config.with_distributed_user_codec(Codec::default()).with_distributed_channel_resolver(cluster.dialer.clone());
    let (headers, task) = (briefing.headers()?, Arc::new(bare_task(config, task.runtime_env())));
    let task_key = TaskKey { query_id: uuid::Uuid::new_v4(), stage_id: 1, task_number: 0 };
    let plan = SetPlanRequest {
        task_key,
        task_count: 1,
        plan: MaybeEncoded::Decoded(guarded(plan)),
        work_unit_feed_declarations: Vec::new(),
        target_worker_url: worker.url.clone(),
        query_start_time_ns: 0,
    };
    let start = async move {
        // The worker keeps the plan for as long as this call's request lasts.
        let (ended, metrics) = (CancellationToken::new(), ExecutionPlanMetricsSet::new());
        let request = ended.clone().cancelled_owned().into_stream().filter_map(async |()| None).boxed();
        let ending = ended.drop_guard();
        let replies = link.coordinator_channel(headers, plan, request, metrics.clone(), &task).await?;
        let lane = ExecuteTaskRequest {
            task_key,
            target_partition_start: 0,
            target_partition_end: 1,
            producer_head: ProducerHead::None,
        };
        let lanes = link.execute_task(Default::default(), lane, metrics, &task).await?;
        let call = (ending, replies);
        Ok::<_, Error>(stream::iter(lanes).flatten().err_into::<Error>().inspect(move |_| _ = &call))
    };
    Ok(stream::once(start).try_flatten().boxed())
}

/// One of those that run the same stage.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Task {
    pub number: usize,
    count: usize,
}

impl Task {
    pub fn of(context: &Arc<TaskContext>) -> Self {
        let task = DistributedTaskContext::from_ctx(context);
        Self { number: task.task_index, count: task.task_count }
    }
}

#[derive(Serialize, Deserialize)]
enum Report<O, P> {
    Progress(P),
    End(O),
}

/// Does the work, and yields its progress now and then and its outcome at the end.
pub(crate) fn report<O: Serialize + Send, P: Serialize + Send>(
    task: Task,
    work: impl Future<Output = Result<O>> + Send + 'static,
    progress: impl Fn() -> P + Clone + Send + 'static,
) -> Batches {
    let next = move |work: Option<_>| {
        let progress = progress.clone();
        async move {
            let Some(mut work) = work else { return Ok(None) };
            let (report, work) = match tokio::time::timeout(REPORT_INTERVAL, &mut work).await {
                Ok(outcome) => (Report::End(outcome?), None),
                Err(_) => (Report::<O, P>::Progress(progress()), Some(work)),
            };
            Ok(Some((message_batch(&[(task, report)])?, work)))
        }
    };
    stream::try_unfold(Some(Box::pin(work)), next).boxed()
}

/// How some work has fared so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tries {
    losses: usize,
    needs_coordinator: bool,
}

impl Tries {
    /// Those for the next try. None leaves it to the coordinator.
    pub fn workers(self, core: &Core) -> Vec<Arc<Backend>> {
        if self.needs_coordinator || self.losses >= MAX_LOSSES { Vec::new() } else { live_workers(core) }
    }

    /// Gives the error back if another try could not mend it.
    pub async fn after(self, error: Error, workers: &[Arc<Backend>], core: &Core) -> Result<Self> {
        // A worker may not see a file or a store that the coordinator does.
        if workers.is_empty() || !matches!(error.kind(), ErrorKind::WorkerLost | ErrorKind::Source | ErrorKind::Storage)
        {
            return Err(error);
        }
        join_all(workers.iter().map(|worker| worker.probe(true, core))).await;
        let is_loss = error.kind() == ErrorKind::WorkerLost || workers.iter().any(|worker| !worker.is_alive());
        // Its text has not yet been cleared of keys.
        tracing::warn!(kind = ?error.kind(), on = if is_loss { "other workers" } else { "the coordinator" }, "trying some work again");
        Ok(Self { losses: self.losses + usize::from(is_loss), needs_coordinator: !is_loss })
    }
}

/// Cuts lanes into runs that each fit one machine, such that all are about as busy. No worker means the coordinator.
pub(crate) fn deal(
    lanes: Range<usize>,
    workers: &[Arc<Backend>],
    room_on: impl Fn(Option<&Backend>) -> usize,
) -> Vec<(Range<usize>, Option<Arc<Backend>>)> {
    let machines = if workers.is_empty() { vec![None] } else { workers.iter().cloned().map(Some).collect() };
    let busy = |worker: &Option<Arc<Backend>>| worker.as_ref().map_or(0, |it| it.busy_lanes.load(Ordering::Relaxed));
    let loads: Vec<_> = machines.iter().map(|worker| (busy(worker), room_on(worker.as_deref()))).collect();
    let (mut runs, mut start) = (Vec::new(), lanes.start);
    for ((worker, count), (_, room)) in machines.into_iter().zip(apportion(lanes.len(), &loads)).zip(loads) {
        let end = start + count;
        runs.extend((start..end).step_by(room).map(|first| (first..end.min(first + room), worker.clone())));
        start = end;
    }
    runs
}

/// Each machine comes with the lanes that it has, and those that it has room for.
fn apportion(lanes: usize, machines: &[(usize, usize)]) -> Vec<usize> {
    let mut counts = vec![0; machines.len()];
    for _ in 0..lanes {
        let fullness = |at: usize| (machines[at].0 + counts[at] + 1) as f64 / machines[at].1 as f64;
        if let Some(emptiest) = (0..machines.len()).min_by(|&a, &b| fullness(a).total_cmp(&fullness(b))) {
            counts[emptiest] += 1;
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_go_where_there_is_room() {
        assert_eq!(apportion(10, &[(0, 2), (0, 8)]), [2, 8]);
        assert_eq!(apportion(2, &[(0, 4), (0, 4), (0, 4)]), [1, 1, 0]);
        assert_eq!(apportion(3, &[(4, 4), (0, 4)]), [0, 3]);
        let alone: Vec<_> = deal(3..8, &[], |_| 2).into_iter().map(|(lanes, _)| lanes).collect();
        assert_eq!(alone, [3..5, 5..7, 7..8]);
    }
}

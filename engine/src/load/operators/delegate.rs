//! Has workers write a load's files, and has a share written again if its worker is lost.
//!
//! Each try writes under a transaction of its own. The files and the receipt of a try count only once it has
//! ended well, so no row is lost or doubled. The one input of these operators is what a single machine
//! would run, and is there only to be shown.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use datafusion::execution::TaskContext;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use futures::future::{BoxFuture, try_join_all};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;
use wharf_catalog::{BackendId, Transaction};

use super::share::{Outcome, Share};
use super::{LaneContext, LoadContext, TableWrite, convert};
use crate::cluster::{self, Backend, Run, Spread, Tries};
use crate::error::Result;
use crate::load::mapping::Mapping;
use crate::load::numbering::is_numbered;
use crate::load::options::JobOptions;
use crate::load::plan::{Reads, lanes_on};
use crate::operator::{Batches, Call, Operator, Plan, handle};
use crate::portable::message_schema;

const NAME: &str = "DelegateExec";

/// For LOAD LABEL. A share is a run of lanes.
#[derive(Debug)]
pub(in crate::load) struct DelegateFiles {
    reads: Reads,
    options: JobOptions,
    /// A machine works on one of the load's shares at a time.
    turns: Mutex<HashMap<BackendId, Arc<AsyncMutex<()>>>>,
}

impl DelegateFiles {
    pub fn plan(reads: Reads, options: JobOptions) -> Plan {
        let shown = reads.writes(0..1, &options);
        Self { reads, options, turns: Mutex::default() }.into_plan(vec![shown], message_schema(), 1)
    }

    fn run_lanes<'a>(
        &'a self,
        lanes: Range<usize>,
        tries: Tries,
        task: &'a Arc<TaskContext>,
    ) -> BoxFuture<'a, Result<()>> {
        let run = async move {
            let core = &handle::<LoadContext>(task)?.core;
            let settings = core.settings.get();
            let room = |worker: Option<&Backend>| lanes_on(worker, &core.machine, &self.options, &settings);
            let run = |(lanes, worker): (Range<usize>, Option<Arc<Backend>>)| async move {
                let Err(error) = self.run_share(lanes.clone(), worker.clone(), task).await else { return Ok(()) };
                self.run_lanes(lanes, tries.after(error, worker.as_slice(), core).await?, task).await
            };
            try_join_all(cluster::deal(lanes, &tries.workers(core), room).into_iter().map(run)).await.map(drop)
        };
        run.boxed()
    }

    async fn run_share(
        &self,
        lanes: Range<usize>,
        worker: Option<Arc<Backend>>,
        task: &Arc<TaskContext>,
    ) -> Result<()> {
        let (context, _busy) = (handle::<LoadContext>(task)?, worker.as_ref().map(|worker| worker.occupy(lanes.len())));
        let turn =
            self.turns.lock().entry(worker.as_ref().map_or(BackendId::COORDINATOR, |it| it.id)).or_default().clone();
        let _turn = turn.lock().await;
        let start = async |transaction| {
            let share = Share {
                transaction,
                access: context.remote.as_ref().map(|remote| remote.access()),
                rejected_samples: self.options.rejected_samples,
                lanes_before: lanes.start,
            };
            Run::on(worker, share.plan(self.reads.writes(lanes.clone(), &self.options)), &context.core, task)
        };
        try_once(start, task).await.1
    }
}

impl fmt::Display for DelegateFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a share of the files to each worker")
    }
}

impl Operator for DelegateFiles {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        Ok(without_rows(async move { self.run_lanes(0..self.reads.lanes, Tries::default(), &call.task).await }))
    }
}

/// For INSERT. Its stages exchange rows, so the loss of one worker repeats the work of all.
#[derive(Debug)]
pub(in crate::load) struct DelegateQuery {
    pub query: Spread,
    pub mapping: Arc<Mapping>,
    pub options: JobOptions,
}

impl DelegateQuery {
    pub fn plan(self: &Arc<Self>, shown: Plan) -> Plan {
        self.clone().into_shared_plan(vec![shown], message_schema(), 1)
    }

    pub async fn explain(&self) -> Result<String> {
        let transaction = Transaction { id: Default::default(), tables: Vec::new() };
        self.query.explain(&|rows| self.writing(rows, &transaction)).await
    }

    fn writing(&self, mut rows: Plan, transaction: &Transaction) -> Plan {
        if is_numbered(&self.mapping.target) {
            rows = Arc::new(CoalescePartitionsExec::new(rows));
        }
        let writes = TableWrite::plan(convert(rows, self.mapping.clone()), self.mapping.target.clone(), &self.options);
        let rejected_samples = self.options.rejected_samples;
        let share = Share { transaction: transaction.clone(), access: None, rejected_samples, lanes_before: 0 };
        Arc::new(CoalescePartitionsExec::new(share.plan(writes)))
    }

    async fn run(&self, task: &Arc<TaskContext>) -> Result<()> {
        let (context, mut tries) = (handle::<LoadContext>(task)?, Tries::default());
        loop {
            let start =
                async move |transaction| self.query.start(tries, &|rows| self.writing(rows, &transaction), task).await;
            match try_once(start, task).await {
                (workers, Err(error)) => tries = tries.after(error, &workers, &context.core).await?,
                (_, Ok(())) => return Ok(()),
            }
        }
    }
}

impl fmt::Display for DelegateQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("in stages")
    }
}

impl Operator for DelegateQuery {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        Ok(without_rows(async move { self.run(&call.task).await }))
    }
}

fn without_rows(work: impl Future<Output = Result<()>> + Send + 'static) -> Batches {
    stream::once(work).try_filter_map(async |()| Ok(None)).boxed()
}

/// Comes with the workers that took part.
async fn try_once<F>(start: impl FnOnce(Transaction) -> F, task: &TaskContext) -> (Vec<Arc<Backend>>, Result<()>)
where
    F: Future<Output = Result<Run>>,
{
    let mut workers = Vec::new();
    let attempt = async {
        let (context, lanes) = (handle::<LoadContext>(task)?, handle::<LaneContext>(task)?);
        let (core, job) = (&context.core, &context.job);
        let files = job.lend_files(core)?;
        let (id, run) = (files.transaction.id, start(files.transaction.clone()).await?);
        workers = run.workers.clone();
        let _at_work = job.note_backends(run.backends());
        let outcomes = run.outcomes(|task, progress| job.receipt.note_progress(id, task, progress)).await;
        job.receipt.forget_progress(id);
        let outcomes = outcomes.and_then(|outcomes| core.blocking(|| files.take_back()).map(|()| outcomes));
        for Outcome { files, receipt } in outcomes.inspect_err(|_| job.discard_files(&files))? {
            job.receipt.add(receipt);
            lanes.handed_over.lock().extend(files);
        }
        Ok(())
    };
    let outcome = attempt.await;
    (workers, outcome)
}

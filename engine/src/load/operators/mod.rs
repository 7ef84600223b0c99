//! The operators of a load:
//!
//! ```text
//! CommitExec                    one lane; judges the receipt; one catalog transaction
//!   CoalescePartitionsExec
//!     ChainExec                 table after table
//!       TableWriteExec          yields a description of each file that it wrote
//!         ChainExec             files that read alike, run after run
//!           ConvertExec
//!             FileScanExec      or BodyScanExec, or any query
//! ```
//!
//! Those below the commit hold only plain data, so they can be sent to workers. A `DelegateExec` then stands
//! between, and each worker runs its part beneath a `ShareExec`. What is live is in two contexts.

mod body;
mod chain;
mod commit;
mod convert;
mod delegate;
mod delete;
mod scan;
mod share;
mod write;

use std::sync::Arc;

use datafusion::execution::TaskContext;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;

pub(super) use self::body::BodyScan;
pub(super) use self::chain::chain;
pub(super) use self::commit::{CommitRules, Ending, commit, empty_change};
pub(super) use self::convert::convert;
pub(super) use self::delegate::{DelegateFiles, DelegateQuery};
pub(super) use self::delete::delete;
pub(super) use self::scan::{FileScan, Split};
pub(super) use self::write::TableWrite;
use self::write::Written;
use super::job::LiveJob;
use super::numbering::Numbering;
use super::receipt::Receipt;
use crate::engine::Core;
use crate::error::Result;
use crate::formats::SourceBatch;
use crate::operator::{Plan, execute};
use crate::portable::Portable;
use crate::remote::Remote;
use crate::table::{Machine, TableLock, TransactionFiles};

pub(crate) const PORTABLE: &[Portable] = &[
    Portable::of::<FileScan>(scan::NAME),
    Portable::of::<convert::Convert>(convert::NAME),
    Portable::of::<chain::Chain>(chain::NAME),
    Portable::of::<TableWrite>(write::NAME),
    Portable::of::<share::Share>(share::NAME),
];

/// One run of a plan for a job, on the server that keeps the catalog.
pub(super) struct LoadContext {
    pub core: Arc<Core>,
    pub job: Arc<LiveJob>,
    pub remote: Option<Arc<Remote>>,
    /// The rows of a request, until [`BodyScan`] takes them.
    pub body: Mutex<Option<BoxStream<'static, Result<SourceBatch>>>>,
    /// That of the one table, if the statement holds it from its start to its commit.
    pub lock: Mutex<Option<TableLock>>,
    /// The lanes that earlier runs for the same transaction have used.
    pub lanes_before: usize,
}

/// What the lanes on one machine share.
struct LaneContext {
    machine: Arc<Machine>,
    receipt: Arc<Receipt>,
    remote: Option<Arc<Remote>>,
    /// None in a dry run.
    files: Option<Arc<TransactionFiles>>,
    /// None on a worker.
    numbering: Option<Numbering>,
    /// The lanes that come earlier in the order of the source.
    lanes_before: usize,
    /// Shared by the lanes that have files left to read.
    readers: Arc<()>,
    /// What the commit gets besides the writer's output: inline rows, and the files of workers.
    handed_over: Mutex<Vec<Written>>,
}

impl LoadContext {
    pub fn new(core: &Arc<Core>, job: &Arc<LiveJob>, remote: Option<Arc<Remote>>) -> Self {
        let (body, lock) = Default::default();
        Self { core: core.clone(), job: job.clone(), remote, body, lock, lanes_before: 0 }
    }

    /// `base`, with the contexts for the operators to find.
    pub fn into_task(self, base: TaskContext) -> Arc<TaskContext> {
        let lanes = LaneContext {
            machine: self.core.machine.clone(),
            receipt: self.job.receipt.clone(),
            remote: self.remote.clone(),
            files: self.job.transaction().ok(),
            numbering: Some(Numbering { core: self.core.clone(), job: self.job.clone() }),
            lanes_before: self.lanes_before,
            readers: Arc::default(),
            handed_over: Mutex::default(),
        };
        let config = base.session_config().clone().with_extension(Arc::new(self)).with_extension(Arc::new(lanes));
        Arc::new(base.with_session_config(config))
    }

    /// Runs a plan that yields no rows, in the job's transaction.
    pub async fn run(self, plan: &Plan, base: TaskContext) -> Result<()> {
        execute(plan, 0, self.into_task(base))?.try_for_each(async |_| Ok(())).await
    }
}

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
//! They hold only plain data, so a plan can be sent elsewhere. What is live is in a [`LoadContext`].

mod body;
mod chain;
mod codec;
mod commit;
mod convert;
mod delete;
mod scan;
mod write;

use std::sync::Arc;

use datafusion::execution::TaskContext;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;

pub(super) use self::body::BodyScan;
pub(super) use self::chain::chain;
pub(super) use self::codec::round_trip;
pub(super) use self::commit::{CommitRules, Ending, commit, empty_change};
pub(super) use self::convert::convert;
pub(super) use self::delete::delete;
pub(super) use self::scan::{FileScan, Split};
pub(super) use self::write::TableWrite;
use self::write::Written;
use super::job::LiveJob;
use crate::engine::Core;
use crate::error::Result;
use crate::formats::SourceBatch;
use crate::operator::{Plan, execute};
use crate::remote::Remote;
use crate::table::TableLock;

/// One run of a plan for a job.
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
    /// Shared by the lanes that have files left to read.
    readers: Arc<()>,
    /// Inline rows are no description of a file, so they bypass the writer's output.
    inline: Mutex<Vec<Written>>,
}

impl LoadContext {
    pub fn new(core: &Arc<Core>, job: &Arc<LiveJob>, remote: Option<Arc<Remote>>) -> Self {
        let (body, lock, readers, inline) = Default::default();
        Self { core: core.clone(), job: job.clone(), remote, body, lock, lanes_before: 0, readers, inline }
    }

    /// `base`, with this context for the operators to find.
    pub fn into_task(self, base: TaskContext) -> Arc<TaskContext> {
        let config = base.session_config().clone().with_extension(Arc::new(self));
        Arc::new(base.with_session_config(config))
    }

    /// Runs a plan that yields no rows, in the job's transaction.
    pub async fn run(self, plan: &Plan, base: TaskContext) -> Result<()> {
        execute(plan, 0, self.into_task(base))?.try_for_each(async |_| Ok(())).await
    }
}

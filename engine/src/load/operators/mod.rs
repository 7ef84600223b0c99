//! The operators of a load:
//!
//! ```text
//! CommitExec                    one lane; judges the receipt; one catalog transaction
//!   CoalescePartitionsExec
//!     ChainExec                 table after table
//!       TableWriteExec          yields a description of each file that it wrote
//!         ChainExec             files that read alike, run after run
//!           ConvertExec
//!             FileScanExec      or any query
//! ```
//!
//! They hold only plain data, so a plan can be sent elsewhere. What is live is in a [`LoadContext`].

mod chain;
mod codec;
mod commit;
mod convert;
mod scan;
mod write;

use std::sync::{Arc, OnceLock};

use datafusion::execution::TaskContext;

pub(super) use self::chain::chain;
pub(super) use self::codec::round_trip;
pub(super) use self::commit::{CommitRules, commit};
pub(super) use self::convert::convert;
pub(super) use self::scan::{FileScan, Split};
pub(super) use self::write::TableWrite;
use super::job::LiveJob;
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::remote::Remote;
use crate::table::TransactionFiles;

/// One attempt at a job.
pub(super) struct LoadContext {
    pub core: Arc<Core>,
    pub job: Arc<LiveJob>,
    pub remote: Option<Arc<Remote>>,
    /// Set when the job starts to write, which a dry run never does.
    pub transaction: OnceLock<Arc<TransactionFiles>>,
}

impl LoadContext {
    pub fn new(core: Arc<Core>, job: Arc<LiveJob>, remote: Option<Arc<Remote>>) -> Arc<Self> {
        Arc::new(Self { core, job, remote, transaction: OnceLock::new() })
    }

    /// `base`, with this context for the operators to find.
    pub fn task(self: &Arc<Self>, base: TaskContext) -> Arc<TaskContext> {
        let config = base.session_config().clone().with_extension(self.clone());
        Arc::new(base.with_session_config(config))
    }

    fn transaction(&self) -> Result<Arc<TransactionFiles>> {
        self.transaction.get().cloned().ok_or_else(|| Error::internal("a load wrote outside a transaction"))
    }
}

//! All the tables of a data directory, with what their writers and their background work share.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::execution::SessionState;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharf_catalog::Catalog;

use super::sweep::Sweeps;
use super::{Gates, Machine, Reserve};
use crate::error::{Error, Result, report};
use crate::sql;
use crate::zone::Zone;

pub(crate) struct Warehouse {
    pub data_dir: PathBuf,
    pub catalog: Catalog,
    pub machine: Arc<Machine>,
    pub reserve: Reserve,
    pub gates: Gates,
    pub sweeps: Sweeps,
    /// The server's own.
    pub zone: Zone,
    /// Runs statements, so that they never hold up a socket.
    pub cpu: Handle,
    /// Cancelled at shutdown, which then waits for `tasks`.
    pub stopping: CancellationToken,
    pub tasks: TaskTracker,
    /// What the state of every plan is copied from.
    pub base_state: SessionState,
}

impl Warehouse {
    /// For a plan that no session runs.
    pub fn background_state(&self) -> SessionState {
        let mut state = self.base_state.clone();
        sql::set_zone(&mut state, &self.zone);
        state
    }

    /// For work that outlives its caller. Shutdown waits for it, so it must heed `stopping` or be short.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.tasks.spawn_on(work, &self.cpu)
    }

    /// For work that waits on the disk. Other tasks move to another thread meanwhile.
    pub fn blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        tokio::task::block_in_place(work)
    }

    /// Like [`blocking`](Self::blocking), for a step towards freeing space, which a full disk must not stop.
    pub fn freeing_space<T, E: Into<Error>>(&self, mut work: impl FnMut() -> Result<T, E>) -> Result<T> {
        self.blocking(|| self.reserve.lend(|| work().map_err(Into::into)))
    }

    /// A file that a query still reads is left for a later round.
    pub fn collect_garbage(&self) {
        report(
            "delete unused files",
            self.reserve.lend(|| self.machine.storage.collect_garbage(&self.catalog, &self.data_dir)),
        );
    }
}

impl fmt::Debug for Warehouse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Warehouse").field("data_dir", &self.data_dir).finish_non_exhaustive()
    }
}

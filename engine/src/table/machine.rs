//! What operators need of the process that they run in. A server has it, and so does a worker, which has no catalog.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::Storage;
use crate::memory::Memory;
use crate::remote::AccessPolicy;

#[derive(Debug)]
pub(crate) struct Machine {
    pub storage: Arc<Storage>,
    pub memory: Arc<Memory>,
    pub policy: Arc<AccessPolicy>,
    /// Emptied at every start.
    pub temporary_directory: PathBuf,
    pub memory_limit_bytes: u64,
    pub cores: usize,
    /// The runtime that serves sockets. Requests to remote storage run there.
    pub io: Handle,
}

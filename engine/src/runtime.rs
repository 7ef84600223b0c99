//! The threads that run plans, and where those spill.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use tokio::runtime::{self, Handle, Runtime};

use crate::error::{Error, Result};
use crate::memory::{Memory, Thrift};

/// Plans are built and walked by recursion. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 256 << 20;
/// Each compressed body that is being received holds one.
const MAX_BLOCKING_THREADS: usize = 4096;
/// A merge would otherwise open spill files until it has the whole pool, and leave none for the next.
const SPILLS_MERGED_AT_ONCE: usize = 8;

pub(crate) fn core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `spill_directory` is emptied, since whatever it holds was left by a crash.
pub(crate) fn runtime_env(spill_directory: &Path, memory: &Memory) -> Result<Arc<RuntimeEnv>> {
    _ = fs::remove_dir_all(spill_directory);
    let builder = RuntimeEnvBuilder::new()
        .with_memory_pool(memory.pool(Thrift::Usual))
        .with_temp_file_path(spill_directory)
        .with_max_spill_merge_fan_in(SPILLS_MERGED_AT_ONCE);
    Ok(builder.build_arc()?)
}

/// They run plans, so that a plan never holds up a socket.
#[derive(Debug)]
pub(crate) struct CpuThreads {
    pub handle: Handle,
    runtime: Option<Runtime>,
}

impl CpuThreads {
    pub fn start() -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = builder
            .worker_threads(core_count())
            .thread_name("wharf-cpu")
            .thread_stack_size(STACK_BYTES)
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .enable_all();
        let runtime = runtime.build().map_err(|error| Error::internal(format!("cannot start threads: {error}")))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

/// A plain drop would wait for the threads, which async code must not do.
impl Drop for CpuThreads {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

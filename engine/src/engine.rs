//! Opening a data directory, and what every session shares.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{fmt, fs, thread};

use chrono::Utc;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharf_catalog::{Catalog, JobFilter};

use crate::command::CommandPlanner;
use crate::error::{Error, Result};
use crate::export::{self, ExportQueue};
use crate::load::{self, JobQueue};
use crate::memory::{Memory, Thrift};
use crate::remote::{AccessPolicy, DEFAULT_TIMEOUT, Endpoints};
use crate::session::{Session, Sessions};
use crate::settings::Settings;
use crate::table::{Gates, Reserve, Storage};
use crate::zone::Zone;
use crate::{access, directory, maintenance, optimizer, sql};

const DEFAULT_MEMORY_LIMIT_BYTES: u64 = 4 << 30;
/// Plans are built and walked by recursion. Pages that are never touched cost nothing.
const STACK_BYTES: usize = 256 << 20;
/// Each compressed body that is being received holds one.
const MAX_BLOCKING_THREADS: usize = 4096;
/// A merge would otherwise open spill files until it has the whole pool, and leave none for the next.
const SPILLS_MERGED_AT_ONCE: usize = 8;

#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    pub data_dir: PathBuf,
    /// `file://` reaches only what lies beneath these.
    pub file_roots: Vec<PathBuf>,
    /// Bounds the sorts, joins and aggregations of queries, the buffers of loads, and the caches.
    pub memory_limit_bytes: u64,
    /// Makes the allocator give freed memory back to the system. With it, the limit is that of the whole process.
    pub release_memory: Option<fn()>,
    /// Each session's zone until it sets its own.
    pub time_zone: String,
    /// Becomes root's password if root has none.
    pub root_password: Option<String>,
    /// Whether statements may reach storage as this machine, without keys of their own.
    pub allow_instance_role: bool,
    /// The only hosts that statements may name, each as `host`, `host:port` or `*.domain`. None allows any.
    pub allowed_endpoints: Option<Vec<String>>,
    /// How long one request to an object store may take.
    pub remote_timeout: Duration,
}

impl Options {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            data_dir: data_dir.into(),
            file_roots: Vec::new(),
            memory_limit_bytes: DEFAULT_MEMORY_LIMIT_BYTES,
            time_zone: "UTC".to_owned(),
            root_password: None,
            allow_instance_role: false,
            release_memory: None,
            allowed_endpoints: None,
            remote_timeout: DEFAULT_TIMEOUT,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("data_dir", &self.data_dir).finish_non_exhaustive()
    }
}

/// Where clients reach the server, for the statements that list it and for links to error logs.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Addresses {
    pub host: String,
    pub mysql_port: u16,
    pub http_port: u16,
    pub backend_port: u16,
}

/// An open data directory. Clones share it.
#[derive(Clone, Debug)]
pub struct Engine {
    pub(crate) core: Arc<Core>,
    _workers: Arc<Workers>,
}

pub(crate) struct Core {
    pub catalog: Catalog,
    pub storage: Arc<Storage>,
    pub reserve: Reserve,
    pub memory: Arc<Memory>,
    pub policy: Arc<AccessPolicy>,
    pub jobs: JobQueue,
    pub gates: Gates,
    pub settings: Settings,
    pub exports: ExportQueue,
    pub sessions: Sessions,
    pub zone: Zone,
    /// Emptied at every start.
    pub temporary_directory: PathBuf,
    pub memory_limit_bytes: u64,
    pub cores: usize,
    /// Runs statements, so that they never hold up a socket.
    pub cpu: Handle,
    /// The runtime that opened the engine. Requests to remote storage run there.
    pub io: Handle,
    pub started_at_ms: i64,
    pub addresses: Mutex<Option<Addresses>>,
    /// Cancelled at shutdown, which then waits for `tasks`.
    pub stopping: CancellationToken,
    tasks: TaskTracker,
    state: SessionState,
}

impl Engine {
    /// Locks the directory, creating it if need be, and undoes whatever a crash left unfinished.
    pub async fn open(options: Options) -> Result<Self> {
        let io = Handle::current();
        tokio::task::spawn_blocking(move || Self::open_blocking(options, io)).await?
    }

    fn open_blocking(options: Options, io: Handle) -> Result<Self> {
        let (zone, directory) = (options.time_zone.parse()?, &options.data_dir);
        let endpoints = options.allowed_endpoints.as_deref().map(Endpoints::new).transpose()?;
        directory::prepare(directory)?;
        let policy = AccessPolicy::new(&options.file_roots, directory, options.allow_instance_role)?;
        let policy = Arc::new(policy.with_remotes(endpoints, options.remote_timeout));
        let reserve = Reserve::new(directory);
        let catalog = match Catalog::open(directory) {
            Err(wharf_catalog::Error::DiskFull) => reserve.without(|| Catalog::open(directory)),
            opened => opened,
        };
        let catalog = catalog.map_err(|error| Error::from(error).context(directory.display()))?;
        let temporary_directory = directory.join("tmp");
        let memory = Memory::new(options.memory_limit_bytes, options.release_memory);
        let state = shared_state(&temporary_directory, &memory)?;
        let storage = Arc::new(Storage::open(directory, options.memory_limit_bytes)?);
        // A crash in the middle of this leaves the rest of it for the next start.
        reserve.lend(|| {
            let unfinished = catalog.unfinished_transactions()?;
            unfinished.iter().try_for_each(|transaction| storage.roll_back(&catalog, transaction))?;
            access::create_built_in_accounts(&catalog, options.root_password.as_deref())?;
            load::end_interrupted_jobs(&catalog)?;
            io.block_on(export::recover(&catalog, &policy))
        })?;

        let cores = thread::available_parallelism().map_or(1, usize::from);
        let workers = Workers::start(cores)?;
        let core = Arc::new(Core {
            state,
            catalog,
            storage,
            reserve,
            memory,
            policy,
            jobs: JobQueue::default(),
            gates: Gates::default(),
            settings: Settings::new(cores),
            exports: ExportQueue::default(),
            sessions: Sessions::default(),
            zone,
            temporary_directory,
            memory_limit_bytes: options.memory_limit_bytes,
            cores,
            cpu: workers.handle.clone(),
            io,
            started_at_ms: Utc::now().timestamp_millis(),
            addresses: Mutex::default(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        core.cpu.block_on(maintenance::run_once(&core));
        core.spawn(maintenance::run_forever(core.clone()));
        Ok(Self { core, _workers: Arc::new(workers) })
    }

    pub fn session_count(&self) -> usize {
        self.core.sessions.list().len()
    }

    /// Since the engine was opened.
    pub fn statement_count(&self) -> u64 {
        self.core.sessions.statements.load(Ordering::Relaxed)
    }

    /// `id` is what `connection_id()` returns and KILL takes. The session has the rights of the account
    /// that `user` gets from the address `host`; checking its password is up to the caller.
    pub fn session(&self, id: u32, user: &str, host: &str) -> Session {
        Session::new(self.clone(), id, user, host)
    }

    pub fn set_addresses(&self, addresses: Addresses) {
        *self.core.addresses.lock() = Some(addresses);
    }

    /// A load's rejected rows and changed values, one to a line, by the name in its URL.
    pub async fn error_log(&self, name: &str) -> Result<Option<String>> {
        let (core, name) = (self.core.clone(), name.to_owned());
        let read = move || {
            let job = core.catalog.jobs(JobFilter::ErrorLog(&name))?.pop();
            job.map(|job| crate::system::error_log(&core, &job)).transpose()
        };
        self.core.cpu.spawn_blocking(read).await?
    }

    /// Cancels running loads and exports, removes their files and releases the directory.
    pub async fn shutdown(&self) {
        self.core.sessions.interrupt_all();
        self.core.stopping.cancel();
        self.core.exports.close().await;
        self.core.jobs.close().await;
        self.core.tasks.close();
        self.core.tasks.wait().await;
        self.core.catalog.close();
    }
}

impl Core {
    /// The state for one statement.
    pub fn state(self: &Arc<Self>, zone: &Zone) -> SessionState {
        let mut state = self.state.clone();
        state.config_mut().set_extension(self.clone());
        sql::set_zone(&mut state, zone);
        state
    }

    /// The state for a statement that ran out of memory in `usual`.
    pub fn frugal(&self, usual: SessionState, zone: &Zone) -> Result<SessionState> {
        let runtime = RuntimeEnvBuilder::from_runtime_env(usual.runtime_env());
        let runtime = runtime.with_memory_pool(self.memory.pool(Thrift::Frugal)).build_arc()?;
        let builder = SessionStateBuilder::new_from_existing(usual).with_runtime_env(runtime);
        let mut state = builder.with_physical_optimizer_rules(optimizer::physical_rules(Thrift::Frugal)).build();
        optimizer::configure_frugally(state.config_mut().options_mut())?;
        sql::set_zone(&mut state, zone);
        Ok(state)
    }

    /// For a load's operators. They bring their own functions, and copying ours would slow a small load.
    pub fn task(&self) -> TaskContext {
        let (config, runtime) = (self.state.config().clone(), self.state.runtime_env().clone());
        TaskContext::new(
            None,
            String::new(),
            config,
            HashMap::new(),
            HashMap::new(),
            HashMap::new(),
            HashMap::new(),
            runtime,
        )
    }

    pub fn memory_pool(&self) -> &Arc<dyn MemoryPool> {
        &self.state.runtime_env().memory_pool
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
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core").field("storage", &self.storage).finish_non_exhaustive()
    }
}

/// `spill_directory` is emptied, since whatever it holds was left by a crash.
fn shared_state(spill_directory: &Path, memory: &Memory) -> Result<SessionState> {
    _ = fs::remove_dir_all(spill_directory);
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(memory.pool(Thrift::Usual))
        .with_temp_file_path(spill_directory)
        .with_max_spill_merge_fan_in(SPILLS_MERGED_AT_ONCE)
        .build_arc()?;
    let builder = SessionStateBuilder::new_from_existing(sql::base_state().clone());
    Ok(builder.with_runtime_env(runtime).with_query_planner(Arc::new(CommandPlanner)).build())
}

#[derive(Debug)]
struct Workers {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Workers {
    fn start(threads: usize) -> Result<Self> {
        let mut builder = runtime::Builder::new_multi_thread();
        let runtime = builder
            .worker_threads(threads)
            .thread_name("wharf-cpu")
            .thread_stack_size(STACK_BYTES)
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .enable_all();
        let runtime = runtime.build().map_err(|error| Error::internal(format!("cannot start threads: {error}")))?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

/// A plain drop would wait for the threads, which async code must not do.
impl Drop for Workers {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

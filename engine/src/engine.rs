//! Opening a data directory, and what every session shares.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use chrono::Utc;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder, TaskContext};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharf_catalog::{Catalog, JobFilter};

use crate::cluster::Cluster;
use crate::command::CommandPlanner;
use crate::error::{Error, Result};
use crate::export::{self, ExportQueue};
use crate::load::{self, JobQueue, Resources};
use crate::memory::{Memory, Thrift};
use crate::metrics::{self, Metrics};
use crate::operator::bare_task;
use crate::options::Options;
use crate::remote::{AccessPolicy, Endpoints};
use crate::runtime::{CpuThreads, core_count, runtime_env};
use crate::session::{Session, Sessions};
use crate::settings::Settings;
use crate::table::sweep::Sweeps;
use crate::table::{self, Gates, Machine, Reserve, Storage, Warehouse};
use crate::zone::Zone;
use crate::{access, directory, maintenance, optimizer, sql};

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
    _threads: Arc<CpuThreads>,
}

/// What statements share. It derefs to its [`Warehouse`].
pub(crate) struct Core {
    pub warehouse: Arc<Warehouse>,
    /// None without a cluster token.
    pub cluster: Option<Cluster>,
    pub jobs: JobQueue,
    pub resources: Resources,
    pub settings: Settings,
    pub exports: ExportQueue,
    pub sessions: Sessions,
    pub metrics: Metrics,
    pub started_at_ms: i64,
    pub addresses: Mutex<Option<Addresses>>,
}

impl Deref for Core {
    type Target = Warehouse;

    fn deref(&self) -> &Warehouse {
        &self.warehouse
    }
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
        let runtime = runtime_env(&temporary_directory, &memory)?;
        let place = io.block_on(table::settle_place(&catalog, &options))?;
        let storage = Arc::new(Storage::new(place, &temporary_directory, options.memory_limit_bytes));
        let unfinished = catalog.unfinished_transactions()?;
        // A crash in the middle of this leaves the rest of it for the next start.
        reserve.lend(|| {
            if !storage.is_remote() {
                unfinished.iter().try_for_each(|transaction| storage.roll_back(&catalog, transaction))?;
            }
            access::create_built_in_accounts(&catalog, options.root_password.as_deref())?;
            load::end_interrupted_jobs(&catalog)?;
            io.block_on(export::recover(&catalog, &policy))
        })?;

        let (cores, threads, memory_limit_bytes) = (core_count(), CpuThreads::start()?, options.memory_limit_bytes);
        let machine = Arc::new(Machine { storage, memory, policy, temporary_directory, memory_limit_bytes, cores, io });
        let builder = SessionStateBuilder::new_from_existing(sql::base_state().clone())
            .with_physical_optimizer_rules(optimizer::physical_rules(Thrift::Usual));
        let mut state = builder.with_runtime_env(runtime).with_query_planner(Arc::new(CommandPlanner)).build();
        optimizer::configure(state.config_mut().options_mut());
        state.config_mut().set_extension(machine.clone());
        let cluster = Cluster::new(&options, &catalog, &machine)?;
        let warehouse = Arc::new(Warehouse {
            data_dir: options.data_dir,
            catalog,
            machine,
            reserve,
            gates: Gates::default(),
            sweeps: Sweeps::default(),
            zone,
            cpu: threads.handle.clone(),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            base_state: state,
        });
        let core = Arc::new(Core {
            warehouse,
            cluster,
            jobs: JobQueue::default(),
            resources: Resources::default(),
            settings: Settings::new(cores, options.slow_query_time),
            exports: ExportQueue::default(),
            sessions: Sessions::default(),
            metrics: Metrics::new(),
            started_at_ms: Utc::now().timestamp_millis(),
            addresses: Mutex::default(),
        });
        if core.machine.storage.is_remote() {
            unfinished.into_iter().for_each(|transaction| table::roll_back_patiently(&core.warehouse, transaction));
        }
        core.cpu.block_on(Cluster::start(&core));
        core.cpu.block_on(maintenance::run_once(&core));
        core.spawn(maintenance::run_forever(core.clone()));
        Ok(Self { core, _threads: Arc::new(threads) })
    }

    #[doc(hidden)]
    pub fn session_count(&self) -> usize {
        self.core.sessions.list().len()
    }

    /// Since the engine was opened.
    #[doc(hidden)]
    pub fn statement_count(&self) -> u64 {
        self.core.sessions.statements.load(Ordering::Relaxed)
    }

    /// `id` is what `connection_id()` returns and KILL takes. The session has the rights of the account
    /// that `user` gets from the address `host`; checking its password is up to the caller.
    pub fn session(&self, id: u32, user: &str, host: &str) -> Session {
        Session::new(self.clone(), id, user, host)
    }

    #[doc(hidden)]
    pub fn set_addresses(&self, addresses: Addresses) {
        *self.core.addresses.lock() = Some(addresses);
    }

    /// A load's rejected rows and changed values, one to a line, by the name in its URL.
    #[doc(hidden)]
    pub async fn error_log(&self, name: &str) -> Result<Option<String>> {
        let (core, name) = (self.core.clone(), name.to_owned());
        let read = move || {
            let job = core.catalog.jobs(JobFilter::ErrorLog(&name))?.pop();
            job.map(|job| crate::system::error_log(&core, &job)).transpose()
        };
        self.core.cpu.spawn_blocking(read).await?
    }

    /// Counts and sizes, in version 0.0.4 of Prometheus's text format.
    pub fn metrics(&self) -> String {
        metrics::report(&self.core)
    }

    /// Waits for the `LOAD LABEL` jobs and the exports that are running now.
    pub async fn finish_jobs(&self) {
        futures::join!(self.core.jobs.finish_running(), self.core.exports.finish_running());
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
        let mut state = self.base_state.clone();
        state.config_mut().set_extension(self.clone());
        sql::set_zone(&mut state, zone);
        state
    }

    /// The state for a statement that ran out of memory in `usual`.
    pub fn frugal(&self, usual: SessionState, zone: &Zone) -> Result<SessionState> {
        let runtime = RuntimeEnvBuilder::from_runtime_env(usual.runtime_env());
        let runtime = runtime.with_memory_pool(self.machine.memory.pool(Thrift::Frugal)).build_arc()?;
        let builder = SessionStateBuilder::new_from_existing(usual).with_runtime_env(runtime);
        let mut state = builder.with_physical_optimizer_rules(optimizer::physical_rules(Thrift::Frugal)).build();
        state.config_mut().set_extension(Arc::new(Thrift::Frugal));
        optimizer::configure_frugally(state.config_mut().options_mut())?;
        sql::set_zone(&mut state, zone);
        Ok(state)
    }

    /// For a load's operators. They bring their own functions, and copying ours would slow a small load.
    pub fn task(&self) -> TaskContext {
        bare_task(self.base_state.config().clone(), self.base_state.runtime_env().clone())
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Core").field("data_dir", &self.data_dir).finish_non_exhaustive()
    }
}

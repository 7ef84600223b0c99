//! A process that runs the tasks that it is sent, and keeps nothing between them but caches.

mod gate;
mod tasks;

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use chrono::Utc;
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use self::gate::Gate;
use self::tasks::Tasks;
use super::link::{self, token_header};
use super::members::WorkerFacts;
use crate::error::{Error, Result};
use crate::options::DEFAULT_MEMORY_LIMIT_BYTES;
use crate::runtime::{CpuThreads, core_count};

/// A deep plan may be dropped on these threads.
const IO_STACK_BYTES: usize = 16 << 20;
/// A cancelled query resets all of its streams at once.
const MAX_PENDING_RESETS: usize = 4096;

#[derive(Clone)]
#[non_exhaustive]
pub struct WorkerOptions {
    pub address: SocketAddr,
    /// Every call must come with it.
    pub cluster_token: String,
    /// `file://` reaches only what lies beneath these.
    pub file_roots: Vec<PathBuf>,
    pub memory_limit_bytes: u64,
    /// As in [`Options`](crate::Options).
    pub release_memory: Option<fn()>,
    /// Whether tasks may reach storage as this machine, if their coordinator allows it too.
    pub allow_instance_role: bool,
    /// A certificate chain and its private key, as PEM.
    pub tls: Option<(String, String)>,
    /// Whether it may listen beyond loopback without TLS.
    pub allow_plaintext: bool,
    pub(super) version: &'static str,
    /// Every plan that has arrived.
    #[cfg(test)]
    pub(super) arrivals: std::sync::Arc<parking_lot::Mutex<Vec<crate::operator::Plan>>>,
}

impl WorkerOptions {
    pub fn new(address: SocketAddr, cluster_token: impl Into<String>) -> Self {
        Self {
            address,
            cluster_token: cluster_token.into(),
            file_roots: Vec::new(),
            memory_limit_bytes: DEFAULT_MEMORY_LIMIT_BYTES,
            release_memory: None,
            allow_instance_role: false,
            tls: None,
            allow_plaintext: false,
            version: super::VERSION,
            #[cfg(test)]
            arrivals: Default::default(),
        }
    }
}

impl fmt::Debug for WorkerOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkerOptions").field("address", &self.address).finish_non_exhaustive()
    }
}

/// It serves on threads of its own, until it is stopped or dropped.
#[derive(Debug)]
pub struct Worker {
    address: SocketAddr,
    running: Option<Running>,
}

/// Dropped in this order. A task that ended while its connection stood would look as if it had no more rows.
#[derive(Debug)]
struct Running {
    io: Runtime,
    cpu: CpuThreads,
    scratch: TempDir,
}

impl Worker {
    pub fn start(options: WorkerOptions) -> Result<Self> {
        let WorkerOptions { address, memory_limit_bytes, .. } = options;
        if options.tls.is_none() && !options.allow_plaintext && !address.ip().to_canonical().is_loopback() {
            return Err(Error::invalid(format!(
                "refusing to listen on {} without TLS, since tasks carry storage keys; \
                 give --tls-cert and --tls-key, or --allow-plaintext on a network that you trust",
                address.ip()
            )));
        }
        let token = token_header(&options.cluster_token)?;
        let server = server(options.tls.as_ref())?;
        let failed = |error| Error::internal(format!("cannot start the worker: {error}"));
        let mut io = runtime::Builder::new_multi_thread();
        let running = Running {
            cpu: CpuThreads::start()?,
            scratch: TempDir::with_prefix("wharf-worker-").map_err(failed)?,
            io: io.thread_name("wharf-io").thread_stack_size(IO_STACK_BYTES).enable_all().build().map_err(failed)?,
        };
        let (io, cpu) = (running.io.handle().clone(), running.cpu.handle.clone());
        let scratch = running.scratch.path().join("tmp");
        let mut worker = Self { address, running: Some(running) };

        let facts =
            WorkerFacts { started_at_ms: Utc::now().timestamp_millis(), cores: core_count(), memory_limit_bytes };
        let tasks =
            datafusion_distributed::Worker::from_session_builder(Tasks::new(&options, token.clone(), scratch, &io)?);
        let service = tasks.with_version(serde_json::to_string(&facts).map_err(Error::internal)?).into_worker_server();
        let _runtime = io.enter();
        let cannot_listen = |error| {
            Error::invalid(format!("cannot listen on {address}: {error}; choose another with --bind or --port"))
        };
        let connections = TcpIncoming::bind(address).map_err(cannot_listen)?.with_nodelay(Some(true));
        worker.address = connections.local_addr().map_err(cannot_listen)?;
        let gate = Gate::new(token, options.version, cpu);
        let service = tower::service_fn(move |request| gate.clone().serve(request, service.clone()));
        io.spawn(async move {
            if let Err(error) = server.serve_with_incoming(service, connections).await {
                tracing::error!(%error, "the worker has stopped listening");
            }
        });
        Ok(worker)
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its tasks are cut short, and their coordinator runs them elsewhere.
    pub async fn stop(mut self) {
        let running = self.running.take();
        _ = tokio::task::spawn_blocking(|| drop(running)).await;
    }
}

/// Dropping a runtime waits for its threads, which async code must not do.
impl Drop for Worker {
    fn drop(&mut self) {
        self.running.take().into_iter().for_each(|running| _ = std::thread::spawn(|| drop(running)));
    }
}

fn server(tls: Option<&(String, String)>) -> Result<Server> {
    let server = Server::builder()
        .http2_keepalive_interval(Some(link::PING_INTERVAL))
        .http2_keepalive_timeout(Some(link::PING_TIMEOUT))
        .initial_stream_window_size(link::STREAM_WINDOW_BYTES)
        .initial_connection_window_size(link::CONNECTION_WINDOW_BYTES)
        .http2_max_header_list_size(link::MAX_HEADER_BYTES)
        .http2_max_pending_accept_reset_streams(Some(MAX_PENDING_RESETS));
    let Some((chain, key)) = tls else { return Ok(server) };
    let config = ServerTlsConfig::new().identity(Identity::from_pem(chain, key)).timeout(link::PING_TIMEOUT);
    server
        .tls_config(config)
        .map_err(|error| Error::invalid(format!("cannot offer TLS: {}", link::first_cause(&error))))
}

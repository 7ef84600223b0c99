//! The workers that a coordinator knows, and how each was when it was last probed.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use arrow::datatypes::Schema;
use chrono::Utc;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion_distributed::{GetWorkerInfoRequest, WorkerChannel};
use futures::TryStreamExt;
use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use url::Url;
use wharf_catalog::{BackendId, Catalog};

use super::briefing::Home;
use super::link::{Dialer, token_header};
use super::run;
use crate::directory::unusable;
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::portable::from_json;
use crate::table::Machine;

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// For a first task, which waits its turn and tries the storage.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a start or an ALTER SYSTEM waits for first probes, so that the next statement can use the workers.
const FIRST_PROBES: Duration = Duration::from_secs(2);

pub(crate) struct Cluster {
    pub(super) home: Home,
    pub(super) dialer: Dialer,
    backends: Mutex<Vec<Arc<Backend>>>,
    /// Those of `--workers`, which the next start brings back.
    configured: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Backend {
    pub id: BackendId,
    pub host: String,
    pub port: u16,
    pub(super) url: Url,
    health: Mutex<Health>,
    /// The lanes of loads that it runs or is about to.
    pub(super) busy_lanes: AtomicUsize,
    dropped: CancellationToken,
}

#[derive(Clone, Debug)]
pub(crate) struct Health {
    /// As it last described itself.
    pub worker: Option<WorkerFacts>,
    pub last_answer_ms: Option<i64>,
    /// None if it is alive.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WorkerFacts {
    pub started_at_ms: i64,
    pub cores: usize,
    pub memory_limit_bytes: u64,
}

impl Cluster {
    /// None without a token.
    pub fn new(options: &Options, catalog: &Catalog, machine: &Machine) -> Result<Option<Self>> {
        let Some(token) = &options.cluster_token else {
            if !catalog.added_backends()?.is_empty() {
                tracing::warn!("the backends that were added are not used, since there is no --cluster-token");
            }
            return if options.workers.is_empty() { Ok(None) } else { Err(needs_token("--workers")) };
        };
        let dialer = Dialer::new(token_header(token)?, options.cluster_ca.as_deref(), &machine.io);
        let home = Home::new(options, &machine.storage.place).map_err(|error| unusable(&options.data_dir, error))?;
        let configured: Vec<_> = options.workers.iter().map(|text| spelled(text)).collect::<Result<_>>()?;
        let cluster = Self { home, dialer, backends: Mutex::default(), configured };
        for address in cluster.configured.iter().chain(&catalog.added_backends()?) {
            if cluster.find(address).is_none() {
                cluster.enter(address, catalog.backend_id(address, false)?)?;
            }
        }
        Ok(Some(cluster))
    }

    pub async fn start(core: &Arc<Core>) {
        watch(core.cluster.iter().flat_map(Self::backends).collect(), core).await;
    }

    pub fn backends(&self) -> Vec<Arc<Backend>> {
        self.backends.lock().clone()
    }

    fn find(&self, address: &str) -> Option<Arc<Backend>> {
        self.backends().into_iter().find(|backend| backend.address() == address)
    }

    fn enter(&self, address: &str, id: BackendId) -> Result<Arc<Backend>> {
        let ((host, port), url) = (host_and_port(address)?, self.dialer.url_of(address)?);
        let health = Health { worker: None, last_answer_ms: None, problem: Some("it has not answered yet".to_owned()) };
        let (health, busy_lanes, dropped) = (Mutex::new(health), AtomicUsize::new(0), CancellationToken::new());
        let (backend, mut all) =
            (Arc::new(Backend { id, host, port, url, health, busy_lanes, dropped }), self.backends.lock());
        // Two statements may have added it at once.
        all.extract_if(.., |other| other.id == id).for_each(|other| other.dropped.cancel());
        all.push(backend.clone());
        all.sort_by_key(|backend| backend.id);
        Ok(backend)
    }
}

pub(crate) fn live_workers(core: &Core) -> Vec<Arc<Backend>> {
    core.cluster.iter().flat_map(Cluster::backends).filter(|backend| backend.is_alive()).collect()
}

/// ALTER SYSTEM ADD or DROP BACKEND. Returns its warnings. A dropped worker finishes what it has begun.
pub(crate) async fn change_backends(adds: bool, addresses: &[String], core: &Arc<Core>) -> Result<Vec<String>> {
    let cluster = core.cluster.as_ref().ok_or_else(|| needs_token("ALTER SYSTEM"))?;
    let addresses = addresses.iter().map(|text| spelled(text)).collect::<Result<Vec<_>>>()?;
    for address in &addresses {
        match (adds, cluster.find(address)) {
            (true, Some(_)) => return Err(Error::invalid(format!("Backend {address} already exists"))),
            (true, None) => core.machine.policy.check_address(address)?,
            (false, None) => return Err(Error::invalid(format!("Backend {address} does not exist"))),
            (false, Some(_)) => {}
        }
    }
    if adds {
        let add = |address: &String| cluster.enter(address, core.blocking(|| core.catalog.backend_id(address, true))?);
        watch(addresses.iter().map(add).collect::<Result<_>>()?, core).await;
        return Ok(Vec::new());
    }
    for backend in addresses.iter().filter_map(|address| cluster.find(address)) {
        core.blocking(|| core.catalog.drop_backend(backend.id))?;
        cluster.backends.lock().retain(|other| other.id != backend.id);
        cluster.dialer.hang_up(&backend.url);
        backend.dropped.cancel();
    }
    let configured = addresses.iter().filter(|address| cluster.configured.contains(address));
    Ok(configured.map(|address| format!("--workers names {address}, so it comes back at the next start")).collect())
}

async fn watch(backends: Vec<Arc<Backend>>, core: &Arc<Core>) {
    let start = |backend: Arc<Backend>| {
        let (core, probed) = (core.clone(), CancellationToken::new());
        let first_probe = probed.clone().cancelled_owned();
        core.clone().spawn(async move {
            let probing = async {
                loop {
                    backend.probe(false, &core).await;
                    probed.cancel();
                    tokio::time::sleep(PROBE_INTERVAL).await;
                }
            };
            core.stopping.run_until_cancelled(backend.dropped.run_until_cancelled::<_>(probing)).await
        });
        first_probe
    };
    _ = timeout(FIRST_PROBES, join_all(backends.into_iter().map(start))).await;
}

impl Backend {
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn health(&self) -> Health {
        self.health.lock().clone()
    }

    pub(super) fn is_alive(&self) -> bool {
        self.health.lock().problem.is_none()
    }

    /// Its cores and its memory limit.
    pub fn size(&self) -> (usize, u64) {
        self.health.lock().worker.as_ref().map_or((1, 0), |worker| (worker.cores, worker.memory_limit_bytes))
    }

    /// Counts the lanes as its own until the result is dropped.
    pub fn occupy(self: &Arc<Self>, lanes: usize) -> Occupation {
        self.busy_lanes.fetch_add(lanes, Ordering::Relaxed);
        Occupation(self.clone(), lanes)
    }

    /// A worker that is new, or that `is_suspect`, must also run a task.
    pub(super) async fn probe(self: &Arc<Self>, is_suspect: bool, core: &Core) {
        let Some(cluster) = &core.cluster else { return };
        let silent = |_| Error::invalid(format!("worker {}: it does not answer", self.address()));
        let outcome = async {
            let mut link = cluster.dialer.link(&self.url)?;
            let answer =
                timeout(PROBE_TIMEOUT, link.get_worker_info(GetWorkerInfoRequest {})).await.map_err(silent)??;
            let (facts, known) = (Some(from_json(&answer.version)?), self.health());
            if is_suspect || known.problem.is_some() || known.worker != facts {
                let nothing = Arc::new(EmptyExec::new(Arc::new(Schema::empty())));
                let trial = run::on_worker(self, nothing, cluster, &Arc::new(core.task()))?;
                timeout(TRIAL_TIMEOUT, trial.try_collect::<Vec<_>>()).await.map_err(silent)??;
            }
            Ok::<_, Error>(facts)
        };
        let outcome = outcome.await;
        let health = &mut *self.health.lock();
        let problem = outcome.as_ref().err().map(ToString::to_string);
        match (&health.problem, &problem) {
            (Some(_), None) => {
                tracing::info!(worker = self.address(), "a worker is alive");
                core.sweeps.hasten();
            }
            (before, Some(cause)) if before.as_ref() != Some(cause) => {
                tracing::warn!(worker = self.address(), cause, "a worker cannot be used");
            }
            _ => {}
        }
        health.problem = problem;
        if let Ok(facts) = outcome {
            (health.worker, health.last_answer_ms) = (facts, Some(Utc::now().timestamp_millis()));
        }
    }
}

pub(crate) struct Occupation(Arc<Backend>, usize);

impl Drop for Occupation {
    fn drop(&mut self) {
        self.0.busy_lanes.fetch_sub(self.1, Ordering::Relaxed);
    }
}

fn needs_token(what: &str) -> Error {
    Error::invalid(format!("{what} needs a server that was started with the --cluster-token of its workers"))
}

/// In the one spelling that a client gives it.
fn spelled(address: &str) -> Result<String> {
    host_and_port(address).map(|(host, port)| format!("{host}:{port}"))
}

fn host_and_port(address: &str) -> Result<(String, u16)> {
    let parts = address.trim().rsplit_once(':');
    let parsed = parts.and_then(|(host, port)| Some((url::Host::parse(host).ok()?.to_string(), port.parse().ok()?)));
    let valid = parsed.filter(|&(_, port)| port > 0);
    valid.ok_or_else(|| Error::invalid(format!("A worker's address must be HOST:PORT, and '{address}' is not")))
}

//! The processes of a cluster. A server without workers does the work of each kind, so it lists itself as each.

use wharf_catalog::BackendId;

use crate::cluster::{Backend, Cluster};
use crate::engine::Addresses;
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text, wall_clock};
use crate::session::{STARROCKS_VERSION, Scope};
use crate::sql::NamedTable;

pub(super) struct Node {
    id: BackendId,
    /// Of a worker, only the host is its own.
    addresses: Option<Addresses>,
    worker_port: Option<u16>,
    /// None if it is alive.
    problem: Option<String>,
    started: Option<String>,
    now: Option<String>,
    tablets: usize,
    cores: usize,
}

impl Node {
    fn host(&self) -> Option<String> {
        self.addresses.as_ref().map(|addresses| addresses.host.clone())
    }

    fn port(&self, which: fn(&Addresses) -> u16) -> Option<i64> {
        self.addresses.as_ref().map(which).map(i64::from)
    }
}

pub(super) const BROKERS: Columns<Node> = &[
    ("Name", Text(|_| text("broker"))),
    ("IP", Text(Node::host)),
    ("Port", Number(|node| node.port(|at| at.http_port))),
    ("Alive", Text(|_| text(true))),
    ("LastStartTime", Text(|node| node.started.clone())),
    ("LastUpdateTime", Text(|node| node.now.clone())),
    ("ErrMsg", Text(|_| text(""))),
];

/// Doris says `Host` where StarRocks says `IP`.
pub(super) const FRONTENDS: Columns<Node> = &[
    ("Name", Text(|_| text("wharf"))),
    ("Host", Text(Node::host)),
    ("IP", Text(Node::host)),
    ("HttpPort", Number(|node| node.port(|at| at.http_port))),
    ("QueryPort", Number(|node| node.port(|at| at.mysql_port))),
    ("Role", Text(|_| text("LEADER"))),
    ("IsMaster", Text(|_| text(true))),
    ("Join", Text(|_| text(true))),
    ("Alive", Text(|_| text(true))),
    ("LastHeartbeat", Text(|node| node.now.clone())),
    ("ErrMsg", Text(|_| text(""))),
    ("StartTime", Text(|node| node.started.clone())),
    ("Version", Text(|_| text(STARROCKS_VERSION))),
];

const BACKENDS: Columns<Node> = &[
    ("BackendId", Number(|node| Some(node.id.0))),
    ("Host", Text(Node::host)),
    ("IP", Text(Node::host)),
    ("HttpPort", Number(|node| node.port(|at| at.backend_port).filter(|_| node.worker_port.is_none()))),
    ("LastStartTime", Text(|node| node.started.clone())),
    ("LastHeartbeat", Text(|node| node.now.clone())),
    ("Alive", Text(|node| text(node.problem.is_none()))),
    ("SystemDecommissioned", Text(|_| text(false))),
    ("TabletNum", Number(|node| Some(node.tablets as i64))),
    ("ErrMsg", Text(|node| Some(node.problem.clone().unwrap_or_default()))),
    ("Version", Text(|_| text(STARROCKS_VERSION))),
    ("CpuCores", Number(|node| Some(node.cores as i64))),
    ("HeartbeatPort", Number(|node| node.worker_port.map(i64::from))),
];

/// One row for each property.
const RESOURCES: Columns<(String, String, Option<String>)> = &[
    ("Name", Text(|(name, ..)| text(name))),
    ("ResourceType", Text(|_| text("spark"))),
    ("Key", Text(|(_, key, _)| text(key))),
    ("Value", Text(|(.., value)| text(value.as_deref().unwrap_or("***")))),
];

pub(super) fn list(columns: Columns<Node>, scope: &Scope) -> Result<NamedTable> {
    in_memory(columns, &[this_server(scope)?])
}

pub(super) fn backends(scope: &Scope) -> Result<NamedTable> {
    let (workers, zone): (Vec<_>, _) = (scope.core.cluster.iter().flat_map(Cluster::backends).collect(), scope.zone()?);
    if workers.is_empty() {
        return list(BACKENDS, scope);
    }
    let time = |milliseconds| wall_clock(milliseconds, &zone).and_then(text);
    let node = |backend: &Backend| {
        let health = backend.health();
        Node {
            id: backend.id,
            addresses: Some(Addresses { host: backend.host.clone(), ..Addresses::default() }),
            worker_port: Some(backend.port),
            problem: health.problem,
            started: health.worker.as_ref().and_then(|worker| time(worker.started_at_ms)),
            now: health.last_answer_ms.and_then(time),
            tablets: 0,
            cores: health.worker.map_or(0, |worker| worker.cores),
        }
    };
    in_memory(BACKENDS, &workers.iter().map(|backend| node(backend)).collect::<Vec<_>>())
}

pub(super) fn resources(scope: &Scope) -> Result<NamedTable> {
    let resources = scope.core.catalog.resources()?.into_iter().filter(|(name, _)| scope.rights.uses_resource(name));
    let rows =
        resources.flat_map(|(name, resource)| resource.into_iter().map(move |(key, value)| (name.clone(), key, value)));
    in_memory(RESOURCES, &rows.collect::<Vec<_>>())
}

fn this_server(scope: &Scope) -> Result<Node> {
    let (core, zone) = (&scope.core, scope.zone()?);
    let time = |milliseconds| wall_clock(milliseconds, &zone).and_then(text);
    Ok(Node {
        id: BackendId::COORDINATOR,
        addresses: core.addresses.lock().clone(),
        worker_port: None,
        problem: None,
        started: time(core.started_at_ms),
        now: time(chrono::Utc::now().timestamp_millis()),
        tablets: core.catalog.snapshot().iter().map(|table| table.partitions.len()).sum(),
        cores: core.machine.cores,
    })
}

//! The processes of a cluster. One server does the work of each kind, so it lists itself as each.

use super::jobs::BACKEND_ID;
use super::listing::Cell::{Number, Text};
use super::listing::{Columns, in_memory, text, wall_clock};
use crate::engine::Addresses;
use crate::error::Result;
use crate::session::{STARROCKS_VERSION, Scope};
use crate::sql::NamedTable;

pub(super) struct Node {
    addresses: Option<Addresses>,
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

pub(super) const BACKENDS: Columns<Node> = &[
    ("BackendId", Number(|_| Some(BACKEND_ID))),
    ("Host", Text(Node::host)),
    ("IP", Text(Node::host)),
    ("HttpPort", Number(|node| node.port(|at| at.backend_port))),
    ("LastStartTime", Text(|node| node.started.clone())),
    ("LastHeartbeat", Text(|node| node.now.clone())),
    ("Alive", Text(|_| text(true))),
    ("SystemDecommissioned", Text(|_| text(false))),
    ("TabletNum", Number(|node| Some(node.tablets as i64))),
    ("ErrMsg", Text(|_| text(""))),
    ("Version", Text(|_| text(STARROCKS_VERSION))),
    ("CpuCores", Number(|node| Some(node.cores as i64))),
];

pub(super) fn list(columns: Columns<Node>, scope: &Scope) -> Result<NamedTable> {
    let (core, zone) = (&scope.core, scope.zone()?);
    let time = |milliseconds| wall_clock(milliseconds, &zone).and_then(text);
    let node = Node {
        addresses: core.addresses.lock().clone(),
        started: time(core.started_at_ms),
        now: time(chrono::Utc::now().timestamp_millis()),
        tablets: core.catalog.snapshot().iter().map(|table| table.partitions.len()).sum(),
        cores: core.cores,
    };
    in_memory(columns, &[node])
}

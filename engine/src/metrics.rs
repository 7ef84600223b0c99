//! What an operator watches, in Prometheus's text format. No label names a user, a database or a table, so
//! the figures need no login and their number stays fixed.

use std::sync::atomic::Ordering;
use std::time::Duration;

use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use wharf_catalog::{Action, ExportJob, ExportState, Job, JobKind, JobState};

use crate::cluster::Cluster;
use crate::engine::Core;
use crate::memory::{Thrift, resident_bytes};

type Labelled<const LABELS: usize, Metric> = Family<[(&'static str, &'static str); LABELS], Metric>;

/// Counts since the engine was opened.
pub(crate) struct Metrics {
    statement_seconds: Histogram,
    failed_statements: Counter,
    slow_statements: Counter,
    loads: Labelled<2, Counter>,
    load_seconds: Histogram,
    load_rows: Labelled<1, Counter>,
    load_bytes: Counter,
    changed_values: Counter,
    exports: Labelled<1, Counter>,
    export_rows: Counter,
    export_bytes: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        // From a millisecond to over an hour.
        let seconds = || Histogram::new(exponential_buckets(0.001, 4.0, 12));
        let metrics = Self {
            statement_seconds: seconds(),
            failed_statements: Counter::default(),
            slow_statements: Counter::default(),
            loads: Family::default(),
            load_seconds: seconds(),
            load_rows: Family::default(),
            load_bytes: Counter::default(),
            changed_values: Counter::default(),
            exports: Family::default(),
            export_rows: Counter::default(),
            export_bytes: Counter::default(),
        };
        // A rate misses the first increase of a series that did not exist before it.
        for kind in [JobKind::Broker, JobKind::Stream, JobKind::Insert, JobKind::Update, JobKind::Delete] {
            for state in [JobState::Finished, JobState::Cancelled] {
                metrics.loads.get_or_create_owned(&[("type", kind.name()), ("state", state.name())]);
            }
        }
        for state in [ExportState::Finished, ExportState::Cancelled] {
            metrics.exports.get_or_create_owned(&[("state", state.name())]);
        }
        metrics.count_rows([0; 3]);
        metrics
    }

    pub fn statement_ended(&self, time: Duration, has_failed: bool, is_slow: bool) {
        self.statement_seconds.observe(time.as_secs_f64());
        self.failed_statements.inc_by(has_failed.into());
        self.slow_statements.inc_by(is_slow.into());
    }

    pub fn load_ended(&self, job: &Job, time: Duration) {
        self.loads.get_or_create(&[("type", job.kind.name()), ("state", job.state.name())]).inc();
        self.load_seconds.observe(time.as_secs_f64());
        self.load_bytes.inc_by(job.scanned_bytes);
        if job.state == JobState::Cancelled {
            return self.count_rows([0, job.rows.filtered, 0]);
        }
        self.count_rows([job.rows.loaded, job.rows.filtered, job.rows.unselected]);
        let changes = job.column_counts.iter().filter(|counted| counted.action != Action::Rejected);
        self.changed_values.inc_by(changes.map(|counted| counted.count).sum());
    }

    fn count_rows(&self, counts: [u64; 3]) {
        for (outcome, count) in ["loaded", "filtered", "unselected"].into_iter().zip(counts) {
            self.load_rows.get_or_create(&[("outcome", outcome)]).inc_by(count);
        }
    }

    pub fn export_ended(&self, job: &ExportJob) {
        self.exports.get_or_create(&[("state", job.state.name())]).inc();
        self.export_rows.inc_by(job.totals.rows);
        self.export_bytes.inc_by(job.totals.bytes);
    }

    fn register(&self, all: &mut Registry) {
        all.register("statement_duration_seconds", "How long statements took", self.statement_seconds.clone());
        all.register("failed_statements", "Statements that ended in an error", self.failed_statements.clone());
        all.register("slow_statements", "Statements in the slow-query log", self.slow_statements.clone());
        all.register("loads", "Loads that have ended", self.loads.clone());
        all.register("load_duration_seconds", "How long loads took, with their wait", self.load_seconds.clone());
        all.register("load_rows", "Rows of the loads that have ended", self.load_rows.clone());
        all.register("load_bytes", "Source bytes of the loads that have ended", self.load_bytes.clone());
        all.register("load_changed_values", "Values that loads nulled or cut", self.changed_values.clone());
        all.register("exports", "Exports that have ended", self.exports.clone());
        all.register("export_rows", "Rows of finished exports", self.export_rows.clone());
        all.register("export_bytes", "Bytes of finished exports", self.export_bytes.clone());
    }
}

pub(crate) fn report(core: &Core) -> String {
    let mut all = Registry::with_prefix("wharf");
    core.metrics.register(&mut all);
    let (opened, statements) = (&core.sessions.opened, &core.sessions.statements);
    all.register("sessions_opened", "Sessions that have begun", ConstCounter::new(opened.load(Ordering::Relaxed)));
    all.register("statements", "Statements that have begun", ConstCounter::new(statements.load(Ordering::Relaxed)));
    let build = Labelled::<1, Gauge>::default();
    build.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
    all.register("build_info", "The version of Wharf", build);
    for (name, meaning, value) in gauges(core) {
        all.register(name, meaning, ConstGauge::new(value as i64));
    }
    let mut text = String::new();
    prometheus_text::encode(&mut text, &all).expect("a string takes any text");
    text
}

fn gauges(core: &Core) -> [(&'static str, &'static str, u64); 15] {
    let (sessions, tables) = (core.sessions.list(), core.catalog.snapshot());
    let running_statements = sessions.iter().filter(|session| session.now.lock().statement.is_some()).count();
    let (running_loads, waiting_loads) = core.jobs.running_and_waiting();
    let files = || tables.iter().flat_map(|table| &table.files);
    let workers: Vec<_> = core.cluster.iter().flat_map(Cluster::backends).collect();
    let alive = workers.iter().filter(|worker| worker.health().problem.is_none()).count();
    let pool = core.machine.memory.pool(Thrift::Usual);
    [
        ("start_time_seconds", "When the server started, in Unix time", core.started_at_ms as u64 / 1000),
        ("sessions", "Open sessions", sessions.len() as u64),
        ("running_statements", "Statements in progress", running_statements as u64),
        ("running_loads", "Loads in progress", running_loads as u64),
        ("waiting_loads", "Loads in the queue", waiting_loads as u64),
        ("unfinished_exports", "Exports in progress or in the queue", core.exports.unfinished() as u64),
        ("tables", "Tables", tables.len() as u64),
        ("table_bytes", "Stored size of the tables, without history", files().map(|file| file.contents.bytes).sum()),
        ("table_files", "Files of the tables, without history", files().filter(|it| !it.is_inline()).count() as u64),
        ("inline_commits", "Small commits that wait for a flush", files().filter(|it| it.is_inline()).count() as u64),
        ("memory_limit_bytes", "The memory limit", core.machine.memory_limit_bytes),
        ("memory_resident_bytes", "Memory that counts against the limit", resident_bytes()),
        ("memory_reserved_bytes", "Memory that queries and loads have reserved", pool.reserved() as u64),
        ("workers", "Workers that the server knows of", workers.len() as u64),
        ("live_workers", "Workers that answer", alive as u64),
    ]
}

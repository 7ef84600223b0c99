use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::{fmt, fs};

use arrow::datatypes::Schema;
use arrow::util::display::array_value_to_string;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::physical_plan::displayable;
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{WorkerPlanRewriteEvent, WorkerPlanRewriteEventResponse, WorkerPlanRewriteHandler};
use futures::{StreamExt, TryStreamExt, stream};
use tempfile::TempDir;

use super::briefing::Briefing;
use super::codec::{Rehearsal, TABLE_SCAN, portable_operators};
use super::{Worker, WorkerOptions, guard};
use crate::error::{Error, ErrorKind, Result};
use crate::operator::{Batches, Call, Operator, execute};
use crate::zone::Zone;
use crate::{Engine, Options, Outcome};

const TOKEN: &str = "token";

pub(super) fn collector(options: &WorkerOptions) -> impl WorkerPlanRewriteHandler {
    let arrivals = options.arrivals.clone();
    move |event: WorkerPlanRewriteEvent| {
        arrivals.lock().push(event.plan.clone());
        Ok(WorkerPlanRewriteEventResponse::new(event.plan))
    }
}

struct Site {
    engine: Engine,
    options: WorkerOptions,
    _worker: Worker,
    files: TempDir,
}

impl Site {
    async fn new(change: impl FnOnce(&mut WorkerOptions)) -> Self {
        let (files, mut options) =
            (TempDir::new().unwrap(), WorkerOptions::new((Ipv4Addr::LOCALHOST, 0).into(), TOKEN));
        options.file_roots = vec![files.path().into()];
        change(&mut options);
        let (worker, mut server) = (Worker::start(options.clone()).unwrap(), Options::new(files.path().join("data")));
        (server.workers, server.cluster_token) = (vec![worker.address().to_string()], Some(TOKEN.to_owned()));
        server.file_roots = vec![files.path().into()];
        let site = Self { engine: Engine::open(server).await.unwrap(), options, _worker: worker, files };
        while site.run("SHOW BACKENDS").await[0].contains("not answered yet") {
            tokio::task::yield_now().await;
        }
        site
    }

    /// The rows of the last statement.
    async fn run(&self, sql: &str) -> Vec<String> {
        let (mut session, mut lines) = (self.engine.session(1, "root", "localhost"), Vec::new());
        for statement in session.parse(&sql.replace("DIR", &self.files.path().to_string_lossy())).unwrap() {
            lines.clear();
            let Outcome::Rows(mut rows) = session.execute(statement).await.unwrap() else { continue };
            while let Some(batch) = rows.next_batch().await.unwrap() {
                let cells = |row| batch.columns().iter().map(move |it| array_value_to_string(it, row).unwrap());
                lines.extend((0..batch.num_rows()).map(|row| cells(row).collect::<Vec<_>>().join(" ")));
            }
        }
        lines
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_node_makes_the_round_trip() {
    let site = Site::new(|_| {}).await;
    fs::write(site.files.path().join("a.csv"), "1\t10\n2\t20\n").unwrap();
    site.run(
        r#"ADMIN SET FRONTEND CONFIG ("min_rows_to_distribute" = "0"); CREATE DATABASE d; USE d;
        CREATE TABLE t (k INT, v INT) UNIQUE KEY (k); CREATE TABLE sums (k INT, v INT SUM) AGGREGATE KEY (k);
        LOAD LABEL l (DATA INFILE("file://DIR/a.csv") INTO TABLE t, DATA INFILE("file://DIR/a.csv") INTO TABLE sums)"#,
    )
    .await;
    while !site.run("SHOW LOAD FROM d").await[0].contains("FINISHED") {
        tokio::task::yield_now().await;
    }
    let sql = r#"USE d; INSERT INTO t VALUES (3, 30); DELETE FROM t WHERE k = 1;
        INSERT INTO sums SELECT $1, $2 FROM FILES("path" = "file://DIR/a.csv", "format" = "csv");
        SELECT k FROM t WHERE cast(v AS DATE) IS NULL ORDER BY v LIMIT 1;
        SELECT * FROM sums FOR VERSION AS OF 2 INTO OUTFILE "file://DIR/out/";
        CREATE TABLE large AS SELECT value AS k FROM generate_series(1, 300000);
        SELECT count(*) FROM large a JOIN large b ON a.k = b.k;
        SELECT t.k, sum(t.v + s.v) FROM t JOIN sums s ON t.k = s.k GROUP BY 1"#;
    assert_eq!(site.run(sql).await, ["2 60"]);

    let (core, mut seen) = (&site.engine.core, BTreeSet::new());
    let cluster = core.cluster.as_ref().unwrap();
    for plan in site.options.arrivals.lock().iter() {
        let rehearsal = Rehearsal::new();
        let bytes = rehearsal.encode(plan).unwrap();
        let briefing =
            Briefing { home: cluster.home.clone(), zone: Zone::utc(), functions: rehearsal.take_functions() };
        let state =
            briefing.state(SessionConfig::new(), (core.machine.clone(), core.task().runtime_env()), &cluster.dialer);
        let decoded = rehearsal.decode(&bytes, &state.unwrap().task_ctx()).unwrap();
        let shown =
            [plan, &decoded].map(|plan| displayable(plan.as_ref()).set_show_schema(true).indent(true).to_string());
        assert_eq!(shown[0], shown[1]);
        assert!(bytes == rehearsal.encode(&decoded).unwrap(), "{}", shown[0]);
        let note = |node: &crate::operator::Plan| {
            seen.insert(node.name().to_owned());
            Ok(TreeNodeRecursion::Continue)
        };
        decoded.apply(note).unwrap();
    }
    let all = portable_operators().map(|operator| operator.name).chain([TABLE_SCAN]);
    assert_eq!(all.filter(|name| !seen.contains(*name)).collect::<Vec<_>>(), [""; 0], "these were never sent");
    site.engine.shutdown().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_that_cannot_be_used_says_why() {
    let versions = format!("the worker has version 0.0.1 and the coordinator {}", super::VERSION);
    let sites = [
        (Site::new(|options| options.version = "0.0.1").await, versions.as_str()),
        (Site::new(|options| options.cluster_token = "another".to_owned()).await, "the cluster token is wrong"),
    ];
    for (site, reason) in sites {
        let listed = site.run("SHOW BACKENDS WHERE Alive = 'false'").await;
        assert!(listed[0].contains(reason), "{listed:?}");
        assert!(site.options.arrivals.lock().is_empty());
        site.engine.shutdown().await;
    }
}

#[derive(Debug)]
struct Failing(Option<Error>);

impl fmt::Display for Failing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("at once")
    }
}

impl Operator for Failing {
    fn name(&self) -> &str {
        "FailingExec"
    }

    fn execute(self: Arc<Self>, _: usize, _: Call) -> Result<Batches> {
        Ok(stream::once(async move { Err(self.0.clone().expect("a panic on purpose")) }).boxed())
    }
}

#[tokio::test]
async fn a_task_that_fails_or_panics_never_looks_finished() {
    let several_lines = Error::new(ErrorKind::DataQuality, "one\ntwo");
    let panicked = Error::internal("internal error; see the worker's log");
    for (failure, expected) in [(Some(several_lines.clone()), several_lines), (None, panicked)] {
        let plan = guard::guarded(Failing(failure).into_plan(Vec::new(), Arc::new(Schema::empty()), 1));
        let error = execute(&plan, 0, Arc::default()).unwrap().try_next().await.unwrap_err();
        // Only the first line of its text crosses the network.
        assert_eq!(guard::unwrapped(Error::invalid(error.to_string().lines().next().unwrap())), expected);
    }
}

//! A real MySQL driver, made blocking.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, OptsBuilder, Row, ServerError};
use tokio::runtime::{Builder, Runtime};

use super::{PATIENCE, wait_for};

/// A row of `SHOW LOAD`, by column.
type Job = HashMap<String, String>;

pub(crate) struct Sql {
    connection: Conn,
    runtime: Runtime,
}

impl Sql {
    pub(crate) fn log_in(
        address: SocketAddr,
        user: &str,
        password: &str,
        database: Option<&str>,
    ) -> Result<Self, ServerError> {
        let options = OptsBuilder::default()
            .ip_or_hostname(address.ip().to_string())
            .tcp_port(address.port())
            .prefer_socket(false)
            .user(Some(user))
            .pass(Some(password))
            .db_name(database);
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        Ok(Self { connection: finish(&runtime, Conn::new(options))?, runtime })
    }

    /// Runs any of the driver's own calls.
    pub(crate) fn with_driver<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Conn) -> Result<T, Error>,
    ) -> Result<T, ServerError> {
        finish(&self.runtime, call(&mut self.connection))
    }

    #[track_caller]
    pub(crate) fn run(&mut self, sql: &str) {
        self.with_driver(async |connection| connection.query_drop(sql).await).expect(sql);
    }

    #[track_caller]
    pub(crate) fn error(&mut self, sql: &str) -> ServerError {
        self.with_driver(async |connection| connection.query_drop(sql).await).expect_err(sql)
    }

    /// Each row's values, joined by spaces.
    #[track_caller]
    pub(crate) fn rows(&mut self, sql: &str) -> Vec<String> {
        self.query(sql).iter().map(|row| texts(row).collect::<Vec<_>>().join(" ")).collect()
    }

    /// The newest job with this label, once it has ended.
    pub(crate) fn ended_job(&mut self, label: &str) -> Job {
        wait_for("the load to end", || {
            let row = self.query(&format!("show load where label = '{label}'")).pop().expect("the job exists");
            let job: Job = row.columns_ref().iter().map(|column| column.name_str().into()).zip(texts(&row)).collect();
            ["FINISHED", "CANCELLED"].contains(&job["State"].as_str()).then_some(job)
        })
    }

    /// Loads tab-separated files into the table `t`, and waits for the job to end.
    pub(crate) fn load(&mut self, label: &str, source: &Path) -> Job {
        self.run(&load_statement(label, source));
        self.ended_job(label)
    }

    #[track_caller]
    fn query(&mut self, sql: &str) -> Vec<Row> {
        self.with_driver(async |connection| connection.query(sql).await).expect(sql)
    }
}

pub(crate) fn load_statement(label: &str, source: &Path) -> String {
    format!(r#"LOAD LABEL {label} (DATA INFILE("file://{}") INTO TABLE t) WITH BROKER"#, source.display())
}

fn texts(row: &Row) -> impl Iterator<Item = String> {
    (0..row.len()).map(|index| row.get::<Option<String>, _>(index).flatten().unwrap_or_else(|| "NULL".to_owned()))
}

/// Any failure but the server's own refusal fails the test.
fn finish<T>(runtime: &Runtime, call: impl Future<Output = Result<T, Error>>) -> Result<T, ServerError> {
    let outcome = runtime.block_on(async { tokio::time::timeout(PATIENCE, call).await });
    outcome.expect("the server answers").map_err(|error| match error {
        Error::Server(refusal) => refusal,
        other => panic!("the connection broke: {other}"),
    })
}

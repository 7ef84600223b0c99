//! Runs one `.slt` file.

use std::env;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use sqllogictest::{
    AsyncDB, DBOutput, DefaultColumnType, QueryExpect, Record, Runner, SortMode, StatementExpect,
    default_column_validator, default_normalizer, default_validator, parse_with_name,
};

use crate::client::Client;
use crate::commands::{self, Output};
use crate::failure::{Failure, Result, unless_hung};
use crate::name_of;
use crate::sandbox::{Layout, Sandbox};

/// The latest failure that was not a refusal. A record that expects an error must not pass on one.
type Mishap = Arc<Mutex<Option<Failure>>>;

/// Returns a report for each record that failed.
pub(crate) async fn run(path: &Path, sandbox: &Arc<Sandbox>) -> Vec<String> {
    let mishap = Mishap::default();
    let mut runner = Runner::new(|| async { Ok(Connection { client: Client::new(sandbox), mishap: mishap.clone() }) });
    if sandbox.layout != Layout::OneServer {
        runner.add_label("cluster");
    }
    let was_written_for_one_server = sandbox.layout != Layout::OneServer && !name_of(path).contains("/cluster/");
    if env::var_os("SLT_UPDATE").is_some_and(|value| value == "1") {
        let updated =
            runner.update_test_file(path, " ", default_validator, default_normalizer, default_column_validator);
        let error = updated.await.err().map(|error| error.to_string());
        return error.into_iter().chain(mishap.lock().unwrap().take().map(|failure| failure.to_string())).collect();
    }

    let script = std::fs::read_to_string(path).expect("a script is UTF-8");
    let records = match parse_with_name(&script, name_of(path)) {
        Ok(records) => records,
        Err(error) => return vec![error.to_string()],
    };
    let mut failures = Vec::new();
    for mut record in records {
        if was_written_for_one_server {
            record = for_cluster(record);
        }
        let location = match &record {
            Record::Statement { loc, .. } | Record::Query { loc, .. } => loc.to_string(),
            Record::Halt { loc } | Record::Include { loc, .. } => {
                failures.push(format!("halt and include are not supported\nat {loc}"));
                break;
            }
            _ => name_of(path),
        };
        let mismatch = runner.run_async(record).await.err().map(|error| error.display(false).to_string());
        let mishap = mishap.lock().unwrap().take();
        failures.extend(mismatch.or_else(|| mishap.as_ref().map(|failure| format!("{failure}\nat {location}"))));
        if matches!(mishap, Some(Failure::Hung)) {
            break;
        }
    }
    failures
}

/// Workers give rows in any order unless one is asked for, and plans have another shape.
fn for_cluster(record: Record<DefaultColumnType>) -> Record<DefaultColumnType> {
    let Record::Query { loc, conditions, connection, sql, mut expected, retry } = record else { return record };
    let text = sql.to_lowercase();
    match &mut expected {
        QueryExpect::Results { .. } if text.starts_with("explain") => {
            return Record::Statement { loc, conditions, connection, sql, expected: StatementExpect::Ok, retry };
        }
        QueryExpect::Results { sort_mode: sort_mode @ None, results, .. }
            if text.starts_with("select") && !text.contains("order by") =>
        {
            *sort_mode = Some(SortMode::RowSort);
            results.sort();
        }
        _ => {}
    }
    Record::Query { loc, conditions, connection, sql, expected, retry }
}

struct Connection {
    client: Client,
    mishap: Mishap,
}

#[async_trait]
impl AsyncDB for Connection {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, record: &str) -> Result<DBOutput<DefaultColumnType>> {
        let placeholders = Placeholders::of(&self.client.sandbox);
        let record = self.client.sandbox.fill(&placeholders.fill(record));
        match unless_hung(commands::execute(&mut self.client, &record)).await {
            Ok(Output::Done { affected_rows }) => Ok(DBOutput::StatementComplete(affected_rows)),
            Ok(Output::Rows(rows)) => Ok(DBOutput::Rows {
                types: vec![DefaultColumnType::Text; rows.first().map_or(1, Vec::len)],
                rows: rows.iter().map(|row| placeholders.as_expected_row(row)).collect(),
            }),
            Err(failure) => {
                if !matches!(failure, Failure::Refused(_)) {
                    *self.mishap.lock().unwrap() = Some(failure.clone());
                }
                Err(failure.map_text(|text| placeholders.as_expected(text)))
            }
        }
    }

    async fn shutdown(&mut self) {}

    async fn sleep(duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// Each name with its value.
struct Placeholders(Vec<(&'static str, String)>);

impl Placeholders {
    fn of(sandbox: &Sandbox) -> Self {
        let always = [
            ("${DIR}", sandbox.file_root.display().to_string()),
            ("${S3}", sandbox.s3_endpoint.clone()),
            ("${DEAD}", sandbox.dead_endpoint.clone()),
            ("${NO_WORKER}", sandbox.dead_endpoint.replace("http://", "")),
        ];
        let workers =
            ["${WORKER1}", "${WORKER2}"].into_iter().zip(sandbox.workers.iter().map(|it| it.address().to_string()));
        Self(always.into_iter().chain(workers).collect())
    }

    fn fill(&self, record: &str) -> String {
        self.0.iter().fold(record.to_owned(), |text, (name, value)| text.replace(name, value))
    }

    /// The server's text as a file would have it: on one line, with names in place of values.
    fn as_expected(&self, text: &str) -> String {
        let line = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        self.0.iter().fold(line, |text, (name, value)| text.replace(value, name))
    }

    /// A value of nothing but white space merges with the spaces around it.
    fn as_expected_row(&self, row: &[String]) -> Vec<String> {
        let values =
            row.iter().map(|value| if value.is_empty() { "(empty)".to_owned() } else { self.as_expected(value) });
        values.filter(|value| !value.is_empty()).collect()
    }
}

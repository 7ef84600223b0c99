//! A MySQL connection that survives restarts and knows how to wait for a load.

use std::sync::Arc;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, Row, Value};

use crate::failure::{Failure, Result};
use crate::sandbox::{Login, Sandbox};

pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// A value as the server sent it. `None` is NULL.
pub(crate) type Cell = Option<Vec<u8>>;

/// The result of a statement. One that returns no rows has no columns.
#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: Vec<Vec<Cell>>,
    pub(crate) affected_rows: u64,
}

impl Answer {
    pub(crate) fn labels(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.name_str().into_owned()).collect()
    }

    pub(crate) fn text_rows(&self) -> Vec<Vec<String>> {
        self.rows.iter().map(|row| row.iter().map(text_of).collect()).collect()
    }

    /// The rows as text, with only the named columns.
    pub(crate) fn pick(&self, wanted: &[&str]) -> Result<Vec<Vec<String>>> {
        let labels = self.labels();
        let position = |name: &&str| {
            let found = labels.iter().position(|label| label == name);
            found.ok_or_else(|| Failure::broken(format!("the result has no column '{name}', only {labels:?}")))
        };
        let positions = wanted.iter().map(position).collect::<Result<Vec<_>>>()?;
        Ok(self.rows.iter().map(|row| positions.iter().map(|&at| text_of(&row[at])).collect()).collect())
    }

    /// A column's value in the last row.
    pub(crate) fn last(&self, label: &str) -> Result<String> {
        self.pick(&[label])?.concat().pop().ok_or_else(|| Failure::broken("the result has no rows"))
    }
}

fn text_of(cell: &Cell) -> String {
    let Some(bytes) = cell else { return "NULL".to_owned() };
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text
}

pub(crate) struct Client {
    pub(crate) sandbox: Arc<Sandbox>,
    login: Login,
    /// With the start of the server that it belongs to.
    connection: Option<(u32, Conn)>,
}

impl Client {
    pub(crate) fn new(sandbox: &Arc<Sandbox>) -> Self {
        Self { sandbox: sandbox.clone(), login: Login::root(Some("test")), connection: None }
    }

    /// If the server refuses, the connection stays as it was.
    pub(crate) async fn log_in(&mut self, user: &str, password: Option<&str>) -> Result<()> {
        let login = Login { user: user.to_owned(), password: password.map(str::to_owned), database: None };
        self.connection = Some((self.sandbox.starts(), self.sandbox.connect(&login).await?));
        self.login = login;
        Ok(())
    }

    /// Returns the result of the last statement in `sql`.
    pub(crate) async fn query(&mut self, sql: &str) -> Result<Answer> {
        let start = self.sandbox.starts();
        let mut connection = match self.connection.take() {
            Some((opened_at, connection)) if opened_at == start => connection,
            _ => self.sandbox.connect(&self.login).await.map_err(Failure::broken)?,
        };
        let answer = last_answer(&mut connection, sql).await;
        if !matches!(answer, Err(Failure::Broken(_))) {
            self.connection = Some((start, connection));
        }
        answer
    }

    /// Returns the row of `SHOW LOAD` for the newest job of `[db.]label`, once that has ended.
    pub(crate) async fn wait_for_load(&mut self, name: &str) -> Result<Answer> {
        let name = name.replace('`', "");
        let show = match name.split_once('.') {
            Some((database, label)) => format!("show load from `{database}` where label = '{label}'"),
            None => format!("show load where label = '{name}'"),
        };
        loop {
            let mut jobs = self.query(&show).await?;
            let newest = jobs.rows.pop().ok_or_else(|| Failure::broken(format!("no job has the label {name}")))?;
            jobs.rows = vec![newest];
            if ["FINISHED", "CANCELLED"].contains(&jobs.last("State")?.as_str()) {
                return Ok(jobs);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// The `[db.]label` that follows `LOAD LABEL` in `sql`.
pub(crate) fn label_in(sql: &str) -> Option<&str> {
    let words: Vec<_> = sql.split(|c: char| c.is_whitespace() || "(;".contains(c)).filter(|w| !w.is_empty()).collect();
    let is_load = |words: &&[&str]| words[0].eq_ignore_ascii_case("load") && words[1].eq_ignore_ascii_case("label");
    words.windows(3).rfind(is_load).map(|words| words[2])
}

async fn last_answer(connection: &mut Conn, sql: &str) -> Result<Answer> {
    let mut results = connection.query_iter(sql).await?;
    let mut last = Answer::default();
    loop {
        let (columns, affected_rows) = (results.columns(), results.affected_rows());
        // Called once more after the last result, since that is when a later statement's error shows.
        let rows: Vec<Row> = results.collect().await?;
        let Some(columns) = columns else { return Ok(last) };
        let rows = rows.into_iter().map(|row| row.unwrap().into_iter().map(cell_of).collect()).collect();
        last = Answer { columns: columns.to_vec(), rows, affected_rows };
    }
}

/// The text protocol has only bytes and NULL.
fn cell_of(value: Value) -> Cell {
    if let Value::Bytes(bytes) = value { Some(bytes) } else { None }
}

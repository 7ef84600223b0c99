//! The engine, through its public interface. Any failure panics.

use bytes::Bytes;
use futures::stream;

use super::model::Visible;
use crate::values::text_at;
use crate::{Engine, Error, LoadReport, Outcome, Session, StreamRequest};

pub(crate) struct Client {
    pub engine: Engine,
    session: Session,
}

impl Client {
    pub fn new(engine: &Engine, id: u32) -> Self {
        Self { engine: engine.clone(), session: engine.session(id, "root", "localhost") }
    }

    /// Each with spaces between its values.
    pub async fn rows(&mut self, sql: &str) -> Vec<String> {
        self.try_rows(sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub async fn try_rows(&mut self, sql: &str) -> Result<Vec<String>, Error> {
        let (statement, mut lines) = (self.session.parse(sql)?.remove(0), Vec::new());
        let Outcome::Rows(mut rows) = self.session.execute(statement).await? else { return Ok(lines) };
        while let Some(batch) = rows.next_batch().await? {
            let line = |row| {
                batch.columns().iter().map(|values| text_at(values, row).unwrap_or("NULL".into())).collect::<Vec<_>>()
            };
            lines.extend((0..batch.num_rows()).map(|row| line(row).join(" ")));
        }
        Ok(lines)
    }

    pub fn version(&self) -> i64 {
        self.engine.core.catalog.table("db", "t").unwrap().version.0
    }

    pub(super) async fn table(&mut self, condition: &str) -> Visible {
        self.keyed_rows(&format!("SELECT k, s, a, b FROM db.t WHERE {condition}")).await
    }

    pub(super) async fn keyed_rows(&mut self, sql: &str) -> Visible {
        let mut table = Visible::new();
        for line in self.rows(sql).await {
            let (key, values) = line.split_once(' ').unwrap();
            table.entry(key.parse().unwrap()).or_default().push(values.to_owned());
        }
        table.values_mut().for_each(|rows| rows.sort());
        table
    }

    pub async fn load(&self, options: &[(&str, &str)], body: String) -> LoadReport {
        let options = options.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let request = StreamRequest { options, ..request() };
        let report = self.engine.stream_load(request, stream::iter([Ok(Bytes::from(body))])).await;
        assert_eq!(report.error, None);
        report
    }
}

pub(super) fn request() -> StreamRequest {
    let [database, table, user] = ["db", "t", "root"].map(str::to_owned);
    StreamRequest { database, table, user, ..StreamRequest::default() }
}

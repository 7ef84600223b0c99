//! What opensrv calls: runs statements in the session and streams their results.

use std::collections::VecDeque;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use opensrv_mysql::{
    AsyncMysqlShim, Column, ErrorKind, InitWriter, OkResponse, ParamParser, QueryResultWriter, RowWriter,
    StatementMetaWriter,
};
use tokio::io::DuplexStream;
use wharf_engine::{Error, Outcome, Rows, Session, TextFormatter};

use super::columns::Definition;
use super::login::Login;
use super::reply::kind_of;

pub(super) const NO_PREPARED_STATEMENTS: &str =
    "Server-side prepared statements are not supported; have the driver put the parameters into the statement";

/// The state that the gate and the handler share.
pub(super) struct Connection {
    pub(super) session: tokio::sync::Mutex<Session>,
    pub(super) multi_statements: AtomicBool,
    /// One entry for each OK or result set of a query, queued before opensrv writes it.
    pub(super) corrections: parking_lot::Mutex<VecDeque<Corrections>>,
}

impl Connection {
    pub(super) fn new(login: Login) -> Self {
        Self {
            session: login.session.into(),
            multi_statements: login.multi_statements.into(),
            corrections: Default::default(),
        }
    }
}

/// The facts about a result that opensrv has no way to send.
#[derive(Default)]
pub(super) struct Corrections {
    pub(super) column_definitions: Vec<Vec<u8>>,
    pub(super) warnings: u16,
    pub(super) more_results: bool,
}

pub(super) struct Handler<'a>(pub(super) &'a Connection);

type Results<'a> = QueryResultWriter<'a, DuplexStream>;

#[async_trait]
impl AsyncMysqlShim<DuplexStream> for Handler<'_> {
    type Error = io::Error;

    /// The gate has checked the password, so opensrv must not ask for one.
    async fn auth_plugin_for_username(&self, _user: &[u8]) -> &str {
        ""
    }

    async fn on_init<'a>(&'a mut self, database: &'a str, reply: InitWriter<'a, DuplexStream>) -> io::Result<()> {
        let chosen = self.0.session.lock().await.use_database(database);
        match chosen {
            Ok(()) => reply.ok().await,
            Err(error) => reply.error(kind_of(&error), error.to_string().as_bytes()).await,
        }
    }

    async fn on_query<'a>(&'a mut self, sql: &'a str, results: Results<'a>) -> io::Result<()> {
        let mut session = self.0.session.lock().await;
        let statements = match session.parse(sql) {
            Ok(statements) => statements,
            Err(error) => return fail(results, error).await,
        };
        let count = statements.len();
        if count == 0 {
            return results.completed(OkResponse::default()).await;
        }
        if count > 1 && !self.0.multi_statements.load(Ordering::Relaxed) {
            let refusal = "Several statements were sent at once; send one, or turn on multi-statements in the client";
            return results.error(ErrorKind::ER_PARSE_ERROR, refusal.as_bytes()).await;
        }

        // opensrv borrows the columns of each result until the last result ends.
        let column_slots = vec![OnceLock::<Vec<Column>>::new(); count];
        let mut results = results;
        for (index, statement) in statements.into_iter().enumerate() {
            let mut corrections = Corrections { more_results: index + 1 < count, ..Default::default() };
            results = match session.execute(statement).await {
                Err(error) => return fail(results, error).await,
                Ok(Outcome::NeedsFile(_)) => {
                    return results
                        .error(ErrorKind::ER_NOT_ALLOWED_COMMAND, b"LOAD DATA LOCAL INFILE is not offered")
                        .await;
                }
                Ok(Outcome::Done(done)) => {
                    corrections.warnings = done.warnings;
                    self.0.corrections.lock().push_back(corrections);
                    let ok = OkResponse { affected_rows: done.affected_rows, info: done.info, ..Default::default() };
                    results.complete_one(ok).await?
                }
                Ok(Outcome::Rows(mut rows)) => {
                    // Most failures come before the first row, and clients report those best without a header.
                    let first = match next_text(&mut rows).await {
                        Ok(first) => first,
                        Err(error) => return fail(results, error).await,
                    };
                    let definitions: Vec<_> = rows.columns().iter().map(Definition::new).collect();
                    corrections.column_definitions = definitions.iter().map(Definition::encode).collect();
                    self.0.corrections.lock().push_back(corrections);
                    let columns = definitions.iter().map(Definition::for_opensrv).collect();
                    let mut writer = results.start(column_slots[index].get_or_init(|| columns)).await?;
                    let mut next = first;
                    while let Some(text) = next {
                        text.write(&mut writer).await?;
                        next = match next_text(&mut rows).await {
                            Ok(next) => next,
                            Err(error) => {
                                return writer.finish_error(kind_of(&error), &error.to_string().into_bytes()).await;
                            }
                        };
                    }
                    writer.finish_one().await?
                }
            };
        }
        results.no_more_results().await
    }

    async fn on_prepare<'a>(&'a mut self, _: &'a str, reply: StatementMetaWriter<'a, DuplexStream>) -> io::Result<()> {
        reply.error(ErrorKind::ER_NOT_SUPPORTED_YET, NO_PREPARED_STATEMENTS.as_bytes()).await
    }

    async fn on_execute<'a>(&'a mut self, _: u32, _: ParamParser<'a>, results: Results<'a>) -> io::Result<()> {
        results.error(ErrorKind::ER_UNKNOWN_STMT_HANDLER, NO_PREPARED_STATEMENTS.as_bytes()).await
    }

    async fn on_close<'a>(&'a mut self, _: u32) {}
}

async fn fail(results: Results<'_>, error: Error) -> io::Result<()> {
    results.error(kind_of(&error), error.to_string().as_bytes()).await
}

async fn next_text(rows: &mut Rows) -> Result<Option<TextBatch>, Error> {
    rows.next_batch().await?.as_ref().map(TextBatch::new).transpose()
}

/// A batch as text, row after row. It is formatted ahead of sending, so that a value that
/// cannot be shown becomes an error between rows.
struct TextBatch {
    bytes: Vec<u8>,
    /// `None` is NULL.
    value_lengths: Vec<Option<usize>>,
    column_count: usize,
}

impl TextBatch {
    fn new(batch: &RecordBatch) -> Result<Self, Error> {
        let formatters: Vec<_> =
            batch.columns().iter().map(|column| TextFormatter::new(column.as_ref())).collect::<Result<_, _>>()?;
        let mut bytes = Vec::new();
        let mut value_lengths = Vec::with_capacity(batch.num_rows() * formatters.len());
        for row in 0..batch.num_rows() {
            for formatter in &formatters {
                let start = bytes.len();
                value_lengths.push(formatter.write(row, &mut bytes).then(|| bytes.len() - start));
            }
        }
        Ok(Self { bytes, value_lengths, column_count: formatters.len() })
    }

    async fn write(self, writer: &mut RowWriter<'_, DuplexStream>) -> io::Result<()> {
        let mut unsent = self.bytes.as_slice();
        for row in self.value_lengths.chunks(self.column_count.max(1)) {
            for length in row {
                writer.write_col(length.and_then(|length| unsent.split_off(..length)))?;
            }
            writer.end_row().await?;
        }
        Ok(())
    }
}

//! What opensrv calls: runs statements in the session and streams their results.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::{io, iter};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use opensrv_mysql::{
    AsyncMysqlShim, CapabilityFlags, Column, ColumnFlags, ColumnType, ErrorKind, InitWriter, OkResponse, ParamParser,
    QueryResultWriter, RowWriter, StatementMetaWriter,
};
use parking_lot::Mutex;
use wharf_engine::{Done, FileRequest, Outcome, Rows, Session, Statement};

use super::intermediary::Output;
use super::local_file::Upload;
use super::prepared::PreparedStatements;
use super::relay::Relay;
use super::reply::{Failure, Refusal, Result, Status};
use super::rows::{ColumnEncoder, RowFormat};
use super::{columns, parameters};

/// Ends the text of every query, so that opensrv finds none to answer by pattern.
pub(super) const QUERY_SUFFIX: &str = " ";
/// Splitting more than this into tokens would hold up the other sockets of the thread.
const LONG_TEXT_BYTES: usize = 256 << 10;
const LOCAL_FILES_DISABLED: (u16, &str) = (3948, "42000");

// opensrv needs a code to write, and columns to count values by. The relay puts in the true ones.
const ANY_CODE: ErrorKind = ErrorKind::ER_UNKNOWN_ERROR;
static ANY_COLUMN: Column = Column {
    table: String::new(),
    column: String::new(),
    coltype: ColumnType::MYSQL_TYPE_VAR_STRING,
    colflags: ColumnFlags::empty(),
};

/// The state that the gate and the handler share. They take turns, so no lock is ever contended.
pub(super) struct Connection {
    pub(super) session: tokio::sync::Mutex<Session>,
    pub(super) multi_statements: AtomicBool,
    pub(super) prepared: Mutex<PreparedStatements>,
    pub(super) relay: Mutex<Relay>,
    sends_files: bool,
}

impl Connection {
    pub(super) fn new(session: Session, capabilities: CapabilityFlags) -> Self {
        Self {
            session: session.into(),
            multi_statements: capabilities.contains(CapabilityFlags::CLIENT_MULTI_STATEMENTS).into(),
            prepared: Mutex::default(),
            relay: Mutex::default(),
            sends_files: capabilities.contains(CapabilityFlags::CLIENT_LOCAL_FILES),
        }
    }
}

pub(super) struct Handler(pub(super) Arc<Connection>);

type Results<'a> = QueryResultWriter<'a, Output>;

#[async_trait]
impl AsyncMysqlShim<Output> for Handler {
    type Error = io::Error;

    /// The gate has checked the password, so opensrv must not ask for one.
    async fn auth_plugin_for_username(&self, _user: &[u8]) -> &str {
        ""
    }

    async fn on_init<'a>(&'a mut self, database: &'a str, reply: InitWriter<'a, Output>) -> io::Result<()> {
        let chosen = self.0.session.lock().await.use_database(database);
        match chosen {
            Ok(()) => {
                self.0.relay.lock().expect_ok(Status::default());
                reply.ok().await
            }
            Err(error) => reply.error(ANY_CODE, &self.error_text(error)).await,
        }
    }

    async fn on_query<'a>(&'a mut self, text: &'a str, results: Results<'a>) -> io::Result<()> {
        let mut session = self.0.session.lock().await;
        let parse = || session.parse(text.strip_suffix(QUERY_SUFFIX).unwrap_or(text));
        match if text.len() > LONG_TEXT_BYTES { tokio::task::block_in_place(parse) } else { parse() } {
            Err(error) => results.error(ANY_CODE, &self.error_text(error)).await,
            Ok(statements) if statements.is_empty() => {
                self.send_done(Done::default(), false, results).await?.no_more_results().await
            }
            Ok(statements) if statements.len() > 1 && !self.0.multi_statements.load(Ordering::Relaxed) => {
                let advice =
                    "Several statements were sent at once; send one, or turn on multi-statements in the client";
                results.error(ANY_CODE, &self.error_text(Refusal::new(ErrorKind::ER_PARSE_ERROR, advice))).await
            }
            Ok(statements) => self.run(&mut session, statements, RowFormat::Text, results).await,
        }
    }

    async fn on_prepare<'a>(&'a mut self, text: &'a str, reply: StatementMetaWriter<'a, Output>) -> io::Result<()> {
        let prepared = match self.0.session.lock().await.prepare(text).await {
            Ok(prepared) => prepared,
            Err(error) => return reply.error(ANY_CODE, &self.error_text(error)).await,
        };
        // Each execution describes its columns again, so too many to count here can be left out.
        let described = if u16::try_from(prepared.columns().len()).is_ok() { prepared.columns() } else { &[] };
        let definitions: [Vec<_>; 2] = [
            vec![columns::parameter_definition(); prepared.parameter_count()],
            described.iter().map(columns::definition).collect(),
        ];
        let added = self.0.prepared.lock().add(prepared, text.len());
        match added {
            Ok(id) => {
                let parameters = iter::repeat_n(&ANY_COLUMN, definitions[0].len());
                let columns = iter::repeat_n(&ANY_COLUMN, definitions[1].len());
                self.0.relay.lock().expect_definitions(definitions, Status::default());
                reply.reply(id, parameters, columns).await
            }
            Err(refusal) => reply.error(ANY_CODE, &self.error_text(refusal)).await,
        }
    }

    async fn on_execute<'a>(&'a mut self, id: u32, values: ParamParser<'a>, results: Results<'a>) -> io::Result<()> {
        let bound = parameters::read(values).and_then(|values| self.0.prepared.lock().bind(id, &values));
        let mut session = self.0.session.lock().await;
        match bound {
            Ok(statement) => self.run(&mut session, vec![statement], RowFormat::Binary, results).await,
            Err(refusal) => results.error(ANY_CODE, &self.error_text(refusal)).await,
        }
    }

    async fn on_close<'a>(&'a mut self, id: u32) {
        self.0.prepared.lock().close(id);
    }
}

impl Handler {
    /// Runs the statements in order, and stops at the first error.
    async fn run(
        &self,
        session: &mut Session,
        statements: Vec<Statement>,
        format: RowFormat,
        results: Results<'_>,
    ) -> io::Result<()> {
        let count = statements.len();
        // opensrv borrows the columns of each result until the last result ends.
        let column_slots = vec![OnceLock::<Vec<Column>>::new(); count];
        let mut results = results;
        for (index, statement) in statements.into_iter().enumerate() {
            let more_results = index + 1 < count;
            results = match session.execute(statement).await {
                Err(error) => return results.error(ANY_CODE, &self.error_text(error)).await,
                Ok(Outcome::Done(done)) => self.send_done(done, more_results, results).await?,
                Ok(Outcome::NeedsFile(request)) => {
                    // opensrv holds back the end of a result until the next one begins.
                    self.0.relay.lock().expect_filler();
                    let results = results.complete_one(OkResponse::default()).await?;
                    match self.load_file(session, request).await {
                        Ok(done) => self.send_done(done, more_results, results).await?,
                        Err(refusal) => return results.error(ANY_CODE, &self.error_text(refusal)).await,
                    }
                }
                Ok(Outcome::Rows(mut rows)) => {
                    // Most failures come before the first row, and clients report those best without a header.
                    let first = match rows.next_batch().await {
                        Ok(first) => first,
                        Err(error) => return results.error(ANY_CODE, &self.error_text(error)).await,
                    };
                    let status = Status { warnings: session.warning_count(), more_results };
                    let definitions: Vec<_> = rows.columns().iter().map(columns::definition).collect();
                    let columns = column_slots[index].get_or_init(|| vec![ANY_COLUMN.clone(); definitions.len()]);
                    self.0.relay.lock().expect_definitions([definitions], Status { warnings: 0, ..status });
                    let mut writer = results.start(columns).await?;
                    match self.send_rows(first, rows, format, &mut writer).await {
                        Ok(()) => self.0.relay.lock().expect_eof(status),
                        Err(Failure::Refused(refusal)) => {
                            return writer.finish_error(ANY_CODE, &self.error_text(refusal)).await;
                        }
                        Err(Failure::Broken(error)) => return Err(error),
                    }
                    writer.finish_one().await?
                }
            };
        }
        results.no_more_results().await
    }

    async fn send_done<'a>(&self, done: Done, more_results: bool, results: Results<'a>) -> io::Result<Results<'a>> {
        let Done { affected_rows, last_insert_id, info, warnings, .. } = done;
        self.0.relay.lock().expect_ok(Status { warnings, more_results });
        results.complete_one(OkResponse { affected_rows, last_insert_id, info, ..Default::default() }).await
    }

    async fn send_rows(
        &self,
        mut next: Option<RecordBatch>,
        mut rows: Rows,
        format: RowFormat,
        writer: &mut RowWriter<'_, Output>,
    ) -> Result<()> {
        let mut scratch = Vec::new();
        while let Some(batch) = next.take() {
            let encoders = ColumnEncoder::for_each_of(&batch, format)?;
            for row in 0..batch.num_rows() {
                for encoder in &encoders {
                    writer.write_col(encoder.cell(row, &mut scratch))?;
                }
                writer.end_row().await?;
                self.0.relay.lock().end_message();
            }
            next = rows.next_batch().await?;
        }
        Ok(())
    }

    async fn load_file(&self, session: &mut Session, request: FileRequest) -> Result<Done, Refusal> {
        if !self.0.sends_files {
            let advice =
                "LOAD DATA LOCAL INFILE is turned off in this client; turn it on, as with mysql --local-infile";
            return Err(Refusal::with_code(LOCAL_FILES_DISABLED, advice));
        }
        let (upload, body, upload_is_over) = Upload::open();
        self.0.relay.lock().ask_for_file(request.name(), upload);
        let loaded = session.load_file(request, body).await;
        // A client reads no reply until it has sent everything, even if the load has failed.
        upload_is_over.await;
        Ok(loaded?)
    }

    /// Also tells the relay the error's code.
    fn error_text(&self, refusal: impl Into<Refusal>) -> Vec<u8> {
        let refusal = refusal.into();
        self.0.relay.lock().expect_error(&refusal);
        refusal.text.into_bytes()
    }
}

//! `POST /api/sql`: runs a script, and sends its results as lines of JSON while they are computed.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use arrow::datatypes::DataType;
use axum::Extension;
use axum::body::Body;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::stream;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use wharf_engine::{Error, ErrorKind, Outcome, ResultColumn, Session, Statement};

use super::caller::Caller;
use super::connection::InProgress;
use super::query::NEEDS_MYSQL;
use crate::script::{Event, Failure, Heading, Kind, MAX_SCRIPT_BYTES, Script, Summary};
use crate::text_rows::{as_hex, is_binary, text_rows};

const ROWS_PER_LINE: usize = 1000;
/// For what is sent before a session gives its `net_write_timeout`.
const FIRST_PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn run(caller: Caller, Extension(in_progress): Extension<InProgress>, body: Body) -> Response {
    let (sender, lines) = mpsc::channel(1);
    let script = read(body).await;
    let work = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut reply = Reply { lines: sender, patience: FIRST_PATIENCE, database: None };
        let outcome = async { reply.script(script?, &caller).await }.await;
        _ = reply.finish(outcome).await;
        drop(in_progress);
    }));
    // A client that hangs up drops the body, and with it the statement.
    let next = |(mut lines, work): (mpsc::Receiver<Vec<u8>>, _)| async move {
        lines.recv().await.map(|line| (Ok::<_, Infallible>(line), (lines, work)))
    };
    let headers = [(header::CONTENT_TYPE, "application/x-ndjson"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (headers, Body::from_stream(stream::unfold((lines, work), next))).into_response()
}

pub(super) async fn end_session(caller: Caller, Path(token): Path<String>) -> StatusCode {
    caller.api.sessions.end(&token, &caller.owner());
    StatusCode::NO_CONTENT
}

async fn read(body: Body) -> Result<Script, Failure> {
    let too_large = |_| format!("The request was cut short, or is larger than {} MB", MAX_SCRIPT_BYTES >> 20);
    let bytes = axum::body::to_bytes(body, MAX_SCRIPT_BYTES).await.map_err(too_large);
    // The parser's own message may quote the body, secrets included.
    let malformed =
        r#"The body must be JSON such as {"sql": "SELECT 1"}; it may also have database, keep_session and session"#;
    let script = bytes.and_then(|bytes| serde_json::from_slice(&bytes).map_err(|_| malformed.to_owned()));
    script.map_err(|message| failure(ErrorKind::Invalid, message))
}

struct Reply {
    lines: mpsc::Sender<Vec<u8>>,
    patience: Duration,
    database: Option<String>,
}

impl Reply {
    async fn script(&mut self, script: Script, caller: &Caller) -> Result<(), Failure> {
        let (sessions, owner) = (&caller.api.sessions, caller.owner());
        let token = match script.session {
            Some(token) => token,
            None => {
                let mut session = sessions.open(&owner);
                session.use_database(script.database.as_deref().unwrap_or_default())?;
                if !script.keep_session {
                    return self.statements(&script.sql, &mut session).await;
                }
                let token = sessions.keep(session, owner.clone()).map_err(|it| failure(ErrorKind::Exhausted, it))?;
                self.send(Event::Session(Some(token.clone()))).await.map(|()| token)?
            }
        };
        let Some(mut session) = sessions.borrow(&token, &owner).await else {
            self.database = script.database;
            self.send(Event::Session(None)).await?;
            let message = "The session has ended, along with its variables, so nothing was run; send it again";
            return Err(failure(ErrorKind::UnknownSession, message));
        };
        self.statements(&script.sql, &mut session).await
    }

    async fn statements(&mut self, sql: &str, session: &mut Session) -> Result<(), Failure> {
        self.database = session.database().map(str::to_owned);
        let statements = session.parse(sql)?;
        let is_one = statements.len() == 1;
        for (statement, number) in statements.into_iter().zip(1..) {
            self.patience = session.write_timeout();
            let outcome = self.statement(statement, session).await;
            self.database = session.database().map(str::to_owned);
            outcome.map_err(|failure| Failure { statement: (!is_one).then_some(number), ..failure })?;
        }
        Ok(())
    }

    async fn statement(&self, statement: Statement, session: &mut Session) -> Result<(), Failure> {
        let (started, mut summary) = (Instant::now(), Summary::default());
        match session.execute(statement).await? {
            Outcome::Done(done) => (summary.rows, summary.info) = (done.affected_rows, done.info),
            Outcome::NeedsFile(_) => return Err(failure(ErrorKind::Unsupported, NEEDS_MYSQL)),
            Outcome::Rows(mut rows) => {
                self.send(Event::Columns(rows.columns().iter().map(heading).collect())).await?;
                while let Some(batch) = rows.next_batch().await? {
                    summary.rows += batch.num_rows() as u64;
                    for start in (0..batch.num_rows()).step_by(ROWS_PER_LINE) {
                        let part = batch.slice(start, ROWS_PER_LINE.min(batch.num_rows() - start));
                        self.send(Event::Rows(text_rows(&part, as_hex)?)).await?;
                    }
                }
            }
        }
        (summary.warnings, summary.milliseconds) = (session.warnings(), started.elapsed().as_millis() as u64);
        self.send(Event::Done(summary)).await
    }

    async fn finish(mut self, outcome: Result<(), Failure>) -> Result<(), Failure> {
        if let Err(failure) = outcome {
            self.send(Event::Error(failure)).await?;
        }
        let database = self.database.take();
        self.send(Event::End { database }).await
    }

    async fn send(&self, event: Event) -> Result<(), Failure> {
        let mut line = serde_json::to_vec(&event).expect("events have only text for keys");
        line.push(b'\n');
        let unread = |_| failure(ErrorKind::Interrupted, "The reply was left unread for longer than net_write_timeout");
        self.lines.send_timeout(line, self.patience).await.map_err(unread)
    }
}

fn heading(column: &ResultColumn) -> Heading {
    let kind = match &column.data_type {
        number if number.is_numeric() => Kind::Number,
        DataType::Boolean => Kind::Boolean,
        DataType::Date32 | DataType::Timestamp(..) => Kind::Time,
        bytes if is_binary(bytes) => Kind::Binary,
        _ => Kind::Text,
    };
    Heading { name: column.label.clone(), kind }
}

fn failure(kind: ErrorKind, message: impl Into<String>) -> Failure {
    Failure { code: kind.mysql_code().0, message: message.into(), statement: None }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        failure(error.kind(), error.to_string())
    }
}

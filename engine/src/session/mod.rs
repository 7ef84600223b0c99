//! One client's state, and the running of its statements.

mod activity;
mod attempts;
mod diagnostics;
mod dispatch;
mod explain;
mod outcome;
mod prepared;
mod scope;
mod snapshot;
mod variables;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use self::activity::Registration;
pub(crate) use self::activity::{Activity, Doing, Sessions};
pub use self::outcome::{ColumnOrigin, Done, Outcome, ResultColumn, Rows};
pub use self::prepared::Prepared;
pub(crate) use self::scope::{STARROCKS_VERSION, Scope};
pub use self::variables::MYSQL_VERSION;
pub(crate) use self::variables::Variables;
use crate::engine::Engine;
use crate::error::Result;
use crate::load::FileRequest;
use crate::sql::{self, Statement};

/// A user, a current database and variables. Each statement commits by itself.
#[derive(Debug)]
pub struct Session {
    scope: Scope,
    registration: Registration,
    _engine: Engine,
}

impl Session {
    pub(crate) fn new(engine: Engine, id: u32, user: &str, host: &str) -> Self {
        let scope = Scope::new(engine.core.clone(), id, user, host);
        let registration = Registration::new(engine.core.clone(), id, scope.rights.principal.clone(), host);
        Self { registration, scope, _engine: engine }
    }

    /// Takes `db` or `default_catalog.db`. An empty name leaves the session without a database.
    pub fn use_database(&mut self, name: &str) -> Result<()> {
        self.scope.refresh_rights();
        self.scope.use_database(name)?;
        self.show_database();
        Ok(())
    }

    pub fn database(&self) -> Option<&str> {
        self.scope.current_database.as_deref()
    }

    /// Forgets variables and warnings, and keeps the user and the database.
    pub fn reset(&mut self) {
        self.scope.reset();
    }

    /// Splits text at its semicolons. Text that holds only comments has no statements.
    pub fn parse(&self, text: &str) -> Result<Vec<Statement>> {
        sql::split(text, self.scope.core.machine.memory_limit_bytes)
    }

    /// Dropping the future, or the rows that it gives, stops the statement.
    pub async fn execute(&mut self, statement: Statement) -> Result<Outcome> {
        self.scope.refresh_rights();
        if self.scope.variables.number("sql_select_limit") > 0
            && let Some(row) = sql::constant_row(&statement, &self.scope)
        {
            self.registration.count_statement();
            self.scope.diagnostics.start_statement();
            return Rows::of_constants(row).map(Outcome::Rows);
        }
        let (mut scope, interrupt) = (self.scope.clone(), self.registration.begin_statement(statement.shown()));
        // Each kind of statement watches for a kill itself, since only it knows whether it has committed.
        let span = interrupt.span();
        let run = async move {
            let outcome = attempts::run(statement, &mut scope, interrupt.clone()).await;
            (outcome.inspect_err(|error| interrupt.note_failure(error)), scope)
        };
        let run = run.instrument(span);
        let (outcome, scope) = AbortOnDropHandle::new(self.scope.core.cpu.spawn(run)).await?;
        self.scope = scope;
        self.show_database();
        outcome.inspect_err(|error| self.scope.diagnostics.fail(error))
    }

    /// Finishes a statement that gave [`Outcome::NeedsFile`]. A body that fails loads nothing, and it may
    /// not have been read to its end.
    pub async fn load_file(
        &mut self,
        request: FileRequest,
        body: BoxStream<'static, io::Result<Bytes>>,
    ) -> Result<Done> {
        let interrupt = self.registration.begin_statement(request.to_string());
        let loaded =
            self.scope.core.spawn(request.load(self.scope.core.clone(), body, interrupt.killed.clone())).await?;
        let (done, warnings) = loaded.inspect_err(|error| self.scope.diagnostics.fail(error))?;
        self.scope.diagnostics.warnings = warnings;
        Ok(self.scope.after_write(done))
    }

    /// Ready once the connection should end: it was killed, or its user was dropped.
    #[doc(hidden)]
    pub fn closed(&self) -> impl Future<Output = ()> + Send + use<> {
        self.registration.activity.closed.clone().cancelled_owned()
    }

    /// `wait_timeout`: how long the client may send no command.
    #[doc(hidden)]
    pub fn idle_timeout(&self) -> Duration {
        self.seconds("wait_timeout")
    }

    /// `net_read_timeout`: how long it may pause within a command or a file.
    #[doc(hidden)]
    pub fn read_timeout(&self) -> Duration {
        self.seconds("net_read_timeout")
    }

    /// `net_write_timeout`: how long it may leave a reply unread.
    #[doc(hidden)]
    pub fn write_timeout(&self) -> Duration {
        self.seconds("net_write_timeout")
    }

    /// Of the latest statement.
    #[doc(hidden)]
    pub fn warning_count(&self) -> u16 {
        self.scope.diagnostics.raised()
    }

    /// Of the latest statement.
    pub fn warnings(&self) -> Vec<String> {
        self.scope.diagnostics.warnings[..self.warning_count().into()].to_vec()
    }

    /// For SHOW STATUS.
    #[doc(hidden)]
    pub fn set_encrypted(&mut self, cipher: &str) {
        cipher.clone_into(&mut self.scope.cipher);
    }

    fn seconds(&self, variable: &str) -> Duration {
        Duration::from_secs(self.scope.variables.number(variable))
    }

    fn show_database(&self) {
        self.registration.activity.now.lock().database.clone_from(&self.scope.current_database);
    }
}

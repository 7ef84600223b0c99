//! One client's state, and the running of its statements.

mod dispatch;
mod explain;
mod interrupt;
mod outcome;
mod scope;
mod variables;

use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::interrupt::Interrupters;
use self::interrupt::Registration;
pub use self::outcome::{ColumnOrigin, Done, Outcome, ResultColumn, Rows};
pub(crate) use self::scope::{STARROCKS_VERSION, Scope};
pub use self::variables::MYSQL_VERSION;
pub(crate) use self::variables::Variables;
use crate::engine::Engine;
use crate::error::Result;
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
        Self { registration: Registration::new(engine.core.clone(), id), scope, _engine: engine }
    }

    /// Takes `db` or `default_catalog.db`. An empty name leaves the session without a database.
    pub fn use_database(&mut self, name: &str) -> Result<()> {
        self.scope.use_database(name)
    }

    /// Forgets variables and warnings, and keeps the user and the database.
    pub fn reset(&mut self) {
        self.scope.variables = Variables::new(&self.scope.core.zone);
        self.scope.warnings.clear();
        self.scope.is_read_only = false;
    }

    /// Splits text at its semicolons. Text that holds only comments has no statements.
    pub fn parse(&self, text: &str) -> Result<Vec<Statement>> {
        sql::split(text)
    }

    /// Dropping the future, or the rows that it gives, stops the statement.
    pub async fn execute(&mut self, statement: Statement) -> Result<Outcome> {
        let (mut scope, interrupt) = (self.scope.clone(), self.registration.next_statement());
        scope.killed = interrupt.killed.clone();
        // Each kind of statement watches for a kill itself, since only it knows whether it has committed.
        let run = async move { (dispatch::run(statement, &mut scope, interrupt).await, scope) };
        let (outcome, scope) = AbortOnDropHandle::new(self.scope.core.cpu.spawn(run)).await?;
        self.scope = scope;
        outcome
    }
}

//! A session as its statements see it: who it is, and what its names and variables mean.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::execution::SessionState;
use datafusion::physical_plan::collect;
use sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr, Value};
use tokio_util::sync::CancellationToken;
use wharf_catalog::{Principal, Privilege, Table};

use super::Done;
use super::diagnostics::Diagnostics;
use super::snapshot::{self, Target};
use super::variables::{MYSQL_VERSION, Variables};
use crate::access::{Object, Rights};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::remote::AccessPolicy;
use crate::sql::ast::Name;
use crate::sql::{Cursor, DEFAULT_CATALOG, INFORMATION_SCHEMA, PlannedQuery, SessionValues, is_information_schema};
use crate::table::TableLock;
use crate::zone::Zone;

/// Tools choose features by this number, so it is the StarRocks release whose statements we take.
pub(crate) const STARROCKS_VERSION: &str = "3.5.0";

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub core: Arc<Core>,
    id: u32,
    pub user: String,
    pub host: String,
    pub rights: Arc<Rights>,
    /// Empty unless the connection is encrypted.
    pub cipher: String,
    pub current_database: Option<String>,
    pub variables: Variables,
    pub diagnostics: Diagnostics,
    /// The query id of the latest export.
    pub last_export: Option<String>,
    last_insert_id: u64,
    /// Cancelled by KILL.
    pub killed: CancellationToken,
    /// From START TRANSACTION READ ONLY to its COMMIT or ROLLBACK.
    pub(super) is_read_only: bool,
    /// Since the last BEGIN, COMMIT or ROLLBACK.
    pub(super) has_written: bool,
}

impl Scope {
    pub fn new(core: Arc<Core>, id: u32, user: &str, host: &str) -> Self {
        Self {
            id,
            user: user.to_owned(),
            host: host.to_owned(),
            rights: Arc::new(Rights::of_login(&core.catalog, user, host)),
            cipher: String::new(),
            current_database: None,
            variables: Variables::new(&core),
            diagnostics: Diagnostics::default(),
            last_export: None,
            last_insert_id: 0,
            killed: CancellationToken::new(),
            is_read_only: false,
            has_written: false,
            core,
        }
    }

    pub(super) fn reset(&mut self) {
        (self.variables, self.diagnostics) = (Variables::new(&self.core), Diagnostics::default());
        (self.is_read_only, self.has_written, self.last_insert_id) = (false, false, 0);
    }

    pub(super) fn refresh_rights(&mut self) {
        self.rights = self.rights.refreshed(&self.core.catalog);
    }

    pub(super) fn after_write(&mut self, done: Done) -> Done {
        self.has_written = true;
        if done.last_insert_id > 0 {
            self.last_insert_id = done.last_insert_id;
        }
        done
    }

    /// What the session may borrow from the server's machine.
    pub fn policy(&self) -> Arc<AccessPolicy> {
        match self.rights.require(&[Privilege::File], Object::System) {
            Ok(()) => self.core.machine.policy.clone(),
            Err(refusal) => Arc::new(self.core.machine.policy.refusing(refusal)),
        }
    }

    pub(super) fn use_database(&mut self, name: &str) -> Result<()> {
        let name = name.strip_prefix(DEFAULT_CATALOG).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name);
        // Some clients log in to MySQL's system database only because they must name one.
        let is_none = name.is_empty() || (name == "mysql" && self.core.catalog.database_id(name).is_err());
        self.current_database = (!is_none).then(|| self.database_or_system(Some(name.to_owned()))).transpose()?;
        Ok(())
    }

    /// The database named, or else the current one. It need not exist.
    pub fn database_name(&self, name: Option<String>) -> Result<String> {
        name.or_else(|| self.current_database.clone()).ok_or_else(no_database)
    }

    /// The same, if it exists and the user may see it. It may be `information_schema`.
    pub fn database_or_system(&self, name: Option<String>) -> Result<String> {
        let name = self.database_name(name)?;
        if is_information_schema(&name) {
            return Ok(INFORMATION_SCHEMA.to_owned());
        }
        self.rights.require_sight(Object::Database(&name))?;
        self.core.catalog.database_id(&name)?;
        Ok(name)
    }

    /// What a name stands for when rights are checked.
    pub fn object<'a>(&self, database: &'a str, name: &'a str) -> Object<'a> {
        if self.core.catalog.view(database, name).is_some() {
            Object::View(database, name)
        } else {
            Object::Table(database, name)
        }
    }

    pub fn database(&self, name: Option<String>) -> Result<String> {
        let name = self.database_or_system(name)?;
        if is_information_schema(&name) {
            Err(Error::invalid("information_schema can only be queried"))
        } else {
            Ok(name)
        }
    }

    pub fn table(&self, name: &Name) -> Result<Arc<Table>> {
        Ok(self.core.catalog.table(&self.database(name.database.clone())?, &name.name)?)
    }

    pub fn zone(&self) -> Result<Zone> {
        self.variables.zone()
    }

    pub fn plan_query(&self, query: Box<Query>, state: &SessionState) -> Result<PlannedQuery> {
        snapshot::plan(query, self, state, None)
    }

    /// A query that reads the stored rows of a table, or of some of its partitions, under a name of their own.
    pub fn plan_with_target(
        &self,
        query: Box<Query>,
        state: &SessionState,
        target: Target<'_>,
    ) -> Result<PlannedQuery> {
        snapshot::plan(query, self, state, Some(target))
    }

    /// The query of a view that is being defined, which must not depend on the session.
    pub fn plan_view(&self, query: Box<Query>, name: (&str, &str), state: &SessionState) -> Result<PlannedQuery> {
        snapshot::plan_view(query, name, self, state)
    }

    /// The table as it is once no other writer can change it.
    pub async fn lock_table(&self, name: &Name) -> Result<(Arc<Table>, TableLock)> {
        loop {
            let id = self.table(name)?.id;
            let lock =
                self.killed.run_until_cancelled(self.core.gates.lock(id)).await.ok_or_else(Error::interrupted)?;
            let table = self.table(name)?;
            if table.id == id {
                return Ok((table, lock));
            }
        }
    }

    /// The values of expressions that read no row, each as an array of one.
    pub async fn evaluate(&self, expressions: Vec<Expr>, state: &SessionState) -> Result<Vec<ArrayRef>> {
        let mut query = Cursor::read("SELECT 1", Cursor::query)?;
        if let SetExpr::Select(select) = query.body.as_mut() {
            let item = |(expr, index)| SelectItem::ExprWithAlias { expr, alias: Ident::new(format!("value#{index}")) };
            select.projection = expressions.into_iter().zip(0..).map(item).collect();
        }
        let plan = state.create_physical_plan(&self.plan_query(query, state)?.plan).await?;
        let row = collect(plan, state.task_ctx()).await?.into_iter().find(|batch| batch.num_rows() == 1);
        Ok(row.ok_or_else(|| Error::invalid("An expression here must give exactly one value"))?.columns().to_vec())
    }
}

impl SessionValues for Scope {
    fn variable(&self, name: &str) -> Result<Value> {
        let name = name.to_lowercase();
        match name.strip_prefix("@@").map(|name| name.split_once('.').unwrap_or(("session", name))) {
            Some(("global", name)) => Variables::new(&self.core).system(name),
            Some((_, "warning_count")) => Ok(number(self.diagnostics.counts().0)),
            Some((_, "error_count")) => Ok(number(self.diagnostics.counts().1)),
            Some((_, "last_insert_id" | "identity")) => Ok(number(self.last_insert_id)),
            Some((_, name)) => self.variables.system(name),
            None => Ok(self.variables.user(&name)),
        }
    }

    fn session_function(&self, name: &str) -> Option<Value> {
        let text = match name {
            "connection_id" => return Some(number(self.id)),
            "last_insert_id" => return Some(number(self.last_insert_id)),
            "database" | "schema" => {
                return Some(self.current_database.clone().map_or(Value::Null, Value::SingleQuotedString));
            }
            "last_query_id" => return Some(self.last_export.clone().map_or(Value::Null, Value::SingleQuotedString)),
            "catalog" => DEFAULT_CATALOG.to_owned(),
            "user" | "session_user" | "system_user" => format!("{}@{}", self.user, self.host),
            "current_user" => match &self.rights.principal {
                Principal::User { name, host } => format!("{name}@{host}"),
                Principal::Role(name) => name.clone(),
            },
            "current_role" if self.rights.roles.is_empty() => "NONE".to_owned(),
            "current_role" => Vec::from_iter(self.rights.roles.iter().map(String::as_str)).join(", "),
            "version" => MYSQL_VERSION.to_owned(),
            "current_version" => STARROCKS_VERSION.to_owned(),
            _ => return None,
        };
        Some(Value::SingleQuotedString(text))
    }
}

pub(super) fn no_database() -> Error {
    Error::new(ErrorKind::NoDatabaseSelected, "No database selected")
}

fn number(value: impl ToString) -> Value {
    Value::Number(value.to_string(), false)
}

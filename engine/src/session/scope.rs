//! What the names in a session's statements refer to.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::execution::SessionState;
use datafusion::physical_plan::collect;
use sqlparser::ast::{Expr, Ident, Query, SelectItem, SetExpr, Value};
use tokio_util::sync::CancellationToken;
use wharf_catalog::Table;

use super::variables::{MYSQL_VERSION, Variables};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::history;
use crate::sql::ast::Name;
use crate::sql::{Cursor, DEFAULT_CATALOG, Environment, NamedTable, PastRequest, PlannedQuery, plan_query};
use crate::system::{INFORMATION_SCHEMA, information_table, is_information_schema};
use crate::table::{TableLock, TableScan, View, named_partition};
use crate::zone::Zone;

/// Tools choose features by this number, so it is the StarRocks release whose statements we take.
pub(crate) const STARROCKS_VERSION: &str = "3.5.0";

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub core: Arc<Core>,
    id: u32,
    pub user: String,
    host: String,
    pub current_database: Option<String>,
    pub variables: Variables,
    /// Those of the last statement.
    pub warnings: Vec<String>,
    /// The query id of the latest export.
    pub last_export: Option<String>,
    /// Cancelled by KILL QUERY.
    pub killed: CancellationToken,
    /// From START TRANSACTION READ ONLY to its COMMIT or ROLLBACK.
    pub(super) is_read_only: bool,
}

impl Scope {
    pub(super) fn new(core: Arc<Core>, id: u32, user: &str, host: &str) -> Self {
        let (user, host, variables) = (user.to_owned(), host.to_owned(), Variables::new(&core.zone));
        let (warnings, last_export, killed) = Default::default();
        Self {
            core,
            id,
            user,
            host,
            current_database: None,
            variables,
            warnings,
            last_export,
            killed,
            is_read_only: false,
        }
    }

    pub(super) fn use_database(&mut self, name: &str) -> Result<()> {
        let name = name.strip_prefix(DEFAULT_CATALOG).and_then(|rest| rest.strip_prefix('.')).unwrap_or(name);
        // Some clients log in to MySQL's system database only because they must name one.
        let is_none = name.is_empty() || (name == "mysql" && self.core.catalog.database_id(name).is_err());
        self.current_database = (!is_none).then(|| self.database_or_system(Some(name.to_owned()))).transpose()?;
        Ok(())
    }

    /// The database named, or else the current one. It exists, and may be `information_schema`.
    pub fn database_or_system(&self, name: Option<String>) -> Result<String> {
        let name = name.or_else(|| self.current_database.clone());
        let name = name.ok_or_else(|| Error::new(ErrorKind::NoDatabaseSelected, "No database selected"))?;
        if is_information_schema(&name) {
            return Ok(INFORMATION_SCHEMA.to_owned());
        }
        self.core.catalog.database_id(&name)?;
        Ok(name)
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
        self.variables.text("time_zone").parse()
    }

    pub fn plan_query(&self, query: Box<Query>, state: &SessionState) -> Result<PlannedQuery> {
        plan_query(query, state, &Snapshot { scope: self, tables: OnceCell::new(), target: None })
    }

    /// A query that reads the stored rows of a table, or of some of its partitions, under a name of their own.
    pub fn plan_with_target(
        &self,
        query: Box<Query>,
        state: &SessionState,
        target: Target<'_>,
    ) -> Result<PlannedQuery> {
        plan_query(query, state, &Snapshot { scope: self, tables: OnceCell::new(), target: Some(target) })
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

    /// `name` begins with its `@` or `@@`.
    pub fn variable(&self, name: &str) -> Result<Value> {
        let name = name.to_lowercase();
        match name.strip_prefix("@@").map(|name| name.split_once('.').unwrap_or(("session", name))) {
            Some(("global", name)) => Variables::new(&self.core.zone).system(name),
            Some((_, name)) => self.variables.system(name),
            None => Ok(self.variables.user(&name)),
        }
    }

    pub fn session_function(&self, name: &str) -> Option<Value> {
        let text = match name {
            "connection_id" => return Some(Value::Number(self.id.to_string(), false)),
            "database" | "schema" => {
                return Some(self.current_database.clone().map_or(Value::Null, Value::SingleQuotedString));
            }
            "last_query_id" => return Some(self.last_export.clone().map_or(Value::Null, Value::SingleQuotedString)),
            "catalog" => DEFAULT_CATALOG.to_owned(),
            "user" | "session_user" | "system_user" => format!("{}@{}", self.user, self.host),
            "current_user" => format!("{}@%", self.user),
            "version" => MYSQL_VERSION.to_owned(),
            "current_version" => STARROCKS_VERSION.to_owned(),
            _ => return None,
        };
        Some(Value::SingleQuotedString(text))
    }
}

/// All of a query's tables are from one moment, so it sees all of a commit or none of it.
struct Snapshot<'a> {
    scope: &'a Scope,
    tables: OnceCell<Vec<Arc<Table>>>,
    target: Option<Target<'a>>,
}

type Target<'a> = (&'a str, &'a Arc<Table>, Option<&'a [String]>);

impl Environment for Snapshot<'_> {
    fn table(&self, database: Option<&str>, name: &str, partitions: Option<&[String]>) -> Result<NamedTable> {
        if let Some((_, table, partitions)) = self.target.filter(|(target, ..)| *target == name) {
            return scan(View::Changeable, table, partitions, &self.scope.core);
        }
        let (core, database) = (&self.scope.core, self.scope.database_or_system(database.map(str::to_owned))?);
        if is_information_schema(&database) && partitions.is_none() {
            return information_table(name, core, self.scope.zone()?);
        }
        let tables = self.tables.get_or_init(|| core.catalog.snapshot());
        let table = tables.iter().find(|table| table.name == name && table.database == database);
        let table = table.ok_or_else(|| wharf_catalog::Error::UnknownTable(format!("{database}.{name}")))?;
        let view = if self.scope.variables.is_on("show_hidden_columns") { View::WithHidden } else { View::Rows };
        scan(view, table, partitions, core)
    }

    fn past(
        &self,
        database: Option<&str>,
        name: &str,
        partitions: Option<&[String]>,
        request: &PastRequest,
    ) -> Result<NamedTable> {
        let table = self.scope.table(&Name { database: database.map(str::to_owned), name: name.to_owned() })?;
        history::read(&table, partitions, request, self.scope)
    }

    fn variable(&self, name: &str) -> Result<Value> {
        self.scope.variable(name)
    }

    fn session_function(&self, name: &str) -> Option<Value> {
        self.scope.session_function(name)
    }
}

fn scan(view: View, table: &Arc<Table>, partitions: Option<&[String]>, core: &Core) -> Result<NamedTable> {
    let ids = |names: &[String]| {
        names.iter().map(|name| Ok(named_partition(table, name)?.id)).collect::<Result<HashSet<_>>>()
    };
    let scan = TableScan::of(view, table.clone(), core.storage.clone(), partitions.map(ids).transpose()?);
    Ok(NamedTable {
        column_spellings: scan.columns().iter().map(|column| column.name.clone()).collect(),
        provider: Arc::new(scan),
    })
}

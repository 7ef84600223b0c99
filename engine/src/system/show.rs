//! Plans a SHOW statement: its subject's rows, under its own WHERE, ORDER BY and LIMIT.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::datasource::{TableProvider, ViewTable};
use datafusion::execution::SessionState;
use sqlparser::ast::{Expr, Query, Value, visit_expressions_mut};

use super::relations::{Relation, visible_databases};
use super::show_load::ShowLoad;
use super::{
    column_changes, columns, create_table, definitions, fixed, functions, keys, nodes, partitions, sessions,
    show_export, tablets, transactions,
};
use crate::error::{Error, Result};
use crate::listing::Cell::Text;
use crate::listing::{Columns, in_memory, text};
use crate::session::Scope;
use crate::settings::Listed;
use crate::sql::ast::{LISTING, Show};
use crate::sql::{Environment, NamedTable, PlannedQuery, SessionValues, plan_query, quote_name};
use crate::{access, command, history};

const DATABASES: Columns<String> = &[("Database", Text(|name| text(name)))];
const CREATE_DATABASE: Columns<String> = &[
    ("Database", Text(|name| text(name))),
    ("Create Database", Text(|name| Some(format!("CREATE DATABASE {}", quote_name(name))))),
];
const CONFIG: Columns<Listed> = &[
    ("Key", Text(|setting| text(setting.name))),
    ("AliasNames", Text(|_| text("[]"))),
    ("Value", Text(|setting| text(&setting.value))),
    ("Type", Text(|setting| text(setting.type_name))),
    ("IsMutable", Text(|setting| text(setting.is_mutable))),
    ("Comment", Text(|setting| text(setting.meaning))),
];

pub(crate) fn plan_show(
    subject: Show,
    mut view: Box<Query>,
    scope: &Scope,
    state: &SessionState,
) -> Result<PlannedQuery> {
    let NamedTable { provider, column_spellings: labels } = rows(subject, scope)?;
    // A heading such as `Tables_in_shop` differs from its column's name.
    let schema = provider.schema();
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(&mut view, |expr| {
        if let Expr::Identifier(name) = expr
            && let Some(position) = labels.iter().position(|label| label.eq_ignore_ascii_case(&name.value))
        {
            name.value.clone_from(schema.field(position).name());
        }
        ControlFlow::Continue(())
    });
    Ok(PlannedQuery { labels, ..plan_query(view, state, &WithListing { provider, scope })? })
}

fn rows(subject: Show, scope: &Scope) -> Result<NamedTable> {
    match subject {
        Show::Databases => in_memory(DATABASES, &visible_databases(scope)),
        Show::Tables { database, full } => definitions::show_tables(&scope.database_or_system(database)?, full, scope),
        Show::TableStatus(database) => definitions::show_table_status(&scope.database_or_system(database)?, scope),
        Show::Columns { table, full } => columns::describe(Relation::named(&table, scope)?, full, scope),
        Show::Index(name) => keys::show_index(&Relation::named(&name, scope)?),
        Show::CreateTable(name) => create_table::show_table(&Relation::named(&name, scope)?),
        Show::CreateView(name) => create_table::show_view(&Relation::named(&name, scope)?),
        Show::CreateDatabase(name) => in_memory(CREATE_DATABASE, &[scope.database_or_system(Some(name))?]),
        Show::Partitions(name) => partitions::list(scope.table(&name)?, &scope.zone()?),
        Show::Variables { global } => sessions::show_variables(global, scope),
        Show::Warnings { only_errors } => sessions::show_warnings(only_errors, scope),
        Show::Status => sessions::show_status(scope),
        Show::Processes { full } => sessions::show_processes(full, scope),
        Show::Fixed(listing) => fixed::list(listing),
        Show::Grants { of, with_roles } => access::show_grants(of, with_roles, scope),
        Show::Users => access::show_users(scope),
        Show::Roles => access::show_roles(scope),
        Show::Privileges => access::show_privileges(),
        Show::Config => in_memory(CONFIG, &scope.core.settings.list()),
        Show::Functions { full } => functions::list(full),
        Show::Brokers => nodes::list(nodes::BROKERS, scope),
        Show::History(name) => history::describe(&*scope.table(&name)?, scope),
        Show::Tags(name) => history::tags(&*scope.table(&name)?, scope),
        Show::Exports { database } => show_export::jobs(&scope.database(database)?, scope),
        Show::Frontends => nodes::list(nodes::FRONTENDS, scope),
        Show::Backends => nodes::backends(scope),
        Show::Resources => nodes::resources(scope),
        Show::Tablets { table, partitions } => tablets::of_table(&scope.table(&table)?, partitions),
        Show::Tablet(id) => tablets::location(id, scope),
        Show::Replicas(id) => tablets::replicas(id, scope),
        Show::ColumnChanges(database) => column_changes::list(&scope.database(database)?, scope),
        Show::StreamLoads(database) => transactions::stream_loads(&scope.database(database)?, scope),
        Show::Transactions { database, label } => transactions::list(&scope.database(database)?, label, scope),
        Show::Loads { scope: jobs, label } => jobs_table(ShowLoad::new(jobs, label, false, scope)?),
        Show::LoadWarnings { scope: jobs, label } => jobs_table(ShowLoad::new(jobs, label, true, scope)?),
    }
}

fn jobs_table(show: ShowLoad) -> Result<NamedTable> {
    Ok(NamedTable { column_spellings: show.labels(), provider: Arc::new(ViewTable::new(command::plan(show)?, None)) })
}

struct WithListing<'a> {
    provider: Arc<dyn TableProvider>,
    scope: &'a Scope,
}

impl Environment for WithListing<'_> {
    fn table(&self, database: Option<&str>, name: &str, _: Option<&[String]>) -> Result<NamedTable> {
        if (database, name) != (None, LISTING) {
            return Err(Error::unsupported("A subquery in a SHOW statement is not supported"));
        }
        Ok(NamedTable { provider: self.provider.clone(), column_spellings: Vec::new() })
    }

    fn variable(&self, name: &str) -> Result<Value> {
        self.scope.variable(name)
    }

    fn session_function(&self, name: &str) -> Option<Value> {
        self.scope.session_function(name)
    }
}

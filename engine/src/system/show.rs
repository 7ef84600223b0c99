//! Plans a SHOW statement: its subject's rows, under its own WHERE, ORDER BY and LIMIT.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::datasource::{MemTable, TableProvider, ViewTable};
use datafusion::execution::SessionState;
use sqlparser::ast::{Expr, Query, Value, visit_expressions_mut};

use super::create_table::create_table;
use super::information_schema::TABLE_NAMES;
use super::listing::Cell::{Number, Text};
use super::listing::{self, Columns, text};
use super::show_load::ShowLoad;
use super::{
    INFORMATION_SCHEMA, column_changes, is_information_schema, nodes, show_export, tables, tablets, transactions,
};
use crate::error::{Error, Result};
use crate::session::{Scope, Variables};
use crate::settings::Listed;
use crate::sql::ast::{LISTING, Show};
use crate::sql::{Environment, NamedTable, PlannedQuery, plan_query, quote_name};
use crate::{command, history};

const WARNING_CODE: i64 = 1105;

const DATABASES: Columns<String> = &[("Database", Text(|name| text(name)))];
const TABLES: Columns<(String, &str)> =
    &[("Name", Text(|(name, _)| text(name))), ("Table_type", Text(|(_, kind)| text(kind)))];
const CREATE_TABLE: Columns<(String, String)> =
    &[("Table", Text(|(name, _)| text(name))), ("Create Table", Text(|(_, ddl)| text(ddl)))];
const CREATE_DATABASE: Columns<String> = &[
    ("Database", Text(|name| text(name))),
    ("Create Database", Text(|name| Some(format!("CREATE DATABASE {}", quote_name(name))))),
];
const VARIABLES: Columns<(&str, String)> =
    &[("Variable_name", Text(|(name, _)| text(name))), ("Value", Text(|(_, value)| text(value)))];
const WARNINGS: Columns<String> = &[
    ("Level", Text(|_| text("Warning"))),
    ("Code", Number(|_| Some(WARNING_CODE))),
    ("Message", Text(|message| text(message))),
];
const CONFIG: Columns<Listed> = &[
    ("Key", Text(|setting| text(setting.name))),
    ("AliasNames", Text(|_| text("[]"))),
    ("Value", Text(|setting| text(&setting.value))),
    ("Type", Text(|setting| text(setting.type_name))),
    ("IsMutable", Text(|_| text(true))),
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
    let core = &scope.core;
    match subject {
        Show::Databases => {
            let mut names = [core.catalog.databases(), vec![INFORMATION_SCHEMA.to_owned()]].concat();
            names.sort();
            in_memory(DATABASES, &names)
        }
        Show::Tables { database, full } => table_names(&scope.database_or_system(database)?, full, scope),
        Show::Columns { table, full } => tables::columns(&table, full, scope),
        Show::CreateTable(name) => in_memory(CREATE_TABLE, &[(name.name.clone(), create_table(&*scope.table(&name)?))]),
        Show::CreateDatabase(name) => in_memory(CREATE_DATABASE, &[scope.database_or_system(Some(name))?]),
        Show::Partitions(name) => tables::partitions(scope.table(&name)?, &scope.zone()?),
        Show::Variables { global: true } => in_memory(VARIABLES, &Variables::new(&core.zone).list()),
        Show::Variables { global: false } => in_memory(VARIABLES, &scope.variables.list()),
        Show::Warnings => in_memory(WARNINGS, &scope.warnings),
        Show::Config => in_memory(CONFIG, &core.settings.list()),
        Show::Brokers => nodes::list(nodes::BROKERS, scope),
        Show::History(name) => history::describe(&*scope.table(&name)?, scope),
        Show::Tags(name) => history::tags(&*scope.table(&name)?, scope),
        Show::Exports { database } => show_export::jobs(&scope.database(database)?, scope),
        Show::Frontends => nodes::list(nodes::FRONTENDS, scope),
        Show::Backends => nodes::list(nodes::BACKENDS, scope),
        Show::Tablets { table, partitions } => tablets::of_table(&scope.table(&table)?, partitions),
        Show::Tablet(id) => tablets::location(id, core),
        Show::Replicas(id) => tablets::replicas(id, core),
        Show::ColumnChanges(database) => column_changes::list(&scope.database(database)?, scope),
        Show::StreamLoads(database) => transactions::stream_loads(&scope.database(database)?, scope),
        Show::Transactions { database, label } => transactions::list(&scope.database(database)?, label, scope),
        Show::Loads { scope: jobs, label } => jobs_table(ShowLoad::new(jobs, label, false, scope)?),
        Show::LoadWarnings { scope: jobs, label } => jobs_table(ShowLoad::new(jobs, label, true, scope)?),
    }
}

pub(crate) fn in_memory<T>(columns: Columns<T>, records: &[T]) -> Result<NamedTable> {
    let provider =
        Arc::new(MemTable::try_new(listing::schema(columns), vec![vec![listing::batch(columns, records)?]])?);
    Ok(NamedTable { provider, column_spellings: listing::labels(columns) })
}

fn jobs_table(show: ShowLoad) -> Result<NamedTable> {
    Ok(NamedTable { column_spellings: show.labels(), provider: Arc::new(ViewTable::new(command::plan(show)?, None)) })
}

fn table_names(database: &str, full: bool, scope: &Scope) -> Result<NamedTable> {
    let names: Vec<_> = match is_information_schema(database) {
        true => TABLE_NAMES.iter().map(|name| ((*name).to_owned(), "SYSTEM VIEW")).collect(),
        false => scope.core.catalog.tables(database)?.iter().map(|table| (table.name.clone(), "BASE TABLE")).collect(),
    };
    let mut table = in_memory(if full { TABLES } else { &TABLES[..1] }, &names)?;
    table.column_spellings[0] = format!("Tables_in_{database}");
    Ok(table)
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

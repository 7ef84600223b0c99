//! Plans a SHOW statement: its subject's rows, under its own WHERE, ORDER BY and LIMIT.

use std::sync::Arc;

use datafusion::datasource::{MemTable, TableProvider, ViewTable};
use datafusion::execution::SessionState;
use sqlparser::ast::{Query, Value};

use super::create_table::create_table;
use super::information_schema::TABLE_NAMES;
use super::listing::Cell::{Number, Text};
use super::listing::{self, Columns, text, wall_clock};
use super::show_load::ShowLoad;
use super::{INFORMATION_SCHEMA, is_information_schema, show_export, tables};
use crate::command;
use crate::error::{Error, Result};
use crate::session::{Scope, Variables};
use crate::settings::Listed;
use crate::sql::ast::{LISTING, Show};
use crate::sql::{Environment, NamedTable, PlannedQuery, plan_query, quote_name};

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

/// The server reads files itself, so it lists itself as the one broker.
struct Broker {
    host: Option<String>,
    port: Option<i64>,
    started: Option<String>,
    updated: Option<String>,
}

const BROKERS: Columns<Broker> = &[
    ("Name", Text(|_| text("broker"))),
    ("IP", Text(|broker| broker.host.clone())),
    ("Port", Number(|broker| broker.port)),
    ("Alive", Text(|_| text(true))),
    ("LastStartTime", Text(|broker| broker.started.clone())),
    ("LastUpdateTime", Text(|broker| broker.updated.clone())),
    ("ErrMsg", Text(|_| text(""))),
];

pub(crate) fn plan_show(subject: Show, view: Box<Query>, scope: &Scope, state: &SessionState) -> Result<PlannedQuery> {
    let NamedTable { provider, column_spellings: labels } = rows(subject, scope)?;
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
        Show::Brokers => in_memory(BROKERS, &[broker(scope)?]),
        Show::Exports { database } => show_export::jobs(&scope.database(database)?, scope),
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

fn broker(scope: &Scope) -> Result<Broker> {
    let (address, zone) = (scope.core.http_address.lock().clone(), scope.zone()?);
    let (host, port) = address.as_ref().and_then(|address| address.rsplit_once(':')).unzip();
    let time = |milliseconds| wall_clock(milliseconds, &zone).and_then(text);
    let (started, updated) = (time(scope.core.started_at_ms), time(chrono::Utc::now().timestamp_millis()));
    Ok(Broker { host: host.and_then(text), port: port.and_then(|port| port.parse().ok()), started, updated })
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

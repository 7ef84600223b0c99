//! Turns the names in a query into tables, if the reader may select from them.
//!
//! All of a query's tables are from one moment, so it sees all of a commit or none of it. A view is
//! planned in place, from the same moment and with its definer's rights.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::datasource::ViewTable;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use sqlparser::ast::{Query, Value};
use wharf_catalog::{Privilege, StoredView, Table, is_same_name};

use super::Scope;
use super::scope::no_database;
use crate::access::Rights;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::history;
use crate::sql::{
    Cursor, Environment, NamedTable, PastRequest, PlannedQuery, SessionValues, is_information_schema,
    match_schema_words, plan_query,
};
use crate::system::information_table;
use crate::table::{TableScan, View, named_partition};

/// Views of views can double a plan at each level.
const MAX_VIEWS: usize = 256;

/// The name that stands for the table which a statement changes, the table, and its chosen partitions.
pub(super) type Target<'a> = (&'a str, &'a Arc<Table>, Option<&'a [String]>);

pub(super) fn plan(
    mut query: Box<Query>,
    scope: &Scope,
    state: &SessionState,
    target: Option<Target<'_>>,
) -> Result<PlannedQuery> {
    match_schema_words(&mut query);
    plan_query(query, state, &Snapshot { target, ..Snapshot::new(scope, state, &Shared::default()) })
}

pub(super) fn plan_view(
    query: Box<Query>,
    name: (&str, &str),
    scope: &Scope,
    state: &SessionState,
) -> Result<PlannedQuery> {
    plan_query(query, state, &Snapshot { within: vec![name], ..Snapshot::new(scope, state, &Shared::default()) })
}

#[derive(Default)]
struct Shared {
    tables: OnceCell<Vec<Arc<Table>>>,
    views_read: Cell<usize>,
}

struct Snapshot<'a> {
    scope: &'a Scope,
    state: &'a SessionState,
    shared: &'a Shared,
    target: Option<Target<'a>>,
    reader: &'a Rights,
    default_database: Option<&'a str>,
    /// The views that are being planned, from the outermost.
    within: Vec<(&'a str, &'a str)>,
}

impl<'a> Snapshot<'a> {
    fn new(scope: &'a Scope, state: &'a SessionState, shared: &'a Shared) -> Self {
        let default_database = scope.current_database.as_deref();
        Self { scope, state, shared, target: None, reader: &scope.rights, default_database, within: Vec::new() }
    }

    fn database<'b>(&'b self, written: Option<&'b str>) -> Result<&'b str> {
        written.or(self.default_database).ok_or_else(no_database)
    }

    fn check_select(&self, database: &str, name: &str) -> Result<()> {
        self.reader.require(&[Privilege::Select], self.scope.object(database, name))
    }

    fn view(&self, database: &str, name: &str, view: &StoredView) -> Result<NamedTable> {
        if self.within.contains(&(database, name)) {
            return Err(Error::invalid(format!("View '{database}.{name}' would read itself")));
        }
        if self.shared.views_read.replace(self.shared.views_read.get() + 1) == MAX_VIEWS {
            return Err(Error::new(
                ErrorKind::Exhausted,
                format!("The statement reads views more than {MAX_VIEWS} times"),
            ));
        }
        let definer = Rights::of(view.definer.clone(), self.scope.core.catalog.accounts());
        let inner = Snapshot {
            reader: if view.runs_as_invoker { self.reader } else { &definer },
            default_database: view.default_database.as_deref(),
            within: [&self.within[..], &[(database, name)]].concat(),
            ..Snapshot::new(self.scope, self.state, self.shared)
        };
        inner.expand(view).map_err(|error| match error.kind() {
            ErrorKind::Exhausted | ErrorKind::BrokenView => error,
            _ => Error::new(ErrorKind::BrokenView, format!("View '{database}.{name}' cannot be read: {error}")),
        })
    }

    fn expand(&self, view: &StoredView) -> Result<NamedTable> {
        let PlannedQuery { plan, labels, .. } =
            plan_query(Cursor::read(&view.query, Cursor::query)?, self.state, self)?;
        let (mut columns, mut taken) = (Vec::new(), HashSet::new());
        for column in &view.columns {
            let position = (0..labels.len()).find(|&at| is_same_name(&labels[at], &column.source) && taken.insert(at));
            let position = position.ok_or_else(|| Error::invalid(format!("its column '{}' is gone", column.source)))?;
            columns.push(
                Expr::Column(Column::from(plan.schema().qualified_field(position))).alias(column.name.to_lowercase()),
            );
        }
        Ok(NamedTable {
            provider: Arc::new(ViewTable::new(LogicalPlanBuilder::from(plan).project(columns)?.build()?, None)),
            column_spellings: view.columns.iter().map(|column| column.name.clone()).collect(),
        })
    }

    fn refuse_in_view(&self, what: &str) -> Result<()> {
        if self.within.is_empty() {
            Ok(())
        } else {
            Err(Error::unsupported(format!("{what} is not supported in a view")))
        }
    }
}

impl Environment for Snapshot<'_> {
    fn table(&self, database: Option<&str>, name: &str, partitions: Option<&[String]>) -> Result<NamedTable> {
        let core = &self.scope.core;
        if let Some((_, table, partitions)) = self.target.filter(|(target, ..)| *target == name) {
            return scan(View::Changeable, table, partitions, core);
        }
        let database = self.database(database)?;
        if is_information_schema(database) && partitions.is_none() {
            return information_table(name, self.scope);
        }
        self.check_select(database, name)?;
        if let Some(view) = core.catalog.view(database, name) {
            let refusal = |_| wharf_catalog::Error::IsView(format!("{database}.{name}")).into();
            return partitions.map(refusal).map_or_else(|| self.view(database, name, &view), Err);
        }
        core.catalog.database_id(database)?;
        let tables = self.shared.tables.get_or_init(|| core.catalog.snapshot());
        let table = tables.iter().find(|table| table.name == name && table.database == database);
        let table = table.ok_or_else(|| wharf_catalog::Error::UnknownTable(format!("{database}.{name}")))?;
        let shows_hidden = self.within.is_empty() && self.scope.variables.is_on("show_hidden_columns");
        scan(if shows_hidden { View::WithHidden } else { View::Rows }, table, partitions, core)
    }

    fn past(
        &self,
        database: Option<&str>,
        name: &str,
        partitions: Option<&[String]>,
        request: &PastRequest,
    ) -> Result<NamedTable> {
        self.refuse_in_view("Reading a table's history")?;
        let database = self.database(database)?;
        self.check_select(database, name)?;
        history::read(&*self.scope.core.catalog.table(database, name)?, partitions, request, self.scope)
    }

    fn variable(&self, name: &str) -> Result<Value> {
        self.refuse_in_view("A variable").and_then(|()| self.scope.variable(name))
    }

    fn session_function(&self, name: &str) -> Option<Value> {
        self.scope.session_function(name)
    }
}

fn scan(view: View, table: &Arc<Table>, partitions: Option<&[String]>, core: &Core) -> Result<NamedTable> {
    let ids = |names: &[String]| {
        names.iter().map(|name| Ok(named_partition(table, name)?.id)).collect::<Result<HashSet<_>>>()
    };
    let scan = TableScan::of(view, table.clone(), core.machine.storage.clone(), partitions.map(ids).transpose()?);
    Ok(NamedTable {
        column_spellings: scan.columns().iter().map(|column| column.name.clone()).collect(),
        provider: Arc::new(scan),
    })
}

//! Tables, views and the tables of `information_schema` as one kind of thing, and which of them a user may see.

use std::sync::Arc;

use wharf_catalog::{Column, ColumnId, StoredView, Table, ViewColumn};

use super::information_schema::{SYSTEM_TABLES, SystemTable, system_table};
use crate::access::Object;
use crate::error::Result;
use crate::listing::Heading;
use crate::session::Scope;
use crate::sql::ast::Name;
use crate::sql::{INFORMATION_SCHEMA, is_information_schema};
use crate::values::column_type;

pub(super) struct Relation {
    pub database: String,
    pub name: String,
    pub kind: Kind,
}

pub(super) enum Kind {
    Table(Arc<Table>),
    View(Arc<StoredView>),
    System(&'static dyn SystemTable),
}

impl Relation {
    pub fn named(name: &Name, scope: &Scope) -> Result<Self> {
        let database = scope.database_or_system(name.database.clone())?;
        let kind = match scope.core.catalog.view(&database, &name.name) {
            Some(view) => Kind::View(view),
            None if is_information_schema(&database) => Kind::System(system_table(&name.name)?),
            None => Kind::Table(scope.table(name)?),
        };
        Ok(Self { database, name: name.name.clone(), kind })
    }

    pub fn table(&self) -> Option<&Arc<Table>> {
        if let Kind::Table(table) = &self.kind { Some(table) } else { None }
    }

    pub fn view(&self) -> Option<&Arc<StoredView>> {
        if let Kind::View(view) = &self.kind { Some(view) } else { None }
    }

    pub fn object(&self) -> Object<'_> {
        match self.kind {
            Kind::View(_) => Object::View(&self.database, &self.name),
            Kind::Table(_) | Kind::System(_) => Object::Table(&self.database, &self.name),
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self.kind {
            Kind::Table(_) => "BASE TABLE",
            Kind::View(_) => "VIEW",
            Kind::System(_) => "SYSTEM VIEW",
        }
    }

    pub fn comment(&self) -> Option<&str> {
        match &self.kind {
            Kind::Table(table) => table.schema.comment.as_deref(),
            Kind::View(view) => view.comment.as_deref(),
            Kind::System(_) => None,
        }
    }

    /// Only a table's have ids that mean anything.
    pub fn columns(&self) -> Vec<Column> {
        let of_view = |column: &ViewColumn| Column {
            comment: column.comment.clone(),
            ..Column::new(ColumnId(0), &column.name, column.column_type.clone())
        };
        let of_system = |(name, data_type): Heading| Some(Column::new(ColumnId(0), name, column_type(&data_type)?));
        match &self.kind {
            Kind::Table(table) => table.schema.visible_columns().to_vec(),
            Kind::View(view) => view.columns.iter().map(of_view).collect(),
            Kind::System(table) => table.headings().into_iter().filter_map(of_system).collect(),
        }
    }
}

/// In the order of their names, as are the relations below.
pub(super) fn visible_databases(scope: &Scope) -> Vec<String> {
    let mut names = scope.core.catalog.databases();
    names.retain(|name| scope.rights.sees(Object::Database(name)));
    names.push(INFORMATION_SCHEMA.to_owned());
    names.sort();
    names
}

pub(super) fn visible_relations(scope: &Scope) -> Vec<Relation> {
    visible_databases(scope).iter().flat_map(|database| visible_in(database, scope)).collect()
}

/// A database that has just been dropped has none.
pub(super) fn visible_in(database: &str, scope: &Scope) -> Vec<Relation> {
    let relation = |name: &str, kind: Kind| Relation { database: database.to_owned(), name: name.to_owned(), kind };
    if is_information_schema(database) {
        return SYSTEM_TABLES.iter().map(|&(name, table)| relation(name, Kind::System(table))).collect();
    }
    let catalog = &scope.core.catalog;
    let (tables, views) = (catalog.tables(database).unwrap_or_default(), catalog.views(database).unwrap_or_default());
    let tables = tables.iter().map(|table| relation(&table.name, Kind::Table(table.clone())));
    let views = views.iter().map(|(name, view)| relation(name, Kind::View(view.clone())));
    let mut relations: Vec<_> = tables.chain(views).filter(|relation| scope.rights.sees(relation.object())).collect();
    relations.sort_by(|a, b| a.name.cmp(&b.name));
    relations
}

pub(super) fn visible_tables(scope: &Scope) -> Vec<Arc<Table>> {
    visible_relations(scope).iter().filter_map(Relation::table).cloned().collect()
}

//! CREATE TABLE: with columns, LIKE another table, or AS a query.

use std::sync::Arc;

use datafusion::execution::SessionState;
use sqlparser::ast::Query;
use wharf_catalog::{ColumnType, PartitionSpec, Schema, Table};

use super::{check_name, definition, keep_dynamic_partitions, partitions};
use crate::cluster::Spread;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::load::{InsertPlan, Intent};
use crate::session::{Done, Scope};
use crate::sql::PlannedQuery;
use crate::sql::ast::{ColumnDefinition, Name, TableBody, TableClauses};
use crate::table::declared_column;
use crate::values::column_type;

pub(super) async fn table(
    name: Name,
    if_not_exists: bool,
    body: TableBody,
    scope: &mut Scope,
    state: &SessionState,
) -> Result<Done> {
    let (database, name) = (scope.database(name.database)?, name.name);
    check_name("table", &name)?;
    let mut creation = Creation { database, name, awaits_rows: matches!(body, TableBody::Query { .. }), scope };
    let outcome = match body {
        _ if let Err(error) = creation.scope.core.catalog.check_name_is_free(&creation.database, &creation.name) => {
            Err(error.into())
        }
        TableBody::Columns(columns, clauses) => creation.with_columns(columns, *clauses).await.map(|_| Done::default()),
        TableBody::Like(model) => creation.like(&model).await.map(|_| Done::default()),
        TableBody::Query { column_names, clauses, query } => {
            creation.filled_by(query, column_names, *clauses, state).await
        }
    };
    outcome.or_else(|error| {
        if if_not_exists && error.kind() == ErrorKind::TableExists { Ok(Done::default()) } else { Err(error) }
    })
}

struct Creation<'a> {
    database: String,
    name: String,
    awaits_rows: bool,
    scope: &'a mut Scope,
}

impl Creation<'_> {
    async fn with_columns(&mut self, columns: Vec<ColumnDefinition>, mut clauses: TableClauses) -> Result<Arc<Table>> {
        let definitions = clauses.partitioning.as_mut().map(|(_, definitions)| std::mem::take(definitions));
        let rollups = std::mem::take(&mut clauses.rollups);
        let schema = definition::schema(columns, clauses, self.scope)?;
        let partitions = partitions::initial(&self.name, &schema, definitions.unwrap_or_default())?;
        let table = self.create(schema, partitions).await?;
        let warn = |name| format!("No rollup is built for ROLLUP {name}; queries give the same results without it");
        self.scope.diagnostics.warnings.extend(rollups.into_iter().map(warn));
        Ok(table)
    }

    async fn like(&self, model: &Name) -> Result<Arc<Table>> {
        let model = self.scope.table(model)?;
        let mut schema = Schema::clone(&model.schema);
        schema.columns.iter_mut().for_each(|column| column.fill = None);
        let partitions = match schema.partitioning.is_automatic() || schema.partitioning.columns().is_empty() {
            true => partitions::initial(&self.name, &schema, Vec::new())?,
            false => model.partitions.iter().map(|partition| partition.spec.clone()).collect(),
        };
        self.create(schema, partitions).await
    }

    async fn filled_by(
        &mut self,
        query: Box<Query>,
        names: Vec<String>,
        clauses: TableClauses,
        state: &SessionState,
    ) -> Result<Done> {
        let query = self.scope.plan_query(query, state)?;
        let rows = state.create_physical_plan(&query.plan).await?;
        let types = result_types(&query, &rows.schema())?;
        let spread = Spread::of(&query.plan, &rows, state, &self.scope.core).await?;
        let names = if names.is_empty() { query.labels } else { names };
        if names.len() != types.len() {
            let (names, columns) = (names.len(), types.len());
            return Err(Error::invalid(format!("The table names {names} columns, and its query has {columns}")));
        }
        let columns = names.into_iter().zip(types).map(|(name, column_type)| ColumnDefinition::new(name, column_type));
        let table = self.with_columns(columns.collect(), clauses).await?;
        let core = self.scope.core.clone();
        let mut unfinished = DropUnlessFilled { core: &core, table: Some(&table) };
        let columns: Vec<_> = table.schema.visible_columns().iter().collect();
        let (done, warnings) = InsertPlan::of_rows((rows, spread), &table, &columns, Intent::default(), self.scope)?
            .run(self.scope, state, None)
            .await?;
        unfinished.table = None;
        self.scope.diagnostics.warnings.extend(warnings);
        Ok(done)
    }

    async fn create(&self, schema: Schema, partitions: Vec<PartitionSpec>) -> Result<Arc<Table>> {
        let Self { database, name, awaits_rows, scope } = self;
        let core = &scope.core;
        let table =
            core.blocking(|| core.catalog.create_table(database, name, schema, partitions, *awaits_rows, &scope.user))?;
        keep_dynamic_partitions(core, &table).await?;
        Ok(core.catalog.table_by_id(table.id).unwrap_or(table))
    }
}

/// `schema` is that of the query's physical plan. A column that is shown unchanged keeps its declared type.
pub(super) fn result_types(query: &PlannedQuery, schema: &arrow::datatypes::Schema) -> Result<Vec<ColumnType>> {
    let of_column = |(position, label): (usize, &String)| {
        let (declared, data_type) = (declared_column(&query.plan, position), schema.field(position).data_type());
        let refusal =
            || Error::unsupported(format!("Column {label} has the type {data_type}, which a table cannot hold"));
        declared.map(|(_, column)| column.column_type).or_else(|| column_type(data_type)).ok_or_else(refusal)
    };
    query.labels.iter().enumerate().map(of_column).collect()
}

/// Acts when the statement fails, and also when its future is dropped.
struct DropUnlessFilled<'a> {
    core: &'a Core,
    table: Option<&'a Table>,
}

impl Drop for DropUnlessFilled<'_> {
    fn drop(&mut self) {
        // Another writer may have been told that its rows are stored.
        let table =
            self.table.and_then(|table| self.core.catalog.table_by_id(table.id)).filter(|table| table.files.is_empty());
        if let Some(Err(error)) = table.map(|table| self.core.catalog.drop_table(&table, true)) {
            tracing::warn!(%error, "cannot drop the table of a failed CREATE TABLE AS");
        }
    }
}

//! UPDATE and DELETE. Each is a query over the table's stored rows, followed by a write.
//!
//! The table is locked from before the query until the commit, so the statement acts on the rows as they are.

use std::sync::Arc;

use datafusion::execution::SessionState;
use wharf_catalog::{Column, ColumnId, JobKind, KeyModel, Table};

use super::insert::{InsertPlan, Intent, given_columns};
use super::mapping::default_expression;
use super::operators::delete;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::Plan;
use crate::session::Scope;
use crate::sql::ast::Modify;
use crate::sql::{Cursor, quote_name};
use crate::table::hidden;

/// No table can have this name.
const TARGET: &str = "\u{1}target";

impl InsertPlan {
    /// `table` is the one that the statement names.
    pub async fn of_modify(modify: Modify, table: Arc<Table>, scope: &Scope, state: &SessionState) -> Result<Self> {
        let alias = quote_name(modify.alias.as_ref().unwrap_or(&table.name));
        let own = |column: &str| format!("{alias}.{}", quote_name(column));
        let Some(assignments) = &modify.assignments else {
            let places = select(&[hidden::FILE, hidden::ROW].map(own), &alias, &modify, &table, scope, state).await?;
            return Self::of_plan(delete(places, table.clone()), &table, JobKind::Delete, None, scope);
        };
        if !table.schema.model.is_keyed() {
            return Err(Error::invalid(format!(
                "UPDATE needs a UNIQUE KEY or PRIMARY KEY table, and {} is not one",
                table.name
            )));
        }
        let names: Vec<_> = assignments.iter().map(|(name, _)| name.clone()).collect();
        let assigned = given_columns(&table, Some(&names))?;
        if let Some(column) =
            assigned.iter().find(|column| table.schema.key.contains(&column.id) || column.id == ColumnId::DELETE_SIGN)
        {
            return Err(Error::invalid(format!(
                "UPDATE cannot change '{}', which says what key a row has",
                column.name
            )));
        }
        let is_written = |column: &&Column| column.generated.is_none() && column.id != ColumnId::DELETE_SIGN;
        let columns: Vec<_> = table.schema.columns.iter().filter(is_written).collect();
        let value = |column: &&Column| match assigned
            .iter()
            .position(|assigned| assigned.id == column.id)
            .map(|at| &assignments[at].1)
        {
            Some(value) if value.eq_ignore_ascii_case("DEFAULT") => default_expression(column),
            Some(value) => Ok(value.clone()),
            None => Ok(own(&column.name)),
        };
        let values = columns.iter().map(value).collect::<Result<Vec<_>>>()?;
        let rows = select(&values, &alias, &modify, &table, scope, state).await?;
        Self::of_rows((rows, None), &table, &columns, Intent { updates: true, ..Intent::default() }, scope)
    }
}

async fn select(
    values: &[String],
    alias: &str,
    modify: &Modify,
    table: &Arc<Table>,
    scope: &Scope,
    state: &SessionState,
) -> Result<Plan> {
    let values: Vec<_> =
        values.iter().enumerate().map(|(index, value)| format!("{value} AS `value#{index}`")).collect();
    let text = format!("SELECT {} FROM `{TARGET}` AS {alias} {}", values.join(", "), modify.rest);
    let query = Cursor::read(&text, Cursor::query)?;
    let Some(select) = query.body.as_select().filter(|select| select.having.is_none()) else {
        return Err(Error::syntax("UPDATE and DELETE take only WHERE, ORDER BY and LIMIT"));
    };
    if select.selection.is_none() && query.limit_clause.is_none() && scope.variables.is_on("sql_safe_updates") {
        return Err(Error::invalid("sql_safe_updates is on, so UPDATE and DELETE need a WHERE or a LIMIT"));
    }
    // The rows of one key may lie in several files, and must go together.
    let is_aggregate = table.schema.model == KeyModel::Aggregate;
    let by_key_alone = "DELETE chooses the rows of an AGGREGATE KEY table by their key columns alone";
    if is_aggregate && (query.limit_clause.is_some() || query.fetch.is_some()) {
        return Err(Error::invalid(format!("{by_key_alone}, so it takes no LIMIT")));
    }
    let planned = scope.plan_with_target(query, state, (TARGET, table, modify.partitions.as_deref()));
    let planned = planned.map_err(|error| {
        if is_aggregate && error.kind() == ErrorKind::UnknownColumn { error.context(by_key_alone) } else { error }
    })?;
    Ok(state.create_physical_plan(&planned.plan).await?)
}

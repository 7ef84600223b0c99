//! Traces a query back to the tables that it reads, and a result's column to the table column that it shows unchanged.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::{Distinct, Expr, JoinType, LogicalPlan};
use wharf_catalog::{Column, Table, TableId};

use super::TableScan;

/// Views are part of the plan by now.
pub(crate) fn reads_table(plan: &LogicalPlan, table: TableId) -> Result<bool> {
    let visit = |node: &LogicalPlan| {
        let provider =
            if let LogicalPlan::TableScan(scan) = node { source_as_provider(&scan.source).ok() } else { None };
        let is_it =
            provider.is_some_and(|it| it.downcast_ref::<TableScan>().is_some_and(|scan| scan.table().id == table));
        Ok(if is_it { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    Ok(plan.apply_with_subqueries(visit)? == TreeNodeRecursion::Stop)
}

/// The plan must not have been optimized.
pub(crate) fn declared_column(plan: &LogicalPlan, position: usize) -> Option<(Arc<Table>, Column)> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            let provider = source_as_provider(&scan.source).ok()?;
            let table = provider.downcast_ref::<TableScan>()?.table();
            let column = table.schema.column(scan.projected_schema.fields().get(position)?.name())?;
            Some((table.clone(), column.clone()))
        }
        LogicalPlan::Projection(projection) => through(projection.expr.get(position)?, &projection.input),
        LogicalPlan::Aggregate(aggregate) if aggregate.group_expr_len().ok()? == aggregate.group_expr.len() => {
            through(aggregate.group_expr.get(position)?, &aggregate.input)
        }
        LogicalPlan::Join(join) => match position.checked_sub(join.left.schema().fields().len()) {
            _ if matches!(join.join_type, JoinType::RightSemi | JoinType::RightAnti) => {
                declared_column(&join.right, position)
            }
            Some(position) => declared_column(&join.right, position),
            None => declared_column(&join.left, position),
        },
        LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::Sort(_)
        | LogicalPlan::Limit(_)
        | LogicalPlan::Window(_)
        | LogicalPlan::Distinct(Distinct::All(_)) => declared_column(plan.inputs().first()?, position),
        _ => None,
    }
}

fn through(expr: &Expr, input: &LogicalPlan) -> Option<(Arc<Table>, Column)> {
    match expr {
        Expr::Alias(alias) => through(&alias.expr, input),
        Expr::Column(column) => declared_column(input, input.schema().maybe_index_of_column(column)?),
        _ => None,
    }
}

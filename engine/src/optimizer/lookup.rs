//! `SELECT columns FROM table WHERE key = constant` needs no optimizer, which would take most of its time.

use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, ident, lit};

use crate::operator::Plan;
use crate::table::TableScan;

/// `plan` is as the statement wrote it. None if it is anything else, or does not give the whole sort key.
pub(crate) fn lookup(plan: &LogicalPlan, state: &SessionState) -> Option<Result<Plan>> {
    let LogicalPlan::Projection(projection) = plan else { return None };
    let LogicalPlan::Filter(filter) = projection.input.as_ref() else { return None };
    let table =
        if let LogicalPlan::SubqueryAlias(alias) = filter.input.as_ref() { &alias.input } else { &filter.input };
    let LogicalPlan::TableScan(scan) = table.as_ref() else { return None };
    let provider = source_as_provider(&scan.source).ok()?;
    let (table, schema) = (provider.downcast_ref::<TableScan>()?, scan.projected_schema.as_arrow());

    let equality = |condition: &Expr| {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return None };
        let (name, value) = (&left.try_as_col()?.name, right.as_literal()?);
        let (from, to) = (value.data_type(), schema.field_with_name(name).ok()?.data_type());
        // Other pairs of types have rules of their own.
        let is_alike = (from.is_signed_integer() && to.is_signed_integer()) || (from.is_string() && to.is_string());
        Some((name.clone(), ident(name).eq(lit(value.cast_to(to).ok().filter(|_| is_alike)?))))
    };
    // Every WHERE is given an `AND TRUE`, to make a condition of it.
    let conditions = split_conjunction(&filter.predicate).into_iter().filter(|condition| **condition != lit(true));
    let (named, filters): (Vec<_>, Vec<_>) = conditions.map(equality).collect::<Option<_>>()?;
    let definition = &table.table().schema;
    let key = definition.columns_with(definition.file_order());
    if key.is_empty() || !key.iter().all(|column| named.contains(&column.name.to_lowercase())) {
        return None;
    }
    let position = |item: &Expr| {
        let shown = if let Expr::Alias(alias) = item { &alias.expr } else { item };
        schema.index_of(&shown.try_as_col()?.name).ok()
    };
    table.lookup(state, &projection.expr.iter().map(position).collect::<Option<_>>()?, &filters).transpose()
}

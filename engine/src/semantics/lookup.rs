//! A correlated subquery that looks up one value: `(SELECT name FROM d WHERE d.id = e.dept)`.
//!
//! DataFusion runs one only if it aggregates. So one aggregate takes the value, and another counts the
//! rows. They are compared outside the subquery, since only the keys that are looked up must be unique.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Column;
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{count, first_value};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, Subquery, Volatility, create_udf, lit, when,
};

use crate::error::Error;

pub(super) static AT_MOST_ONE_ROW: LazyLock<ScalarUDF> = LazyLock::new(|| {
    create_udf("at_most_one_row", vec![DataType::Int64], DataType::Boolean, Volatility::Immutable, Arc::new(check))
});

/// None if DataFusion can judge the subquery as it is.
pub(super) fn aggregated(subquery: &Subquery) -> Result<Option<Expr>> {
    let rows = &subquery.subquery;
    if subquery.outer_ref_columns.is_empty() || is_aggregate(rows) {
        return Ok(None);
    }
    if matches!(**rows, LogicalPlan::Limit(_)) {
        let advice = "use min, max, min_by or max_by";
        return Err(Error::unsupported(format!("LIMIT in a correlated subquery is not supported; {advice}")).into());
    }
    let over_rows = |aggregate: Expr| -> Result<Expr> {
        let plan = LogicalPlanBuilder::new_from_arc(rows.clone()).aggregate(Vec::<Expr>::new(), [aggregate])?;
        let result = Expr::Column(Column::from(plan.schema().qualified_field(0)));
        Ok(Expr::ScalarSubquery(subquery.with_plan(Arc::new(plan.project([result.alias("found")])?.build()?))))
    };
    let value = first_value(Expr::Column(Column::from(rows.schema().qualified_field(0))), Vec::new());
    Ok(Some(when(AT_MOST_ONE_ROW.call(vec![over_rows(count(lit(1i64)))?]), over_rows(value)?).end()?))
}

/// An aggregate without GROUP BY has one row even if nothing matches, which DataFusion forgets in EXISTS and IN.
pub(super) fn is_correlated_total(subquery: &Subquery) -> bool {
    !subquery.outer_ref_columns.is_empty() && is_total(below_projections(&subquery.subquery))
}

/// Whether such an aggregate has its row, which only HAVING can take away. None for any other subquery.
pub(super) fn total_exists(subquery: &Subquery) -> Result<Option<Expr>> {
    Ok(match below_projections(&subquery.subquery) {
        _ if subquery.outer_ref_columns.is_empty() => None,
        LogicalPlan::Filter(having) if is_total(&having.input) && !having.predicate.contains_outer() => {
            let total = LogicalPlanBuilder::new_from_arc(having.input.clone());
            let holds = total.project([having.predicate.clone().alias("holds")])?.build()?;
            Some(Expr::ScalarSubquery(subquery.with_plan(Arc::new(holds))).is_true())
        }
        rows => is_total(rows).then(|| lit(true)),
    })
}

fn is_total(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Aggregate(total) if total.group_expr.is_empty())
}

fn below_projections(mut plan: &LogicalPlan) -> &LogicalPlan {
    while let LogicalPlan::Projection(projection) = plan {
        plan = &projection.input;
    }
    plan
}

fn is_aggregate(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(_) | LogicalPlan::SubqueryAlias(_) => plan.inputs().into_iter().all(is_aggregate),
        LogicalPlan::Filter(filter) => matches!(*filter.input, LogicalPlan::Aggregate(_)),
        other => matches!(other, LogicalPlan::Aggregate(_)),
    }
}

fn check(args: &[ColumnarValue]) -> Result<ColumnarValue> {
    let counts = ColumnarValue::values_to_arrays(args)?.remove(0);
    if counts.as_primitive::<Int64Type>().iter().flatten().any(|rows| rows > 1) {
        return Err(Error::invalid("Subquery returns more than 1 row").into());
    }
    Ok(ColumnarValue::Array(Arc::new(BooleanArray::from(vec![true; counts.len()]))))
}

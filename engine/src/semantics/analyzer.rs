//! Converts operands before DataFusion's coercion can, since its casts fail on a value that does not fit.

use std::iter::once;
use std::mem::take;

use chrono::{DateTime, Utc};
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{BinaryExpr, Case, Expr, ExprSchemable, LogicalPlan, Operator, lit};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;

use super::comparison::{Comparer, comparison_of, is_plain};
use super::operators::{as_condition, binary, converted};
use super::{like, lookup, relations};
use crate::functions::typing::{Comparison, common_type};
use crate::functions::{call, value_at_instant};
use crate::zone::Zone;

#[derive(Debug)]
pub(super) struct ConvertOperands;

impl AnalyzerRule for ConvertOperands {
    fn name(&self) -> &str {
        "convert_operands"
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        let statement = Statement { options, zone: Zone::of(options)?, now: Utc::now() };
        Ok(plan.transform_up_with_subqueries(|node| statement.rewrite_node(node).map(Transformed::yes))?.data)
    }
}

struct Statement<'a> {
    options: &'a ConfigOptions,
    zone: Zone,
    now: DateTime<Utc>,
}

impl Statement<'_> {
    fn rewrite_node(&self, mut node: LogicalPlan) -> Result<LogicalPlan> {
        let mut schema = merge_schema(&node.inputs());
        match &mut node {
            // The nodes above need the union's final types.
            LogicalPlan::Union(union) => {
                relations::unify_branches(union)?;
                return TypeCoercionRewriter::new(&schema).coerce_plan(node);
            }
            LogicalPlan::TableScan(scan) => {
                schema = DFSchema::try_from_qualified_schema(scan.table_name.clone(), &scan.source.schema())?;
            }
            _ => {}
        }
        let names = NamePreserver::new(&node);
        let rewritten = node.map_expressions(|expr| {
            let name = names.save(&expr);
            let rewritten = expr.transform_up(|expr| self.rewrite(expr, &schema).map(Transformed::yes))?;
            Ok(rewritten.update_data(|expr| name.restore(expr)))
        })?;
        rewritten.data.recompute_schema()
    }

    fn rewrite(&self, mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
        let comparer = Comparer { schema, zone: &self.zone };
        match &mut expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let (left, right) = (take(&mut **left), take(&mut **right));
                return match comparison_of(*op) {
                    Some(comparison) => comparer.compare(left, *op, right, comparison),
                    None => binary(left, *op, right, schema),
                };
            }
            Expr::Between(between) => {
                comparer.unify(vec![&mut between.expr, &mut between.low, &mut between.high], Comparison::Order)?;
                if must_not_copy(&between.expr)? && is_plain(&between.expr.get_type(schema)?) {
                    let operands = [&mut between.expr, &mut between.low, &mut between.high];
                    let test = call("is_between", operands.map(|operand| take(&mut **operand)).into());
                    return Ok(if between.negated { !test } else { test });
                }
            }
            Expr::InList(list) => {
                comparer.unify(once(&mut *list.expr).chain(&mut list.list).collect(), Comparison::Equality)?;
            }
            Expr::Exists(test) => {
                if let Some(exists) = lookup::total_exists(&test.subquery)? {
                    return Ok(if test.negated { !exists } else { exists });
                }
            }
            Expr::InSubquery(test) if lookup::is_correlated_total(&test.subquery) => {
                let op = if test.negated { Operator::NotEq } else { Operator::Eq };
                let total = Expr::ScalarSubquery(test.subquery.clone());
                return comparer.compare(take(&mut *test.expr), op, total, Comparison::Equality);
            }
            Expr::InSubquery(test) => {
                relations::unify_with_subquery(&mut test.expr, &mut test.subquery, Comparison::Equality, &comparer)?;
            }
            Expr::SetComparison(test) => {
                let comparison = comparison_of(test.op).unwrap_or(Comparison::Order);
                relations::unify_with_subquery(&mut test.expr, &mut test.subquery, comparison, &comparer)?;
            }
            Expr::ScalarSubquery(subquery) => return Ok(lookup::aggregated(subquery)?.unwrap_or(expr)),
            Expr::Case(case) => rewrite_case(case, &comparer)?,
            Expr::Like(test) => like::rewrite(test, schema)?,
            Expr::Not(operand)
            | Expr::IsTrue(operand)
            | Expr::IsFalse(operand)
            | Expr::IsUnknown(operand)
            | Expr::IsNotTrue(operand)
            | Expr::IsNotFalse(operand)
            | Expr::IsNotUnknown(operand) => **operand = as_condition(take(operand), schema)?,
            Expr::ScalarFunction(function) => {
                if let Some(value) = value_at_instant(function, self.now, self.options)? {
                    return Ok(lit(value));
                }
            }
            _ => {}
        }
        Ok(expr)
    }
}

/// DataFusion turns BETWEEN into two comparisons, each with a copy of the subject. That would draw a
/// random value twice, and double a nest of BETWEENs at each level.
fn must_not_copy(subject: &Expr) -> Result<bool> {
    subject.exists(|part| Ok(matches!(part, Expr::Between(_)) || part.is_volatile_node()))
}

fn rewrite_case(case: &mut Case, comparer: &Comparer) -> Result<()> {
    let schema = comparer.schema;
    let (tests, mut results): (Vec<_>, Vec<_>) =
        case.when_then_expr.iter_mut().map(|(test, result)| (&mut **test, &mut **result)).unzip();
    match case.expr.as_deref_mut() {
        Some(subject) => comparer.unify(once(subject).chain(tests).collect(), Comparison::Equality)?,
        None => {
            for test in tests {
                *test = as_condition(take(test), schema)?;
            }
        }
    }
    results.extend(case.else_expr.as_deref_mut());
    let types = results.iter().map(|result| result.get_type(schema)).collect::<Result<Vec<_>>>()?;
    if types.iter().all(is_plain) && types.iter().any(|other| *other != types[0]) {
        let common = common_type(&types)?;
        for result in results {
            *result = converted(take(result), &common, schema)?;
        }
    }
    Ok(())
}

//! `EXISTS (…)` and `x IN (SELECT …)` as values.
//!
//! DataFusion runs them only in a filter, and there as true or false even where IN is NULL. Each
//! becomes a join that marks the rows with a match, and IN gets two more marks that find the NULLs.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::error::Result;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Filter, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, lit, when,
};
use datafusion::optimizer::decorrelate_predicate_subquery::DecorrelatePredicateSubquery;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use datafusion::scalar::ScalarValue;

use crate::error::Error;

#[derive(Debug)]
pub(super) struct MarkSubqueries;

impl OptimizerRule for MarkSubqueries {
    fn name(&self) -> &str {
        "mark_subqueries"
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        plan.transform_up_with_subqueries(|node| match &node {
            LogicalPlan::Filter(filter)
                if split_conjunction(&filter.predicate).into_iter().all(is_left_to_datafusion) =>
            {
                Ok(Transformed::no(node))
            }
            LogicalPlan::Filter(_)
            | LogicalPlan::Projection(_)
            | LogicalPlan::Aggregate(_)
            | LogicalPlan::Window(_) => mark_node(node, config),
            _ => Ok(Transformed::no(node)),
        })
    }
}

/// DataFusion's anti join knows about NULLs, unless the subquery is correlated.
fn is_left_to_datafusion(condition: &Expr) -> bool {
    matches!(condition, Expr::InSubquery(test) if test.subquery.outer_ref_columns.is_empty())
        || takes_null_as_false(condition)
}

fn takes_null_as_false(condition: &Expr) -> bool {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And | Operator::Or, right }) => {
            takes_null_as_false(left) && takes_null_as_false(right)
        }
        Expr::InSubquery(test) => !test.negated,
        other => !other.exists(|part| Ok(matches!(part, Expr::InSubquery(_)))).unwrap_or(false),
    }
}

fn mark_node(node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let is_test = |part: &Expr| Ok(matches!(part, Expr::InSubquery(_) | Expr::Exists(_)));
    let mut has_test = false;
    node.apply_expressions(|expr| {
        has_test |= expr.exists(is_test)?;
        Ok(TreeNodeRecursion::Continue)
    })?;
    if !has_test {
        return Ok(Transformed::no(node));
    }
    let (columns, names) = (node.schema().columns(), NamePreserver::new(&node));
    let mut marker = Marker { rows: node.inputs()[0].clone(), config };
    let node = node.map_expressions(|expr| {
        let name = names.save(&expr);
        Ok(expr.transform_up(|part| marker.replace(part))?.update_data(|expr| name.restore(expr)))
    })?;
    let node = node.data.map_children(|_| Ok(Transformed::yes(marker.rows.clone())))?.data;
    let node = match node {
        // A filter keeps the schema that it was made with.
        LogicalPlan::Filter(filter) => LogicalPlan::Filter(Filter::try_new(filter.predicate, filter.input)?),
        other => other.recompute_schema()?,
    };
    Ok(Transformed::yes(LogicalPlanBuilder::from(node).project(columns.into_iter().map(Expr::Column))?.build()?))
}

struct Marker<'a> {
    /// The node's input, with the marks so far.
    rows: LogicalPlan,
    config: &'a dyn OptimizerConfig,
}

impl Marker<'_> {
    fn replace(&mut self, expr: Expr) -> Result<Transformed<Expr>> {
        let (value, negated) = match expr {
            Expr::Exists(Exists { subquery, negated }) => (self.has_rows(&subquery, None)?, negated),
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => (self.is_among(*expr, subquery)?, negated),
            other => return Ok(Transformed::no(other)),
        };
        Ok(Transformed::yes(if negated { !value } else { value }))
    }

    fn is_among(&mut self, value: Expr, subquery: Subquery) -> Result<Expr> {
        let (table, field) = subquery.subquery.schema().qualified_field(0);
        let mut doubts = Vec::new();
        if field.is_nullable() {
            doubts.push(self.has_rows(&subquery, Some(Expr::Column(Column::from((table, field))).is_null()))?);
        }
        if value.nullable(self.rows.schema())? {
            doubts.push(value.clone().is_null().and(self.has_rows(&subquery, None)?));
        }
        let is_found = self.mark(Expr::InSubquery(InSubquery::new(Box::new(value), subquery, false)))?;
        match doubts.into_iter().reduce(Expr::or) {
            Some(doubt) => when(is_found, lit(true)).when(doubt, lit(ScalarValue::Boolean(None))).otherwise(lit(false)),
            None => Ok(is_found),
        }
    }

    fn has_rows(&mut self, subquery: &Subquery, condition: Option<Expr>) -> Result<Expr> {
        let mut rows = LogicalPlanBuilder::new_from_arc(subquery.subquery.clone());
        if let Some(condition) = condition {
            rows = rows.filter(condition)?;
        }
        // Otherwise every row would be paired with every row of the subquery.
        if subquery.outer_ref_columns.is_empty() {
            rows = rows.limit(0, Some(1))?;
        }
        self.mark(Expr::Exists(Exists::new(subquery.with_plan(Arc::new(rows.build()?)), false)))
    }

    /// DataFusion makes a mark join of a test that is not a whole condition. Its filter is then thrown away.
    fn mark(&mut self, test: Expr) -> Result<Expr> {
        let filter = LogicalPlan::Filter(Filter::try_new(test.is_true(), Arc::new(self.rows.clone()))?);
        if let LogicalPlan::Projection(projection) =
            DecorrelatePredicateSubquery::new().rewrite(filter, self.config)?.data
            && let LogicalPlan::Filter(Filter { predicate: Expr::IsTrue(mark), input, .. }) = projection.input.as_ref()
        {
            self.rows = LogicalPlan::clone(input);
            return Ok(Expr::clone(mark));
        }
        Err(Error::unsupported("This subquery's use of the outer query's columns is not supported; write a join")
            .into())
    }
}

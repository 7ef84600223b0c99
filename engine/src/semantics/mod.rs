//! Gives operators the meaning they have in StarRocks, where DataFusion's differs.
//!
//! The work is done at three points, each as late as DataFusion allows:
//!
//! 1. [`rewrite_syntax`] changes the few forms that DataFusion refuses before any hook sees them.
//! 2. The planner turns operators into expressions that have a type.
//! 3. The analyzer rule converts operands, now that their types are final. Until then a CASE or a
//!    UNION claims the type of its first branch.
//!
//! One optimizer rule then plans the subqueries that DataFusion cannot.

mod analyzer;
mod bits;
mod comparison;
mod flat_case;
mod like;
mod lookup;
mod marks;
mod operators;
mod planner;
mod relations;
mod strict_cast;
mod syntax;

use std::sync::Arc;

use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::ScalarUDF;
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion::optimizer::{Analyzer, AnalyzerRule, Optimizer, OptimizerRule};
pub(crate) use flat_case::CaseNest;
pub(crate) use operators::as_condition;
pub(crate) use strict_cast::{strict_cast_function, strict_cast_target};
pub(crate) use syntax::{make_condition, rewrite_syntax};

/// Ours, then DataFusion's.
pub(crate) fn expr_planners() -> Vec<Arc<dyn ExprPlanner>> {
    let mut planners = SessionStateDefaults::default_expr_planners();
    planners.insert(0, Arc::new(planner::OperatorPlanner));
    planners
}

/// Ours, then DataFusion's.
pub(crate) fn analyzer_rules() -> Vec<Arc<dyn AnalyzerRule + Send + Sync>> {
    let mut rules = Analyzer::new().rules;
    rules.insert(0, Arc::new(analyzer::ConvertOperands));
    rules
}

/// DataFusion's, with ours just before they come to subqueries.
pub(crate) fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules = Optimizer::new().rules;
    let subqueries = rules.iter().position(|rule| rule.name() == "decorrelate_predicate_subquery");
    rules.insert(subqueries.unwrap_or(0), Arc::new(marks::MarkSubqueries));
    rules
}

/// The functions that stand in for syntax.
pub(crate) fn functions() -> Vec<Arc<ScalarUDF>> {
    let others = [flat_case::function(), like::WITH_BACKSLASHES.clone(), lookup::AT_MOST_ONE_ROW.clone()];
    bits::SHIFTS.iter().cloned().chain(others).map(Arc::new).collect()
}

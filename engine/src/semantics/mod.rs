//! Gives operators the meaning they have in StarRocks, where DataFusion's differs.
//!
//! The work is done at three points, each as late as DataFusion allows:
//!
//! 1. [`rewrite_syntax`] changes the few forms that DataFusion refuses before any hook sees them.
//! 2. The planner turns operators into expressions that have a type.
//! 3. The analyzer rule converts operands, now that their types are final. Until then a CASE or a
//!    UNION claims the type of its first branch.

mod analyzer;
mod comparison;
mod operators;
mod planner;
mod syntax;

use std::sync::Arc;

use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::planner::ExprPlanner;
use datafusion::optimizer::{Analyzer, AnalyzerRule};

pub(crate) use operators::as_condition;
pub(crate) use syntax::{call, rewrite_syntax};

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

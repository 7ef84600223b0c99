//! From a parsed query to a logical plan and the labels of its columns.

use datafusion::execution::SessionState;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::LogicalPlan;
use sqlparser::ast::{Query, Statement};

use super::labels::written_labels;
use super::names::Qualifiers;
use super::rewrite::Rewriter;
use super::{Environment, expansion};
use crate::error::Result;

pub(crate) struct PlannedQuery {
    /// Not yet optimized.
    pub plan: LogicalPlan,
    pub labels: Vec<String>,
}

pub(crate) fn plan_query(
    mut query: Box<Query>,
    state: &SessionState,
    environment: &dyn Environment,
) -> Result<PlannedQuery> {
    expansion::check(&query)?;
    let written = written_labels(&query);
    let mut rewriter = Rewriter::new(state, environment, Qualifiers::of(&query));
    rewriter.rewrite(&mut query)?;
    let planner = rewriter.planner;
    let plan = planner.sql().sql_statement_to_plan(Statement::Query(query))?;
    // A WITH clause can carry a statement, and DataFusion's own would reach the disk.
    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false).verify_plan(&plan)?;

    let (fields, spellings) = (plan.schema().fields(), planner.spellings.borrow());
    let labels = written.filter(|labels| labels.len() == fields.len());
    let labels = labels.unwrap_or_else(|| fields.iter().map(|field| spellings.label(field.name())).collect());
    Ok(PlannedQuery { plan, labels })
}

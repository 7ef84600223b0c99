//! EXPLAIN. Only ANALYZE runs anything, and only for statements that change nothing.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::datasource::{MemTable, provider_as_source};
use datafusion::execution::SessionState;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;

use super::{Scope, dispatch};
use crate::error::{Error, Result};
use crate::export::ExportPlan;
use crate::load::InsertPlan;
use crate::operator::Plan;
use crate::sql::PlannedQuery;
use crate::sql::ast::Parsed;
use crate::table::ScanNotes;

const LABEL: &str = "Explain String";
const STAGES: &str = "Stages";

/// A query that yields the explanation, one line to a row.
pub(super) async fn explain(
    parsed: Parsed,
    analyze: bool,
    scope: &Scope,
    mut state: SessionState,
) -> Result<PlannedQuery> {
    if analyze && !matches!(parsed, Parsed::Query(_) | Parsed::Show { .. }) {
        return Err(Error::unsupported("EXPLAIN ANALYZE is not supported for a statement that changes something"));
    }
    let notes = Arc::new(ScanNotes::default());
    state.config_mut().set_extension(notes.clone());
    let operators = |plan: &Plan| DisplayableExecutionPlan::new(plan.as_ref()).indent(false).to_string();
    let mut sections = Vec::new();
    if let Parsed::Insert(insert) = parsed {
        let insert = InsertPlan::new(insert, scope, &state).await?;
        sections.push(("Physical plan", operators(&insert.plan)));
        sections.push((STAGES, insert.stages().await?));
    } else if let Parsed::Export(export) = parsed {
        let export = ExportPlan::new(export, scope, &state).await?;
        let ExportPlan { plan, pipeline, .. } = &export;
        sections.push(("Logical plan", plan.display_indent().to_string()));
        sections.push(("Physical plan", operators(&state.create_physical_plan(plan).await?)));
        sections.push(("Export pipeline", operators(pipeline)));
        sections.push((STAGES, export.stages().await?));
    } else if let Parsed::Modify(modify) = parsed {
        let table = scope.table(&modify.table)?;
        sections.push(("Physical plan", operators(&InsertPlan::of_modify(modify, table, scope, &state).await?.plan)));
    } else {
        let (query, request) = dispatch::plan(parsed, scope, &state)?;
        sections.push(("Logical plan", state.optimize(&query.plan)?.display_indent().to_string()));
        let (plan, spread) = dispatch::compile(&query, &state, &scope.core).await?;
        if let Some(spread) = spread.as_ref().filter(|_| analyze)
            && let Some(stages) = spread.analyze().await?
        {
            sections.push((STAGES, stages));
        } else if analyze {
            execute_stream(plan.clone(), state.task_ctx())?.try_for_each(async |_| Ok(())).await?;
            sections.push((
                "Physical plan",
                DisplayableExecutionPlan::with_metrics(plan.as_ref()).indent(false).to_string(),
            ));
        } else {
            sections.push(("Physical plan", operators(&plan)));
            if let Some(spread) = spread {
                sections.push((STAGES, spread.explain(&|rows| rows).await?));
            }
        }
        if let Some(request) = request {
            sections.push(("Load pipeline", operators(&request.outline(&scope.core).await?)));
        }
    }
    sections.push(("Tables", notes.0.lock().join("\n")));

    let mut lines = Vec::new();
    for (title, text) in sections.iter().filter(|(_, text)| !text.is_empty()) {
        lines.push(format!("{title}:"));
        lines.extend(text.lines().map(|line| format!("  {line}")));
    }
    let batch = RecordBatch::try_from_iter([(LABEL, Arc::new(StringViewArray::from_iter_values(lines)) as ArrayRef)])?;
    let table = provider_as_source(Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?));
    Ok(PlannedQuery {
        plan: LogicalPlanBuilder::scan("explain", table, None)?.build()?,
        labels: vec![LABEL.to_owned()],
    })
}

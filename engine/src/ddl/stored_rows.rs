//! A generated column that is added later is computed as the older rows are read, where nothing can
//! be rejected. So ALTER TABLE reads those rows once, and refuses a column that they do not fit.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use chrono::Utc;
use datafusion::datasource::TableProvider;
use datafusion::execution::SessionState;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use wharf_catalog::{Column, Generated, Schema, Table};

use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::{ExprCompiler, columns_in};
use crate::table::TableScan;
use crate::values::{convert, out_of_bounds, text_at};
use crate::zone::Zone;

/// Returns a warning for each new column whose values are cut.
pub(super) async fn check_stored_rows(
    table: &Table,
    altered: Schema,
    scope: &Scope,
    state: &SessionState,
) -> Result<Vec<String>> {
    let schema = Arc::new(altered);
    let scan = TableScan::new(
        Arc::new(Table { schema: schema.clone(), ..table.clone() }),
        scope.core.machine.storage.clone(),
        None,
    );
    let mut warnings = Vec::new();
    for column in schema.visible_columns().iter().filter(|column| column.id >= table.schema.next_column_id) {
        let Some(generated) = &column.generated else { continue };
        let cut = scope.killed.run_until_cancelled(count_cut_values(column, generated, &scan, state)).await;
        let cut = cut
            .ok_or_else(Error::interrupted)?
            .map_err(|error| error.context(format!("Generated column '{}'", column.name)))?;
        warnings.extend((cut > 0).then(|| {
            format!("{cut} stored rows give '{}' a value that is cut to fit {}", column.name, column.column_type)
        }));
    }
    Ok(warnings)
}

async fn count_cut_values(
    column: &Column,
    generated: &Generated,
    scan: &TableScan,
    state: &SessionState,
) -> Result<usize> {
    let inputs =
        columns_in(&generated.expression)?.iter().filter_map(|name| scan.table().schema.position(name)).collect();
    let (plan, zone): (_, Zone) = (scan.scan(state, Some(&inputs), &[], None).await?, generated.time_zone.parse()?);
    let expression = ExprCompiler::new(zone.clone(), Utc::now()).value(&generated.expression, &plan.schema())?;
    let (mut batches, mut cut) = (execute_stream(plan, state.task_ctx())?, 0);
    while let Some(batch) = batches.try_next().await? {
        let computed = expression.evaluate(batch.columns(), batch.num_rows())?;
        let converted = convert(&computed, &column.column_type, &zone)?;
        let misfits = converted.nulled.or_else(|| out_of_bounds(&converted.values, &column.column_type));
        if let Some(value) = misfits.and_then(|rows| text_at(&computed, rows.set_indices().next()?)) {
            return Err(Error::invalid(format!(
                "a stored row gives '{value:.100}', which does not fit {}",
                column.column_type
            )));
        }
        cut += converted.truncated.as_ref().map_or(0, BooleanBuffer::count_set_bits);
    }
    Ok(cut)
}

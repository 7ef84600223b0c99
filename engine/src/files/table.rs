//! A call's files as a table for DataFusion.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::project_schema;
use datafusion::logical_expr::{Expr, TableType};

use super::scan::{FilesScan, guess_rows};
use super::source::Source;
use crate::engine::Core;
use crate::load::weight;
use crate::operator::{Operator, Planning, scan_with};
use crate::portable::lanes_if_large;
use crate::sql::NamedTable;
use crate::values::arrow_type;

#[derive(Debug)]
struct FilesTable {
    source: Arc<Source>,
    schema: SchemaRef,
    min_lane_bytes: u64,
}

pub(super) fn of(source: Source, core: &Core) -> NamedTable {
    let fields = source.columns.iter().map(|it| Field::new(it.name.to_lowercase(), arrow_type(&it.column_type), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let column_spellings = source.columns.iter().map(|column| column.name.clone()).collect();
    let min_lane_bytes = core.settings.get().min_bytes_per_broker_scanner;
    NamedTable { provider: Arc::new(FilesTable { source: Arc::new(source), schema, min_lane_bytes }), column_spellings }
}

impl FilesTable {
    fn plan_scan<'a>(
        &'a self,
        state: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        _: &'a [Expr],
        _: Option<usize>,
    ) -> Planning<'a> {
        Box::pin(async move {
            let sizes = || self.source.files.iter().map(|file| file.size);
            let by_size = sizes().map(weight).sum::<u64>() / self.min_lane_bytes;
            let lanes = lanes_if_large(state, guess_rows(sizes().sum(), self.source.columns.len()) as u64)
                .unwrap_or_else(|| (by_size as usize).clamp(1, state.config().target_partitions()));
            let columns = projection.cloned().unwrap_or_else(|| (0..self.source.columns.len()).collect());
            let scan = FilesScan::new(&self.source, columns, lanes);
            Ok(scan.into_plan(Vec::new(), project_schema(&self.schema, projection)?, lanes))
        })
    }
}

impl TableProvider for FilesTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    scan_with!(plan_scan);
}

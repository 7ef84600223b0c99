//! A call's files as a table for DataFusion.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::project_schema;
use datafusion::logical_expr::{Expr, TableType};

use super::scan::FilesScan;
use super::source::Source;
use crate::engine::Core;
use crate::formats::Splits;
use crate::load::{Lanes, weight};
use crate::operator::{Operator, Planning, scan_with};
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
            let total: u64 = self.source.files.iter().map(|file| weight(file.size)).sum();
            let count = ((total / self.min_lane_bytes) as usize).clamp(1, state.config().target_partitions());
            let (mut assigner, mut lanes) = (Lanes::new(count, total), vec![Vec::new(); count]);
            for (index, file) in self.source.files.iter().enumerate() {
                // A reader takes what starts in its range, so a cut is safe anywhere and needs no footer.
                for (lane, range) in assigner.assign(file.size, &Splits::Anywhere) {
                    lanes[lane].push((index, range));
                }
            }
            let columns = projection.cloned().unwrap_or_else(|| (0..self.source.columns.len()).collect());
            let scan = FilesScan { source: self.source.clone(), columns, lanes };
            Ok(scan.into_plan(Vec::new(), project_schema(&self.schema, projection)?, count))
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

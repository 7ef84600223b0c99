//! One snapshot of a table, as a source of rows for DataFusion.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema as ArrowSchema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, project_schema};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::union::UnionExec;
use parking_lot::Mutex;
use parquet::arrow::RowNumber;
use wharf_catalog::{Column, KeyModel, PartitionId, Table};

use super::keys::are_distinct;
use super::scan_files::{Chosen, FileScan};
use super::{Storage, folded_scan, hidden, prune};
use crate::operator::{Planning, scan_with};
use crate::values::arrow_type;

/// Where scans say what they pruned, if a session's configuration carries it.
#[derive(Debug, Default)]
pub(crate) struct ScanNotes(pub Mutex<Vec<String>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Rows,
    /// With the hidden columns, and the rows that stand for deleted keys.
    WithHidden,
    /// Unfolded, with the hidden columns and then each row's [file](hidden::FILE) and [position](hidden::ROW).
    Stored,
    /// The same, but of an AGGREGATE KEY table only the key, since its stored values are not those that queries see.
    Changeable,
}

#[derive(Clone, Debug)]
pub(crate) struct TableScan {
    table: Arc<Table>,
    storage: Arc<Storage>,
    /// None for all of them.
    partitions: Option<HashSet<PartitionId>>,
    view: View,
    schema: TableSchema,
    needs_folding: bool,
}

impl TableScan {
    pub fn new(table: Arc<Table>, storage: Arc<Storage>, partitions: Option<HashSet<PartitionId>>) -> Self {
        Self::of(View::Rows, table, storage, partitions)
    }

    pub fn of(view: View, table: Arc<Table>, storage: Arc<Storage>, partitions: Option<HashSet<PartitionId>>) -> Self {
        // A tombstone need not have any value but its key.
        let shows_tombstones = view == View::WithHidden && table.schema.model == KeyModel::Unique;
        let field = |column: &Column| {
            let nullable = column.nullable || (shows_tombstones && !table.schema.key.contains(&column.id));
            Field::new(column.name.to_lowercase(), arrow_type(&column.column_type), nullable)
        };
        let fields: Vec<_> = columns(view, &table).into_iter().map(field).collect();
        let mut schema = TableSchema::builder(Arc::new(ArrowSchema::new(fields)));
        let is_unfolded = matches!(view, View::Stored | View::Changeable);
        if is_unfolded {
            let row = Field::new(hidden::ROW, DataType::Int64, false).with_extension_type(RowNumber);
            schema = schema
                .with_table_partition_cols(vec![Arc::new(Field::new(hidden::FILE, DataType::Int64, false))])
                .with_virtual_columns(vec![row]);
        }
        let needs_folding = table.schema.model == KeyModel::Aggregate
            && !is_unfolded
            && !are_distinct(table.files.iter(), table.schema.file_order());
        Self { table, storage, partitions, view, schema: schema.build(), needs_folding }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    pub fn columns(&self) -> Vec<&Column> {
        columns(self.view, &self.table)
    }

    fn files(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<Chosen<'_>>> {
        let may_match = match conjunction(filters.iter().cloned()) {
            Some(filter) => {
                let filter = state.create_physical_expr(filter, &DFSchema::try_from(self.schema())?)?;
                prune::may_match(&self.table, filter, self.schema())?
            }
            None => vec![true; self.table.files.len()],
        };
        let files = self.table.files.iter().enumerate().filter(|&(index, file)| {
            may_match[index] && self.partitions.as_ref().is_none_or(|chosen| chosen.contains(&file.partition))
        });
        let files = files.filter_map(|(index, file)| Chosen::new(index, file, self.view == View::WithHidden));
        let files: Vec<_> = files.collect();
        if let Some(notes) = state.config().get_extension::<ScanNotes>() {
            let Table { database, name, partitions, files: all_files, .. } = self.table.as_ref();
            let partitions_read = files.iter().map(|chosen| chosen.file.partition).collect::<HashSet<_>>().len();
            let (partitions, read, all) = (partitions.len(), files.len(), all_files.len());
            notes
                .0
                .lock()
                .push(format!("{database}.{name}: partitions={partitions_read}/{partitions}, files={read}/{all}"));
        }
        Ok(files)
    }

    fn plan_scan<'a>(
        &'a self,
        state: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> Planning<'a> {
        Box::pin(async move {
            if self.needs_folding {
                let stored = Self::of(View::Stored, self.table.clone(), self.storage.clone(), self.partitions.clone());
                return folded_scan::view(stored)?.scan(state, projection, filters, limit).await;
            }
            let (inline, on_disk): (Vec<_>, Vec<_>) =
                self.files(state, filters)?.into_iter().partition(|chosen| chosen.file.is_inline());
            let scan = FileScan {
                storage: &self.storage,
                table: &self.table,
                columns: self.columns(),
                schema: &self.schema,
                projection,
            };
            let mut inputs = Vec::new();
            inputs.extend((!on_disk.is_empty()).then(|| scan.parquet(&on_disk, limit)).transpose()?);
            inputs.extend((!inline.is_empty()).then(|| scan.inline(&inline)).transpose()?);
            match inputs.is_empty() {
                true => Ok(Arc::new(EmptyExec::new(project_schema(&self.schema(), projection)?))),
                false => UnionExec::try_new(inputs),
            }
        })
    }
}

fn columns(view: View, table: &Table) -> Vec<&Column> {
    if view == View::Changeable && table.schema.model == KeyModel::Aggregate {
        return table.schema.columns_with(&table.schema.key);
    }
    let hidden = hidden::shown(&table.schema).filter(|_| view != View::Rows);
    table.schema.visible_columns().iter().chain(hidden).collect()
}

impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.needs_folding {
            _ if filter.is_volatile() => TableProviderFilterPushDown::Unsupported,
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    scan_with!(plan_scan);
}

//! One snapshot of a table, as a source of rows for DataFusion.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{ColumnStatistics, DFSchema, ScalarValue, project_schema};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use parking_lot::Mutex;
use wharf_catalog::{DataFile, KeyModel, PartitionId, Table};

use super::adapter::StoredColumns;
use super::reader::{PinnedFile, VerifyingReaders};
use super::{Storage, folded_scan, logical_schema, prune, statistics};

/// A file's place in the order of arrival. No declared column has a capital letter in a plan.
pub(super) const ARRIVAL: &str = "_Arrival";

/// Where scans say what they pruned, if a session's configuration carries it.
#[derive(Debug, Default)]
pub(crate) struct ScanNotes(pub Mutex<Vec<String>>);

#[derive(Clone, Debug)]
pub(crate) struct TableScan {
    table: Arc<Table>,
    storage: Arc<Storage>,
    /// None for all of them.
    partitions: Option<HashSet<PartitionId>>,
    /// Whether rows come as they are stored, unfolded, followed by [`ARRIVAL`].
    is_raw: bool,
}

impl TableScan {
    pub fn new(table: Arc<Table>, storage: Arc<Storage>, partitions: Option<HashSet<PartitionId>>) -> Self {
        Self { table, storage, partitions, is_raw: false }
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// A file holds each key once, and a key lives in one partition.
    fn needs_folding(&self) -> bool {
        let mut seen = HashSet::new();
        self.table.schema.model == KeyModel::Aggregate
            && !self.is_raw
            && !self.table.files.iter().all(|file| seen.insert(file.partition))
    }

    fn table_schema(&self) -> TableSchema {
        let arrival = self.is_raw.then(|| Arc::new(Field::new(ARRIVAL, DataType::Int64, false)));
        TableSchema::builder(logical_schema(&self.table.schema))
            .with_table_partition_cols(Vec::from_iter(arrival))
            .build()
    }

    fn files(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<Arc<DataFile>>> {
        let may_match = match conjunction(filters.iter().cloned()) {
            Some(filter) => {
                let schema = DFSchema::try_from(logical_schema(&self.table.schema))?;
                prune::may_match(&self.table, state.create_physical_expr(filter, &schema)?)?
            }
            None => vec![true; self.table.files.len()],
        };
        let is_chosen =
            |file: &DataFile| self.partitions.as_ref().is_none_or(|chosen| chosen.contains(&file.partition));
        let files = self.table.files.iter().zip(may_match).filter(|(file, may_match)| *may_match && is_chosen(file));
        let files: Vec<_> = files.map(|(file, _)| file.clone()).collect();
        if let Some(notes) = state.config().get_extension::<ScanNotes>() {
            let Table { database, name, partitions, files: all_files, .. } = self.table.as_ref();
            let partitions_read = files.iter().map(|file| file.partition).collect::<HashSet<_>>().len();
            let (partitions, read, all) = (partitions.len(), files.len(), all_files.len());
            notes
                .0
                .lock()
                .push(format!("{database}.{name}: partitions={partitions_read}/{partitions}, files={read}/{all}"));
        }
        Ok(files)
    }
}

#[async_trait]
impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        self.table_schema().table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.needs_folding() {
            _ if filter.is_volatile() => TableProviderFilterPushDown::Unsupported,
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if self.needs_folding() {
            let folded = folded_scan::view(Self { is_raw: true, ..self.clone() })?;
            return folded.scan(state, projection, filters, limit).await;
        }
        let files = self.files(state, filters)?;
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema(), projection)?)));
        }
        let mut statistics = statistics::of_files(&files, &self.table.schema)?;
        statistics.column_statistics.extend(self.is_raw.then(ColumnStatistics::new_unknown));
        let describe = |(file, arrival): (&Arc<DataFile>, i64)| {
            PartitionedFile::new(file.contents.path.clone(), file.contents.bytes)
                .with_partition_values(Vec::from_iter(self.is_raw.then(|| ScalarValue::from(arrival))))
                .with_extension(PinnedFile(file.clone()))
        };
        let footers = state.runtime_env().cache_manager.get_file_metadata_cache();
        let source =
            ParquetSource::new(self.table_schema()).with_parquet_file_reader_factory(Arc::new(VerifyingReaders {
                store: self.storage.store.clone(),
                footers,
            }));
        // The reader factory brings its own store, so the URL only has to be a known one.
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_group(FileGroup::new(files.iter().zip(0..).map(describe).collect()))
            .with_expr_adapter(Some(Arc::new(StoredColumns::new(&self.table.schema, &files)?)))
            .with_statistics(statistics)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}

//! The operators that read the files that a scan has chosen, without their dead rows.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder, Int64Array, RecordBatch, RecordBatchOptions};
use datafusion::common::{ColumnStatistics, ScalarValue, project_schema};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::parquet::{ParquetAccessPlan, RowGroupAccess};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use parquet::arrow::arrow_reader::RowSelection;
use roaring::RoaringBitmap;
use wharf_catalog::{Column, DataFile, Table};

use super::adapter::StoredColumns;
use super::read::{FileReader, all_but};
use super::reader::PinnedFile;
use super::{Storage, statistics};
use crate::error::Result;
use crate::operator::Plan;

pub(super) struct Chosen<'a> {
    /// Among the table's files.
    index: usize,
    pub file: &'a Arc<DataFile>,
    skipped: Cow<'a, RoaringBitmap>,
}

impl<'a> Chosen<'a> {
    /// None if no row is left.
    pub fn new(index: usize, file: &'a Arc<DataFile>, shows_tombstones: bool) -> Option<Self> {
        let skipped = match shows_tombstones || file.contents.tombstones.is_empty() {
            true => Cow::Borrowed(&*file.dead),
            false => Cow::Owned(&*file.dead | &file.contents.tombstones),
        };
        Some(Self { index, file, skipped }).filter(|chosen| chosen.rows() > 0)
    }

    fn rows(&self) -> u64 {
        self.file.contents.rows - self.skipped.len()
    }

    fn access_plan(&self) -> ParquetAccessPlan {
        let mut end = 0;
        let access = |&rows: &u32| {
            let start = end;
            end += rows;
            match self.skipped.range_cardinality(start..end) {
                0 => RowGroupAccess::Scan,
                skipped if skipped == u64::from(rows) => RowGroupAccess::Skip,
                _ => {
                    let mut kept = BooleanBufferBuilder::new(rows as usize);
                    kept.append_n(rows as usize, true);
                    self.skipped.range(start..end).for_each(|row| kept.set_bit((row - start) as usize, false));
                    RowGroupAccess::Selection(RowSelection::from_boolean_buffer(kept.finish()))
                }
            }
        };
        ParquetAccessPlan::new(self.file.contents.row_groups.iter().map(access).collect())
    }
}

pub(super) struct FileScan<'a> {
    pub storage: &'a Arc<Storage>,
    pub table: &'a Table,
    /// Those of `schema` that files hold. A file's index and a row's position may follow.
    pub columns: Vec<&'a Column>,
    pub schema: &'a TableSchema,
    pub projection: Option<&'a Vec<usize>>,
}

impl FileScan<'_> {
    pub fn parquet(&self, files: &[Chosen], limit: Option<usize>) -> Result<Plan> {
        let records: Vec<_> = files.iter().map(|chosen| chosen.file.clone()).collect();
        let mut statistics = statistics::of_files(&records, &self.columns, files.iter().map(Chosen::rows).sum())?;
        statistics.column_statistics.resize(self.schema.table_schema().fields().len(), ColumnStatistics::new_unknown());
        let describe = |chosen: &Chosen| {
            let index = self.schema.table_partition_cols().iter().map(|_| ScalarValue::from(chosen.index as i64));
            let file = PartitionedFile::new(chosen.file.contents.path.clone(), chosen.file.contents.bytes)
                .with_partition_values(index.collect())
                .with_extension(PinnedFile(chosen.file.contents.clone()));
            if chosen.skipped.is_empty() { file } else { file.with_extension(chosen.access_plan()) }
        };
        let source = ParquetSource::new(self.schema.clone())
            .with_parquet_file_reader_factory(Arc::new(self.storage.readers.clone()));
        // The reader factory brings its own store, so the URL only has to be a known one.
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
            .with_file_group(FileGroup::new(files.iter().map(describe).collect()))
            .with_expr_adapter(Some(Arc::new(StoredColumns::new(&self.table.schema))))
            .with_statistics(statistics)
            .with_projection_indices(self.projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }

    /// One batch, since a query pays for each.
    pub fn inline(&self, files: &[Chosen]) -> Result<Plan> {
        let wanted =
            self.projection.cloned().unwrap_or_else(|| (0..self.schema.table_schema().fields().len()).collect());
        let kept: Vec<_> = files.iter().map(|chosen| all_but(chosen.file, &chosen.skipped)).collect();
        let ids = wanted.iter().filter_map(|&position| self.columns.get(position)).map(|column| column.id).collect();
        let reader = FileReader::new(self.storage, &self.table.schema, ids);
        let mut stored = reader.inline(files.iter().map(|chosen| chosen.file).zip(&kept))?.into_iter();
        let places = || {
            files.iter().zip(&kept).flat_map(|(chosen, rows)| rows.iter().map(|row| [chosen.index as i64, row.into()]))
        };
        let column = |position: usize| match position.checked_sub(self.columns.len()) {
            Some(part) => Some(Arc::new(Int64Array::from_iter_values(places().map(|place| place[part]))) as ArrayRef),
            None => stored.next(),
        };
        let schema = project_schema(self.schema.table_schema(), self.projection)?;
        let rows = RecordBatchOptions::new().with_row_count(Some(files.iter().map(Chosen::rows).sum::<u64>() as usize));
        let batch =
            RecordBatch::try_new_with_options(schema.clone(), wanted.into_iter().filter_map(column).collect(), &rows)?;
        Ok(MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None)?)
    }
}

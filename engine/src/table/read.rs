//! Reads chosen rows and columns of one file through the parquet crate, in order and in today's types.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array, new_empty_array};
use arrow::compute::{cast, concat, take};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::arrow_reader::RowSelection;
use parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use roaring::RoaringBitmap;
use wharf_catalog::{ColumnId, DataFile, Schema};

use super::reader::VerifyingReader;
use super::{Storage, adapter, stored_name};
use crate::encode::PAGE_ROWS;
use crate::error::{Error, Result};
use crate::values::arrow_type;

#[derive(Clone)]
pub(super) struct FileReader {
    storage: Arc<Storage>,
    schema: Arc<Schema>,
    /// Each with its position in `schema` and its name in files.
    columns: Arc<[(usize, String)]>,
}

impl FileReader {
    pub fn new(storage: &Arc<Storage>, schema: &Arc<Schema>, columns: Vec<ColumnId>) -> Self {
        let columns = schema.positions(&columns).into_iter().zip(columns.into_iter().map(stored_name)).collect();
        Self { storage: storage.clone(), schema: schema.clone(), columns }
    }

    pub fn stream(&self, file: &Arc<DataFile>, rows: &RoaringBitmap) -> BoxStream<'static, Result<Vec<ArrayRef>>> {
        if file.is_inline() {
            return stream::iter([self.inline([(file, rows)].into_iter())]).boxed();
        }
        let mut rows = rows.iter();
        let ranges =
            std::iter::from_fn(|| rows.next_range()).map(|range| *range.start() as usize..*range.end() as usize + 1);
        let selection = RowSelection::from_consecutive_ranges(ranges, file.contents.rows as usize);
        let (reader, file) = (self.clone(), file.clone());
        let open = async move {
            let bytes = VerifyingReader::open(&reader.storage, &file.contents)?;
            let metadata = bytes.footer().await?.metadata.clone();
            let builder = ParquetRecordBatchStreamBuilder::new_with_metadata(bytes, metadata);
            let wanted = ProjectionMask::roots(builder.parquet_schema(), reader.needed(builder.schema()));
            let batches =
                builder.with_projection(wanted).with_row_selection(selection).with_batch_size(PAGE_ROWS).build()?;
            Ok::<_, Error>(batches.map(move |batch| reader.project(&batch?, &file)))
        };
        stream::once(open).try_flatten().boxed()
    }

    /// All of the rows at once.
    pub async fn gather(&self, file: &Arc<DataFile>, rows: &RoaringBitmap) -> Result<Vec<ArrayRef>> {
        self.join(self.stream(file, rows).try_collect().await?)
    }

    /// Rows of any number of inline files, as one batch.
    pub fn inline<'a>(
        &self,
        files: impl Iterator<Item = (&'a Arc<DataFile>, &'a RoaringBitmap)>,
    ) -> Result<Vec<ArrayRef>> {
        let read = |(file, rows): (&Arc<DataFile>, &RoaringBitmap)| {
            let inline = file.contents.inline.as_ref().ok_or_else(|| Error::internal("a file is not inline"))?;
            let columns = self.project(inline.batch(), file)?;
            if rows.len() == file.contents.rows {
                return Ok(columns);
            }
            let rows = UInt32Array::from_iter_values(rows);
            columns.iter().map(|column| Ok(take(column, &rows, None)?)).collect()
        };
        self.join(files.map(read).collect::<Result<_>>()?)
    }

    fn join(&self, mut parts: Vec<Vec<ArrayRef>>) -> Result<Vec<ArrayRef>> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let column = |(index, (position, _)): (usize, &(usize, String))| match parts.is_empty() {
            true => Ok(new_empty_array(&arrow_type(&self.schema.columns[*position].column_type))),
            false => Ok(concat(&parts.iter().map(|part| part[index].as_ref()).collect::<Vec<_>>())?),
        };
        self.columns.iter().enumerate().map(column).collect()
    }

    /// A generated column that the file lacks may read any other.
    fn needed(&self, stored: &arrow::datatypes::Schema) -> Vec<usize> {
        let found = self.columns.iter().map(|(_, name)| stored.column_with_name(name).map(|(index, _)| index));
        let is_generated = self.columns.iter().map(|(position, _)| self.schema.columns[*position].generated.is_some());
        match found.clone().zip(is_generated).any(|(index, is_generated)| index.is_none() && is_generated) {
            true => (0..stored.fields().len()).collect(),
            false => found.flatten().collect(),
        }
    }

    fn project(&self, batch: &RecordBatch, file: &DataFile) -> Result<Vec<ArrayRef>> {
        let (rows, constant) =
            (batch.num_rows(), |value| Arc::new(Int64Array::from_value(value, batch.num_rows())) as ArrayRef);
        let column = |(position, name): &(usize, String)| {
            let column = &self.schema.columns[*position];
            Ok(match (batch.column_by_name(name), column.id) {
                (Some(values), _) => match adapter::changed_type(column, values.data_type()) {
                    Some(data_type) => cast(values, &data_type)?,
                    None => values.clone(),
                },
                (None, ColumnId::TRANSACTION) => constant(file.transaction.0),
                (None, ColumnId::VERSION) => constant(file.version.0),
                (None, _) => {
                    adapter::missing(column, &self.schema, batch.schema())?.evaluate(batch)?.into_array(rows)?
                }
            })
        };
        self.columns.iter().map(column).collect()
    }
}

/// The positions of a file that are not among those given.
pub(super) fn all_but(file: &DataFile, excluded: &RoaringBitmap) -> RoaringBitmap {
    let mut rows = RoaringBitmap::new();
    rows.insert_range(0..file.contents.rows as u32);
    rows - excluded
}

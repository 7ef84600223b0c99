//! Small commits write no file. Their rows go into the catalog, under the same sync as the commit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use wharf_catalog::{Column, ColumnId, ColumnStatistics, FileContents, InlineRows, Scalar, Schema};

use super::open_files::KeyMarks;
use super::scalar;
use crate::error::Result;
use crate::values::loose_batch;

pub(super) const MAX_BYTES: usize = 256 << 10;
/// As in a Parquet file's statistics.
const MAX_BOUND_BYTES: usize = 64;

/// About what the rows take once they no longer share a read buffer.
pub(super) fn size(batch: &RecordBatch) -> usize {
    let size = |values: &ArrayRef| match (values.as_string_view_opt(), values.as_binary_view_opt()) {
        (Some(text), _) => 16 * values.len() + text.total_buffer_bytes_used(),
        (_, Some(bytes)) => 16 * values.len() + bytes.total_buffer_bytes_used(),
        _ if values.as_any_dictionary_opt().is_some() => 16 * values.len() + values.get_buffer_memory_size(),
        _ => values
            .data_type()
            .primitive_width()
            .map_or_else(|| values.get_buffer_memory_size(), |width| width * values.len()),
    };
    batch.columns().iter().map(size).sum()
}

/// `columns` are the sorted rows of one partition.
pub(super) fn contents(columns: Vec<ArrayRef>, schema: &Schema, stored_schema: &SchemaRef) -> Result<FileContents> {
    let own_bytes = |values: ArrayRef| match (values.as_string_view_opt(), values.as_binary_view_opt()) {
        (Some(text), _) if !text.data_buffers().is_empty() => Arc::new(text.gc()) as ArrayRef,
        (_, Some(bytes)) => Arc::new(bytes.gc()),
        _ => values,
    };
    let rows = columns[0].len();
    let batch = loose_batch(stored_schema, columns.into_iter().map(own_bytes).collect(), rows)?;
    let mut described: Vec<ColumnId> = [schema.file_order(), schema.partitioning.columns()].concat();
    described.sort_unstable();
    described.dedup();
    let statistics =
        schema.positions(&described).into_iter().map(|at| statistics(&schema.columns[at], batch.column(at)));
    let (KeyMarks { key_blocks, tombstones }, inline) =
        (KeyMarks::of(std::slice::from_ref(&batch), schema)?, InlineRows::new(&batch)?);
    Ok(FileContents {
        sorted_by: Some(schema.file_order().to_vec()),
        rows: rows as u64,
        bytes: inline.bytes(),
        columns: statistics.collect::<Result<_>>()?,
        key_blocks,
        tombstones,
        inline: Some(inline),
        ..FileContents::default()
    })
}

fn statistics(column: &Column, values: &ArrayRef) -> Result<ColumnStatistics> {
    let read = scalar::reader(values)?;
    let present = || (0..values.len()).map(&read).filter(|value| *value != Scalar::Null);
    let is_short = |bound: &Scalar| !matches!(bound, Scalar::Text(text) if text.len() > MAX_BOUND_BYTES);
    let range = present().min().filter(is_short).zip(present().max().filter(is_short));
    Ok(ColumnStatistics {
        column: column.id,
        nulls: Some(values.null_count() as u64),
        range,
        scale: column.column_type.scale(),
        sketch: Vec::new(),
    })
}

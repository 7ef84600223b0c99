//! A Parquet file's footer: its columns, in the types that loads want, and its row groups.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::damaged;
use crate::error::{Error, Result};
use crate::formats::SourceFile;
use crate::formats::fetch::fetch;

/// Most footers fit in this, which saves a second request.
const TAIL_BYTES: u64 = 64 << 10;
const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// The footer's length and the magic number.
const TRAILER_BYTES: u64 = 8;

pub(super) struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// Those that have rows, in the order of their rows.
    pub row_groups: Vec<RowGroup>,
}

pub(super) struct RowGroup {
    pub index: usize,
    pub offset: u64,
    pub stored_bytes: u64,
    /// The numbers of its rows in the file, from 1.
    pub rows: Range<u64>,
    /// One for each leaf column.
    pub chunks: Vec<Range<u64>>,
}

impl Footer {
    pub async fn read(file: &SourceFile) -> Result<Self> {
        let metadata = Arc::new(read_metadata(file).await?);
        let row_groups = locate_row_groups(&metadata, file.meta.size)?;
        // A writer's own Arrow schema would make equal Parquet columns differ in type.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let plain = ArrowReaderMetadata::try_new(Arc::clone(&metadata), options).map_err(damaged)?;
        let mut leaves = plain.parquet_schema().columns().iter().map(|leaf| leaf.physical_type());
        let fields: Fields = plain.schema().fields().iter().map(|field| retype(field, &mut leaves)).collect();
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(Self { metadata: ArrowReaderMetadata::try_new(metadata, options).map_err(damaged)?, row_groups })
    }
}

async fn read_metadata(file: &SourceFile) -> Result<ParquetMetaData> {
    let size = file.meta.size;
    let tail = fetch(file, size.saturating_sub(TAIL_BYTES)..size).await?;
    let length = match tail.last_chunk() {
        Some(&[a, b, c, d, b'P', b'A', b'R', b'1']) => u64::from(u32::from_le_bytes([a, b, c, d])),
        Some([.., b'P', b'A', b'R', b'E']) => return Err(Error::unsupported("encrypted Parquet is not supported")),
        _ => return Err(Error::unreadable("the file is not Parquet or is cut short: it does not end with PAR1")),
    };
    let end = size - TRAILER_BYTES;
    if length > end.min(MAX_FOOTER_BYTES) {
        let limit = MAX_FOOTER_BYTES >> 20;
        return Err(damaged(format!(
            "its footer claims {length} bytes, more than the file or the limit of {limit} MB"
        )));
    }
    let tail = &tail[..tail.len() - TRAILER_BYTES as usize];
    match tail.len().checked_sub(length as usize) {
        Some(start) => ParquetMetaDataReader::decode_metadata(&tail[start..]),
        None => ParquetMetaDataReader::decode_metadata(&fetch(file, end - length..end).await?),
    }
    .map_err(damaged)
}

/// A row group outside the file would fall in no reader's range and be lost, so all are checked.
fn locate_row_groups(metadata: &ParquetMetaData, file_bytes: u64) -> Result<Vec<RowGroup>> {
    let mut row_groups = Vec::new();
    let mut next_row = 1_u64;
    for (index, group) in metadata.row_groups().iter().enumerate().filter(|(_, group)| group.num_rows() != 0) {
        let misplaced = || damaged(format!("row group {index} does not fit in the file"));
        let chunks = group.columns().iter().map(|chunk| chunk_range(chunk).filter(|range| range.end <= file_bytes));
        let chunks: Vec<_> = chunks.collect::<Option<_>>().ok_or_else(misplaced)?;
        let stored_bytes = chunks.iter().map(|chunk| chunk.end - chunk.start).sum();
        let offset = chunks.iter().map(|chunk| chunk.start).min();
        let offset =
            offset.filter(|&offset| offset < file_bytes && stored_bytes <= file_bytes).ok_or_else(misplaced)?;
        // Each row has at least one value, be it NULL, in each column.
        let row_count = u64::try_from(group.num_rows()).ok();
        let row_count =
            row_count.filter(|_| group.columns().iter().any(|chunk| chunk.num_values() >= group.num_rows()));
        let end_row = row_count.and_then(|count| next_row.checked_add(count));
        let end_row = end_row.ok_or_else(|| damaged(format!("row group {index} claims {} rows", group.num_rows())))?;
        row_groups.push(RowGroup { index, offset, stored_bytes, rows: next_row..end_row, chunks });
        next_row = end_row;
    }
    if i64::try_from(next_row - 1).is_ok_and(|rows| rows < metadata.file_metadata().num_rows()) {
        return Err(damaged("its row groups hold fewer rows than its footer states"));
    }
    Ok(row_groups)
}

fn chunk_range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok()?;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

/// Asks for strings as views, and for INT96 in microseconds, since nanoseconds end in the year 2262.
fn retype(field: &FieldRef, leaves: &mut impl Iterator<Item = PhysicalType>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| retype(field, leaves)).collect()),
        DataType::List(item) => DataType::List(retype(item, leaves)),
        DataType::Map(entries, is_sorted) => DataType::Map(retype(entries, leaves), *is_sorted),
        leaf => match (leaves.next(), leaf) {
            (Some(PhysicalType::INT96), _) => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            (_, DataType::Utf8) => DataType::Utf8View,
            (_, other) => other.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

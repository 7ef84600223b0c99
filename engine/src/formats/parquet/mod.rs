//! Parquet, one row group at a time. The wanted column chunks are fetched ahead and decoded from memory.

mod footer;
mod julian;
mod pages;
#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::ops::Range;

use bytes::{Buf, Bytes};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use self::footer::{Footer, RowGroup};
use self::julian::{julian_leaves, to_gregorian};
use super::fetch::fetch_ahead;
use super::{BATCH_ROWS, FileLayout, ReadRequest, SourceBatch, SourceFile, Splits};
use crate::error::{Error, Result};

/// Chunks this close together share a request, as long as it stays below the second size.
const MAX_GAP_BYTES: u64 = 64 << 10;
const MAX_SHARED_BYTES: u64 = 8 << 20;
/// A batch of wide rows is cut down to about this size.
const BATCH_BYTES: u64 = 16 << 20;

pub(super) async fn inspect(file: &SourceFile) -> Result<FileLayout> {
    let footer = Footer::read(file).await?;
    let fields = footer.metadata.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let mut offsets: Vec<u64> = footer.row_groups.iter().map(|group| group.offset).collect();
    offsets.sort_unstable();
    offsets.dedup();
    Ok(FileLayout { fields: Some(fields.collect()), splits: Splits::At(offsets) })
}

pub(super) async fn read(request: ReadRequest) -> Result<BoxStream<'static, Result<SourceBatch>>> {
    let Footer { metadata, mut row_groups } = Footer::read(&request.file).await?;
    row_groups.retain(|group| request.range.contains(&group.offset));
    let projection = Projection::new(metadata, request.wanted.iter().map(|field| field.position).collect())?;
    let plans: Vec<_> = row_groups.into_iter().map(|group| (projection.requests(&group), group)).collect();
    let requests: Vec<_> = plans.iter().flat_map(|(requests, _)| requests.clone()).collect();
    let responses = fetch_ahead(&request.file, requests.into_iter());

    let state = (plans.into_iter(), responses, projection);
    let decoders = stream::try_unfold(state, |(mut plans, mut responses, projection)| async move {
        let Some((requests, group)) = plans.next() else { return Ok::<_, Error>(None) };
        let bodies: Vec<Bytes> = responses.by_ref().take(requests.len()).try_collect().await?;
        let fetched = Fetched(requests.iter().map(|range| range.start).zip(bodies).collect());
        let mut decoder = projection.decoder(group, fetched)?;
        let batches = stream::iter(std::iter::from_fn(move || decoder.next_batch().transpose()));
        Ok(Some((batches, (plans, responses, projection))))
    });
    Ok(decoders.try_flatten().boxed())
}

fn damaged(cause: impl Display) -> Error {
    Error::unreadable(format!("the Parquet file is damaged: {cause}"))
}

struct Projection {
    metadata: ArrowReaderMetadata,
    mask: ProjectionMask,
    leaves: Vec<usize>,
    /// One for each of `leaves`.
    is_julian: Vec<bool>,
    /// For each wanted field, its place among the decoded columns, which come in the file's order.
    places: Vec<usize>,
}

impl Projection {
    fn new(metadata: ArrowReaderMetadata, positions: Vec<usize>) -> Result<Self> {
        let schema = metadata.parquet_schema();
        // A group without columns has no Arrow field, so a field's position need not be its root's.
        let mut roots: Vec<usize> = (0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf)).collect();
        roots.dedup();
        let wanted: Option<Vec<usize>> = positions.iter().map(|&position| roots.get(position).copied()).collect();
        let wanted = wanted.ok_or_else(|| Error::unreadable("the file has fewer columns than when the load began"))?;
        let mut decoded = wanted.clone();
        decoded.sort_unstable();
        decoded.dedup();
        let places = wanted.iter().map(|root| decoded.partition_point(|other| other < root)).collect();
        let mask = ProjectionMask::roots(schema, decoded);
        let leaves = julian_leaves(metadata.metadata().file_metadata()).into_iter().enumerate();
        let (leaves, is_julian) = leaves.filter(|&(leaf, _)| mask.leaf_included(leaf)).unzip();
        Ok(Self { metadata, mask, leaves, is_julian, places })
    }

    /// Ascending byte ranges, such that each wanted chunk lies within one.
    fn requests(&self, group: &RowGroup) -> Vec<Range<u64>> {
        let mut chunks: Vec<_> = self.leaves.iter().map(|&leaf| group.chunks[leaf].clone()).collect();
        chunks.sort_unstable_by_key(|chunk| chunk.start);
        chunks.dedup_by(|next, request| {
            let joins = next.start <= request.end + MAX_GAP_BYTES && next.end - request.start <= MAX_SHARED_BYTES;
            if joins {
                request.end = request.end.max(next.end);
            }
            joins
        });
        chunks
    }

    fn decoder(&self, group: RowGroup, fetched: Fetched) -> Result<GroupDecoder> {
        let mut decoded_bytes = 0_u64;
        for &leaf in &self.leaves {
            let (chunk, range) = (self.metadata.metadata().row_group(group.index).column(leaf), &group.chunks[leaf]);
            let stored = fetched.get_bytes(range.start, (range.end - range.start) as usize).map_err(damaged)?;
            if !pages::are_plausible(&stored, chunk.uncompressed_size()) {
                return Err(damaged(format!("column {} has an invalid page header", chunk.column_path())));
            }
            decoded_bytes = decoded_bytes.saturating_add(chunk.uncompressed_size().unsigned_abs());
        }
        let row_bytes = decoded_bytes / (group.rows.end - group.rows.start);
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS as u64);
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, self.metadata.clone())
            .with_row_groups(vec![group.index])
            .with_projection(self.mask.clone())
            .with_batch_size(batch_rows as usize)
            .build()
            .map_err(damaged)?;
        Ok(GroupDecoder {
            reader,
            is_julian: self.is_julian.clone(),
            places: self.places.clone(),
            rows: group.rows,
            stored_bytes: group.stored_bytes,
        })
    }
}

struct GroupDecoder {
    reader: ParquetRecordBatchReader,
    is_julian: Vec<bool>,
    places: Vec<usize>,
    /// What is left of the row group.
    rows: Range<u64>,
    stored_bytes: u64,
}

impl GroupDecoder {
    fn next_batch(&mut self) -> Result<Option<SourceBatch>> {
        let rows_left = self.rows.end - self.rows.start;
        let batch = match self.reader.next().transpose().map_err(damaged)? {
            None if rows_left == 0 => return Ok(None),
            Some(batch) if (1..=rows_left).contains(&(batch.num_rows() as u64)) => batch,
            _ => return Err(damaged("a row group does not hold as many rows as the footer states")),
        };
        let lines = self.rows.start..self.rows.start + batch.num_rows() as u64;
        let bytes_read = (u128::from(self.stored_bytes) * batch.num_rows() as u128 / u128::from(rows_left)) as u64;
        self.rows.start = lines.end;
        self.stored_bytes -= bytes_read;
        let mut columns = batch.columns().to_vec();
        if self.is_julian.contains(&true) {
            let is_julian = &mut self.is_julian.iter().copied();
            for column in &mut columns {
                *column = to_gregorian(column, is_julian).map_err(damaged)?;
            }
        }
        Ok(Some(SourceBatch {
            columns: self.places.iter().map(|&place| columns[place].clone()).collect(),
            lines: lines.collect::<Vec<_>>().into(),
            raw: None,
            malformed: Vec::new(),
            lines_read: 0,
            bytes_read,
        }))
    }
}

/// Parts of a file, each with its offset, ascending.
struct Fetched(Vec<(u64, Bytes)>);

impl Fetched {
    /// The bytes from `start` to the end of their part, which must be at least `length`.
    fn bytes_from(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let part = self.0[..self.0.partition_point(|(offset, _)| *offset <= start)].last();
        part.map(|(offset, bytes)| ((start - offset) as usize, bytes))
            .filter(|(skipped, bytes)| skipped.saturating_add(length) <= bytes.len())
            .map(|(skipped, bytes)| bytes.slice(skipped..))
            .ok_or_else(|| ParquetError::EOF("a page lies outside its column".to_owned()))
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.0.last().map_or(0, |(offset, bytes)| offset + bytes.len() as u64)
    }
}

impl ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(self.bytes_from(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        Ok(self.bytes_from(start, length)?.slice(..length))
    }
}

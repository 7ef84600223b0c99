//! Parquet, one row group at a time. Flat columns go through our own decoder, and the rest through the parquet crate.

mod chunk;
mod footer;
mod julian;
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

use self::chunk::ChunkDecoder;
use self::footer::{Footer, RowGroup};
use self::julian::{julian_leaves, to_gregorian};
use super::fetch::fetch_ahead;
use super::stored::{LocalFile, Stored};
use super::{BATCH_ROWS, FileLayout, ReadRequest, SourceBatch, SourceFile, Splits};
use crate::error::{Error, Result};
use crate::limits::PARQUET_PAGE_BYTES;
use crate::pages::{self, Layout};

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
    let local = LocalFile::open(&request.file).await?;
    let requests = |group: &RowGroup| if local.is_some() { Vec::new() } else { projection.requests(group) };
    let plans: Vec<_> = row_groups.into_iter().map(|group| (requests(&group), group)).collect();
    let requests: Vec<_> = plans.iter().flat_map(|(requests, _)| requests.clone()).collect();
    let responses = fetch_ahead(&request.file, requests.into_iter());

    let state = (plans.into_iter(), responses, projection, local);
    let decoders = stream::try_unfold(state, |(mut plans, mut responses, projection, local)| async move {
        let Some((requests, group)) = plans.next() else { return Ok::<_, Error>(None) };
        let bodies: Vec<Bytes> = responses.by_ref().take(requests.len()).try_collect().await?;
        let fetched = Fetched(requests.iter().map(|range| range.start).zip(bodies).collect());
        let stored = |range: &Range<u64>| match &local {
            Some(file) => Ok(Stored::Local(file.clone(), range.clone())),
            None => {
                fetched.get_bytes(range.start, (range.end - range.start) as usize).map(Stored::Fetched).map_err(damaged)
            }
        };
        let chunks = projection.leaves.iter().map(|&leaf| stored(&group.chunks[leaf])).collect::<Result<_>>()?;
        let mut decoder = projection.decoder(group, chunks)?;
        let batches = stream::iter(std::iter::from_fn(move || decoder.next_batch().transpose()));
        Ok(Some((batches, (plans, responses, projection, local))))
    });
    Ok(decoders.try_flatten().boxed())
}

fn damaged(cause: impl Display) -> Error {
    Error::unreadable(format!("the Parquet file is damaged: {cause}"))
}

struct Projection {
    metadata: ArrowReaderMetadata,
    /// The columns that are decoded, in the file's order. Each is a field's position and its root's.
    decoded: Vec<(usize, usize)>,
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
        let mask = ProjectionMask::roots(schema, decoded.iter().copied());
        let decoded = decoded.into_iter().map(|root| (roots.partition_point(|&other| other < root), root)).collect();
        let leaves = julian_leaves(metadata.metadata().file_metadata()).into_iter().enumerate();
        let (leaves, is_julian) = leaves.filter(|&(leaf, _)| mask.leaf_included(leaf)).unzip();
        Ok(Self { metadata, decoded, leaves, is_julian, places })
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

    /// `chunks` has one for each of the leaves.
    fn decoder(&self, group: RowGroup, chunks: Vec<Stored>) -> Result<GroupDecoder> {
        let (schema, described) = (self.metadata.parquet_schema(), self.metadata.metadata().row_group(group.index));
        let (mut own, mut others, mut fetched, mut decoded_bytes) = (Vec::new(), Vec::new(), Vec::new(), 0_u64);
        let mut leaves = self.leaves.iter().copied().zip(chunks).peekable();
        for &(position, root) in &self.decoded {
            let mut decoder = None;
            while let Some((leaf, stored)) = leaves.next_if(|(leaf, _)| schema.get_column_root_idx(*leaf) == root) {
                let chunk = described.column(leaf);
                decoded_bytes = decoded_bytes.saturating_add(chunk.uncompressed_size().unsigned_abs());
                let layout = Layout::of(chunk, self.metadata.schema().field(position).data_type());
                decoder = layout.map(|layout| ChunkDecoder::new(layout, &stored)).transpose()?.flatten();
                if decoder.is_none() {
                    let bytes = stored.peek(stored.len())?;
                    if !pages::are_plausible(&bytes, chunk.uncompressed_size()) {
                        return Err(damaged(format!(
                            "column {} has an invalid page header, or a page larger than {PARQUET_PAGE_BYTES}",
                            chunk.column_path()
                        )));
                    }
                    fetched.push((group.chunks[leaf].start, bytes));
                }
            }
            others.extend(decoder.is_none().then_some(root));
            own.push(decoder);
        }
        fetched.sort_by_key(|(offset, bytes)| (*offset, bytes.len()));
        let row_bytes = decoded_bytes / (group.rows.end - group.rows.start);
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS as u64) as usize;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(Fetched(fetched), self.metadata.clone())
            .with_row_groups(vec![group.index])
            .with_projection(ProjectionMask::roots(schema, others.iter().copied()))
            .with_batch_size(batch_rows);
        Ok(GroupDecoder {
            own,
            others: (!others.is_empty()).then(|| reader.build()).transpose().map_err(damaged)?,
            batch_rows,
            is_julian: self.is_julian.clone(),
            places: self.places.clone(),
            rows: group.rows,
            stored_bytes: group.stored_bytes,
        })
    }
}

struct GroupDecoder {
    /// For each decoded column. None for those that `others` gives.
    own: Vec<Option<ChunkDecoder>>,
    others: Option<ParquetRecordBatchReader>,
    batch_rows: usize,
    is_julian: Vec<bool>,
    places: Vec<usize>,
    /// What is left of the row group.
    rows: Range<u64>,
    stored_bytes: u64,
}

impl GroupDecoder {
    fn next_batch(&mut self) -> Result<Option<SourceBatch>> {
        let rows_left = self.rows.end - self.rows.start;
        let rows = rows_left.min(self.batch_rows as u64) as usize;
        let others = self.others.as_mut().and_then(Iterator::next).transpose().map_err(damaged)?;
        let mut others = others.iter().flat_map(|batch| batch.columns().to_vec());
        let mut columns = Vec::with_capacity(self.own.len());
        for own in &mut self.own {
            let column = own.as_mut().map_or_else(|| Ok(others.next()), |own| own.next(self.batch_rows))?;
            if column.as_ref().map_or(0, |column| column.len()) != rows {
                return Err(damaged("a row group does not hold as many rows as the footer states"));
            }
            columns.extend(column);
        }
        if rows == 0 {
            return Ok(None);
        }
        let lines = self.rows.start..self.rows.start + rows as u64;
        let bytes_read = (u128::from(self.stored_bytes) * rows as u128 / u128::from(rows_left)) as u64;
        self.rows.start = lines.end;
        self.stored_bytes -= bytes_read;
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

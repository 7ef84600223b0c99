//! Reads the bytes of a table file, and verifies every block that a read touches.
//!
//! Reads from a disk block the calling thread. Nearly all come from the page cache, and take less time than
//! handing them to another thread would. Remote files are fetched and cached in segments.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::{fmt, io};

use arrow::datatypes::DataType;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use wharf_catalog::{Column, ColumnId, FileContents};

use super::checksums::{damaged, verify_blocks};
use super::{Place, RemoteFiles, Storage, column_named};
use crate::error::{Error, Result};
use crate::values::arrow_type;

const FOOTER_GUESS_BYTES: usize = 64 << 10;
const SEGMENT_BYTES: u64 = 128 << 10;
pub(super) const CONCURRENT_READS: usize = 16;

pub(super) struct Footer {
    pub metadata: ArrowReaderMetadata,
    /// The columns that are not nested, each with its place among the file's leaves.
    flat: HashMap<ColumnId, (usize, DataType)>,
}

impl Footer {
    /// None if the column is nested, or the file lacks it or has it in an earlier type.
    pub fn leaf(&self, column: &Column) -> Option<usize> {
        let (leaf, stored) = self.flat.get(&column.id)?;
        (*stored == arrow_type(&column.column_type)).then_some(*leaf)
    }

    fn new(metadata: ParquetMetaData) -> Result<Self> {
        let metadata = ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new())?;
        let (leaves, fields) = (metadata.parquet_schema(), metadata.schema().fields());
        let describe = |leaf: usize| {
            let field = fields.get(leaves.get_column_root_idx(leaf)).filter(|field| !field.data_type().is_nested())?;
            Some((column_named(field.name())?, (leaf, field.data_type().clone())))
        };
        Ok(Self { flat: (0..leaves.num_columns()).filter_map(describe).collect(), metadata })
    }
}

/// Keeps the file on disk for as long as it lives.
#[derive(Clone)]
pub(super) struct VerifyingReader {
    pub storage: Arc<Storage>,
    pub record: Arc<FileContents>,
    /// None in remote storage.
    file: Option<Arc<File>>,
}

impl VerifyingReader {
    pub fn open(storage: &Arc<Storage>, record: &Arc<FileContents>) -> Result<Self> {
        let file = match &storage.place {
            Place::Disk(root) => Some(File::open(root.join(&record.path)).map_err(|error| damaged(record, error))?),
            Place::Remote(_) => None,
        };
        Ok(Self { storage: storage.clone(), record: record.clone(), file: file.map(Arc::new) })
    }

    pub async fn footer(&self) -> Result<Arc<Footer>> {
        if let Some(footer) = self.storage.footers.get(&self.record, ()) {
            return Ok(footer);
        }
        let reader = ParquetMetaDataReader::new()
            .with_page_index_policy(PageIndexPolicy::Optional)
            .with_prefetch_hint(Some(FOOTER_GUESS_BYTES));
        let footer = Arc::new(Footer::new(reader.load_and_finish(&mut self.clone(), self.record.bytes).await?)?);
        self.storage.footers.put(&self.record, (), footer.clone(), footer.metadata.metadata().memory_size());
        Ok(footer)
    }

    pub fn is_remote(&self) -> bool {
        self.file.is_none()
    }

    /// The bytes from the start of `range` to the end of the block in which it ends. The file must be on disk.
    pub fn read_at_least(&self, range: Range<u64>) -> Result<Bytes> {
        let file = self.file.as_ref().ok_or_else(|| self.damaged("a page lies outside its column"))?;
        let Range { start, end } = self.widened(&range, self.record.block_bytes)?;
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged("it is shorter than when it was written"),
            _ => self.damaged(error),
        })?;
        verify_blocks(&self.record, start, &bytes)?;
        Ok(Bytes::from(bytes).slice((range.start - start) as usize..))
    }

    /// Wherever the file is.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = match &self.storage.place {
            Place::Disk(_) => self.read_at_least(range.clone())?,
            Place::Remote(files) => self.fetch_at_least(files, range.clone()).await?,
        };
        Ok(bytes.slice(..(range.end - range.start) as usize))
    }

    /// One request gets whatever the cache lacks.
    async fn fetch_at_least(&self, files: &RemoteFiles, range: Range<u64>) -> Result<Bytes> {
        let (segment_bytes, cache) = (SEGMENT_BYTES.next_multiple_of(self.record.block_bytes), &self.storage.segments);
        let span = self.widened(&range, segment_bytes)?;
        let starts = span.clone().step_by(segment_bytes as usize);
        let mut segments: Vec<_> = starts.map(|start| (start, cache.get(&self.record, start))).collect();
        let mut missing = segments.iter().filter(|(_, cached)| cached.is_none()).map(|(start, _)| *start);
        if let Some(first) = missing.next() {
            let end = span.end.min(missing.next_back().unwrap_or(first) + segment_bytes);
            let fetched = files.read(&self.record.path, first..end).await?;
            verify_blocks(&self.record, first, &fetched)?;
            let places = segments.iter_mut().skip_while(|(start, _)| *start < first);
            for ((start, cached), segment) in places.zip(fetched.chunks(segment_bytes as usize)) {
                // A copy, or one segment would keep the whole reply in memory.
                cache.put(&self.record, *start, cached.insert(Bytes::copy_from_slice(segment)).clone(), segment.len());
            }
        }
        let segments: Vec<_> = segments.into_iter().filter_map(|(_, segment)| segment).collect();
        let bytes = if let [only] = &segments[..] { only.clone() } else { segments.concat().into() };
        Ok(bytes.slice((range.start - span.start) as usize..))
    }

    /// To multiples of `unit`, or to the end of the file.
    fn widened(&self, range: &Range<u64>, unit: u64) -> Result<Range<u64>> {
        if range.start > range.end || range.end > self.record.bytes {
            return Err(self.damaged("it refers to bytes past its end"));
        }
        Ok(range.start / unit * unit..range.end.next_multiple_of(unit).min(self.record.bytes))
    }

    pub fn damaged(&self, cause: impl fmt::Display) -> Error {
        damaged(&self.record, cause)
    }
}

fn for_parquet(error: Error) -> ParquetError {
    ParquetError::External(Box::new(error))
}

impl AsyncFileReader for VerifyingReader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        self.read(range).map_err(for_parquet).boxed()
    }

    /// Neighbouring pages are read together, so that their blocks are verified once.
    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        let read = async move {
            let runs: Vec<_> =
                ranges.chunk_by(|range, next| range.end == next.start && next.start <= next.end).collect();
            let reads: Vec<_> = runs.iter().map(|run| self.read(run[0].start..run[run.len() - 1].end)).collect();
            let (mut reads, mut parts) =
                (stream::iter(reads).buffered(CONCURRENT_READS), Vec::with_capacity(ranges.len()));
            for run in runs {
                let mut bytes = reads.try_next().await?.unwrap_or_default();
                parts.extend(run.iter().map(|range| bytes.split_to((range.end - range.start) as usize)));
            }
            Ok(parts)
        };
        read.map_err(for_parquet).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        self.footer().map_ok(|footer| footer.metadata.metadata().clone()).map_err(for_parquet).boxed()
    }
}

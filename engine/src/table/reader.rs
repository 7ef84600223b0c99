//! Reads the bytes of a table file, and verifies every block that a read touches.
//!
//! Reads block the calling thread. Nearly all come from the page cache, and take less time than
//! handing them to another thread would.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::{fmt, io};

use arrow::datatypes::DataType;
use bytes::Bytes;
use futures::future::{self, BoxFuture};
use futures::{FutureExt, TryFutureExt};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use wharf_catalog::{Column, ColumnId, FileContents};

use super::checksums::{bad_block, damaged};
use super::{Storage, column_named};
use crate::error::{Error, Result};
use crate::values::arrow_type;

const FOOTER_GUESS_BYTES: usize = 64 << 10;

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
    file: Arc<File>,
}

impl VerifyingReader {
    pub fn open(storage: &Arc<Storage>, record: &Arc<FileContents>) -> Result<Self> {
        let file = File::open(storage.path_of(record)).map_err(|error| damaged(record, error))?;
        Ok(Self { storage: storage.clone(), record: record.clone(), file: Arc::new(file) })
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

    /// The bytes from the start of `range` to the end of the block in which it ends.
    pub fn read_at_least(&self, range: Range<u64>) -> Result<Bytes> {
        let FileContents { bytes: file_bytes, block_bytes, checksums, .. } = &*self.record;
        if range.start > range.end || range.end > *file_bytes {
            return Err(self.damaged("it refers to bytes past its end"));
        }
        let first_block = range.start / block_bytes;
        let (start, end) = (first_block * block_bytes, range.end.next_multiple_of(*block_bytes).min(*file_bytes));
        let mut bytes = vec![0; (end - start) as usize];
        self.file.read_exact_at(&mut bytes, start).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.damaged("it is shorter than when it was written"),
            _ => self.damaged(error),
        })?;
        for (index, block) in (first_block as usize..).zip(bytes.chunks(*block_bytes as usize)) {
            if checksums.get(index) != Some(&crc32fast::hash(block)) {
                return Err(bad_block(&self.record, index));
            }
        }
        Ok(Bytes::from(bytes).slice((range.start - start) as usize..))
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
        let bytes = self.read_at_least(range.clone()).map(|bytes| bytes.slice(..(range.end - range.start) as usize));
        future::ready(bytes.map_err(for_parquet)).boxed()
    }

    /// Neighbouring pages are read together, so that their blocks are verified once.
    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        let read = || {
            let mut parts = Vec::with_capacity(ranges.len());
            for run in ranges.chunk_by(|range, next| range.end == next.start && next.start <= next.end) {
                let mut bytes = self.read_at_least(run[0].start..run[run.len() - 1].end)?;
                parts.extend(run.iter().map(|range| bytes.split_to((range.end - range.start) as usize)));
            }
            Ok(parts)
        };
        future::ready(read().map_err(for_parquet)).boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        self.footer().map_ok(|footer| footer.metadata.metadata().clone()).map_err(for_parquet).boxed()
    }
}

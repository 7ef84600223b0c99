//! Reads table files for DataFusion, and verifies every block that a read touches.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::ParquetFileReaderFactory;
use datafusion::datasource::physical_plan::parquet::metadata::CachedParquetMetaData;
use datafusion::execution::cache::cache_manager::{CachedFileMetadataEntry, FileMetadataCache};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::FutureExt;
use futures::future::BoxFuture;
use object_store::{ObjectMeta, ObjectStore};
use parquet::arrow::arrow_reader::ArrowReaderOptions;
use parquet::arrow::async_reader::AsyncFileReader;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use wharf_catalog::FileContents;

use crate::error::Error;

const FOOTER_GUESS_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(super) struct VerifyingReaders {
    pub store: Arc<dyn ObjectStore>,
    pub footers: Arc<FileMetadataCache>,
}

/// Travels with a file through a plan, and keeps it on disk for as long.
#[derive(Clone, Debug)]
pub(super) struct PinnedFile(pub Arc<FileContents>);

impl VerifyingReaders {
    pub fn open(&self, record: &Arc<FileContents>) -> VerifyingReader {
        let meta = PartitionedFile::new(record.path.clone(), record.bytes).object_meta;
        VerifyingReader { shared: self.clone(), record: record.clone(), meta }
    }
}

impl ParquetFileReaderFactory for VerifyingReaders {
    fn create_reader(
        &self,
        _partition: usize,
        file: PartitionedFile,
        _footer_size_hint: Option<usize>,
        _metrics: &ExecutionPlanMetricsSet,
    ) -> datafusion::error::Result<Box<dyn AsyncFileReader + Send>> {
        let record =
            file.extension::<PinnedFile>().ok_or_else(|| Error::internal("a scan lost the record of a file"))?;
        Ok(Box::new(self.open(&record.0)))
    }
}

pub(super) struct VerifyingReader {
    shared: VerifyingReaders,
    record: Arc<FileContents>,
    meta: ObjectMeta,
}

impl VerifyingReader {
    async fn read(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let contents = &self.record;
        if ranges.iter().any(|range| range.start > range.end || range.end > contents.bytes) {
            return Err(self.damaged("it refers to bytes past its end"));
        }
        let spans = whole_blocks(&ranges, contents.block_bytes, contents.bytes);
        let fetched = self.shared.store.get_ranges(&self.meta.location, &spans).await;
        let fetched = fetched.map_err(|error| self.damaged(error))?;
        for (span, bytes) in spans.iter().zip(&fetched) {
            if bytes.len() as u64 != span.end - span.start {
                return Err(self.damaged("it is shorter than when it was written"));
            }
            let first_block = (span.start / contents.block_bytes) as usize;
            for (index, block) in (first_block..).zip(bytes.chunks(contents.block_bytes as usize)) {
                if contents.checksums.get(index) != Some(&crc32fast::hash(block)) {
                    return Err(self.damaged(format_args!("block {index} fails its checksum")));
                }
            }
        }
        let slice = |range: &Range<u64>| {
            if range.is_empty() {
                return Bytes::new();
            }
            let index = spans.partition_point(|span| span.end <= range.start);
            let offset = spans[index].start;
            fetched[index].slice((range.start - offset) as usize..(range.end - offset) as usize)
        };
        Ok(ranges.iter().map(slice).collect())
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> ParquetError {
        let message = format!("The stored file {} is damaged: {cause}", self.record.path);
        ParquetError::External(Box::new(Error::storage(message)))
    }
}

/// The disjoint runs of blocks that hold the ranges, ascending.
fn whole_blocks(ranges: &[Range<u64>], block_bytes: u64, file_bytes: u64) -> Vec<Range<u64>> {
    let widen = |range: &Range<u64>| {
        range.start / block_bytes * block_bytes..range.end.next_multiple_of(block_bytes).min(file_bytes)
    };
    let mut spans: Vec<_> = ranges.iter().filter(|range| !range.is_empty()).map(widen).collect();
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

impl AsyncFileReader for VerifyingReader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes>> {
        async move { Ok(self.read(vec![range]).await?.pop().unwrap_or_default()) }.boxed()
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>>> {
        self.read(ranges).boxed()
    }

    /// A path is never reused and a file never changes, so a cached footer is never stale.
    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>>> {
        async move {
            if let Some(entry) = self.shared.footers.get(&self.meta.location)
                && let Some(cached) = entry.file_metadata.as_any().downcast_ref::<CachedParquetMetaData>()
            {
                return Ok(cached.parquet_metadata().clone());
            }
            let size = self.meta.size;
            let reader = ParquetMetaDataReader::new()
                .with_page_index_policy(PageIndexPolicy::Optional)
                .with_prefetch_hint(Some(FOOTER_GUESS_BYTES));
            let footer = Arc::new(reader.load_and_finish(&mut *self, size).await?);
            let cached = Arc::new(CachedParquetMetaData::new(footer.clone()));
            self.shared.footers.put(&self.meta.location, CachedFileMetadataEntry::new(self.meta.clone(), cached));
            Ok(footer)
        }
        .boxed()
    }
}

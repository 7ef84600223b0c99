//! Frames encoded values as the pages of one flat, optional column chunk.
//!
//! Data pages are of version 2, which lets each page say whether it is compressed. Packed integers
//! seldom shrink, and leaving them alone saves time in both the load and every later scan.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::statistics::{self, Bounds};
use super::{EncodedChunk, PAGE_ROWS, packing, parquet_compression};
use crate::compression::{Codec, Compressor};
use crate::encode::sketch::Sketch;
use crate::error::{Error, Result};

/// A page is stored compressed only if that saves one part in this many.
const WORTHWHILE_TEXT_SAVING: usize = 10;
/// Decompressing packed numbers takes longer than all the rest of their scan.
const WORTHWHILE_PACKED_SAVING: usize = 3;
/// A smaller page says nothing about how the rest of its chunk will compress.
const TELLING_PAGE_BYTES: usize = 1024;

pub(super) struct ChunkWriter<'a> {
    column: ColumnDescPtr,
    /// One bit for each row of the chunk, clear for NULL.
    present: BooleanBuffer,
    compressor: &'a mut Compressor,
    compression_pays: bool,
    pages: TrackedWrite<Vec<u8>>,
    page_kinds: Vec<PageEncodingStats>,
    dictionary_bytes: Option<usize>,
    uncompressed_bytes: usize,
    rows_written: usize,
    bounds: Option<Bounds<'a>>,
    column_index: ColumnIndexBuilder,
    offset_index: OffsetIndexBuilder,
    pub sketch: Sketch,
}

impl<'a> ChunkWriter<'a> {
    pub fn new(column: &ColumnDescPtr, arrays: &[&ArrayRef], compressor: &'a mut Compressor) -> Self {
        let mut present = BooleanBufferBuilder::new(arrays.iter().map(|array| array.len()).sum());
        for array in arrays {
            match array.logical_nulls() {
                Some(nulls) => present.append_buffer(nulls.inner()),
                None => present.append_n(array.len(), true),
            }
        }
        Self {
            column: column.clone(),
            present: present.finish(),
            compression_pays: compressor.codec() != Codec::None,
            compressor,
            pages: TrackedWrite::new(Vec::new()),
            page_kinds: Vec::new(),
            dictionary_bytes: None,
            uncompressed_bytes: 0,
            rows_written: 0,
            bounds: None,
            column_index: ColumnIndexBuilder::new(column.physical_type()),
            offset_index: OffsetIndexBuilder::new(),
            sketch: Sketch::default(),
        }
    }

    pub fn column(&self) -> &ColumnDescPtr {
        &self.column
    }

    /// How many rows are not NULL.
    pub fn value_count(&self) -> usize {
        self.present.count_set_bits()
    }

    /// Cuts the chunk into full pages: each one's row count, and its range of the non-null values.
    pub fn full_pages(&self) -> Vec<(usize, Range<usize>)> {
        let mut end = 0;
        let page = |first_row: usize| {
            let rows = PAGE_ROWS.min(self.present.len() - first_row);
            let start = end;
            end += self.present.slice(first_row, rows).count_set_bits();
            (rows, start..end)
        };
        (0..self.present.len()).step_by(PAGE_ROWS).map(page).collect()
    }

    /// Must come before the data pages.
    pub fn write_dictionary(&mut self, entries: usize, plain: &[u8]) -> Result<()> {
        let buf = self.compressor.compress(plain)?.into();
        let encoding = Encoding::PLAIN;
        let page = Page::DictionaryPage { buf, num_values: entries as u32, encoding, is_sorted: false };
        self.dictionary_bytes = Some(self.write(page, plain.len())?.compressed_size);
        Ok(())
    }

    /// Writes the next `rows` rows, given their encoded non-null values.
    pub fn write_page(
        &mut self,
        rows: usize,
        encoding: Encoding,
        values: &[u8],
        bounds: Option<Bounds<'a>>,
    ) -> Result<()> {
        let present = self.present.slice(self.rows_written, rows);
        let nulls = rows - present.count_set_bits();
        let mut body = Vec::with_capacity(rows / 8 + 16 + zstd::zstd_safe::compress_bound(values.len()));
        if nulls == 0 || nulls == rows {
            packing::put_repeat(u32::from(nulls == 0), rows, 1, &mut body);
        } else {
            // Definition levels of one bit are laid out just as Arrow's validity bits are.
            packing::put_packed_header(rows, &mut body);
            body.extend_from_slice(&present.sliced()[..rows.div_ceil(8)]);
        }
        let level_bytes = body.len();
        let is_compressed = self.append_compressed(encoding, values, &mut body)?;
        if !is_compressed {
            body.extend_from_slice(values);
        }
        let page = Page::DataPageV2 {
            buf: body.into(),
            num_values: rows as u32,
            encoding,
            num_nulls: nulls as u32,
            num_rows: rows as u32,
            def_levels_byte_len: level_bytes as u32,
            rep_levels_byte_len: 0,
            is_compressed,
            statistics: None,
        };
        let written = self.write(page, level_bytes + values.len())?;
        self.rows_written += rows;
        self.offset_index.append_row_count(rows as i64);
        self.offset_index.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        let (lower, upper) = bounds.map(|bounds| bounds.limits(&self.column)).unwrap_or_default();
        self.column_index.append(bounds.is_none(), lower, upper, nulls as i64);
        self.bounds = self.bounds.into_iter().chain(bounds).reduce(Bounds::union);
        Ok(())
    }

    /// Leaves `body` as it was, and returns false, where compression is not worth its while.
    fn append_compressed(&mut self, encoding: Encoding, values: &[u8], body: &mut Vec<u8>) -> Result<bool> {
        if !self.compression_pays {
            return Ok(false);
        }
        let start = body.len();
        let size = self.compressor.append(values, body)?;
        let is_text = encoding == Encoding::DELTA_LENGTH_BYTE_ARRAY;
        let least_saving = values.len() / if is_text { WORTHWHILE_TEXT_SAVING } else { WORTHWHILE_PACKED_SAVING };
        let pays = size + least_saving < values.len();
        if !pays {
            body.truncate(start);
            self.compression_pays = values.len() < TELLING_PAGE_BYTES;
        }
        Ok(pays)
    }

    fn write(&mut self, page: Page, uncompressed_bytes: usize) -> Result<PageWriteSpec> {
        if i32::try_from(uncompressed_bytes).is_err() {
            return Err(Error::invalid("a value of 2 GB or more is too large to store"));
        }
        let page_type = page.page_type();
        match self.page_kinds.last_mut() {
            Some(kind) if (kind.page_type, kind.encoding) == (page_type, page.encoding()) => kind.count += 1,
            _ => self.page_kinds.push(PageEncodingStats { page_type, encoding: page.encoding(), count: 1 }),
        }
        let page = CompressedPage::new(page, uncompressed_bytes);
        let written = SerializedPageWriter::new(&mut self.pages).write_page(page)?;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(written)
    }

    pub fn finish(self) -> Result<(EncodedChunk, Sketch)> {
        let nulls = self.rows_written - self.value_count();
        let pages = self.pages.into_inner()?;
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(parquet_compression(self.compressor.codec())?)
            .set_encodings(self.page_kinds.iter().map(|kind| kind.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(self.page_kinds)
            .set_total_compressed_size(pages.len() as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_num_values(self.rows_written as i64)
            .set_dictionary_page_offset(self.dictionary_bytes.map(|_| 0))
            .set_data_page_offset(self.dictionary_bytes.unwrap_or(0) as i64)
            .set_statistics(statistics::of_chunk(self.bounds, nulls, &self.column))
            .build()?;
        let summary = ColumnCloseResult {
            bytes_written: pages.len() as u64,
            rows_written: self.rows_written as u64,
            metadata,
            bloom_filter: None,
            column_index: Some(self.column_index.build()?),
            offset_index: Some(self.offset_index.build()),
        };
        Ok((EncodedChunk::Own { pages: pages.into(), summary }, self.sketch))
    }
}

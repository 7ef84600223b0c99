//! One column of one row group, read and decoded a page at a time.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use bytes::Bytes;
use datafusion::physical_plan::metrics::Count;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use wharf_catalog::Column;

use super::selection::Selection;
use crate::error::{Error, Result};
use crate::pages::{Layout, Page};
use crate::table::order::join;
use crate::table::reader::{Footer, VerifyingReader};
use crate::values::arrow_type;

/// How much is read at once, when pages are wanted one after another.
const READ_AHEAD_BYTES: u64 = 192 << 10;

pub(super) struct ChunkReader {
    file: VerifyingReader,
    footer: Arc<Footer>,
    row_group: usize,
    leaf: usize,
    layout: Layout,
    dictionary: Option<ArrayRef>,
    /// Verified bytes, and their offset in the file.
    fetched: (u64, Bytes),
    /// The page that was decoded last, with its number.
    page: Option<(usize, ArrayRef)>,
    bytes_read: Count,
}

impl ChunkReader {
    /// None if the column is one for the parquet crate.
    pub fn open(
        (file, footer): (&VerifyingReader, &Arc<Footer>),
        row_group: usize,
        column: &Column,
        bytes_read: &Count,
    ) -> Option<Self> {
        let (leaf, metadata) = (footer.leaf(column)?, footer.metadata.metadata());
        metadata.offset_index()?.get(row_group)?.get(leaf)?.page_locations().first()?;
        Some(Self {
            layout: Layout::of(metadata.row_group(row_group).column(leaf), &arrow_type(&column.column_type))?,
            file: file.clone(),
            footer: footer.clone(),
            row_group,
            leaf,
            dictionary: None,
            fetched: (0, Bytes::new()),
            page: None,
            bytes_read: bytes_read.clone(),
        })
    }

    /// For a remote file, in which each page would otherwise be a request.
    pub async fn fetch_whole(&mut self) -> Result<()> {
        let (start, length) = self.chunk().byte_range();
        self.fetched = (start, self.file.read(start..start + length).await?);
        self.bytes_read.add(length as usize);
        Ok(())
    }

    /// The selected ones of some rows of the row group. They may come as keys into a dictionary.
    pub fn read(&mut self, rows: Range<usize>, selection: &Selection) -> Result<ArrayRef> {
        let mut number = self.locations().partition_point(|page| page.first_row_index as usize <= rows.start) - 1;
        let (mut parts, mut start) = (Vec::new(), rows.start);
        while start < rows.end {
            let held = self.rows_of(number);
            let count = held.end.min(rows.end) - start;
            let part = (count < rows.len()).then(|| selection.slice(start - rows.start, count));
            let part = part.as_ref().unwrap_or(selection);
            if selection.count() == 1
                && let Some(row) = part.mask().set_indices().next()
                && self.page.as_ref().is_none_or(|(last, _)| *last != number)
            {
                let bytes = self.stored_page(number)?;
                let row = self.layout.decode_row(bytes, self.dictionary.as_ref(), start - held.start + row);
                return row.ok_or_else(|| self.undecodable());
            }
            if part.count() > 0 {
                let page = self.page(number)?;
                parts.push(part.apply(&if count == page.len() {
                    page
                } else {
                    page.slice(start - held.start, count)
                })?);
            }
            (start, number) = (start + count, number + 1);
        }
        if parts.len() == 1 { Ok(parts.remove(0)) } else { join(parts) }
    }

    fn chunk(&self) -> &ColumnChunkMetaData {
        self.footer.metadata.metadata().row_group(self.row_group).column(self.leaf)
    }

    fn locations(&self) -> &[PageLocation] {
        let index = self.footer.metadata.metadata().offset_index().expect("it was there when the chunk was opened");
        index[self.row_group][self.leaf].page_locations()
    }

    fn rows_of(&self, number: usize) -> Range<usize> {
        let end = self.locations().get(number + 1).map_or(self.chunk().num_values(), |next| next.first_row_index);
        self.locations()[number].first_row_index as usize..end as usize
    }

    fn page(&mut self, number: usize) -> Result<ArrayRef> {
        if let Some((_, page)) = self.page.as_ref().filter(|(last, _)| *last == number) {
            return Ok(page.clone());
        }
        let mut bytes = self.stored_page(number)?;
        match self.layout.decode(&mut bytes, self.dictionary.as_ref()) {
            Some(Page::Rows(rows)) if rows.len() == self.rows_of(number).len() => {
                Ok(self.page.insert((number, rows)).1.clone())
            }
            _ => Err(self.undecodable()),
        }
    }

    fn stored_page(&mut self, number: usize) -> Result<Bytes> {
        self.read_dictionary()?;
        let follows_last = self.page.as_ref().is_some_and(|(last, _)| last + 1 == number);
        let PageLocation { offset, compressed_page_size, .. } = self.locations()[number];
        self.fetch(offset as u64..offset as u64 + compressed_page_size as u64, follows_last)
    }

    fn read_dictionary(&mut self) -> Result<()> {
        let Some(start) = self.chunk().dictionary_page_offset().filter(|_| self.dictionary.is_none()) else {
            return Ok(());
        };
        self.dictionary = self.file.storage.dictionaries.get(&self.file.record, start);
        if self.dictionary.is_none() {
            let mut bytes = self.fetch(start as u64..self.locations()[0].offset as u64, false)?;
            let Some(Page::Dictionary(entries)) = self.layout.decode(&mut bytes, None) else {
                return Err(self.undecodable());
            };
            self.file.storage.dictionaries.put(
                &self.file.record,
                start,
                entries.clone(),
                entries.get_buffer_memory_size(),
            );
            self.dictionary = Some(entries);
        }
        Ok(())
    }

    fn fetch(&mut self, range: Range<u64>, reads_ahead: bool) -> Result<Bytes> {
        if range.start < self.fetched.0 || range.end > self.fetched.0 + self.fetched.1.len() as u64 {
            let (start, length) = self.chunk().byte_range();
            let ahead = if reads_ahead { (start + length).min(range.start + READ_AHEAD_BYTES) } else { 0 };
            self.fetched = (range.start, self.file.read_at_least(range.start..range.end.max(ahead))?);
            self.bytes_read.add(self.fetched.1.len());
        }
        let (offset, bytes) = &self.fetched;
        Ok(bytes.slice((range.start - offset) as usize..(range.end - offset) as usize))
    }

    fn undecodable(&self) -> Error {
        self.file.damaged(format_args!("a page of row group {} cannot be decoded", self.row_group))
    }
}

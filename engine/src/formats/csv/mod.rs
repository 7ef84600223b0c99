//! Delimited text.
//!
//! A byte range is first moved to row boundaries, so everything after that sees only whole rows.
//! `split` finds the fields, and `columns` makes views of them without copying their text.

mod columns;
#[cfg(test)]
mod model;
mod options;
mod search;
mod split;
#[cfg(test)]
mod tests;
mod value;

use std::collections::HashSet;
use std::ops::Range;

use arrow::datatypes::{DataType, Field, Fields};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use memchr::memmem;

use self::columns::BatchMaker;
pub(crate) use self::options::CsvOptions;
use self::split::Rows;
use self::value::{Value, decode};
use super::body::ReadRows;
use super::fetch::fetch;
use super::text::{CHUNK_BYTES, Chunks, Window};
use super::{BATCH_ROWS, FileLayout, ReadRequest, SourceBatch, SourceFile, Splits, WantedField};
use crate::error::{Error, Result};
use crate::limits::ROW_BYTES;

/// The size of a read that looks only for a header or for the end of one row.
const PROBE_BYTES: usize = 16 << 10;

pub(super) async fn inspect(file: &SourceFile, options: &CsvOptions) -> Result<FileLayout> {
    let mut names = None;
    if options.header.has_names {
        names = RowReader::open(file, options, 0..file.meta.size, PROBE_BYTES).await?.read_header().await?;
    }
    Ok(FileLayout {
        fields: names.map(text_fields),
        splits: if options.can_split() { Splits::Anywhere } else { Splits::Whole },
    })
}

pub(super) async fn read(
    request: ReadRequest,
    options: CsvOptions,
    chunk_bytes: usize,
) -> Result<BoxStream<'static, Result<SourceBatch>>> {
    let ReadRequest { file, range, field_count, wanted, .. } = request;
    if let Some(field) = wanted.iter().find(|field| field.position >= field_count) {
        return Err(Error::internal(format!("field {} lies beyond the {field_count} fields of a row", field.name)));
    }
    let probe_bytes = chunk_bytes.min(PROBE_BYTES);
    let (start, end) = futures::try_join!(
        row_boundary(&file, &options, range.start, probe_bytes),
        row_boundary(&file, &options, range.end, probe_bytes)
    )?;
    if start >= end {
        return Ok(stream::empty().boxed());
    }
    let mut reader = RowReader::open(&file, &options, start..end, chunk_bytes).await?;
    if start == 0 {
        reader.read_header().await?;
    }
    Ok(batches(reader, field_count, wanted))
}

/// Reads the header of a stream. The rows follow, once the caller knows which fields it wants.
pub(super) async fn open_stream(chunks: Chunks, options: CsvOptions) -> Result<(Option<Fields>, ReadRows)> {
    let window = Window::over(chunks, &options.coding, 0..u64::MAX, CHUNK_BYTES).await?;
    let mut reader = RowReader { options, window, rows: Rows::default(), lines: 0 };
    let fields = reader.read_header().await?.map(text_fields);
    Ok((fields, Box::new(|field_count, wanted| batches(reader, field_count, wanted))))
}

fn text_fields(names: Vec<String>) -> Fields {
    names.into_iter().map(|name| Field::new(name, DataType::Utf8View, true)).collect()
}

fn batches(reader: RowReader, field_count: usize, wanted: Vec<WantedField>) -> BoxStream<'static, Result<SourceBatch>> {
    let maker = BatchMaker { options: reader.options.clone(), field_count, wanted };
    let batches = stream::try_unfold((reader, maker, 0), |(mut reader, maker, lines_reported)| async move {
        let first_line = reader.lines + 1;
        let text = reader.next_rows(BATCH_ROWS).await?;
        let (lines, bytes_read) = (reader.lines, reader.window.take_bytes_read());
        if text.is_empty() && lines == lines_reported && bytes_read == 0 {
            return Ok(None);
        }
        let rows = maker.make(&text, &reader.rows, first_line);
        Ok(Some((SourceBatch { lines_read: lines - lines_reported, bytes_read, ..rows }, (reader, maker, lines))))
    });
    batches.boxed()
}

/// Where the reader of the range that starts at `offset` takes over: at the first row that starts
/// there or later. The whole header goes to the first range, and so does a file that cannot be split.
async fn row_boundary(file: &SourceFile, options: &CsvOptions, offset: u64, probe_bytes: usize) -> Result<u64> {
    if offset == 0 {
        return Ok(0);
    }
    if offset >= file.meta.size || !options.can_split() {
        return Ok(file.meta.size);
    }
    let header_end = async {
        if options.header.skipped_rows == 0 && !options.header.has_names {
            return Ok(0);
        }
        let mut reader = RowReader::open(file, options, 0..file.meta.size, probe_bytes).await?;
        reader.read_header().await?;
        Ok(reader.window.offset())
    };
    let (row_start, header_end) = futures::try_join!(next_row_start(file, options, offset, probe_bytes), header_end)?;
    Ok(row_start.max(header_end))
}

async fn next_row_start(file: &SourceFile, options: &CsvOptions, offset: u64, mut probe_bytes: usize) -> Result<u64> {
    let terminator = &options.terminator;
    let from = offset.saturating_sub(terminator.len() as u64);
    loop {
        let to = file.meta.size.min(offset + probe_bytes as u64);
        match memmem::find(&fetch(file, from..to).await?, terminator) {
            Some(position) => return Ok(from + (position + terminator.len()) as u64),
            None if to == file.meta.size => return Ok(to),
            None if is_overlong(probe_bytes, options) => return Err(row_too_long(options)),
            None => probe_bytes *= 4,
        }
    }
}

/// Whether so many bytes without the end of a row prove it too long, however it goes on.
fn is_overlong(bytes: usize, options: &CsvOptions) -> bool {
    bytes > ROW_BYTES.value + options.terminator.len()
}

fn has_only_carriage_returns(text: &[u8], options: &CsvOptions) -> bool {
    options.accepts_crlf() && !text.contains(&b'\n') && text.trim_ascii_end().contains(&b'\r')
}

fn row_too_long(options: &CsvOptions) -> Error {
    Error::unreadable(format!(
        "a row is longer than the limit of {} MB ({ROW_BYTES}); check that rows end with '{}'{}",
        ROW_BYTES.value >> 20,
        options.terminator.escape_ascii(),
        if options.enclose.is_some() { " and that every quote is closed" } else { "" }
    ))
}

struct RowReader {
    options: CsvOptions,
    window: Window,
    /// The rows that were read last.
    rows: Rows,
    /// All the lines read so far.
    lines: u64,
}

impl RowReader {
    async fn open(file: &SourceFile, options: &CsvOptions, range: Range<u64>, chunk_bytes: usize) -> Result<Self> {
        let window = Window::open(file, &options.coding, range, chunk_bytes).await?;
        Ok(Self { options: options.clone(), window, rows: Rows::default(), lines: 0 })
    }

    /// Reads up to `limit` rows and returns their text, which is empty only at the end.
    async fn next_rows(&mut self, limit: usize) -> Result<Bytes> {
        loop {
            let (text, is_last) = (self.window.text(), self.window.is_last());
            self.rows.split(text, is_last, limit, &self.options);
            if self.rows.list.iter().any(|row| row.span().len() > ROW_BYTES.value) {
                return Err(row_too_long(&self.options));
            }
            if !self.rows.list.is_empty() || (is_last && text.is_empty()) {
                self.lines += u64::from(self.rows.lines);
                return Ok(self.window.take(self.rows.bytes));
            }
            if is_overlong(text.len(), &self.options) {
                return Err(row_too_long(&self.options));
            }
            if is_last {
                let line = self.lines + 1;
                return Err(Error::unreadable(format!(
                    "a quote in the row that starts on line {line} is never closed"
                )));
            }
            self.window.extend().await?;
        }
    }

    /// Reads past the header. Returns the names in it, if they are asked for and the file has any.
    async fn read_header(&mut self) -> Result<Option<Vec<String>>> {
        let header = self.options.header;
        self.skip_rows(header.skipped_rows).await?;
        let names = if header.has_names { self.read_names().await? } else { None };
        super::check_columns(names.as_ref().map_or(0, Vec::len))?;
        self.skip_rows(header.rows_after_names).await?;
        Ok(names)
    }

    async fn skip_rows(&mut self, mut count: u64) -> Result<()> {
        while count > 0 {
            let is_start = self.lines == 0;
            let text = self.next_rows(count.min(BATCH_ROWS as u64) as usize).await?;
            if text.is_empty() {
                break;
            }
            // The whole file would pass for its header, and load no rows without a word.
            if is_start && has_only_carriage_returns(&text, &self.options) {
                return Err(Error::unreadable(
                    r"the lines end with a lone carriage return; set the row separator to \r",
                ));
            }
            count -= self.rows.list.len() as u64;
        }
        Ok(())
    }

    async fn read_names(&mut self) -> Result<Option<Vec<String>>> {
        let (text, row) = loop {
            let text = self.next_rows(1).await?;
            match self.rows.list.first() {
                None => return Ok(None),
                Some(row) if row.span().is_empty() => {}
                Some(row) => break (text, row),
            }
        };
        let mut names = Vec::new();
        let mut seen = HashSet::new();
        for index in 0..row.field_count() {
            let (field, mut rewritten) = (self.rows.field(row, index), Vec::new());
            let name = match decode(&text, field.clone(), &self.options, &mut rewritten) {
                Value::Null => &text[field],
                Value::Written(value) => &text[value],
                Value::Rewritten(value) => &rewritten[value],
            };
            let name = str::from_utf8(name.trim_ascii())
                .map_err(|_| Error::unreadable(self.options.coding.invalid_text(None)).context("in the header"))?;
            if !name.is_empty() && !seen.insert(name.to_owned()) {
                return Err(Error::unreadable(format!("the header names the column '{name}' twice")));
            }
            names.push(name.to_owned());
        }
        names.pop_if(|name| name.is_empty() && self.options.allow_trailing_separator);
        Ok(Some(names))
    }
}

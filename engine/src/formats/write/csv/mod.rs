//! Delimited text that has exactly one reading.
//!
//! With `enclose`, every value is quoted and only NULL is bare. Without it, a value that would not
//! read back as itself is an error. Each block is compressed alone, since every codec here allows
//! several streams back to back.

mod cells;
mod dialect;
mod quick;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use bytes::Bytes;
use wharf_catalog::ColumnType;

use self::cells::{Cells, Values};
pub(crate) use self::dialect::Dialect;
use self::quick::QuickWriter;
use super::OutputColumn;
use crate::compression::{Codec, Compressor};
use crate::error::{Error, Result};
use crate::formats::text::{BYTE_ORDER_MARK, has_signature};
use crate::limits::ROW_BYTES;

/// How much of a value an error quotes.
const SHOWN_CHARACTERS: usize = 60;

pub(super) struct Encoder {
    dialect: Dialect,
    columns: Vec<OutputColumn>,
    opening: Opening,
}

/// What a file has before its rows, compressed.
#[derive(Clone, Default)]
struct Opening {
    usual: Bytes,
    /// A first row that looks like the signature of another kind of file gets a byte order mark before it.
    before_signature: Bytes,
}

pub(super) struct Block {
    stored: Bytes,
    has_signature: bool,
}

impl Block {
    pub fn file_bytes(&self) -> u64 {
        self.stored.len() as u64
    }
}

impl Encoder {
    pub fn new(dialect: Dialect, columns: &[OutputColumn]) -> Result<Self> {
        let mut encoder = Self { dialect, columns: columns.to_vec(), opening: Opening::default() };
        let mut header = encoder.header()?;
        if encoder.dialect.with_bom || has_signature(&header) {
            header.splice(..0, BYTE_ORDER_MARK.iter().copied());
        }
        let before_signature = if header.is_empty() { BYTE_ORDER_MARK.to_vec() } else { header.clone() };
        encoder.opening =
            Opening { usual: encoder.stored(header)?, before_signature: encoder.stored(before_signature)? };
        Ok(encoder)
    }

    fn header(&self) -> Result<Vec<u8>> {
        let cells = |column: &OutputColumn| {
            let lines = [column.name.clone(), column.column_type.to_string()];
            let as_text = OutputColumn { column_type: ColumnType::String, ..column.clone() };
            let lines: ArrayRef = Arc::new(StringViewArray::from_iter_values(lines));
            Cells::new(&lines, &as_text, self.dialect.escapes_formulas)
        };
        let (columns, mut text) = (self.columns.iter().map(cells).collect::<Result<Vec<_>>>()?, Vec::new());
        self.write_each_value(&columns, 0..self.dialect.header_rows, &mut text)
            .map_err(|error| error.context("In the header"))?;
        Ok(text)
    }

    pub fn encode(&self, batches: &[RecordBatch]) -> Result<Block> {
        let mut text = Vec::new();
        for (index, batch) in batches.iter().enumerate() {
            let cells = |(array, column)| Cells::new(array, column, self.dialect.escapes_formulas);
            let columns = batch.columns().iter().zip(&self.columns).map(cells).collect::<Result<Vec<_>>>()?;
            let (mut quick, count) = (QuickWriter::new(&self.dialect, &columns), batch.num_rows());
            let step = quick.as_ref().map_or(usize::MAX, |quick| quick.tile_rows);
            for start in (0..count).step_by(step) {
                let rows = start..count.min(start.saturating_add(step));
                match quick.as_mut().and_then(|quick| quick.write(rows.clone())) {
                    Some(tile) => text.extend_from_slice(tile),
                    None => self.write_each_value(&columns, rows, &mut text)?,
                }
            }
            if index == 0 {
                text.reserve(text.len() * (batches.len() - 1));
            }
        }
        Ok(Block { has_signature: has_signature(&text), stored: self.stored(text)? })
    }

    pub fn start_file(&self) -> File {
        File(Some(self.opening.clone()))
    }

    fn stored(&self, text: Vec<u8>) -> Result<Bytes> {
        match self.dialect.codec {
            Codec::None => Ok(text.into()),
            codec => Ok(Compressor::new(codec).compress(&text)?.into()),
        }
    }

    fn write_each_value(&self, columns: &[Cells], rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        let (options, mut digits) = (&self.dialect.options, Vec::new());
        for row in rows {
            let start = out.len();
            for (position, cells) in columns.iter().enumerate() {
                if position > 0 {
                    out.extend_from_slice(&options.separator);
                }
                match &cells.values {
                    _ if cells.is_null(row) => out.extend_from_slice(options.null_marker.as_bytes()),
                    Values::Text(text) => self.write_value(text.value(row), position, out)?,
                    Values::Integers(integers) => {
                        digits.clear();
                        write!(digits, "{}", integers[row]).map_err(Error::internal)?;
                        self.write_value(&digits, position, out)?;
                    }
                }
            }
            if out.len() == start {
                return Err(Error::invalid(
                    r#"A lone NULL would be a blank line, which loads skip; set "null_marker""#,
                ));
            }
            if out.len() - start > ROW_BYTES.value {
                return Err(Error::invalid(format!(
                    r#"A row of more than {} MB would not load back from CSV; set "format" to parquet or orc"#,
                    ROW_BYTES.value >> 20
                )));
            }
            out.extend_from_slice(&options.terminator);
        }
        Ok(())
    }

    fn write_value(&self, mut value: &[u8], position: usize, out: &mut Vec<u8>) -> Result<()> {
        let Some(quote) = self.dialect.options.enclose else {
            return self.check_bare(value, position).map(|()| out.extend_from_slice(value));
        };
        let escape = self.dialect.options.escape.unwrap_or(quote);
        out.push(quote);
        while let Some(mark) = memchr::memchr2(quote, escape, value) {
            out.extend_from_slice(&value[..mark]);
            out.extend_from_slice(&[escape, value[mark]]);
            value = &value[mark + 1..];
        }
        out.extend_from_slice(value);
        out.push(quote);
        Ok(())
    }

    fn check_bare(&self, value: &[u8], position: usize) -> Result<()> {
        let fault = if value == self.dialect.options.null_marker.as_bytes() {
            Some("is the marker for NULL")
        } else if value.is_empty() && self.columns.len() == 1 {
            Some("would be a blank line")
        } else {
            self.dialect.breaks_row(value, position + 1 == self.columns.len())
        };
        let Some(fault) = fault else { return Ok(()) };
        let show = |it: char| if it.is_control() { it.escape_default().to_string() } else { it.to_string() };
        let shown: String = String::from_utf8_lossy(value).chars().take(SHOWN_CHARACTERS).map(show).collect();
        Err(Error::invalid(format!(
            r#"The value '{shown}' of column {} {fault}, so it would not load back; add the property "enclose" = "\"""#,
            self.columns[position].name
        )))
    }
}

/// Holds its opening until the first block shows which one it needs.
pub(super) struct File(Option<Opening>);

impl File {
    pub fn append(&mut self, block: Block) -> Vec<Bytes> {
        let choose = |opening: Opening| if block.has_signature { opening.before_signature } else { opening.usual };
        self.0.take().map(choose).into_iter().chain([block.stored]).collect()
    }

    pub fn finish(self) -> Bytes {
        self.0.unwrap_or_default().usual
    }
}

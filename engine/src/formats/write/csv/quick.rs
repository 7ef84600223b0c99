//! Writes rows without looking inside their values, and then checks that none needed it.
//!
//! The check counts each special byte in the finished text, at the speed of memory. If the
//! separators, quotes and NULL markers account for all of them, no value held one.

use std::ops::Range;

use arrow::array::{BinaryViewArray, ByteView};

use super::Dialect;
use super::cells::{Cells, Values};
use crate::limits::ROW_BYTES;

/// Rows are written this many bytes at a time, which stay in the cache for the check.
const TILE_BYTES: usize = 64 << 10;
/// Short text is copied as one word of this size, and what follows then overwrites the excess.
const WORD_BYTES: usize = 16;
/// The longest string that an Arrow view holds in itself.
const INLINE_BYTES: usize = 12;
const MAX_INTEGER_BYTES: usize = 20;

pub(super) struct QuickWriter<'a> {
    dialect: &'a Dialect,
    columns: &'a [Cells],
    separator: Word,
    terminator: Word,
    null_marker: Word,
    special_bytes: Vec<u8>,
    pub tile_rows: usize,
    scratch: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Word {
    bytes: [u8; WORD_BYTES],
    length: usize,
}

impl Word {
    fn new(text: &[u8]) -> Option<Self> {
        let mut bytes = [0; WORD_BYTES];
        bytes.get_mut(..text.len())?.copy_from_slice(text);
        Some(Self { bytes, length: text.len() })
    }

    #[inline(always)]
    fn put(&self, out: &mut [u8], at: usize) -> usize {
        out[at..at + WORD_BYTES].copy_from_slice(&self.bytes);
        at + self.length
    }
}

impl<'a> QuickWriter<'a> {
    /// `None` if these rows may have a fault that counting bytes would not show.
    pub fn new(dialect: &'a Dialect, columns: &'a [Cells]) -> Option<Self> {
        let options = &dialect.options;
        let (marker, is_bare) = (options.null_marker.as_bytes(), options.enclose.is_none());
        let may_be_blank =
            |cells: &Cells| (marker.is_empty() && cells.nulls.is_some()) || (is_bare && may_hold(cells, b""));
        if matches!(columns, [only] if may_be_blank(only))
            || (is_bare && columns.iter().any(|cells| may_hold(cells, marker)))
        {
            return None;
        }
        let widest = |cells: &Cells| match &cells.values {
            Values::Integers(_) => MAX_INTEGER_BYTES,
            Values::Text(text) => text.views().iter().map(|view| *view as u32).max().unwrap_or(0) as usize,
        };
        let row_bytes: usize = columns.iter().map(|cells| (widest(cells) + 2).max(WORD_BYTES) + WORD_BYTES).sum();
        if row_bytes > ROW_BYTES.value {
            return None;
        }
        let tile_rows = (TILE_BYTES / row_bytes).max(1);
        Some(Self {
            dialect,
            columns,
            separator: Word::new(&options.separator)?,
            terminator: Word::new(&options.terminator)?,
            null_marker: Word::new(marker)?,
            special_bytes: dialect.special_bytes(),
            tile_rows,
            scratch: vec![0; tile_rows * row_bytes + WORD_BYTES],
        })
    }

    /// The text of up to `tile_rows` rows, or `None` if a value holds a special byte.
    pub fn write(&mut self, rows: Range<usize>) -> Option<&[u8]> {
        let options = &self.dialect.options;
        let (quote, quote_bytes) = (options.enclose.unwrap_or(0), usize::from(options.enclose.is_some()));
        let (out, mut at, mut nulls) = (self.scratch.as_mut_slice(), 0, 0);
        for row in rows.clone() {
            for cells in self.columns {
                if cells.is_null(row) {
                    at = self.null_marker.put(out, at);
                    nulls += 1;
                } else {
                    out[at] = quote;
                    at = match &cells.values {
                        Values::Integers(integers) => put_integer(integers[row], out, at + quote_bytes),
                        Values::Text(text) => put_text(text, row, out, at + quote_bytes),
                    };
                    out[at] = quote;
                    at += quote_bytes;
                }
                at = self.separator.put(out, at);
            }
            at = self.terminator.put(out, at - self.separator.length);
        }

        let (text, cells) = (&out[..at], rows.len() * self.columns.len());
        let is_accounted_for = |&byte: &u8| {
            let count = |text: &[u8]| memchr::memchr_iter(byte, text).count();
            let quotes = if options.enclose == Some(byte) { 2 * (cells - nulls) } else { 0 };
            let separators = (cells - rows.len()) * count(&options.separator) + rows.len() * count(&options.terminator);
            count(text) == quotes + separators + nulls * count(options.null_marker.as_bytes())
        };
        self.special_bytes.iter().all(is_accounted_for).then_some(text)
    }
}

/// Whether a cell might have exactly this text.
fn may_hold(cells: &Cells, wanted: &[u8]) -> bool {
    match &cells.values {
        Values::Integers(_) => str::from_utf8(wanted).is_ok_and(|text| text.parse::<i64>().is_ok()),
        Values::Text(text) => {
            let is_wanted = |(row, view): (usize, &u128)| {
                *view as u32 as usize == wanted.len() && text.value(row) == wanted && !cells.is_null(row)
            };
            // Comparing whole views spares short values a branch on their length.
            let may_match =
                wanted.len() > INLINE_BYTES || text.views().contains(&arrow::array::make_view(wanted, 0, 0));
            may_match && text.views().iter().enumerate().any(is_wanted)
        }
    }
}

#[inline(always)]
fn put_text(text: &BinaryViewArray, row: usize, out: &mut [u8], at: usize) -> usize {
    let view = text.views()[row];
    let length = view as u32 as usize;
    if length <= INLINE_BYTES {
        return Word { bytes: (view >> 32).to_le_bytes(), length }.put(out, at);
    }
    let ByteView { buffer_index, offset, .. } = view.into();
    out[at..at + length].copy_from_slice(&text.data_buffers()[buffer_index as usize][offset as usize..][..length]);
    at + length
}

const EIGHT_DIGITS: u64 = 100_000_000;
const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

#[inline(always)]
fn put_integer(value: i64, out: &mut [u8], at: usize) -> usize {
    out[at] = b'-';
    let (size, at) = (value.unsigned_abs(), at + usize::from(value < 0));
    if size < EIGHT_DIGITS { put_leading_digits(size, out, at) } else { put_many_digits(size, out, at) }
}

fn put_many_digits(size: u64, out: &mut [u8], at: usize) -> usize {
    let high = size / EIGHT_DIGITS;
    let at = if high < EIGHT_DIGITS { put_leading_digits(high, out, at) } else { put_many_digits(high, out, at) };
    out[at..at + 8].copy_from_slice(&(digits(size % EIGHT_DIGITS) | ASCII_ZEROS).to_le_bytes());
    at + 8
}

#[inline(always)]
fn put_leading_digits(size: u64, out: &mut [u8], at: usize) -> usize {
    let digits = digits(size);
    let zeros = (digits.trailing_zeros() as usize / 8).min(7);
    out[at..at + 8].copy_from_slice(&((digits | ASCII_ZEROS) >> (8 * zeros)).to_le_bytes());
    at + 8 - zeros
}

/// Eight digits, the first in the lowest byte. Each step halves every group of digits at once, and
/// divides by multiplying.
#[inline(always)]
fn digits(size: u64) -> u64 {
    let fours = (size / 10_000) | ((size % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7F_0000_007F;
    let twos = hundreds | ((fours - hundreds * 100) << 16);
    let tens = ((twos * 103) >> 10) & 0x000F_000F_000F_000F;
    tens | ((twos - tens * 10) << 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_their_usual_text() {
        let near_powers = (0..19).flat_map(|power| [-1, 0, 1].map(|step| 10i64.pow(power) + step));
        for value in (0..10_000).map(|half| half * 10_001).chain(near_powers).chain([i64::MAX]) {
            for value in [value, -value, -value - 1] {
                let mut out = [0; 40];
                let end = put_integer(value, &mut out, 3);
                assert_eq!(&out[3..end], value.to_string().as_bytes());
            }
        }
    }
}

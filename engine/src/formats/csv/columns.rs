//! Turns split rows into a batch whose columns are views of the text.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use bytes::Bytes;
use simdutf8::basic::from_utf8;

use super::CsvOptions;
use super::split::{Row, Rows, is_padding};
use super::value::{Value, decode};
use crate::formats::{Fault, Malformed, SourceBatch, WantedField};

/// A view holds a value of up to this length in itself.
const INLINE_BYTES: usize = 12;
/// Columns are filled from this many rows at a time, whose text stays in the nearest cache meanwhile.
const TILE_ROWS: usize = 64;
const TEXT_BUFFER: u32 = 0;
const REWRITTEN_BUFFER: u32 = 1;
/// The view that is stored for NULL, and also that of the empty string.
const EMPTY_VIEW: u128 = 0;

pub(super) struct BatchMaker {
    pub options: CsvOptions,
    pub field_count: usize,
    /// Each position is below `field_count`.
    pub wanted: Vec<WantedField>,
}

impl BatchMaker {
    /// `first_line` is the line on which `text` starts. Progress is left for the caller to fill in.
    pub fn make(&self, text: &Bytes, rows: &Rows, first_line: u64) -> SourceBatch {
        let line = |row: &Row| first_line + u64::from(row.lines_before);
        // Valid text cut at valid separators leaves valid fields.
        let is_utf8 =
            [&self.options.separator[..], &self.options.terminator, text].iter().all(|part| from_utf8(part).is_ok());
        let mut good = Vec::with_capacity(rows.list.len());
        let mut malformed = Vec::new();
        for row in rows.list.iter().filter(|row| !row.span().is_empty()) {
            match self
                .shape_fault(text, rows, row)
                .or_else(|| if is_utf8 { None } else { self.text_fault(text, rows, row) })
            {
                Some(fault) => malformed.push(Malformed { line: line(row), raw: text.slice(row.span()), fault }),
                None => good.push(*row),
            }
        }

        let mut columns: Vec<_> = self.wanted.iter().map(|_| Column::with_capacity(good.len())).collect();
        let null_views = self.null_views();
        for tile in good.chunks(TILE_ROWS) {
            for (column, wanted) in columns.iter_mut().zip(&self.wanted) {
                let fields = tile.iter().map(|row| rows.field(row, wanted.position));
                match null_views {
                    Some(null_views) => column.extend_verbatim(text, fields, null_views),
                    None => column.extend_decoded(text, fields, &self.options),
                }
            }
        }

        let buffer = Buffer::from(text.clone());
        let raw_views = good.iter().map(|row| view(text, row.span(), TEXT_BUFFER)).collect();
        SourceBatch {
            // SAFETY: the columns were filled from this text, with fields of rows that passed a UTF-8 check above.
            columns: columns.into_iter().map(|column| unsafe { column.finish(buffer.clone()) }).collect(),
            lines: good.iter().map(line).collect::<Vec<_>>().into(),
            // SAFETY: each view describes a range of the text, which is the only buffer.
            raw: Some(unsafe { BinaryViewArray::new_unchecked(raw_views, vec![buffer], None) }),
            malformed,
            lines_read: 0,
            bytes_read: 0,
        }
    }

    fn shape_fault(&self, text: &[u8], rows: &Rows, row: &Row) -> Option<Fault> {
        if row.has_text_after_quote {
            return Some(Fault::Other("Text follows a closing quote; inside quotes, write a quote twice".into()));
        }
        let (expected, found) = (self.field_count, row.field_count());
        let has_trailing_separator = || {
            self.options.allow_trailing_separator
                && found == expected + 1
                && is_padding(&text[rows.field(row, expected)], &self.options)
        };
        (found != expected && !has_trailing_separator()).then_some(Fault::FieldCount { expected, found })
    }

    fn text_fault(&self, text: &[u8], rows: &Rows, row: &Row) -> Option<Fault> {
        let position = (0..self.field_count).find(|&index| from_utf8(&text[rows.field(row, index)]).is_err())?;
        let field = self.wanted.iter().find(|wanted| wanted.position == position);
        Some(self.options.coding.invalid_text(field.map(|wanted| wanted.name.as_str())))
    }

    /// The views that mean NULL, if values are as they are written and a view alone can tell.
    fn null_views(&self) -> Option<[u128; 2]> {
        let options = &self.options;
        let marker = options.null_marker.as_bytes();
        let is_verbatim = !options.can_shield() && !options.trim_space && !options.trim_double_quotes;
        (is_verbatim && marker.len() <= INLINE_BYTES).then(|| {
            let marker = view(marker, 0..marker.len(), TEXT_BUFFER);
            [marker, if options.empty_as_null { EMPTY_VIEW } else { marker }]
        })
    }
}

struct Column {
    views: Vec<u128>,
    /// One word for each tile.
    validity: Vec<u64>,
    rewritten: Vec<u8>,
}

impl Column {
    fn with_capacity(rows: usize) -> Self {
        let validity = Vec::with_capacity(rows.div_ceil(TILE_ROWS));
        Self { views: Vec::with_capacity(rows), validity, rewritten: Vec::new() }
    }

    fn extend_verbatim(&mut self, text: &[u8], tile: impl Iterator<Item = Range<usize>>, null_views: [u128; 2]) {
        let mut valid = 0;
        self.views.extend(tile.enumerate().map(|(index, field)| {
            let view = view(text, field, TEXT_BUFFER);
            let is_valid = (view != null_views[0]) & (view != null_views[1]);
            valid |= u64::from(is_valid) << index;
            std::hint::select_unpredictable(is_valid, view, EMPTY_VIEW)
        }));
        self.validity.push(valid.to_le());
    }

    fn extend_decoded(&mut self, text: &[u8], tile: impl Iterator<Item = Range<usize>>, options: &CsvOptions) {
        let mut valid = 0;
        for (index, field) in tile.enumerate() {
            let view = match decode(text, field, options, &mut self.rewritten) {
                Value::Null => None,
                Value::Written(value) => Some(view(text, value, TEXT_BUFFER)),
                Value::Rewritten(value) => Some(view(&self.rewritten, value, REWRITTEN_BUFFER)),
            };
            valid |= u64::from(view.is_some()) << index;
            self.views.push(view.unwrap_or(EMPTY_VIEW));
        }
        self.validity.push(valid.to_le());
    }

    /// # Safety
    /// `text` must be what the column was filled from, and each of those fields must be UTF-8.
    unsafe fn finish(self, text: Buffer) -> ArrayRef {
        let nulls = NullBuffer::new(BooleanBuffer::new(Buffer::from_vec(self.validity), 0, self.views.len()));
        let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
        let mut buffers = vec![text];
        if !self.rewritten.is_empty() {
            buffers.push(Buffer::from_vec(self.rewritten));
        }
        // SAFETY: each view describes a range of the buffer that it names, and decoding keeps UTF-8 valid.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) })
    }
}

/// For each length, the bytes of a value that its view holds: all of a short one, four of a long one.
const HELD_BYTES: [u128; INLINE_BYTES + 2] = {
    let mut masks = [u32::MAX as u128; INLINE_BYTES + 2];
    let mut length = 0;
    while length <= INLINE_BYTES {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Arrow's view of `buffer[value]`. Lengths vary too much to predict, so nothing branches on them.
#[inline]
fn view(buffer: &[u8], value: Range<usize>, buffer_index: u32) -> u128 {
    let length = value.end - value.start;
    let rest = &buffer[value.start..];
    let head = rest.first_chunk().copied().unwrap_or_else(|| pad(rest));
    let held = u128::from_le_bytes(head) & HELD_BYTES[length.min(INLINE_BYTES + 1)];
    let place = u64::from(buffer_index) | (value.start as u64) << 32;
    let place = std::hint::select_unpredictable(length > INLINE_BYTES, place, 0);
    length as u128 | held << 32 | u128::from(place) << 64
}

#[cold]
fn pad(short: &[u8]) -> [u8; 16] {
    let mut padded = [0; 16];
    padded[..short.len()].copy_from_slice(short);
    padded
}

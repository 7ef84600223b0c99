//! Turns split rows into a batch whose columns are views of the text.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::BinaryViewArray;
use arrow::buffer::Buffer;
use bytes::Bytes;
use simdutf8::basic::from_utf8;

use super::CsvOptions;
use super::split::{Row, Rows, is_padding};
use super::value::{Value, decode};
use crate::formats::text::column::{NULL_VIEW, TextColumn, text_view};
use crate::formats::{Fault, Malformed, SourceBatch, WantedField};
use crate::kernels::views::INLINE_BYTES;

/// Columns are filled from this many rows at a time, whose text stays in the nearest cache meanwhile.
const TILE_ROWS: usize = 64;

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
        let is_blank = |row: &Row| self.options.skip_blank_lines && text[row.span()].trim_ascii().is_empty();
        for row in rows.list.iter().filter(|row| !row.span().is_empty() && !is_blank(row)) {
            match self
                .shape_fault(text, rows, row)
                .or_else(|| if is_utf8 { None } else { self.text_fault(text, rows, row) })
            {
                Some(fault) => malformed.push(Malformed { line: line(row), raw: text.slice(row.span()), fault }),
                None => good.push(*row),
            }
        }

        let mut columns: Vec<_> = self.wanted.iter().map(|_| TextColumn::with_capacity(good.len())).collect();
        let null_views = self.null_views();
        for tile in good.chunks(TILE_ROWS) {
            let null_views = null_views.filter(|_| !tile.iter().any(|row| row.has_escapes));
            for (column, wanted) in columns.iter_mut().zip(&self.wanted) {
                match null_views {
                    Some(null_views) => {
                        self.extend_verbatim(column, text, rows.fields(tile, wanted.position), null_views)
                    }
                    None => self.extend_decoded(column, text, rows.fields(tile, wanted.position)),
                }
            }
        }

        let buffer = Buffer::from(text.clone());
        let raw_views = good.iter().map(|row| text_view(text, row.span())).collect();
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

    /// The views that mean NULL, if nothing is trimmed from values and a view alone can tell.
    fn null_views(&self) -> Option<[u128; 2]> {
        let options = &self.options;
        let marker = options.null_marker.as_bytes();
        (!options.trim_space && !options.trim_double_quotes && marker.len() <= INLINE_BYTES).then(|| {
            let marker = text_view(marker, 0..marker.len());
            [marker, if options.empty_as_null { text_view(b"", 0..0) } else { marker }]
        })
    }

    /// In a good row without escapes, a field that starts with a quote also ends with one, and is never NULL.
    #[inline(never)]
    fn extend_verbatim(
        &self,
        column: &mut TextColumn,
        text: &[u8],
        fields: impl Iterator<Item = Range<usize>>,
        nulls: [u128; 2],
    ) {
        let or_null = |view: u128, may_be_null: bool| {
            select_unpredictable(may_be_null & ((view == nulls[0]) | (view == nulls[1])), NULL_VIEW, view)
        };
        match self.options.enclose {
            None => column.views.extend(fields.map(|field| or_null(text_view(text, field), true))),
            Some(quote) => column.views.extend(fields.map(|field| {
                let quotes = usize::from((field.len() > 1) & (text.get(field.start) == Some(&quote)));
                or_null(text_view(text, field.start + quotes..field.end - quotes), quotes == 0)
            })),
        }
    }

    fn extend_decoded(&self, column: &mut TextColumn, text: &[u8], fields: impl Iterator<Item = Range<usize>>) {
        for field in fields {
            match decode(text, field, &self.options, &mut column.rewritten) {
                Value::Null => column.views.push(NULL_VIEW),
                Value::Written(value) => column.views.push(text_view(text, value)),
                Value::Rewritten(value) => column.push_rewritten(value),
            }
        }
    }
}

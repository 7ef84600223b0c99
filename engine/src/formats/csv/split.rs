//! Finds where rows and fields lie in a buffer that starts at a row.
//!
//! Without quotes or escapes, rows are found first and separators second, each in one sweep. With
//! them, a state machine visits only the bytes that might mean something.

use std::ops::Range;

use memchr::memmem;

use super::CsvOptions;
use super::search::find_all;

/// How much text the state machine searches at a time, and so at most in vain.
const SEARCH_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Row {
    pub start: u32,
    /// Before the terminator.
    pub end: u32,
    /// The row's separators are a run of [`Rows::separators`].
    first_separator: u32,
    separator_count: u32,
    /// The lines that come before it in the buffer.
    pub lines_before: u32,
    pub has_text_after_quote: bool,
    /// Or a doubled quote.
    pub has_escapes: bool,
}

impl Row {
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn field_count(&self) -> usize {
        self.separator_count as usize + 1
    }
}

/// Whole rows, empty ones included. It is filled again for each batch.
#[derive(Default)]
pub(super) struct Rows {
    pub list: Vec<Row>,
    /// The bytes and lines that the rows take up.
    pub bytes: usize,
    pub lines: u32,
    separators: Vec<u32>,
    separator_bytes: usize,
}

impl Rows {
    /// Finds up to `limit` rows. If `is_last`, the final one needs no terminator.
    pub fn split(&mut self, text: &[u8], is_last: bool, limit: usize, options: &CsvOptions) {
        self.list.clear();
        self.separators.clear();
        (self.bytes, self.lines, self.separator_bytes) = (0, 0, options.separator.len());
        if options.can_shield() {
            self.split_shielded(text, is_last, limit, options);
        } else {
            self.split_plain(text, is_last, limit, options);
        }
    }

    /// A field as it is written, with any quotes. `index` is below the row's field count.
    pub fn field(&self, row: &Row, index: usize) -> Range<usize> {
        self.fields(std::slice::from_ref(row), index).next().expect("there is one row")
    }

    /// The same field of several rows.
    #[inline]
    pub fn fields<'a>(&'a self, rows: &'a [Row], index: usize) -> impl Iterator<Item = Range<usize>> + 'a {
        let (separators, separator_bytes) = (&self.separators[..], self.separator_bytes);
        rows.iter().map(move |row| {
            let next = row.first_separator as usize + index;
            let start = if index == 0 { row.start as usize } else { separators[next - 1] as usize + separator_bytes };
            start..(if index < row.separator_count as usize { separators[next] } else { row.end }) as usize
        })
    }

    fn split_plain(&mut self, text: &[u8], is_last: bool, limit: usize, options: &CsvOptions) {
        for terminator in memmem::find_iter(text, &options.terminator).take(limit) {
            self.push_row(self.content_end(text, terminator, options), terminator + options.terminator.len());
        }
        if is_last && self.list.len() < limit && self.bytes < text.len() {
            self.push_row(self.content_end(text, text.len(), options), text.len());
        }
        find_all(&text[..self.bytes], 0, [options.separator[0]], &mut self.separators);
        if options.separator.len() > 1 || options.terminator.contains(&options.separator[0]) {
            self.keep_true_separators(text, &options.separator);
        }

        let (mut first, mut count) = (0, 0);
        for row in &mut self.list {
            let rest = &self.separators[first..];
            let is_inside = |index: usize| rest.get(index).is_some_and(|&position| position < row.end);
            // Nearly every row has as many separators as the one before.
            if is_inside(count) || (count > 0 && !is_inside(count - 1)) {
                count = rest.iter().take_while(|&&position| position < row.end).count();
            }
            (row.first_separator, row.separator_count) = (first as u32, count as u32);
            first += count;
        }
    }

    /// Of the places where the separator's first byte is, keeps those where all of it is, inside a row.
    fn keep_true_separators(&mut self, text: &[u8], separator: &[u8]) {
        let (mut row, mut free_from) = (0, 0);
        self.separators.retain(|&position| {
            while self.list.get(row + 1).is_some_and(|next| next.start <= position) {
                row += 1;
            }
            let rest = text.get(position as usize..self.list[row].end as usize).unwrap_or_default();
            let is_separator = position >= free_from && starts_with(rest, separator);
            if is_separator {
                free_from = position + separator.len() as u32;
            }
            is_separator
        });
    }

    fn split_shielded(&mut self, text: &[u8], is_last: bool, limit: usize, options: &CsvOptions) {
        let separator = options.separator[0];
        let needles = [
            separator,
            options.terminator[0],
            options.enclose.unwrap_or(separator),
            options.escape.unwrap_or(separator),
        ];
        let mut row = OpenRow::at(0, 0);
        let mut candidates = Vec::new();
        for (index, block) in text.chunks(SEARCH_BYTES).enumerate() {
            candidates.clear();
            find_all(block, index * SEARCH_BYTES, needles, &mut candidates);
            for position in candidates.iter().map(|&position| position as usize) {
                match row.visit(text, position, options) {
                    Some(Boundary::Separator) => {
                        row.end_field(text, position, options);
                        row.field_start = position + options.separator.len();
                        self.separators.push(position as u32);
                    }
                    Some(Boundary::Terminator) => {
                        self.push_shielded_row(row, text, position..position + options.terminator.len(), options);
                        if self.list.len() == limit {
                            return;
                        }
                        row = OpenRow::at(self.bytes, self.separators.len());
                    }
                    None => {}
                }
            }
        }
        if is_last && self.bytes < text.len() && row.quote != Quote::Open {
            self.push_shielded_row(row, text, text.len()..text.len(), options);
        }
    }

    fn push_shielded_row(&mut self, mut open: OpenRow, text: &[u8], terminator: Range<usize>, options: &CsvOptions) {
        let end = self.content_end(text, terminator.start, options);
        open.end_field(text, end, options);
        let separator_count = self.separators.len() - open.first_separator;
        let row = self.push_row(end, terminator.end);
        (row.first_separator, row.separator_count) = (open.first_separator as u32, separator_count as u32);
        (row.has_text_after_quote, row.has_escapes) = (open.has_text_after_quote, open.has_escapes);
        if open.may_span_lines {
            let inner_lines = memmem::find_iter(&text[row.span()], &options.terminator).count();
            self.lines += inner_lines as u32;
        }
    }

    fn push_row(&mut self, end: usize, next_start: usize) -> &mut Row {
        let (start, lines_before) = (self.bytes as u32, self.lines);
        (self.bytes, self.lines) = (next_start, lines_before + 1);
        self.list.push_mut(Row {
            start,
            end: end as u32,
            first_separator: 0,
            separator_count: 0,
            lines_before,
            has_text_after_quote: false,
            has_escapes: false,
        })
    }

    fn content_end(&self, text: &[u8], terminator: usize, options: &CsvOptions) -> usize {
        terminator - usize::from(text[self.bytes..terminator].last() == Some(&b'\r') && options.accepts_crlf())
    }
}

enum Boundary {
    Separator,
    Terminator,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quote {
    NotSeen,
    /// The field does not start with one, so its quotes are text.
    Literal,
    Open,
    ClosedBefore(usize),
}

/// The state machine's view of the row that it is in.
struct OpenRow {
    first_separator: usize,
    field_start: usize,
    /// Bytes before this are accounted for.
    resume_at: usize,
    quote: Quote,
    has_text_after_quote: bool,
    has_escapes: bool,
    may_span_lines: bool,
}

impl OpenRow {
    fn at(start: usize, first_separator: usize) -> Self {
        Self {
            first_separator,
            field_start: start,
            resume_at: start,
            quote: Quote::NotSeen,
            has_text_after_quote: false,
            has_escapes: false,
            may_span_lines: false,
        }
    }

    #[inline]
    fn visit(&mut self, text: &[u8], position: usize, options: &CsvOptions) -> Option<Boundary> {
        if position < self.resume_at {
            return None;
        }
        let (byte, after) = (Some(text[position]), &text[position + 1..]);
        if byte == options.escape {
            self.resume_at = position + if after.starts_with(b"\r\n") && options.accepts_crlf() { 3 } else { 2 };
            self.may_span_lines = true;
            // The usual way to write NULL begins with the usual escape.
            self.has_escapes |= !is_null_marker(&text[self.field_start..], position - self.field_start, options);
        } else if byte == options.enclose {
            match self.quote {
                Quote::NotSeen if is_padding(&text[self.field_start..position], options) => self.quote = Quote::Open,
                Quote::NotSeen => self.quote = Quote::Literal,
                Quote::Open if after.first().copied() == byte => {
                    (self.resume_at, self.has_escapes) = (position + 2, true)
                }
                Quote::Open => self.quote = Quote::ClosedBefore(position + 1),
                Quote::Literal | Quote::ClosedBefore(_) => {}
            }
        } else if self.quote == Quote::Open {
            self.may_span_lines |= byte == Some(options.terminator[0]);
        } else if starts_with(&text[position..], &options.terminator) {
            return Some(Boundary::Terminator);
        } else if starts_with_separator(&text[position..], options) {
            self.resume_at = position + options.separator.len();
            return Some(Boundary::Separator);
        }
        None
    }

    fn end_field(&mut self, text: &[u8], end: usize, options: &CsvOptions) {
        if let Quote::ClosedBefore(rest) = self.quote {
            self.has_text_after_quote |= !is_padding(&text[rest..end], options);
        }
        self.quote = Quote::NotSeen;
    }
}

/// Whether a field that starts `rest`, and has an escape at `escape`, is a marker of two bytes and no more.
fn is_null_marker(rest: &[u8], escape: usize, options: &CsvOptions) -> bool {
    let after =
        rest.strip_prefix(options.null_marker.as_bytes()).filter(|_| escape == 0 && options.null_marker.len() == 2);
    after.is_some_and(|after| starts_with(after, &options.terminator) || starts_with_separator(after, options))
}

/// Whether `text` is nothing once it is trimmed.
pub(super) fn is_padding(text: &[u8], options: &CsvOptions) -> bool {
    text.iter().all(|&byte| byte == b' ' && options.trim_space)
}

/// A terminator that begins inside a separator wins, as it does where rows are found first.
#[inline]
fn starts_with_separator(text: &[u8], options: &CsvOptions) -> bool {
    starts_with(text, &options.separator)
        && !(1..options.separator.len()).any(|inside| starts_with(&text[inside..], &options.terminator))
}

/// For a byte or two, a loop beats the library's call to `memcmp`.
#[inline]
fn starts_with(text: &[u8], prefix: &[u8]) -> bool {
    text.len() >= prefix.len() && text.iter().zip(prefix).all(|(left, right)| left == right)
}

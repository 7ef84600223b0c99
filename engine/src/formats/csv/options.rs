//! How a CSV file is written, checked so that every row has exactly one reading.

use std::fmt;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::formats::text::Coding;
use crate::properties::Properties;

const MAX_SEPARATOR_BYTES: usize = 50;
/// Each reader of a split file first finds the header's end, so the header must be short.
const MAX_SPLIT_HEADER_ROWS: u64 = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CsvOptions {
    pub(in crate::formats) coding: Coding,
    pub(in crate::formats) separator: Vec<u8>,
    pub(in crate::formats) terminator: Vec<u8>,
    pub(super) header: Header,
    pub(in crate::formats) enclose: Option<u8>,
    pub(in crate::formats) escape: Option<u8>,
    pub(super) trim_space: bool,
    pub(super) trim_double_quotes: bool,
    pub(in crate::formats) null_marker: String,
    pub(super) empty_as_null: bool,
    pub(super) allow_trailing_separator: bool,
    pub(super) skip_blank_lines: bool,
}

/// The rows above the data, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Header {
    pub skipped_rows: u64,
    pub has_names: bool,
    pub rows_after_names: u64,
}

impl CsvOptions {
    /// `format_rows` is the number of header rows that the format's name implies.
    pub(in crate::formats) fn new(
        separator: Option<&str>,
        terminator: Option<&str>,
        format_rows: u64,
        options: &mut Properties,
    ) -> Result<Self> {
        let skipped_rows =
            options.take_parsed(&["skip_header", "skip_lines"], "a number of lines, 0 or more")?.unwrap_or(0);
        let header = if options.take_bool(&["match_header"])?.unwrap_or(false) {
            Header { skipped_rows, has_names: true, rows_after_names: format_rows.saturating_sub(1) }
        } else {
            // Both count the same leading lines. Their sum would drop a row of data.
            Header { skipped_rows: skipped_rows.max(format_rows), has_names: false, rows_after_names: 0 }
        };
        let enclose = take_character(options, "enclose")?;
        let csv = Self {
            coding: Coding::default(),
            separator: parse_separator("column separator", separator.unwrap_or("\t"))?,
            terminator: parse_separator("row separator", terminator.unwrap_or("\n"))?,
            header,
            enclose,
            // A quote that escapes itself is the doubling that `enclose` already allows.
            escape: take_character(options, "escape")?.filter(|&escape| Some(escape) != enclose),
            trim_space: options.take_bool(&["trim_space"])?.unwrap_or(false),
            trim_double_quotes: options.take_bool(&["trim_double_quotes"])?.unwrap_or(false),
            null_marker: options.take(&["null_marker"]).unwrap_or_else(|| r"\N".to_owned()),
            empty_as_null: options.take_bool(&["empty_as_null", "empty_field_as_null"])?.unwrap_or(false),
            allow_trailing_separator: options.take_bool(&["allow_trailing_separator"])?.unwrap_or(false),
            skip_blank_lines: options.take_bool(&["skip_blank_lines"])?.unwrap_or(false),
        };
        csv.check_distinct()?;
        Ok(csv)
    }

    fn check_distinct(&self) -> Result<()> {
        if memmem::find(&self.separator, &self.terminator).is_some() {
            return Err(Error::invalid("The column separator must not equal or contain the row separator"));
        }
        for (name, byte) in [("enclose", self.enclose), ("escape", self.escape)] {
            if byte.is_some_and(|byte| self.separator.contains(&byte) || self.terminator.contains(&byte)) {
                return Err(Error::invalid(format!("{name} must not be part of the column or row separator")));
            }
        }
        Ok(())
    }

    /// Whether JSON would take the row separator for the white space between two values.
    pub(in crate::formats) fn ends_rows_with_white_space(&self) -> bool {
        self.terminator.trim_ascii().is_empty()
    }

    /// Whether a separator can be part of a value.
    pub(super) fn can_shield(&self) -> bool {
        self.enclose.is_some() || self.escape.is_some()
    }

    /// Whether a carriage return before the terminator belongs to it.
    pub(in crate::formats) fn accepts_crlf(&self) -> bool {
        self.terminator == b"\n" && !self.separator.contains(&b'\r')
    }

    /// Whether every occurrence of the terminator in the stored bytes ends a row.
    pub(super) fn can_split(&self) -> bool {
        let terminator = &self.terminator;
        let overlaps_itself = (1..terminator.len()).any(|shift| terminator.starts_with(&terminator[shift..]));
        self.coding.is_plain()
            && !self.can_shield()
            && !overlaps_itself
            && self.header.skipped_rows <= MAX_SPLIT_HEADER_ROWS
    }
}

impl fmt::Display for CsvOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "csv separator='{}'", self.separator.escape_ascii())?;
        if self.terminator != b"\n" {
            write!(f, " row_separator='{}'", self.terminator.escape_ascii())?;
        }
        if self.header.skipped_rows > 0 {
            write!(f, " skip_header={}", self.header.skipped_rows)?;
        }
        for (name, byte) in [("enclose", self.enclose), ("escape", self.escape)] {
            byte.iter().try_for_each(|byte| write!(f, " {name}='{}'", byte.escape_ascii()))?;
        }
        if self.null_marker != r"\N" {
            write!(f, " null_marker='{}'", self.null_marker.escape_debug())?;
        }
        let flags = [
            ("match_header", self.header.has_names),
            ("trim_space", self.trim_space),
            ("trim_double_quotes", self.trim_double_quotes),
            ("empty_as_null", self.empty_as_null),
            ("allow_trailing_separator", self.allow_trailing_separator),
            ("skip_blank_lines", self.skip_blank_lines),
        ];
        flags.iter().filter(|(_, is_set)| *is_set).try_for_each(|(name, _)| write!(f, " {name}"))?;
        self.coding.fmt(f)
    }
}

fn take_character(options: &mut Properties, name: &str) -> Result<Option<u8>> {
    match unescape(&options.take(&[name]).unwrap_or_default()).as_deref() {
        Some([]) => Ok(None),
        Some(&[byte]) if byte.is_ascii() && byte != b'\r' => Ok(Some(byte)),
        _ => Err(Error::invalid(format!("{name} must be one ASCII character"))),
    }
}

fn parse_separator(name: &str, text: &str) -> Result<Vec<u8>> {
    let bytes = unescape(text)
        .ok_or_else(|| Error::invalid(format!(r"Invalid {name} '{text}': \x must be followed by two hex digits")))?;
    if !(1..=MAX_SEPARATOR_BYTES).contains(&bytes.len()) {
        return Err(Error::invalid(format!("The {name} must be 1 to {MAX_SEPARATOR_BYTES} bytes long")));
    }
    Ok(bytes)
}

/// Decodes `\x0102` as Doris does, and otherwise `\x01`, `0x01`, `\t` and the like amid text, as
/// StarRocks does. `None` is a broken `\x`.
fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut rest = text.as_bytes();
    if let [b'\\', b'x' | b'X', digits @ ..] = rest
        && !digits.is_empty()
        && let Some(bytes) = digits.chunks(2).map(hex_byte).collect()
    {
        return Some(bytes);
    }
    let mut bytes = Vec::new();
    loop {
        let (byte, length) = match rest {
            [] => return Some(bytes),
            [b'\\', b'x' | b'X', digits @ ..] => (hex_byte(digits)?, 4),
            [b'0', b'x' | b'X', digits @ ..] => hex_byte(digits).map_or((b'0', 1), |byte| (byte, 4)),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b'b', ..] => (0x08, 2),
            [b'\\', b'f', ..] => (0x0C, 2),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |index: usize| char::from(*digits.get(index)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_of_both_dialects_are_decoded() {
        for (text, bytes) in [
            (r"\x01", &b"\x01"[..]),
            (r"\x0D0a", b"\r\n"),
            (r"\x01\x02", b"\x01\x02"),
            (r"\x01|0x1f", b"\x01|\x1F"),
            (r"\x01a", b"\x01a"),
            (r"a\t\r\n\b\f\\", b"a\t\r\n\x08\x0C\\"),
            (r"\", b"\\"),
            ("0xyz", b"0xyz"),
            ("，", "，".as_bytes()),
        ] {
            assert_eq!(unescape(text).as_deref(), Some(bytes), "{text}");
        }
        assert_eq!([r"\x", r"\x1", r"\xzz"].map(unescape), [None, None, None]);
    }
}

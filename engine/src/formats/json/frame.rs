//! Finds the next row in JSON text: a document, or an element of the outer array.
//!
//! A broken document on a line of its own is one bad row. Anywhere else, the next thing that looks
//! like a row might be a part of the broken one, so reading stops.

use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::JsonOptions;
use crate::formats::Fault;
use crate::limits::{JSON_DEPTH, JSON_DOCUMENT_BYTES, Limit, ROW_BYTES};

const IS_ARRAY: &str = "JSON data is array-object, `strip_outer_array` must be TRUE.";
const IS_NOT_ARRAY: &str = "JSON data is not an array-object, `strip_outer_array` must be FALSE.";

/// What the text starts with, and how many bytes that takes.
pub(super) enum Frame<'a> {
    Row { value: &'a RawValue, bytes: usize },
    Bad { fault: Fault, bytes: usize },
    Filler { bytes: usize },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    FirstDocument,
    Document,
    FirstElement,
    Element,
    CommaOrEnd,
}

pub(super) struct Framer {
    options: JsonOptions,
    expect: Expect,
    /// What is left of the document once the array at `json_root` ends.
    bytes_after_array: usize,
}

/// `None` asks for more text. An error is the reason why the file cannot be read any further.
type Outcome<'a> = Result<Option<Frame<'a>>, String>;

impl Framer {
    pub fn new(options: JsonOptions) -> Self {
        Self { options, expect: Expect::FirstDocument, bytes_after_array: 0 }
    }

    /// If `is_last`, `None` is the end of the file.
    pub fn next<'a>(&mut self, text: &'a [u8], is_last: bool) -> Outcome<'a> {
        let blanks = text.len() - text.trim_ascii_start().len();
        if blanks > 0 {
            return Ok(Some(Frame::Filler { bytes: blanks }));
        }
        let is_in_array = !matches!(self.expect, Expect::FirstDocument | Expect::Document);
        let Some(&first) = text.first() else {
            return if is_last && is_in_array { Err("the file ends inside the outer array".into()) } else { Ok(None) };
        };
        let streams_array = self.options.root.is_none() && self.options.strip_outer_array;
        match (self.expect, first) {
            (Expect::FirstElement | Expect::CommaOrEnd, b']') => {
                self.skip(1 + self.bytes_after_array, Expect::Document)
            }
            (Expect::CommaOrEnd, b',') => self.skip(1, Expect::Element),
            (Expect::CommaOrEnd, _) => Err("invalid JSON: expected `,` or `]` after a row of the outer array".into()),
            (Expect::FirstElement | Expect::Element, _) => self.element(text, is_last),
            (_, b'[') if streams_array => self.skip(1, Expect::FirstElement),
            _ if streams_array => Err(IS_NOT_ARRAY.into()),
            (Expect::FirstDocument, b'[') if self.options.root.is_none() && !self.options.expects_array_rows() => {
                Err(IS_ARRAY.into())
            }
            _ => self.document(text, is_last),
        }
    }

    /// If a row may come next, `read` is given the chance to take it in place of [`next`](Self::next).
    pub fn offer_row(&mut self, read: impl FnOnce() -> Option<usize>) -> Option<usize> {
        let after = match self.expect {
            Expect::FirstElement | Expect::Element => Expect::CommaOrEnd,
            Expect::Document if self.options.root.is_none() && !self.options.strip_outer_array => Expect::Document,
            _ => return None,
        };
        read().inspect(|_| self.expect = after)
    }

    fn skip<'a>(&mut self, bytes: usize, expect: Expect) -> Outcome<'a> {
        self.expect = expect;
        Ok(Some(Frame::Filler { bytes }))
    }

    fn element<'a>(&mut self, text: &'a [u8], is_last: bool) -> Outcome<'a> {
        let frame = match parse(text, is_last) {
            Parsed::Value(value) => self.row(value, value.get().len()),
            Parsed::NotUtf8 { bytes } => Frame::Bad { fault: self.options.coding.invalid_text(None), bytes },
            Parsed::Unfinished => return check_length(text.len(), ROW_BYTES).map(|()| None),
            Parsed::Broken(reason) => return Err(format!("invalid JSON: {reason}")),
        };
        self.expect = Expect::CommaOrEnd;
        check_length(frame.bytes(), ROW_BYTES).map(|()| Some(frame))
    }

    fn document<'a>(&mut self, text: &'a [u8], is_last: bool) -> Outcome<'a> {
        // A document is held whole while `json_root` is followed, and may hold many rows.
        let limit = if self.options.root.is_some() { JSON_DOCUMENT_BYTES } else { ROW_BYTES };
        let parsed = match text[0] {
            b'{' | b'[' => parse(text, is_last),
            _ => Parsed::Broken("expected an object".into()),
        };
        let (frame, value) = match parsed {
            Parsed::Value(value) => (Some(self.row(value, value.get().len())), Some(value)),
            Parsed::NotUtf8 { bytes } => {
                (Some(Frame::Bad { fault: self.options.coding.invalid_text(None), bytes }), None)
            }
            Parsed::Unfinished => (None, None),
            Parsed::Broken(reason) => (broken_line(text, is_last, &reason)?, None),
        };
        check_length(frame.as_ref().map_or(text.len(), Frame::bytes), limit)?;
        if frame.is_some() {
            self.expect = Expect::Document;
        }
        match (value, &self.options.root) {
            (Some(document), Some(root)) => Ok(Some(self.below_root(document, root.find(document)))),
            _ => Ok(frame),
        }
    }

    fn below_root<'a>(&mut self, document: &'a RawValue, root: Option<&'a RawValue>) -> Frame<'a> {
        let bytes = document.get().len();
        match root {
            None => Frame::bad("JSON Root not found.", bytes),
            Some(row) if !self.options.strip_outer_array => self.row(row, bytes),
            Some(array) if array.get().starts_with('[') => {
                let span = span_within(document, array);
                (self.expect, self.bytes_after_array) = (Expect::FirstElement, bytes - span.end);
                Frame::Filler { bytes: span.start + 1 }
            }
            Some(_) => Frame::bad(IS_NOT_ARRAY, bytes),
        }
    }

    fn row<'a>(&self, value: &'a RawValue, bytes: usize) -> Frame<'a> {
        match value.get().as_bytes() {
            json if is_too_deep(json) => {
                Frame::bad(&format!("The row nests more than {} levels deep ({JSON_DEPTH})", JSON_DEPTH.value), bytes)
            }
            [b'{', ..] => Frame::Row { value, bytes },
            _ if self.options.allows_any_row() => Frame::Row { value, bytes },
            [b'[', ..] if !self.options.strip_outer_array => Frame::bad(IS_ARRAY, bytes),
            _ => Frame::bad("The row is not a JSON object", bytes),
        }
    }
}

impl Frame<'_> {
    fn bad(reason: &str, bytes: usize) -> Self {
        Self::Bad { fault: Fault::Other(reason.into()), bytes }
    }

    pub fn bytes(&self) -> usize {
        let (Self::Row { bytes, .. } | Self::Bad { bytes, .. } | Self::Filler { bytes }) = self;
        *bytes
    }
}

enum Parsed<'a> {
    Value(&'a RawValue),
    NotUtf8 { bytes: usize },
    Unfinished,
    Broken(String),
}

fn parse(text: &[u8], is_last: bool) -> Parsed<'_> {
    let error = match <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(text)) {
        // A number that reaches the end of the text may go on.
        Ok(value) if !is_last && value.get().len() == text.len() && text.last().is_some_and(u8::is_ascii_digit) => {
            return Parsed::Unfinished;
        }
        Ok(value) => return Parsed::Value(value),
        Err(error) => error,
    };
    // A number cut after its sign, point or `e` is called invalid, not unfinished.
    let uncut = text.iter().rposition(|byte| is_last || !b"0123456789+-.eE".contains(byte)).map_or(0, |last| last + 1);
    let mut values = serde_json::Deserializer::from_slice(&text[..uncut]).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Parsed::NotUtf8 { bytes: values.byte_offset() },
        Some(Err(cause)) if is_last || !cause.is_eof() => {
            // The position counts from the row's start, so it would mislead.
            let message = error.to_string();
            Parsed::Broken(message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason).to_owned())
        }
        _ => Parsed::Unfinished,
    }
}

/// Gives up the first line of `text` as a bad row, unless the document seems to go on below it.
fn broken_line<'a>(text: &[u8], is_last: bool, reason: &str) -> Outcome<'a> {
    let (line, below) = text.split_at(memchr::memchr(b'\n', text).unwrap_or(text.len()));
    let line = line.trim_ascii_end();
    let goes_on = match below.trim_ascii_start().first() {
        None if !is_last => return Ok(None),
        None => false,
        Some(next) => b"\"}],".contains(next) || line.ends_with(b"{") || line.ends_with(b"["),
    };
    if goes_on && matches!(line, [b'{' | b'[', ..]) {
        return Err(format!("invalid JSON: {reason}"));
    }
    Ok(Some(Frame::bad(&format!("Invalid JSON: {reason}"), line.len())))
}

fn check_length(bytes: usize, limit: Limit) -> Result<(), String> {
    if bytes > limit.value {
        return Err(format!("a JSON value is longer than the limit of {} MB ({limit})", limit.value >> 20));
    }
    Ok(())
}

/// `json` is valid.
pub(super) fn is_too_deep(json: &[u8]) -> bool {
    if json.len() < 2 * JSON_DEPTH.value || memchr::memchr2_iter(b'[', b'{', json).nth(JSON_DEPTH.value).is_none() {
        return false;
    }
    let (mut bytes, mut depth, mut is_in_string) = (json.iter(), 0, false);
    while depth <= JSON_DEPTH.value
        && let Some(byte) = bytes.next()
    {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' if !is_in_string => depth += 1,
            b']' | b'}' if !is_in_string => depth -= 1,
            _ => {}
        }
    }
    depth > JSON_DEPTH.value
}

fn span_within(whole: &RawValue, part: &RawValue) -> Range<usize> {
    let start = part.get().as_ptr().addr() - whole.get().as_ptr().addr();
    start..start + part.get().len()
}

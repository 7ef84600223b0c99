//! From a field as it is written to the value that it stands for.

use std::ops::Range;

use super::CsvOptions;

pub(super) enum Value {
    Null,
    /// A part of the text.
    Written(Range<usize>),
    /// A part of the buffer of values that had escapes or doubled quotes.
    Rewritten(Range<usize>),
}

/// Only ASCII bytes are removed, so a field that is UTF-8 gives a value that is.
pub(super) fn decode(text: &[u8], mut field: Range<usize>, options: &CsvOptions, rewritten: &mut Vec<u8>) -> Value {
    if options.trim_space {
        field = trim(text, field, options.escape);
    }
    let written = &text[field.clone()];
    if written == options.null_marker.as_bytes() || (written.is_empty() && options.empty_as_null) {
        return Value::Null;
    }
    let is_within = |quote: u8| matches!(written, [first, .., last] if *first == quote && *last == quote);
    let quote = options.enclose.filter(|&quote| is_within(quote));
    if quote.is_some() || (options.trim_double_quotes && is_within(b'"')) {
        field = field.start + 1..field.end - 1;
    }

    // Within quotes, a quote is the first of a pair, and so works as an escape does.
    let (Some(one), Some(other)) = (quote.or(options.escape), options.escape.or(quote)) else {
        return Value::Written(field);
    };
    let mut rest = &text[field.clone()];
    let start = rewritten.len();
    while let Some(mark) = memchr::memchr2(one, other, rest).filter(|mark| mark + 1 < rest.len()) {
        rewritten.extend_from_slice(&rest[..mark]);
        rewritten.push(rest[mark + 1]);
        rest = &rest[mark + 2..];
    }
    if rewritten.len() == start {
        return Value::Written(field);
    }
    rewritten.extend_from_slice(rest);
    Value::Rewritten(start..rewritten.len())
}

/// An escaped space stays.
fn trim(text: &[u8], field: Range<usize>, escape: Option<u8>) -> Range<usize> {
    let start = field.start + text[field.clone()].iter().take_while(|&&byte| byte == b' ').count();
    let count_back =
        |end: usize, wanted| text[start..end].iter().rev().take_while(|&&byte| Some(byte) == wanted).count();
    let end = field.end - count_back(field.end, Some(b' '));
    start..field.end.min(end + count_back(end, escape) % 2)
}

//! Splits the text of an ARRAY, MAP or STRUCT into its items, one level at a time.
//!
//! JSON is accepted, and so is what StarRocks and Doris print: single quotes, bare words and
//! keys that are not strings. An inner value stays text until its own type asks for it, so the
//! depth of the work is bounded by the column's type and not by the input.

use std::borrow::Cow;

use wharf_catalog::ColumnType;

/// An item as written, with its quotes.
#[derive(Clone, Copy)]
pub(super) struct Token<'a>(&'a str);

pub(super) struct Item<'a> {
    pub key: Option<Token<'a>>,
    pub value: Token<'a>,
}

/// The items of `[a, b]`, `{k: a}` or `{a, b}`. `None` if the text is malformed.
pub(super) fn split(text: &str, open: char, close: char) -> Option<Vec<Item<'_>>> {
    let mut rest = text.trim_ascii().strip_prefix(open)?.strip_suffix(close)?.trim_ascii();
    let mut items = Vec::new();
    if rest.is_empty() {
        return Some(items);
    }
    loop {
        let first = take_token(&mut rest, open == '{')?;
        items.push(match rest.strip_prefix(':') {
            Some(after_key) => {
                rest = after_key;
                Item { key: Some(first), value: take_token(&mut rest, false)? }
            }
            None => Item { key: None, value: first },
        });
        match rest.strip_prefix(',') {
            Some(after_item) => rest = after_item,
            None => return Some(items),
        }
    }
}

/// Takes the text up to the next comma, or colon, that is outside quotes and brackets.
fn take_token<'a>(rest: &mut &'a str, ends_at_colon: bool) -> Option<Token<'a>> {
    let bytes = rest.as_bytes();
    let (mut position, mut depth) = (0, 0usize);
    // A quote opens a string only where a value can begin, so a bare O'Brien is a word.
    let mut at_start = true;
    while let Some(&byte) = bytes.get(position) {
        match byte {
            b'"' | b'\'' if at_start => position += closing_quote(&bytes[position..])?,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => break,
            b':' if depth == 0 && ends_at_colon => break,
            _ => {}
        }
        at_start = matches!(byte, b'[' | b'{' | b',' | b':') || (at_start && byte.is_ascii_whitespace());
        position += 1;
    }
    let token;
    (token, *rest) = rest.split_at(position);
    let token = token.trim_ascii();
    let is_whole = match token.as_bytes() {
        [] => false,
        quoted @ [b'"' | b'\'', ..] => closing_quote(quoted)? == quoted.len() - 1,
        _ => depth == 0,
    };
    is_whole.then_some(Token(token))
}

fn closing_quote(quoted: &[u8]) -> Option<usize> {
    let mut position = 1;
    while *quoted.get(position)? != quoted[0] {
        position += if quoted[position] == b'\\' { 2 } else { 1 };
    }
    Some(position)
}

impl<'a> Token<'a> {
    /// The text to convert to `to`, or `None` for NULL. A JSON string keeps its quotes.
    pub fn text_for(self, to: &ColumnType) -> Option<Cow<'a, str>> {
        if self.0.eq_ignore_ascii_case("null") || self.0 == "\\N" {
            return None;
        }
        Some(if *to == ColumnType::Json && self.0.starts_with('"') { self.0.into() } else { self.unquoted() })
    }

    pub fn unquoted(self) -> Cow<'a, str> {
        if !self.0.starts_with(['"', '\'']) {
            return self.0.into();
        }
        let inner = &self.0[1..self.0.len() - 1];
        if inner.contains('\\') { unescape(inner).into() } else { inner.into() }
    }
}

/// Decodes JSON's escapes and `\'`. Any other backslash is kept.
fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some((before, escape)) = rest.split_once('\\') {
        let (character, len) = match escape.as_bytes().first() {
            Some(literal @ (b'"' | b'\'' | b'\\' | b'/')) => (char::from(*literal), 1),
            Some(b'n') => ('\n', 1),
            Some(b'r') => ('\r', 1),
            Some(b't') => ('\t', 1),
            Some(b'b') => ('\u{8}', 1),
            Some(b'f') => ('\u{c}', 1),
            _ => unicode_escape(escape).unwrap_or(('\\', 0)),
        };
        text.push_str(before);
        text.push(character);
        rest = &escape[len..];
    }
    text + rest
}

/// The character of `u00e9` or of a surrogate pair, and the length of its escape.
fn unicode_escape(escape: &str) -> Option<(char, usize)> {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
    let first = unit(escape)?;
    let second = escape[5..].strip_prefix('\\').and_then(unit);
    let character = char::decode_utf16([first].into_iter().chain(second)).next()?.ok()?;
    Some((character, 6 * character.len_utf16() - 1))
}

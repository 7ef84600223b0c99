//! Functions of text. Positions count characters, from 1.

pub(super) mod encodings;
pub(super) mod patterns;
pub(super) mod search;
pub(super) mod strings;
pub(super) mod urls;

fn first_chars(text: &str, count: usize) -> &str {
    if count >= text.len() { text } else { text.char_indices().nth(count).map_or(text, |(end, _)| &text[..end]) }
}

/// `None` if the text has fewer.
fn last_chars(text: &str, count: usize) -> Option<&str> {
    let Some(skipped) = count.checked_sub(1) else { return Some("") };
    text.char_indices().nth_back(skipped).map(|(start, _)| &text[start..])
}

fn after_chars(text: &str, count: usize) -> &str {
    &text[first_chars(text, count).len()..]
}

/// The position of the character that starts at a byte.
fn position_at(text: &str, byte: usize) -> i64 {
    text[..byte].chars().count() as i64 + 1
}

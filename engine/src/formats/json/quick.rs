//! Finds the members of an ordinary row in one pass, and leaves any other row to serde_json.
//!
//! Rows nearly always have the keys of the row before, in the same order. So the text up to each
//! value is first compared with what stood there last time, which spares parsing and hashing the key.

use std::ops::Range;

use serde::Deserialize;
use serde::de::IgnoredAny;

/// Which field a key gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    Exact(usize),
    /// In other letter case, which counts only if the exact key is missing.
    Folded(usize),
    Unwanted,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Shape {
    #[default]
    Missing,
    Null,
    /// A string without escapes.
    Quoted,
    Escaped,
    Bare,
}

#[derive(Clone, Default)]
pub(super) struct Member {
    pub shape: Shape,
    /// As it is written, with any quotes.
    pub span: Range<usize>,
}

#[derive(Default)]
pub(super) struct Scanner {
    /// For each member of the last row, the text from the value before it up to its own.
    leads: Vec<(Vec<u8>, Slot)>,
}

impl Scanner {
    /// Returns the end of the object that starts at `start`, if it is valid, whole and on one line.
    /// `members` must begin as missing.
    pub fn scan(
        &mut self,
        text: &[u8],
        start: usize,
        slot_of: impl Fn(&str) -> Slot,
        members: &mut [Member],
    ) -> Option<usize> {
        let mut at = start;
        for index in 0.. {
            if !self.leads.get(index).is_some_and(|(lead, _)| starts_with(&text[at..], lead)) {
                let next = after_spaces(text, at);
                if index > 0 && text.get(next) == Some(&b'}') {
                    at = next + 1;
                    break;
                }
                let (key, value_start) = lead(text, next, if index == 0 { b'{' } else { b',' })?;
                let learned = (text[at..value_start].to_vec(), slot_of(str::from_utf8(&text[key]).ok()?));
                match self.leads.get_mut(index) {
                    Some(earlier) => *earlier = learned,
                    None => self.leads.push(learned),
                }
            }
            let (lead, slot) = &self.leads[index];
            let value_start = at + lead.len();
            let (shape, end) = value(text, value_start)?;
            match *slot {
                Slot::Folded(slot) if members[slot].shape != Shape::Missing => {}
                Slot::Exact(slot) | Slot::Folded(slot) => members[slot] = Member { shape, span: value_start..end },
                Slot::Unwanted => {}
            }
            at = end;
        }
        simdutf8::basic::from_utf8(&text[start..at]).is_ok().then_some(at)
    }
}

/// A lead of the usual length is compared as two words that overlap, which is quicker than a call to `memcmp`.
#[inline(always)]
fn starts_with(text: &[u8], lead: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    text.get(..lead.len()).is_some_and(|start| match lead.len() {
        4..8 => ends_agree::<4>(start, lead),
        8..16 => ends_agree::<8>(start, lead),
        16..=32 => ends_agree::<16>(start, lead),
        _ => start == lead,
    })
}

fn after_spaces(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|&&byte| byte == b' ').count()
}

/// Reads `, "key": `, and returns the key and where its value starts.
fn lead(text: &[u8], at: usize, opening: u8) -> Option<(Range<usize>, usize)> {
    let after = |at: usize, byte: u8| (text.get(at) == Some(&byte)).then_some(at + 1);
    let key = after(after_spaces(text, after(at, opening)?), b'"')?;
    let end = end_of_plain_text(text, key);
    Some((key..end, after_spaces(text, after(after_spaces(text, after(end, b'"')?), b':')?)))
}

#[inline(always)]
fn value(text: &[u8], start: usize) -> Option<(Shape, usize)> {
    match text[start..] {
        [b'"', ..] => match end_of_plain_text(text, start + 1) {
            end if text.get(end) == Some(&b'"') => Some((Shape::Quoted, end + 1)),
            _ => Some((Shape::Escaped, end_of_other(text, start)?)),
        },
        [b'1'..=b'9', ..] => match start + text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count() {
            end if matches!(text.get(end), Some(b',' | b'}')) => Some((Shape::Bare, end)),
            _ => Some((Shape::Bare, end_of_other(text, start)?)),
        },
        [b'n', b'u', b'l', b'l', ..] => Some((Shape::Null, start + 4)),
        // serde_json would pass over these, and take them for part of the value.
        [] | [b' ' | b'\t' | b'\r' | b'\n', ..] => None,
        _ => Some((Shape::Bare, end_of_other(text, start)?)),
    }
}

fn end_of_other(text: &[u8], start: usize) -> Option<usize> {
    let mut parser = serde_json::Deserializer::from_slice(&text[start..]);
    IgnoredAny::deserialize(&mut parser).ok()?;
    let end = start + parser.into_iter::<IgnoredAny>().byte_offset();
    memchr::memchr(b'\n', &text[start..end]).is_none().then_some(end)
}

/// The first quote, backslash or control character from `at` on, found eight bytes at a time.
#[inline(always)]
fn end_of_plain_text(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(word) = text[at..].first_chunk().copied().map(u64::from_le_bytes) {
        // A borrow can mark a byte wrongly only above one that is rightly marked.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
        let marks =
            below(word ^ (ONES * u64::from(b'"')), 1) | below(word ^ (ONES * u64::from(b'\\')), 1) | below(word, b' ');
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + text[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lead_differs_by_any_one_byte() {
        let text: Vec<u8> = (1..50).collect();
        for length in 1..40 {
            assert!(starts_with(&text, &text[..length]) && !starts_with(&text[..length - 1], &text[..length]));
            for changed in 0..length {
                let mut lead = text[..length].to_vec();
                lead[changed] = 0;
                assert!(!starts_with(&text, &lead), "{length} {changed}");
            }
        }
    }
}

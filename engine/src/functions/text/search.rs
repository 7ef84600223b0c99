//! Finds, replaces and splits at plain text.

use arrow::array::ArrayRef;
use arrow::compute::kernels::cmp::eq;
use datafusion::functions::{string, unicode};
use wharf_catalog::ColumnType::{Boolean, Int, String as Text};

use super::{after_chars, position_at};
use crate::error::Result;
use crate::functions::builtin::{Builtin, MANY};
use crate::functions::call::{Call, count, integer_array, integer_in, text_in};
use crate::functions::collections::lists::{array_of, text_lists};
use crate::functions::entry::Entry;
use crate::functions::typing::{Comparison, comparison_type};

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("instr", 2..=2, Int, |call| call.forward_text(&unicode::strpos())).alias("strpos").doc(
            "s, part",
            "Where a part first occurs, or 0",
            "instr('中ab', 'b')",
        ),
        Builtin::new("locate", 2..=3, Int, locate).doc(
            "part, s [, start]",
            "The same, from a position on",
            "locate('a', 'banana', 3)",
        ),
        Entry::named(&["position"]).doc("part IN s", "The same", "position('n' IN 'banana')"),
        Builtin::new("starts_with", 2..=2, Boolean, |call| call.forward_text(&string::starts_with())).doc(
            "s, part",
            "Whether `s` starts with the part",
            "starts_with('hello', 'he')",
        ),
        Builtin::new("ends_with", 2..=2, Boolean, |call| call.forward_text(&string::ends_with())).doc(
            "s, part",
            "Whether `s` ends with the part",
            "ends_with('hello', 'he')",
        ),
        Builtin::new("strcmp", 2..=2, Int, strcmp).doc("a, b", "-1, 0 or 1, by the order of bytes", "strcmp('a', 'B')"),
        Builtin::new("find_in_set", 2..=2, Int, find_in_set).doc(
            "s, list",
            "The place of `s` in a list with commas, or 0",
            "find_in_set('b', 'a,b,c')",
        ),
        Builtin::new("field", 2..=MANY, Int, field).doc(
            "x, a, ...",
            "The place of `x` among the others, or 0",
            "field('b', 'a', 'b')",
        ),
        Builtin::new("elt", 2..=MANY, Text, elt).doc("n, a, ...", "The text in place `n`", "elt(2, 'a', 'b')"),
        Builtin::new("replace", 3..=3, Text, replace).doc(
            "s, old, new",
            "Replaces every occurrence",
            "replace('a-b-c', '-', '+')",
        ),
        Builtin::new("translate", 3..=3, Text, |call| call.forward_text(&unicode::translate())).doc(
            "s, from, to",
            "Replaces each character of `from` by its match in `to`, or by nothing",
            "translate('a-b.c', '-.', '+')",
        ),
        Builtin::new("split", 2..=2, array_of(Text), split).doc(
            "s, delimiter",
            "An array of the parts",
            "split('a,,b', ',')",
        ),
        Builtin::new("split_part", 3..=3, Text, split_part).doc(
            "s, delimiter, n",
            "Part `n`, from the end if negative. Empty if there is none",
            "split_part('a,b,c', ',', -1)",
        ),
        Builtin::new("substring_index", 3..=3, Text, substring_index).doc(
            "s, delimiter, n",
            "The first `n` parts, or the last if negative. NULL for 0",
            "substring_index('a.b.c', '.', 2)",
        ),
    ]
}

fn locate(call: &Call) -> Result<ArrayRef> {
    let (needles, text, starts) = (call.text(0)?, call.text(1)?, call.integers_or(2, 1)?);
    Ok(integer_array((0..call.rows).map(|row| {
        let (needle, text, start) = (text_in(&needles, row)?, text_in(&text, row)?, integer_in(&starts, row)?);
        if start < 1 || count(start - 1) > text.chars().count() {
            return Some(0);
        }
        let rest = after_chars(text, count(start - 1));
        Some(rest.find(needle).map_or(0, |found| start - 1 + position_at(rest, found)))
    })))
}

fn strcmp(call: &Call) -> Result<ArrayRef> {
    let (left, right) = (call.bytes(0)?, call.bytes(1)?);
    Ok(integer_array(left.iter().zip(&right).map(|(left, right)| Some(left?.cmp(right?) as i64))))
}

fn find_in_set(call: &Call) -> Result<ArrayRef> {
    let (needles, lists) = (call.text(0)?, call.text(1)?);
    Ok(integer_array(needles.iter().zip(&lists).map(|(needle, list)| {
        let (needle, list) = (needle?, list?);
        let found = list.split(',').position(|item| item == needle).filter(|_| !list.is_empty());
        Some(found.map_or(0, |index| index as i64 + 1))
    })))
}

fn field(call: &Call) -> Result<ArrayRef> {
    let compared = comparison_type(&call.types(), Comparison::Equality)?;
    let (wanted, mut places) = (call.array(0, &compared)?, vec![0; call.rows]);
    for index in (1..call.args.len()).rev() {
        let equal = eq(&wanted, &call.array(index, &compared)?)?;
        places
            .iter_mut()
            .zip(&equal)
            .filter(|(_, equal)| *equal == Some(true))
            .for_each(|(place, _)| *place = index as i64);
    }
    Ok(integer_array(places.into_iter().map(Some)))
}

fn elt(call: &Call) -> Result<ArrayRef> {
    let (places, texts) = (call.integers(0)?, call.all_text()?);
    call.build_parts(|row| text_in(texts[1..].get(count(integer_in(&places, row)?).checked_sub(1)?)?, row))
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    call.build_text(|row, out| {
        let (text, old, new) = (text_in(&text, row)?, text_in(&old, row)?, text_in(&new, row)?);
        if old.is_empty() { out.push(text) } else { out.join(text.split(old), new) }
    })
}

/// An empty delimiter lies between characters, and not around them.
pub(in crate::functions) fn parts<'a>(text: &'a str, delimiter: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(delimiter).filter(move |part| !(delimiter.is_empty() && part.is_empty()))
}

fn split(call: &Call) -> Result<ArrayRef> {
    let (text, delimiters) = (call.text(0)?, call.text(1)?);
    text_lists(call.rows, |row| Some(parts(text_in(&text, row)?, text_in(&delimiters, row)?).collect()))
}

fn split_part(call: &Call) -> Result<ArrayRef> {
    let (text, delimiters, positions) = (call.text(0)?, call.text(1)?, call.integers(2)?);
    call.build_parts(|row| {
        let (text, delimiter) = (text_in(&text, row)?, text_in(&delimiters, row)?);
        let part = match integer_in(&positions, row)? {
            0 => None,
            position @ 1.. => parts(text, delimiter).nth(count(position - 1)),
            from_end => text.rsplit(delimiter).nth(count(-(from_end + 1)) + usize::from(delimiter.is_empty())),
        };
        Some(part.unwrap_or_default())
    })
}

fn substring_index(call: &Call) -> Result<ArrayRef> {
    let (text, delimiters, counts) = (call.text(0)?, call.text(1)?, call.integers(2)?);
    call.build_parts(|row| {
        let (text, delimiter) = (text_in(&text, row)?, text_in(&delimiters, row)?);
        let skipped = usize::from(delimiter.is_empty());
        let part = match integer_in(&counts, row)? {
            0 => return None,
            first @ 1.. => text.match_indices(delimiter).nth(count(first - 1) + skipped).map(|(end, _)| &text[..end]),
            last => {
                let found = text.rmatch_indices(delimiter).nth(count(-(last + 1)) + skipped);
                found.map(|(before, _)| &text[before + delimiter.len()..])
            }
        };
        Some(part.unwrap_or(text))
    })
}

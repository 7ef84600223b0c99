//! Functions of text. Positions count characters, from 1.

use std::fmt::Write;

use arrow::array::ArrayRef;
use datafusion::functions::{crypto, regex, string, unicode};
use datafusion::scalar::ScalarValue;
use md5::{Digest, Md5};
use wharf_catalog::ColumnType::{self, Int, String as Text};

use super::builtin::{Builtin, MANY};
use super::call::{Call, integer_array, integer_in, text_array, text_in};
use crate::error::Result;

/// A function that makes text out of a count gives NULL past the length of the longest column.
const MAX_BYTES: usize = ColumnType::MAX_BYTES as usize;

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::new("concat", 1..=MANY, Text, concat),
        Builtin::new("concat_ws", 2..=MANY, Text, |call| call.forward_text(&string::concat_ws())),
        Builtin::new("lower", 1..=1, Text, |call| call.forward_text(&string::lower())).alias("lcase"),
        Builtin::new("upper", 1..=1, Text, |call| call.forward_text(&string::upper())).alias("ucase"),
        Builtin::new("trim", 1..=2, Text, |call| call.forward_text(&string::btrim())).alias("btrim"),
        Builtin::new("ltrim", 1..=2, Text, |call| call.forward_text(&string::ltrim())),
        Builtin::new("rtrim", 1..=2, Text, |call| call.forward_text(&string::rtrim())),
        Builtin::new("reverse", 1..=1, Text, |call| call.forward_text(&unicode::reverse())),
        Builtin::new("replace", 3..=3, Text, replace),
        Builtin::new("regexp_replace", 3..=3, Text, regexp_replace),
        Builtin::new("length", 1..=1, Int, |call| call.forward_text(&string::octet_length())),
        Builtin::new("char_length", 1..=1, Int, |call| call.forward_text(&unicode::character_length()))
            .alias("character_length"),
        Builtin::new("ascii", 1..=1, Int, ascii),
        Builtin::new("instr", 2..=2, Int, |call| call.forward_text(&unicode::strpos())).alias("strpos"),
        Builtin::new("locate", 2..=3, Int, locate),
        Builtin::new("substr", 2..=3, Text, substr).alias("substring").alias("mid"),
        Builtin::new("left", 2..=2, Text, |call| end(call, first_chars)).alias("strleft"),
        Builtin::new("right", 2..=2, Text, |call| end(call, |text, count| last_chars(text, count).unwrap_or(text)))
            .alias("strright"),
        Builtin::new("split_part", 3..=3, Text, split_part),
        Builtin::new("repeat", 2..=2, Text, repeat),
        Builtin::new("lpad", 2..=3, Text, |call| pad(call, Side::Left)),
        Builtin::new("rpad", 2..=3, Text, |call| pad(call, Side::Right)),
        Builtin::new("md5", 1..=1, Text, |call| call.forward_text(&crypto::md5())),
        Builtin::new("md5sum", 1..=MANY, Text, md5sum),
    ]
}

fn concat(call: &Call) -> Result<ArrayRef> {
    let parts = call.all_text()?;
    Ok(call.build_text(|row, joined| parts.iter().try_for_each(|part| joined.write_str(text_in(part, row)?).ok())))
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (text, old, new) = (call.text(0)?, call.text(1)?, call.text(2)?);
    Ok(text_array((0..call.rows).map(|row| {
        let (text, old, new) = (text_in(&text, row)?, text_in(&old, row)?, text_in(&new, row)?);
        Some(if old.is_empty() { text.to_owned() } else { text.replace(old, new) })
    })))
}

fn regexp_replace(call: &Call) -> Result<ArrayRef> {
    let mut args = call.text_values()?;
    let every_match = ScalarValue::Utf8View(Some("g".to_owned()));
    args.push(every_match.into());
    call.forward(&regex::regexp_replace(), args)
}

fn ascii(call: &Call) -> Result<ArrayRef> {
    Ok(integer_array(call.text(0)?.iter().map(|text| Some(text?.bytes().next().map_or(0, i64::from)))))
}

/// A negative number counts as none.
fn count(number: i64) -> usize {
    usize::try_from(number).unwrap_or(0)
}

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

fn locate(call: &Call) -> Result<ArrayRef> {
    let (needles, text, starts) = (call.text(0)?, call.text(1)?, call.integers_or(2, 1)?);
    Ok(integer_array((0..call.rows).map(|row| {
        let (needle, text, start) = (text_in(&needles, row)?, text_in(&text, row)?, integer_in(&starts, row)?);
        if start < 1 || count(start - 1) > text.chars().count() {
            return Some(0);
        }
        let rest = after_chars(text, count(start - 1));
        Some(rest.find(needle).map_or(0, |found| start + rest[..found].chars().count() as i64))
    })))
}

fn substr(call: &Call) -> Result<ArrayRef> {
    let (text, starts, lengths) = (call.text(0)?, call.integers(1)?, call.integers_or(2, i64::MAX)?);
    Ok(text_array((0..call.rows).map(|row| {
        let text = text_in(&text, row)?;
        let rest = match integer_in(&starts, row)? {
            start @ 1.. => after_chars(text, count(start - 1)),
            from_end => last_chars(text, count(from_end.saturating_neg())).unwrap_or_default(),
        };
        Some(first_chars(rest, count(integer_in(&lengths, row)?)))
    })))
}

fn end(call: &Call, take: fn(&str, usize) -> &str) -> Result<ArrayRef> {
    let (text, lengths) = (call.text(0)?, call.integers(1)?);
    Ok(text_array(text.iter().zip(&lengths).map(|(text, length)| Some(take(text?, count(length?))))))
}

fn split_part(call: &Call) -> Result<ArrayRef> {
    let (text, delimiters, positions) = (call.text(0)?, call.text(1)?, call.integers(2)?);
    Ok(text_array((0..call.rows).map(|row| {
        let (text, delimiter) = (text_in(&text, row)?, text_in(&delimiters, row)?);
        // An empty delimiter matches before the first character too, and that is no part.
        let skipped = usize::from(delimiter.is_empty());
        let part = match integer_in(&positions, row)? {
            0 => None,
            position @ 1.. => text.split(delimiter).nth(count(position - 1) + skipped),
            from_end => text.rsplit(delimiter).nth(count(-(from_end + 1)) + skipped),
        };
        Some(part.unwrap_or_default())
    })))
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let (text, times) = (call.text(0)?, call.integers(1)?);
    Ok(text_array(text.iter().zip(&times).map(|(text, times)| {
        let (text, times) = (text?, count(times?));
        (text.len().checked_mul(times)? <= MAX_BYTES).then(|| text.repeat(times))
    })))
}

enum Side {
    Left,
    Right,
}

fn pad(call: &Call, side: Side) -> Result<ArrayRef> {
    let (text, lengths) = (call.text(0)?, call.integers(1)?);
    let fills = (call.args.len() > 2).then(|| call.text(2)).transpose()?;
    Ok(call.build_text(|row, padded| {
        let length = usize::try_from(integer_in(&lengths, row)?).ok().filter(|length| *length <= MAX_BYTES)?;
        let kept = first_chars(text_in(&text, row)?, length);
        let fill = fills.as_ref().map_or(Some(" "), |fills| text_in(fills, row))?;
        let padding = fill.chars().cycle().take(length - kept.chars().count());
        match side {
            Side::Left => padded.extend(padding.chain(kept.chars())),
            Side::Right => padded.extend(kept.chars().chain(padding)),
        }
        Some(())
    }))
}

fn md5sum(call: &Call) -> Result<ArrayRef> {
    let parts = call.all_text()?;
    Ok(call.build_text(|row, hex| {
        let digest = parts.iter().filter_map(|part| text_in(part, row)).fold(Md5::new(), Md5::chain_update);
        write!(hex, "{:x}", digest.finalize()).ok()
    }))
}

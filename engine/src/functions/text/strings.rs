//! Measures, joins, cuts and pads text.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::kernels::length::length;
use datafusion::functions::{string, unicode};
use wharf_catalog::ColumnType::{BigInt, Boolean, Int, String as Text};

use super::{after_chars, first_chars, last_chars};
use crate::error::Result;
use crate::functions::bounds::MAX_LENGTH;
use crate::functions::builtin::{Builtin, MANY};
use crate::functions::call::{Call, boolean_array, count, integer_array, integer_in, text_in};
use crate::functions::collections::arrays;
use crate::functions::collections::lists::{is_list, list_type};
use crate::functions::entry::Entry;
use crate::kernels::letter_case::{Case, with_ascii_case};

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("length", 1..=1, Int, |call| Ok(length(&call.bytes(0)?)?)).alias("octet_length").doc(
            "s",
            "The length in bytes",
            "length('中a')",
        ),
        Builtin::new("char_length", 1..=1, Int, |call| call.forward_text(&unicode::character_length()))
            .alias("character_length")
            .doc("s", "The length in characters", "char_length('中a')"),
        Builtin::new("bit_length", 1..=1, BigInt, bit_length).doc("s", "The length in bits", "bit_length('ab')"),
        Builtin::new("null_or_empty", 1..=1, Boolean, null_or_empty).doc(
            "s",
            "Whether text or an array is NULL or empty",
            "null_or_empty('')",
        ),
        Builtin::new("concat", 1..=MANY, Text, concat).doc(
            "s, ...",
            "Joins text. NULL if any part is",
            "concat('a', 1, 2.5)",
        ),
        Builtin::new("concat_ws", 2..=MANY, Text, concat_ws).doc(
            "separator, s, ...",
            "Joins text, or the elements of one array, and skips NULLs",
            "concat_ws('-', 'a', NULL, 1)",
        ),
        Builtin::new("lower", 1..=1, Text, |call| change_case(call, Case::Lower)).alias("lcase").doc(
            "s",
            "Lower case",
            "lower('ÉA')",
        ),
        Builtin::new("upper", 1..=1, Text, |call| change_case(call, Case::Upper)).alias("ucase").doc(
            "s",
            "Upper case",
            "upper('éa')",
        ),
        Builtin::new("initcap", 1..=1, Text, |call| call.forward_text(&unicode::initcap())).doc(
            "s",
            "A capital for each word",
            "initcap('ada LOVELACE')",
        ),
        Builtin::typed(
            "reverse",
            1..=1,
            |types, _| if is_list(&types[0]) { list_type(&types[0]) } else { Ok(Text) },
            reverse,
        )
        .doc("s", "Text or an array, backwards", "reverse('abc')"),
        Builtin::new("substr", 2..=3, Text, substr).alias("substring").alias("mid").doc(
            "s, start [, count]",
            "A part. A negative start counts from the end",
            "substr('hello', -3, 2)",
        ),
        Builtin::new("left", 2..=2, Text, |call| end(call, first_chars)).alias("strleft").doc(
            "s, count",
            "The first characters",
            "left('hello', 2)",
        ),
        Builtin::new("right", 2..=2, Text, |call| end(call, |text, count| last_chars(text, count).unwrap_or(text)))
            .alias("strright")
            .doc("s, count", "The last characters", "right('hello', 2)"),
        Builtin::new("trim", 1..=2, Text, |call| call.forward_text(&string::btrim())).alias("btrim").doc(
            "[[BOTH, LEADING or TRAILING] part FROM] s",
            "Removes spaces, or repeats of a part",
            "trim(LEADING '0' FROM '0070')",
        ),
        Builtin::new("ltrim", 1..=2, Text, |call| call.forward_text(&string::ltrim())).doc(
            "s [, characters]",
            "Removes spaces, or any of the characters, from the start",
            "ltrim('xyabx', 'yx')",
        ),
        Builtin::new("rtrim", 1..=2, Text, |call| call.forward_text(&string::rtrim())).doc(
            "s [, characters]",
            "The same from the end",
            "rtrim('1.500', '0')",
        ),
        Builtin::new("trim_string", 2..=2, Text, |call| {
            strip(call, |text, part| text.trim_start_matches(part).trim_end_matches(part))
        })
        .unlisted(),
        Builtin::new("ltrim_string", 2..=2, Text, |call| strip(call, |text, part| text.trim_start_matches(part)))
            .unlisted(),
        Builtin::new("rtrim_string", 2..=2, Text, |call| strip(call, |text, part| text.trim_end_matches(part)))
            .unlisted(),
        Builtin::new("lpad", 2..=3, Text, |call| pad(call, Side::Left)).doc(
            "s, length [, fill]",
            "Pads at the start, or cuts, to a length",
            "lpad(7, 3, '0')",
        ),
        Builtin::new("rpad", 2..=3, Text, |call| pad(call, Side::Right)).doc(
            "s, length [, fill]",
            "Pads at the end, or cuts",
            "rpad('ab', 5, 'xy')",
        ),
        Builtin::new("repeat", 2..=2, Text, repeat).doc("s, count", "`s` over and over", "repeat('ab', 3)"),
        Builtin::new("space", 1..=1, Text, space).doc("count", "Spaces", "length(space(3))"),
        Builtin::new("insert", 4..=4, Text, insert).doc(
            "s, start, count, new",
            "Replaces characters by position",
            "insert('hello', 2, 3, '-')",
        ),
        Builtin::new("append_trailing_char_if_absent", 2..=2, Text, append_if_absent).doc(
            "s, character",
            "Ends `s` with the character, unless `s` is empty",
            "append_trailing_char_if_absent('a', '/')",
        ),
    ]
}

fn bit_length(call: &Call) -> Result<ArrayRef> {
    Ok(integer_array(call.bytes(0)?.iter().map(|bytes| Some(bytes?.len() as i64 * 8))))
}

fn null_or_empty(call: &Call) -> Result<ArrayRef> {
    if is_list(&call.args[0].data_type()) {
        let lists = call.own_lists(0)?;
        return Ok(boolean_array(
            (0..call.rows).map(|row| Some(lists.range(row).is_none_or(|range| range.is_empty()))),
        ));
    }
    Ok(boolean_array(call.bytes(0)?.iter().map(|bytes| Some(bytes.is_none_or(<[u8]>::is_empty)))))
}

fn concat(call: &Call) -> Result<ArrayRef> {
    let parts = call.all_text()?;
    call.build_text(|row, out| parts.iter().try_for_each(|part| out.push(text_in(part, row)?)))
}

fn concat_ws(call: &Call) -> Result<ArrayRef> {
    if call.args.len() == 2 && is_list(&call.args[1].data_type()) {
        let (separators, lists) = (call.text(0)?, call.lists(1, &Text)?);
        let elements = lists.values.as_string_view();
        return call.build_text(|row, out| {
            out.join(lists.range(row)?.filter_map(|element| text_in(elements, element)), text_in(&separators, row)?)
        });
    }
    let texts = call.all_text()?;
    call.build_text(|row, out| {
        out.join(texts[1..].iter().filter_map(|part| text_in(part, row)), text_in(&texts[0], row)?)
    })
}

fn reverse(call: &Call) -> Result<ArrayRef> {
    if call.result_type == Text { call.forward_text(&unicode::reverse()) } else { arrays::reverse(call) }
}

fn change_case(call: &Call, case: Case) -> Result<ArrayRef> {
    match with_ascii_case(&call.text(0)?, case) {
        Some(changed) => Ok(std::sync::Arc::new(changed)),
        None => {
            let general = if case == Case::Lower { string::lower() } else { string::upper() };
            call.forward_text(&general)
        }
    }
}

fn substr(call: &Call) -> Result<ArrayRef> {
    let (text, starts, lengths) = (call.text(0)?, call.integers(1)?, call.integers_or(2, i64::MAX)?);
    call.build_parts(|row| {
        let text = text_in(&text, row)?;
        let rest = match integer_in(&starts, row)? {
            start @ 1.. => after_chars(text, count(start - 1)),
            from_end => last_chars(text, count(from_end.saturating_neg())).unwrap_or_default(),
        };
        Some(first_chars(rest, count(integer_in(&lengths, row)?)))
    })
}

fn end(call: &Call, take: fn(&str, usize) -> &str) -> Result<ArrayRef> {
    let (text, lengths) = (call.text(0)?, call.integers(1)?);
    call.build_parts(|row| Some(take(text_in(&text, row)?, count(integer_in(&lengths, row)?))))
}

fn strip(call: &Call, strip: for<'a> fn(&'a str, &str) -> &'a str) -> Result<ArrayRef> {
    let (text, parts) = (call.text(0)?, call.text(1)?);
    call.build_parts(|row| Some(strip(text_in(&text, row)?, text_in(&parts, row)?)))
}

enum Side {
    Left,
    Right,
}

fn pad(call: &Call, side: Side) -> Result<ArrayRef> {
    let (text, lengths, fills) = (call.text(0)?, call.integers(1)?, call.text_or(2, " ")?);
    call.build_text(|row, out| {
        let length = usize::try_from(integer_in(&lengths, row)?).ok().filter(|length| *length <= MAX_LENGTH)?;
        let kept = first_chars(text_in(&text, row)?, length);
        let (before, after) = match side {
            Side::Left => ("", kept),
            Side::Right => (kept, ""),
        };
        let (fill, missing) = (text_in(&fills, row)?, length - kept.chars().count());
        out.push(before)?;
        if let Some(whole_fills) = missing.checked_div(fill.chars().count()) {
            out.repeat(fill, whole_fills)?;
            out.push(first_chars(fill, missing % fill.chars().count()))?;
        }
        out.push(after)
    })
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let (text, times) = (call.text(0)?, call.integers(1)?);
    call.build_text(|row, out| out.repeat(text_in(&text, row)?, count(integer_in(&times, row)?)))
}

fn space(call: &Call) -> Result<ArrayRef> {
    let times = call.integers(0)?;
    call.build_text(|row, out| out.repeat(" ", count(integer_in(&times, row)?)))
}

fn insert(call: &Call) -> Result<ArrayRef> {
    let (text, starts, lengths, new) = (call.text(0)?, call.integers(1)?, call.integers(2)?, call.text(3)?);
    call.build_text(|row, out| {
        let (text, new) = (text_in(&text, row)?, text_in(&new, row)?);
        let (start, length) = (integer_in(&starts, row)?, integer_in(&lengths, row)?);
        let (before, rest) = text.split_at(first_chars(text, count(start.saturating_sub(1))).len());
        if start < 1 || rest.is_empty() {
            return out.push(text);
        }
        out.join([before, new, after_chars(rest, usize::try_from(length).unwrap_or(usize::MAX))].into_iter(), "")
    })
}

fn append_if_absent(call: &Call) -> Result<ArrayRef> {
    let (text, endings) = (call.text(0)?, call.text(1)?);
    call.build_text(|row, out| {
        let (text, ending) = (text_in(&text, row)?, text_in(&endings, row).filter(|ending| ending.len() == 1)?);
        out.push(text)?;
        out.push(if text.is_empty() || text.ends_with(ending) { "" } else { ending })
    })
}

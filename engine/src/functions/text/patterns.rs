//! Regular expressions, with the syntax of RE2, which StarRocks uses. Matching never backtracks.

use arrow::array::ArrayRef;
use regex::{Captures, Regex, RegexBuilder};
use wharf_catalog::ColumnType::{BigInt, Boolean, String as Text};

use super::position_at;
use crate::error::{Error, Result};
use crate::functions::bounds::BoundedText;
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, boolean_array, count, integer_array, integer_in, text_in};
use crate::functions::collections::lists::{array_of, text_lists};
use crate::functions::entry::Entry;
use crate::functions::parsed::Parsed;

const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("regexp_like", 2..=2, Boolean, regexp_like).alias("regexp").doc(
            "s, pattern",
            "`s REGEXP pattern`: whether any part of `s` matches",
            "regexp_like('a12', '[0-9]+')",
        ),
        Builtin::new("regexp_count", 2..=2, BigInt, |call| {
            number(call, |regex, text| regex.find_iter(text).count() as i64)
        })
        .doc("s, pattern", "How many matches there are", "regexp_count('a1b22', '[0-9]+')"),
        Builtin::new("regexp_instr", 2..=2, BigInt, |call| number(call, first_position)).doc(
            "s, pattern",
            "Where the first match starts, or 0",
            "regexp_instr('ab12', '[0-9]')",
        ),
        Builtin::new("regexp_substr", 2..=2, Text, regexp_substr).doc(
            "s, pattern",
            "The first match, or NULL",
            "regexp_substr('a12b', '[0-9]+')",
        ),
        Builtin::new("regexp_extract", 3..=3, Text, regexp_extract).doc(
            "s, pattern, group",
            "A group of the first match, where 0 is all of it. Empty if there is none",
            "regexp_extract('k=12', '(.)=([0-9]+)', 2)",
        ),
        Builtin::new("regexp_extract_all", 3..=3, array_of(Text), regexp_extract_all).doc(
            "s, pattern, group",
            "That group of every match",
            "regexp_extract_all('a1b22', '([0-9]+)', 1)",
        ),
        Builtin::new("regexp_replace", 3..=3, Text, regexp_replace).doc(
            "s, pattern, new",
            r"Replaces every match. In `new`, `\\0` to `\\9` stand for groups",
            r"regexp_replace('a1b2', '([0-9])', '<\\1>')",
        ),
        Builtin::new("regexp_split", 2..=3, array_of(Text), regexp_split).doc(
            "s, pattern [, most]",
            "The parts between matches",
            "regexp_split('a1b22c', '[0-9]+')",
        ),
    ]
}

fn compile(pattern: &str) -> Result<Regex> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(Error::invalid(format!("a regular expression may have at most {MAX_PATTERN_BYTES} bytes")));
    }
    let mut builder = RegexBuilder::new(&with_ascii_classes(pattern));
    builder.dot_matches_new_line(true).size_limit(MAX_COMPILED_BYTES).build().map_err(|error| {
        let report = error.to_string();
        let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::invalid(format!("Invalid regular expression '{pattern}': {cause}"))
    })
}

/// In RE2 `\d`, `\s`, `\w` and `\b` know only ASCII, and in the regex crate all of Unicode.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut rewritten, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match escaped {
            Some('d') => rewritten += "[[:digit:]]",
            Some('D') => rewritten += "[[:^digit:]]",
            Some('s') => rewritten += "[[:space:]]",
            Some('S') => rewritten += "[[:^space:]]",
            Some('w') => rewritten += "[[:word:]]",
            Some('W') => rewritten += "[[:^word:]]",
            Some('b') => rewritten += r"(?-u:\b)",
            // Plain characters in RE2, and the edges of a word in the regex crate.
            Some(bracket @ ('<' | '>')) => rewritten.push(bracket),
            _ => rewritten.extend([character].into_iter().chain(escaped)),
        }
    }
    rewritten
}

fn patterns(call: &Call) -> Result<Parsed<Regex>> {
    Parsed::argument(call, 1, compile)
}

fn regexp_like(call: &Call) -> Result<ArrayRef> {
    let (text, mut patterns) = (call.text(0)?, patterns(call)?);
    let matches = boolean_array((0..call.rows).map(|row| Some(patterns.at(row)?.is_match(text_in(&text, row)?))));
    patterns.checked(matches)
}

fn number(call: &Call, measure: fn(&Regex, &str) -> i64) -> Result<ArrayRef> {
    let (text, mut patterns) = (call.text(0)?, patterns(call)?);
    let numbers = integer_array((0..call.rows).map(|row| Some(measure(patterns.at(row)?, text_in(&text, row)?))));
    patterns.checked(numbers)
}

fn first_position(regex: &Regex, text: &str) -> i64 {
    regex.find(text).map_or(0, |found| position_at(text, found.start()))
}

fn regexp_substr(call: &Call) -> Result<ArrayRef> {
    let (text, mut patterns) = (call.text(0)?, patterns(call)?);
    let found = call.build_parts(|row| Some(patterns.at(row)?.find(text_in(&text, row)?)?.as_str()))?;
    patterns.checked(found)
}

fn group_in<'a>(captures: &Captures<'a>, group: i64) -> &'a str {
    usize::try_from(group).ok().and_then(|group| captures.get(group)).map_or("", |found| found.as_str())
}

fn regexp_extract(call: &Call) -> Result<ArrayRef> {
    let (text, mut patterns, groups) = (call.text(0)?, patterns(call)?, call.integers(2)?);
    let found = call.build_parts(|row| {
        let (captures, group) = (patterns.at(row)?.captures(text_in(&text, row)?), integer_in(&groups, row)?);
        Some(captures.map_or("", |captures| group_in(&captures, group)))
    })?;
    patterns.checked(found)
}

fn regexp_extract_all(call: &Call) -> Result<ArrayRef> {
    let (text, mut patterns, groups) = (call.text(0)?, patterns(call)?, call.integers(2)?);
    let found = text_lists(call.rows, |row| {
        let (regex, text, group) = (patterns.at(row)?, text_in(&text, row)?, integer_in(&groups, row)?);
        let has_group = (0..regex.captures_len() as i64).contains(&group);
        Some(regex.captures_iter(text).take_while(|_| has_group).map(|captures| group_in(&captures, group)).collect())
    })?;
    patterns.checked(found)
}

fn regexp_replace(call: &Call) -> Result<ArrayRef> {
    let (text, mut patterns, new) = (call.text(0)?, patterns(call)?, call.text(2)?);
    let replaced = call.build_text(|row, out| {
        let (regex, text, new) = (patterns.at(row)?, text_in(&text, row)?, text_in(&new, row)?);
        if !new.contains('\\') {
            return out.join(regex.split(text), new);
        }
        let mut copied = 0;
        for captures in regex.captures_iter(text) {
            let whole = captures.get(0)?;
            out.push(&text[copied..whole.start()])?;
            expand(new, &captures, out)?;
            copied = whole.end();
        }
        out.push(&text[copied..])
    })?;
    patterns.checked(replaced)
}

/// A backslash before a digit names a group, and before anything else makes it plain.
fn expand(mut template: &str, captures: &Captures, out: &mut BoundedText) -> Option<()> {
    while let Some((plain, rest)) = template.split_once('\\') {
        let escaped;
        (escaped, template) = rest.split_at(rest.chars().next().map_or(0, char::len_utf8));
        out.push(plain)?;
        out.push(escaped.parse().map_or(escaped, |group| group_in(captures, group)))?;
    }
    out.push(template)
}

fn regexp_split(call: &Call) -> Result<ArrayRef> {
    let (text, mut patterns, limits) = (call.text(0)?, patterns(call)?, call.integers_or(2, 0)?);
    let parts = text_lists(call.rows, |row| {
        let most = Some(count(integer_in(&limits, row)?)).filter(|most| *most > 0).unwrap_or(usize::MAX);
        Some(patterns.at(row)?.splitn(text_in(&text, row)?, most).collect())
    })?;
    patterns.checked(parts)
}

//! Paths into JSON text, such as `$.geo.city`, `$.tags[0]` or `$."a.b"`.
//!
//! A path is followed through the text itself. No tree is built, and what it finds is a slice of
//! the input, so a number keeps every digit.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::{Error, Result};

/// Leads to at most one value. Keys are case-sensitive, and of a repeated key the last counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JsonPath {
    steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Step {
    Key(String),
    Index(usize),
}

impl JsonPath {
    pub fn find<'a>(&self, json: &'a RawValue) -> Option<&'a RawValue> {
        self.steps.iter().try_fold(json, |json, step| match step {
            Step::Key(wanted) => {
                let mut found = None;
                for_each_member(json.get(), |key, value| {
                    if key == wanted {
                        found = Some(value);
                    }
                });
                found
            }
            Step::Index(index) => {
                serde_json::Deserializer::from_str(json.get()).deserialize_seq(Element(*index)).ok().flatten()
            }
        })
    }

    /// The key that the path starts with, if it does, and the path onwards from there.
    pub fn split_first_key(&self) -> Option<(&str, Self)> {
        match self.steps.split_first()? {
            (Step::Key(key), rest) => Some((key, Self { steps: rest.to_vec() })),
            (Step::Index(_), _) => None,
        }
    }

    pub fn is_root(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn starts_with_index(&self) -> bool {
        matches!(self.steps.first(), Some(Step::Index(_)))
    }
}

/// The leading `$` is optional, and both `$` and `$.` are the whole value.
impl FromStr for JsonPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match parse_steps(after_root(text)?) {
            Ok((path, "")) => Ok(path),
            Ok(_) => Err(invalid(text, NO_WILDCARDS)),
            Err(cause) => Err(invalid(text, cause)),
        }
    }
}

/// A path that may fan out over arrays, as in `$.people[*].name` or `$.tags[0:2]`.
pub(crate) struct JsonQuery {
    path: JsonPath,
    /// The elements to take of the array that `path` leads to, and what to find in each.
    onwards: Option<(Range<usize>, Box<Self>)>,
}

const MAX_SLICES: usize = 8;

impl JsonQuery {
    /// Each slice gives an array of what was found in its elements.
    pub fn find<'a>(&self, json: &'a RawValue) -> Option<Cow<'a, RawValue>> {
        let found = self.path.find(json)?;
        let Some((slice, onwards)) = &self.onwards else { return Some(Cow::Borrowed(found)) };
        let elements = elements(found)?.into_iter().take(slice.end).skip(slice.start);
        let found: Vec<_> = elements.filter_map(|element| onwards.find(element)).collect();
        let texts: Vec<_> = found.iter().map(|value| value.get()).collect();
        RawValue::from_string(format!("[{}]", texts.join(", "))).ok().map(Cow::Owned)
    }

    fn parse(text: &str, slices_left: usize) -> Result<Self, &'static str> {
        let (path, rest) = parse_steps(text)?;
        let Some((slice, rest)) = parse_slice(rest) else { return Ok(Self { path, onwards: None }) };
        if !rest.is_empty() && !rest.starts_with(['.', '[']) {
            return Err(UNSEPARATED);
        }
        let onwards = Self::parse(rest, slices_left.checked_sub(1).ok_or("it has too many wildcards and slices")?)?;
        Ok(Self { path, onwards: Some((slice, Box::new(onwards))) })
    }
}

impl FromStr for JsonQuery {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(after_root(text)?, MAX_SLICES).map_err(|cause| invalid(text, cause))
    }
}

fn invalid(path: &str, cause: &str) -> Error {
    Error::invalid(format!("Invalid JSON path '{path}': {cause}"))
}

fn after_root(text: &str) -> Result<&str> {
    Ok(match text.trim() {
        "" => return Err(invalid(text, "it is empty; write $ for the whole value")),
        "$." => "",
        path => path.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '['])).unwrap_or(path),
    })
}

/// The steps up to the first slice, and the text from there.
fn parse_steps(mut rest: &str) -> Result<(JsonPath, &str), &'static str> {
    let mut steps = Vec::new();
    while !rest.is_empty() && parse_slice(rest).is_none() {
        let (step, after) = parse_step(rest.strip_prefix('.').unwrap_or(rest))?;
        if !after.is_empty() && !after.starts_with(['.', '[']) {
            return Err(UNSEPARATED);
        }
        steps.push(step);
        rest = after;
    }
    Ok((JsonPath { steps }, rest))
}

fn parse_slice(text: &str) -> Option<(Range<usize>, &str)> {
    let (inside, after) = text.strip_prefix('.').unwrap_or(text).strip_prefix('[')?.split_once(']')?;
    if inside.trim() == "*" {
        return Some((0..usize::MAX, after));
    }
    let (start, end) = inside.split_once(':')?;
    Some((start.trim().parse().ok()?..end.trim().parse().ok()?, after))
}

const UNSEPARATED: &str = "a step must be followed by . or [";
const NO_WILDCARDS: &str = "wildcards and slices are not supported; name one key or one index";

fn parse_step(text: &str) -> Result<(Step, &str), &'static str> {
    if let Some(inside) = text.strip_prefix('[') {
        if inside.starts_with(['"', '\'']) {
            let (key, after) = parse_quoted(inside)?;
            return Ok((Step::Key(key), after.strip_prefix(']').ok_or("a [ is not closed")?));
        }
        let (index, after) = inside.split_once(']').ok_or("a [ is not closed")?;
        let cause = if index.contains(['*', ':']) { NO_WILDCARDS } else { "an index must be a number from 0 up" };
        return Ok((Step::Index(index.trim().parse().map_err(|_| cause)?), after));
    }
    if text.starts_with('"') {
        return parse_quoted(text).map(|(key, after)| (Step::Key(key), after));
    }
    match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
        ("", _) => Err("a key is missing after a dot"),
        ("*" | "**", _) => Err(NO_WILDCARDS),
        (key, after) => Ok((Step::Key(key.to_owned()), after)),
    }
}

fn parse_quoted(text: &str) -> Result<(String, &str), &'static str> {
    const UNCLOSED: &str = "a quote is not closed";
    if let Some(inside) = text.strip_prefix('\'') {
        return inside.split_once('\'').map(|(key, after)| (key.to_owned(), after)).ok_or(UNCLOSED);
    }
    let mut strings = serde_json::Deserializer::from_str(text).into_iter();
    let key = strings.next().and_then(Result::ok).ok_or(UNCLOSED)?;
    Ok((key, &text[strings.byte_offset()..]))
}

/// A string's content, any other value's JSON text, or `None` for `null`.
pub(crate) fn unquoted(json: &RawValue) -> Option<Cow<'_, str>> {
    let text = json.get();
    match text.strip_prefix('"').and_then(|text| text.strip_suffix('"')) {
        None => (text != "null").then_some(Cow::Borrowed(text)),
        // Half a surrogate pair is valid JSON but no character. Such a string keeps its escapes.
        Some(content) if content.contains('\\') => {
            Some(serde_json::from_str(text).map_or(Cow::Borrowed(content), Cow::Owned))
        }
        Some(content) => Some(Cow::Borrowed(content)),
    }
}

/// `None` unless `json` is an array.
pub(crate) fn elements(json: &RawValue) -> Option<Vec<&RawValue>> {
    json.get().starts_with('[').then(|| serde_json::from_str(json.get()).ok())?
}

/// Visits each key and value in order. Returns whether `json` is an object.
pub(crate) fn for_each_member<'a>(json: &'a str, visit: impl FnMut(&str, &'a RawValue)) -> bool {
    json.starts_with('{') && serde_json::Deserializer::from_str(json).deserialize_map(Members(visit)).is_ok()
}

struct Members<F>(F);

impl<'a, F: FnMut(&str, &'a RawValue)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((key, value)) = members.next_entry()? {
            (self.0)(&unquoted(key).unwrap_or_default(), value);
        }
        Ok(())
    }
}

struct Element(usize);

impl<'a> Visitor<'a> for Element {
    type Value = Option<&'a RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        let (mut index, mut found) = (0, None);
        while let Some(element) = elements.next_element()? {
            if index == self.0 {
                found = Some(element);
            }
            index += 1;
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(json: &str) -> &RawValue {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn paths_find_the_exact_text() {
        let json = r#"{"a": {"b": [1.50, {"c": null}]}, "x.y": 1e400, "\u00e9": 1, "k": 1, "k": 2, "$id": 7}"#;
        for (path, expected) in [
            ("$", Some(json)),
            ("$.", Some(json)),
            ("$.a.b[0]", Some("1.50")),
            ("a.b.[1].c", Some("null")),
            (r#"$."x.y""#, Some("1e400")),
            ("$['x.y']", Some("1e400")),
            (r#"$["a"].b[ 0 ]"#, Some("1.50")),
            ("$.é", Some("1")),
            ("$.k", Some("2")),
            ("$id", Some("7")),
            ("$.A", None),
            ("$.a.b[2]", None),
            ("$.a[0]", None),
            ("$.k.deeper", None),
        ] {
            assert_eq!(path.parse::<JsonPath>().unwrap().find(raw(json)).map(RawValue::get), expected, "{path}");
        }
    }

    #[test]
    fn bad_paths_say_what_is_wrong() {
        for (path, cause) in [
            ("", "empty"),
            ("$.a[", "not closed"),
            ("$.\"a", "not closed"),
            ("$.a[-1]", "from 0 up"),
            ("$.a[*]", "wildcards"),
            ("$.*", "wildcards"),
            ("$..a", "key is missing"),
            ("$[0]a", "followed by"),
        ] {
            let message = path.parse::<JsonPath>().unwrap_err().to_string();
            assert!(message.contains(cause), "{path}: {message}");
        }
    }

    #[test]
    fn only_strings_lose_their_quotes() {
        assert_eq!(unquoted(raw("null")), None);
        for (json, text) in
            [(r#""null""#, "null"), (r#""a\n\"""#, "a\n\""), (r#"["a"]"#, r#"["a"]"#), (r#""\ud800""#, r"\ud800")]
        {
            assert_eq!(unquoted(raw(json)).unwrap(), text);
        }
    }
}

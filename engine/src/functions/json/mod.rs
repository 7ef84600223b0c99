//! Functions that read JSON text. A malformed document is data, and gives NULL. A malformed path is a
//! mistake in the statement.

pub(super) mod build;
pub(super) mod quoting;

use std::borrow::Cow;

use arrow::array::ArrayRef;
use serde_json::Value;
use serde_json::value::RawValue;
use wharf_catalog::ColumnType::{BigInt, Boolean, Double, Int, String as Text};

use super::builtin::Builtin;
use super::call::{Call, boolean_array, integer_array, text_in};
use super::entry::Entry;
use super::parsed::Parsed;
use crate::error::Result;
use crate::json_path::{JsonQuery, elements, for_each_member, unquoted};

pub(super) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("json_query", 2..=2, Text, |call| text_at_path(call, |json| Some(build::tidy(json))))
            .alias("json_extract")
            .doc("json, path", "`json -> path`: the JSON at a path", r#"json_query('[{"a":1},{"a":"x"}]', '$[*].a')"#),
        Builtin::new("get_json_string", 2..=2, Text, plain).alias("get_json_object").doc(
            "json, path",
            "`json ->> path`: the value at a path as text",
            r#"get_json_string('{"a": ["x", "y"]}', '$.a[1]')"#,
        ),
        Builtin::new("get_json_int", 2..=2, BigInt, plain).doc(
            "json, path",
            "The same as a BIGINT",
            r#"get_json_int('{"n": 7}', '$.n')"#,
        ),
        Builtin::new("get_json_double", 2..=2, Double, plain).doc(
            "json, path",
            "The same as a DOUBLE",
            r#"get_json_double('{"n": "1.5"}', 'n')"#,
        ),
        Builtin::new("get_json_bool", 2..=2, Boolean, plain).doc(
            "json, path",
            "The same as a BOOLEAN",
            "get_json_bool('[true]', '$[0]')",
        ),
        Builtin::new("json_exists", 2..=2, Boolean, |call| {
            Ok(boolean_array(at_path(call, |json| Some(json.is_some()))?.into_iter()))
        })
        .doc("json, path", "Whether a path leads to a value", r#"json_exists('{"a": null}', '$.a')"#),
        Builtin::new("json_length", 1..=2, Int, |call| {
            Ok(integer_array(at_path(call, |json| Some(json.map_or(0, length)))?.into_iter()))
        })
        .doc(
            "json [, path]",
            "The count of members or elements. 1 for a scalar, and 0 for a missing value",
            "json_length('[1, [2, 3]]')",
        ),
        Builtin::new("json_keys", 1..=2, Text, |call| text_at_path(call, build::keys)).doc(
            "json [, path]",
            "An object's keys in order, as a JSON array",
            r#"json_keys('{"b": 1, "a": 2}')"#,
        ),
        Builtin::new("json_type", 1..=1, Text, |call| text_at_path(call, |json| Some(type_name(json).to_owned()))).doc(
            "json",
            "`OBJECT`, `ARRAY`, `STRING`, `INTEGER`, `DOUBLE`, `BOOLEAN` or `NULL`",
            "json_type('1.5')",
        ),
        Builtin::new("json_valid", 1..=1, Boolean, json_valid).doc("s", "Whether text is JSON", "json_valid('{a}')"),
        Builtin::new("json_contains", 2..=2, Boolean, json_contains).doc(
            "json, part",
            "Whether one document holds all that another does",
            "json_contains('[1, 2, 3]', '[3, 1]')",
        ),
        Builtin::new("json_unquote", 1..=1, Text, json_unquote).doc(
            "json",
            "The content of a JSON string, and other text as it is",
            r#"json_unquote('"a"')"#,
        ),
    ]
}

fn document(text: &str) -> Option<&RawValue> {
    serde_json::from_str(text).ok()
}

/// What `read` makes of each document's value at the call's path, which it is given if there is one.
fn at_path<T>(call: &Call, read: impl Fn(Option<&RawValue>) -> Option<T>) -> Result<Vec<Option<T>>> {
    let (documents, mut paths) = (call.text(0)?, paths(call)?);
    let results =
        (0..call.rows).map(|row| read(paths.at(row)?.find(document(text_in(&documents, row)?)?).as_deref())).collect();
    paths.checked(results)
}

fn paths(call: &Call) -> Result<Parsed<JsonQuery>> {
    Ok(Parsed::new(call.text_or(1, "$")?, |path| path.parse()))
}

fn text_at_path(call: &Call, read: fn(&RawValue) -> Option<String>) -> Result<ArrayRef> {
    let (documents, mut paths) = (call.text(0)?, paths(call)?);
    let found = call.build_parts(|row| read(&paths.at(row)?.find(document(text_in(&documents, row)?)?)?))?;
    paths.checked(found)
}

fn plain(call: &Call) -> Result<ArrayRef> {
    let (documents, mut paths) = (call.text(0)?, paths(call)?);
    let found = call.build_parts(|row| match paths.at(row)?.find(document(text_in(&documents, row)?)?)? {
        Cow::Borrowed(json) => unquoted(json),
        Cow::Owned(array) => Some(array.get().to_owned().into()),
    })?;
    paths.checked(found)
}

fn length(json: &RawValue) -> i64 {
    let mut members = 0;
    if for_each_member(json.get(), |_, _| members += 1) {
        members
    } else {
        elements(json).map_or(1, |all| all.len() as i64)
    }
}

fn type_name(json: &RawValue) -> &'static str {
    match json.get().as_bytes() {
        [b'{', ..] => "OBJECT",
        [b'[', ..] => "ARRAY",
        [b'"', ..] => "STRING",
        b"true" | b"false" => "BOOLEAN",
        b"null" => "NULL",
        _ if json.get().contains(['.', 'e', 'E']) => "DOUBLE",
        _ => "INTEGER",
    }
}

fn json_valid(call: &Call) -> Result<ArrayRef> {
    Ok(boolean_array(call.text(0)?.iter().map(|text| Some(document(text?).is_some()))))
}

fn json_contains(call: &Call) -> Result<ArrayRef> {
    let (wholes, parts) = (call.text(0)?, call.text(1)?);
    let tree = |text: Option<&str>| serde_json::from_str::<Value>(text?).ok();
    Ok(boolean_array(wholes.iter().zip(&parts).map(|(whole, part)| Some(contains(&tree(whole)?, &tree(part)?)))))
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Array(elements), Value::Array(wanted)) => {
            wanted.iter().all(|part| elements.iter().any(|element| contains(element, part)))
        }
        (Value::Array(elements), _) => elements.iter().any(|element| contains(element, part)),
        (Value::Object(members), Value::Object(wanted)) => {
            wanted.iter().all(|(key, part)| members.get(key).is_some_and(|member| contains(member, part)))
        }
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        _ => whole == part,
    }
}

fn json_unquote(call: &Call) -> Result<ArrayRef> {
    let text = call.text(0)?;
    call.build_parts(|row| {
        let text = text_in(&text, row)?;
        Some(text.starts_with('"').then(|| unquoted(document(text)?)).flatten().unwrap_or(text.into()))
    })
}

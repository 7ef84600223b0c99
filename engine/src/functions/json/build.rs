//! Functions that write JSON as StarRocks prints it: keys in order, and a space after each `:` and `,`.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, AsArray};
use serde_json::Value;
use serde_json::value::RawValue;
use sqlparser::ast::{Expr, Function};
use wharf_catalog::ColumnType::{Json, String as Text};

use super::document;
use super::quoting::quoted;
use crate::error::Result;
use crate::expressions::call;
use crate::functions::builtin::{Builtin, MANY};
use crate::functions::call::{Call, text_in};
use crate::functions::entry::Entry;
use crate::functions::syntax::{take_arguments, take_exactly};
use crate::functions::typing::known_type;
use crate::json_path::{elements, for_each_member};

/// What lies deeper is copied as it was written.
const MAX_TIDY_DEPTH: usize = 32;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("parse_json", 1..=1, Text, |call| tidied(call, &call.array(0, &Text)?)).doc(
            "s",
            "Text as JSON, or NULL if it is malformed",
            r#"parse_json('{"b":1,"a":[true]}')"#,
        ),
        Builtin::new("to_json", 1..=1, Text, to_json)
            .alias("json_quote")
            .doc("x", "Any value as JSON. Text becomes a JSON string", "to_json(map{'k': [1, 2]})")
            .rewriting(|name, mut call| take_exactly(name, &mut call).map(|[value]| quoted(value))),
        Builtin::new("json_string", 1..=1, Text, |call| tidied(call, &call.array(0, &Json)?)).doc(
            "json",
            "JSON as text",
            "json_string(json_array('a'))",
        ),
        Builtin::new("json_array", 0..=MANY, Text, json_array)
            .doc("[x, ...]", "A JSON array", "json_array(1, 'a', NULL, true)")
            .rewriting(|name, call| quote_values(name, call, |_| true)),
        Builtin::new("json_object", 0..=MANY, Text, json_object)
            .doc("[key, x, ...]", "A JSON object", "json_object('b', 1.50, 'a', json_array())")
            .rewriting(|name, call| quote_values(name, call, |index| index % 2 == 1)),
    ]
}

fn quote_values(name: &str, mut function: Function, is_value: fn(usize) -> bool) -> Result<Expr> {
    let arguments = take_arguments(name, &mut function)?.into_iter().enumerate();
    Ok(call(
        name,
        arguments.map(|(index, argument)| if is_value(index) { quoted(argument) } else { argument }).collect(),
    ))
}

fn string(content: &str) -> String {
    Value::from(content).to_string()
}

/// Of a repeated key the last counts.
fn members(json: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    let mut members = BTreeMap::new();
    for_each_member(json.get(), |key, value| _ = members.insert(key.to_owned(), value)).then_some(members)
}

pub(super) fn keys(json: &RawValue) -> Option<String> {
    Some(format!("[{}]", members(json)?.keys().map(|key| string(key)).collect::<Vec<_>>().join(", ")))
}

pub(super) fn tidy(json: &RawValue) -> String {
    tidy_to_depth(json, MAX_TIDY_DEPTH)
}

fn tidy_to_depth(json: &RawValue, depth: usize) -> String {
    let Some(deeper) = depth.checked_sub(1) else { return json.get().to_owned() };
    if let Some(members) = members(json) {
        let member = |(key, value): (&String, &&RawValue)| format!("{}: {}", string(key), tidy_to_depth(value, deeper));
        format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
    } else if let Some(elements) = elements(json) {
        format!("[{}]", elements.iter().map(|element| tidy_to_depth(element, deeper)).collect::<Vec<_>>().join(", "))
    } else {
        json.get().to_owned()
    }
}

fn tidied(call: &Call, documents: &ArrayRef) -> Result<ArrayRef> {
    call.build_parts(|row| document(text_in(documents.as_string_view(), row)?).map(tidy))
}

fn to_json(call: &Call) -> Result<ArrayRef> {
    if !known_type(&call.args[0].data_type())?.is_text() {
        return tidied(call, &call.array(0, &Json)?);
    }
    let text = call.text(0)?;
    call.build_parts(|row| text_in(&text, row).map(string))
}

fn json_array(call: &Call) -> Result<ArrayRef> {
    let values = call.all_text()?;
    call.build_text(|row, out| {
        out.push("[")?;
        out.join(values.iter().map(|value| text_in(value, row).unwrap_or("null")), ", ")?;
        out.push("]")
    })
}

/// A last key without a value gets `null`. A NULL key makes the whole NULL.
fn json_object(call: &Call) -> Result<ArrayRef> {
    let arguments = call.all_text()?;
    call.build_text(|row, out| {
        let mut members = BTreeMap::new();
        for pair in arguments.chunks(2) {
            members
                .insert(text_in(&pair[0], row)?, pair.get(1).and_then(|value| text_in(value, row)).unwrap_or("null"));
        }
        out.push("{")?;
        for (index, (key, value)) in members.into_iter().enumerate() {
            out.join([if index == 0 { "" } else { ", " }, &string(key), ": ", value].into_iter(), "")?;
        }
        out.push("}")
    })
}

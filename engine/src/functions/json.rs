//! Functions that pick a value out of JSON text.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use serde_json::value::RawValue;
use wharf_catalog::ColumnType;

use super::builtin::Builtin;
use super::call::Call;
use crate::error::Result;
use crate::json_path::{JsonPath, unquoted};

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::new("get_json_string", 2..=2, ColumnType::String, pick).alias("get_json_object"),
        Builtin::new("get_json_int", 2..=2, ColumnType::BigInt, pick),
        Builtin::new("get_json_double", 2..=2, ColumnType::Double, pick),
        Builtin::new("get_json_bool", 2..=2, ColumnType::Boolean, pick),
    ]
}

/// A malformed document is data, and gives NULL. A malformed path is a mistake in the statement.
fn pick(call: &Call) -> Result<ArrayRef> {
    let (documents, paths) = (call.text(0)?, call.text(1)?);
    let mut picked = StringViewBuilder::with_capacity(call.rows);
    let mut parsed: Option<(&str, JsonPath)> = None;
    for (document, path) in documents.iter().zip(&paths) {
        if parsed.as_ref().map(|(text, _)| *text) != path {
            parsed = path.map(|text| text.parse().map(|path| (text, path))).transpose()?;
        }
        picked.append_option(parsed.as_ref().and_then(|(_, path)| {
            let document: &RawValue = serde_json::from_str(document?).ok()?;
            unquoted(path.find(document)?)
        }));
    }
    Ok(Arc::new(picked.finish()))
}

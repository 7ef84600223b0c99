//! Conversions into text and JSON.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, StringViewArray, StringViewBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::nullif;
use arrow::datatypes::DataType;
use serde::de::IgnoredAny;

use super::cells::{Converted, valid_rows};
use super::text::{Style, TextFormatter};
use crate::error::Result;

/// Bytes as text. A value that is not UTF-8 is nulled.
pub(super) fn decode(bytes: &BinaryViewArray) -> Converted {
    if let Ok(text) = bytes.clone().to_string_view() {
        return Converted::exact(Arc::new(text));
    }
    let text: StringViewArray = bytes.iter().map(|value| str::from_utf8(value?).ok()).collect();
    let nulled = valid_rows(text.nulls().map(|nulls| !nulls.inner()), bytes.nulls());
    Converted { values: Arc::new(text), nulled, truncated: None }
}

pub(super) fn to_text(values: &ArrayRef) -> Result<ArrayRef> {
    if *values.data_type() == DataType::Utf8View { Ok(values.clone()) } else { format(values, Style::Plain) }
}

/// Text must be a JSON document already, and is kept as written. Other values are written as one.
pub(super) fn to_json(values: &ArrayRef) -> Result<Converted> {
    let Some(text) = values.as_string_view_opt() else { return Ok(Converted::exact(format(values, Style::Json)?)) };
    let is_malformed = |row| text.is_valid(row) && serde_json::from_str::<IgnoredAny>(text.value(row)).is_err();
    let Some(nulled) = valid_rows(Some(BooleanBuffer::collect_bool(text.len(), is_malformed)), None) else {
        return Ok(Converted::exact(values.clone()));
    };
    Ok(Converted { values: nullif(values, &nulled.clone().into())?, nulled: Some(nulled), truncated: None })
}

fn format(values: &ArrayRef, style: Style) -> Result<ArrayRef> {
    let formatter = TextFormatter::styled(values, style)?;
    let mut text = StringViewBuilder::with_capacity(values.len());
    let mut cell = Vec::new();
    for row in 0..values.len() {
        cell.clear();
        let is_valid = formatter.write(row, &mut cell);
        text.append_option(is_valid.then(|| String::from_utf8_lossy(&cell)));
    }
    Ok(Arc::new(text.finish()))
}

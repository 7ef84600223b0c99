//! Chooses the conversion for a pair of types.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use wharf_catalog::ColumnType;

use super::cells::{Converted, valid_rows};
use super::types::{arrow_type, describe};
use super::{nested, numbers, strings, temporal};
use crate::error::{Error, Result};
use crate::zone::Zone;

/// Converts values to exactly `arrow_type(to)`. Instants become wall-clock times in `zone`.
///
/// Fails only for a pair of types that never converts, so an empty array tests a pair.
pub(crate) fn convert(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<Converted> {
    let from = values.data_type();
    match from {
        DataType::Null => Ok(Converted::exact(new_null_array(&arrow_type(to), values.len()))),
        DataType::Dictionary(..) => convert_dictionary(values, to, zone),
        DataType::RunEndEncoded(_, runs) => convert(&cast(values, runs.data_type())?, to, zone),
        DataType::Utf8 | DataType::LargeUtf8 => convert(&cast(values, &DataType::Utf8View)?, to, zone),
        DataType::Binary | DataType::LargeBinary => convert(&cast(values, &DataType::BinaryView)?, to, zone),
        DataType::FixedSizeBinary(_) => convert(&cast(values, &DataType::Binary)?, to, zone),
        DataType::BinaryView if matches!(to, ColumnType::Varbinary { .. }) => Ok(Converted::exact(values.clone())),
        DataType::BinaryView => strings::decode(values.as_binary_view()).then(|text| convert(text, to, zone)),
        DataType::Timestamp(_, Some(_)) if !to.is_temporal() && !to.is_nested() => {
            convert(values, &ColumnType::DATETIME, zone)?.then(|local| convert(local, to, zone))
        }
        _ => convert_plain(values, to, zone),
    }
}

/// Like [`convert`], but `Dictionary(Int32, Utf8View)` values for a text column stay as they are.
pub(crate) fn convert_keeping_dictionaries(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<Converted> {
    match values.data_type() {
        DataType::Dictionary(key, value)
            if to.is_text() && **key == DataType::Int32 && **value == DataType::Utf8View =>
        {
            Ok(Converted::exact(values.clone()))
        }
        _ => convert(values, to, zone),
    }
}

fn convert_plain(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<Converted> {
    let from = values.data_type();
    let is_text = *from == DataType::Utf8View;
    let is_number = from.is_numeric() || *from == DataType::Boolean;
    let is_date = matches!(from, DataType::Date32 | DataType::Date64 | DataType::Timestamp(..));
    let wants_number = to.is_numeric() || *to == ColumnType::Boolean;
    match to {
        _ if to.is_text() => Ok(Converted::exact(strings::to_text(values)?)),
        ColumnType::Varbinary { .. } => Ok(Converted::exact(cast(&strings::to_text(values)?, &DataType::BinaryView)?)),
        ColumnType::Json => strings::to_json(values),
        _ if wants_number && (is_text || is_number) => numbers::convert(values, to),
        _ if wants_number && is_date => temporal::to_digits(values, zone)?.then(|digits| numbers::convert(digits, to)),
        _ if to.is_temporal() && (is_text || is_date) => temporal::convert(values, to, zone),
        _ if to.is_temporal() && is_number => temporal::convert(&strings::to_text(values)?, to, zone),
        _ if to.is_nested() => nested::convert(values, to, zone),
        _ => Err(impossible(from, to)),
    }
}

pub(super) fn impossible(from: &DataType, to: &ColumnType) -> Error {
    Error::invalid(format!("cannot convert {} to {to}", describe(from)))
}

/// Converts each distinct value once, unless the dictionary is longer than the batch that uses it.
fn convert_dictionary(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<Converted> {
    let dictionary = values.as_any_dictionary();
    let keys = dictionary.keys();
    if dictionary.values().len() > keys.len() {
        return convert(&take(dictionary.values(), keys, None)?, to, zone);
    }
    let distinct = convert(dictionary.values(), to, zone)?;
    Ok(Converted {
        values: take(&distinct.values, keys, None)?,
        nulled: rows_with_keys(distinct.nulled, keys)?,
        truncated: rows_with_keys(distinct.truncated, keys)?,
    })
}

fn rows_with_keys(marks: Option<BooleanBuffer>, keys: &dyn Array) -> Result<Option<BooleanBuffer>> {
    let Some(marks) = marks else { return Ok(None) };
    let rows = take(&BooleanArray::new(marks, None), keys, None)?;
    Ok(valid_rows(Some(rows.as_boolean().values().clone()), keys.nulls()))
}

//! Single values: between Arrow arrays, the catalog's [`Scalar`]s and text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Decimal256Array, Int64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Decimal256Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType, i256,
};
use wharf_catalog::{ColumnType, Scalar};

use crate::error::{Error, Result};
use crate::values::{arrow_type, convert, out_of_bounds, text_at};
use crate::zone::Zone;

/// Whether a [`Scalar`] can hold the type. Keys and partition columns must be such types.
pub(crate) fn is_ordered(column_type: &ColumnType) -> bool {
    column_type.is_integer()
        || column_type.is_temporal()
        || column_type.is_text()
        || matches!(column_type, ColumnType::Boolean | ColumnType::Decimal { .. })
}

pub(super) type ScalarReader<'a> = Box<dyn Fn(usize) -> Scalar + 'a>;

/// Reads a column of an [ordered](is_ordered) type, or a dictionary of one.
pub(super) fn reader(values: &dyn Array) -> Result<ScalarReader<'_>> {
    macro_rules! integers {
        ($arrow:ty, $widen:expr) => {{
            let values = values.as_primitive::<$arrow>();
            Box::new(move |row| Scalar::Int($widen(values.value(row))))
        }};
    }
    let read: ScalarReader = match values.data_type() {
        DataType::Boolean => Box::new(|row| Scalar::Int(values.as_boolean().value(row).into())),
        DataType::Int8 => integers!(Int8Type, i128::from),
        DataType::Int16 => integers!(Int16Type, i128::from),
        DataType::Int32 => integers!(Int32Type, i128::from),
        DataType::Int64 => integers!(Int64Type, i128::from),
        DataType::Date32 => integers!(Date32Type, i128::from),
        DataType::Timestamp(..) => integers!(TimestampMicrosecondType, i128::from),
        DataType::Decimal128(..) => integers!(Decimal128Type, i128::from),
        DataType::Decimal256(..) => integers!(Decimal256Type, i256::as_i128),
        DataType::Utf8View => {
            let values = values.as_string_view();
            Box::new(move |row| Scalar::Text(values.value(row).to_owned()))
        }
        DataType::Dictionary(key, _) if **key == DataType::Int32 => {
            let dictionary = values.as_dictionary::<Int32Type>();
            let distinct = reader(dictionary.values())?;
            Box::new(move |row| distinct(dictionary.keys().value(row) as usize))
        }
        other => return Err(Error::internal(format!("{other} values have no stored order"))),
    };
    Ok(match values.nulls() {
        Some(nulls) => Box::new(move |row| if nulls.is_null(row) { Scalar::Null } else { read(row) }),
        None => read,
    })
}

/// Anything but a number or text becomes NULL.
pub(super) fn to_array<'a>(scalars: impl Iterator<Item = &'a Scalar>, column_type: &ColumnType) -> Result<ArrayRef> {
    if column_type.is_text() {
        let text = scalars.map(|scalar| if let Scalar::Text(text) = scalar { Some(text.as_str()) } else { None });
        return Ok(Arc::new(text.collect::<StringViewArray>()));
    }
    let numbers = scalars.map(|scalar| if let Scalar::Int(number) = scalar { Some(*number) } else { None });
    Ok(match arrow_type(column_type) {
        decimal @ DataType::Decimal128(..) => Arc::new(numbers.collect::<Decimal128Array>().with_data_type(decimal)),
        decimal @ DataType::Decimal256(..) => Arc::new(
            numbers.map(|number| number.map(i256::from_i128)).collect::<Decimal256Array>().with_data_type(decimal),
        ),
        other => cast(&numbers.map(|number| i64::try_from(number?).ok()).collect::<Int64Array>(), &other)?,
    })
}

pub(crate) fn to_text(scalar: &Scalar, column_type: &ColumnType) -> Option<String> {
    text_at(&to_array(std::iter::once(scalar), column_type).ok()?, 0)
}

/// A value written in DDL, as an array of one. It must fit the type without any change.
pub(crate) fn parse_value(text: &str, column_type: &ColumnType) -> Result<ArrayRef> {
    let source: ArrayRef = Arc::new(StringViewArray::from_iter_values([text]));
    let converted = convert(&source, column_type, &Zone::utc())?;
    if converted.nulled.or(converted.truncated).or_else(|| out_of_bounds(&converted.values, column_type)).is_some() {
        return Err(Error::invalid(format!("'{text}' does not fit {column_type}")));
    }
    Ok(converted.values)
}

pub(crate) fn parse(text: &str, column_type: &ColumnType) -> Result<Scalar> {
    let value = parse_value(text, column_type)?;
    Ok(reader(&value)?(0))
}

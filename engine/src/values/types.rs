//! How column types and Arrow types map to each other.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use wharf_catalog::ColumnType;

/// LARGEINT needs one digit more than a 128-bit decimal may declare.
pub(super) const LARGEINT: DataType = DataType::Decimal256(39, 0);
const MAX_PRECISION: u8 = 38;

/// The Arrow type that a column's values have in memory.
pub(crate) fn arrow_type(column_type: &ColumnType) -> DataType {
    match column_type {
        ColumnType::Boolean => DataType::Boolean,
        ColumnType::TinyInt => DataType::Int8,
        ColumnType::SmallInt => DataType::Int16,
        ColumnType::Int => DataType::Int32,
        ColumnType::BigInt => DataType::Int64,
        ColumnType::LargeInt => LARGEINT,
        ColumnType::Float => DataType::Float32,
        ColumnType::Double => DataType::Float64,
        ColumnType::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
        ColumnType::Date => DataType::Date32,
        ColumnType::DateTime { .. } => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::Char { .. } | ColumnType::Varchar { .. } | ColumnType::String | ColumnType::Json => {
            DataType::Utf8View
        }
        ColumnType::Varbinary { .. } => DataType::BinaryView,
        ColumnType::Array(element) => DataType::List(element_field(element)),
        ColumnType::Map(key, value) => DataType::Map(entries_field(entry_fields(key, value)), false),
        ColumnType::Struct(fields) => DataType::Struct(struct_fields(fields)),
    }
}

pub(super) fn element_field(element: &ColumnType) -> FieldRef {
    Arc::new(Field::new_list_field(arrow_type(element), true))
}

/// Arrow and Parquet both forbid a NULL key.
pub(super) fn entry_fields(key: &ColumnType, value: &ColumnType) -> Fields {
    vec![Field::new("key", arrow_type(key), false), Field::new("value", arrow_type(value), true)].into()
}

pub(super) fn entries_field(entry: Fields) -> FieldRef {
    Arc::new(Field::new("entries", DataType::Struct(entry), false))
}

pub(super) fn struct_fields(fields: &[(String, ColumnType)]) -> Fields {
    fields.iter().map(|(name, field_type)| Field::new(name, arrow_type(field_type), true)).collect()
}

/// The column type that holds the values of a query result.
pub(crate) fn column_type(data_type: &DataType) -> Option<ColumnType> {
    Some(match data_type {
        DataType::Null | DataType::Boolean => ColumnType::Boolean,
        DataType::Int8 => ColumnType::TinyInt,
        DataType::Int16 | DataType::UInt8 => ColumnType::SmallInt,
        DataType::Int32 | DataType::UInt16 => ColumnType::Int,
        DataType::Int64 | DataType::UInt32 => ColumnType::BigInt,
        DataType::UInt64 | DataType::Decimal256(39.., 0) => ColumnType::LargeInt,
        DataType::Float16 | DataType::Float32 => ColumnType::Float,
        DataType::Float64 => ColumnType::Double,
        DataType::Decimal32(precision, scale)
        | DataType::Decimal64(precision, scale)
        | DataType::Decimal128(precision, scale)
        | DataType::Decimal256(precision, scale) => decimal_holding(*precision, *scale),
        DataType::Date32 | DataType::Date64 => ColumnType::Date,
        DataType::Timestamp(..) => ColumnType::DATETIME,
        DataType::Utf8
        | DataType::LargeUtf8
        | DataType::Utf8View
        | DataType::Time32(_)
        | DataType::Time64(_)
        | DataType::Duration(_)
        | DataType::Interval(_) => ColumnType::String,
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
            ColumnType::Varbinary { max_bytes: ColumnType::MAX_BYTES }
        }
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::FixedSizeList(element, _) => ColumnType::Array(Box::new(column_type(element.data_type())?)),
        DataType::Map(entries, _) => {
            let DataType::Struct(entry) = entries.data_type() else { return None };
            let [key, value] = entry.as_ref() else { return None };
            ColumnType::Map(Box::new(column_type(key.data_type())?), Box::new(column_type(value.data_type())?))
        }
        DataType::Struct(fields) if !fields.is_empty() => ColumnType::Struct(
            fields
                .iter()
                .map(|field| Some((field.name().clone(), column_type(field.data_type())?)))
                .collect::<Option<_>>()?,
        ),
        DataType::Dictionary(_, values) => column_type(values)?,
        DataType::RunEndEncoded(_, values) => column_type(values.data_type())?,
        DataType::Struct(_) | DataType::Union(..) => return None,
    })
}

/// Keeps the scale of a type that is too wide, since results seldom fill their whole digits.
fn decimal_holding(precision: u8, scale: i8) -> ColumnType {
    let precision = precision.saturating_add(scale.min(0).unsigned_abs()).min(MAX_PRECISION);
    ColumnType::Decimal { precision, scale: scale.max(0).unsigned_abs().min(precision) }
}

/// A type's name as a user knows it.
pub(super) fn describe(data_type: &DataType) -> String {
    match data_type {
        DataType::Time32(_) | DataType::Time64(_) => "time".to_owned(),
        DataType::Duration(_) | DataType::Interval(_) => "interval".to_owned(),
        _ => column_type(data_type).map_or_else(|| data_type.to_string(), |known| known.to_string()),
    }
}

//! An outcome is shown as the value's text, after `~` if it was cut. `nulled` is a value that did
//! not fit, and `too big` one that is out of bounds.

mod from_text;
mod from_types;
mod output;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray, make_array};
use arrow::buffer::BooleanBuffer;
use wharf_catalog::ColumnType;

use super::{arrow_type, convert, out_of_bounds, text_at};
use crate::zone::Zone;

fn outcomes(values: impl Array, to: &ColumnType) -> Vec<String> {
    let values = make_array(values.to_data());
    let converted = convert(&values, to, &"Asia/Shanghai".parse().unwrap()).unwrap();
    assert_eq!((converted.values.data_type(), converted.values.len()), (&arrow_type(to), values.len()));
    converted.values.to_data().validate_full().unwrap();
    let marks = [converted.nulled, out_of_bounds(&converted.values, to), converted.truncated];
    assert!(marks.iter().flatten().all(|rows| rows.count_set_bits() > 0), "a mask with no row must be None");
    let outcome = |row| {
        let is_marked = |rows: &Option<BooleanBuffer>| rows.as_ref().is_some_and(|rows| rows.value(row));
        match (text_at(&converted.values, row), marks.each_ref().map(is_marked)) {
            (None, [false, false, false]) => "NULL".to_owned(),
            (None, [true, false, false]) => "nulled".to_owned(),
            (Some(_), [false, true, _]) => "too big".to_owned(),
            (Some(text), [false, false, true]) => format!("~{text}"),
            (Some(text), [false, false, false]) => text,
            contradiction => panic!("row {row}: {contradiction:?}"),
        }
    };
    (0..values.len()).map(outcome).collect()
}

/// Values of a column's type, from their text.
fn typed(column_type: &ColumnType, texts: &[&str]) -> ArrayRef {
    let text: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
    convert(&text, column_type, &Zone::utc()).unwrap().values
}

fn decimal(precision: u8, scale: u8) -> ColumnType {
    ColumnType::Decimal { precision, scale }
}

fn varchar(max_bytes: u32) -> ColumnType {
    ColumnType::Varchar { max_bytes }
}

fn array(element: ColumnType) -> ColumnType {
    ColumnType::Array(Box::new(element))
}

fn map(key: ColumnType, value: ColumnType) -> ColumnType {
    ColumnType::Map(Box::new(key), Box::new(value))
}

fn structure<const N: usize>(fields: [(&str, ColumnType); N]) -> ColumnType {
    ColumnType::Struct(fields.map(|(name, field_type)| (name.to_owned(), field_type)).into())
}

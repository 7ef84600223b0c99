//! A column in one of the two forms that rows are written from.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::formats::write::OutputColumn;
use crate::values::{TextFormatter, literal_writer};

/// Spreadsheets for East Asia take the wide forms as well.
const FORMULA_STARTS: [char; 10] = ['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠'];

pub(super) struct Cells {
    pub nulls: Option<NullBuffer>,
    pub values: Values,
}

pub(super) enum Values {
    Integers(ScalarBuffer<i64>),
    Text(BinaryViewArray),
}

impl Cells {
    pub fn new(array: &ArrayRef, column: &OutputColumn, escapes_formulas: bool) -> Result<Self> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        let column_type = &column.column_type;
        let text = match column_type {
            ColumnType::TinyInt | ColumnType::SmallInt | ColumnType::Int | ColumnType::BigInt => {
                let integers = cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone();
                return Ok(Self { nulls, values: Values::Integers(integers) });
            }
            ColumnType::Boolean => {
                let (values, words) = (array.as_boolean(), ["false", "true"]);
                written(array, |row, out| out.extend_from_slice(words[usize::from(values.value(row))].as_bytes()))
            }
            ColumnType::Varbinary { .. } => checked(array.as_binary_view().clone(), column)?,
            _ if column_type.is_nested() => checked(written(array, literal_writer(array, column_type)?), column)?,
            _ if *array.data_type() == DataType::Utf8View => array.as_string_view().clone().to_binary_view(),
            _ => {
                let formatter = TextFormatter::new(array)?;
                written(array, |row, out| _ = formatter.write(row, out))
            }
        };
        let may_be_formula = escapes_formulas && !column_type.is_numeric();
        Ok(Self { nulls, values: Values::Text(if may_be_formula { without_formulas(text) } else { text }) })
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

fn written(array: &dyn Array, write: impl Fn(usize, &mut Vec<u8>)) -> BinaryViewArray {
    let (mut text, mut cell) = (BinaryViewBuilder::with_capacity(array.len()), Vec::new());
    for row in 0..array.len() {
        cell.clear();
        if array.is_valid(row) {
            write(row, &mut cell);
            text.append_value(&cell);
        } else {
            text.append_null();
        }
    }
    text.finish()
}

fn checked(text: BinaryViewArray, column: &OutputColumn) -> Result<BinaryViewArray> {
    if text.iter().flatten().all(|value| str::from_utf8(value).is_ok()) {
        return Ok(text);
    }
    Err(Error::invalid(format!(
        "Column {} holds bytes that are not UTF-8, which would not load back from CSV; \
         set \"format\" to parquet or orc, or export encode(value, 'hex')",
        column.name
    )))
}

/// An apostrophe makes a spreadsheet show the rest as text.
fn without_formulas(text: BinaryViewArray) -> BinaryViewArray {
    let is_formula = |value: &[u8]| {
        str::from_utf8(value)
            .is_ok_and(|value| [value, value.trim_start()].iter().any(|it| it.starts_with(FORMULA_STARTS)))
    };
    if !text.iter().flatten().any(is_formula) {
        return text;
    }
    written(&text, |row, out| {
        out.extend(is_formula(text.value(row)).then_some(b'\''));
        out.extend_from_slice(text.value(row));
    })
}

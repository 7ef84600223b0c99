//! Finds converted values that are too long or too large for their column.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Decimal128Type, Int32Type};
use wharf_catalog::ColumnType;

use super::cells::{either, rows_holding, valid_rows};
use super::number_text::POWERS_OF_TEN;
use crate::kernels::vectorized;

/// The rows of a conversion's output that exceed the length or precision of `to`, at any depth.
pub(crate) fn out_of_bounds(values: &ArrayRef, to: &ColumnType) -> Option<BooleanBuffer> {
    let rows = match to {
        ColumnType::Decimal { precision, .. } => {
            let limit = *POWERS_OF_TEN.get(usize::from(*precision))? as u128;
            marked(values.as_primitive_opt::<Decimal128Type>()?.values(), |digits| digits.unsigned_abs() >= limit)
        }
        ColumnType::Array(element) => {
            let lists = values.as_list_opt::<i32>()?;
            rows_holding(out_of_bounds(lists.values(), element), lists.offsets())
        }
        ColumnType::Map(key, value) => {
            let maps = values.as_map_opt()?;
            rows_holding(either(out_of_bounds(maps.keys(), key), out_of_bounds(maps.values(), value)), maps.offsets())
        }
        ColumnType::Struct(fields) => {
            let columns = values.as_struct_opt()?.columns().iter().zip(fields);
            columns.map(|(column, (_, field_type))| out_of_bounds(column, field_type)).fold(None, either)
        }
        _ => too_long(values, to.max_bytes()?),
    };
    valid_rows(rows, values.nulls())
}

/// A view begins with its value's length, so no text is read.
fn too_long(values: &ArrayRef, max_bytes: u32) -> Option<BooleanBuffer> {
    let is_too_long = |view: &u128| *view as u32 > max_bytes;
    if let Some(dictionary) = values.as_dictionary_opt::<Int32Type>() {
        let distinct = dictionary.values().as_string_view_opt()?;
        if distinct.len() <= 4 * dictionary.len() && marked(distinct.views(), is_too_long).is_none() {
            return None;
        }
        return marked(dictionary.keys().values(), |key| {
            distinct.views().get(*key as usize).is_some_and(is_too_long) && distinct.is_valid(*key as usize)
        });
    }
    let views = values.as_string_view_opt().map(|text| text.views());
    marked(views.or_else(|| Some(values.as_binary_view_opt()?.views()))?, is_too_long)
}

fn marked<T>(values: &[T], test: impl Fn(&T) -> bool) -> Option<BooleanBuffer> {
    let is_any = vectorized(
        #[inline(always)]
        || values.iter().fold(false, |is_any, value| is_any | test(value)),
    );
    is_any.then(|| BooleanBuffer::collect_bool(values.len(), |row| test(&values[row])))
}

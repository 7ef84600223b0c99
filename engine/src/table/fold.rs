//! Merges the rows of an AGGREGATE KEY table that share a key, within one sorted run.

use std::cmp::Ordering;
use std::ops::{Add, Range};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, UInt32Array, make_comparator};
use arrow::compute::{partition, take};
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, i256,
};
use wharf_catalog::{Aggregate, Column, Schema};

use crate::error::{Error, Result};
use crate::values::out_of_bounds;

/// Rows with equal keys must be adjacent, and in the order in which they arrived.
pub(super) fn fold(columns: Vec<ArrayRef>, schema: &Schema) -> Result<Vec<ArrayRef>> {
    let keys: Vec<_> = schema.positions(&schema.key).into_iter().map(|position| columns[position].clone()).collect();
    fold_groups(&columns, schema, &partition(&keys)?.ranges())
}

pub(super) fn fold_groups(columns: &[ArrayRef], schema: &Schema, groups: &[Range<usize>]) -> Result<Vec<ArrayRef>> {
    if groups.len() == columns[0].len() {
        return Ok(columns.to_vec());
    }
    columns.iter().zip(&schema.columns).map(|(values, column)| fold_column(values, column, groups)).collect()
}

fn fold_column(values: &ArrayRef, column: &Column, groups: &[Range<usize>]) -> Result<ArrayRef> {
    let present = |group: &Range<usize>| group.clone().filter(|&row| values.is_valid(row));
    let choose = |winner: &dyn Fn(&Range<usize>) -> Option<usize>| {
        let rows = groups.iter().map(|group| winner(group).unwrap_or(group.start) as u32);
        Ok(take(values, &UInt32Array::from_iter_values(rows), None)?)
    };
    let extreme = |wanted: Ordering| {
        let compare = make_comparator(values, values, Default::default())?;
        choose(&|group| present(group).reduce(|best, row| if compare(row, best) == wanted { row } else { best }))
    };
    match column.aggregate {
        None | Some(Aggregate::Replace) => choose(&|group| Some(group.end - 1)),
        Some(Aggregate::ReplaceIfNotNull) => choose(&|group| present(group).next_back()),
        Some(Aggregate::Min) => extreme(Ordering::Less),
        Some(Aggregate::Max) => extreme(Ordering::Greater),
        Some(Aggregate::Sum) => sums(values, groups)
            .filter(|sums| out_of_bounds(sums, &column.column_type).is_none())
            .ok_or_else(|| sum_overflow(column)),
    }
}

pub(super) fn sum_overflow(column: &Column) -> Error {
    Error::invalid(format!("A SUM in column '{}' does not fit {}", column.name, column.column_type))
}

/// None if a sum does not fit. Adding in a wider type makes that independent of the rows' order.
fn sums(values: &ArrayRef, groups: &[Range<usize>]) -> Option<ArrayRef> {
    fn narrow<T: TryFrom<i128>>(sum: i128) -> Option<T> {
        sum.try_into().ok()
    }
    match values.data_type() {
        DataType::Int8 => add::<Int8Type, _>(values, groups, i128::from, narrow),
        DataType::Int16 => add::<Int16Type, _>(values, groups, i128::from, narrow),
        DataType::Int32 => add::<Int32Type, _>(values, groups, i128::from, narrow),
        DataType::Int64 => add::<Int64Type, _>(values, groups, i128::from, narrow),
        DataType::Decimal128(..) => add::<Decimal128Type, _>(values, groups, i256::from_i128, i256::to_i128),
        DataType::Decimal256(..) => {
            add::<Decimal256Type, _>(values, groups, |value| value, |sum| sum.to_i128().map(|_| sum))
        }
        DataType::Float32 => add::<Float32Type, _>(values, groups, f64::from, |sum| Some(sum as f32)),
        DataType::Float64 => add::<Float64Type, _>(values, groups, |value| value, Some),
        _ => None,
    }
}

fn add<T: ArrowPrimitiveType, Wide: Add<Output = Wide>>(
    values: &ArrayRef,
    groups: &[Range<usize>],
    widen: impl Fn(T::Native) -> Wide,
    narrow: impl Fn(Wide) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let values = values.as_primitive::<T>();
    let sum = |group: &Range<usize>| {
        let present = group.clone().filter(|&row| values.is_valid(row));
        present.map(|row| widen(values.value(row))).reduce(Add::add).map_or(Some(None), |sum| narrow(sum).map(Some))
    };
    let sums: PrimitiveArray<T> = groups.iter().map(sum).collect::<Option<Vec<_>>>()?.into_iter().collect();
    Some(Arc::new(sums.with_data_type(values.data_type().clone())))
}

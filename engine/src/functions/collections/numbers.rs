//! Arithmetic over the elements of arrays.

use std::iter::successors;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, Float64Array, Int64Array, PrimitiveArray,
};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType::{self, BigInt, Double};

use super::arrays::check_lengths;
use super::lambda::LambdaUse;
use super::lists::{array_of, element_of, lists_from, select};
use crate::error::Result;
use crate::functions::bounds::{Budget, MAX_LENGTH, VALUE_BYTES};
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, integer_array, integer_in};
use crate::functions::entry::Entry;
use crate::functions::registry;
use crate::functions::typing::{MAX_PRECISION, number_type};
use crate::values::arrow_type;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("array_generate", 1..=3, array_of(BigInt), generate).doc(
            "[start,] end [, step]",
            "Integers from `start`, or 1, up or down to `end`",
            "array_generate(1, 7, 3)",
        ),
        Builtin::typed("array_sum", 1..=1, sum_type, |call| compute(call, Operation::Sum))
            .doc("[lambda,] array", "The sum, without NULLs", "array_sum([1.5, NULL, 2])")
            .taking_lambda(LambdaUse::Alone),
        Builtin::typed("array_avg", 1..=1, average_type, average).doc(
            "array",
            "The sum divided by the length, which counts NULLs",
            "array_avg([1, 2])",
        ),
        Builtin::typed(
            "array_cum_sum",
            1..=1,
            |types, args| sum_type(types, args).map(array_of),
            |call| compute(call, Operation::RunningSum),
        )
        .doc("array", "The running sums", "array_cum_sum([1, NULL, 2, 3])"),
        Builtin::typed(
            "array_difference",
            1..=1,
            |types, args| sum_type(types, args).map(array_of),
            |call| compute(call, Operation::Difference),
        )
        .doc("array", "Each element minus the one before it, starting with 0", "array_difference([1, 4, 9])"),
        Builtin::new("cosine_similarity", 2..=2, Double, |call| measure(call, cosine)).doc(
            "a, b",
            "The cosine of the angle between two vectors",
            "cosine_similarity([3, 4], [4, 3])",
        ),
        Builtin::new("l2_distance", 2..=2, Double, |call| {
            measure(call, |a, b| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum())
        })
        .doc("a, b", "The square of the distance between two vectors", "l2_distance([0, 0], [3, 4])"),
    ]
}

fn generate(call: &Call) -> Result<ArrayRef> {
    let (starts, ends) = match call.args.len() {
        1 => (Int64Array::from_value(1, call.rows), call.integers(0)?),
        _ => (call.integers(0)?, call.integers(1)?),
    };
    let steps = (call.args.len() > 2).then(|| call.integers(2)).transpose()?;
    let series = |row| {
        let (start, end) = (integer_in(&starts, row)?, integer_in(&ends, row)?);
        let step = steps.as_ref().map_or(Some(if end < start { -1 } else { 1 }), |steps| integer_in(steps, row))?;
        let span = i128::from(end) - i128::from(start);
        let length =
            if step == 0 || span.signum() == -i128::from(step.signum()) { 0 } else { span / i128::from(step) + 1 };
        Some((start, step, usize::try_from(length).ok().filter(|length| *length <= MAX_LENGTH)?))
    };
    let series: Vec<_> = (0..call.rows).map(series).collect();
    let lengths: Vec<_> = series.iter().map(|series| series.map(|(_, _, length)| length)).collect();
    Budget::default().spend(lengths.iter().flatten().sum::<usize>() * VALUE_BYTES)?;
    let values = series
        .into_iter()
        .flatten()
        .flat_map(|(start, step, length)| successors(Some(start), move |value| value.checked_add(step)).take(length));
    lists_from(&lengths, Arc::new(Int64Array::from_iter_values(values)))
}

fn sum_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    Ok(match number_type(&element_of(&types[0])?)? {
        ColumnType::Decimal { scale, .. } => ColumnType::Decimal { precision: MAX_PRECISION, scale },
        other => other,
    })
}

#[derive(Clone, Copy)]
enum Operation {
    Sum,
    RunningSum,
    Difference,
}

fn compute(call: &Call, operation: Operation) -> Result<ArrayRef> {
    let number = sum_type(&call.types(), &[])?;
    match number {
        BigInt => compute_as::<Int64Type>(call, &number, operation),
        ColumnType::LargeInt => compute_as::<Decimal256Type>(call, &number, operation),
        ColumnType::Decimal { .. } => compute_as::<Decimal128Type>(call, &number, operation),
        _ => compute_as::<Float64Type>(call, &number, operation),
    }
}

fn compute_as<T: ArrowPrimitiveType>(call: &Call, number: &ColumnType, operation: Operation) -> Result<ArrayRef> {
    let lists = call.lists(0, number)?;
    let lists = select(call.rows, &lists.values, |row| lists.range(row))?;
    let lists = lists.as_list::<i32>();
    let values: Vec<_> = lists.values().as_primitive::<T>().iter().collect();
    let (zero, mut results) = (T::Native::ZERO, Vec::new());
    for bounds in lists.offsets().windows(2) {
        let values = &values[bounds[0] as usize..bounds[1] as usize];
        let running = values.iter().scan(Some(zero), |sum, value| {
            *sum = sum.and_then(|sum| sum.add_checked(value.unwrap_or(zero)).ok());
            Some(value.and(*sum))
        });
        match operation {
            Operation::Sum => {
                results.push(running.zip(values).filter(|(_, value)| value.is_some()).last().and_then(|(sum, _)| sum))
            }
            Operation::RunningSum => results.extend(running),
            Operation::Difference => {
                let before = values.first().into_iter().chain(values);
                results.extend(values.iter().zip(before).map(|(value, before)| (*value)?.sub_checked((*before)?).ok()));
            }
        }
    }
    let results = Arc::new(results.into_iter().collect::<PrimitiveArray<T>>().with_data_type(arrow_type(number)));
    if matches!(operation, Operation::Sum) {
        return Ok(results);
    }
    let lengths: Vec<_> =
        (0..call.rows).map(|row| lists.is_valid(row).then(|| lists.value_length(row) as usize)).collect();
    lists_from(&lengths, results)
}

fn average_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    registry::quotient_type(&arrow_type(&sum_type(types, &[])?))
}

fn average(call: &Call) -> Result<ArrayRef> {
    let lists = call.own_lists(0)?;
    let lengths = integer_array((0..call.rows).map(|row| Some(lists.range(row)?.len() as i64)));
    call.forward(registry::scalar("divide"), vec![compute(call, Operation::Sum)?.into(), lengths.into()])
}

/// NULL if an element is.
fn measure(call: &Call, measure: fn(&[f64], &[f64]) -> f64) -> Result<ArrayRef> {
    let (left, right) = (call.lists(0, &Double)?, call.lists(1, &Double)?);
    check_lengths(call.rows, &[&left, &right])?;
    let numbers = |values: &ArrayRef| {
        values.as_primitive::<Float64Type>().iter().map(|value| value.unwrap_or(f64::NAN)).collect::<Vec<_>>()
    };
    let (left_numbers, right_numbers) = (numbers(&left.values), numbers(&right.values));
    let measures =
        (0..call.rows).map(|row| Some(measure(&left_numbers[left.range(row)?], &right_numbers[right.range(row)?])));
    Ok(Arc::new(measures.map(|measure| measure.filter(|measure| measure.is_finite())).collect::<Float64Array>()))
}

fn cosine(left: &[f64], right: &[f64]) -> f64 {
    let dot = |left: &[f64], right: &[f64]| left.iter().zip(right).map(|(left, right)| left * right).sum::<f64>();
    dot(left, right) / (dot(left, left) * dot(right, right)).sqrt()
}

//! Random arrays for tests, in the shapes that steer the encoder: unique, repetitive, sorted, sparse.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Decimal128Array, Decimal256Array, DictionaryArray,
    Float32Array, Float64Array, Int32Array, Int64Array, ListArray, MapArray, StringViewArray, StructArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, i256};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

pub fn pick<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

pub fn column(rng: &mut StdRng, data_type: &DataType, rows: usize) -> ArrayRef {
    let count = pick(rng, &[1, 3, 300, rows + 1, rows + 1]);
    take(&values(rng, data_type, count), &keys(rng, count, rows), None).unwrap()
}

/// The same strings behind a dictionary that has duplicates, unused entries and NULLs of its own.
pub fn as_dictionary(rng: &mut StdRng, text: &ArrayRef) -> ArrayRef {
    let entries = text.as_string_view().iter().rev().chain([Some("\u{10ffff} unused")]).collect::<StringViewArray>();
    let key = |row: usize| (text.is_valid(row) || rng.random()).then_some((text.len() - 1 - row) as i32);
    Arc::new(DictionaryArray::new((0..text.len()).map(key).collect::<Int32Array>(), Arc::new(entries)))
}

fn keys(rng: &mut StdRng, count: usize, rows: usize) -> Int32Array {
    let run = pick(rng, &[1, 1, 1, 7, 200]);
    let in_order = rng.random();
    let null_share = pick(rng, &[0.0, 0.0, 0.03, 0.6]);
    let leading_nulls = pick(rng, &[0, 0, 0, 0, rows / 2, rows]);
    let mut key = 0;
    let next = |row: usize| {
        if row.is_multiple_of(run) {
            key = if in_order { row % count } else { rng.random_range(0..count) };
        }
        (row >= leading_nulls && !rng.random_bool(null_share)).then_some(key as i32)
    };
    (0..rows).map(next).collect()
}

/// None is NULL.
fn values(rng: &mut StdRng, data_type: &DataType, count: usize) -> ArrayRef {
    let times = 0..count;
    let mut signed = |bits: u32| {
        let limit = i128::MAX >> (128 - bits);
        let numbers = integers(rng, -limit - 1, limit, count);
        cast(&Int64Array::from_iter_values(numbers.into_iter().map(|number| number as i64)), data_type).unwrap()
    };
    match data_type {
        DataType::Int8 => signed(8),
        DataType::Int16 => signed(16),
        DataType::Int32 | DataType::Date32 => signed(32),
        DataType::Int64 | DataType::Timestamp(..) => signed(64),
        DataType::Boolean => Arc::new(times.map(|_| Some(rng.random())).collect::<BooleanArray>()),
        DataType::Float32 => Arc::new(Float32Array::from_iter_values(times.map(|_| rng.random_range(-9e9..9e9)))),
        DataType::Float64 => Arc::new(Float64Array::from_iter_values(times.map(|_| rng.random_range(-9e99..9e99)))),
        &DataType::Decimal128(precision, _) => {
            let limit = 10i128.pow(precision.into()) - 1;
            Arc::new(Decimal128Array::from(integers(rng, -limit, limit, count)).with_data_type(data_type.clone()))
        }
        DataType::Decimal256(..) => {
            let numbers = integers(rng, i128::MIN, i128::MAX, count).into_iter().map(i256::from_i128);
            Arc::new(Decimal256Array::from_iter_values(numbers).with_data_type(data_type.clone()))
        }
        DataType::Utf8View => {
            let strings = sequences(rng, &['\0', 'a', 'b', 'é', '\u{d7ff}', char::MAX], count);
            Arc::new(StringViewArray::from_iter_values(strings.into_iter().map(String::from_iter)))
        }
        DataType::BinaryView => Arc::new(BinaryViewArray::from_iter_values(sequences(rng, &[0, 1, 128, 255], count))),
        DataType::List(item) => {
            let (offsets, total) = offsets(rng, count);
            Arc::new(ListArray::new(item.clone(), offsets, column(rng, item.data_type(), total), None))
        }
        DataType::Map(entries, _) => {
            let (offsets, total) = offsets(rng, count);
            let pairs = values(rng, entries.data_type(), total).as_struct().clone();
            Arc::new(MapArray::new(entries.clone(), offsets, pairs, None, false))
        }
        DataType::Struct(fields) => {
            let children = fields.iter().map(|field| {
                let make = if field.is_nullable() { column } else { values };
                make(rng, field.data_type(), count)
            });
            Arc::new(StructArray::new(fields.clone(), children.collect(), None))
        }
        other => panic!("no column is stored as {other}"),
    }
}

/// Often piled up against the type's limits, where differences overflow.
fn integers(rng: &mut StdRng, min: i128, max: i128, count: usize) -> Vec<i128> {
    let spread = max >> rng.random_range(0..=max.ilog2());
    let (base, step) = (pick(rng, &[min, 0, max]), pick(rng, &[0, 0, 1, -3]));
    let both_limits = rng.random_bool(0.2);
    let next = |position: usize| {
        let base = if both_limits { pick(rng, &[min, max]) } else { base };
        base.saturating_add(step * position as i128).saturating_add(rng.random_range(-spread..=spread)).clamp(min, max)
    };
    (0..count).map(next).collect()
}

/// A shared prefix leaves the order to later bytes, around the lengths at which the code changes course.
fn sequences<T: Copy>(rng: &mut StdRng, alphabet: &[T], count: usize) -> Vec<Vec<T>> {
    let prefix = vec![pick(rng, alphabet); pick(rng, &[0, 0, 3, 10, 14, 62])];
    let next = |_| prefix.iter().copied().chain((0..rng.random_range(0..12)).map(|_| pick(rng, alphabet))).collect();
    (0..count).map(next).collect()
}

fn offsets(rng: &mut StdRng, count: usize) -> (OffsetBuffer<i32>, usize) {
    let offsets = OffsetBuffer::from_lengths((0..count).map(|_| rng.random_range(0..4)));
    let total = offsets[count] as usize;
    (offsets, total)
}

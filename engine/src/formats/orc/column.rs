//! Puts a column's streams together into arrays.
//!
//! ORC stores nothing for a NULL, nor for the fields of a NULL struct, whereas Arrow keeps a slot
//! for every row. So values are decoded densely and then spread over the rows that are present.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, ListArray, MapArray, PrimitiveArray, StructArray,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::compute::take;
use arrow::datatypes::{
    ArrowNativeType, DataType, Date32Type, Decimal128Type, FieldRef, Fields, Float32Type, Float64Type, Int8Type,
    Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use orc_rust::proto::stream::Kind;

use super::damaged;
use super::input::Input;
use super::integers::{Integers, Sign, wide_varints};
use super::runs::{Bits, ByteRuns};
use super::schema::Column;
use super::strings::{BadText, Strings};
use super::stripe::Stripe;
use super::time::{Clock, Timestamps};
use crate::error::{Error, Result};
use crate::kernels::presence::spread;

/// The most elements that one batch's lists may hold, or entries a dictionary.
pub(super) const MAX_BATCH_VALUES: usize = 1 << 27;

/// The rows of one array.
pub(super) struct Rows {
    pub count: usize,
    pub nulls: Option<NullBuffer>,
}

impl Rows {
    pub fn present(&self) -> usize {
        self.count - self.nulls.as_ref().map_or(0, NullBuffer::null_count)
    }

    /// One value for each row: the next of `dense` if the row is present, and otherwise zero.
    #[inline]
    pub fn spread<S: Copy, T: ArrowNativeType>(&self, dense: &[S], convert: impl FnMut(S) -> T) -> Vec<T> {
        let dense: Vec<T> = dense.iter().copied().map(convert).collect();
        self.nulls.as_ref().map(|nulls| spread(&dense, nulls.inner())).unwrap_or(dense)
    }

    pub fn spread_array<S: Copy, T: ArrowPrimitiveType>(
        &self,
        dense: &[S],
        convert: impl FnMut(S) -> T::Native,
    ) -> PrimitiveArray<T> {
        PrimitiveArray::new(self.spread(dense, convert).into(), self.nulls.clone())
    }

    fn spread_bits(&self, dense: BooleanBuffer) -> BooleanBuffer {
        let Some(nulls) = &self.nulls else { return dense };
        let mut bits = dense.iter();
        nulls.iter().map(|present| present && bits.next() == Some(true)).collect()
    }
}

pub(super) struct ColumnDecoder {
    present: Option<Bits>,
    values: Values,
}

enum Values {
    Boolean(Bits),
    Int8(ByteRuns),
    Int16(Integers),
    Int32(Integers),
    Int64(Integers),
    Float32(Input),
    Float64(Input),
    Decimal(Decimals),
    Date(Integers, Clock),
    Timestamp(Timestamps, Option<Arc<str>>),
    Strings(Strings),
    Struct(Fields, Vec<ColumnDecoder>),
    List(FieldRef, Elements),
    Map(FieldRef, Elements),
}

impl ColumnDecoder {
    pub fn new(column: &Column, stripe: &Stripe) -> Result<Self> {
        let data = || stripe.stream(column, Kind::Data);
        let signed = |kind| stripe.integers(column, kind, Sign::Signed);
        let children = || column.children.iter().map(|child| Self::new(child, stripe)).collect::<Result<Vec<_>>>();
        let elements = || -> Result<Elements> {
            Ok(Elements { lengths: stripe.integers(column, Kind::Length, Sign::Unsigned)?, children: children()? })
        };
        let values = match column.field.data_type() {
            DataType::Boolean => Values::Boolean(Bits::new(data())),
            DataType::Int8 => Values::Int8(ByteRuns::new(data())),
            DataType::Int16 => Values::Int16(signed(Kind::Data)?),
            DataType::Int32 => Values::Int32(signed(Kind::Data)?),
            DataType::Int64 => Values::Int64(signed(Kind::Data)?),
            DataType::Float32 => Values::Float32(data()),
            DataType::Float64 => Values::Float64(data()),
            &DataType::Decimal128(precision, scale) => {
                Values::Decimal(Decimals { digits: data(), scales: signed(Kind::Secondary)?, precision, scale })
            }
            DataType::Date32 => Values::Date(signed(Kind::Data)?, stripe.clock),
            DataType::Timestamp(_, zone) => {
                Values::Timestamp(Timestamps::new(column, stripe, zone.is_some())?, zone.clone())
            }
            DataType::Utf8View | DataType::BinaryView => Values::Strings(Strings::new(column, stripe)?),
            DataType::Struct(fields) => Values::Struct(fields.clone(), children()?),
            DataType::List(item) => Values::List(item.clone(), elements()?),
            DataType::Map(entries, _) => Values::Map(entries.clone(), elements()?),
            _ => {
                return Err(Error::unsupported("ORC unions and spatial types are not supported; leave the column out"));
            }
        };
        let present = stripe.has_stream(column, Kind::Present).then(|| Bits::new(stripe.stream(column, Kind::Present)));
        Ok(Self { present, values })
    }

    /// The next `count` rows. `parent` marks those whose enclosing struct is NULL.
    pub fn next(&mut self, count: usize, parent: Option<&NullBuffer>, bad_text: &mut Vec<BadText>) -> Result<ArrayRef> {
        let mut rows = Rows { count, nulls: parent.cloned() };
        if let Some(present) = &mut self.present {
            let nulls = NullBuffer::new(rows.spread_bits(present.next(rows.present())?));
            rows.nulls = (nulls.null_count() > 0).then_some(nulls);
        }
        let (present, nulls) = (rows.present(), rows.nulls.clone());
        Ok(match &mut self.values {
            Values::Boolean(bits) => Arc::new(BooleanArray::new(rows.spread_bits(bits.next(present)?), nulls)),
            Values::Int8(bytes) => Arc::new(rows.spread_array::<_, Int8Type>(&bytes.next(present)?, u8::cast_signed)),
            Values::Int16(data) => {
                Arc::new(rows.spread_array::<_, Int16Type>(fitting(data.next(present)?, i16::BITS)?, |n| n as i16))
            }
            Values::Int32(data) => {
                Arc::new(rows.spread_array::<_, Int32Type>(fitting(data.next(present)?, i32::BITS)?, |n| n as i32))
            }
            Values::Int64(data) => Arc::new(rows.spread_array::<_, Int64Type>(data.next(present)?, |n| n)),
            Values::Float32(input) => {
                let bytes = input.take(present * size_of::<f32>(), 0)?;
                Arc::new(rows.spread_array::<_, Float32Type>(bytes.as_chunks().0, f32::from_le_bytes))
            }
            Values::Float64(input) => {
                let bytes = input.take(present * size_of::<f64>(), 0)?;
                Arc::new(rows.spread_array::<_, Float64Type>(bytes.as_chunks().0, f64::from_le_bytes))
            }
            Values::Decimal(decimals) => {
                let dense = decimals.next(present)?;
                let values = nulls.as_ref().map(|nulls| spread(&dense, nulls.inner())).unwrap_or(dense);
                let array = PrimitiveArray::<Decimal128Type>::new(values.into(), nulls);
                Arc::new(array.with_precision_and_scale(decimals.precision, decimals.scale)?)
            }
            Values::Date(days, clock) => {
                let day = |stored: i64| clock.gregorian_day(stored.clamp(i32::MIN.into(), i32::MAX.into())) as i32;
                Arc::new(rows.spread_array::<_, Date32Type>(days.next(present)?, day))
            }
            Values::Timestamp(timestamps, zone) => {
                let array = rows.spread_array::<_, TimestampMicrosecondType>(&timestamps.next(present)?, |n| n);
                Arc::new(array.with_timezone_opt(zone.clone()))
            }
            Values::Strings(strings) => strings.next(&rows, bad_text)?,
            Values::Struct(fields, children) => {
                let arrays = next_of_each(children, count, nulls.as_ref(), bad_text)?;
                Arc::new(StructArray::try_new_with_length(fields.clone(), arrays, nulls, count)?)
            }
            Values::List(item, elements) => {
                let (offsets, mut arrays) = elements.next(&rows, bad_text)?;
                Arc::new(ListArray::try_new(item.clone(), offsets, arrays.remove(0), nulls)?)
            }
            Values::Map(entries, elements) => {
                let (offsets, arrays) = elements.next(&rows, bad_text)?;
                if arrays[0].null_count() > 0 {
                    return Err(Error::unsupported("a map has a NULL key, which is not supported"));
                }
                let DataType::Struct(pair) = entries.data_type() else { unreachable!("a map's entries are structs") };
                let pairs = StructArray::try_new(pair.clone(), arrays, None)?;
                Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, false)?)
            }
        })
    }
}

/// Passes `values` on if each is a signed integer of so many bits.
fn fitting(values: &[i64], bits: u32) -> Result<&[i64]> {
    // Without an early exit the loop is vectorised.
    let excess = values.iter().fold(0, |seen, value| seen | value.wrapping_add(1 << (bits - 1))) >> bits;
    if excess == 0 { Ok(values) } else { Err(damaged(format!("a value does not fit its type, a {bits}-bit integer"))) }
}

/// Dictionaries are expanded here, as a nested type must be the same in every stripe.
fn next_of_each(
    children: &mut [ColumnDecoder],
    count: usize,
    parent: Option<&NullBuffer>,
    bad_text: &mut Vec<BadText>,
) -> Result<Vec<ArrayRef>> {
    let next = |child: &mut ColumnDecoder| {
        let array = child.next(count, parent, bad_text)?;
        Ok(match array.as_dictionary_opt::<Int32Type>() {
            Some(dictionary) if dictionary.values().is_empty() => {
                new_null_array(dictionary.values().data_type(), count)
            }
            Some(dictionary) => take(dictionary.values(), dictionary.keys(), None)?,
            None => array,
        })
    };
    children.iter_mut().map(next).collect()
}

/// The contents of lists, or the keys and values of maps.
struct Elements {
    lengths: Integers,
    children: Vec<ColumnDecoder>,
}

impl Elements {
    fn next(&mut self, rows: &Rows, bad_text: &mut Vec<BadText>) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>)> {
        let lengths = rows.spread(self.lengths.next(rows.present())?, i64::cast_unsigned);
        let lengths: Vec<_> = lengths.into_iter().map(|length| length as usize).collect();
        let total = lengths.iter().fold(0usize, |total, &length| total.saturating_add(length));
        if total > MAX_BATCH_VALUES {
            return Err(damaged(format!("{} rows claim more than {MAX_BATCH_VALUES} elements", rows.count)));
        }
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let mut bad_elements = Vec::new();
        let arrays = next_of_each(&mut self.children, total, None, &mut bad_elements)?;
        let row_of = |element: usize| offsets.partition_point(|&start| start as usize <= element) - 1;
        bad_text.extend(bad_elements.into_iter().map(|bad| BadText { row: row_of(bad.row), ..bad }));
        Ok((offsets, arrays))
    }
}

/// Each value carries a scale of its own, since writers drop trailing zeros.
struct Decimals {
    digits: Input,
    scales: Integers,
    precision: u8,
    scale: i8,
}

impl Decimals {
    fn next(&mut self, count: usize) -> Result<Vec<i128>> {
        let (precision, scale) = (self.precision, self.scale);
        let (mut values, scales) = (wide_varints(&mut self.digits, count)?, self.scales.next(count)?);
        let misfit = || damaged(format!("a value does not fit its type, decimal({precision},{scale})"));
        if scales.iter().fold(0, |seen, stored| seen | (stored ^ i64::from(scale))) != 0 {
            for (value, &stored_scale) in values.iter_mut().zip(scales) {
                *value = rescale(*value, stored_scale, scale).ok_or_else(misfit)?;
            }
        }
        let limit = 10u128.saturating_pow(precision.into());
        if values.iter().any(|value| value.unsigned_abs() >= limit) { Err(misfit()) } else { Ok(values) }
    }
}

/// Surplus digits are rounded half away from zero, as Hive does.
fn rescale(digits: i128, from: i64, to: i8) -> Option<i128> {
    if from == i64::from(to) {
        return Some(digits);
    }
    let factor = 10i128.checked_pow(from.abs_diff(to.into()).try_into().ok()?)?;
    if from < to.into() {
        digits.checked_mul(factor)
    } else {
        Some(digits.checked_add(digits.signum() * (factor / 2))? / factor)
    }
}

//! The text of any Arrow value: what clients are sent, and what a cast to a string gives.

use std::ops::Range;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayAccessor, ArrayRef, ArrowPrimitiveType, AsArray, OffsetSizeTrait, StructArray};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Date32Type, Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, Float16Type,
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, UInt8Type, UInt16Type, UInt32Type,
    UInt64Type, i256,
};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};

use super::scalar_text::{
    quote_from, write_date, write_datetime, write_decimal, write_digits, write_float, write_integer, write_time,
};
use super::temporal::{MICROS_PER_DAY, ticks_to_micros};
use crate::error::Result;

pub(super) type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync + 'a>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    /// Inside an array, map or struct, where strings and dates are quoted.
    Element,
    /// Like an element, but with `true`, `false` and keys that are always strings.
    Json,
}

/// Writes the values of one array as a MySQL server would.
pub struct TextFormatter<'a> {
    nulls: Option<NullBuffer>,
    writer: Writer<'a>,
}

impl<'a> TextFormatter<'a> {
    pub fn new(values: &'a dyn Array) -> Result<Self> {
        Self::styled(values, Style::Plain)
    }

    /// Appends a row's text. For NULL it appends nothing and returns false.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) -> bool {
        let is_valid = self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        if is_valid {
            (self.writer)(row, out);
        }
        is_valid
    }

    pub(super) fn styled(values: &'a dyn Array, style: Style) -> Result<Self> {
        Ok(Self { nulls: values.logical_nulls(), writer: writer(values, style)? })
    }

    fn for_elements(values: &'a ArrayRef, container: Style) -> Result<Self> {
        Self::styled(values.as_ref(), if container == Style::Json { Style::Json } else { Style::Element })
    }

    pub(super) fn write_element(&self, row: usize, out: &mut Vec<u8>) {
        if !self.write(row, out) {
            out.extend_from_slice(b"null");
        }
    }
}

/// One value's text, or `None` for NULL. Bytes that are not UTF-8 are replaced.
pub(crate) fn text_at(values: &dyn Array, row: usize) -> Option<String> {
    let (value, mut text) = (values.slice(row, 1), Vec::new());
    let is_valid = TextFormatter::new(&value).ok()?.write(0, &mut text);
    is_valid.then(|| String::from_utf8_lossy(&text).into_owned())
}

fn writer(values: &dyn Array, style: Style) -> Result<Writer<'_>> {
    Ok(match values.data_type() {
        DataType::Null => Box::new(|_, _| {}),
        DataType::Boolean => {
            let (values, words) =
                (values.as_boolean(), if style == Style::Json { ["false", "true"] } else { ["0", "1"] });
            Box::new(move |row, out| out.extend_from_slice(words[usize::from(values.value(row))].as_bytes()))
        }
        DataType::Int8 => integers::<Int8Type>(values),
        DataType::Int16 => integers::<Int16Type>(values),
        DataType::Int32 => integers::<Int32Type>(values),
        DataType::Int64 => integers::<Int64Type>(values),
        DataType::UInt8 => integers::<UInt8Type>(values),
        DataType::UInt16 => integers::<UInt16Type>(values),
        DataType::UInt32 => integers::<UInt32Type>(values),
        DataType::UInt64 => each::<UInt64Type>(values, |value, out| write_digits(value, 1, out)),
        DataType::Float16 => floats::<Float16Type>(values, style, |value, out| write_float(value.to_f32(), out)),
        DataType::Float32 => floats::<Float32Type>(values, style, write_float),
        DataType::Float64 => floats::<Float64Type>(values, style, write_float),
        DataType::Decimal32(_, scale) => decimals::<Decimal32Type>(values, *scale),
        DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(values, *scale),
        DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(values, *scale),
        DataType::Decimal256(_, scale) => {
            each::<Decimal256Type>(values, |value, out| write_decimal(value, *scale, out))
        }
        DataType::List(_) => offset_lists::<i32>(values, style)?,
        DataType::LargeList(_) => offset_lists::<i64>(values, style)?,
        DataType::ListView(_) => list_views::<i32>(values, style)?,
        DataType::LargeListView(_) => list_views::<i64>(values, style)?,
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            lists(values.as_fixed_size_list().values(), style, move |row| row * size..(row + 1) * size)?
        }
        DataType::Map(..) => maps(values, style)?,
        DataType::Struct(_) => structs(values.as_struct(), style)?,
        DataType::Dictionary(..) => {
            let dictionary = values.as_any_dictionary();
            let keys = if dictionary.values().is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            let distinct = writer(dictionary.values().as_ref(), style)?;
            Box::new(move |row, out| distinct(keys[row], out))
        }
        DataType::RunEndEncoded(_, runs) => {
            let plain = cast(values, runs.data_type())?;
            let formatter = TextFormatter::styled(&plain, style)?;
            let cell = |row| {
                let mut text = Vec::new();
                formatter.write(row, &mut text);
                text
            };
            prepared((0..plain.len()).map(cell).collect())
        }
        _ if style == Style::Plain => string_writer(values)?,
        _ => {
            let unquoted = string_writer(values)?;
            Box::new(move |row, out| {
                let start = out.len();
                unquoted(row, out);
                quote_from(start, out);
            })
        }
    })
}

/// Writes the types that are quoted when they are elements.
fn string_writer(values: &dyn Array) -> Result<Writer<'_>> {
    Ok(match values.data_type() {
        DataType::Utf8 => bytes(values.as_string::<i32>()),
        DataType::LargeUtf8 => bytes(values.as_string::<i64>()),
        DataType::Utf8View => bytes(values.as_string_view()),
        DataType::Binary => bytes(values.as_binary::<i32>()),
        DataType::LargeBinary => bytes(values.as_binary::<i64>()),
        DataType::BinaryView => bytes(values.as_binary_view()),
        DataType::FixedSizeBinary(_) => bytes(values.as_fixed_size_binary()),
        DataType::Date32 => each::<Date32Type>(values, |days, out| {
            write_date(i64::from(days).checked_mul(MICROS_PER_DAY).and_then(calendar_time), out);
        }),
        DataType::Date64 => {
            each::<Date64Type>(values, |millis, out| write_date(millis.checked_mul(1_000).and_then(calendar_time), out))
        }
        DataType::Timestamp(unit, zone) => {
            let zone: Option<Tz> = zone.as_deref().map(str::parse).transpose()?;
            let wall_clock = move |time: NaiveDateTime| match zone {
                Some(zone) => time.checked_add_offset(zone.offset_from_utc_datetime(&time).fix()),
                None => Some(time),
            };
            ticks(values, *unit, move |micros, out| write_datetime(calendar_time(micros).and_then(wall_clock), out))?
        }
        DataType::Time32(unit) => ticks(&cast(values, &DataType::Int32)?, *unit, write_time)?,
        DataType::Time64(unit) | DataType::Duration(unit) => ticks(values, *unit, write_time)?,
        // Intervals and unions have no MySQL form.
        _ => {
            let formatter = ArrayFormatter::try_new(values, &FormatOptions::new())?;
            prepared((0..values.len()).map(|row| formatter.value(row).to_string().into_bytes()).collect())
        }
    })
}

fn calendar_time(micros: i64) -> Option<NaiveDateTime> {
    DateTime::from_timestamp_micros(micros).map(|time| time.naive_utc())
}

fn each<'a, T: ArrowPrimitiveType>(
    values: &'a dyn Array,
    write: impl Fn(T::Native, &mut Vec<u8>) + Send + Sync + 'a,
) -> Writer<'a> {
    let values = values.as_primitive::<T>().values();
    Box::new(move |row, out| write(values[row], out))
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(values: &dyn Array) -> Writer<'_> {
    each::<T>(values, |value, out| write_integer(value.into(), out))
}

fn decimals<T: ArrowPrimitiveType<Native: Into<i128>>>(values: &dyn Array, scale: i8) -> Writer<'_> {
    each::<T>(values, move |value, out| write_decimal(i256::from_i128(value.into()), scale, out))
}

/// JSON has no numbers for `inf` and `nan`, so there they are strings.
fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(
    values: &dyn Array,
    style: Style,
    write: fn(T::Native, &mut Vec<u8>),
) -> Writer<'_> {
    each::<T>(values, move |value, out| {
        let start = out.len();
        write(value, out);
        if style == Style::Json && !value.into().is_finite() {
            quote_from(start, out);
        }
    })
}

fn bytes<'a>(values: impl ArrayAccessor<Item: AsRef<[u8]>> + 'a) -> Writer<'a> {
    Box::new(move |row, out| out.extend_from_slice(values.value(row).as_ref()))
}

/// Hands `write` microseconds.
fn ticks(
    values: &dyn Array,
    unit: TimeUnit,
    write: impl Fn(i64, &mut Vec<u8>) + Send + Sync + 'static,
) -> Result<Writer<'static>> {
    let ticks = cast(values, &DataType::Int64)?.as_primitive::<Int64Type>().values().clone();
    Ok(Box::new(move |row, out| {
        let farthest = ticks[row].saturating_mul(i64::MAX);
        write(ticks_to_micros(ticks[row], unit).map_or(farthest, |micros| micros.value), out);
    }))
}

fn prepared(cells: Vec<Vec<u8>>) -> Writer<'static> {
    Box::new(move |row, out| out.extend_from_slice(&cells[row]))
}

pub(super) fn write_joined(
    brackets: &[u8; 2],
    items: Range<usize>,
    out: &mut Vec<u8>,
    write: impl Fn(usize, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for item in items.clone() {
        if item > items.start {
            out.push(b',');
        }
        write(item, out);
    }
    out.push(brackets[1]);
}

fn lists<'a>(
    elements: &'a ArrayRef,
    style: Style,
    range: impl Fn(usize) -> Range<usize> + Send + Sync + 'a,
) -> Result<Writer<'a>> {
    let elements = TextFormatter::for_elements(elements, style)?;
    Ok(Box::new(move |row, out| write_joined(b"[]", range(row), out, |item, out| elements.write_element(item, out))))
}

fn offset_lists<O: OffsetSizeTrait>(values: &dyn Array, style: Style) -> Result<Writer<'_>> {
    let values = values.as_list::<O>();
    lists(values.values(), style, |row| values.offsets()[row].as_usize()..values.offsets()[row + 1].as_usize())
}

fn list_views<O: OffsetSizeTrait>(values: &dyn Array, style: Style) -> Result<Writer<'_>> {
    let values = values.as_list_view::<O>();
    lists(values.values(), style, |row| {
        let start = values.offsets()[row].as_usize();
        start..start + values.sizes()[row].as_usize()
    })
}

fn maps(values: &dyn Array, style: Style) -> Result<Writer<'_>> {
    let (maps, offsets) = (values.as_map(), values.as_map().offsets());
    let (keys, values) =
        (TextFormatter::for_elements(maps.keys(), style)?, TextFormatter::for_elements(maps.values(), style)?);
    Ok(Box::new(move |row, out| {
        write_joined(b"{}", offsets[row] as usize..offsets[row + 1] as usize, out, |entry, out| {
            let start = out.len();
            keys.write_element(entry, out);
            if style == Style::Json && out[start] != b'"' {
                quote_from(start, out);
            }
            out.push(b':');
            values.write_element(entry, out);
        });
    }))
}

fn structs(values: &StructArray, style: Style) -> Result<Writer<'_>> {
    let mut fields = Vec::new();
    for (field, column) in values.fields().iter().zip(values.columns()) {
        let mut label = field.name().clone().into_bytes();
        quote_from(0, &mut label);
        label.push(b':');
        fields.push((label, TextFormatter::for_elements(column, style)?));
    }
    Ok(Box::new(move |row, out| {
        write_joined(b"{}", 0..fields.len(), out, |field, out| {
            let (label, column) = &fields[field];
            out.extend_from_slice(label);
            column.write_element(row, out);
        });
    }))
}

//! Conversions into DATE and DATETIME, and from them into numbers.

use std::ops::RangeInclusive;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Int64Type, TimeUnit, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, Timelike};
use wharf_catalog::ColumnType;

use super::cells::{Converted, Fit, convert_cells};
use super::convert::impossible;
use super::time_text::{read_datetime, read_plain_day};
use super::types::arrow_type;
use crate::error::Result;
use crate::zone::Zone;

pub(super) const YEARS: RangeInclusive<i32> = 0..=9999;
pub(super) const MICROS_PER_DAY: i64 = 86_400_000_000;
/// The days of [`YEARS`], counted from 1970.
const DAYS: RangeInclusive<i32> = -719_528..=2_932_896;
const MICROS: RangeInclusive<i64> =
    *DAYS.start() as i64 * MICROS_PER_DAY..=(*DAYS.end() as i64 + 1) * MICROS_PER_DAY - 1;

/// Converts text in views, a date or a timestamp.
pub(super) fn convert(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<Converted> {
    if needs_no_change(values, to) {
        return Ok(Converted::exact(values.clone()));
    }
    Ok(match values.data_type() {
        DataType::Utf8View => {
            let text = values.as_string_view();
            let micros = |row| {
                read_datetime(text.value(row).as_bytes(), zone)?
                    .and_then(|time| Some(time.and_utc().timestamp_micros()))
            };
            if *to != ColumnType::Date {
                return Ok(from_micros(text, to, micros));
            }
            convert_cells::<Date32Type>(text, DataType::Date32, |row| {
                match read_plain_day(text.value(row).as_bytes()) {
                    Some(day) => Some(Fit::exact(day)),
                    None => micros(row).map(to_day),
                }
            })
        }
        DataType::Date32 => {
            let days = values.as_primitive::<Date32Type>();
            from_micros(days, to, |row| i64::from(days.value(row)).checked_mul(MICROS_PER_DAY).map(Fit::exact))
        }
        DataType::Date64 => from_ticks(values, TimeUnit::Millisecond, None, to)?,
        DataType::Timestamp(unit, instants) => from_ticks(values, *unit, instants.as_ref().map(|_| zone), to)?,
        other => return Err(impossible(other, to)),
    })
}

fn needs_no_change(values: &ArrayRef, to: &ColumnType) -> bool {
    match (values.data_type(), to) {
        (DataType::Date32, ColumnType::Date) => all_within(values.as_primitive::<Date32Type>().values(), DAYS),
        (
            DataType::Timestamp(TimeUnit::Microsecond, None),
            ColumnType::DateTime { fraction_digits: None | Some(6) },
        ) => all_within(values.as_primitive::<TimestampMicrosecondType>().values(), MICROS),
        _ => false,
    }
}

/// Has no early exit, so that it vectorises.
fn all_within<T: PartialOrd>(values: &[T], range: RangeInclusive<T>) -> bool {
    values.iter().fold(true, |within, value| within & range.contains(value))
}

/// With a `zone`, the ticks are instants.
fn from_ticks(values: &ArrayRef, unit: TimeUnit, zone: Option<&Zone>, to: &ColumnType) -> Result<Converted> {
    let ticks = cast(values, &DataType::Int64)?;
    let ticks = ticks.as_primitive::<Int64Type>();
    Ok(from_micros(ticks, to, |row| {
        let micros = ticks_to_micros(ticks.value(row), unit)?;
        let Some(zone) = zone else { return Some(micros) };
        micros.and_then(|micros| {
            // chrono panics if an offset carries a time past the end of its calendar.
            let instant = DateTime::from_timestamp_micros(micros).filter(|instant| instant.year().abs() <= 10_000)?;
            Some(zone.wall_clock(instant).and_utc().timestamp_micros())
        })
    }))
}

pub(super) fn ticks_to_micros(ticks: i64, unit: TimeUnit) -> Option<Fit<i64>> {
    match unit {
        TimeUnit::Second => ticks.checked_mul(1_000_000).map(Fit::exact),
        TimeUnit::Millisecond => ticks.checked_mul(1_000).map(Fit::exact),
        TimeUnit::Microsecond => Some(Fit::exact(ticks)),
        TimeUnit::Nanosecond => Some(Fit { value: ticks.div_euclid(1_000), cut: ticks % 1_000 != 0 }),
    }
}

fn from_micros(source: &dyn Array, to: &ColumnType, micros: impl Fn(usize) -> Option<Fit<i64>>) -> Converted {
    let micros = |row| micros(row).filter(|micros| MICROS.contains(&micros.value));
    match to {
        ColumnType::Date => convert_cells::<Date32Type>(source, DataType::Date32, |row| micros(row).map(to_day)),
        ColumnType::DateTime { fraction_digits: Some(digits @ ..6) } => {
            let step = 10i64.pow(6 - u32::from(*digits));
            convert_cells::<TimestampMicrosecondType>(source, arrow_type(to), |row| {
                let Fit { value, cut } = micros(row)?;
                let rest = value.rem_euclid(step);
                Some(Fit { value: value - rest, cut: cut || rest != 0 })
            })
        }
        _ => convert_cells::<TimestampMicrosecondType>(source, arrow_type(to), micros),
    }
}

fn to_day(Fit { value, cut }: Fit<i64>) -> Fit<i32> {
    Fit { value: value.div_euclid(MICROS_PER_DAY) as i32, cut: cut || value % MICROS_PER_DAY != 0 }
}

/// A date as the number 20240305, or a time as 20240305102030.000000.
pub(super) fn to_digits(values: &ArrayRef, zone: &Zone) -> Result<Converted> {
    let has_time = matches!(values.data_type(), DataType::Timestamp(..));
    convert(values, &ColumnType::DATETIME, zone)?.then(|times| {
        let times = times.as_primitive::<TimestampMicrosecondType>();
        let digits_type = DataType::Decimal128(20, if has_time { 6 } else { 0 });
        Ok(convert_cells::<Decimal128Type>(times, digits_type, |row| {
            let time = DateTime::from_timestamp_micros(times.value(row))?;
            let date = i128::from(time.year()) * 10_000 + i128::from(time.month() * 100 + time.day());
            let seconds = date * 1_000_000 + i128::from(time.hour() * 10_000 + time.minute() * 100 + time.second());
            Some(Fit::exact(if has_time {
                seconds * 1_000_000 + i128::from(time.timestamp_subsec_micros())
            } else {
                date
            }))
        }))
    })
}

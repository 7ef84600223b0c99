//! The current time, the parts of a time, and times to and from text.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use chrono::{Datelike, NaiveDateTime, SubsecRound, Timelike};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType::{self, Date, Int, SmallInt, String as Text, TinyInt};

use super::builtin::Builtin;
use super::call::{Call, constant_text, integer_array, text_in, time_array};
use super::date_format::{CLOCK_24, write_time};
use super::date_parse::{check_readable, has_time_of_day, read_time};
use crate::error::{Error, Result};

const DATETIME: ColumnType = ColumnType::DATETIME;

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::new("now", 0..=1, DATETIME, local_now)
            .alias("current_timestamp")
            .alias("localtime")
            .alias("localtimestamp")
            .reading_clock(),
        Builtin::new("utc_timestamp", 0..=1, DATETIME, |call| clock(call, call.now.naive_utc())).reading_clock(),
        Builtin::new("curdate", 0..=0, Date, local_now).alias("current_date").reading_clock(),
        Builtin::new("curtime", 0..=0, Text, curtime).alias("current_time").reading_clock(),
        Builtin::new("date", 1..=1, Date, |call| call.array(0, &Date)).alias("to_date"),
        Builtin::new("timestamp", 1..=1, DATETIME, |call| call.array(0, &DATETIME)),
        Builtin::new("year", 1..=1, SmallInt, |call| part(call, |time| time.year().unsigned_abs())),
        Builtin::new("quarter", 1..=1, TinyInt, |call| part(call, |time| time.month0() / 3 + 1)),
        Builtin::new("month", 1..=1, TinyInt, |call| part(call, |time| time.month())),
        Builtin::new("day", 1..=1, TinyInt, |call| part(call, |time| time.day())).alias("dayofmonth"),
        Builtin::new("hour", 1..=1, TinyInt, |call| part(call, |time| time.hour())),
        Builtin::new("minute", 1..=1, TinyInt, |call| part(call, |time| time.minute())),
        Builtin::new("second", 1..=1, TinyInt, |call| part(call, |time| time.second())),
        Builtin::new("dayofweek", 1..=1, Int, |call| part(call, |time| time.weekday().number_from_sunday())),
        Builtin::new("dayofyear", 1..=1, Int, |call| part(call, |time| time.ordinal())),
        Builtin::new("weekofyear", 1..=1, Int, |call| part(call, |time| time.iso_week().week())),
        Builtin::new("datediff", 2..=2, Int, datediff),
        Builtin::new("date_format", 2..=2, Text, |call| format_times(call, &call.times(0)?)),
        Builtin::typed("str_to_date", 2..=2, read_type, |call| Ok(time_array(read_times(call)?.into_iter()))),
    ]
}

fn local_now(call: &Call) -> Result<ArrayRef> {
    clock(call, call.zone.wall_clock(call.now))
}

fn clock(call: &Call, now: NaiveDateTime) -> Result<ArrayRef> {
    let digits = call.integers_or(0, 0)?;
    let readings = digits.iter().map(|digits| match digits {
        Some(digits @ 0..=6) => Ok(Some(now.trunc_subsecs(digits as u16))),
        _ => Err(Error::invalid("the precision must be from 0 to 6")),
    });
    Ok(time_array(readings.collect::<Result<Vec<_>>>()?.into_iter()))
}

fn curtime(call: &Call) -> Result<ArrayRef> {
    Ok(call.build_text(|_, text| write_time(call.zone.wall_clock(call.now), CLOCK_24, text).ok()))
}

fn part(call: &Call, part: impl Fn(NaiveDateTime) -> u32) -> Result<ArrayRef> {
    Ok(integer_array(call.times(0)?.into_iter().map(|time| Some(part(time?).into()))))
}

fn datediff(call: &Call) -> Result<ArrayRef> {
    let pairs = call.times(0)?.into_iter().zip(call.times(1)?);
    Ok(integer_array(pairs.map(|(end, start)| Some((end?.date() - start?.date()).num_days()))))
}

/// Writes each time in the format that is the call's second argument.
pub(super) fn format_times(call: &Call, times: &[Option<NaiveDateTime>]) -> Result<ArrayRef> {
    let formats = call.text(1)?;
    Ok(call.build_text(|row, text| write_time(times[row]?, text_in(&formats, row)?, text).ok()))
}

pub(super) fn read_type(_: &[DataType], constants: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    let Some(format) = constant_text(constants.get(1).copied().flatten()) else { return Ok(DATETIME) };
    check_readable(format)?;
    Ok(if has_time_of_day(format) { DATETIME } else { Date })
}

/// Reads the call's first argument in the format that is its second.
pub(super) fn read_times(call: &Call) -> Result<Vec<Option<NaiveDateTime>>> {
    let (text, formats) = (call.text(0)?, call.text(1)?);
    Ok(text.iter().zip(&formats).map(|(text, format)| read_time(text?, format?)).collect())
}

//! The current time, the parts of a time, and times to and from text.

use arrow::array::ArrayRef;
use arrow::compute::{DatePart, date_part};
use arrow::datatypes::DataType;
use chrono::{NaiveDateTime, SubsecRound};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType::{self, Date, Int, SmallInt, String as Text, TinyInt};

use super::format::{CLOCK_24, write_time};
use super::parse::{check_readable, has_time_of_day, read_time};
use crate::error::{Error, Result};
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, constant_text, text_in, time_array};
use crate::functions::entry::Entry;

const DATETIME: ColumnType = ColumnType::DATETIME;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("now", 0..=1, DATETIME, local_now)
            .alias("current_timestamp")
            .alias("localtime")
            .alias("localtimestamp")
            .alias("sysdate")
            .reading_clock()
            .doc(
                "[digits]",
                "When the statement began, in whole seconds unless digits are asked for",
                "microsecond(now())",
            ),
        Builtin::new("curdate", 0..=0, Date, local_now).alias("current_date").reading_clock().doc(
            "",
            "Today",
            "curdate() = date(now())",
        ),
        Builtin::new("curtime", 0..=0, Text, |call| time_of_day(call, call.zone.wall_clock(call.now)))
            .alias("current_time")
            .reading_clock()
            .doc("", "The time of day", "curtime() = time(now())"),
        Builtin::new("utc_timestamp", 0..=1, DATETIME, utc_now).reading_clock().doc(
            "[digits]",
            "`now` in UTC",
            "utc_timestamp() = now()",
        ),
        Builtin::new("utc_date", 0..=0, Date, utc_now).reading_clock().doc(
            "",
            "`curdate` in UTC",
            "utc_date() = curdate()",
        ),
        Builtin::new("utc_time", 0..=0, Text, |call| time_of_day(call, call.now.naive_utc())).reading_clock().doc(
            "",
            "`curtime` in UTC",
            "utc_time() = curtime()",
        ),
        Builtin::new("date", 1..=1, Date, |call| call.array(0, &Date)).alias("to_date").doc(
            "t",
            "`t` as a DATE",
            "date('2024-03-05 10:20:30')",
        ),
        Builtin::new("timestamp", 1..=1, DATETIME, |call| call.array(0, &DATETIME)).doc(
            "t",
            "`t` as a DATETIME",
            "timestamp(20240305)",
        ),
        Builtin::new("year", 1..=1, SmallInt, |call| part(call, DatePart::Year)).doc(
            "t",
            "The year",
            "year('2024-03-05')",
        ),
        Builtin::new("quarter", 1..=1, TinyInt, |call| part(call, DatePart::Quarter)).doc(
            "t",
            "1 to 4",
            "quarter('2024-12-31')",
        ),
        Builtin::new("month", 1..=1, TinyInt, |call| part(call, DatePart::Month)).doc(
            "t",
            "1 to 12",
            "month('2024-03-05')",
        ),
        Builtin::new("day", 1..=1, TinyInt, |call| part(call, DatePart::Day)).alias("dayofmonth").doc(
            "t",
            "1 to 31",
            "day('2024-03-05')",
        ),
        Builtin::new("dayofyear", 1..=1, Int, |call| part(call, DatePart::DayOfYear)).doc(
            "t",
            "1 to 366",
            "dayofyear('2024-03-05')",
        ),
        Entry::named(&["extract"]).doc(
            "unit FROM t",
            "The same as the function that is named after the unit",
            "extract(MONTH FROM '2024-03-05')",
        ),
        Builtin::new("monthname", 1..=1, Text, |call| formatted(call, "%M")).doc(
            "t",
            "The month in English",
            "monthname('2024-03-05')",
        ),
        Builtin::new("dayname", 1..=1, Text, |call| formatted(call, "%W")).doc(
            "t",
            "The weekday in English",
            "dayname('2024-03-05')",
        ),
        Builtin::new("date_format", 2..=2, Text, |call| format_times(call, &call.times(0)?)).doc(
            "t, format",
            "`t` as text, by MySQL's format codes",
            "date_format('2024-03-02 15:04', '%M %D, %l:%i %p')",
        ),
        Builtin::new("to_iso8601", 1..=1, Text, to_iso8601).doc(
            "t",
            "`t` as ISO 8601 text",
            "to_iso8601('2024-03-05 10:20:30')",
        ),
        Builtin::typed("str_to_date", 2..=2, read_type, read).doc(
            "s, format",
            "Reads a time. It is a DATE if the format is a constant with no time of day",
            "str_to_date('05/03/24', '%d/%m/%y')",
        ),
        Builtin::typed("str2date", 2..=2, |types, args| read_type(types, args).and(Ok(Date)), read).doc(
            "s, format",
            "Reads a DATE",
            "str2date('5 Mar 2024 10:20', '%e %b %Y %H:%i')",
        ),
    ]
}

fn utc_now(call: &Call) -> Result<ArrayRef> {
    clock(call, call.now.naive_utc())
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

fn time_of_day(call: &Call, now: NaiveDateTime) -> Result<ArrayRef> {
    call.build_text(|_, text| write_time(now, CLOCK_24, text).ok())
}

pub(super) fn part(call: &Call, part: DatePart) -> Result<ArrayRef> {
    Ok(date_part(&call.array(0, &Date)?, part)?)
}

fn formatted(call: &Call, format: &str) -> Result<ArrayRef> {
    let times = call.times(0)?;
    call.build_text(|row, text| write_time(times[row]?, format, text).ok())
}

fn to_iso8601(call: &Call) -> Result<ArrayRef> {
    formatted(call, if call.args[0].data_type() == DataType::Date32 { "%Y-%m-%d" } else { "%Y-%m-%dT%T.%f" })
}

fn read(call: &Call) -> Result<ArrayRef> {
    Ok(time_array(read_times(call)?.into_iter()))
}

/// Writes each time in the format that is the call's second argument.
pub(super) fn format_times(call: &Call, times: &[Option<NaiveDateTime>]) -> Result<ArrayRef> {
    let formats = call.text(1)?;
    call.build_text(|row, text| write_time(times[row]?, text_in(&formats, row)?, text).ok())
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

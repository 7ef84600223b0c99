//! Times of day and lengths of time. There is no TIME type, so they are text such as `-26:30:00`.

use std::fmt::Write;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, TimestampMicrosecondType};
use chrono::{DateTime, Datelike, Timelike};
use wharf_catalog::ColumnType::{self, BigInt, Int, String as Text, TinyInt};

use super::format::{CLOCK_24, DATETIME_FORMAT, Piece, pieces, write_code, write_time};
use super::intervals::{DAY, SECOND};
use crate::error::Result;
use crate::functions::bounds::BoundedText;
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, integer_array, text_in};
use crate::functions::entry::Entry;

const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
/// MySQL's TIME ends at 838:59:59.
const MAX_SECONDS: i64 = 839 * 3_600 - 1;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("hour", 1..=1, Int, |call| number(call, |micros| micros.abs() / HOUR)).doc(
            "t",
            "The hour",
            "hour('2024-03-05 10:20:30')",
        ),
        Builtin::new("minute", 1..=1, TinyInt, |call| number(call, |micros| micros.abs() % HOUR / MINUTE)).doc(
            "t",
            "0 to 59",
            "minute('10:11:12')",
        ),
        Builtin::new("second", 1..=1, TinyInt, |call| number(call, |micros| micros.abs() % MINUTE / SECOND)).doc(
            "t",
            "0 to 59",
            "second('10:11:12')",
        ),
        Builtin::new("microsecond", 1..=1, Int, |call| number(call, |micros| micros.abs() % SECOND)).doc(
            "t",
            "0 to 999999",
            "microsecond('10:11:12.5')",
        ),
        Builtin::new("time", 1..=1, Text, |call| as_text(call, clocks(call, 0)?)).doc(
            "t",
            "The time of day",
            "time('2024-03-05 10:20:30')",
        ),
        Builtin::new("maketime", 3..=3, Text, maketime).doc(
            "hour, minute, second",
            "A time from its parts",
            "maketime(9, 5, 0)",
        ),
        Builtin::new("timediff", 2..=2, Text, timediff).doc(
            "a, b",
            "`a` minus `b` as a time",
            "timediff('2024-03-01', '2024-03-02 02:30')",
        ),
        Builtin::typed("addtime", 2..=2, |types, _| Ok(moved_type(&types[0])), |call| move_by_clock(call, 1)).doc(
            "t, time",
            "`t` plus a time. A DATETIME if `t` is a DATE or a DATETIME, and otherwise text",
            "addtime('2024-03-05 23:00', '1:30:00')",
        ),
        Builtin::typed("subtime", 2..=2, |types, _| Ok(moved_type(&types[0])), |call| move_by_clock(call, -1)).doc(
            "t, time",
            "`t` minus a time",
            "subtime('01:00:00', '1:30:00')",
        ),
        Builtin::new("time_to_sec", 1..=1, BigInt, |call| number(call, |micros| micros / SECOND)).doc(
            "t",
            "A time in seconds",
            "time_to_sec('01:00:05')",
        ),
        Builtin::new("sec_to_time", 1..=1, Text, sec_to_time).doc(
            "seconds",
            "Seconds as a time, up to 838:59:59",
            "sec_to_time(3605)",
        ),
        Builtin::new("time_format", 2..=2, Text, time_format).doc(
            "t, format",
            "`date_format` for a time. NULL if the format asks for part of a date",
            "time_format('-05:30:00', '%H:%i')",
        ),
    ]
}

/// `[-]hours:minutes[:seconds[.fraction]]` in microseconds.
fn read_clock(text: &str) -> Option<i64> {
    let text = text.trim_ascii();
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (hours, rest) = text.split_once(':')?;
    let (minutes, rest) = rest.split_once(':').unwrap_or((rest, "0"));
    let (seconds, fraction) = rest.split_once('.').unwrap_or((rest, "0"));
    let fraction = fraction.get(..6).unwrap_or(fraction);
    let micros = i64::from(fraction.parse::<u32>().ok()?) * 10i64.pow(6u32.checked_sub(fraction.len() as u32)?);
    Some(sign * (from_parts(hours.parse::<u32>().ok()?.into(), minutes.parse().ok()?, seconds.parse().ok()?)? + micros))
}

fn from_parts(hours: i64, minutes: i64, seconds: i64) -> Option<i64> {
    let is_valid = (0..100_000_000).contains(&hours) && (0..60).contains(&minutes) && (0..60).contains(&seconds);
    is_valid.then(|| hours * HOUR + minutes * MINUTE + seconds * SECOND)
}

#[derive(Clone, Copy)]
enum Reading {
    Clock(i64),
    Since1970(i64),
}

/// Text is first tried as a time alone, since `10:11:12` could also be read as a date.
fn readings(call: &Call, index: usize) -> Result<Vec<Option<Reading>>> {
    let times = call.array(index, &ColumnType::DATETIME)?;
    let times = times.as_primitive::<TimestampMicrosecondType>().iter().map(|micros| micros.map(Reading::Since1970));
    if call.args[index].data_type().is_temporal() {
        return Ok(times.collect());
    }
    let text = call.text(index)?;
    Ok(text.iter().zip(times).map(|(text, time)| read_clock(text?).map(Reading::Clock).or(time)).collect())
}

fn clocks(call: &Call, index: usize) -> Result<Vec<Option<i64>>> {
    let clock = |reading| match reading {
        Reading::Clock(micros) => micros,
        Reading::Since1970(micros) => micros.rem_euclid(DAY),
    };
    Ok(readings(call, index)?.into_iter().map(|reading| reading.map(clock)).collect())
}

fn number(call: &Call, part: impl Fn(i64) -> i64) -> Result<ArrayRef> {
    Ok(integer_array(clocks(call, 0)?.into_iter().map(|micros| micros.map(&part))))
}

fn write_clock(micros: i64, format: &str, out: &mut BoundedText) -> Option<()> {
    let (hours, time) = (micros.abs() / HOUR, DateTime::from_timestamp_micros(micros.abs() % DAY)?.naive_utc());
    out.push(if micros < 0 { "-" } else { "" })?;
    pieces(format).try_for_each(|piece| match piece {
        Piece::Code('H') => write!(out, "{hours:02}").ok(),
        Piece::Code('k') => write!(out, "{hours}").ok(),
        Piece::Code('T') => write_clock(micros.abs(), CLOCK_24, out),
        Piece::Code(code) if "hIlisSfrp%".contains(code) => write_code(time, code, out).ok(),
        Piece::Code(_) => None,
        Piece::Literal(literal) => out.write_char(literal).ok(),
    })
}

fn write_whole_clock(micros: i64, out: &mut BoundedText) -> Option<()> {
    write_clock(micros, if micros % SECOND == 0 { "%T" } else { "%T.%f" }, out)
}

fn as_text(call: &Call, clocks: Vec<Option<i64>>) -> Result<ArrayRef> {
    call.build_text(|row, out| write_whole_clock(clocks[row]?, out))
}

fn maketime(call: &Call) -> Result<ArrayRef> {
    let (hours, minutes, seconds) = (call.integers(0)?, call.integers(1)?, call.integers(2)?);
    let clocks = hours.iter().zip(&minutes).zip(&seconds).map(|((hours, minutes), seconds)| {
        Some(from_parts(hours?.checked_abs()?, minutes?, seconds?)? * if hours? < 0 { -1 } else { 1 })
    });
    as_text(call, clocks.collect())
}

fn timediff(call: &Call) -> Result<ArrayRef> {
    let differences = readings(call, 0)?.into_iter().zip(readings(call, 1)?).map(|(end, start)| match (end?, start?) {
        (Reading::Clock(end), Reading::Clock(start)) | (Reading::Since1970(end), Reading::Since1970(start)) => {
            Some(end - start)
        }
        _ => None,
    });
    as_text(call, differences.collect())
}

fn moved_type(time: &DataType) -> ColumnType {
    if time.is_temporal() { ColumnType::DATETIME } else { Text }
}

fn move_by_clock(call: &Call, direction: i64) -> Result<ArrayRef> {
    let (starts, lengths) = (readings(call, 0)?, readings(call, 1)?);
    call.build_text(|row, out| {
        let Reading::Clock(length) = lengths[row]? else { return None };
        match starts[row]? {
            Reading::Clock(start) => write_whole_clock(start + direction * length, out),
            Reading::Since1970(start) => {
                let time = DateTime::from_timestamp_micros(start + direction * length)?.naive_utc();
                let format = if time.nanosecond() == 0 { DATETIME_FORMAT } else { "%Y-%m-%d %T.%f" };
                (0..=9999).contains(&time.year()).then(|| write_time(time, format, out).ok())?
            }
        }
    })
}

fn sec_to_time(call: &Call) -> Result<ArrayRef> {
    as_text(
        call,
        call.integers(0)?.iter().map(|seconds| Some(seconds?.clamp(-MAX_SECONDS, MAX_SECONDS) * SECOND)).collect(),
    )
}

fn time_format(call: &Call) -> Result<ArrayRef> {
    let (clocks, formats) = (clocks(call, 0)?, call.text(1)?);
    call.build_text(|row, out| write_clock(clocks[row]?, text_in(&formats, row)?, out))
}

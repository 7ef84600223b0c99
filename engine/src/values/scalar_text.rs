//! Writes single numbers, times and strings as MySQL clients expect them.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use arrow::datatypes::i256;
use chrono::{DateTime, Datelike, NaiveDateTime, Timelike};

pub(super) fn write_display(value: impl Display, out: &mut Vec<u8>) {
    write!(out, "{value}").expect("a Vec accepts every write");
}

/// Writes at least `width` digits.
#[inline]
pub(super) fn write_digits(mut value: u64, width: usize, out: &mut Vec<u8>) {
    let mut digits = [b'0'; 20];
    let mut start = digits.len();
    while value > 0 {
        start -= 1;
        digits[start] += (value % 10) as u8;
        value /= 10;
    }
    out.extend_from_slice(&digits[start.min(digits.len() - width)..]);
}

pub(super) fn write_integer(value: i64, out: &mut Vec<u8>) {
    if value < 0 {
        out.push(b'-');
    }
    write_digits(value.unsigned_abs(), 1, out);
}

/// Writes every digit, even those beyond the type's precision, so that a receipt shows the true value.
pub(super) fn write_decimal(digits: i256, scale: i8, out: &mut Vec<u8>) {
    let start = out.len() + usize::from(digits.is_negative());
    match digits.to_i128().and_then(|digits| i64::try_from(digits).ok()) {
        Some(digits) => write_integer(digits, out),
        None => write_display(digits, out),
    }
    let places = usize::from(scale.unsigned_abs());
    if scale > 0 {
        let zeros = (places + 1).saturating_sub(out.len() - start);
        out.splice(start..start, std::iter::repeat_n(b'0', zeros));
        out.insert(out.len() - places, b'.');
    } else if digits != i256::ZERO {
        out.resize(out.len() + places, b'0');
    }
}

/// The shortest text that reads back as the same value.
pub(super) fn write_float<F: Copy + Display + LowerExp + Into<f64>>(value: F, out: &mut Vec<u8>) {
    let size = value.into().abs();
    if size.is_nan() {
        out.extend_from_slice(b"nan");
    } else if size == 0.0 || (1e-15..1e15).contains(&size) {
        write_display(value, out);
    } else {
        write_display(format_args!("{value:e}"), out);
    }
}

/// A time too remote for the calendar is written as MySQL's zero date.
pub(super) fn write_date(time: Option<NaiveDateTime>, out: &mut Vec<u8>) {
    let (year, month, day) = time.map_or((0, 0, 0), |time| (time.year(), time.month(), time.day()));
    if year < 0 {
        out.push(b'-');
    }
    write_digits(year.unsigned_abs().into(), 4, out);
    for part in [month, day] {
        out.push(b'-');
        write_digits(part.into(), 2, out);
    }
}

pub(super) fn write_datetime(time: Option<NaiveDateTime>, out: &mut Vec<u8>) {
    write_date(time, out);
    out.push(b' ');
    let time = time.unwrap_or(DateTime::UNIX_EPOCH.naive_utc());
    write_time(i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1_000), out);
}

/// A time of day or a duration, with six fraction digits unless they are all zero.
pub(super) fn write_time(micros: i64, out: &mut Vec<u8>) {
    if micros < 0 {
        out.push(b'-');
    }
    let (seconds, fraction) = (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    write_digits(seconds / 3600, 2, out);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        write_digits(part, 2, out);
    }
    if fraction != 0 {
        out.push(b'.');
        write_digits(fraction, 6, out);
    }
}

/// Turns what was written from `start` on into a JSON string.
pub(super) fn quote_from(start: usize, out: &mut Vec<u8>) {
    let text = out.split_off(start);
    serde_json::to_writer(out, &String::from_utf8_lossy(&text)).expect("a Vec accepts every write");
}

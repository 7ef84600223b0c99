//! Writes times with MySQL's format codes, such as `%Y-%m-%d %H:%i:%s`.

use std::fmt::{self, Write};

use chrono::{Datelike, Days, NaiveDate, NaiveDateTime, Timelike};

pub(super) const DATETIME_FORMAT: &str = "%Y-%m-%d %T";
pub(super) const CLOCK_24: &str = "%H:%i:%s";
pub(super) const CLOCK_12: &str = "%h:%i:%s %p";
pub(super) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

#[derive(Clone, Copy)]
pub(super) enum Piece {
    Code(char),
    Literal(char),
}

/// StarRocks also knows three whole formats in Java's spelling.
pub(super) fn pieces(format: &str) -> impl Iterator<Item = Piece> {
    let format = match format {
        "yyyy-MM-dd HH:mm:ss" => DATETIME_FORMAT,
        "yyyy-MM-dd" => "%Y-%m-%d",
        "yyyyMMdd" => "%Y%m%d",
        other => other,
    };
    let mut chars = format.chars();
    std::iter::from_fn(move || {
        Some(match chars.next()? {
            '%' => chars.next().map_or(Piece::Literal('%'), Piece::Code),
            literal => Piece::Literal(literal),
        })
    })
}

pub(super) fn write_time(time: NaiveDateTime, format: &str, out: &mut impl Write) -> fmt::Result {
    pieces(format).try_for_each(|piece| match piece {
        Piece::Code(code) => write_code(time, code, out),
        Piece::Literal(literal) => out.write_char(literal),
    })
}

pub(super) fn write_code(time: NaiveDateTime, code: char, out: &mut impl Write) -> fmt::Result {
    let weekday = time.weekday().num_days_from_sunday();
    let (number, width) = match code {
        'Y' => return write!(out, "{:04}", time.year()),
        'X' => return write!(out, "{:04}", last_sunday(time).year()),
        'x' => return write!(out, "{:04}", time.iso_week().year()),
        'M' => return out.write_str(MONTHS[time.month0() as usize]),
        'b' => return out.write_str(&MONTHS[time.month0() as usize][..3]),
        'W' => return out.write_str(WEEKDAYS[weekday as usize]),
        'a' => return out.write_str(&WEEKDAYS[weekday as usize][..3]),
        'D' => return write!(out, "{}{}", time.day(), ordinal_suffix(time.day())),
        'p' => return out.write_str(if time.hour() < 12 { "AM" } else { "PM" }),
        'T' => return write_time(time, CLOCK_24, out),
        'r' => return write_time(time, CLOCK_12, out),
        'y' => (time.year().unsigned_abs() % 100, 2),
        'm' => (time.month(), 2),
        'c' => (time.month(), 1),
        'd' => (time.day(), 2),
        'e' => (time.day(), 1),
        'j' => (time.ordinal(), 3),
        'w' => (weekday, 1),
        'U' => ((time.ordinal0() + 7 - weekday) / 7, 2),
        'u' => ((time.ordinal0() + 10 - time.weekday().num_days_from_monday()) / 7, 2),
        'V' => (last_sunday(time).ordinal0() / 7 + 1, 2),
        'v' => (time.iso_week().week(), 2),
        'H' => (time.hour(), 2),
        'k' => (time.hour(), 1),
        'h' | 'I' => (time.hour12().1, 2),
        'l' => (time.hour12().1, 1),
        'i' => (time.minute(), 2),
        's' | 'S' => (time.second(), 2),
        'f' => (time.nanosecond() / 1_000, 6),
        other => return out.write_char(other),
    };
    write!(out, "{number:0width$}")
}

fn last_sunday(time: NaiveDateTime) -> NaiveDate {
    time.date() - Days::new(time.weekday().num_days_from_sunday().into())
}

fn ordinal_suffix(day: u32) -> &'static str {
    match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    }
}

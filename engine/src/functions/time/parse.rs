//! Reads times with MySQL's format codes.
//!
//! As in MySQL, white space is skipped, the text may end before the time of day does, and whatever
//! follows the end of the format is ignored.

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta};

use super::calendar::first_week;
use super::format::{CLOCK_12, CLOCK_24, MONTHS, Piece, WEEKDAYS, pieces};
use crate::error::{Error, Result};

pub(super) fn has_time_of_day(format: &str) -> bool {
    pieces(format).any(|piece| matches!(piece, Piece::Code(code) if "HkhIlisSfTrp".contains(code)))
}

/// Refuses a format that would give NULL for every row.
pub(super) fn check_readable(format: &str) -> Result<()> {
    let has_any = |codes: &str| pieces(format).any(|piece| matches!(piece, Piece::Code(code) if codes.contains(code)));
    if has_any("UuVv") && !has_any("Waw") {
        return Err(Error::invalid(format!("the format '{format}' has a week, so it needs a weekday such as %W")));
    }
    pieces(format).try_for_each(|piece| match piece {
        Piece::Code(code) if !"YyXxmcMbdeDjUuVvWawHkhIlisSfTrp%".contains(code) => {
            Err(Error::unsupported(format!("%{code} in the format '{format}' is not supported for reading dates")))
        }
        _ => Ok(()),
    })
}

pub(super) fn read_time(text: &str, format: &str) -> Option<NaiveDateTime> {
    let mut reader = Reader { rest: text, ..Reader::default() };
    reader.read(format)?;
    let year = reader.year? as i32;
    let date = match (reader.week, reader.day_of_year) {
        (Some((week, mode)), _) => {
            let start = first_week(year, mode)?;
            let days_in = (reader.weekday? + 7 - start.weekday().num_days_from_sunday()) % 7;
            start.checked_add_signed(TimeDelta::days((i64::from(week) - 1) * 7 + i64::from(days_in)))?
        }
        (None, Some(day)) => NaiveDate::from_yo_opt(year, day)?,
        (None, None) => NaiveDate::from_ymd_opt(year, reader.month, reader.day)?,
    };
    let hour = match (reader.is_afternoon, reader.hour) {
        (None, hour) => hour,
        (Some(is_afternoon), hour @ 1..=12) => hour % 12 + if is_afternoon { 12 } else { 0 },
        (Some(_), _) => return None,
    };
    date.and_hms_micro_opt(hour, reader.minute, reader.second, reader.micros)
}

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: Option<u32>,
    month: u32,
    day: u32,
    day_of_year: Option<u32>,
    /// With the mode of `week` that counts it.
    week: Option<(u32, i64)>,
    /// Days since Sunday.
    weekday: Option<u32>,
    hour: u32,
    /// Set if the hour is on a 12-hour clock.
    is_afternoon: Option<bool>,
    minute: u32,
    second: u32,
    micros: u32,
}

impl Reader<'_> {
    fn read(&mut self, format: &str) -> Option<()> {
        for piece in pieces(format) {
            self.rest = self.rest.trim_ascii_start();
            match piece {
                _ if self.rest.is_empty() => break,
                Piece::Literal(space) if space.is_ascii_whitespace() => {}
                Piece::Literal(literal) | Piece::Code(literal @ '%') => self.rest = self.rest.strip_prefix(literal)?,
                Piece::Code(code) => self.read_code(code)?,
            }
        }
        Some(())
    }

    fn read_code(&mut self, code: char) -> Option<()> {
        match code {
            'Y' | 'y' => {
                self.year = Some(match self.digits(if code == 'Y' { 4 } else { 2 })? {
                    (year @ ..70, ..=2) => 2000 + year,
                    (year, ..=2) => 1900 + year,
                    (year, _) => year,
                });
            }
            'm' | 'c' => self.month = self.number(2)?,
            'M' | 'b' => self.month = self.name(&MONTHS)? + 1,
            'd' | 'e' => self.day = self.number(2)?,
            'D' => {
                self.day = self.number(2)?;
                self.name(&["st", "nd", "rd", "th"])?;
            }
            'j' => self.day_of_year = Some(self.number(3)?),
            'X' | 'x' => self.year = Some(self.number(4)?),
            'U' | 'u' | 'V' | 'v' => {
                let first = u32::from(matches!(code, 'V' | 'v'));
                let week = self.number(2).filter(|week| (first..=53).contains(week))?;
                self.week = Some((week, code.is_ascii_lowercase().into()));
            }
            'W' | 'a' => self.weekday = Some(self.name(&WEEKDAYS)?),
            'w' => self.weekday = Some(self.number(1).filter(|weekday| *weekday < 7)?),
            'H' | 'k' => self.hour = self.number(2)?,
            'h' | 'I' | 'l' => {
                self.hour = self.number(2)?;
                self.is_afternoon.get_or_insert(false);
            }
            'p' => self.is_afternoon = Some(self.name(&["AM", "PM"])? == 1),
            'i' => self.minute = self.number(2)?,
            's' | 'S' => self.second = self.number(2)?,
            'f' => self.micros = self.digits(6).map(|(fraction, count)| fraction * 10u32.pow(6 - count))?,
            'T' => self.read(CLOCK_24)?,
            'r' => self.read(CLOCK_12)?,
            _ => return None,
        }
        Some(())
    }

    /// A number, and how many digits it was written with.
    fn digits(&mut self, most: usize) -> Option<(u32, u32)> {
        let digits;
        (digits, self.rest) = self.rest.split_at(self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
        Some((digits.parse().ok()?, digits.len() as u32))
    }

    fn number(&mut self, most_digits: usize) -> Option<u32> {
        self.digits(most_digits).map(|(number, _)| number)
    }

    /// The index of a name that is written in full or by its first three letters, in any case.
    fn name(&mut self, names: &[&str]) -> Option<u32> {
        let (index, rest) = names.iter().zip(0..).find_map(|(name, index)| {
            [name, &name[..name.len().min(3)]].into_iter().find_map(|spelling: &str| {
                let (head, rest) = self.rest.split_at_checked(spelling.len())?;
                head.eq_ignore_ascii_case(spelling).then_some((index, rest))
            })
        })?;
        self.rest = rest;
        Some(index)
    }
}

//! Reads dates and times from text: year first, delimited or packed, with an optional zone.

use chrono::{FixedOffset, NaiveDate, NaiveDateTime, NaiveTime};

use super::cells::Fit;
use super::number_text::split_digits;
use super::temporal::YEARS;
use crate::zone::Zone;

/// `2024-03-05`, which is how nearly every date is written.
#[inline]
fn read_plain_date(text: &[u8]) -> Option<NaiveDate> {
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1];
    digits.iter().all(u8::is_ascii_digit).then(|| date_of(&digits[..4], &digits[4..6], &digits[6..]))?
}

/// The same date as its days since 1970, without a calendar's tables.
#[inline(always)]
pub(super) fn read_plain_day(text: &[u8]) -> Option<i32> {
    const DAYS_BEFORE: [i32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    const DAYS_BEFORE_1970: i32 = 719_528;
    let &[y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = text else { return None };
    let [century, year, month, day] = digit_pairs([y0, y1, y2, y3, m0, m1, d0, d1])?;
    let (is_leap, year) = (if year == 0 { century } else { year } % 4 == 0, century * 100 + year);
    let before = |month: i32| Some(DAYS_BEFORE.get(month as usize)? + i32::from(is_leap & (month >= 2)));
    let day_of_year = before(month - 1)? + day;
    let leap_days = ((year as u32).div_ceil(4) - (year as u32).div_ceil(100) + (year as u32).div_ceil(400)) as i32;
    (day > 0 && day_of_year <= before(month)?).then_some(year * 365 + leap_days + day_of_year - 1 - DAYS_BEFORE_1970)
}

#[inline(always)]
fn digit_pairs(text: [u8; 8]) -> Option<[i32; 4]> {
    let digits = u64::from_le_bytes(text) ^ 0x3030_3030_3030_3030;
    let are_digits = (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080 == 0;
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8;
    are_digits.then(|| [0, 16, 32, 48].map(|shift| i32::from((pairs >> shift) as u8)))
}

/// The result is cut if the text has digits finer than a microsecond.
pub(super) fn read_datetime(text: &[u8], zone: &Zone) -> Option<Fit<NaiveDateTime>> {
    let mut text = Cursor(text.trim_ascii());
    let (date, packed_time) = text.date()?;
    if packed_time.is_empty() && text.0.is_empty() {
        return Some(Fit::exact(date.and_time(NaiveTime::MIN)));
    }
    let time = text.time(packed_time)?;
    time.and_then(|time| match text.0.trim_ascii_start() {
        [] => Some(date.and_time(time)),
        suffix => move_to_zone(date.and_time(time), suffix, zone),
    })
}

/// Whether a load reads the text as a date, or as a time of which it cuts nothing.
pub(crate) fn is_whole_datetime(text: &str) -> bool {
    read_datetime(text.as_bytes(), &Zone::utc()).is_some_and(|read| !read.cut)
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn digits(&mut self) -> &'a [u8] {
        let digits;
        (digits, self.0) = split_digits(self.0);
        digits
    }

    fn skip(&mut self, test: impl Fn(&u8) -> bool) -> bool {
        let found = self.0.first().is_some_and(test);
        self.0 = &self.0[usize::from(found)..];
        found
    }

    fn one_or_two_digits(&mut self) -> Option<&'a [u8]> {
        Some(self.digits()).filter(|digits| matches!(digits.len(), 1 | 2))
    }

    /// The date, and the digits of a time that is packed with it.
    fn date(&mut self) -> Option<(NaiveDate, &'a [u8])> {
        if let Some((head, rest)) = self.0.split_at_checked(10)
            && let Some(date) = read_plain_date(head)
        {
            self.0 = rest;
            return Some((date, &[]));
        }
        let digits = self.digits();
        let (year, rest) = match digits.len() {
            2 | 4 => {
                let mut part = || self.skip(u8::is_ascii_punctuation).then(|| self.one_or_two_digits())?;
                return Some((date_of(digits, part()?, part()?)?, &[]));
            }
            6 | 12 => digits.split_at(2),
            8 | 14 => digits.split_at(4),
            _ => return None,
        };
        Some((date_of(year, &rest[..2], &rest[2..4])?, &rest[4..]))
    }

    fn time(&mut self, packed: &'a [u8]) -> Option<Fit<NaiveTime>> {
        let mut digits = packed;
        if digits.is_empty() {
            self.skip(|byte| matches!(byte, b'T' | b't' | b' ' | b'\t')).then_some(())?;
            self.0 = self.0.trim_ascii_start();
            digits = self.digits();
        }
        let (hour, minute, second) = match digits.len() {
            6 => (&digits[..2], &digits[2..4], &digits[4..]),
            1 | 2 => {
                let mut part =
                    || if self.skip(|byte| *byte == b':') { self.one_or_two_digits() } else { Some(&[][..]) };
                (digits, part()?, part()?)
            }
            _ => return None,
        };
        let has_fraction = !second.is_empty() && self.skip(|byte| matches!(byte, b'.' | b','));
        let fraction = if has_fraction { self.digits() } else { &[] };
        let (kept, dropped) = fraction.split_at(fraction.len().min(6));
        let micros = number(kept) * 10u32.pow(6 - kept.len() as u32);
        let value = NaiveTime::from_hms_micro_opt(number(hour), number(minute), number(second), micros)?;
        Some(Fit { value, cut: dropped.iter().any(|digit| *digit != b'0') })
    }
}

#[inline]
fn number(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0'))
}

#[inline]
fn date_of(year: &[u8], month: &[u8], day: &[u8]) -> Option<NaiveDate> {
    let year = match (year.len(), number(year)) {
        (2, year @ ..70) => 2000 + year,
        (2, year) => 1900 + year,
        (_, year) => year,
    };
    NaiveDate::from_ymd_opt(year as i32, number(month), number(day))
}

fn move_to_zone(written: NaiveDateTime, suffix: &[u8], zone: &Zone) -> Option<NaiveDateTime> {
    let instant = match read_offset(suffix) {
        Some(offset) => written.checked_sub_offset(offset)?.and_utc(),
        // Abbreviations such as CST mean different zones to different people.
        None if suffix.contains(&b'/') => str::from_utf8(suffix).ok()?.parse::<Zone>().ok()?.instant(written)?,
        None => return None,
    };
    Some(zone.wall_clock(instant)).filter(|local| YEARS.contains(&chrono::Datelike::year(local)))
}

/// `Z`, `UTC`, `+08`, `+0800`, `+08:00` or `GMT+8`.
fn read_offset(suffix: &[u8]) -> Option<FixedOffset> {
    let suffix = suffix.strip_prefix(b"UTC").or_else(|| suffix.strip_prefix(b"GMT")).unwrap_or(suffix);
    let (sign, mut text) = match suffix {
        [] | [b'Z' | b'z'] => return FixedOffset::east_opt(0),
        [b'+', rest @ ..] => (1, Cursor(rest)),
        [b'-', rest @ ..] => (-1, Cursor(rest)),
        _ => return None,
    };
    let digits = text.digits();
    let (hours, minutes) = match digits.len() {
        4 => digits.split_at(2),
        1 | 2 if text.skip(|byte| *byte == b':') => (digits, text.one_or_two_digits()?),
        1 | 2 => (digits, &[][..]),
        _ => return None,
    };
    let seconds = (number(hours) * 60 + number(minutes)) as i32 * 60;
    FixedOffset::east_opt(sign * seconds).filter(|_| text.0.is_empty() && number(minutes) < 60)
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Date32Type;

    use super::*;

    #[test]
    fn counting_days_agrees_with_the_calendar() {
        for year in [0, 1, 4, 100, 400, 1582, 1900, 1969, 1970, 2000, 2023, 2024, 2100, 9999] {
            for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
                let text = format!("{year:04}-{month:02}-{day:02}");
                let expected = NaiveDate::from_ymd_opt(year, month, day).map(Date32Type::from_naive_date);
                assert_eq!(read_plain_day(text.as_bytes()), expected, "{text}");
            }
        }
        assert_eq!(["2024-0x-01", "2024-01-1", "2024/01/01"].map(|text| read_plain_day(text.as_bytes())), [None; 3]);
    }
}

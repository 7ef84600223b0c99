//! Weeks, weekdays and days by their number.

use arrow::array::ArrayRef;
use arrow::compute::DatePart;
use chrono::{Datelike, NaiveDate, NaiveTime, TimeDelta, Weekday};
use wharf_catalog::ColumnType::{Date, Int};

use super::dates::part;
use super::format::WEEKDAYS;
use super::intervals::Step;
use crate::error::{Error, Result};
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, integer_array, time_array};
use crate::functions::entry::Entry;
use crate::functions::parsed::Parsed;

/// MySQL counts days from the year 0, and chrono from the year 1.
const DAYS_BEFORE_YEAR_1: i64 = 365;
const LAST_PERIOD: i64 = 999_912;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("dayofweek", 1..=1, Int, |call| of_date(call, |date| date.weekday().number_from_sunday().into()))
            .doc("t", "1 for Sunday to 7 for Saturday", "dayofweek('2024-03-05')"),
        Builtin::new("dayofweek_iso", 1..=1, Int, |call| {
            of_date(call, |date| date.weekday().number_from_monday().into())
        })
        .doc("t", "1 for Monday to 7 for Sunday", "dayofweek_iso('2024-03-05')"),
        Builtin::new("weekday", 1..=1, Int, |call| part(call, DatePart::DayOfWeekMonday0)).doc(
            "t",
            "0 for Monday to 6 for Sunday",
            "weekday('2024-03-05')",
        ),
        Builtin::new("weekofyear", 1..=1, Int, |call| part(call, DatePart::WeekISO)).alias("week_iso").doc(
            "t",
            "The ISO week, 1 to 53",
            "weekofyear('2021-01-01')",
        ),
        Builtin::new("week", 1..=2, Int, |call| of_week(call, |date, mode| Some(week(date, mode)?.1))).doc(
            "t [, mode]",
            "The week by one of MySQL's modes, 0 to 7",
            "week('2021-01-01')",
        ),
        Builtin::new("yearweek", 1..=2, Int, |call| of_week(call, year_and_week)).doc(
            "t [, mode]",
            "A week and the year that it belongs to",
            "yearweek('2021-01-01')",
        ),
        Builtin::new("last_day", 1..=2, Date, last_day).doc(
            "t [, unit]",
            "The last day of the month, or of the `quarter` or `year`",
            "last_day('2024-02-10')",
        ),
        Builtin::new("next_day", 2..=2, Date, |call| nearest_weekday(call, 1)).doc(
            "t, weekday",
            "The first such weekday after `t`",
            "next_day('2024-03-05', 'Tue')",
        ),
        Builtin::new("previous_day", 2..=2, Date, |call| nearest_weekday(call, -1)).doc(
            "t, weekday",
            "The last such weekday before `t`",
            "previous_day('2024-03-05', 'Friday')",
        ),
        Builtin::new("makedate", 2..=2, Date, makedate).doc(
            "year, day",
            "That day of the year, or NULL if it has none",
            "makedate(2024, 60)",
        ),
        Builtin::new("to_days", 1..=1, Int, |call| {
            of_date(call, |date| i64::from(date.num_days_from_ce()) + DAYS_BEFORE_YEAR_1)
        })
        .doc("t", "Days since the year 0", "to_days('2007-10-07')"),
        Builtin::new("from_days", 1..=1, Date, from_days).doc("n", "The reverse of `to_days`", "from_days(733321)"),
        Builtin::new("period_add", 2..=2, Int, period_add).doc(
            "period, months",
            "A later month, both written as `YYYYMM`",
            "period_add(202311, 3)",
        ),
        Builtin::new("period_diff", 2..=2, Int, period_diff).doc(
            "a, b",
            "`a` minus `b` in months, both written as `YYYYMM`",
            "period_diff(202402, 202311)",
        ),
    ]
}

fn date_array(dates: impl Iterator<Item = Option<NaiveDate>>) -> ArrayRef {
    time_array(dates.map(|date| Some(date?.and_time(NaiveTime::MIN))))
}

fn of_date(call: &Call, number: impl Fn(NaiveDate) -> i64) -> Result<ArrayRef> {
    Ok(integer_array(call.times(0)?.into_iter().map(|time| Some(number(time?.date())))))
}

fn of_week(call: &Call, number: fn(NaiveDate, i64) -> Option<i64>) -> Result<ArrayRef> {
    let modes = call.integers_or(1, 0)?;
    Ok(integer_array(call.times(0)?.into_iter().zip(&modes).map(|(time, mode)| number(time?.date(), mode?))))
}

/// The bit of a mode by which a week that spans two years is wholly in one, so that there is no week 0.
const WHOLE_WEEKS: i64 = 2;

/// The day on which a year's week 1 starts.
pub(super) fn first_week(year: i32, mode: i64) -> Option<NaiveDate> {
    let starts_on_monday = mode & 1 != 0;
    let four_days_suffice = starts_on_monday != (mode & 4 != 0);
    let new_year = NaiveDate::from_yo_opt(year, 1)?;
    let missed = i64::from(new_year.weekday().days_since(if starts_on_monday { Weekday::Mon } else { Weekday::Sun }));
    let counts = missed == 0 || (four_days_suffice && missed <= 3);
    new_year.checked_add_signed(TimeDelta::days(if counts { -missed } else { 7 - missed }))
}

/// The year that a date's week is counted in, and the week.
fn week(date: NaiveDate, mode: i64) -> Option<(i32, i64)> {
    let mut year = date.year();
    if mode & WHOLE_WEEKS != 0 {
        year += i32::from(date >= first_week(year + 1, mode)?) - i32::from(date < first_week(year, mode)?);
    }
    Some((year, (date - first_week(year, mode)?).num_days().div_euclid(7) + 1))
}

fn year_and_week(date: NaiveDate, mode: i64) -> Option<i64> {
    week(date, mode | WHOLE_WEEKS).map(|(year, week)| i64::from(year) * 100 + week)
}

fn last_day(call: &Call) -> Result<ArrayRef> {
    let mut units = Parsed::new(call.text_or(1, "month")?, |unit| {
        let step = Step::of_unit(unit).filter(|step| step.months > 0);
        step.ok_or_else(|| Error::invalid("the unit must be 'month', 'quarter' or 'year'"))
    });
    let days = date_array(call.times(0)?.into_iter().enumerate().map(|(row, time)| {
        let unit = units.at(row)?;
        unit.after(unit.floor(time?)?)?.date().pred_opt()
    }));
    units.checked(days)
}

fn nearest_weekday(call: &Call, direction: i64) -> Result<ArrayRef> {
    let mut weekdays = Parsed::argument(call, 1, |name| {
        let is_named = |day: &&str| [*day, &day[..3], &day[..2]].iter().any(|known| known.eq_ignore_ascii_case(name));
        let found = WEEKDAYS.iter().position(is_named);
        found.ok_or_else(|| Error::invalid(format!("'{name}' is not a weekday such as Monday, Mon or Mo")))
    })?;
    let days = date_array(call.times(0)?.into_iter().enumerate().map(|(row, time)| {
        let ahead = *weekdays.at(row)? as i64 - i64::from(time?.weekday().num_days_from_sunday());
        time?.date().checked_add_signed(TimeDelta::days(direction * ((direction * ahead - 1).rem_euclid(7) + 1)))
    }));
    weekdays.checked(days)
}

fn makedate(call: &Call) -> Result<ArrayRef> {
    let (years, days) = (call.integers(0)?, call.integers(1)?);
    let date =
        |(year, day): (Option<i64>, Option<i64>)| NaiveDate::from_yo_opt(year?.try_into().ok()?, day?.try_into().ok()?);
    Ok(date_array(years.iter().zip(&days).map(date)))
}

fn from_days(call: &Call) -> Result<ArrayRef> {
    let date = |days: Option<i64>| {
        NaiveDate::from_num_days_from_ce_opt(days?.checked_sub(DAYS_BEFORE_YEAR_1)?.try_into().ok()?)
    };
    Ok(date_array(call.integers(0)?.iter().map(date)))
}

/// Months since the year 0. As in MySQL, a year of two digits is one of 1970 to 2069.
fn months_in(period: Option<i64>) -> Option<i64> {
    let period = period.filter(|period| (1..=12).contains(&(period % 100)) && *period <= LAST_PERIOD)?;
    let year = match period / 100 {
        year @ ..70 => 2000 + year,
        year @ ..100 => 1900 + year,
        year => year,
    };
    Some(year * 12 + period % 100 - 1)
}

fn period_add(call: &Call) -> Result<ArrayRef> {
    let (periods, counts) = (call.integers(0)?, call.integers(1)?);
    Ok(integer_array(periods.iter().zip(&counts).map(|(period, count)| {
        let months = months_in(period)?.checked_add(count?).filter(|months| (0..10_000 * 12).contains(months))?;
        Some(months / 12 * 100 + months % 12 + 1)
    })))
}

fn period_diff(call: &Call) -> Result<ArrayRef> {
    let (ends, starts) = (call.integers(0)?, call.integers(1)?);
    Ok(integer_array(ends.iter().zip(&starts).map(|(end, start)| Some(months_in(end)? - months_in(start)?))))
}

//! Moves times by intervals, and rounds them down to units.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use datafusion::scalar::ScalarValue;
use sqlparser::ast::{Expr, Function};
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::expressions::call;
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, constant_text, time_array};
use crate::functions::entry::Entry;
use crate::functions::syntax::{keyword, take_arguments, take_exactly, text};

pub(super) const SECOND: i64 = 1_000_000;
pub(super) const DAY: i64 = 86_400 * SECOND;
/// Slices are counted from the start of the year 1, which is a Monday.
const ORIGIN_MICROS: i64 = -719_162 * DAY;
const UNITS: &str = "year, quarter, month, week, day, hour, minute, second, millisecond or microsecond";

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("date_add", 2..=3, ColumnType::DATETIME, |call| shift(call, 1)).alias("adddate").doc(
            "t, INTERVAL n unit",
            "A later DATETIME. A bare number means days",
            "date_add('2024-01-31', INTERVAL 1 MONTH)",
        ),
        Builtin::new("date_sub", 2..=3, ColumnType::DATETIME, |call| shift(call, -1)).alias("subdate").doc(
            "t, INTERVAL n unit",
            "An earlier DATETIME",
            "date_sub('2024-03-01', 1)",
        ),
        Entry::rewritten(&["timestampadd"], timestampadd).doc(
            "unit, n, t",
            "`t` plus `n` units",
            "timestampadd(HOUR, 36, '2024-03-01')",
        ),
        for_each_unit("add", shift_by_name).doc("t, n", "`t` plus `n` of that unit", "weeks_add('2024-03-01', 2)"),
        for_each_unit("sub", shift_by_name).doc("t, n", "`t` minus `n` of that unit", "years_sub('2024-02-29', 1)"),
        Entry::rewritten(&["add_months"], |_, call| shift_by_name("months_add", call)).doc(
            "t, n",
            "`months_add`",
            "add_months('2024-03-31', -1)",
        ),
        Builtin::typed("date_trunc", 2..=2, truncated_type, date_trunc).doc(
            "unit, t",
            "The start of the unit, which may also come second. Weeks start on Monday",
            "date_trunc('week', '2024-03-07')",
        ),
        Builtin::new("time_slice", 2..=3, ColumnType::DATETIME, time_slice).doc(
            "t, INTERVAL n unit [, FLOOR or CEIL]",
            "The start or end of the slice that holds `t`, counted from the year 1",
            "time_slice('2024-03-05 10:23:30', INTERVAL 5 MINUTE)",
        ),
        Entry::rewritten(&["date_slice"], date_slice).doc(
            "t, INTERVAL n unit [, FLOOR or CEIL]",
            "`time_slice` as a DATE",
            "date_slice('2024-03-05', INTERVAL 6 MONTH, CEIL)",
        ),
    ]
}

/// A family such as `years_add`, `quarters_add` and so on.
pub(super) fn for_each_unit(suffix: &str, rewrite: fn(&str, Function) -> Result<Expr>) -> Entry {
    let units = UNITS.split([',', ' ']).filter(|word| Step::of_unit(word).is_some());
    Entry { names: units.map(|unit| format!("{unit}s_{suffix}")).collect(), ..Entry::rewritten(&[], rewrite) }
}

fn shift_by_name(name: &str, mut function: Function) -> Result<Expr> {
    let [time, count] = take_exactly(name, &mut function)?;
    let (unit, direction) = name.split_once('_').unwrap_or_default();
    Ok(call(&format!("date_{direction}"), vec![time, count, text(unit)]))
}

fn timestampadd(name: &str, mut function: Function) -> Result<Expr> {
    let [unit, count, time] = take_exactly(name, &mut function)?;
    Ok(call("date_add", vec![time, count, keyword(unit)]))
}

fn date_slice(name: &str, mut function: Function) -> Result<Expr> {
    let arguments = take_arguments(name, &mut function)?.into_iter().enumerate();
    let arguments = arguments.map(|(index, argument)| if index == 2 { keyword(argument) } else { argument });
    Ok(call("date", vec![call("time_slice", arguments.collect())]))
}

/// A length of time. Months vary in length, so they are counted apart.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub months: i64,
    pub micros: i64,
}

impl Step {
    const ONE_DAY: Self = Self { months: 0, micros: DAY };

    pub fn of_unit(unit: &str) -> Option<Self> {
        let (months, micros) = match unit.to_ascii_lowercase().trim_end_matches('s') {
            "year" => (12, 0),
            "quarter" => (3, 0),
            "month" => (1, 0),
            "week" => (0, 7 * DAY),
            "day" => (0, DAY),
            "hour" => (0, 3_600 * SECOND),
            "minute" => (0, 60 * SECOND),
            "second" => (0, SECOND),
            "millisecond" => (0, 1_000),
            "microsecond" => (0, 1),
            _ => return None,
        };
        Some(Self { months, micros })
    }

    pub fn of_constant(unit: Option<&ScalarValue>) -> Result<Self> {
        constant_text(unit).and_then(Self::of_unit).ok_or_else(|| Error::invalid(format!("the unit must be {UNITS}")))
    }

    fn of_interval(interval: IntervalMonthDayNano) -> Option<Self> {
        let micros = i64::from(interval.days).checked_mul(DAY)?.checked_add(interval.nanoseconds / 1_000)?;
        Some(Self { months: interval.months.into(), micros })
    }

    fn times(self, count: i64) -> Option<Self> {
        Some(Self { months: self.months.checked_mul(count)?, micros: self.micros.checked_mul(count)? })
    }

    pub fn after(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        let months = Months::new(self.months.unsigned_abs().try_into().ok()?);
        let time = if self.months < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) }?;
        time.checked_add_signed(TimeDelta::microseconds(self.micros))
    }

    /// The start of the slice that holds `time`. The step is a positive count of one unit.
    pub fn floor(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
        if self.months == 0 {
            let micros = time.and_utc().timestamp_micros();
            let start = micros.checked_sub((micros - ORIGIN_MICROS).checked_rem_euclid(self.micros)?)?;
            return Some(DateTime::from_timestamp_micros(start)?.naive_utc());
        }
        let months = i64::from(time.year() - 1) * 12 + i64::from(time.month0());
        let start = months - months.rem_euclid(self.months);
        let year = (start.div_euclid(12) + 1).try_into().ok()?;
        Some(NaiveDate::from_ymd_opt(year, start.rem_euclid(12) as u32 + 1, 1)?.and_time(NaiveTime::MIN))
    }
}

/// The call's second argument, which is an interval or a count of `unit`.
fn steps(call: &Call, unit: Step) -> Result<Vec<Option<Step>>> {
    if !matches!(call.args[1].data_type(), DataType::Interval(_)) {
        return Ok(call.integers(1)?.iter().map(|count| unit.times(count?)).collect());
    }
    let intervals =
        call.args[1].cast_to(&DataType::Interval(IntervalUnit::MonthDayNano), None)?.into_array(call.rows)?;
    Ok(intervals
        .as_primitive::<IntervalMonthDayNanoType>()
        .iter()
        .map(|interval| Step::of_interval(interval?))
        .collect())
}

/// `date_add(d, INTERVAL n HOUR)` arrives as `date_add(d, n, 'HOUR')`, so that `n` can be any expression.
fn shift(call: &Call, direction: i64) -> Result<ArrayRef> {
    let unit = call.constants().get(2).map_or(Ok(Step::ONE_DAY), |unit| Step::of_constant(*unit))?;
    let steps = steps(call, unit)?;
    Ok(time_array(call.times(0)?.into_iter().zip(steps).map(|(time, step)| step?.times(direction)?.after(time?))))
}

/// The unit, and the index of the other argument. StarRocks puts the unit first and Doris last.
fn truncation(constants: &[Option<&ScalarValue>]) -> Result<(Step, usize)> {
    let found = (0..2).find_map(|index| Some((Step::of_unit(constant_text(constants[index])?)?, 1 - index)));
    found.ok_or_else(|| Error::invalid(format!("one argument must be a constant unit: {UNITS}")))
}

fn truncated_type(types: &[DataType], constants: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    let (_, time) = truncation(constants)?;
    Ok(if types[time] == DataType::Date32 { ColumnType::Date } else { ColumnType::DATETIME })
}

fn date_trunc(call: &Call) -> Result<ArrayRef> {
    let (unit, time) = truncation(&call.constants())?;
    Ok(time_array(call.times(time)?.into_iter().map(|time| unit.floor(time?))))
}

fn time_slice(call: &Call) -> Result<ArrayRef> {
    let constants = call.constants();
    let step = match constants[1] {
        Some(ScalarValue::IntervalMonthDayNano(Some(interval))) => Step::of_interval(*interval),
        _ => None,
    };
    let step = step.filter(|step| matches!((step.months, step.micros), (1.., 0) | (0, 1..)));
    let step = step.ok_or_else(|| Error::invalid("the slice must be a positive constant such as INTERVAL 5 MINUTE"))?;
    let slices_on = match constants.get(2).map_or(Some("floor"), |boundary| constant_text(*boundary)) {
        Some(boundary) if boundary.eq_ignore_ascii_case("floor") => 0,
        Some(boundary) if boundary.eq_ignore_ascii_case("ceil") => 1,
        _ => return Err(Error::invalid("the boundary must be FLOOR or CEIL")),
    };
    Ok(time_array(call.times(0)?.into_iter().map(|time| step.times(slices_on)?.after(step.floor(time?)?))))
}

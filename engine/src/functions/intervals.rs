//! Moves times by intervals, and rounds them down to units.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit};
use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType;

use super::builtin::Builtin;
use super::call::{Call, constant_text, time_array};
use crate::error::{Error, Result};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// Slices are counted from the start of the year 1, which is a Monday.
const ORIGIN_MICROS: i64 = -719_162 * DAY;
const UNITS: &str = "year, quarter, month, week, day, hour, minute, second, millisecond or microsecond";

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::new("date_add", 2..=3, ColumnType::DATETIME, |call| shift(call, 1)).alias("adddate"),
        Builtin::new("date_sub", 2..=3, ColumnType::DATETIME, |call| shift(call, -1)).alias("subdate"),
        Builtin::typed("date_trunc", 2..=2, truncated_type, date_trunc),
        Builtin::new("time_slice", 2..=3, ColumnType::DATETIME, time_slice),
    ]
}

/// A length of time. Months vary in length, so they are counted apart.
#[derive(Clone, Copy)]
pub(super) struct Step {
    months: i64,
    micros: i64,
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

    fn of_interval(interval: IntervalMonthDayNano) -> Option<Self> {
        let micros = i64::from(interval.days).checked_mul(DAY)?.checked_add(interval.nanoseconds / 1_000)?;
        Some(Self { months: interval.months.into(), micros })
    }

    fn times(self, count: i64) -> Option<Self> {
        Some(Self { months: self.months.checked_mul(count)?, micros: self.micros.checked_mul(count)? })
    }

    fn after(self, time: NaiveDateTime) -> Option<NaiveDateTime> {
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
    let unit = match call.constants().get(2) {
        None => Some(Step::ONE_DAY),
        Some(unit) => constant_text(*unit).and_then(Step::of_unit),
    };
    let steps = steps(call, unit.ok_or_else(|| Error::invalid(format!("the unit must be {UNITS}")))?)?;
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

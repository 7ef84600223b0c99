//! The periods of time that generated partitions cover, and their names.

use chrono::{DateTime, Datelike, Months, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use wharf_catalog::{Bounds, ColumnType, PartitionSpec, Scalar, TimeUnit};

use crate::error::{Error, Result};

const MICROSECONDS_PER_DAY: i128 = 86_400_000_000;

const UNITS: [(TimeUnit, &str); 5] = [
    (TimeUnit::Hour, "hour"),
    (TimeUnit::Day, "day"),
    (TimeUnit::Week, "week"),
    (TimeUnit::Month, "month"),
    (TimeUnit::Year, "year"),
];

pub(crate) fn unit_named(name: &str) -> Result<TimeUnit> {
    let found = UNITS.iter().find(|(_, known)| known.eq_ignore_ascii_case(name.trim()));
    found.map(|(unit, _)| *unit).ok_or_else(|| {
        Error::unsupported(format!("The time unit '{name}' is not supported; use hour, day, week, month or year"))
    })
}

pub(crate) fn unit_name(unit: TimeUnit) -> &'static str {
    UNITS.iter().find(|(known, _)| *known == unit).map_or("", |(_, name)| name)
}

/// The start of the period of `step` units that holds `time`. Periods count from 0001-01-01, a Monday.
pub(crate) fn floor(time: NaiveDateTime, unit: TimeUnit, step: u32) -> Option<NaiveDateTime> {
    let origin = NaiveDate::from_ymd_opt(1, 1, 1)?.and_time(NaiveTime::MIN);
    let seconds = time.and_utc().timestamp() - origin.and_utc().timestamp();
    let units = match unit {
        TimeUnit::Hour => seconds.div_euclid(3600),
        TimeUnit::Day => seconds.div_euclid(86_400),
        TimeUnit::Week => seconds.div_euclid(7 * 86_400),
        TimeUnit::Month => i64::from(time.year() - 1) * 12 + i64::from(time.month0()),
        TimeUnit::Year => i64::from(time.year() - 1),
    };
    advance(origin, unit, units - units.rem_euclid(step.into()))
}

pub(crate) fn advance(time: NaiveDateTime, unit: TimeUnit, count: i64) -> Option<NaiveDateTime> {
    let add_months = |count: i64| {
        let months = Months::new(count.unsigned_abs().try_into().ok()?);
        if count < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) }
    };
    match unit {
        TimeUnit::Hour => time.checked_add_signed(TimeDelta::try_hours(count)?),
        TimeUnit::Day => time.checked_add_signed(TimeDelta::try_days(count)?),
        TimeUnit::Week => time.checked_add_signed(TimeDelta::try_weeks(count)?),
        TimeUnit::Month => add_months(count),
        TimeUnit::Year => add_months(count.checked_mul(12)?),
    }
}

/// The partition from `start` up to `end`, named as StarRocks names it: `p20240305`, `p2024_10`, `p202403`.
pub(crate) fn partition(
    prefix: &str,
    (start, end): (NaiveDateTime, NaiveDateTime),
    unit: TimeUnit,
    column_type: &ColumnType,
) -> PartitionSpec {
    let pattern = match unit {
        TimeUnit::Hour => "%Y%m%d%H",
        TimeUnit::Day => "%Y%m%d",
        TimeUnit::Week => "%G_%V",
        TimeUnit::Month => "%Y%m",
        TimeUnit::Year => "%Y",
    };
    let bound = |time| vec![to_scalar(time, column_type)];
    PartitionSpec {
        name: format!("{prefix}{}", start.format(pattern)),
        bounds: Bounds::Range { lower: bound(start), upper: bound(end) },
    }
}

/// The automatic partition that holds a value of a DATE or DATETIME column.
pub(crate) fn period_holding(
    value: &Scalar,
    unit: TimeUnit,
    step: u32,
    column_type: &ColumnType,
) -> Option<PartitionSpec> {
    let start = floor(to_time(value, column_type)?, unit, step)?;
    Some(partition("p", (start, advance(start, unit, step.into())?), unit, column_type))
}

/// A time past the last day that a column can hold is `Max`.
pub(crate) fn to_scalar(time: NaiveDateTime, column_type: &ColumnType) -> Scalar {
    let microseconds = i128::from(time.and_utc().timestamp_micros());
    match column_type {
        _ if time.year() > 9999 => Scalar::Max,
        ColumnType::Date => Scalar::Int(microseconds.div_euclid(MICROSECONDS_PER_DAY)),
        _ => Scalar::Int(microseconds),
    }
}

pub(crate) fn to_time(value: &Scalar, column_type: &ColumnType) -> Option<NaiveDateTime> {
    let &Scalar::Int(number) = value else { return None };
    let microseconds = if *column_type == ColumnType::Date { number * MICROSECONDS_PER_DAY } else { number };
    Some(DateTime::from_timestamp_micros(microseconds.try_into().ok()?)?.naive_utc())
}

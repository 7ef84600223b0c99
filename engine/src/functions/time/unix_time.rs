//! Seconds since 1970, to and from the wall-clock time of the session's or the job's zone.

use std::iter::repeat_n;

use arrow::array::ArrayRef;
use chrono::{DateTime, NaiveDateTime};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType::{self, BigInt};

use super::dates::{format_times, read_times, read_type};
use super::intervals::Step;
use crate::error::{Error, Result};
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, constant_text, integer_array, time_array};
use crate::functions::entry::Entry;
use crate::functions::parsed::Parsed;
use crate::zone::Zone;

/// The last second that is in the year 9999 in every zone.
const MAX_SECONDS: i64 = 253_402_243_199;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("from_unixtime", 1..=2, ColumnType::String, from_unixtime).doc(
            "seconds [, format]",
            "The time as text. NULL before 1970 or after 9999",
            "from_unixtime(1700000000)",
        ),
        Builtin::new("from_unixtime_ms", 1..=1, ColumnType::String, |call| {
            Ok(time_array(wall_clocks(call, 0, 1_000)?.into_iter()))
        })
        .doc("milliseconds", "The same, to the second", "from_unixtime_ms(1700000000999)"),
        Builtin::typed("unix_timestamp", 0..=2, |types, args| read_type(types, args).and(Ok(BigInt)), unix_timestamp)
            .reading_clock()
            .doc(
                "[t [, format]]",
                "Whole seconds since 1970, or 0 for an earlier time",
                "unix_timestamp('2024-03-05')",
            ),
        Builtin::typed("alignment_timestamp", 2..=2, |_, args| alignment(args[0]).and(Ok(BigInt)), align).doc(
            "unit, seconds",
            "Rounds down to the `year`, `month`, `day` or `hour`",
            "alignment_timestamp('day', 1700000000)",
        ),
        Builtin::new("convert_tz", 3..=3, ColumnType::DATETIME, convert_tz).doc(
            "t, from, to",
            "What clocks in one zone show when those in another show `t`. NULL for an unknown zone",
            "convert_tz('2024-07-01 12:00', 'Europe/Paris', '+08:00')",
        ),
    ]
}

fn convert_tz(call: &Call) -> Result<ArrayRef> {
    let zones = |index| Parsed::argument(call, index, |name| Ok(name.parse::<Zone>().ok()));
    let (mut from, mut to) = (zones(1)?, zones(2)?);
    Ok(time_array(call.times(0)?.into_iter().enumerate().map(|(row, time)| {
        let instant = from.at(row)?.as_ref()?.instant(time?)?;
        Some(to.at(row)?.as_ref()?.wall_clock(instant))
    })))
}

fn wall_clocks(call: &Call, index: usize, ticks_per_second: i64) -> Result<Vec<Option<NaiveDateTime>>> {
    let wall_clock = |ticks: Option<i64>| {
        let seconds =
            Some(ticks?.div_euclid(ticks_per_second)).filter(|seconds| (0..=MAX_SECONDS).contains(seconds))?;
        Some(call.zone.wall_clock(DateTime::from_timestamp(seconds, 0)?))
    };
    Ok(call.integers(index)?.iter().map(wall_clock).collect())
}

/// A time before 1970 gives 0, as in MySQL.
fn seconds(call: &Call, times: impl IntoIterator<Item = Option<NaiveDateTime>>) -> ArrayRef {
    integer_array(times.into_iter().map(|time| Some(call.zone.instant(time?)?.timestamp().max(0))))
}

fn from_unixtime(call: &Call) -> Result<ArrayRef> {
    let times = wall_clocks(call, 0, 1)?;
    if call.args.len() == 1 { Ok(time_array(times.into_iter())) } else { format_times(call, &times) }
}

fn unix_timestamp(call: &Call) -> Result<ArrayRef> {
    Ok(match call.args.len() {
        0 => integer_array(repeat_n(Some(call.now.timestamp()), call.rows)),
        1 => seconds(call, call.times(0)?),
        _ => seconds(call, read_times(call)?),
    })
}

fn alignment(unit: Option<&ScalarValue>) -> Result<Step> {
    let is_allowed = |unit: &&str| ["year", "month", "day", "hour"].iter().any(|name| name.eq_ignore_ascii_case(unit));
    let step = constant_text(unit).filter(is_allowed).and_then(Step::of_unit);
    step.ok_or_else(|| Error::invalid("the unit must be 'year', 'month', 'day' or 'hour'"))
}

fn align(call: &Call) -> Result<ArrayRef> {
    let step = alignment(call.constants()[0])?;
    Ok(seconds(call, wall_clocks(call, 1, 1)?.into_iter().map(|time| step.floor(time?))))
}

//! Dates and timestamps, as the writer's own clock and calendar showed them.

use chrono::{DateTime, NaiveDate};
use orc_rust::proto::stream::Kind;

use super::integers::{Integers, Sign};
use super::schema::Column;
use super::stripe::Stripe;
use crate::error::{Error, Result};
use crate::formats::calendar::gregorian_day;
use crate::zone::Zone;

const DAY_SECONDS: i64 = 86_400;
/// 2015-01-01, from which ORC counts seconds.
const ORC_EPOCH_SECONDS: i64 = 1_420_070_400;
/// 1900-01-01. Before it, Java puts every zone on today's standard time.
const JAVA_ZONES_START_SECONDS: i64 = -2_208_988_800;

/// How a file's writer reckoned time.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    /// Whether days before October 1582 were named by the Julian calendar.
    pub julian: bool,
    pub from_java: bool,
}

impl Clock {
    /// The day that has, in the Gregorian calendar, the name that the writer knew `day` by.
    pub fn gregorian_day(self, day: i64) -> i64 {
        if self.julian { gregorian_day(day) } else { day }
    }
}

pub(super) struct Timestamps {
    seconds: Integers,
    nanoseconds: Integers,
    reckoning: Reckoning,
}

struct Reckoning {
    clock: Clock,
    /// `None` for UTC.
    zone: Option<Zone>,
    /// The instant at which the zone's clocks showed ORC's epoch.
    epoch_seconds: i64,
    standard_offset_seconds: i64,
}

impl Timestamps {
    /// Instants come out in UTC, and other timestamps as they read on the writer's clock.
    pub fn new(column: &Column, stripe: &Stripe, are_instants: bool) -> Result<Self> {
        let zone = if are_instants { None } else { writer_zone(stripe.writer_zone())? };
        let offset_in = |month| {
            let midnight = NaiveDate::from_ymd_opt(2015, month, 1)?.and_hms_opt(0, 0, 0)?;
            Some((midnight.and_utc() - zone.as_ref()?.instant(midnight)?).num_seconds())
        };
        let (january, july) = (offset_in(1).unwrap_or(0), offset_in(7).unwrap_or(0));
        Ok(Self {
            seconds: stripe.integers(column, Kind::Data, Sign::Signed)?,
            nanoseconds: stripe.integers(column, Kind::Secondary, Sign::Unsigned)?,
            reckoning: Reckoning {
                clock: stripe.clock,
                zone,
                epoch_seconds: ORC_EPOCH_SECONDS - january,
                standard_offset_seconds: january.min(july),
            },
        })
    }

    /// Microseconds, with finer digits dropped.
    pub fn next(&mut self, count: usize) -> Result<Vec<i64>> {
        let stored = self.seconds.next(count)?.iter().zip(self.nanoseconds.next(count)?);
        let values = stored.map(|(&seconds, &nanoseconds)| self.reckoning.microseconds(seconds, nanoseconds));
        values.collect::<Option<_>>().ok_or_else(|| super::damaged("a timestamp is out of range"))
    }
}

impl Reckoning {
    fn microseconds(&self, stored_seconds: i64, stored_nanoseconds: i64) -> Option<i64> {
        // The low three bits count trailing zeros. Arrow's writer stores negative fractions too.
        let nanoseconds = match stored_nanoseconds & 7 {
            0 => stored_nanoseconds >> 3,
            zeros => (stored_nanoseconds >> 3).checked_mul(10i64.pow(zeros as u32 + 1))?,
        };
        let mut instant = stored_seconds.checked_add(self.epoch_seconds)?;
        // Writers round milliseconds before 1970 up to the next second.
        if instant < 0 && nanoseconds > 999_999 {
            instant = instant.checked_sub(1)?;
        }
        let seconds = match &self.zone {
            None => instant,
            Some(_) if self.clock.from_java && instant < JAVA_ZONES_START_SECONDS => {
                instant.checked_add(self.standard_offset_seconds)?
            }
            // The bound keeps the shifted time within what chrono can represent.
            Some(_) if instant.unsigned_abs() > 1 << 42 => return None,
            Some(zone) => zone.wall_clock(DateTime::from_timestamp(instant, 0)?).and_utc().timestamp(),
        };
        let day = seconds.div_euclid(DAY_SECONDS);
        let seconds = seconds.checked_add((self.clock.gregorian_day(day) - day) * DAY_SECONDS)?;
        seconds.checked_mul(1_000_000)?.checked_add(nanoseconds.div_euclid(1000))
    }
}

fn writer_zone(name: &str) -> Result<Option<Zone>> {
    if matches!(name, "" | "UTC" | "GMT" | "Etc/UTC") {
        return Ok(None);
    }
    // Java spells a fixed offset as GMT+08:00.
    let offset = name.strip_prefix("GMT").filter(|rest| rest.starts_with(['+', '-']));
    let unknown = |_| Error::unreadable(format!("its timestamps were written in the unknown time zone '{name}'"));
    offset.unwrap_or(name).parse().map(Some).map_err(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HIVE: Clock = Clock { julian: true, from_java: true };

    fn shown(reckoning: &Reckoning, instant: i64) -> String {
        let microseconds = reckoning.microseconds(instant - reckoning.epoch_seconds, 0).unwrap();
        DateTime::from_timestamp_micros(microseconds).unwrap().naive_utc().to_string()
    }

    #[test]
    fn julian_days_keep_their_names() {
        let name = |day| NaiveDate::from_epoch_days(HIVE.gregorian_day(day) as i32).unwrap().to_string();
        assert_eq!([-719_164, -141_428, -141_427].map(name), ["0001-01-01", "1582-10-04", "1582-10-15"]);
    }

    #[test]
    fn a_java_writers_wall_clock_is_restored() {
        let offset = 8 * 3600;
        for name in ["GMT+08:00", "Asia/Shanghai"] {
            let zone = writer_zone(name).unwrap();
            let epoch_seconds = ORC_EPOCH_SECONDS - offset;
            let reckoning = Reckoning { clock: HIVE, zone, epoch_seconds, standard_offset_seconds: offset };
            assert_eq!(shown(&reckoning, 0), "1970-01-01 08:00:00");
            assert_eq!(shown(&reckoning, -719_164 * DAY_SECONDS - offset), "0001-01-01 00:00:00");
        }
        assert!(writer_zone("Mars/Olympus").unwrap_err().to_string().contains("Mars/Olympus"));
    }
}

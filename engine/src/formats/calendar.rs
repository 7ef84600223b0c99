//! Java's old date classes name the days before October 1582 by the Julian calendar. Arrow and SQL
//! use the Gregorian one throughout.

/// 1582-10-15, the first day of the Gregorian calendar.
const GREGORIAN_START_DAY: i64 = -141_427;
/// 0000-03-01 in the Julian calendar.
const JULIAN_ORIGIN_DAY: i64 = -719_470;
const JULIAN_CENTURY_DAYS: i64 = 36_525;

/// The day that has, in the Gregorian calendar, the name that such a writer knew `day` by.
pub(super) fn gregorian_day(day: i64) -> i64 {
    if day >= GREGORIAN_START_DAY {
        return day;
    }
    // The calendars agree in the third century, and drift by three days in every four.
    let century = (day - JULIAN_ORIGIN_DAY).div_euclid(JULIAN_CENTURY_DAYS);
    day + 2 - (century - century.div_euclid(4))
}

//! Functions of dates and times. A result outside the years 0 to 9999 is NULL.

pub(super) mod calendar;
pub(super) mod clock;
pub(super) mod dates;
pub(super) mod differences;
mod format;
pub(super) mod intervals;
mod parse;
pub(super) mod unix_time;

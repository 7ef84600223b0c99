//! The one conversion table. Every file format, INSERT and CAST turn values into a column's type
//! here, so no two paths disagree about a value.
//!
//! Converting never fails on a value. One that does not fit becomes NULL, one that fits in part
//! is cut, and [`Converted`] marks both so that a load can count them:
//!
//! ```text
//! into INT    "7"    "1.5"      "abc"    NULL
//! values       7      1         NULL     NULL
//! marked       -      truncated nulled   -
//! ```
//!
//! Length and precision are a later step, [`out_of_bounds`], which runs after a load's WHERE
//! clause and which lax mode cannot turn into NULLs.

mod bounds;
mod cells;
mod convert;
mod dictionaries;
mod literal;
mod literal_text;
mod nested;
mod number_text;
mod numbers;
mod scalar_text;
mod strings;
mod temporal;
#[cfg(test)]
mod tests;
mod text;
mod time_text;
mod types;

pub(crate) use bounds::out_of_bounds;
pub(crate) use cells::Converted;
pub(crate) use convert::{convert, convert_keeping_dictionaries};
pub(crate) use dictionaries::{expanded, loose_batch};
pub(crate) use literal_text::literal_writer;
pub use text::TextFormatter;
pub(crate) use text::text_at;
pub(crate) use time_text::is_whole_datetime;
pub(crate) use types::{arrow_type, column_type};

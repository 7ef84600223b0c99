//! How many whole units lie between two times.

use arrow::array::ArrayRef;
use chrono::{Datelike, NaiveDateTime};
use sqlparser::ast::{Expr, Function};
use wharf_catalog::ColumnType::{BigInt, Int};

use super::intervals::{Step, for_each_unit};
use crate::error::Result;
use crate::expressions::call;
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, integer_array};
use crate::functions::entry::Entry;
use crate::functions::syntax::{keyword, take_exactly, text};

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("datediff", 2..=2, Int, datediff).doc(
            "a, b",
            "`a` minus `b` in calendar days",
            "datediff('2024-03-01', '2024-02-28 23:59')",
        ),
        Builtin::typed("date_diff", 3..=3, |_, args| Step::of_constant(args[0]).and(Ok(BigInt)), date_diff).doc(
            "unit, a, b",
            "`a` minus `b` in whole units",
            "date_diff('day', '2024-03-01', '2024-02-28 23:59')",
        ),
        Entry::rewritten(&["timestampdiff"], timestampdiff).doc(
            "unit, a, b",
            "`b` minus `a` in whole units",
            "timestampdiff(YEAR, '2000-03-06', '2024-03-05')",
        ),
        for_each_unit("diff", diff_by_name).doc(
            "a, b",
            "`a` minus `b` in whole units",
            "hours_diff('2024-03-02', '2024-03-01 00:30')",
        ),
    ]
}

fn timestampdiff(name: &str, mut function: Function) -> Result<Expr> {
    let [unit, start, end] = take_exactly(name, &mut function)?;
    Ok(call("date_diff", vec![keyword(unit), end, start]))
}

fn diff_by_name(name: &str, mut function: Function) -> Result<Expr> {
    let [end, start] = take_exactly(name, &mut function)?;
    Ok(call("date_diff", vec![text(name.trim_end_matches("_diff")), end, start]))
}

fn datediff(call: &Call) -> Result<ArrayRef> {
    let pairs = call.times(0)?.into_iter().zip(call.times(1)?);
    Ok(integer_array(pairs.map(|(end, start)| Some((end?.date() - start?.date()).num_days()))))
}

fn date_diff(call: &Call) -> Result<ArrayRef> {
    let unit = Step::of_constant(call.constants()[0])?;
    Ok(integer_array(call.times(1)?.into_iter().zip(call.times(2)?).map(|(end, start)| match unit.months {
        0 => Some((end? - start?).num_microseconds()? / unit.micros),
        months => Some(whole_months(start?, end?) / months),
    })))
}

/// A month has passed once the same day and time come round.
fn whole_months(start: NaiveDateTime, end: NaiveDateTime) -> i64 {
    if end < start {
        return -whole_months(end, start);
    }
    let month = |time: NaiveDateTime| i64::from(time.year()) * 12 + i64::from(time.month());
    month(end) - month(start) - i64::from((end.day(), end.time()) < (start.day(), start.time()))
}

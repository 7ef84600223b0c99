//! Functions that make an array out of the elements of others.

use std::collections::HashSet;
use std::iter::{once, repeat_n};
use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType::{self, Boolean};

use super::lambda::{self, LambdaUse};
use super::lists::{Lists, array_of, comparable, element_of, gather, list_type, select};
use crate::error::{Error, Result};
use crate::functions::builtin::{Builtin, MANY};
use crate::functions::call::{Call, count, integer_in};
use crate::functions::entry::Entry;
use crate::functions::typing::{common_type, known_type};

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::typed("array_append", 2..=2, appended_type, append).doc(
            "array, x",
            "Adds an element at the end",
            "array_append([1, 2], NULL)",
        ),
        Builtin::typed("array_concat", 1..=MANY, merged_type, concat).doc(
            "array, ...",
            "Joins arrays",
            "array_concat([1], [], [2.5])",
        ),
        Builtin::typed("array_repeat", 2..=2, |types, _| known_type(&types[0]).map(array_of), repeat).doc(
            "x, count",
            "`x` over and over",
            "array_repeat('a', 2)",
        ),
        Builtin::typed("array_slice", 2..=3, same_type, slice).doc(
            "array, start [, count]",
            "A part. A negative start counts from the end",
            "array_slice([1, 2, 3, 4], 2, 2)",
        ),
        Builtin::typed("array_flatten", 1..=1, |types, _| list_type(&element_of(&types[0])?), flatten).doc(
            "arrays",
            "Joins the arrays that an array holds",
            "array_flatten([[1, 2], NULL, [3]])",
        ),
        Builtin::typed("array_remove", 2..=2, appended_type, remove).doc(
            "array, x",
            "Drops the elements that equal `x`",
            "array_remove([1, NULL, 2], NULL)",
        ),
        Builtin::typed("array_distinct", 1..=1, same_type, intersect).doc(
            "array",
            "Keeps the first of equal elements",
            "array_distinct([2, 1, 2])",
        ),
        Builtin::typed("array_intersect", 1..=MANY, merged_type, intersect).doc(
            "array, ...",
            "The distinct elements that all the arrays have",
            "array_intersect([1, 2, 3], [3, 2])",
        ),
        Builtin::typed("array_sort", 1..=1, same_type, |call| sort_by(call, 0)).doc(
            "array",
            "Sorts upwards, with NULLs first",
            "array_sort([2, NULL, 1])",
        ),
        Builtin::typed("array_sortby", 2..=2, same_type, |call| sort_by(call, 1))
            .doc(
                "lambda, array",
                "Sorts by a key. `(array, keys)` takes the keys ready made",
                "array_sortby(s -> length(s), ['bb', 'c'])",
            )
            .taking_lambda(LambdaUse::Beside),
        Builtin::typed("array_filter", 2..=2, same_type, filter)
            .doc(
                "lambda, array",
                "Keeps the elements that pass. `(array, booleans)` also works",
                "array_filter(x -> x > 1, [1, 2, 3])",
            )
            .taking_lambda(LambdaUse::Beside),
        Builtin::typed("array_map", 1..=1, same_type, |call| call.array(0, &call.result_type))
            .alias("transform")
            .doc(
                "lambda, array, ...",
                "The lambda's value at each position",
                "array_map((x, y) -> x + y, [1, 2], [10, 20])",
            )
            .taking_lambda(LambdaUse::Alone)
            .rewriting(lambda::require),
    ]
}

fn same_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    list_type(&types[0])
}

fn appended_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    common_type(&[element_of(&types[0])?, types[1].clone()]).map(array_of)
}

fn merged_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    common_type(&types.iter().map(element_of).collect::<Result<Vec<_>>>()?).map(array_of)
}

fn all_lists(call: &Call) -> Result<Vec<Lists>> {
    (0..call.args.len()).map(|index| call.result_lists(index)).collect()
}

/// Each row's elements in all the arrays, unless one of them is NULL.
pub(super) fn ranges(lists: &[Lists], row: usize) -> Option<Vec<Range<usize>>> {
    lists.iter().map(|lists| lists.range(row)).collect()
}

pub(super) fn check_lengths(rows: usize, lists: &[&Lists]) -> Result<()> {
    for row in 0..rows {
        let mut lengths = lists.iter().filter_map(|lists| Some(lists.range(row)?.len()));
        if let Some(first) = lengths.next()
            && let Some(other) = lengths.find(|length| *length != first)
        {
            return Err(Error::invalid(format!(
                "the arrays must be equally long, but have {first} and {other} elements"
            )));
        }
    }
    Ok(())
}

fn append(call: &Call) -> Result<ArrayRef> {
    let (lists, added) = (call.result_lists(0)?, call.array(1, call.result_element())?);
    gather(call.rows, &[&lists.values, &added], |row| {
        Some(lists.range(row)?.map(|place| (0, place)).chain(once((1, row))))
    })
}

fn concat(call: &Call) -> Result<ArrayRef> {
    let lists = all_lists(call)?;
    let sources: Vec<_> = lists.iter().map(|lists| lists.values.as_ref()).collect();
    gather(call.rows, &sources, |row| {
        Some(
            ranges(&lists, row)?
                .into_iter()
                .enumerate()
                .flat_map(|(source, range)| range.map(move |place| (source, place))),
        )
    })
}

fn repeat(call: &Call) -> Result<ArrayRef> {
    let (values, counts) = (call.array(0, call.result_element())?, call.integers(1)?);
    select(call.rows, &values, |row| Some(repeat_n(row, count(integer_in(&counts, row)?))))
}

pub(in crate::functions) fn reverse(call: &Call) -> Result<ArrayRef> {
    let lists = call.own_lists(0)?;
    select(call.rows, &lists.values, |row| Some(lists.range(row)?.rev()))
}

fn slice(call: &Call) -> Result<ArrayRef> {
    let (lists, starts, lengths) = (call.own_lists(0)?, call.integers(1)?, call.integers_or(2, i64::MAX)?);
    select(call.rows, &lists.values, |row| {
        let range = lists.range(row)?;
        let skipped = match integer_in(&starts, row)? {
            start @ 1.. => count(start - 1),
            from_end => range.len().checked_sub(count(from_end.saturating_neg())).unwrap_or(usize::MAX),
        };
        Some(range.skip(skipped).take(count(integer_in(&lengths, row)?)))
    })
}

fn flatten(call: &Call) -> Result<ArrayRef> {
    let outer = call.lists(0, &call.result_type)?;
    let inner = outer.values.as_list::<i32>();
    let places = |list: usize| inner.offsets()[list] as usize..inner.offsets()[list + 1] as usize;
    select(call.rows, inner.values(), |row| {
        Some(outer.range(row)?.filter(|list| inner.is_valid(*list)).flat_map(places))
    })
}

fn remove(call: &Call) -> Result<ArrayRef> {
    let lists = call.result_lists(0)?;
    let (keys, unwanted) = (&comparable(&lists.values)?, &comparable(&call.array(1, call.result_element())?)?);
    select(call.rows, &lists.values, |row| {
        Some(lists.range(row)?.filter(move |place| keys.row(*place) != unwanted.row(row)))
    })
}

fn intersect(call: &Call) -> Result<ArrayRef> {
    let lists = all_lists(call)?;
    let keys = &lists.iter().map(|lists| comparable(&lists.values)).collect::<Result<Vec<_>>>()?;
    select(call.rows, &lists[0].values, |row| {
        let ranges = ranges(&lists, row)?;
        let set = |(range, index): (&Range<usize>, usize)| {
            range.clone().map(|place| keys[index].row(place)).collect::<HashSet<_>>()
        };
        let mut shared = ranges.iter().zip(0..).map(set).reduce(|shared, next| &shared & &next)?;
        Some(ranges[0].clone().filter(move |place| shared.remove(&keys[0].row(*place))))
    })
}

/// Without keys, an array stays as it is.
fn sort_by(call: &Call, key_index: usize) -> Result<ArrayRef> {
    let (lists, key_lists) = (call.own_lists(0)?, call.own_lists(key_index)?);
    check_lengths(call.rows, &[&lists, &key_lists])?;
    let keys = comparable(&key_lists.values)?;
    select(call.rows, &lists.values, |row| {
        let range = lists.range(row)?;
        let mut places: Vec<_> = range.clone().collect();
        if let Some(key_range) = key_lists.range(row) {
            places.sort_by_key(|place| keys.row(key_range.start + (place - range.start)));
        }
        Some(places)
    })
}

/// The places whose verdict, at the same position of another array, is true.
pub(super) fn passing(range: Range<usize>, verdicts: &Lists, row: usize) -> impl Iterator<Item = usize> {
    let truths = verdicts.values.as_boolean();
    let pairs = range.zip(verdicts.range(row).unwrap_or_default());
    pairs.filter(move |(_, verdict)| truths.is_valid(*verdict) && truths.value(*verdict)).map(|(place, _)| place)
}

fn filter(call: &Call) -> Result<ArrayRef> {
    let (lists, verdicts) = (call.own_lists(0)?, call.lists(1, &Boolean)?);
    select(call.rows, &lists.values, |row| Some(passing(lists.range(row)?, &verdicts, row)))
}

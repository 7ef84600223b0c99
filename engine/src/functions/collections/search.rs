//! Functions that look into an array and give one value.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use arrow::row::Row;
use wharf_catalog::ColumnType::{self, Boolean, Int, String as Text};

use super::lambda::LambdaUse;
use super::lists::{Lists, comparable, element_of, element_type, entry_types};
use crate::error::Result;
use crate::functions::bounds::{Budget, MAX_BATCH_BYTES, build_text, weight};
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, boolean_array, count, integer_array, integer_in, text_in};
use crate::functions::entry::Entry;
use crate::functions::typing::{Comparison, comparison_type};
use crate::values::arrow_type;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("cardinality", 1..=1, Int, cardinality).alias("array_length").alias("map_size").doc(
            "collection",
            "How many elements an array has, or entries a map",
            "array_length([[1, 2], NULL])",
        ),
        Builtin::typed("element_at", 2..=2, |types, _| looked_up_type(&types[0]), element_at).doc(
            "collection, key",
            "The element at a position, or a map's value for a key",
            "element_at([5, 6], 2)",
        ),
        Builtin::new("array_contains", 2..=2, Boolean, |call| {
            Ok(boolean_array(positions(call)?.into_iter().map(|at| Some(at? > 0))))
        })
        .doc("array, x", "Whether an element equals `x`", "array_contains([1, NULL], NULL)"),
        Builtin::new("array_position", 2..=2, Int, |call| Ok(integer_array(positions(call)?.into_iter()))).doc(
            "array, x",
            "Where `x` first occurs, or 0",
            "array_position(['a', 'b'], 'b')",
        ),
        Builtin::new("array_contains_all", 2..=2, Boolean, |call| {
            relate(call, |left, right| set(right).is_subset(&set(left)))
        })
        .doc("a, b", "Whether `a` has every element of `b`", "array_contains_all([1, 2, 3], [3, 1])"),
        Builtin::new("arrays_overlap", 2..=2, Boolean, |call| {
            relate(call, |left, right| !set(left).is_disjoint(&set(right)))
        })
        .doc("a, b", "Whether they share an element", "arrays_overlap([1, 2], [2, 3])"),
        Builtin::new("any_match", 1..=1, Boolean, |call| decided_by(call, true))
            .doc("[lambda,] array, ...", "The OR of the values", "any_match(x -> x > 2, [1, 3])")
            .taking_lambda(LambdaUse::Alone),
        Builtin::new("all_match", 1..=1, Boolean, |call| decided_by(call, false))
            .doc("[lambda,] array, ...", "The AND of the values", "all_match(x -> x > 2, [3, NULL])")
            .taking_lambda(LambdaUse::Alone),
        Builtin::typed(
            "array_min",
            1..=1,
            |types, _| element_type(&types[0]),
            |call| extreme(call, |next, best| next < best),
        )
        .doc("array", "The least element that is not NULL", "array_min([2, NULL, 1])"),
        Builtin::typed(
            "array_max",
            1..=1,
            |types, _| element_type(&types[0]),
            |call| extreme(call, |next, best| next > best),
        )
        .doc("array", "The greatest", "array_max(['b', 'a'])"),
        Builtin::new("array_join", 2..=3, Text, array_join).doc(
            "array, separator [, null_text]",
            "Joins the elements, without NULLs unless they are given a text",
            "array_join([1, NULL, 3], '-')",
        ),
        Builtin::new("join_group", 2..=2, Text, join_group).unlisted(),
    ]
}

pub(super) fn is_map(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Map(..))
}

fn cardinality(call: &Call) -> Result<ArrayRef> {
    let lists =
        if is_map(&call.args[0].data_type()) { call.own_entries(0).map(|[keys, _]| keys)? } else { call.own_lists(0)? };
    Ok(integer_array((0..call.rows).map(|row| Some(lists.range(row)?.len() as i64))))
}

/// One element for each row.
fn pick_one(call: &Call, lists: &Lists, pick: impl FnMut(usize) -> Option<usize>) -> Result<ArrayRef> {
    let places: UInt64Array = (0..call.rows).map(pick).map(|place| Some(place? as u64)).collect();
    let mut budget = Budget::default();
    places.iter().flatten().try_for_each(|place| budget.spend(weight(&lists.values, place as usize)))?;
    Ok(take(&lists.values, &places, None)?)
}

fn looked_up_type(collection: &DataType) -> Result<ColumnType> {
    if is_map(collection) { Ok(entry_types(collection)?.1) } else { element_type(collection) }
}

fn element_at(call: &Call) -> Result<ArrayRef> {
    if !is_map(&call.args[0].data_type()) {
        let (lists, positions) = (call.own_lists(0)?, call.integers(1)?);
        return pick_one(call, &lists, |row| {
            lists.range(row)?.nth(count(integer_in(&positions, row)?).checked_sub(1)?)
        });
    }
    let (key, value) = entry_types(&call.args[0].data_type())?;
    let compared = comparison_type(&[arrow_type(&key), call.args[1].data_type()], Comparison::Equality)?;
    let wanted = comparable(&call.array(1, &compared)?)?;
    let [keys, values] = call.entries(0, (compared, value))?;
    let known = comparable(&keys.values)?;
    pick_one(call, &values, |row| keys.range(row)?.rfind(|place| known.row(*place) == wanted.row(row)))
}

fn positions(call: &Call) -> Result<Vec<Option<i64>>> {
    let compared =
        comparison_type(&[element_of(&call.args[0].data_type())?, call.args[1].data_type()], Comparison::Equality)?;
    let lists = call.lists(0, &compared)?;
    let (elements, wanted) = (comparable(&lists.values)?, comparable(&call.array(1, &compared)?)?);
    let position = |row| {
        Some(lists.range(row)?.position(|place| elements.row(place) == wanted.row(row)).map_or(0, |at| at as i64 + 1))
    };
    Ok((0..call.rows).map(position).collect())
}

fn relate(call: &Call, relation: fn(&[Row], &[Row]) -> bool) -> Result<ArrayRef> {
    let elements = call.types().iter().map(element_of).collect::<Result<Vec<_>>>()?;
    let compared = comparison_type(&elements, Comparison::Equality)?;
    let (left, right) = (call.lists(0, &compared)?, call.lists(1, &compared)?);
    let (left_keys, right_keys) = (comparable(&left.values)?, comparable(&right.values)?);
    let (left_keys, right_keys): (Vec<_>, Vec<_>) = (left_keys.iter().collect(), right_keys.iter().collect());
    Ok(boolean_array(
        (0..call.rows).map(|row| Some(relation(&left_keys[left.range(row)?], &right_keys[right.range(row)?]))),
    ))
}

fn set<'a>(elements: &'a [Row]) -> HashSet<&'a [u8]> {
    elements.iter().map(AsRef::as_ref).collect()
}

/// One `decisive` element settles the answer. Failing that, one NULL makes it unknown.
fn decided_by(call: &Call, decisive: bool) -> Result<ArrayRef> {
    let lists = call.lists(0, &Boolean)?;
    let truths: Vec<_> = lists.values.as_boolean().iter().collect();
    Ok(boolean_array((0..call.rows).map(|row| {
        let truths = &truths[lists.range(row)?];
        if truths.contains(&Some(decisive)) { Some(decisive) } else { (!truths.contains(&None)).then_some(!decisive) }
    })))
}

fn extreme(call: &Call, beats: fn(&[u8], &[u8]) -> bool) -> Result<ArrayRef> {
    let lists = call.own_lists(0)?;
    let keys = comparable(&lists.values)?;
    pick_one(call, &lists, |row| {
        let present = lists.range(row)?.filter(|place| lists.values.is_valid(*place));
        present.reduce(|best, next| if beats(keys.row(next).as_ref(), keys.row(best).as_ref()) { next } else { best })
    })
}

fn array_join(call: &Call) -> Result<ArrayRef> {
    let (lists, separators) = (call.lists(0, &Text)?, call.text(1)?);
    let null_texts = (call.args.len() > 2).then(|| call.text(2)).transpose()?;
    call.build_text(|row, out| {
        let null_text = null_texts.as_ref().map_or(Some(None), |texts| text_in(texts, row).map(Some))?;
        let parts = lists.range(row)?.filter_map(|place| text_in(lists.values.as_string_view(), place).or(null_text));
        out.join(parts, text_in(&separators, row)?)
    })
}

/// The last step of `group_concat`, which gives NULL for no values and never cuts its result short.
fn join_group(call: &Call) -> Result<ArrayRef> {
    let (lists, separators) = (call.lists(0, &Text)?, call.text(1)?);
    build_text(call.rows, MAX_BATCH_BYTES, |row, out| {
        let mut parts = lists.range(row)?.filter_map(|place| text_in(lists.values.as_string_view(), place)).peekable();
        parts.peek()?;
        out.join(parts, text_in(&separators, row)?)
    })
}

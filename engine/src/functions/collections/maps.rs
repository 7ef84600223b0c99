//! Functions of maps and structs. A map has no NULL key, and of a repeated key the last counts.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MapArray, StringViewArray, StructArray};
use arrow::datatypes::DataType;
use datafusion::functions::core;
use datafusion::scalar::ScalarValue;
use sqlparser::ast::{self, Expr, Function};
use wharf_catalog::ColumnType::{self, Boolean, String as Text};

use super::arrays::{check_lengths, passing};
use super::lambda::{self, LambdaUse};
use super::lists::{Lists, array_of, comparable, element_type, entry_types, gather, lists_from, select, text_lists};
use crate::error::{Error, Result};
use crate::expressions::call;
use crate::functions::builtin::{Builtin, MANY};
use crate::functions::call::{Call, text_in};
use crate::functions::entry::Entry;
use crate::functions::syntax::take_arguments;
use crate::functions::text::search::parts;
use crate::functions::typing::{common_type, known_type};
use crate::values::arrow_type;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Entry::rewritten(&["map"], map_of_pairs).doc(
            "[key, value, ...]",
            "A map, as `map{key: value, ...}` is",
            "map('a', 1, 'b', 2)",
        ),
        Builtin::typed(
            "map_from_arrays",
            2..=2,
            |types, _| Ok(map_of(element_type(&types[0])?, element_type(&types[1])?)),
            |call| paired(call, &call.own_lists(0)?, &call.own_lists(1)?),
        )
        .doc("keys, values", "A map from two arrays", "map_from_arrays([1, 2], ['a', 'b'])"),
        Builtin::typed("map_from_entries", 1..=1, |types, _| type_from_entries(&types[0]), from_entries).doc(
            "pairs",
            "A map from an array of structs with two fields",
            "map_from_entries([row(1, 'a'), row(2, 'b')])",
        ),
        Builtin::new("str_to_map", 1..=3, map_of(Text, Text), str_to_map).doc(
            "s [, between_pairs [, within_pair]]",
            "A map from text, split at `,` and `:` by default",
            "str_to_map('a:1,b')",
        ),
        Builtin::typed("map_keys", 1..=1, |types, _| Ok(array_of(entry_types(&types[0])?.0)), |call| side(call, 0))
            .doc("map", "The keys", "map_keys(map{'a': 1, 'b': 2})"),
        Builtin::typed("map_values", 1..=1, |types, _| Ok(array_of(entry_types(&types[0])?.1)), |call| side(call, 1))
            .doc("map", "The values", "map_values(map{'a': 1, 'b': 2})"),
        Builtin::typed("map_concat", 1..=MANY, merged_type, concat).doc(
            "map, ...",
            "Merges maps, and skips those that are NULL",
            "map_concat(map{1: 'a'}, map{1: 'b', 2: 'c'})",
        ),
        Builtin::typed("map_filter", 2..=2, |types, _| merged_type(&types[..1], &[]), filter)
            .doc("lambda, map", "Keeps the entries that pass", "map_filter((k, v) -> v > 1, map{'a': 1, 'b': 2})")
            .taking_lambda(LambdaUse::Beside),
        Builtin::typed(
            "transform_keys",
            2..=2,
            |types, _| Ok(map_of(element_type(&types[1])?, entry_types(&types[0])?.1)),
            |call| paired(call, &call.own_lists(1)?, &call.own_entries(0)?[1]),
        )
        .doc("lambda, map", "Gives each entry a new key", "transform_keys((k, v) -> upper(k), map{'a': 1})")
        .taking_lambda(LambdaUse::Beside)
        .rewriting(lambda::require),
        Builtin::typed(
            "transform_values",
            2..=2,
            |types, _| Ok(map_of(entry_types(&types[0])?.0, element_type(&types[1])?)),
            |call| paired(call, &call.own_entries(0)?[0], &call.own_lists(1)?),
        )
        .doc("lambda, map", "Gives each entry a new value", "transform_values((k, v) -> v * 2, map{'a': 1})")
        .taking_lambda(LambdaUse::Beside)
        .rewriting(lambda::require),
        Builtin::typed("row", 1..=MANY, row_type, row).alias("struct").doc(
            "x, ...",
            "A struct with the fields `col1`, `col2` and so on",
            "row(1, 'a')",
        ),
        Entry::scalar(core::named_struct()).doc(
            "name, x, ...",
            "A struct with named fields",
            "named_struct('id', 1, 'name', 'a')",
        ),
    ]
}

fn map_of(key: ColumnType, value: ColumnType) -> ColumnType {
    ColumnType::Map(Box::new(key), Box::new(value))
}

fn map_of_pairs(name: &str, mut function: Function) -> Result<Expr> {
    let mut sides = [Vec::new(), Vec::new()];
    take_arguments(name, &mut function)?
        .into_iter()
        .enumerate()
        .for_each(|(index, argument)| sides[index % 2].push(argument));
    if sides[0].len() != sides[1].len() {
        return Err(Error::invalid("map takes a value for each key"));
    }
    Ok(call("map_from_arrays", sides.map(|elem| Expr::Array(ast::Array { elem, named: false })).into()))
}

/// The call's result, from two arrays of the same shape.
fn build(call: &Call, keys: &ArrayRef, values: &ArrayRef) -> Result<ArrayRef> {
    let (keys, values) = (keys.as_list::<i32>(), values.as_list::<i32>());
    let comparable = comparable(keys.values())?;
    let kept = |row: usize| {
        let mut seen = HashSet::new();
        let places = keys.is_valid(row).then(|| keys.offsets()[row] as usize..keys.offsets()[row + 1] as usize)?;
        let last_of_each =
            places.rev().filter(|place| keys.values().is_valid(*place) && seen.insert(comparable.row(*place)));
        Some(last_of_each.collect::<Vec<_>>().into_iter().rev())
    };
    let (_, offsets, keys, nulls) = select(call.rows, keys.values(), kept)?.as_list::<i32>().clone().into_parts();
    let values = select(call.rows, values.values(), kept)?.as_list::<i32>().values().clone();
    if let DataType::Map(entries, _) = arrow_type(&call.result_type)
        && let DataType::Struct(fields) = entries.data_type()
    {
        let pairs = StructArray::try_new(fields.clone(), vec![keys, values], None)?;
        return Ok(Arc::new(MapArray::try_new(entries.clone(), offsets, pairs, nulls, false)?));
    }
    Err(Error::internal("the result is not a map"))
}

fn paired(call: &Call, keys: &Lists, values: &Lists) -> Result<ArrayRef> {
    check_lengths(call.rows, &[keys, values])?;
    let aligned =
        |own: &Lists, other: &Lists| select(call.rows, &own.values, |row| other.range(row).and(own.range(row)));
    build(call, &aligned(keys, values)?, &aligned(values, keys)?)
}

fn type_from_entries(pairs: &DataType) -> Result<ColumnType> {
    if let ColumnType::Struct(fields) = element_type(pairs)?
        && let [(_, key), (_, value)] = fields.as_slice()
    {
        return Ok(map_of(key.clone(), value.clone()));
    }
    Err(Error::invalid("expected an array of structs with two fields"))
}

fn from_entries(call: &Call) -> Result<ArrayRef> {
    let lists = call.own_lists(0)?;
    let pairs = lists.values.as_struct();
    let present = |row| Some(lists.range(row)?.filter(|place| pairs.is_valid(*place)));
    build(call, &select(call.rows, pairs.column(0), present)?, &select(call.rows, pairs.column(1), present)?)
}

fn str_to_map(call: &Call) -> Result<ArrayRef> {
    let (text, betweens, withins) = (call.text(0)?, call.text_or(1, ",")?, call.text_or(2, ":")?);
    let pairs = |row| {
        let within = text_in(&withins, row)?;
        let split = move |pair| str::split_once(pair, within).map_or((pair, None), |(key, value)| (key, Some(value)));
        Some(parts(text_in(&text, row)?, text_in(&betweens, row)?).map(split))
    };
    let keys = text_lists(call.rows, |row| Some(pairs(row)?.map(|(key, _)| key).collect()))?;
    let lengths: Vec<_> = keys.as_list::<i32>().iter().map(|keys| Some(keys?.len())).collect();
    let values = (0..call.rows).filter(|row| keys.is_valid(*row)).filter_map(pairs).flatten().map(|(_, value)| value);
    build(call, &keys, &lists_from(&lengths, Arc::new(values.collect::<StringViewArray>()))?)
}

fn side(call: &Call, side: usize) -> Result<ArrayRef> {
    let lists = &call.own_entries(0)?[side];
    select(call.rows, &lists.values, |row| lists.range(row))
}

fn merged_entry_types(maps: &[DataType]) -> Result<(ColumnType, ColumnType)> {
    let entries = maps.iter().filter(|map| !map.is_null()).map(entry_types).collect::<Result<Vec<_>>>()?;
    let (keys, values): (Vec<_>, Vec<_>) =
        entries.iter().map(|(key, value)| (arrow_type(key), arrow_type(value))).unzip();
    Ok((common_type(&keys)?, common_type(&values)?))
}

fn merged_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    merged_entry_types(types).map(|(key, value)| map_of(key, value))
}

fn concat(call: &Call) -> Result<ArrayRef> {
    let types = merged_entry_types(&call.types())?;
    let maps = (0..call.args.len()).map(|index| call.entries(index, types.clone())).collect::<Result<Vec<_>>>()?;
    let joined = |side: usize| {
        let sources: Vec<_> = maps.iter().map(|map| map[side].values.as_ref()).collect();
        gather(call.rows, &sources, |row| {
            let mut ranges = maps
                .iter()
                .enumerate()
                .filter_map(move |(source, map)| Some((source, map[side].range(row)?)))
                .peekable();
            ranges.peek()?;
            Some(ranges.flat_map(|(source, range)| range.map(move |place| (source, place))))
        })
    };
    build(call, &joined(0)?, &joined(1)?)
}

fn filter(call: &Call) -> Result<ArrayRef> {
    let ([keys, values], verdicts) = (call.own_entries(0)?, call.lists(1, &Boolean)?);
    let kept = |side: &Lists| select(call.rows, &side.values, |row| Some(passing(side.range(row)?, &verdicts, row)));
    build(call, &kept(&keys)?, &kept(&values)?)
}

pub(in crate::functions) fn row_type(types: &[DataType], _: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    let field = |(data_type, number): (&DataType, usize)| Ok((format!("col{number}"), known_type(data_type)?));
    Ok(ColumnType::Struct(types.iter().zip(1..).map(field).collect::<Result<_>>()?))
}

pub(in crate::functions) fn row(call: &Call) -> Result<ArrayRef> {
    let DataType::Struct(fields) = arrow_type(&call.result_type) else {
        return Err(Error::internal("the result is not a struct"));
    };
    let columns = fields.iter().enumerate().map(|(index, field)| call.array(index, &known_type(field.data_type())?));
    Ok(Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_>>()?, None)?))
}

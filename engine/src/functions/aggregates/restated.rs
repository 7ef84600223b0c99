//! Aggregates that are other aggregates in disguise.

use std::mem::take;

use arrow::array::ArrayRef;
use arrow::compute::{is_null, nullif};
use sqlparser::ast::{
    AccessExpr, BinaryOperator, DuplicateTreatment, Expr, Function, FunctionArgumentClause, OrderByExpr,
    OrderByOptions, Value,
};

use crate::error::{Error, Result};
use crate::expressions::call;
use crate::functions::builtin::Builtin;
use crate::functions::call::Call;
use crate::functions::collections::maps::{row, row_type};
use crate::functions::syntax::{list_mut, number, restated, take_arguments, take_exactly, text, wrong_count};

pub(super) fn count_if(name: &str, mut function: Function) -> Result<Expr> {
    let [condition] = take_exactly(name, &mut function)?;
    Ok(restated(function, "count", vec![call("if", vec![condition, number("1"), Expr::value(Value::Null)])]))
}

pub(super) fn distinct(aggregate: &str, name: &str, mut function: Function) -> Result<Expr> {
    let arguments = take_exactly::<1>(name, &mut function)?;
    if let Some(list) = list_mut(&mut function) {
        list.duplicate_treatment = Some(DuplicateTreatment::Distinct);
    }
    Ok(restated(function, aggregate, arguments.into()))
}

pub(super) fn median(name: &str, mut function: Function) -> Result<Expr> {
    let [value] = take_exactly(name, &mut function)?;
    Ok(restated(function, "percentile_cont", vec![value, number("0.5")]))
}

/// For an aggregate that reads its arguments as numbers, and would pass over DISTINCT without a word.
pub(super) fn of_all_numbers(name: &str, mut function: Function) -> Result<Expr> {
    if list_mut(&mut function).is_some_and(|list| list.duplicate_treatment == Some(DuplicateTreatment::Distinct)) {
        return Err(Error::unsupported(format!("DISTINCT is not supported in {name}")));
    }
    let numbers = take_arguments(name, &mut function)?.into_iter().map(|argument| call("as_number", vec![argument]));
    Ok(restated(function, name, numbers.collect()))
}

/// A row whose key is NULL does not count.
pub(super) fn extreme_by(name: &str, mut function: Function) -> Result<Expr> {
    let [value, key] = take_exactly(name, &mut function)?;
    let extreme = name.trim_end_matches("_by");
    if function.over.is_some() {
        // The faster way below needs an ORDER BY inside the call, which a window cannot have.
        let root = Box::new(restated(function, extreme, vec![call("keyed", vec![key, value])]));
        return Ok(Expr::CompoundFieldAccess { root, access_chain: vec![AccessExpr::Dot(text("col2"))] });
    }
    let has_key = Box::new(Expr::IsNotNull(Box::new(key.clone())));
    function.filter = Some(match function.filter.take() {
        Some(filter) => Box::new(Expr::BinaryOp { left: filter, op: BinaryOperator::And, right: has_key }),
        None => has_key,
    });
    let options = OrderByOptions { asc: Some(extreme == "min"), nulls_first: None };
    if let Some(list) = list_mut(&mut function) {
        // In brackets, a constant is not taken for a position.
        let order = OrderByExpr { expr: Expr::Nested(Box::new(key)), options, with_fill: None };
        list.clauses.push(FunctionArgumentClause::OrderBy(vec![order]));
    }
    Ok(restated(function, "first_value", vec![value]))
}

/// `row(key, value)`, or NULL if the key is.
pub(super) fn keyed() -> Builtin {
    fn kernel(call: &Call) -> Result<ArrayRef> {
        Ok(nullif(&row(call)?, &is_null(&call.args[0].to_array(call.rows)?)?)?)
    }
    Builtin::typed("keyed", 2..=2, row_type, kernel)
}

pub(super) fn array_agg(name: &str, mut function: Function) -> Result<Expr> {
    let arguments = take_exactly::<1>(name, &mut function)?;
    collect(function, arguments.into())
}

pub(super) fn array_unique_agg(name: &str, function: Function) -> Result<Expr> {
    Ok(call("array_distinct", vec![call("array_flatten", vec![array_agg(name, function)?])]))
}

pub(super) fn map_agg(name: &str, mut function: Function) -> Result<Expr> {
    if list_mut(&mut function).is_some_and(|list| list.duplicate_treatment.is_some()) {
        return Err(Error::unsupported(format!("DISTINCT is not supported in {name}")));
    }
    // One array of pairs, since two arrays might list the rows in different orders.
    let pair = call("row", take_exactly::<2>(name, &mut function)?.into());
    Ok(call("map_from_entries", vec![restated(function, "array_agg", vec![pair])]))
}

pub(super) fn group_concat(name: &str, mut function: Function) -> Result<Expr> {
    let arguments = take_arguments(name, &mut function)?;
    let Some(list) = list_mut(&mut function).filter(|_| !arguments.is_empty()) else {
        return Err(wrong_count(name, "at least 1", 0));
    };
    let mut separator = text(",");
    for clause in take(&mut list.clauses) {
        match clause {
            FunctionArgumentClause::Separator(given) => separator = Expr::Value(given),
            other => list.clauses.push(other),
        }
    }
    Ok(call("join_group", vec![collect(function, arguments)?, separator]))
}

/// An array of each row's one argument, or of its several arguments joined.
fn collect(mut function: Function, mut arguments: Vec<Expr>) -> Result<Expr> {
    let mut dedupes_later = false;
    if let Some(list) = list_mut(&mut function) {
        for clause in &mut list.clauses {
            let FunctionArgumentClause::OrderBy(keys) = clause else { continue };
            keys.iter_mut().try_for_each(|key| resolve_position(&mut key.expr, &arguments))?;
            // DataFusion sorts distinct values only by themselves.
            if !matches!((keys.as_slice(), arguments.as_slice()), ([key], [value]) if key.expr == *value) {
                dedupes_later = list.duplicate_treatment.take() == Some(DuplicateTreatment::Distinct);
            }
        }
    }
    if arguments.len() > 1 {
        arguments = vec![call("concat", arguments)];
    }
    let collected = restated(function, "array_agg", arguments);
    Ok(if dedupes_later { call("array_distinct", vec![collected]) } else { collected })
}

/// In an aggregate's ORDER BY, a number is the position of an argument.
fn resolve_position(key: &mut Expr, arguments: &[Expr]) -> Result<()> {
    if let Expr::Value(constant) = key
        && let Value::Number(digits, _) = &constant.value
    {
        let argument = digits.parse::<usize>().ok().and_then(|position| arguments.get(position.checked_sub(1)?));
        *key = argument
            .cloned()
            .ok_or_else(|| Error::invalid(format!("ORDER BY {digits} names no argument of the aggregate")))?;
    }
    Ok(())
}

//! Restates the calls that DataFusion cannot plan as they are written.

use std::mem::replace;

use sqlparser::ast::{
    BinaryOperator, DateTimeField, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, TrimWhereField, Value,
};

use super::collections::lambda;
use super::json;
use super::registry::{Takes, find};
use crate::error::{Error, Result};
use crate::expressions::call;

/// Rewrites one expression and none of its children. Call it on every expression, children first.
pub(crate) fn rewrite_call(expr: &mut Expr) -> Result<()> {
    json::quoting::unquote_operands(expr);
    match expr {
        Expr::BinaryOp { left, op: op @ (BinaryOperator::Arrow | BinaryOperator::LongArrow), right } => {
            *expr = arrow(take(left), op, take(right))?;
        }
        Expr::Extract { field, expr: time, .. } => *expr = call(part_function(field)?, vec![take(time)]),
        Expr::Trim { expr: text, trim_where, trim_what: Some(part), .. } => {
            let name = match trim_where {
                Some(TrimWhereField::Leading) => "ltrim_string",
                Some(TrimWhereField::Trailing) => "rtrim_string",
                Some(TrimWhereField::Both) | None => "trim_string",
            };
            *expr = call(name, vec![take(text), take(part)]);
        }
        Expr::Function(function) => {
            let Some(name) = name_of(function) else { return Ok(()) };
            let Some((entry, takes)) = find(&name) else { return Ok(()) };
            if takes != Takes::Rows {
                refuse_aggregate_clauses(&name, function)?;
            }
            if takes == Takes::PlainValues {
                arguments_mut(function).for_each(json::quoting::unquote);
            }
            if entry.lambda.is_some() && arguments_mut(function).any(lambda::complete) {
                *expr = lambda::rewrite(&name, function)?;
            } else if let Some(rewrite) = entry.rewrite
                && let Expr::Function(function) = take(expr)
            {
                *expr = rewrite(&name, function)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// An arrow reads JSON if a string follows it, and otherwise starts a lambda.
fn arrow(left: Expr, op: &BinaryOperator, right: Expr) -> Result<Expr> {
    let is_short = *op == BinaryOperator::Arrow;
    if matches!(&right, Expr::Value(path) if path.value.clone().into_string().is_some()) {
        return Ok(call(if is_short { "json_query" } else { "get_json_string" }, vec![left, right]));
    }
    let started = lambda::start(&left, right).filter(|_| is_short);
    started.ok_or_else(|| Error::syntax(format!("{op} must be followed by a JSON path in quotes")))
}

fn part_function(field: &DateTimeField) -> Result<&'static str> {
    let parts = ["year", "quarter", "month", "week", "day", "hour", "minute", "second", "microsecond"];
    let found = parts.into_iter().find(|part| field.to_string().eq_ignore_ascii_case(part));
    found.ok_or_else(|| Error::unsupported(format!("EXTRACT of {field} is not supported; use {}", parts.join(", "))))
}

/// DataFusion would pass over them without a word.
fn refuse_aggregate_clauses(name: &str, function: &mut Function) -> Result<()> {
    let has_inner =
        list_mut(function).is_some_and(|list| list.duplicate_treatment.is_some() || !list.clauses.is_empty());
    let has_outer = function.over.is_some() || function.filter.is_some() || function.null_treatment.is_some();
    if has_inner || has_outer || !function.within_group.is_empty() {
        return Err(Error::invalid(format!(
            "{name} is not an aggregate, so it takes no clause such as DISTINCT, ORDER BY, FILTER or OVER"
        )));
    }
    Ok(())
}

/// In lower case, unless the name is qualified.
pub(super) fn name_of(function: &Function) -> Option<String> {
    let [name] = function.name.0.as_slice() else { return None };
    Some(name.as_ident()?.value.to_ascii_lowercase())
}

pub(super) fn list_mut(function: &mut Function) -> Option<&mut FunctionArgumentList> {
    if let FunctionArguments::List(list) = &mut function.args { Some(list) } else { None }
}

pub(super) fn arguments_mut(function: &mut Function) -> impl Iterator<Item = &mut Expr> {
    list_mut(function).into_iter().flat_map(|list| &mut list.args).filter_map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    })
}

pub(super) fn take_arguments(name: &str, function: &mut Function) -> Result<Vec<Expr>> {
    let arguments: Vec<_> = arguments_mut(function).map(take).collect();
    if list_mut(function).is_some_and(|list| list.args.len() != arguments.len()) {
        return Err(Error::invalid(format!("{name} takes neither * nor named arguments")));
    }
    Ok(arguments)
}

pub(super) fn take_exactly<const N: usize>(name: &str, function: &mut Function) -> Result<[Expr; N]> {
    let arguments = take_arguments(name, function)?;
    let given = arguments.len();
    arguments.try_into().map_err(|_| wrong_count(name, &N.to_string(), given))
}

pub(super) fn wrong_count(name: &str, expected: &str, given: usize) -> Error {
    Error::invalid(format!("Incorrect parameter count in the call to {name}: it takes {expected}, not {given}"))
}

/// A call of another function, with the same clauses.
pub(super) fn restated(mut function: Function, name: &str, arguments: Vec<Expr>) -> Expr {
    function.name = Ident::new(name).into();
    if let Some(list) = list_mut(&mut function) {
        list.args = arguments.into_iter().map(|expr| FunctionArg::Unnamed(FunctionArgExpr::Expr(expr))).collect();
    }
    Expr::Function(function)
}

/// A bare word such as `DAY` as text, so that it is not taken for a column.
pub(super) fn keyword(argument: Expr) -> Expr {
    match argument {
        Expr::Identifier(word) => text(word.value.trim_start_matches("sql_tsi_")),
        other => other,
    }
}

pub(super) fn text(value: &str) -> Expr {
    Expr::value(Value::SingleQuotedString(value.to_owned()))
}

pub(super) fn number(digits: &str) -> Expr {
    Expr::value(Value::Number(digits.to_owned(), false))
}

pub(super) fn take(expr: &mut Expr) -> Expr {
    replace(expr, Expr::value(Value::Null))
}

//! Comparisons of rows, spelled out value by value: `(a, b) < (1, 2)` is `a < 1 OR (a = 1 AND b < 2)`.
//!
//! DataFusion would compare them as structs, in which NULL equals NULL and nothing is converted.

use std::ops::ControlFlow;

use sqlparser::ast::BinaryOperator::{self, And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or, Spaceship};
use sqlparser::ast::{Expr, UnaryOperator, visit_expressions};

use super::chains::joined;
use crate::error::{Error, Result};

const MAX_VALUES: usize = 64;

/// Call it before the operands of `expr` are rewritten.
pub(super) fn spell_out(expr: &mut Expr) -> Result<()> {
    match &*expr {
        Expr::BinaryOp { left, op: op @ (Eq | NotEq | Spaceship | Lt | LtEq | Gt | GtEq), right }
            if is_row(left) || is_row(right) =>
        {
            *expr = compare(left, op, right)?;
        }
        Expr::InList { expr: row, list, negated } if is_row(row) && !list.is_empty() => {
            let mut matches = list.iter().map(|other| compare(row, &Eq, other)).collect::<Result<Vec<_>>>()?;
            let any = joined(&mut matches, &Or);
            *expr = if *negated { Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(any) } } else { any };
        }
        _ => {}
    }
    Ok(())
}

fn is_row(expr: &Expr) -> bool {
    matches!(expr, Expr::Tuple(_))
}

fn compare(left: &Expr, op: &BinaryOperator, right: &Expr) -> Result<Expr> {
    let (Expr::Tuple(left), Expr::Tuple(right)) = (left, right) else {
        return Err(Error::unsupported("Comparing a row with anything but a row of values is not supported"));
    };
    if left.len() != right.len() || left.len() > MAX_VALUES {
        return Err(Error::invalid(format!("Rows must have the same number of values, and at most {MAX_VALUES}")));
    }
    // Values are copied, so rows within rows would multiply at each level.
    let stop_at_row = |part: &Expr| if is_row(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    if left.iter().chain(right).any(|value| visit_expressions(value, stop_at_row).is_break()) {
        return Err(Error::unsupported("A row within a row is not supported"));
    }
    let pair = |at: usize, op: &BinaryOperator| joined(&mut [left[at].clone(), right[at].clone()], op);
    let pairs = || (0..left.len()).map(|at| pair(at, op)).collect::<Vec<_>>();
    let strictly = match op {
        Lt | LtEq => Lt,
        Gt | GtEq => Gt,
        NotEq => return Ok(joined(&mut pairs(), &Or)),
        _ => return Ok(joined(&mut pairs(), &And)),
    };
    let last = left.len() - 1;
    Ok((0..last).rev().fold(pair(last, op), |later, at| {
        joined(&mut [pair(at, &strictly), joined(&mut [pair(at, &Eq), later], &And)], &Or)
    }))
}

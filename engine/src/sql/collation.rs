//! Character sets and collations. All text is UTF-8 and compares by its bytes, so a binary collation
//! changes nothing, and one that ignores case is a comparison in lower case.

use std::iter::once;

use sqlparser::ast::{BinaryOperator, Expr, ObjectName, OrderBy, OrderByKind, Select, SelectItem};

use crate::error::{Error, Result};
use crate::expressions::{call, take};

/// The name of the type that holds text in a character set.
pub(super) fn type_of_character_set(name: &str) -> Result<&'static str> {
    match name.trim_matches(['`', '\'', '"']).to_ascii_lowercase().as_str() {
        "utf8" | "utf8mb3" | "utf8mb4" => Ok("string"),
        "binary" => Ok("varbinary"),
        other => Err(Error::unsupported(format!("The character set {other} is not supported; use utf8mb4"))),
    }
}

/// Call it before the operands of `expr` are rewritten.
pub(super) fn lower_compared(expr: &mut Expr) {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq, Spaceship};
    let mut operands: Vec<&mut Expr> = match expr {
        Expr::BinaryOp { left, op: Eq | NotEq | Lt | LtEq | Gt | GtEq | Spaceship, right }
        | Expr::Like { expr: left, pattern: right, .. } => vec![left, right],
        Expr::Between { expr, low, high, .. } => vec![expr, low, high],
        Expr::InList { expr, list, .. } => once(&mut **expr).chain(list).collect(),
        _ => return,
    };
    if operands.iter_mut().map(|operand| usize::from(strip_caseless(operand))).sum::<usize>() > 0 {
        operands.into_iter().for_each(lower);
    }
}

pub(super) fn lower_sort_keys(order_by: &mut Option<OrderBy>) {
    if let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order_by {
        for key in keys {
            if strip_caseless(&mut key.expr) {
                lower(&mut key.expr);
            }
        }
    }
}

/// A value that is only shown is the same in every collation.
pub(super) fn strip_shown(select: &mut Select) {
    for item in select.projection.iter_mut().filter(|_| select.distinct.is_none()) {
        if let SelectItem::ExprWithAlias { expr, .. } = item {
            strip_caseless(expr);
        }
    }
}

/// For a COLLATE that none of the above has taken.
pub(super) fn check_binary(collation: &ObjectName) -> Result<()> {
    match ending(collation).as_deref() {
        Some("bin" | "cs") => Ok(()),
        Some("ci") => Err(Error::unsupported(format!(
            "COLLATE {collation} is not supported here, only in a comparison or ORDER BY; use lower()"
        ))),
        _ => Err(Error::unsupported(format!("The collation {collation} is not supported; use utf8mb4_bin"))),
    }
}

/// The last word of a collation of UTF-8, which says how it treats letter case.
fn ending(collation: &ObjectName) -> Option<String> {
    let name = collation.0.last()?.as_ident()?.value.to_ascii_lowercase();
    if name == "binary" {
        return Some("bin".to_owned());
    }
    type_of_character_set(name.split_once('_')?.0).ok()?;
    Some(name.rsplit_once('_')?.1.to_owned())
}

/// Whether there was a COLLATE that ignores case to remove.
fn strip_caseless(operand: &mut Expr) -> bool {
    match operand {
        Expr::Nested(inner) => strip_caseless(inner),
        Expr::Collate { expr, collation } if ending(collation).as_deref() == Some("ci") => {
            *operand = take(expr);
            true
        }
        _ => false,
    }
}

fn lower(operand: &mut Expr) {
    *operand = call("lower", vec![take(operand)]);
}

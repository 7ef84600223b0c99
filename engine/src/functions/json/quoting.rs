//! Where JSON meets plain values. Both are text in a plan, so only the syntax tells them apart: JSON is
//! what a function that makes JSON returns.

use sqlparser::ast::{BinaryOperator, Expr};

use crate::expressions::call;
use crate::functions::syntax::{name_of, take, text};

const MAKERS: &[&str] =
    &["cast_as_json", "json_array", "json_keys", "json_object", "json_query", "parse_json", "to_json"];

fn is_json(expr: &Expr) -> bool {
    match expr {
        Expr::Nested(inner) => is_json(inner),
        Expr::Function(function) => name_of(function).is_some_and(|name| MAKERS.contains(&name.as_str())),
        _ => false,
    }
}

/// A value as JSON, unless it already is.
pub(super) fn quoted(value: Expr) -> Expr {
    if is_json(&value) { value } else { call("to_json", vec![value]) }
}

/// Turns JSON into a plain value: a string loses its quotes, and `null` becomes NULL.
pub(in crate::functions) fn unquote(expr: &mut Expr) {
    if is_json(expr) {
        *expr = call("get_json_string", vec![take(expr), text("$")]);
    }
}

/// So that `j->'name' = 'Ada'` holds and `CAST(j->'name' AS VARCHAR)` has no quotes, as in StarRocks.
pub(in crate::functions) fn unquote_operands(expr: &mut Expr) {
    match expr {
        Expr::BinaryOp { op: BinaryOperator::Arrow | BinaryOperator::LongArrow, .. } => {}
        Expr::BinaryOp { left, right, .. } => {
            unquote(left);
            unquote(right);
        }
        Expr::Cast { expr: operand, data_type, .. } if !data_type.to_string().eq_ignore_ascii_case("json") => {
            unquote(operand)
        }
        Expr::InList { expr: operand, .. }
        | Expr::InSubquery { expr: operand, .. }
        | Expr::Between { expr: operand, .. }
        | Expr::Like { expr: operand, .. }
        | Expr::RLike { expr: operand, .. }
        | Expr::Substring { expr: operand, .. }
        | Expr::Trim { expr: operand, .. }
        | Expr::Extract { expr: operand, .. }
        | Expr::Case { operand: Some(operand), .. } => unquote(operand),
        _ => {}
    }
}

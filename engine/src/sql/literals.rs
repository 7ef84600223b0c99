//! Numbers whose spelling means another type than DataFusion would give them.

use sqlparser::ast::{BinaryOperator, Expr, LimitClause, UnaryOperator, Value, ValueWithSpan};

const MAX_DECIMAL_DIGITS: usize = 38;

/// The name of a number's type, unless it is a BIGINT or a DECIMAL.
pub(super) fn special_type(digits: &str) -> Option<&'static str> {
    if digits.contains(['e', 'E']) {
        Some("double")
    } else if digits.contains('.') {
        (digits.trim_start_matches('0').len() - 1 > MAX_DECIMAL_DIGITS).then_some("double")
    } else if digits.parse::<i64>().is_ok() {
        None
    } else {
        Some(if digits.parse::<i128>().is_ok() { "largeint" } else { "double" })
    }
}

/// Call it before the operands of `expr` are rewritten.
pub(super) fn read_operands(expr: &mut Expr) {
    use BinaryOperator::*;
    match expr {
        // The least value of a type is out of its range without the sign.
        Expr::UnaryOp { op: UnaryOperator::Minus, expr: operand } => {
            if let Some(digits) = digits_of(operand).filter(|digits| is_beyond_bigint(digits)) {
                *expr = number(format!("-{digits}"));
            }
        }
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr: operand } => hex_as_number(operand),
        Expr::BinaryOp {
            left,
            op:
                Plus | Minus | Multiply | Divide | MyIntegerDivide | Modulo | BitwiseAnd | BitwiseOr | BitwiseXor
                | PGBitwiseShiftLeft | PGBitwiseShiftRight,
            right,
        } => [&mut **left, &mut **right].into_iter().for_each(hex_as_number),
        _ => {}
    }
}

/// MySQL's way to skip rows and keep all the rest is `LIMIT 5, 18446744073709551615`.
pub(super) fn drop_boundless_limit(clause: &mut Option<LimitClause>) {
    if let Some(LimitClause::LimitOffset { limit: Some(limit), .. } | LimitClause::OffsetCommaLimit { limit, .. }) =
        clause
        && digits_of(limit).is_some_and(is_beyond_bigint)
    {
        *limit = Expr::value(Value::Null);
    }
}

fn is_beyond_bigint(digits: &str) -> bool {
    digits.bytes().all(|byte| byte.is_ascii_digit()) && digits.parse::<i64>().is_err()
}

/// Anywhere else, `0xFF` is bytes.
fn hex_as_number(operand: &mut Expr) {
    if let Expr::Value(ValueWithSpan { value: Value::HexStringLiteral(digits), .. }) = operand
        && let Ok(value) = u64::from_str_radix(digits, 16)
    {
        *operand = number(value.to_string());
    }
}

fn digits_of(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Value(ValueWithSpan { value: Value::Number(digits, _), .. }) => Some(digits),
        _ => None,
    }
}

fn number(digits: String) -> Expr {
    Expr::value(Value::Number(digits, false))
}

//! Arithmetic and logic. Rewriting an operator a second time changes nothing.
//!
//! An operand whose column does not resolve has no type. It is left for DataFusion to report.

use arrow::datatypes::{DECIMAL128_MAX_SCALE, DataType};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr};
use wharf_catalog::ColumnType;

use super::bits;
use crate::functions::typing::number_type;
use crate::functions::{call, cast_function};
use crate::values::arrow_type;

/// A number is true unless it is zero. Text is read as a BOOLEAN column would read it.
pub(crate) fn as_condition(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    // Asking a long chain of ORs for its type at every link would take quadratic time.
    if matches!(&expr, Expr::BinaryExpr(binary) if binary.op.is_logic_operator()) {
        return Ok(expr);
    }
    match expr.get_type(schema) {
        Ok(DataType::Boolean) | Err(_) => Ok(expr),
        Ok(_) => converted(expr, &ColumnType::Boolean, schema),
    }
}

pub(super) fn converted(expr: Expr, to: &ColumnType, schema: &DFSchema) -> Result<Expr> {
    let from = expr.get_type(schema)?;
    Ok(if from == arrow_type(to) { expr } else { cast_function(to.clone()).call(vec![expr]) })
}

pub(super) fn as_number(expr: Expr) -> Expr {
    call("as_number", vec![expr])
}

/// Any operator but a comparison.
pub(super) fn binary(left: Expr, op: Operator, right: Expr, schema: &DFSchema) -> Result<Expr> {
    Ok(match op {
        Operator::And | Operator::Or => binary_expr(as_condition(left, schema)?, op, as_condition(right, schema)?),
        Operator::Plus | Operator::Minus | Operator::Multiply => arithmetic(left, op, right, schema)?,
        Operator::Divide => call("divide", vec![left, right]),
        Operator::IntegerDivide => call("int_divide", vec![left, right]),
        Operator::Modulo => call("mod", vec![left, right]),
        Operator::BitwiseAnd
        | Operator::BitwiseOr
        | Operator::BitwiseXor
        | Operator::BitwiseShiftLeft
        | Operator::BitwiseShiftRight => bits::operate(left, op, right, schema)?,
        _ => binary_expr(left, op, right),
    })
}

fn arithmetic(left: Expr, op: Operator, right: Expr, schema: &DFSchema) -> Result<Expr> {
    let (Ok(left_type), Ok(right_type)) = (left.get_type(schema), right.get_type(schema)) else {
        return Ok(binary_expr(left, op, right));
    };
    let types = [left_type, right_type];
    match (&types, op) {
        ([DataType::Interval(_), DataType::Interval(_)], _) => return Ok(binary_expr(left, op, right)),
        ([_, DataType::Interval(_)], Operator::Plus) => return Ok(call("date_add", vec![left, right])),
        ([_, DataType::Interval(_)], Operator::Minus) => return Ok(call("date_sub", vec![left, right])),
        ([DataType::Interval(_), _], Operator::Plus) => return Ok(call("date_add", vec![right, left])),
        ([DataType::Interval(_), _] | [_, DataType::Interval(_)], _) => return Ok(binary_expr(left, op, right)),
        _ => {}
    }
    let numbers = [number_type(&types[0])?, number_type(&types[1])?];
    let has_too_many_places = matches!(
        (&types, op),
        ([DataType::Decimal128(_, left), DataType::Decimal128(_, right)], Operator::Multiply)
            if left + right > DECIMAL128_MAX_SCALE
    );
    let operand = |expr: Expr, side: usize| {
        if numbers.contains(&ColumnType::Double) || has_too_many_places {
            converted(expr, &ColumnType::Double, schema)
        } else if types[side].is_decimal() || types[side] == DataType::Int64 {
            Ok(expr)
        } else {
            Ok(as_number(expr))
        }
    };
    Ok(binary_expr(operand(left, 0)?, op, operand(right, 1)?))
}

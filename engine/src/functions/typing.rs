//! The type in which values of different types meet.

use arrow::datatypes::DataType;
use datafusion::logical_expr::binary::type_union_resolution;
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::values::{arrow_type, column_type};

pub(super) const MAX_PRECISION: u8 = 38;

/// Holds every BIGINT, so that long identifiers written as text do not equal their neighbours.
const EXACT_NUMBER: ColumnType = ColumnType::Decimal { precision: MAX_PRECISION, scale: 18 };

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Equality,
    Order,
}

pub(super) fn known_type(data_type: &DataType) -> Result<ColumnType> {
    column_type(data_type).ok_or_else(|| Error::unsupported(format!("values of type {data_type} are not supported")))
}

/// The type that a value has in arithmetic.
pub(crate) fn number_type(data_type: &DataType) -> Result<ColumnType> {
    Ok(match known_type(data_type)? {
        wide @ (ColumnType::LargeInt | ColumnType::Decimal { .. }) => wide,
        whole if whole.is_integer() || whole.is_temporal() || whole == ColumnType::Boolean => ColumnType::BigInt,
        nested if nested.is_nested() => return Err(Error::invalid(format!("cannot use {nested} as a number"))),
        _ => ColumnType::Double,
    })
}

/// The type of a choice among values, as in CASE. Values with nothing else in common become text.
pub(crate) fn common_type(types: &[DataType]) -> Result<ColumnType> {
    fold(types, common_pair)
}

/// The type in which values are compared. Text gives way to numbers, and both give way to dates.
pub(crate) fn comparison_type(types: &[DataType], comparison: Comparison) -> Result<ColumnType> {
    fold(types, |left, right| {
        if left.is_temporal() != right.is_temporal() {
            return Ok(ColumnType::DATETIME);
        }
        let number = match (left.is_text(), right.is_text()) {
            (true, false) if is_number(&right) => right,
            (false, true) if is_number(&left) => left,
            _ => return common_pair(left, right),
        };
        Ok(match number {
            ColumnType::Float | ColumnType::Double => ColumnType::Double,
            _ if comparison == Comparison::Order => ColumnType::Double,
            ColumnType::LargeInt => number,
            _ => wider_number(number, EXACT_NUMBER),
        })
    })
}

fn fold(types: &[DataType], pair: impl Fn(ColumnType, ColumnType) -> Result<ColumnType>) -> Result<ColumnType> {
    let mut known = types.iter().filter(|data_type| !data_type.is_null()).map(known_type);
    let first = known.next().unwrap_or(Ok(ColumnType::Boolean))?;
    known.try_fold(first, |so_far, next| pair(so_far, next?))
}

fn common_pair(left: ColumnType, right: ColumnType) -> Result<ColumnType> {
    Ok(if left == right {
        left
    } else if left.is_nested() || right.is_nested() {
        let union = type_union_resolution(&[arrow_type(&left), arrow_type(&right)]);
        known_type(&union.ok_or_else(|| Error::invalid(format!("{left} and {right} have no common type")))?)?
    } else if is_number(&left) && is_number(&right) {
        wider_number(left, right)
    } else if left.is_temporal() && right.is_temporal() {
        ColumnType::DATETIME
    } else {
        ColumnType::String
    })
}

fn is_number(column_type: &ColumnType) -> bool {
    column_type.is_numeric() || *column_type == ColumnType::Boolean
}

pub(super) fn wider_number(left: ColumnType, right: ColumnType) -> ColumnType {
    let (Some((left_whole, left_scale)), Some((right_whole, right_scale))) = (digits(&left), digits(&right)) else {
        return ColumnType::Double;
    };
    let (whole, scale) = (left_whole.max(right_whole), left_scale.max(right_scale));
    if [&left, &right].iter().any(|side| matches!(side, ColumnType::Decimal { .. })) {
        match whole {
            ..=MAX_PRECISION => ColumnType::Decimal { precision: (whole + scale).min(MAX_PRECISION), scale },
            _ if scale == 0 => ColumnType::LargeInt,
            _ => ColumnType::Double,
        }
    } else if left_whole > right_whole {
        left
    } else {
        right
    }
}

/// The digits of an exact number, before the point and after it.
pub(super) fn digits(column_type: &ColumnType) -> Option<(u8, u8)> {
    Some(match column_type {
        ColumnType::Boolean => (1, 0),
        ColumnType::TinyInt => (3, 0),
        ColumnType::SmallInt => (5, 0),
        ColumnType::Int => (10, 0),
        ColumnType::BigInt => (19, 0),
        ColumnType::LargeInt => (39, 0),
        ColumnType::Decimal { precision, scale } => (precision - scale, *scale),
        _ => return None,
    })
}

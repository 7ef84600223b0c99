//! The three divisions: `/`, `DIV` and `%`. Each gives NULL for a divisor of zero.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowNativeTypeOp, ArrowPrimitiveType, AsArray, Decimal128Array, PrimitiveArray};
use arrow::datatypes::{DataType, Decimal128Type, Decimal256Type, Float64Type, Int64Type, i256};
use wharf_catalog::ColumnType;

use super::builtin::Builtin;
use super::call::Call;
use super::typing::{MAX_PRECISION, digits, number_type, wider_number};
use crate::error::Result;
use crate::values::arrow_type;

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::typed("divide", 2..=2, |types, _| quotient_type(types), divide),
        Builtin::typed("int_divide", 2..=2, |types, _| whole_quotient_type(types), |call| part(call, Part::Quotient)),
        Builtin::typed("mod", 2..=2, |types, _| operand_type(types), |call| part(call, Part::Remainder)),
    ]
}

fn operand_type(types: &[DataType]) -> Result<ColumnType> {
    Ok(wider_number(number_type(&types[0])?, number_type(&types[1])?))
}

fn whole_quotient_type(types: &[DataType]) -> Result<ColumnType> {
    Ok(if operand_type(types)? == ColumnType::LargeInt { ColumnType::LargeInt } else { ColumnType::BigInt })
}

fn quotient_type(types: &[DataType]) -> Result<ColumnType> {
    if !matches!(operand_type(types)?, ColumnType::Decimal { .. }) {
        return Ok(ColumnType::Double);
    }
    let dividend_scale = scale_of(&number_type(&types[0])?);
    Ok(widest_decimal((dividend_scale + 6).min(12).max(dividend_scale)))
}

fn scale_of(exact: &ColumnType) -> u8 {
    digits(exact).map_or(0, |(_, scale)| scale)
}

fn widest_decimal(scale: u8) -> ColumnType {
    ColumnType::Decimal { precision: MAX_PRECISION, scale }
}

fn divide(call: &Call) -> Result<ArrayRef> {
    let ColumnType::Decimal { scale, .. } = call.result_type else {
        return Ok(Arc::new(parts::<Float64Type>(call, &ColumnType::Double, Part::Quotient)?));
    };
    let operand = |index: usize| -> Result<_> {
        let scale = scale_of(&number_type(&call.args[index].data_type())?);
        Ok((call.array(index, &widest_decimal(scale))?.as_primitive::<Decimal128Type>().clone(), scale))
    };
    let ((dividends, dividend_scale), (divisors, divisor_scale)) = (operand(0)?, operand(1)?);
    // One digit more than is kept decides the rounding.
    let shift = i256::from(10).wrapping_pow(u32::from(scale - dividend_scale + divisor_scale) + 1);
    let limit = 10u128.pow(MAX_PRECISION.into());
    let quotients = dividends.iter().zip(&divisors).map(|(dividend, divisor)| {
        let tenths = i256::from_i128(dividend?).checked_mul(shift)?.checked_div(i256::from_i128(divisor?))?;
        let rounded = tenths.checked_add(tenths.signum() * i256::from(5))? / i256::from(10);
        rounded.to_i128().filter(|digits| digits.unsigned_abs() < limit)
    });
    Ok(Arc::new(quotients.collect::<Decimal128Array>().with_data_type(arrow_type(&call.result_type))))
}

#[derive(Clone, Copy)]
enum Part {
    Quotient,
    Remainder,
}

fn part(call: &Call, part: Part) -> Result<ArrayRef> {
    let operands = operand_type(&call.types())?;
    Ok(match operands {
        ColumnType::BigInt => Arc::new(parts::<Int64Type>(call, &operands, part)?),
        ColumnType::LargeInt => {
            Arc::new(parts::<Decimal256Type>(call, &operands, part)?.with_data_type(arrow_type(&operands)))
        }
        ColumnType::Decimal { .. } => {
            // The scale that both operands have cancels out of their quotient.
            let result = if matches!(part, Part::Quotient) { widest_decimal(0) } else { operands.clone() };
            Arc::new(parts::<Decimal128Type>(call, &operands, part)?.with_data_type(arrow_type(&result)))
        }
        _ => Arc::new(parts::<Float64Type>(call, &operands, part)?),
    })
}

fn parts<T: ArrowPrimitiveType>(call: &Call, operands: &ColumnType, part: Part) -> Result<PrimitiveArray<T>> {
    let (dividends, divisors) = (call.array(0, operands)?, call.array(1, operands)?);
    let pairs = dividends.as_primitive::<T>().iter().zip(divisors.as_primitive::<T>());
    let results = pairs.map(|(dividend, divisor)| {
        let (dividend, divisor) = (dividend?, divisor.filter(|divisor| !divisor.is_zero())?);
        match part {
            Part::Quotient => dividend.div_checked(divisor).ok(),
            Part::Remainder => Some(dividend.mod_wrapping(divisor)),
        }
    });
    Ok(results.collect())
}

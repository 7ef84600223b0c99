//! `&`, `|`, `^`, `<<` and `>>`, which work on the 64 bits of a BIGINT.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, Int64Array};
use arrow::compute::binary;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, Expr, Operator, ScalarUDF, Volatility, binary_expr, create_udf};
use wharf_catalog::ColumnType;

use super::operators::converted;

/// Arrow's shifts take the distance modulo 64, and MySQL's shift everything out.
pub(super) static SHIFTS: LazyLock<[ScalarUDF; 2]> =
    LazyLock::new(|| [shift("shift_bits_left", u64::checked_shl), shift("shift_bits_right", u64::checked_shr)]);

pub(super) fn operate(left: Expr, op: Operator, right: Expr, schema: &DFSchema) -> Result<Expr> {
    let (left, right) = (converted(left, &ColumnType::BigInt, schema)?, converted(right, &ColumnType::BigInt, schema)?);
    Ok(match op {
        Operator::BitwiseShiftLeft => SHIFTS[0].call(vec![left, right]),
        Operator::BitwiseShiftRight => SHIFTS[1].call(vec![left, right]),
        _ => binary_expr(left, op, right),
    })
}

fn shift(name: &str, shifted: fn(u64, u32) -> Option<u64>) -> ScalarUDF {
    let kernel = move |args: &[ColumnarValue]| {
        let args = ColumnarValue::values_to_arrays(args)?;
        let [values, distances] = [0, 1].map(|index| args[index].as_primitive::<Int64Type>());
        let results: Int64Array = binary(values, distances, |value, distance| {
            let bits = u32::try_from(distance).ok().and_then(|distance| shifted(value.cast_unsigned(), distance));
            bits.unwrap_or(0).cast_signed()
        })?;
        Ok(ColumnarValue::Array(Arc::new(results)))
    };
    create_udf(name, vec![DataType::Int64; 2], DataType::Int64, Volatility::Immutable, Arc::new(kernel))
}

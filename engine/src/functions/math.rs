//! Functions of numbers. Where no real number is the answer, they give NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal256Array, Float64Array};
use arrow::datatypes::{DataType, Float64Type, i256};
use datafusion::functions::math;
use datafusion::logical_expr::ScalarUDF;
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType::{self, Double, LargeInt};

use super::builtin::Builtin;
use super::call::Call;
use super::typing::{MAX_PRECISION, number_type};
use crate::error::Result;
use crate::values::arrow_type;

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::typed("abs", 1..=1, |types, _| number_type(&types[0]), |call| forward(call, &math::abs())),
        Builtin::typed("floor", 1..=1, |types, _| whole_type(&types[0]), |call| to_whole(call, &math::floor())),
        Builtin::typed("ceil", 1..=1, |types, _| whole_type(&types[0]), |call| to_whole(call, &math::ceil()))
            .alias("ceiling"),
        Builtin::typed("round", 1..=2, rounded_type, |call| forward(call, &math::round())),
        Builtin::typed("truncate", 1..=2, rounded_type, truncate),
        Builtin::new("sign", 1..=1, ColumnType::TinyInt, |call| unary(call, |x| if x == 0.0 { x } else { x.signum() })),
        Builtin::new("sqrt", 1..=1, Double, |call| unary(call, f64::sqrt)),
        Builtin::new("exp", 1..=1, Double, |call| unary(call, f64::exp)),
        Builtin::new("ln", 1..=1, Double, |call| unary(call, f64::ln)),
        Builtin::new("log2", 1..=1, Double, |call| unary(call, f64::log2)),
        Builtin::new("log10", 1..=1, Double, |call| unary(call, f64::log10)),
        Builtin::new("log", 1..=2, Double, log),
        Builtin::new("asin", 1..=1, Double, |call| unary(call, f64::asin)),
        Builtin::new("acos", 1..=1, Double, |call| unary(call, f64::acos)),
        Builtin::new("power", 2..=2, Double, |call| binary(call, f64::powf)).alias("pow"),
        Builtin::new("uuid_numeric", 0..=0, LargeInt, uuid_numeric).volatile(),
    ]
}

fn whole_type(from: &DataType) -> Result<ColumnType> {
    Ok(match number_type(from)? {
        ColumnType::Decimal { precision, scale } if precision - scale > 18 => LargeInt,
        LargeInt => LargeInt,
        _ => ColumnType::BigInt,
    })
}

/// A decimal keeps only the places asked for, if they are a constant, and gains a digit for the carry.
fn rounded_type(types: &[DataType], constants: &[Option<&ScalarValue>]) -> Result<ColumnType> {
    let number = number_type(&types[0])?;
    let ColumnType::Decimal { precision, scale } = number else { return Ok(number) };
    let places = match constants.get(1) {
        None => 0,
        Some(Some(ScalarValue::Int64(Some(places)))) => (*places).clamp(0, scale.into()) as u8,
        Some(_) => scale,
    };
    Ok(ColumnType::Decimal { precision: (precision - scale + places + 1).min(MAX_PRECISION), scale: places })
}

fn forward(call: &Call, function: &ScalarUDF) -> Result<ArrayRef> {
    forward_as(call, function, &number_type(&call.args[0].data_type())?)
}

/// The first argument is a number, and a second is a count of places.
fn forward_as(call: &Call, function: &ScalarUDF, number: &ColumnType) -> Result<ArrayRef> {
    let mut args = vec![call.value(0, number)?];
    if call.args.len() > 1 {
        args.push(call.value(1, &ColumnType::Int)?);
    }
    call.forward(function, args)
}

/// DataFusion would take an integer through a double, which loses digits.
fn to_whole(call: &Call, function: &ScalarUDF) -> Result<ArrayRef> {
    let number = number_type(&call.args[0].data_type())?;
    if number.is_integer() { call.array(0, &number) } else { forward(call, function) }
}

/// As a decimal, an integer keeps all its digits.
fn truncate(call: &Call) -> Result<ArrayRef> {
    match call.result_type {
        ColumnType::BigInt => forward_as(call, &math::trunc(), &ColumnType::Decimal { precision: 19, scale: 0 }),
        _ => forward(call, &math::trunc()),
    }
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

fn unary(call: &Call, function: impl Fn(f64) -> f64) -> Result<ArrayRef> {
    Ok(Arc::new(call.doubles(0)?.unary_opt::<_, Float64Type>(|value| finite(function(value)))))
}

fn binary(call: &Call, function: impl Fn(f64, f64) -> f64) -> Result<ArrayRef> {
    let (left, right) = (call.doubles(0)?, call.doubles(1)?);
    let results = left.iter().zip(&right).map(|(left, right)| finite(function(left?, right?)));
    Ok(Arc::new(results.collect::<Float64Array>()))
}

fn log(call: &Call) -> Result<ArrayRef> {
    match call.args.len() {
        1 => unary(call, f64::ln),
        _ => binary(call, |base, value| if base > 0.0 { value.log(base) } else { f64::NAN }),
    }
}

fn uuid_numeric(call: &Call) -> Result<ArrayRef> {
    let random = Decimal256Array::from_iter_values((0..call.rows).map(|_| i256::from_i128(rand::random())));
    Ok(Arc::new(random.with_data_type(arrow_type(&LargeInt))))
}

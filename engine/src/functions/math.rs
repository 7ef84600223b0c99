//! Functions of numbers. Where no real number is the answer, they give NULL.

use std::f64::consts;
use std::iter::repeat_with;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::functions::math;
use datafusion::logical_expr::ScalarUDF;
use datafusion::scalar::ScalarValue;
use sqlparser::ast::{Expr, Function, UnaryOperator};
use wharf_catalog::ColumnType::{self, Double, LargeInt};

use super::builtin::Builtin;
use super::call::{Call, integer_array};
use super::entry::Entry;
use super::sleep;
use super::syntax::take_exactly;
use super::typing::{MAX_PRECISION, number_type};
use crate::error::Result;

pub(super) fn functions() -> Vec<Entry> {
    let real = |name, kernel| Builtin::new(name, 1..=1, Double, kernel);
    vec![
        Builtin::typed("abs", 1..=1, |types, _| number_type(&types[0]), |call| forward(call, &math::abs())).doc(
            "x",
            "The absolute value",
            "abs(-1.50)",
        ),
        Builtin::new("sign", 1..=1, ColumnType::TinyInt, |call| unary(call, |x| if x == 0.0 { x } else { x.signum() }))
            .doc("x", "-1, 0 or 1", "sign(-7)"),
        Entry::rewritten(&["negative"], |name, call| signed(UnaryOperator::Minus, name, call)).doc(
            "x",
            "`-x`",
            "negative(3)",
        ),
        Entry::rewritten(&["positive"], |name, call| signed(UnaryOperator::Plus, name, call)).doc(
            "x",
            "`+x`",
            "positive(-3)",
        ),
        Builtin::typed("floor", 1..=1, |types, _| whole_type(&types[0]), |call| to_whole(call, &math::floor())).doc(
            "x",
            "The greatest integer that is not above `x`",
            "floor(-1.5)",
        ),
        Builtin::typed("ceil", 1..=1, |types, _| whole_type(&types[0]), |call| to_whole(call, &math::ceil()))
            .alias("ceiling")
            .doc("x", "The least integer that is not below `x`", "ceil(1.2)"),
        Builtin::typed("round", 1..=2, rounded_type, |call| forward(call, &math::round())).doc(
            "x [, places]",
            "Rounds, taking halves away from zero",
            "round(2.345, 2)",
        ),
        Builtin::typed("truncate", 1..=2, rounded_type, truncate).doc(
            "x [, places]",
            "Rounds towards zero",
            "truncate(1299, -2)",
        ),
        Entry::named(&["mod"]).doc("a, b", "`a % b`: the remainder, with the sign of `a`", "mod(-7, 3)"),
        Builtin::typed("pmod", 2..=2, |types, _| remainder_type(types), pmod).doc(
            "a, b",
            "The remainder, with the sign of `b`",
            "pmod(-7, 3)",
        ),
        Builtin::new("fmod", 2..=2, Double, |call| binary(call, |a, b| a % b)).doc(
            "a, b",
            "`a % b` as a DOUBLE",
            "fmod(7.5, 2)",
        ),
        Builtin::new("power", 2..=2, Double, |call| binary(call, f64::powf)).alias("pow").doc(
            "x, y",
            "`x` to the power of `y`",
            "pow(2, 10)",
        ),
        real("square", |call| unary(call, |x| x * x)).doc("x", "`x * x`", "square(1.5)"),
        real("sqrt", |call| unary(call, f64::sqrt)).doc("x", "The square root", "sqrt(-1)"),
        real("cbrt", |call| unary(call, f64::cbrt)).doc("x", "The cube root", "cbrt(-8)"),
        real("exp", |call| unary(call, f64::exp)).doc("x", "e to the power of `x`", "exp(0)"),
        real("ln", |call| unary(call, f64::ln)).doc("x", "The natural logarithm", "ln(0)"),
        Builtin::new("log", 1..=2, Double, log).doc(
            "[base,] x",
            "The logarithm, natural unless a base is given",
            "log(2, 8)",
        ),
        real("log2", |call| unary(call, f64::log2)).doc("x", "The logarithm to base 2", "log2(1024)"),
        real("log10", |call| unary(call, f64::log10)).doc("x", "The logarithm to base 10", "log10(1000)"),
        real("sin", |call| unary(call, f64::sin)).doc("radians", "The sine", "sin(pi() / 2)"),
        real("cos", |call| unary(call, f64::cos)).doc("radians", "The cosine", "cos(pi())"),
        real("tan", |call| unary(call, f64::tan)).doc("radians", "The tangent", "round(tan(1), 4)"),
        real("cot", |call| unary(call, |x| x.tan().recip())).doc("radians", "The cotangent", "round(cot(1), 4)"),
        real("asin", |call| unary(call, f64::asin)).doc("x", "The arc sine", "degrees(asin(1))"),
        real("acos", |call| unary(call, f64::acos)).doc("x", "The arc cosine", "degrees(acos(-1))"),
        real("atan", |call| unary(call, f64::atan)).doc("x", "The arc tangent", "degrees(atan(1))"),
        Builtin::new("atan2", 2..=2, Double, |call| binary(call, f64::atan2)).doc(
            "y, x",
            "The angle of the point (x, y)",
            "degrees(atan2(1, 0))",
        ),
        real("sinh", |call| unary(call, f64::sinh)).doc("x", "The hyperbolic sine", "round(sinh(1), 4)"),
        real("cosh", |call| unary(call, f64::cosh)).doc("x", "The hyperbolic cosine", "round(cosh(1), 4)"),
        real("tanh", |call| unary(call, f64::tanh)).doc("x", "The hyperbolic tangent", "round(tanh(1), 4)"),
        real("degrees", |call| unary(call, f64::to_degrees)).doc("radians", "An angle in degrees", "degrees(pi())"),
        real("radians", |call| unary(call, f64::to_radians)).doc("degrees", "An angle in radians", "radians(180)"),
        Builtin::new("pi", 0..=0, Double, |call| generated(call, || consts::PI)).doc("", "π", "pi()"),
        Builtin::new("e", 0..=0, Double, |call| generated(call, || consts::E)).doc("", "Euler's number", "e()"),
        Builtin::new("rand", 0..=0, Double, |call| generated(call, rand::random)).alias("random").volatile().doc(
            "",
            "A random number for each row, from 0 up to 1. It takes no seed",
            "floor(rand())",
        ),
        Builtin::new("width_bucket", 4..=4, ColumnType::BigInt, width_bucket).doc(
            "x, low, high, count",
            "Which of `count` equal buckets holds `x`. 0 below them, and `count + 1` above",
            "width_bucket(35, 0, 100, 10)",
        ),
        Entry::scalar(Arc::new(sleep::function())).doc(
            "seconds",
            "Waits, once for each row, and gives 1",
            "sleep(0.01)",
        ),
    ]
}

fn signed(op: UnaryOperator, name: &str, mut function: Function) -> Result<Expr> {
    take_exactly(name, &mut function).map(|[number]| Expr::UnaryOp { op, expr: Box::new(number) })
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
    match number_type(&call.args[0].data_type())? {
        number if number.is_integer() => call.array(0, &number),
        // 9.5 needs another digit to become 10.0.
        ColumnType::Decimal { scale, .. } => {
            forward_as(call, function, &ColumnType::Decimal { precision: MAX_PRECISION, scale })
        }
        _ => forward(call, function),
    }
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

fn generated(call: &Call, next: impl FnMut() -> f64) -> Result<ArrayRef> {
    Ok(Arc::new(Float64Array::from_iter_values(repeat_with(next).take(call.rows))))
}

fn remainder_type(types: &[DataType]) -> Result<ColumnType> {
    let are_whole = number_type(&types[0])? == ColumnType::BigInt && number_type(&types[1])? == ColumnType::BigInt;
    Ok(if are_whole { ColumnType::BigInt } else { Double })
}

fn pmod(call: &Call) -> Result<ArrayRef> {
    if call.result_type == Double {
        return binary(call, |dividend, divisor| (dividend % divisor + divisor) % divisor);
    }
    let (dividends, divisors) = (call.integers(0)?, call.integers(1)?);
    Ok(integer_array(dividends.iter().zip(&divisors).map(|(dividend, divisor)| {
        let (dividend, divisor) = (i128::from(dividend?), i128::from(divisor?));
        Some(((dividend.checked_rem(divisor)? + divisor) % divisor) as i64)
    })))
}

fn width_bucket(call: &Call) -> Result<ArrayRef> {
    let (values, lows, highs, counts) = (call.doubles(0)?, call.doubles(1)?, call.doubles(2)?, call.integers(3)?);
    let rows = values.iter().zip(&lows).zip(&highs).zip(&counts);
    Ok(integer_array(rows.map(|(((value, low), high), count)| {
        let count = count.filter(|count| *count > 0)? as f64;
        let buckets_before = finite((value? - low?) * count / (high? - low?))?;
        Some((buckets_before.floor() + 1.0).clamp(0.0, count + 1.0) as i64)
    })))
}

//! Conversions into BOOLEAN, integers, DECIMAL, FLOAT and DOUBLE.

use std::fmt::LowerExp;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, Decimal128Array, Decimal256Array, Float32Array, Float64Array,
    Int64Array, StringViewArray,
};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Decimal128Type, Decimal256Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, i256,
};
use wharf_catalog::ColumnType;

use super::cells::{Converted, Fit, convert_cells};
use super::convert::impossible;
use super::number_text::{POWERS_OF_TEN, Scaled, inline_number, short_number};
use super::types::{LARGEINT, arrow_type};
use crate::error::Result;

/// A double holds every whole number below this, and every power of ten up to it.
const EXACT_IN_DOUBLE: i128 = POWERS_OF_TEN[15];

/// Converts text in views, a boolean or any number.
pub(super) fn convert(values: &ArrayRef, to: &ColumnType) -> Result<Converted> {
    let (from, target) = (values.data_type(), arrow_type(to));
    let widened = |wider: DataType| convert(&cast(values, &wider)?, to);
    match (from, &target) {
        // Arithmetic can leave 39 digits that 128 bits do not hold.
        (&LARGEINT, &LARGEINT) if !fits_128_bits(values.as_primitive()) => {
            from_source(values.as_primitive::<Decimal256Type>(), to)
        }
        _ if *from == target => Ok(Converted::exact(values.clone())),
        (DataType::Decimal128(_, scale), DataType::Decimal128(_, wanted)) if scale == wanted => {
            Ok(Converted::exact(Arc::new(values.as_primitive::<Decimal128Type>().clone().with_data_type(target))))
        }
        (DataType::Utf8View, _) => from_source(values.as_string_view(), to),
        (DataType::Int64, _) => from_source(values.as_primitive::<Int64Type>(), to),
        (DataType::Float32, _) => from_source(values.as_primitive::<Float32Type>(), to),
        (DataType::Float64, _) => from_source(values.as_primitive::<Float64Type>(), to),
        (DataType::Decimal128(..), _) => from_source(values.as_primitive::<Decimal128Type>(), to),
        (DataType::Decimal256(..), _) => from_source(values.as_primitive::<Decimal256Type>(), to),
        (DataType::Float16, _) => widened(DataType::Float32),
        (DataType::UInt64, _) => widened(DataType::Decimal128(20, 0)),
        (DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale), _) => widened(DataType::Decimal128(38, *scale)),
        _ => widened(DataType::Int64),
    }
}

fn fits_128_bits(values: &Decimal256Array) -> bool {
    values.values().iter().all(|value| value.to_i128().is_some())
}

fn from_source<S: Source>(source: &S, to: &ColumnType) -> Result<Converted> {
    let target = arrow_type(to);
    Ok(match to {
        ColumnType::Boolean => {
            let bits = convert_cells::<Int8Type>(source, DataType::Int8, |row| source.truth(row)?.and_then(bit));
            Converted { values: cast(&bits.values, &target)?, ..bits }
        }
        ColumnType::TinyInt => to_integer::<Int8Type>(source),
        ColumnType::SmallInt => to_integer::<Int16Type>(source),
        ColumnType::Int => to_integer::<Int32Type>(source),
        ColumnType::BigInt => to_integer::<Int64Type>(source),
        ColumnType::LargeInt => convert_cells::<Decimal256Type>(source, target, |row| {
            source.whole(row)?.and_then(|whole| Some(i256::from_i128(whole)))
        }),
        ColumnType::Decimal { scale, .. } => {
            convert_cells::<Decimal128Type>(source, target, |row| match source.quickly(row, *scale) {
                Some(digits) => Some(Fit::exact(digits.into())),
                None => source.decimal(row, *scale),
            })
        }
        ColumnType::Float => convert_cells::<Float32Type>(source, target, |row| source.float(row).map(Fit::exact)),
        ColumnType::Double => convert_cells::<Float64Type>(source, target, |row| source.double(row).map(Fit::exact)),
        _ => return Err(impossible(source.data_type(), to)),
    })
}

fn bit(truth: bool) -> Option<i8> {
    Some(truth.into())
}

fn to_integer<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(source: &impl Source) -> Converted {
    convert_cells::<T>(source, T::DATA_TYPE, |row| match source.quickly(row, 0) {
        Some(whole) => i128::from(whole).try_into().ok().map(Fit::exact),
        None => source.whole(row)?.and_then(|whole| whole.try_into().ok()),
    })
}

/// An array whose rows can be read as numbers. `None` is a row that is no such number.
trait Source: Array {
    /// The row times ten to the power of `scale`.
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled>;

    fn double(&self, row: usize) -> Option<f64>;

    /// The same as [`scaled`](Self::scaled), for rows that are exact and take a few instructions.
    #[inline(always)]
    fn quickly(&self, _row: usize, _scale: u8) -> Option<i64> {
        None
    }

    fn float(&self, row: usize) -> Option<f32> {
        let double = self.double(row)?;
        Some(double as f32).filter(|float| float.is_finite() == double.is_finite())
    }

    #[inline]
    fn whole(&self, row: usize) -> Option<Fit<i128>> {
        self.scaled(row, 0)?.truncated()
    }

    #[inline]
    fn decimal(&self, row: usize, scale: u8) -> Option<Fit<i128>> {
        Some(self.scaled(row, scale.into())?.rounded())
    }

    fn truth(&self, row: usize) -> Option<Fit<bool>> {
        self.scaled(row, 0).map(truth_of)
    }
}

/// Any number but zero is true, and only 0 and 1 can be read back.
fn truth_of(number: Scaled) -> Fit<bool> {
    Fit { value: !number.is_zero(), cut: !matches!(number.truncated(), Some(Fit { value: 0 | 1, cut: false })) }
}

impl Source for StringViewArray {
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled> {
        Scaled::parse(self.value(row).as_bytes(), scale)
    }

    fn double(&self, row: usize) -> Option<f64> {
        parse_float(self.value(row), f64::is_finite)
    }

    fn float(&self, row: usize) -> Option<f32> {
        parse_float(self.value(row), f32::is_finite)
    }

    #[inline(always)]
    fn quickly(&self, row: usize, scale: u8) -> Option<i64> {
        inline_number(self.views()[row], scale)
    }

    fn whole(&self, row: usize) -> Option<Fit<i128>> {
        let text = self.value(row).as_bytes();
        match short_number(text) {
            Some((value, 0)) => Some(Fit::exact(value.into())),
            _ if text.is_empty() => None,
            _ => Scaled::parse(text, 0)?.truncated(),
        }
    }

    fn decimal(&self, row: usize, scale: u8) -> Option<Fit<i128>> {
        let text = self.value(row).as_bytes();
        // Eighteen digits and twenty zeros cannot overflow.
        if let Some((digits, written_scale)) = short_number(text)
            && let Some(zeros @ 0..=20) = usize::from(scale).checked_sub(written_scale)
        {
            return Some(Fit::exact(i128::from(digits) * POWERS_OF_TEN[zeros]));
        }
        Some(Scaled::parse(text, scale.into())?.rounded())
    }

    fn truth(&self, row: usize) -> Option<Fit<bool>> {
        match self.value(row).trim_ascii() {
            text if text.eq_ignore_ascii_case("true") => Some(Fit::exact(true)),
            text if text.eq_ignore_ascii_case("false") => Some(Fit::exact(false)),
            _ => self.scaled(row, 0).map(truth_of),
        }
    }
}

/// `inf` and `nan` are values, but digits that overflow are not.
fn parse_float<F: FromStr + Copy>(text: &str, is_finite: fn(F) -> bool) -> Option<F> {
    let value = text.trim_ascii().parse().ok()?;
    (is_finite(value) || !text.bytes().any(|byte| byte.is_ascii_digit())).then_some(value)
}

impl Source for Int64Array {
    #[inline]
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled> {
        Some(Scaled::shifted(self.value(row).into(), scale))
    }

    fn double(&self, row: usize) -> Option<f64> {
        Some(self.value(row) as f64)
    }

    #[inline]
    fn whole(&self, row: usize) -> Option<Fit<i128>> {
        Some(Fit::exact(self.value(row).into()))
    }
}

impl Source for Float64Array {
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled> {
        let value = self.value(row);
        if let Some(&power @ ..=EXACT_IN_DOUBLE) = POWERS_OF_TEN.get(scale as usize) {
            let power = power as i64 as f64;
            let digits = (value * power).round();
            if digits.abs() < EXACT_IN_DOUBLE as f64 && digits / power == value {
                return Some(Scaled::shifted((digits as i64).into(), 0));
            }
        }
        scale_shortest_text(value, scale)
    }

    fn double(&self, row: usize) -> Option<f64> {
        Some(self.value(row))
    }

    fn whole(&self, row: usize) -> Option<Fit<i128>> {
        whole_part(self.value(row))
    }
}

impl Source for Float32Array {
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled> {
        scale_shortest_text(self.value(row), scale)
    }

    fn double(&self, row: usize) -> Option<f64> {
        Some(self.value(row).into())
    }

    fn whole(&self, row: usize) -> Option<Fit<i128>> {
        whole_part(self.value(row).into())
    }
}

/// A float rounds as its text does: 1.255 becomes 1.26, though the nearest double is a little less.
fn scale_shortest_text(value: impl LowerExp, scale: i32) -> Option<Scaled> {
    Scaled::parse(format!("{value:e}").as_bytes(), scale)
}

fn whole_part(value: f64) -> Option<Fit<i128>> {
    (i128::MIN as f64..i128::MAX as f64)
        .contains(&value)
        .then(|| Fit { value: value as i128, cut: value.fract() != 0.0 })
}

impl Source for Decimal128Array {
    #[inline]
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled> {
        Some(Scaled::shifted(self.value(row), scale - i32::from(self.scale())))
    }

    fn double(&self, row: usize) -> Option<f64> {
        nearest_double(self.value(row), self.scale())
    }
}

impl Source for Decimal256Array {
    fn scaled(&self, row: usize, scale: i32) -> Option<Scaled> {
        let (value, shift) = (self.value(row), scale - i32::from(self.scale()));
        match value.to_i128() {
            Some(value) => Some(Scaled::shifted(value, shift)),
            None => Scaled::parse(value.to_string().as_bytes(), shift),
        }
    }

    fn double(&self, row: usize) -> Option<f64> {
        let value = self.value(row);
        match value.to_i128() {
            Some(value) => nearest_double(value, self.scale()),
            None => format!("{value}e{}", -i32::from(self.scale())).parse().ok(),
        }
    }
}

fn nearest_double(digits: i128, scale: i8) -> Option<f64> {
    if (0..=15).contains(&scale) && (-EXACT_IN_DOUBLE..EXACT_IN_DOUBLE).contains(&digits) {
        return Some(digits as i64 as f64 / POWERS_OF_TEN[scale as usize] as i64 as f64);
    }
    format!("{digits}e{}", -i32::from(scale)).parse().ok()
}

//! The digits and the bits of numbers.

use std::fmt::Write;
use std::iter::{repeat_n, successors};

use arrow::array::ArrayRef;
use sqlparser::ast::BinaryOperator::{
    self, BitwiseAnd, BitwiseOr, BitwiseXor, PGBitwiseShiftLeft, PGBitwiseShiftRight,
};
use sqlparser::ast::{Expr, Function};
use wharf_catalog::ColumnType::{BigInt, String as Text};

use super::bounds::BoundedText;
use super::builtin::Builtin;
use super::call::{Call, count, integer_array, integer_in, text_in};
use super::entry::Entry;
use super::syntax::{number, take_exactly};
use crate::error::Result;

const MAX_PLACES: usize = 30;

pub(super) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("format", 2..=2, Text, format).doc(
            "x, places",
            "Rounds, and puts commas between thousands",
            "format(1234567.895, 2)",
        ),
        Builtin::new("money_format", 1..=1, Text, format).doc("x", "`format` with two places", "money_format(-1234.5)"),
        Builtin::new("bin", 1..=1, Text, |call| in_base(call, 2)).doc("n", "Binary digits", "bin(12)"),
        Builtin::new("oct", 1..=1, Text, |call| in_base(call, 8)).doc("n", "Octal digits", "oct(12)"),
        Builtin::new("conv", 3..=3, Text, conv).doc(
            "digits, from, to",
            "A 64-bit number in another base, from 2 to 36. It has a sign if `to` is negative",
            "conv('ff', 16, 10)",
        ),
        Entry::rewritten(&["bitand"], |name, call| operator(BitwiseAnd, name, call)).doc(
            "a, b",
            "The bits that both have",
            "bitand(6, 3)",
        ),
        Entry::rewritten(&["bitor"], |name, call| operator(BitwiseOr, name, call)).doc(
            "a, b",
            "The bits that either has",
            "bitor(6, 3)",
        ),
        Entry::rewritten(&["bitxor"], |name, call| operator(BitwiseXor, name, call)).doc(
            "a, b",
            "The bits that only one has",
            "bitxor(6, 3)",
        ),
        Entry::rewritten(&["bitnot"], bitnot).doc("n", "Every bit flipped", "bitnot(6)"),
        Entry::rewritten(&["bit_shift_left"], |name, call| operator(PGBitwiseShiftLeft, name, call)).doc(
            "n, count",
            "`n << count`",
            "bit_shift_left(3, 2)",
        ),
        Builtin::new("bit_shift_right", 2..=2, BigInt, shift_right).doc(
            "n, count",
            "Shifts right, and keeps the sign",
            "bit_shift_right(-8, 1)",
        ),
        Entry::rewritten(&["bit_shift_right_logical"], |name, call| operator(PGBitwiseShiftRight, name, call)).doc(
            "n, count",
            "`n >> count`",
            "bit_shift_right_logical(8, 1)",
        ),
        Builtin::new("bit_count", 1..=1, BigInt, bit_count).doc("n", "How many of the 64 bits are set", "bit_count(7)"),
    ]
}

fn operator(op: BinaryOperator, name: &str, mut function: Function) -> Result<Expr> {
    let [left, right] = take_exactly(name, &mut function)?.map(Box::new);
    Ok(Expr::BinaryOp { left, op, right })
}

fn bitnot(name: &str, mut function: Function) -> Result<Expr> {
    let [left] = take_exactly(name, &mut function)?.map(Box::new);
    Ok(Expr::BinaryOp { left, op: BitwiseXor, right: Box::new(number("-1")) })
}

fn format(call: &Call) -> Result<ArrayRef> {
    let (exact, doubles, places) = (call.text(0)?, call.doubles(0)?, call.integers_or(1, 2)?);
    let doubles: Vec<_> = doubles.iter().map(|double| double.filter(|double| double.is_finite())).collect();
    let is_exact = call.args[0].data_type().is_integer() || call.args[0].data_type().is_decimal();
    call.build_text(|row, out| {
        // Rust writes a double without an exponent.
        let digits = if is_exact { text_in(&exact, row)?.to_owned() } else { doubles[row]?.to_string() };
        write_grouped(&digits, count(integer_in(&places, row)?).min(MAX_PLACES), out)
    })
}

/// Rounds the digits as they are written, taking halves away from zero.
fn write_grouped(number: &str, places: usize, out: &mut BoundedText) -> Option<()> {
    let unsigned = number.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits: Vec<_> =
        whole.bytes().chain(fraction.bytes().chain(repeat_n(b'0', places + 1)).take(places + 1)).collect();
    if digits.pop()? >= b'5' {
        let nines = digits.iter().rposition(|digit| *digit != b'9').map_or(0, |other| other + 1);
        digits[nines..].fill(b'0');
        match nines.checked_sub(1) {
            Some(other) => digits[other] += 1,
            None => digits.insert(0, b'1'),
        }
    }
    out.push(if number.starts_with('-') && digits.iter().any(|digit| *digit != b'0') { "-" } else { "" })?;
    let (whole, fraction) = digits.split_at(digits.len() - places);
    out.join(whole.rchunks(3).rev().flat_map(str::from_utf8), ",")?;
    out.push(if places > 0 { "." } else { "" })?;
    out.push(str::from_utf8(fraction).ok()?)
}

fn write_in_base(number: u64, base: u32, out: &mut BoundedText) -> Option<()> {
    let shifted: Vec<_> =
        successors(Some(number), |rest| Some(rest / u64::from(base)).filter(|rest| *rest > 0)).collect();
    shifted.iter().rev().try_for_each(|rest| {
        out.write_char(char::from_digit((rest % u64::from(base)) as u32, base)?.to_ascii_uppercase()).ok()
    })
}

fn in_base(call: &Call, base: u32) -> Result<ArrayRef> {
    let numbers = call.integers(0)?;
    call.build_text(|row, out| write_in_base(integer_in(&numbers, row)?.cast_unsigned(), base, out))
}

/// As in MySQL, reading stops at the first character that is no digit, and too large a number is the largest.
fn conv(call: &Call) -> Result<ArrayRef> {
    let (text, from, to) = (call.text(0)?, call.integers(1)?, call.integers(2)?);
    let base = |signed: i64| u32::try_from(signed.unsigned_abs()).ok().filter(|base| (2..=36).contains(base));
    call.build_text(|row, out| {
        let (text, from, to) = (text_in(&text, row)?.trim(), base(integer_in(&from, row)?)?, integer_in(&to, row)?);
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text).chars().map_while(|digit| digit.to_digit(from));
        let size = digits.fold(0u64, |number, digit| number.saturating_mul(from.into()).saturating_add(digit.into()));
        let number = if text.starts_with('-') { size.wrapping_neg() } else { size };
        let is_negative = to < 0 && number.cast_signed() < 0;
        out.push(if is_negative { "-" } else { "" })?;
        write_in_base(if is_negative { number.wrapping_neg() } else { number }, base(to)?, out)
    })
}

fn shift_right(call: &Call) -> Result<ArrayRef> {
    let (numbers, counts) = (call.integers(0)?, call.integers(1)?);
    let shifted = |(number, count): (Option<i64>, Option<i64>)| Some(number? >> count?.cast_unsigned().min(63));
    Ok(integer_array(numbers.iter().zip(&counts).map(shifted)))
}

fn bit_count(call: &Call) -> Result<ArrayRef> {
    Ok(integer_array(call.integers(0)?.iter().map(|number| Some(number?.count_ones().into()))))
}

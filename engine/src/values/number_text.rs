//! Reads numbers from text exactly, without going through a float.

use super::cells::Fit;

pub(super) const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A number split at a decimal place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scaled {
    negative: bool,
    /// The digits before the place. Saturates.
    magnitude: u128,
    /// Whether any digit after the place is not zero.
    inexact: bool,
    rounds_up: bool,
}

impl Scaled {
    /// `value` times ten to the power of `shift`.
    #[inline]
    pub fn shifted(value: i128, shift: i32) -> Self {
        let (negative, digits) = (value < 0, value.unsigned_abs());
        let power = POWERS_OF_TEN.get(shift.unsigned_abs() as usize).map_or(u128::MAX, |power| *power as u128);
        if shift >= 0 {
            return Self { negative, magnitude: digits.saturating_mul(power), inexact: false, rounds_up: false };
        }
        let rest = digits % power;
        let rounds_up = shift >= -38 && rest >= power / 2;
        Self { negative, magnitude: digits / power, inexact: rest != 0, rounds_up }
    }

    /// Plain or exponent form, times ten to the power of `scale`. Blanks around it are ignored.
    pub fn parse(text: &[u8], scale: i32) -> Option<Self> {
        let (negative, text) = split_sign(text.trim_ascii());
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
            _ => return None,
        };
        let mut places_left = whole.len() as i64 + exponent + i64::from(scale);
        let mut number = Self { negative, magnitude: 0, inexact: false, rounds_up: false };
        for digit in whole.iter().chain(fraction).map(|digit| digit - b'0') {
            if places_left > 0 {
                number.magnitude = number.magnitude.saturating_mul(10).saturating_add(digit.into());
            } else {
                number.inexact |= digit != 0;
                number.rounds_up |= places_left == 0 && digit >= 5;
            }
            places_left -= 1;
        }
        // Forty more places saturate anything but zero.
        for _ in 0..places_left.min(40) {
            number.magnitude = number.magnitude.saturating_mul(10);
        }
        Some(number)
    }

    /// Drops the rest. `None` if 128 bits cannot hold the result.
    #[inline]
    pub fn truncated(self) -> Option<Fit<i128>> {
        Some(Fit { value: self.signed(self.magnitude)?, cut: self.inexact })
    }

    /// Rounds half away from zero. What 128 bits cannot hold saturates, and so exceeds every precision.
    #[inline]
    pub fn rounded(self) -> Fit<i128> {
        let largest = if self.negative { -i128::MAX } else { i128::MAX };
        let value = self.signed(self.magnitude.saturating_add(self.rounds_up.into())).unwrap_or(largest);
        Fit { value, cut: self.inexact }
    }

    pub fn is_zero(self) -> bool {
        self.magnitude == 0 && !self.inexact
    }

    fn signed(self, magnitude: u128) -> Option<i128> {
        if self.negative { 0i128.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
    }
}

/// The digits of an Arrow string view that holds up to eight bytes: digits alone, or with exactly
/// `scale` of them after a point. Whole numbers are scaled.
///
/// Such a view carries its text inline, so all the digits are checked and summed in one word.
#[inline(always)]
pub(super) fn inline_number(view: u128, scale: u8) -> Option<i64> {
    const ZEROS: u64 = 0x3030_3030_3030_3030;
    let len = view as u32;
    if !(1..=8).contains(&len) || scale > 6 {
        return None;
    }
    // The shift drops the padding, and brings in zeros before the first digit.
    let mut digits = ((view >> 32) as u64 ^ ZEROS) << (64 - 8 * len);
    let (point, mut factor) = (56 - 8 * u32::from(scale), 1);
    if scale > 0 && (digits >> point) as u8 == b'.' ^ b'0' {
        digits = digits & u64::MAX << (point + 8) | (digits & !(u64::MAX << point)) << 8;
    } else {
        factor = POWERS_OF_TEN[usize::from(scale)] as i64;
    }
    if (digits.wrapping_add(0x7676_7676_7676_7676) | digits) & 0x8080_8080_8080_8080 != 0 {
        return None;
    }
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64 * factor)
}

/// The common spelling of a number, such as `-12.50`, when 64 bits hold it: its digits and its scale.
#[inline]
pub(super) fn short_number(text: &[u8]) -> Option<(i64, usize)> {
    let (negative, text) = split_sign(text);
    if text.len() > 18 || matches!(text, [] | [b'.']) {
        return None;
    }
    let (mut digits, mut scale) = (0, None);
    for (position, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some(text.len() - position - 1),
            _ => return None,
        }
    }
    Some((if negative { -digits } else { digits }, scale.unwrap_or(0)))
}

pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (negative, text) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(text) else { return None };
    let size = digits.iter().fold(0, |size: i64, digit| (size * 10 + i64::from(digit - b'0')).min(1 << 40));
    Some(if negative { -size } else { size })
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_view_that_is_read_in_one_word_has_the_value_of_its_text() {
        let (mut random, mut taken) = (StdRng::seed_from_u64(10), 0);
        for _ in 0..50_000 {
            let text: Vec<u8> =
                (0..random.random_range(0..10)).map(|_| *b"0123456789..- /:".choose(&mut random).unwrap()).collect();
            let scale = random.random_range(0..9);
            if let Some(digits) = inline_number(arrow::array::make_view(&text, 0, 0), scale) {
                assert_eq!(
                    Scaled::parse(&text, scale.into()).map(Scaled::rounded),
                    Some(Fit::exact(digits.into())),
                    "{text:?}"
                );
                taken += usize::from(text.contains(&b'.'));
            }
        }
        assert!(taken > 100);
    }
}

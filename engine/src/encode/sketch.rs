//! About how many different values a column has: a HyperLogLog that is small enough for every file's record.
//!
//! The catalog stores the registers, so neither their number nor the hashes may ever change.

use twox_hash::XxHash3_64;

/// The standard error is 6.5%.
const REGISTERS: usize = 256;

#[derive(Clone)]
pub(crate) struct Sketch([u8; REGISTERS]);

/// Every bit of the result depends on every bit of the number.
#[inline(always)]
pub(crate) fn scramble(number: i64) -> u64 {
    let mixed = (number as u64).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    mixed ^ mixed >> 32
}

impl Default for Sketch {
    fn default() -> Self {
        Self([0; REGISTERS])
    }
}

impl Sketch {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.to_vec()
    }

    pub fn add_numbers(&mut self, numbers: &[i64]) {
        for block in numbers.chunks(4096) {
            // A hash with one of these bits set can raise no register, and soon nearly all have one.
            let too_common = !u64::MAX.unbounded_shr(self.0.iter().copied().min().unwrap_or(0).into());
            let may_count = crate::kernels::masks::mask_of(block, |number| scramble(number) & too_common == 0);
            may_count.set_indices().for_each(|index| self.add_hash(scramble(block[index])));
        }
    }

    #[inline]
    pub fn add_bytes(&mut self, bytes: &[u8]) {
        self.add_hash(XxHash3_64::oneshot(bytes));
    }

    #[inline]
    fn add_hash(&mut self, hash: u64) {
        let register = &mut self.0[hash as usize % REGISTERS];
        *register = (*register).max(hash.leading_zeros() as u8 + 1);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.max(*own));
    }

    pub fn estimate(&self) -> f64 {
        let (all, empty) = (REGISTERS as f64, self.0.iter().filter(|&&register| register == 0).count() as f64);
        let sum: f64 = self.0.iter().map(|&register| 0.5f64.powi(register.into())).sum();
        let estimate = 0.7213 / (1.0 + 1.079 / all) * all * all / sum;
        if estimate <= 2.5 * all && empty > 0.0 { all * (all / empty).ln() } else { estimate }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn estimates_are_near_the_true_count_however_values_are_shared_out() {
        for (count, step) in [(0, 1), (1, 1), (25, 1), (700, 1 << 20), (20_000, 32), (300_000, 1)] {
            let numbers: Vec<i64> = (0..count).map(|number| number * step).collect();
            let (mut whole, mut part, mut plain, mut text) = <(Sketch, Sketch, Sketch, Sketch)>::default();
            whole.add_numbers(&numbers[..numbers.len() * 2 / 3]);
            part.add_numbers(&numbers[numbers.len() / 3..]);
            whole.merge(&part);
            for &number in &numbers {
                plain.add_hash(scramble(number));
                text.add_bytes(number.to_string().as_bytes());
            }
            assert_eq!(whole.0, plain.0);
            for sketch in [whole, text] {
                assert!((sketch.estimate() - count as f64).abs() <= 0.2 * count as f64, "{count}");
            }
        }
    }
}

//! One bit for each value, from a test without branches.

use arrow::buffer::{BooleanBuffer, Buffer};

use super::vectorized;

/// `test` must be small enough to be inlined.
#[inline]
pub(crate) fn mask_of<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    let mut words = Vec::with_capacity(values.len().div_ceil(64));
    vectorized(
        #[inline(always)]
        || {
            let (blocks, tail) = values.as_chunks::<64>();
            for block in blocks {
                words.push(word_of(block, &test));
            }
            words.extend((!tail.is_empty()).then(|| word_of(tail, &test)));
        },
    );
    BooleanBuffer::new(Buffer::from_vec(words), 0, values.len())
}

#[inline(always)]
fn word_of<T: Copy>(block: &[T], test: &impl Fn(T) -> bool) -> u64 {
    /// Multiplying by it gathers the lowest bit of each byte in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let mut verdicts = [0u8; 64];
    for (verdict, &value) in verdicts.iter_mut().zip(block) {
        *verdict = test(value).into();
    }
    let mut word = 0;
    for (index, bytes) in verdicts.as_chunks().0.iter().enumerate() {
        word |= (u64::from_le_bytes(*bytes).wrapping_mul(GATHER) >> 56) << (8 * index);
    }
    word.to_le()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn a_mask_agrees_with_a_loop() {
        let mut random = StdRng::seed_from_u64(1);
        for length in 0..300 {
            let values: Vec<i32> = (0..length).map(|_| random.random()).collect();
            assert_eq!(mask_of(&values, |value| value > 7), values.iter().map(|&value| value > 7).collect());
        }
    }
}

//! Reads integers that are packed end to end in a fixed number of bits.

/// Parquet starts from a byte's lowest bit, and ORC from its highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BitOrder {
    LowFirst,
    HighFirst,
}

/// Up to this width a value lies within four bytes, wherever it starts.
pub(crate) const MAX_NARROW_WIDTH: usize = 25;

/// `width` is at most 32. Bits beyond the end of `packed` read as zeros, but it is quicker if some bytes follow.
#[inline]
pub(crate) fn unpack(packed: &[u8], width: usize, order: BitOrder, out: &mut [u32]) {
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    if (1..=MAX_NARROW_WIDTH).contains(&width) && is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has the feature that the function enables.
        done = unsafe { avx2::unpack(packed, width, order, out) };
    }
    for (index, value) in out.iter_mut().enumerate().skip(done) {
        *value = value_at(packed, index, width, order) as u32;
    }
}

/// `width` is at most 64.
#[inline]
pub(crate) fn value_at(packed: &[u8], index: usize, width: usize, order: BitOrder) -> u64 {
    let (start, shift) = (index * width / 8, index * width % 8);
    let bytes = super::views::first_sixteen(packed.get(start..).unwrap_or_default());
    let bits = match order {
        BitOrder::LowFirst => u128::from_le_bytes(bytes) >> shift,
        BitOrder::HighFirst => (u128::from_be_bytes(bytes) << shift).unbounded_shr(128 - width as u32),
    };
    bits as u64 & u64::MAX.unbounded_shr(64 - width as u32)
}

/// Eight values take `width` bytes. Each half of a vector loads the bytes of four, a shuffle gives
/// each value the four bytes that hold it, and two shifts drop its neighbours' bits.
#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i, _mm_cvtsi32_si128, _mm256_loadu2_m128i, _mm256_shuffle_epi8, _mm256_sllv_epi32, _mm256_srl_epi32,
    };
    use std::mem::transmute;

    use super::*;

    /// For each value of a group, the places of its bytes and the bits above it.
    type Recipe = ([[u8; 4]; 8], [u32; 8]);

    const fn recipes(order: BitOrder) -> [Recipe; MAX_NARROW_WIDTH + 1] {
        let mut recipes = [([[0; 4]; 8], [0; 8]); MAX_NARROW_WIDTH + 1];
        let mut slot = 0;
        while slot < 8 * recipes.len() {
            let (width, value) = (slot / 8, slot % 8);
            let (byte, bit) = ((value * width / 8 - value / 4 * (width / 2)) as u8, (value * width % 8) as u32);
            (recipes[width].0[value], recipes[width].1[value]) = match order {
                BitOrder::LowFirst => ([byte, byte + 1, byte + 2, byte + 3], 32 - width as u32 - bit),
                BitOrder::HighFirst => ([byte + 3, byte + 2, byte + 1, byte], bit),
            };
            slot += 1;
        }
        recipes
    }

    static RECIPES: [[Recipe; MAX_NARROW_WIDTH + 1]; 2] = [recipes(BitOrder::LowFirst), recipes(BitOrder::HighFirst)];

    /// Returns how many values it wrote.
    #[target_feature(enable = "avx2")]
    pub fn unpack(packed: &[u8], width: usize, order: BitOrder, out: &mut [u32]) -> usize {
        let (places, above) = RECIPES[order as usize][width];
        // SAFETY: all three types are 32 bytes of plain data, valid for any bits.
        let (places, above) =
            unsafe { (transmute::<[[u8; 4]; 8], __m256i>(places), transmute::<[u32; 8], __m256i>(above)) };
        let (below, mut done) = (_mm_cvtsi32_si128(32 - width as i32), 0);
        for (index, group) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let Some(bytes) = packed.get(index * width..index * width + width / 2 + 16) else { break };
            // SAFETY: both loads are of 16 bytes within `bytes`, and need no alignment.
            let halves = unsafe { _mm256_loadu2_m128i(bytes[width / 2..].as_ptr().cast(), bytes.as_ptr().cast()) };
            let values = _mm256_srl_epi32(_mm256_sllv_epi32(_mm256_shuffle_epi8(halves, places), above), below);
            // SAFETY: as for the recipe.
            *group = unsafe { transmute::<__m256i, [u32; 8]>(values) };
            done += 8;
        }
        done
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn bit_by_bit(packed: &[u8], index: usize, width: usize, order: BitOrder) -> u64 {
        let byte = |at: usize| u64::from(packed.get(at / 8).copied().unwrap_or(0));
        let bits = index * width..(index + 1) * width;
        match order {
            BitOrder::LowFirst => bits.rev().fold(0, |value, at| value << 1 | byte(at) >> (at % 8) & 1),
            BitOrder::HighFirst => bits.fold(0, |value, at| value << 1 | byte(at) >> (7 - at % 8) & 1),
        }
    }

    #[test]
    fn unpacking_agrees_with_reading_each_bit() {
        let mut random = StdRng::seed_from_u64(3);
        for (width, order) in (0..=64).flat_map(|width| [(width, BitOrder::LowFirst), (width, BitOrder::HighFirst)]) {
            for _ in 0..20 {
                let count = random.random_range(0..100);
                let packed: Vec<u8> =
                    (0..random.random_range(0..count * width / 8 + 40)).map(|_| random.random()).collect();
                let expected: Vec<_> = (0..count).map(|index| bit_by_bit(&packed, index, width, order)).collect();
                assert!((0..count).map(|index| value_at(&packed, index, width, order)).eq(expected.iter().copied()));
                if width <= 32 {
                    let mut out = vec![7; count];
                    unpack(&packed, width, order, &mut out);
                    assert!(out.into_iter().map(u64::from).eq(expected), "{width} {order:?}");
                }
            }
        }
    }
}

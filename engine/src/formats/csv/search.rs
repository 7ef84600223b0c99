//! Finds every occurrence of a few bytes, 64 at a time.
//!
//! Separators lie only a few bytes apart, so a search that returns at each hit spends its time
//! starting up. Here a block is compared once, and the hits are read off a bit mask.

const BLOCK_BYTES: usize = 64;
/// Hits are written in groups of this size, wanted or not, which spares a mispredicted branch for each.
const GROUP: usize = 8;

type Block = [u8; BLOCK_BYTES];

/// Appends `base + i` for each `text[i]` that is one of `needles`.
pub(super) fn find_all<const N: usize>(text: &[u8], base: usize, needles: [u8; N], found: &mut Vec<u32>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has each feature that the function enables.
        return unsafe { find_with_avx2(text, base, needles, found) };
    }
    find_with_words(text, base, needles, found);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn find_with_avx2<const N: usize>(text: &[u8], base: usize, needles: [u8; N], found: &mut Vec<u32>) {
    use std::arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8};

    scan(text, base, found, |block| {
        // SAFETY: both types are 64 bytes of plain data, valid for any bits.
        let [low, high] = unsafe { std::mem::transmute::<Block, [__m256i; 2]>(*block) };
        let mut mask = 0;
        for needle in needles {
            let needle = _mm256_set1_epi8(needle.cast_signed());
            mask |= u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, needle)).cast_unsigned());
            mask |= u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, needle)).cast_unsigned()) << 32;
        }
        mask
    });
}

/// Compares eight bytes at a time in ordinary registers, on any processor.
fn find_with_words<const N: usize>(text: &[u8], base: usize, needles: [u8; N], found: &mut Vec<u32>) {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7F; 8]);
    /// Multiplying by it gathers the lowest bit of each byte in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;

    scan(text, base, found, |block| {
        let mut mask = 0;
        for (index, word) in block.as_chunks().0.iter().enumerate() {
            let mut hits = 0;
            for needle in needles {
                let difference = u64::from_le_bytes(*word) ^ u64::from_le_bytes([needle; 8]);
                hits |= !(((difference & LOW_BITS) + LOW_BITS) | difference | LOW_BITS);
            }
            mask |= ((hits >> 7).wrapping_mul(GATHER) >> 56) << (8 * index);
        }
        mask
    });
}

/// Inlined, so that it is compiled with its caller's instructions.
#[inline(always)]
fn scan(text: &[u8], base: usize, found: &mut Vec<u32>, mask_of: impl Fn(&Block) -> u64) {
    let (blocks, tail) = text.as_chunks();
    let mut base = base as u32;
    for block in blocks {
        push_hits(mask_of(block), base, found);
        base += BLOCK_BYTES as u32;
    }
    let mut padded = [0; BLOCK_BYTES];
    padded[..tail.len()].copy_from_slice(tail);
    push_hits(mask_of(&padded) & ((1 << tail.len()) - 1), base, found);
}

#[inline(always)]
fn push_hits(mut mask: u64, base: u32, found: &mut Vec<u32>) {
    let length = found.len() + mask.count_ones() as usize;
    while mask != 0 {
        found.extend((0..GROUP).map(|_| {
            let position = base + mask.trailing_zeros();
            mask &= mask.wrapping_sub(1);
            position
        }));
    }
    found.truncate(length);
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn each_search_finds_what_a_loop_finds() {
        let mut rng = StdRng::seed_from_u64(1);
        for length in 0..300 {
            let alphabet = &[0, 0xFF, 1, 0x7F, 0x80, b'a'][..rng.random_range(1..=6)];
            let text: Vec<u8> = (0..length).map(|_| *alphabet.choose(&mut rng).unwrap()).collect();
            let expected: Vec<u32> =
                (7..).zip(&text).filter(|(_, byte)| [0, 0xFF].contains(byte)).map(|hit| hit.0).collect();
            for search in [find_all, find_with_words] {
                let mut found = Vec::new();
                search(&text, 7, [0, 0xFF], &mut found);
                assert_eq!(found, expected, "{text:?}");
            }
        }
    }
}

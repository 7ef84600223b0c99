//! Sorts rows by integer keys without comparing them.

/// The counts of one pass stay in the nearest cache.
const DIGIT_BITS: u32 = 11;

/// Each entry has a key above its `index_bits` lowest bits, and below bit `end`. Equal keys keep their order.
pub(crate) fn sort_by_high_bits(entries: &mut Vec<u64>, index_bits: u32, end: u32) {
    if entries.len() < 1 << DIGIT_BITS {
        return entries.sort_by_key(|entry| entry >> index_bits);
    }
    let mut spare = vec![0; entries.len()];
    let digit_bits = (end - index_bits).div_ceil((end - index_bits).div_ceil(DIGIT_BITS).max(1)).max(1);
    for shift in (index_bits..end).step_by(digit_bits as usize) {
        let digit = |entry: u64| (entry >> shift) as usize & ((1 << digit_bits) - 1) & ((1 << DIGIT_BITS) - 1);
        let mut places = [0usize; 1 << DIGIT_BITS];
        entries.iter().for_each(|&entry| places[digit(entry)] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        for &entry in entries.iter() {
            let place = &mut places[digit(entry)];
            spare[*place] = entry;
            *place += 1;
        }
        std::mem::swap(entries, &mut spare);
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort() {
        let mut random = StdRng::seed_from_u64(8);
        for (length, end) in (13..=64).flat_map(|end| [(100, end), (5000, end)]) {
            let mut entries: Vec<u64> = (0..length).map(|_| random.random::<u64>() >> (64 - end)).collect();
            let mut expected = entries.clone();
            expected.sort_by_key(|entry| entry >> 13);
            sort_by_high_bits(&mut entries, 13, end);
            assert_eq!(entries, expected);
        }
    }
}

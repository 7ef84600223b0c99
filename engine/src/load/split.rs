//! Divides a table's files among lanes. Each lane gets one contiguous stretch of the source, so the
//! order of rows is that of the lanes, whichever finishes first.

use std::ops::Range;

use crate::formats::Splits;

/// Opening a file costs about as much as reading this many bytes.
const OPENING_BYTES: u64 = 64 << 10;

pub(crate) fn weight(file_bytes: u64) -> u64 {
    file_bytes + OPENING_BYTES
}

pub(crate) struct Lanes {
    count: usize,
    weight_each: u64,
    weight_so_far: u64,
}

impl Lanes {
    pub fn new(count: usize, total_weight: u64) -> Self {
        Self { count, weight_each: total_weight.div_ceil(count as u64).max(1), weight_so_far: 0 }
    }

    /// The ranges of the next file, each with its lane.
    pub fn assign(&mut self, file_bytes: u64, splits: &Splits) -> Vec<(usize, Range<u64>)> {
        let base = self.weight_so_far + OPENING_BYTES;
        self.weight_so_far += weight(file_bytes);
        let mut cuts = match splits {
            Splits::Whole => Vec::new(),
            Splits::Anywhere => {
                (1..self.count as u64).filter_map(|lane| (lane * self.weight_each).checked_sub(base)).collect()
            }
            Splits::At(offsets) => offsets.iter().skip(1).copied().collect(),
        };
        cuts.retain(|cut| (1..file_bytes).contains(cut));
        let mut ranges: Vec<(usize, Range<u64>)> = Vec::new();
        for end in cuts.into_iter().chain([file_bytes]) {
            let start = ranges.last().map_or(0, |(_, range)| range.end);
            let lane = (((base + start.midpoint(end)) / self.weight_each) as usize).min(self.count - 1);
            match ranges.last_mut() {
                Some((last_lane, range)) if *last_lane == lane => range.end = end,
                _ => ranges.push((lane, start..end)),
            }
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn ranges_tile_each_file_and_lanes_never_go_back() {
        let mut random = StdRng::seed_from_u64(3);
        for _ in 0..500 {
            let sizes: Vec<u64> = (0..random.random_range(1..6)).map(|_| random.random_range(1..1_000_000)).collect();
            let count = random.random_range(1..9);
            let (mut lanes, mut last_lane) = (Lanes::new(count, sizes.iter().copied().map(weight).sum()), 0);
            for size in sizes {
                let offsets: Vec<_> = (3..size).step_by(100_000).collect();
                let splits =
                    [Splits::Whole, Splits::Anywhere, Splits::At(offsets.clone())][random.random_range(0..3)].clone();
                let mut end = 0;
                for (lane, range) in lanes.assign(size, &splits) {
                    assert!((last_lane..count).contains(&lane) && range.start == end && range.end > end);
                    assert!(
                        end == 0 || splits == Splits::Anywhere || (splits != Splits::Whole && offsets.contains(&end))
                    );
                    (last_lane, end) = (lane, range.end);
                }
                assert_eq!(end, size);
            }
        }
    }

    #[test]
    fn a_large_file_is_shared_evenly() {
        let size = 1 << 30;
        let ranges = Lanes::new(4, weight(size)).assign(size, &Splits::Anywhere);
        assert_eq!(ranges.iter().map(|(lane, _)| *lane).collect::<Vec<_>>(), [0, 1, 2, 3]);
        assert!(ranges.iter().all(|(_, range)| (range.end - range.start).abs_diff(size / 4) < OPENING_BYTES));
    }
}

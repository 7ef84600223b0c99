//! The keys of a join's smaller side, so that a scan on its other side can drop rows that would find no match.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, Int64Type};
use datafusion::common::hash_utils::{RandomState, create_hashes};

use crate::error::Result;
use crate::kernels::masks::mask_of;

/// Integers get a bit each if their range is this small, or no wider than so many times their number.
const SMALL_RANGE: u64 = 1 << 25;
const MAX_BITS_PER_KEY: u64 = 64;
/// With three of them set for a key, about one in a hundred others passes.
const BLOOM_BITS_PER_KEY: usize = 16;

/// Empty until the join has read its side. A scan that comes earlier keeps every row.
pub(crate) type KeyFilter = OnceLock<KeySet>;

/// It never holds NULL, and may hold values that were not put in.
#[derive(Debug)]
pub(crate) struct KeySet {
    /// The least and the greatest key, if they are integers.
    pub(super) bounds: Option<(i64, i64)>,
    /// A bit for each integer from the least on, and then at least one clear. Or else a Bloom filter.
    words: Vec<u64>,
    is_exact: bool,
}

impl KeySet {
    /// Whether keys of one type can stand for values of another, into which the join casts them.
    pub fn can_test(keys: &DataType, values: &DataType) -> bool {
        (keys.is_signed_integer() && values.is_signed_integer())
            || (keys == values && (is_integer(keys) || keys.is_decimal() || keys.is_temporal() || keys.is_string()))
    }

    pub fn new(keys: &[ArrayRef]) -> Result<Self> {
        let numbers = keys.iter().map(as_numbers).collect::<Result<Vec<_>>>()?;
        let present = || numbers.iter().flat_map(|part| part.as_primitive::<Int64Type>().iter().flatten());
        let count = present().count();
        let bounds = present().min().zip(present().max()).filter(|_| is_integer(keys[0].data_type()));
        let is_narrow = |(least, greatest): &(i64, i64)| {
            greatest.abs_diff(*least) < SMALL_RANGE.max(count as u64 * MAX_BITS_PER_KEY)
        };
        if let Some((least, greatest)) = bounds.filter(is_narrow) {
            let mut words = vec![0; greatest.abs_diff(least) as usize / 64 + 2];
            present().map(|key| key.abs_diff(least)).for_each(|bit| words[bit as usize / 64] |= 1 << (bit % 64));
            return Ok(Self { bounds, words, is_exact: true });
        }
        let mut words = vec![0; (count * BLOOM_BITS_PER_KEY / 64).next_power_of_two()];
        for key in present() {
            let (word, bits) = bloom_bits(key, words.len());
            words[word] |= bits;
        }
        Ok(Self { bounds, words, is_exact: false })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..])
    }

    pub(super) fn test(&self, values: &ArrayRef) -> Result<BooleanBuffer> {
        let passed = match values.as_primitive_opt::<Int32Type>() {
            Some(narrow) => self.holds(narrow.values()),
            None => self.holds(as_numbers(values)?.as_primitive::<Int64Type>().values()),
        };
        Ok(values.nulls().map(|nulls| &passed & nulls.inner()).unwrap_or(passed))
    }

    fn holds<T: Copy + Into<i64>>(&self, values: &[T]) -> BooleanBuffer {
        let (words, last) = (&self.words[..], self.words.len() - 1);
        match self.bounds.filter(|_| self.is_exact) {
            Some((least, _)) => mask_of(values, |value| {
                let bit = value.into().wrapping_sub(least) as u64;
                words[((bit / 64) as usize).min(last)] >> (bit % 64) & 1 == 1
            }),
            None => mask_of(values, |value| {
                let (word, bits) = bloom_bits(value.into(), words.len());
                words[word] & bits == bits
            }),
        }
    }
}

fn is_integer(data_type: &DataType) -> bool {
    data_type.is_signed_integer() || *data_type == DataType::Date32
}

/// Integers as they are, and other values as their hashes.
fn as_numbers(values: &ArrayRef) -> Result<ArrayRef> {
    if is_integer(values.data_type()) {
        return Ok(cast(values, &DataType::Int64)?);
    }
    let mut hashes = vec![0; values.len()];
    create_hashes([values], &RandomState::default(), &mut hashes)?;
    let hashes = hashes.into_iter().map(u64::cast_signed).collect();
    Ok(std::sync::Arc::new(arrow::array::Int64Array::new(hashes, values.nulls().cloned())))
}

/// `words` is a power of two.
#[inline(always)]
fn bloom_bits(key: i64, words: usize) -> (usize, u64) {
    let hash = crate::encode::sketch::scramble(key);
    (hash as usize & (words - 1), 1 << (hash >> 58) | 1 << (hash >> 52 & 63) | 1 << (hash >> 46 & 63))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_key_passes_and_few_other_values_do() {
        let mut random = StdRng::seed_from_u64(4);
        for (base, spread) in [(0, 5000), (i64::MIN, 5000), (i64::MAX - 5000, 5000), (-1 << 61, 1 << 62)] {
            let mut draw = |count| -> Int64Array {
                (0..count).map(|_| random.random_bool(0.9).then(|| base + random.random_range(0..=spread))).collect()
            };
            let (keys, others) = (draw(500), draw(2000));
            let extremes = [Some(i64::MIN), Some(i64::MAX), Some(0)];
            let values: Int64Array = keys.iter().chain(&others).chain(extremes).collect();
            for data_type in [DataType::Int64, DataType::Utf8View] {
                let typed = |numbers: &Int64Array| cast(&(Arc::new(numbers.clone()) as ArrayRef), &data_type).unwrap();
                let set = KeySet::new(&[typed(&keys.slice(0, 100)), typed(&keys.slice(100, 400))]).unwrap();
                let passed = set.test(&typed(&values)).unwrap();
                let is_key = |value: Option<i64>| value.is_some() && keys.iter().any(|key| key == value);
                assert!(values.iter().zip(&passed).all(|(value, passes)| passes >= is_key(value)));
                assert!(passed.count_set_bits() < values.iter().filter(|&value| is_key(value)).count() + 60);
            }
        }
    }
}

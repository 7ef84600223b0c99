//! Files store nothing for a NULL, whereas Arrow keeps a slot for every row. These convert between the two.

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::ArrowNativeType;

/// One value for each bit: the next of `dense` if the bit is set, and otherwise zero.
pub(crate) fn spread<T: ArrowNativeType>(dense: &[T], present: &BooleanBuffer) -> Vec<T> {
    assert_eq!(dense.len(), present.count_set_bits());
    #[cfg(target_arch = "x86_64")]
    if avx512::takes::<T>() {
        // SAFETY: `takes` checked the processor and the type, and the assertion the lengths.
        return unsafe { avx512::spread(dense, present) };
    }
    spread_by_runs(dense, present)
}

/// Appends the values whose bit is set.
pub(crate) fn extend_with_present<T: ArrowNativeType>(dense: &mut Vec<T>, values: &[T], present: &BooleanBuffer) {
    assert_eq!(values.len(), present.len());
    #[cfg(target_arch = "x86_64")]
    if avx512::takes::<T>() {
        // SAFETY: `takes` checked the processor and the type, and the assertion the lengths.
        return unsafe { avx512::extend(dense, values, present) };
    }
    extend_by_runs(dense, values, present);
}

fn spread_by_runs<T: ArrowNativeType>(mut dense: &[T], present: &BooleanBuffer) -> Vec<T> {
    let mut values = vec![T::default(); present.len()];
    for (start, end) in present.set_slices() {
        let run;
        (run, dense) = dense.split_at(end - start);
        values[start..end].copy_from_slice(run);
    }
    values
}

fn extend_by_runs<T: ArrowNativeType>(dense: &mut Vec<T>, values: &[T], present: &BooleanBuffer) {
    present.set_slices().for_each(|(start, end)| dense.extend_from_slice(&values[start..end]));
}

/// A value is moved as one, two or four lanes of 32 bits.
#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::{
        _mm512_maskz_compress_epi32, _mm512_maskz_expandloadu_epi32, _mm512_maskz_loadu_epi32, _mm512_storeu_si512,
        _pdep_u32,
    };

    use super::*;

    const VECTOR_BYTES: usize = 64;

    pub fn takes<T>() -> bool {
        matches!(size_of::<T>(), 4 | 8 | 16) && crate::kernels::has_avx512()
    }

    /// The lanes of the values of one vector, whose bits are the lowest of `bits`.
    #[inline]
    #[target_feature(enable = "bmi2")]
    fn lanes<T>(bits: u64) -> u16 {
        let each = (1u32 << (size_of::<T>() / 4)) - 1;
        (_pdep_u32(bits as u32, 0xFFFF / each) * each) as u16
    }

    /// # Safety
    /// [`takes`] must hold, and `dense` must have a value for each set bit.
    #[target_feature(enable = "avx512f,bmi2,popcnt")]
    pub unsafe fn spread<T: ArrowNativeType>(dense: &[T], present: &BooleanBuffer) -> Vec<T> {
        let mut values = Vec::<T>::with_capacity(present.len() + 64);
        let (mut from, mut to) = (dense.as_ptr().cast::<i32>(), values.as_mut_ptr().cast::<i32>());
        for word in present.bit_chunks().iter_padded() {
            for shift in (0..64).step_by(VECTOR_BYTES / size_of::<T>()) {
                let lanes = lanes::<T>(word >> shift);
                // SAFETY: only the values of set bits are read. There is room for 64 values to a word,
                // and at most one word lies wholly beyond the bits.
                unsafe {
                    _mm512_storeu_si512(to.cast(), _mm512_maskz_expandloadu_epi32(lanes, from));
                    (from, to) = (from.add(lanes.count_ones() as usize), to.add(16));
                }
            }
        }
        // SAFETY: a value was written for every bit, and any bits are a valid number.
        unsafe { values.set_len(present.len()) };
        values
    }

    /// # Safety
    /// [`takes`] must hold, and `values` must be as long as `present`.
    #[target_feature(enable = "avx512f,bmi2,popcnt")]
    pub unsafe fn extend<T: ArrowNativeType>(dense: &mut Vec<T>, values: &[T], present: &BooleanBuffer) {
        let count = present.count_set_bits();
        dense.reserve(count + VECTOR_BYTES / size_of::<T>());
        let (mut from, mut to) = (values.as_ptr().cast::<i32>(), dense.spare_capacity_mut().as_mut_ptr().cast::<i32>());
        for word in present.bit_chunks().iter_padded() {
            for shift in (0..64).step_by(VECTOR_BYTES / size_of::<T>()) {
                let lanes = lanes::<T>(word >> shift);
                // SAFETY: only the values of set bits are read, and there is room for a vector past the last.
                unsafe {
                    let kept = _mm512_maskz_compress_epi32(lanes, _mm512_maskz_loadu_epi32(lanes, from));
                    _mm512_storeu_si512(to.cast(), kept);
                    (from, to) = (from.wrapping_add(16), to.add(lanes.count_ones() as usize));
                }
            }
        }
        // SAFETY: a value was written for every set bit.
        unsafe { dense.set_len(dense.len() + count) };
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    fn check<T: ArrowNativeType>(make: fn(u128) -> T) {
        let mut random = StdRng::seed_from_u64(2);
        for length in 0..300 {
            let (share, offset) = ([0.0, 0.1, 0.9, 1.0][length % 4], random.random_range(0..9));
            let bits: BooleanBuffer = (0..offset + length).map(|_| random.random_bool(share)).collect();
            let present = bits.slice(offset, length);
            let values: Vec<T> = present.iter().map(|bit| make(if bit { random.random() } else { 0 })).collect();
            let expected: Vec<T> = present.set_indices().map(|row| values[row]).collect();
            for extend in [extend_with_present, extend_by_runs] {
                let mut dense = vec![make(7)];
                extend(&mut dense, &values, &present);
                assert_eq!(dense[1..], expected);
            }
            assert_eq!(spread(&expected, &present), values);
            assert_eq!(spread_by_runs(&expected, &present), values);
        }
    }

    #[test]
    fn both_ways_agree_with_a_loop_at_every_width() {
        check(|bits| bits as i8);
        check(|bits| bits as i32);
        check(|bits| bits as i64);
        check(|bits| bits);
    }
}

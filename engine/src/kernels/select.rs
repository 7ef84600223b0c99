//! Keeps some rows of arrays, where the processor can do that faster than Arrow's filter.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{FilterBuilder, FilterPredicate};

use crate::error::Result;

/// Arrow visits only the rows that are kept, which wins below one in this many.
const SPARSE: usize = 16;

pub(crate) struct RowFilter {
    mask: BooleanBuffer,
    count: usize,
    general: OnceLock<FilterPredicate>,
}

impl RowFilter {
    pub fn new(mask: BooleanBuffer) -> Self {
        Self { count: mask.count_set_bits(), mask, general: OnceLock::new() }
    }

    pub fn mask(&self) -> &BooleanBuffer {
        &self.mask
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn keeps_all(&self) -> bool {
        self.count == self.mask.len()
    }

    pub fn keeps_few(&self) -> bool {
        self.count < self.mask.len() / 4
    }

    /// When few rows remain their text is copied, so that they do not keep a large buffer alive.
    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        if self.keeps_all() {
            return Ok(values.clone());
        }
        let general = || FilterBuilder::new(&BooleanArray::new(self.mask.clone(), None)).optimize().build();
        let kept = self.compress(values).map_or_else(|| self.general.get_or_init(general).filter(values), Ok)?;
        Ok(match (kept.as_string_view_opt(), kept.as_binary_view_opt()) {
            (Some(text), _) if self.keeps_few() => Arc::new(text.gc()),
            (_, Some(bytes)) if self.keeps_few() => Arc::new(bytes.gc()),
            _ => kept,
        })
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn compress(&self, _: &ArrayRef) -> Option<ArrayRef> {
        None
    }

    /// For arrays whose first buffer has a slot of 4, 8 or 16 bytes for each row, and whose other parts can stay.
    #[cfg(target_arch = "x86_64")]
    fn compress(&self, values: &ArrayRef) -> Option<ArrayRef> {
        use arrow::buffer::{Buffer, NullBuffer};
        use arrow::datatypes::{ArrowNativeType, DataType};

        fn slots<T: ArrowNativeType>(buffer: &Buffer, mask: &BooleanBuffer) -> Buffer {
            let mut kept = Vec::new();
            super::presence::extend_with_present(&mut kept, &buffer.typed_data::<T>()[..mask.len()], mask);
            Buffer::from_vec(kept)
        }

        #[target_feature(enable = "bmi2,popcnt")]
        fn bits(bits: &BooleanBuffer, mask: &BooleanBuffer) -> Buffer {
            let (mut words, mut pending, mut filled) = (Vec::with_capacity(bits.len() / 64 + 1), 0u128, 0);
            for (word, mask) in bits.bit_chunks().iter_padded().zip(mask.bit_chunks().iter_padded()) {
                pending |= u128::from(std::arch::x86_64::_pext_u64(word, mask)) << filled;
                filled += mask.count_ones();
                if filled >= 64 {
                    words.push(pending as u64);
                    (pending, filled) = (pending >> 64, filled - 64);
                }
            }
            words.push(pending as u64);
            Buffer::from_vec(words)
        }

        if self.count < self.mask.len() / SPARSE || values.len() != self.mask.len() || !super::has_avx512() {
            return None;
        }
        let width = match values.data_type() {
            DataType::Utf8View | DataType::BinaryView => Some(16),
            DataType::Dictionary(key, _) => key.primitive_width(),
            DataType::Interval(_) => None,
            other => other.primitive_width(),
        };
        let slots = match width? {
            4 => slots::<u32>,
            8 => slots::<u64>,
            16 => slots::<u128>,
            _ => return None,
        };
        let data = Some(values.to_data()).filter(|data| data.offset() == 0)?;
        let mut buffers = data.buffers().to_vec();
        buffers[0] = slots(&buffers[0], &self.mask);
        // SAFETY: the processor has each feature that the function enables.
        let nulls = data.nulls().map(|nulls| unsafe { bits(nulls.inner(), &self.mask) });
        let nulls = nulls.map(|bits| NullBuffer::new(BooleanBuffer::new(bits, 0, self.count)));
        // SAFETY: each slot that is kept means what it did, since the buffers and children that it points into stay.
        Some(arrow::array::make_array(unsafe {
            data.into_builder().len(self.count).buffers(buffers).nulls(nulls).build_unchecked()
        }))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{DictionaryArray, Int32Array};
    use arrow::compute::{cast, filter};
    use arrow::datatypes::DataType;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_keeps_what_arrow_keeps() {
        let mut random = StdRng::seed_from_u64(6);
        for rows in 0..300 {
            let keys: Int32Array =
                (0..rows + 3).map(|_| random.random_bool(0.8).then(|| random.random_range(0..99))).collect();
            let long_text = (0..99).map(|number| Some("ab".repeat(number / 7)));
            let coded: ArrayRef = Arc::new(DictionaryArray::new(
                keys.clone(),
                Arc::new(arrow::array::StringViewArray::from_iter(long_text)),
            ));
            let types = [DataType::Int8, DataType::Int32, DataType::Float64, DataType::Decimal128(20, 2)];
            let others = types
                .iter()
                .map(|to| cast(&keys, to).unwrap())
                .chain([cast(&coded, &DataType::Utf8View).unwrap(), coded.clone()]);
            let mask: BooleanBuffer = (0..rows + 1).map(|_| random.random_bool([0.02, 0.2, 0.9][rows % 3])).collect();
            let mask = mask.slice(1, rows);
            for values in others.map(|values| values.slice(3, rows)) {
                let kept = RowFilter::new(mask.clone()).apply(&values).unwrap();
                kept.to_data().validate_full().unwrap();
                assert_eq!(&kept, &filter(&values, &BooleanArray::new(mask.clone(), None)).unwrap());
            }
        }
    }
}

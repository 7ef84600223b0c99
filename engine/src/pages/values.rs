//! The values of one page as an array. `None` is a damaged page.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BinaryViewArray, BooleanArray, DictionaryArray, Int32Array, StringViewArray, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use bytes::Bytes;
use parquet::basic::{Encoding, Type};

use super::{Layout, runs};
use crate::kernels::presence::spread;
use crate::kernels::vectorized;
use crate::kernels::views::{are_utf8, view};

pub(super) struct Values<'a> {
    pub layout: &'a Layout,
    pub encoding: Encoding,
    pub bytes: Bytes,
    /// Of those that are not NULL.
    pub count: usize,
    pub nulls: Option<NullBuffer>,
    /// The place among them of the one value that is wanted. There are no `nulls` then.
    pub only: Option<usize>,
}

impl Values<'_> {
    pub fn decode(self) -> Option<ArrayRef> {
        match (self.layout.physical, self.layout.data_type.primitive_width()) {
            (Type::BYTE_ARRAY, _) => self.strings(),
            (Type::BOOLEAN, _) => self.booleans(),
            (Type::FIXED_LEN_BYTE_ARRAY, _) => self.wide_decimals(),
            (Type::INT32, Some(16)) => self.numbers(|number| i128::from(number as i32)),
            (_, Some(1)) => self.numbers(|number| number as i8),
            (_, Some(2)) => self.numbers(|number| number as i16),
            (_, Some(4)) => self.numbers(|number| number as i32),
            (_, Some(8)) => self.numbers(|number| number),
            _ => self.numbers(i128::from),
        }
    }

    pub fn keys_into(self, dictionary: &ArrayRef) -> Option<ArrayRef> {
        let keys = match self.only {
            Some(place) => vec![runs::index_at(&self.bytes, place)?],
            None => runs::indexes(&self.bytes, self.count)?,
        };
        let greatest = vectorized(
            #[inline(always)]
            || keys.iter().fold(0, |greatest, &key| key.max(greatest)),
        );
        if !keys.is_empty() && greatest as usize >= dictionary.len() {
            return None;
        }
        let keys = Int32Array::new(ScalarBuffer::from(self.with_slots_for_nulls(keys)), self.nulls);
        // SAFETY: every key that is not NULL was found above to lie within the dictionary.
        Some(Arc::new(unsafe { DictionaryArray::new_unchecked(keys, dictionary.clone()) }))
    }

    fn wanted(&self) -> Range<usize> {
        self.only.map_or(0..self.count, |place| place..place + 1)
    }

    fn with_slots_for_nulls<T: ArrowNativeType>(&self, dense: Vec<T>) -> Buffer {
        Buffer::from_vec(self.nulls.as_ref().map(|nulls| spread(&dense, nulls.inner())).unwrap_or(dense))
    }

    fn primitive<T: ArrowNativeType>(self, dense: Vec<T>) -> Option<ArrayRef> {
        let rows = self.nulls.as_ref().map_or(dense.len(), NullBuffer::len);
        let data = ArrayData::builder(self.layout.data_type.clone()).add_buffer(self.with_slots_for_nulls(dense));
        let data = data.len(rows).build().ok()?.into_builder().nulls(self.nulls);
        // SAFETY: the values were checked just now, and there is a bit for each. Checking again would count them.
        Some(make_array(unsafe { data.build_unchecked() }))
    }

    /// A float passes as its bits.
    fn numbers<T: ArrowNativeType>(self, narrow: impl Fn(i64) -> T + Copy) -> Option<ArrayRef> {
        let (wanted, bytes) = (self.wanted(), &self.bytes[..]);
        let dense = match (self.encoding, self.layout.physical) {
            (Encoding::DELTA_BINARY_PACKED, Type::INT32 | Type::INT64) => {
                let mut values = runs::deltas(&mut &*bytes, self.count, wanted.end, narrow)?;
                if wanted.start > 0 { values.split_off(wanted.start) } else { values }
            }
            (Encoding::PLAIN, Type::INT32 | Type::FLOAT) => {
                bytes.as_chunks().0.get(wanted)?.iter().map(|bits| narrow(i32::from_le_bytes(*bits).into())).collect()
            }
            (Encoding::PLAIN, _) => {
                bytes.as_chunks().0.get(wanted)?.iter().map(|bits| narrow(i64::from_le_bytes(*bits))).collect()
            }
            _ => return None,
        };
        self.primitive(dense)
    }

    fn wide_decimals(self) -> Option<ArrayRef> {
        let (count, width) = (self.count, self.layout.fixed_bytes);
        let bytes = self.bytes.get(..count * width).filter(|_| self.encoding == Encoding::PLAIN)?;
        let value = |index: usize| {
            i128::from_be_bytes(crate::kernels::views::first_sixteen(&bytes[index * width..])) >> (128 - 8 * width)
        };
        let dense = self.wanted().map(value).collect();
        self.primitive(dense)
    }

    fn booleans(self) -> Option<ArrayRef> {
        let count = self.count;
        if self.encoding != Encoding::PLAIN || self.bytes.len() < count.div_ceil(8) {
            return None;
        }
        let mut bits = BooleanBuffer::new(
            Buffer::from(&self.bytes[..count.div_ceil(8)]),
            self.wanted().start,
            self.wanted().len(),
        );
        if let Some(nulls) = &self.nulls {
            let mut dense = bits.iter();
            bits = nulls.iter().map(|is_present| is_present && dense.next() == Some(true)).collect();
        }
        Some(Arc::new(BooleanArray::new(bits, self.nulls)))
    }

    fn strings(self) -> Option<ArrayRef> {
        let (count, mut rest) = (self.count, &self.bytes[..]);
        let (lengths, gap) = match self.encoding {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => (runs::deltas(&mut rest, count, count, |length| length as u32)?, 0),
            Encoding::PLAIN => (plain_lengths(rest, count)?, size_of::<u32>()),
            _ => return None,
        };
        let bytes_of = |lengths: &[u32]| {
            u32::try_from(lengths.iter().map(|&length| u64::from(length) + gap as u64).sum::<u64>()).ok()
        };
        let (before, lengths) = (&lengths[..self.wanted().start], &lengths[self.wanted()]);
        let text = self.bytes.slice_ref(rest.get(bytes_of(before)? as usize..)?.get(..bytes_of(lengths)? as usize)?);
        let values = || {
            let mut end = 0;
            lengths.iter().map(move |&length| -> Range<usize> {
                end += gap + length as usize;
                end - length as usize..end
            })
        };
        let is_text = self.layout.data_type == DataType::Utf8View;
        if is_text && !are_utf8(&text, values()) {
            return None;
        }
        let views = self.with_slots_for_nulls(values().map(|value| view(&text, value, 0)).collect()).into();
        Some(match is_text {
            // SAFETY: each view is empty or of a range of the one buffer, and those were found to be UTF-8.
            true => Arc::new(unsafe { StringViewArray::new_unchecked(views, vec![text.into()], self.nulls) }),
            // SAFETY: the same, and any bytes will do.
            false => Arc::new(unsafe { BinaryViewArray::new_unchecked(views, vec![text.into()], self.nulls) }),
        })
    }
}

/// Each value follows its length.
fn plain_lengths(mut bytes: &[u8], count: usize) -> Option<Vec<u32>> {
    let mut lengths = Vec::with_capacity(count.min(bytes.len() / size_of::<u32>()));
    for _ in 0..count {
        let (length, rest) = bytes.split_first_chunk()?;
        lengths.push(u32::from_le_bytes(*length));
        bytes = rest.get(u32::from_le_bytes(*length) as usize..)?;
    }
    Some(lengths)
}

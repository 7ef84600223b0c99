//! Columns that Parquet stores as INT32 or INT64: packed deltas, or a dictionary if that is smaller.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit, TimestampMicrosecondType,
};
use parquet::basic::Encoding;

use super::chunk::ChunkWriter;
use super::statistics::{Bounds, integer_bytes};
use super::{EncodedChunk, packing};
use crate::encode::sketch::Sketch;
use crate::error::Result;
use crate::kernels::presence::extend_with_present;
use crate::kernels::vectorized;

/// What an entry of a sorted dictionary takes once compressed, roughly.
const DICTIONARY_ENTRY_BITS: usize = 16;
/// Over a wider range the look-up table leaves the cache, and a dictionary seldom wins.
const MAX_DICTIONARY_SPAN: usize = 1 << 15;

type Gather = fn(&dyn Array, &mut Vec<i64>);

fn gatherer(data_type: &DataType) -> Option<Gather> {
    Some(match data_type {
        DataType::Int8 => |array, out| gather::<Int8Type>(array, i64::from, out),
        DataType::Int16 => |array, out| gather::<Int16Type>(array, i64::from, out),
        DataType::Int32 => |array, out| gather::<Int32Type>(array, i64::from, out),
        DataType::Int64 => |array, out| gather::<Int64Type>(array, i64::from, out),
        DataType::Date32 => |array, out| gather::<Date32Type>(array, i64::from, out),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            |array, out| gather::<TimestampMicrosecondType>(array, i64::from, out)
        }
        DataType::Decimal128(..=18, _) => |array, out| gather::<Decimal128Type>(array, |value| value as i64, out),
        _ => return None,
    })
}

/// Appends the values that are not NULL.
fn gather<T: ArrowPrimitiveType>(array: &dyn Array, widen: impl Fn(T::Native) -> i64, out: &mut Vec<i64>) {
    let (values, mut dense) = (&array.as_primitive::<T>().values()[..], Vec::new());
    array.nulls().iter().for_each(|nulls| extend_with_present(&mut dense, values, nulls.inner()));
    let present = if array.nulls().is_some() { &dense } else { values };
    let start = out.len();
    out.resize(start + present.len(), 0);
    vectorized(
        #[inline(always)]
        || out[start..].iter_mut().zip(present).for_each(|(slot, &value)| *slot = widen(value)),
    );
}

pub(super) fn handles(data_type: &DataType) -> bool {
    gatherer(data_type).is_some()
}

pub(super) fn encode(arrays: &[&ArrayRef], mut chunk: ChunkWriter) -> Result<(EncodedChunk, Sketch)> {
    let mut values = Vec::with_capacity(chunk.value_count());
    for array in arrays {
        gatherer(array.data_type()).expect("the encoder was chosen for this type")(array.as_ref(), &mut values);
    }
    let pages = chunk.full_pages();
    let extremes: Vec<_> = pages.iter().map(|(_, range)| min_max(&values[range.clone()])).collect();
    let overall = extremes.iter().flatten().copied().reduce(|(min, max), (low, high)| (min.min(low), max.max(high)));
    let dictionary = overall.and_then(|(min, max)| Dictionary::if_smaller(&values, min, max));

    chunk.sketch.add_numbers(dictionary.as_ref().map_or(&values, |dictionary| &dictionary.entries));
    let physical = chunk.column().physical_type();
    let mut encoded = Vec::new();
    if let Some(Dictionary { entries, .. }) = &dictionary {
        for entry in entries {
            encoded.extend_from_slice(&entry.to_le_bytes()[..integer_bytes(physical)]);
        }
        chunk.write_dictionary(entries.len(), &encoded)?;
    }
    let mut indexes = Vec::new();
    for ((rows, range), extremes) in pages.into_iter().zip(extremes) {
        encoded.clear();
        let encoding = if let Some(dictionary) = &dictionary {
            indexes.clear();
            indexes.extend(values[range].iter().map(|&value| dictionary.index_of(value)));
            packing::put_indexes(&indexes, dictionary.entries.len(), &mut encoded);
            Encoding::RLE_DICTIONARY
        } else {
            packing::put_deltas(&values[range], physical, &mut encoded);
            Encoding::DELTA_BINARY_PACKED
        };
        chunk.write_page(rows, encoding, &encoded, extremes.map(|(min, max)| Bounds::Integers(min, max)))?;
    }
    chunk.finish()
}

fn min_max(values: &[i64]) -> Option<(i64, i64)> {
    let first = *values.first()?;
    Some(vectorized(
        #[inline(always)]
        || values.iter().fold((first, first), |(min, max), &value| (min.min(value), max.max(value))),
    ))
}

/// The distinct values of a narrow range, found with a table and no hashing.
struct Dictionary {
    min: i64,
    /// Ascending.
    entries: Vec<i64>,
    /// Each value's place in `entries`, by its distance from `min`.
    indexes: Vec<u16>,
}

impl Dictionary {
    fn if_smaller(values: &[i64], min: i64, max: i64) -> Option<Self> {
        let span =
            usize::try_from(max.abs_diff(min)).ok().filter(|&span| span < MAX_DICTIONARY_SPAN.min(values.len()))?;
        let delta_bits = packing::delta_width(values) * values.len();
        if delta_bits == 0 {
            return None;
        }
        let mut indexes = vec![0u16; span + 1];
        for &value in values {
            indexes[(value - min) as usize] = 1;
        }
        let mut entries = Vec::new();
        for (index, value) in indexes.iter_mut().zip(min..=max).filter(|(seen, _)| **seen != 0) {
            *index = entries.len() as u16;
            entries.push(value);
        }
        let bits = packing::bit_width(entries.len() as u64 - 1) * values.len() + entries.len() * DICTIONARY_ENTRY_BITS;
        (bits < delta_bits).then_some(Self { min, entries, indexes })
    }

    fn index_of(&self, value: i64) -> u32 {
        self.indexes[(value - self.min) as usize].into()
    }
}

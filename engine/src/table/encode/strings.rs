//! Text and binary columns: a dictionary if values repeat, else their lengths and then their bytes.
//!
//! Input that already has a dictionary is never expanded. Each entry in use is looked up once, and
//! after that a row costs one table look-up.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::Int32Type;
use foldhash::HashMap;
use parquet::basic::{Encoding, Type};

use super::chunk::ChunkWriter;
use super::statistics::Bounds;
use super::{EncodedChunk, PAGE_ROWS, packing};
use crate::error::Result;

const MAX_PAGE_BYTES: usize = 1 << 20;
const MAX_DICTIONARY_BYTES: usize = 2 << 20;
/// A dictionary is given up if it has found next to no repeats after this many values.
const SAMPLE_VALUES: usize = 4096;
/// The longest string that an Arrow view holds in itself.
const INLINE_BYTES: usize = 12;

pub(super) fn encode(arrays: &[&ArrayRef], chunk: ChunkWriter) -> Result<EncodedChunk> {
    let parts: Vec<Part> = arrays.iter().map(|array| Part::new(array)).collect();
    match Dictionary::if_repetitive(&parts, chunk.value_count()) {
        Some((dictionary, indexes)) => write_indexes(&dictionary, &indexes, chunk),
        None => write_values(&parts, chunk),
    }
}

/// The distinct values of a column, and the place among them of each row that is not NULL. `None` if
/// too few repeat.
pub(crate) fn dictionary_of(array: &ArrayRef) -> Option<(BinaryViewArray, Vec<u32>)> {
    let parts = [Part::new(array)];
    let (dictionary, indexes) = Dictionary::if_repetitive(&parts, array.len() - array.logical_null_count())?;
    Some((BinaryViewArray::from_iter_values(dictionary.entries.iter().map(|entry| entry.bytes)), indexes))
}

/// One batch's share of the column.
struct Part {
    rows: usize,
    nulls: Option<NullBuffer>,
    /// Each row's place in `values`, if the input has a dictionary.
    keys: Option<ScalarBuffer<i32>>,
    values: BinaryViewArray,
}

impl Part {
    fn new(array: &ArrayRef) -> Self {
        let dictionary = array.as_dictionary_opt::<Int32Type>();
        let values = dictionary.map_or(array, |dictionary| dictionary.values());
        Self {
            rows: array.len(),
            nulls: array.logical_nulls(),
            keys: dictionary.map(|dictionary| dictionary.keys().values().clone()),
            values: match values.as_string_view_opt() {
                Some(text) => text.clone().to_binary_view(),
                None => values.as_binary_view().clone(),
            },
        }
    }

    /// The runs of non-null rows among `rows`.
    fn runs(&self, rows: Range<usize>) -> Vec<Range<usize>> {
        let Some(nulls) = &self.nulls else { return vec![rows] };
        let present = nulls.inner().slice(rows.start, rows.len());
        present.set_slices().map(|(start, end)| rows.start + start..rows.start + end).collect()
    }

    /// Equal for parts whose `values` are the same memory, however they were rewrapped.
    fn values_identity(&self) -> Vec<usize> {
        let buffers = self.values.data_buffers().iter().map(|buffer| buffer.as_ptr().addr());
        [self.values.views().as_ptr().addr(), self.values.len()].into_iter().chain(buffers).collect()
    }
}

/// A string, ordered by its bytes, with the first sixteen as a number that settles most comparisons.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Value<'a> {
    prefix: u128,
    bytes: &'a [u8],
}

impl<'a> Value<'a> {
    #[inline]
    fn at(values: &'a BinaryViewArray, position: usize) -> Self {
        let bytes = values.value(position);
        let prefix = match (bytes.first_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
            (Some(start), ..) => u128::from_be_bytes(*start),
            (None, Some(start), Some(end)) if bytes.len() > INLINE_BYTES => {
                let rest = u64::from_be_bytes(*end) << (8 * (16 - bytes.len()));
                u128::from(u64::from_be_bytes(*start)) << 64 | u128::from(rest)
            }
            // Arrow pads an inline string with zeros.
            _ => (values.views()[position] >> 32).swap_bytes(),
        };
        Self { prefix, bytes }
    }
}

#[derive(Default)]
struct Extremes<'a>(Option<(Value<'a>, Value<'a>)>);

impl<'a> Extremes<'a> {
    #[inline]
    fn include(&mut self, value: Value<'a>) {
        let (min, max) = self.0.get_or_insert((value, value));
        if value.prefix <= min.prefix && value < *min {
            *min = value;
        } else if value.prefix >= max.prefix && value > *max {
            *max = value;
        }
    }

    fn take(&mut self) -> Option<Bounds<'a>> {
        self.0.take().map(|(min, max)| Bounds::Strings(min.bytes, max.bytes))
    }
}

#[derive(Default)]
struct Dictionary<'a> {
    entries: Vec<Value<'a>>,
    bytes: usize,
    /// By the whole Arrow view, which spares short strings a comparison of bytes.
    short: HashMap<u128, u32>,
    long: HashMap<&'a [u8], u32>,
}

impl<'a> Dictionary<'a> {
    /// The dictionary, and an index into it for each of the `count` non-null rows.
    fn if_repetitive(parts: &'a [Part], count: usize) -> Option<(Self, Vec<u32>)> {
        const UNSEEN: u32 = u32::MAX;
        let mut dictionary = Self::default();
        let mut indexes = Vec::with_capacity(count);
        let mut translations: HashMap<Vec<usize>, Vec<u32>> = HashMap::default();
        for part in parts {
            let mut keyed = part.keys.as_ref().map(|keys| {
                (keys, translations.entry(part.values_identity()).or_insert_with(|| vec![UNSEEN; part.values.len()]))
            });
            for start in (0..part.rows).step_by(SAMPLE_VALUES) {
                for run in part.runs(start..part.rows.min(start + SAMPLE_VALUES)) {
                    let Some((keys, translation)) = &mut keyed else {
                        indexes.extend(run.map(|row| dictionary.index_of(&part.values, row)));
                        continue;
                    };
                    let translation = translation.as_mut_slice();
                    indexes.extend(keys[run].iter().map(|&key| {
                        let index = &mut translation[key as usize];
                        if *index == UNSEEN {
                            *index = dictionary.add_entry_of(&part.values, key as usize);
                        }
                        *index
                    }));
                }
                let distinct = dictionary.entries.len();
                let looks_unique = indexes.len() >= SAMPLE_VALUES && distinct > indexes.len() - indexes.len() / 20;
                if looks_unique || distinct > count / 2 || dictionary.bytes > MAX_DICTIONARY_BYTES {
                    return None;
                }
            }
        }
        (count > 0).then_some((dictionary, indexes))
    }

    #[inline]
    fn index_of(&mut self, values: &'a BinaryViewArray, position: usize) -> u32 {
        let view = values.views()[position];
        let known = if view as u32 as usize <= INLINE_BYTES {
            self.short.get(&view)
        } else {
            self.long.get(values.value(position))
        };
        known.copied().unwrap_or_else(|| self.add_entry_of(values, position))
    }

    /// Finds the string if it is there already.
    #[cold]
    fn add_entry_of(&mut self, values: &'a BinaryViewArray, position: usize) -> u32 {
        let value = Value::at(values, position);
        let next = self.entries.len() as u32;
        let index = if value.bytes.len() <= INLINE_BYTES {
            *self.short.entry(values.views()[position]).or_insert(next)
        } else {
            *self.long.entry(value.bytes).or_insert(next)
        };
        if index == next {
            self.entries.push(value);
            self.bytes += size_of::<u32>() + value.bytes.len();
        }
        index
    }
}

fn write_indexes<'a>(dictionary: &Dictionary<'a>, indexes: &[u32], mut chunk: ChunkWriter<'a>) -> Result<EncodedChunk> {
    let entries = &dictionary.entries;
    let mut encoded = Vec::with_capacity(dictionary.bytes);
    for entry in entries {
        encoded.extend_from_slice(&(entry.bytes.len() as u32).to_le_bytes());
        encoded.extend_from_slice(entry.bytes);
    }
    chunk.write_dictionary(entries.len(), &encoded)?;
    for (rows, range) in chunk.full_pages() {
        let indexes = &indexes[range];
        let mut used = vec![false; entries.len()];
        for &index in indexes {
            used[index as usize] = true;
        }
        let mut extremes = Extremes::default();
        entries.iter().zip(used).filter(|(_, used)| *used).for_each(|(entry, _)| extremes.include(*entry));
        encoded.clear();
        packing::put_indexes(indexes, entries.len(), &mut encoded);
        chunk.write_page(rows, Encoding::RLE_DICTIONARY, &encoded, extremes.take())?;
    }
    chunk.finish()
}

fn write_values<'a>(parts: &'a [Part], mut chunk: ChunkWriter<'a>) -> Result<EncodedChunk> {
    let mut page = OpenPage::default();
    for part in parts {
        for row in 0..part.rows {
            if part.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                page.push(Value::at(&part.values, part.keys.as_ref().map_or(row, |keys| keys[row] as usize)));
            }
            page.rows += 1;
            if page.rows == PAGE_ROWS || page.bytes.len() >= MAX_PAGE_BYTES {
                page.write_to(&mut chunk)?;
            }
        }
    }
    if page.rows > 0 {
        page.write_to(&mut chunk)?;
    }
    chunk.finish()
}

#[derive(Default)]
struct OpenPage<'a> {
    rows: usize,
    lengths: Vec<i64>,
    bytes: Vec<u8>,
    extremes: Extremes<'a>,
    encoded: Vec<u8>,
}

impl<'a> OpenPage<'a> {
    #[inline]
    fn push(&mut self, value: Value<'a>) {
        self.lengths.push(value.bytes.len() as i64);
        self.bytes.extend_from_slice(value.bytes);
        self.extremes.include(value);
    }

    fn write_to(&mut self, chunk: &mut ChunkWriter<'a>) -> Result<()> {
        self.encoded.clear();
        packing::put_deltas(&self.lengths, Type::INT32, &mut self.encoded);
        self.encoded.extend_from_slice(&self.bytes);
        self.lengths.clear();
        self.bytes.clear();
        let rows = std::mem::take(&mut self.rows);
        chunk.write_page(rows, Encoding::DELTA_LENGTH_BYTE_ARRAY, &self.encoded, self.extremes.take())
    }
}

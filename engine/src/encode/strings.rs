//! Text and binary columns: a dictionary if values repeat, else their lengths and then their bytes.
//!
//! Input that already has a dictionary is never expanded. Each entry in use is looked up once, and
//! after that a row costs one table look-up.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, ByteView, DictionaryArray, Int32Array, NullBufferBuilder,
};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Int32Type, ToByteSlice};
use foldhash::HashMap;
use parquet::basic::{Encoding, Type};

use super::chunk::ChunkWriter;
use super::statistics::Bounds;
use super::{EncodedChunk, PAGE_ROWS, packing};
use crate::encode::sketch::Sketch;
use crate::error::Result;
use crate::kernels::presence::{extend_with_present, spread};
use crate::kernels::views::INLINE_BYTES;

/// A look-up has to decompress a whole page for one value.
const MAX_PAGE_BYTES: usize = 64 << 10;
const MAX_DICTIONARY_BYTES: usize = 2 << 20;
/// A dictionary is given up if it has found next to no repeats after this many values.
const SAMPLE_VALUES: usize = 4096;
/// After a sort, text lies scattered. It is asked for this many rows before it is copied.
const ROWS_AHEAD: usize = 16;

pub(super) fn encode(arrays: &[&ArrayRef], chunk: ChunkWriter) -> Result<(EncodedChunk, Sketch)> {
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

/// The pieces of a text column as one array with a dictionary. `None` for other types, or if too few values repeat.
pub(crate) fn with_one_dictionary(pieces: &[ArrayRef]) -> Option<ArrayRef> {
    let is_text = |piece: &ArrayRef| matches!(piece.data_type(), DataType::Utf8View | DataType::Dictionary(..));
    let parts: Vec<Part> =
        pieces.iter().map(|piece| is_text(piece).then(|| Part::new(piece))).collect::<Option<_>>()?;
    let mut present = NullBufferBuilder::new(parts.iter().map(|part| part.rows).sum());
    for part in &parts {
        match &part.nulls {
            Some(nulls) => present.append_buffer(nulls),
            None => present.append_n_non_nulls(part.rows),
        }
    }
    let (rows, nulls) = (present.len(), present.finish());
    let (dictionary, indexes) =
        Dictionary::if_repetitive(&parts, rows - nulls.as_ref().map_or(0, NullBuffer::null_count))?;
    let entries = BinaryViewArray::from_iter_values(dictionary.entries.iter().map(|entry| entry.bytes));
    let keys = Buffer::from_vec(nulls.as_ref().map(|nulls| spread(&indexes, nulls.inner())).unwrap_or(indexes));
    let keys = Int32Array::new(keys.into(), nulls);
    Some(Arc::new(DictionaryArray::try_new(keys, Arc::new(entries.to_string_view().ok()?)).ok()?))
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

    /// The slots of those of `rows` that are not NULL.
    fn present<'a, T: ArrowNativeType>(&self, slots: &'a [T], rows: Range<usize>, dense: &'a mut Vec<T>) -> &'a [T] {
        let Some(nulls) = &self.nulls else { return &slots[rows] };
        dense.clear();
        extend_with_present(dense, &slots[rows.clone()], &nulls.inner().slice(rows.start, rows.len()));
        dense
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
    #[inline(always)]
    fn of(view: &'a u128, values: &'a BinaryViewArray) -> Self {
        let bytes = bytes_of(view, values);
        let prefix = match (bytes.first_chunk(), bytes.first_chunk(), bytes.last_chunk()) {
            (Some(start), ..) => u128::from_be_bytes(*start),
            (None, Some(start), Some(end)) if bytes.len() > INLINE_BYTES => {
                let rest = u64::from_be_bytes(*end) << (8 * (16 - bytes.len()));
                u128::from(u64::from_be_bytes(*start)) << 64 | u128::from(rest)
            }
            // Arrow pads an inline string with zeros.
            _ => (*view >> 32).swap_bytes(),
        };
        Self { prefix, bytes }
    }
}

#[inline(always)]
fn bytes_of<'a>(view: &'a u128, values: &'a BinaryViewArray) -> &'a [u8] {
    let ByteView { length, buffer_index, offset, .. } = ByteView::from(*view);
    match length as usize {
        length @ ..=INLINE_BYTES => &view.to_byte_slice()[size_of::<u32>()..][..length],
        length => &values.data_buffers()[buffer_index as usize][offset as usize..][..length],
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
        let (mut dense_keys, mut dense_rows) = (Vec::new(), Vec::new());
        let every_row: Vec<u32> = (0..SAMPLE_VALUES as u32).collect();
        for part in parts {
            let mut keyed = part.keys.as_ref().map(|keys| {
                (keys, translations.entry(part.values_identity()).or_insert_with(|| vec![UNSEEN; part.values.len()]))
            });
            let views = &part.values.views()[..];
            for start in (0..part.rows).step_by(SAMPLE_VALUES) {
                let rows = start..part.rows.min(start + SAMPLE_VALUES);
                if let Some((keys, translation)) = &mut keyed {
                    let translation = translation.as_mut_slice();
                    indexes.extend(part.present(keys, rows, &mut dense_keys).iter().map(|&key| {
                        let index = &mut translation[key as usize];
                        if *index == UNSEEN {
                            *index = dictionary.add(&views[key as usize], &part.values);
                        }
                        *index
                    }));
                } else {
                    dense_rows.clear();
                    match &part.nulls {
                        Some(nulls) => extend_with_present(
                            &mut dense_rows,
                            &every_row[..rows.len()],
                            &nulls.inner().slice(start, rows.len()),
                        ),
                        None => dense_rows.extend_from_slice(&every_row[..rows.len()]),
                    }
                    indexes.extend(
                        dense_rows.iter().map(|&row| dictionary.index_of(&views[start + row as usize], &part.values)),
                    );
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

    #[inline(always)]
    fn index_of(&mut self, view: &'a u128, values: &'a BinaryViewArray) -> u32 {
        let is_short = *view as u32 as usize <= INLINE_BYTES;
        let known = if is_short { self.short.get(view) } else { self.long.get(bytes_of(view, values)) };
        known.copied().unwrap_or_else(|| self.add(view, values))
    }

    /// Finds the string if it is there already.
    #[cold]
    fn add(&mut self, view: &'a u128, values: &'a BinaryViewArray) -> u32 {
        let value = Value::of(view, values);
        let next = self.entries.len() as u32;
        let index = if value.bytes.len() <= INLINE_BYTES {
            *self.short.entry(*view).or_insert(next)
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

fn write_indexes<'a>(
    dictionary: &Dictionary<'a>,
    indexes: &[u32],
    mut chunk: ChunkWriter<'a>,
) -> Result<(EncodedChunk, Sketch)> {
    let entries = &dictionary.entries;
    let mut encoded = Vec::with_capacity(dictionary.bytes);
    for entry in entries {
        encoded.extend_from_slice(&(entry.bytes.len() as u32).to_le_bytes());
        encoded.extend_from_slice(entry.bytes);
        chunk.sketch.add_bytes(entry.bytes);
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

fn write_values<'a>(parts: &'a [Part], mut chunk: ChunkWriter<'a>) -> Result<(EncodedChunk, Sketch)> {
    let mut page = OpenPage::default();
    for part in parts {
        let views = &part.values.views()[..];
        for row in 0..part.rows {
            if let Some(later) = views.get(row + ROWS_AHEAD).map(|&view| ByteView::from(view))
                && later.length as usize > INLINE_BYTES
                && let Some(buffer) = part.values.data_buffers().get(later.buffer_index as usize)
            {
                buffer.get(later.offset as usize).into_iter().for_each(crate::kernels::prefetch);
            }
            if part.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                let value = Value::of(&views[part.keys.as_ref().map_or(row, |keys| keys[row] as usize)], &part.values);
                chunk.sketch.add_bytes(value.bytes);
                page.push(value);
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

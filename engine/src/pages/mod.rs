//! Decodes the pages of flat Parquet columns, for scans of tables and loads of files alike.
//!
//! Unlike the parquet crate's reader, it takes any one page by itself and leaves dictionaries
//! unexpanded. Nested columns, and types and encodings that few files use, are left to that reader.

mod header;
mod runs;
#[cfg(test)]
mod tests;
mod values;

use arrow::array::{ArrayRef, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, TimeUnit};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::metadata::ColumnChunkMetaData;

pub(crate) use self::header::are_plausible;
use self::header::{ALWAYS_PLAUSIBLE_BYTES, Header, Kind};
use self::values::Values;
use crate::compression::Codec;

/// A page is decoded whole, and a run can claim any number of values in a few bytes.
const MAX_PAGE_VALUES: usize = 1 << 21;

/// How a column chunk is stored, and the type that it is read as.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    data_type: DataType,
    physical: Type,
    fixed_bytes: usize,
    is_optional: bool,
    codec: Codec,
}

pub(crate) enum Page {
    Dictionary(ArrayRef),
    /// Values of the column's type, or `Int32` keys into the dictionary.
    Rows(ArrayRef),
}

impl Layout {
    /// None if the chunk is one for the parquet crate. `data_type` is the one which that would give it.
    pub fn of(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let (column, physical) = (chunk.column_descr(), chunk.column_type());
        let is_known_type = match (physical, data_type) {
            (Type::FIXED_LEN_BYTE_ARRAY, Decimal128(..)) => (1..=16).contains(&column.type_length()),
            (Type::INT32, Int8 | Int16 | Int32 | Date32 | Decimal128(..))
            | (Type::INT64, Int64 | Decimal128(..))
            | (Type::INT64, Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond | TimeUnit::Nanosecond, _))
            | (Type::FLOAT, Float32)
            | (Type::DOUBLE, Float64)
            | (Type::BOOLEAN, Boolean)
            | (Type::BYTE_ARRAY, Utf8View | BinaryView) => true,
            _ => false,
        };
        let codec = match chunk.compression() {
            Compression::UNCOMPRESSED => Codec::None,
            Compression::SNAPPY => Codec::Snappy,
            Compression::LZ4_RAW => Codec::Lz4Block,
            Compression::ZSTD(_) => Codec::Zstd,
            _ => return None,
        };
        let is_flat = column.path().parts().len() == 1 && column.max_rep_level() == 0;
        let (fixed_bytes, is_optional) = (column.type_length().max(0) as usize, column.max_def_level() > 0);
        let layout = || Self { data_type: data_type.clone(), physical, fixed_bytes, is_optional, codec };
        (is_known_type && is_flat).then(layout)
    }

    /// The bytes that a page takes, if `start` holds its header and it is one that [`decode`](Self::decode) knows.
    pub fn page_length(&self, start: &[u8]) -> Option<usize> {
        let mut body = start;
        let header = Header::read(&mut body)?;
        let is_known = match header.encoding? {
            Encoding::DELTA_BINARY_PACKED => matches!(self.physical, Type::INT32 | Type::INT64),
            _ => header.kind != Kind::Other,
        };
        let is_small = header.values <= MAX_PAGE_VALUES && header.uncompressed_bytes as i64 <= ALWAYS_PLAUSIBLE_BYTES;
        (is_known && is_small && !(header.has_old_levels && self.is_optional))
            .then(|| header.stored_bytes.saturating_add(start.len() - body.len()))
    }

    /// Takes the first page off `pages`. None if it is damaged.
    pub fn decode(&self, pages: &mut Bytes, dictionary: Option<&ArrayRef>) -> Option<Page> {
        self.decode_some(pages, dictionary, None)
    }

    /// The same as one row of the page's rows, for less work.
    pub fn decode_row(&self, mut page: Bytes, dictionary: Option<&ArrayRef>, row: usize) -> Option<ArrayRef> {
        match self.decode_some(&mut page, dictionary, Some(row))? {
            Page::Rows(rows) => Some(rows),
            Page::Dictionary(_) => None,
        }
    }

    fn decode_some(&self, pages: &mut Bytes, dictionary: Option<&ArrayRef>, row: Option<usize>) -> Option<Page> {
        let mut rest = &pages[..];
        let header = Header::read(&mut rest).filter(|header| header.values <= MAX_PAGE_VALUES)?;
        let header_bytes = pages.len() - rest.len();
        take(pages, header_bytes)?;
        let mut bytes = take(pages, header.stored_bytes)?;
        let mut levels = take(&mut bytes, header.level_bytes)?;
        if self.codec != Codec::None && !header.is_left_uncompressed {
            let length = header.uncompressed_bytes.checked_sub(header.level_bytes)?;
            bytes = self.codec.decompress_exactly(&bytes, length)?.into();
        }
        let mut nulls = None;
        if self.is_optional && header.kind != Kind::Dictionary {
            if header.kind == Kind::Data {
                let length = u32::from_le_bytes(*take(&mut bytes, size_of::<u32>())?.first_chunk()?);
                levels = take(&mut bytes, length as usize)?;
            }
            let present = NullBuffer::new(runs::presence(&levels, header.values)?);
            nulls = (present.null_count() > 0).then_some(present);
        }
        let (count, mut only) = (header.values - nulls.as_ref().map_or(0, NullBuffer::null_count), row);
        if row.is_some_and(|row| row >= header.values) {
            return None;
        }
        if let Some(row) = row
            && let Some(present) = nulls.take()
        {
            if present.is_null(row) {
                return Some(Page::Rows(new_null_array(&self.data_type, 1)));
            }
            only = Some(present.inner().slice(0, row).count_set_bits());
        }
        let values = Values { layout: self, encoding: header.encoding?, bytes, count, nulls, only };
        match (header.kind, values.encoding) {
            (Kind::Other, _) => None,
            (Kind::Dictionary, _) => Values { encoding: Encoding::PLAIN, ..values }.decode().map(Page::Dictionary),
            (_, Encoding::RLE_DICTIONARY) => values.keys_into(dictionary?).map(Page::Rows),
            _ => values.decode().map(Page::Rows),
        }
    }
}

fn take(bytes: &mut Bytes, count: usize) -> Option<Bytes> {
    (count <= bytes.len()).then(|| bytes.split_to(count))
}

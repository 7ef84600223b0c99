//! Takes arrays apart into the streams of one stripe.
//!
//! ORC stores nothing for a NULL, nor for anything inside one. So each column's NULLs are written
//! and removed before its values, and its children, are looked at.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BinaryViewArray, BooleanArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::filter;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{ColumnEncoding, Stream, StripeFooter};

use super::runs::{Sign, put_bits, put_bytes, put_decimal, put_integers};
use super::{Counts, append_blocks};
use crate::compression::{Codec, Compressor};
use crate::encode::dictionary_of;
use crate::error::{Error, Result};

/// 2015-01-01, from which ORC counts seconds.
const ORC_EPOCH_SECONDS: i64 = 1_420_070_400;
const MICROS_PER_SECOND: i64 = 1_000_000;

pub(super) struct StripeWriter {
    pub compressor: Compressor,
    pub stored: Vec<u8>,
    pub footer: StripeFooter,
    /// One for each column so far.
    pub counts: Vec<Counts>,
    plain: Vec<u8>,
}

impl StripeWriter {
    /// Starts with the root, a struct that is never NULL.
    pub fn new(rows: u64, codec: Codec) -> Self {
        let columns = vec![encoding(Encoding::Direct)];
        Self {
            compressor: Compressor::new(codec),
            stored: Vec::new(),
            footer: StripeFooter { columns, writer_timezone: Some("GMT".to_owned()), ..Default::default() },
            counts: vec![Counts { values: rows, has_null: false }],
            plain: Vec::new(),
        }
    }

    /// Writes the next column and its descendants.
    pub fn column(&mut self, array: &ArrayRef) -> Result<()> {
        use DataType::{Boolean, Float32, Float64, Int8, Struct};
        let has_no_integers = matches!(array.data_type(), Boolean | Int8 | Float32 | Float64 | Struct(_));
        self.footer.columns.push(encoding(if has_no_integers { Encoding::Direct } else { Encoding::DirectV2 }));
        self.counts
            .push(Counts { values: (array.len() - array.null_count()) as u64, has_null: array.null_count() > 0 });
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { return self.values(array) };
        self.stream(Kind::Present, |out| put_bits(nulls.inner(), out))?;
        self.values(&filter(array, &BooleanArray::new(nulls.inner().clone(), None))?)
    }

    fn values(&mut self, array: &ArrayRef) -> Result<()> {
        match array.data_type() {
            DataType::Boolean => self.stream(Kind::Data, |out| put_bits(array.as_boolean().values(), out)),
            DataType::Int8 => {
                self.stream(Kind::Data, |out| put_bytes(array.as_primitive::<Int8Type>().values().inner(), out))
            }
            DataType::Int16 => self.signed::<Int16Type>(array),
            DataType::Int32 => self.signed::<Int32Type>(array),
            DataType::Int64 => self.signed::<Int64Type>(array),
            DataType::Date32 => self.signed::<Date32Type>(array),
            DataType::Float32 => self.stream(Kind::Data, |out| {
                out.extend(array.as_primitive::<Float32Type>().values().iter().flat_map(|value| value.to_le_bytes()));
            }),
            DataType::Float64 => self.stream(Kind::Data, |out| {
                out.extend(array.as_primitive::<Float64Type>().values().iter().flat_map(|value| value.to_le_bytes()));
            }),
            &DataType::Decimal128(_, scale) => {
                let values = array.as_primitive::<Decimal128Type>().values();
                self.stream(Kind::Data, |out| values.iter().for_each(|&digits| put_decimal(digits, out)))?;
                self.integers(Kind::Secondary, Sign::Signed, std::iter::repeat_n(scale.into(), values.len()))
            }
            DataType::Timestamp(..) => {
                let times = array.as_primitive::<TimestampMicrosecondType>().values().iter().map(|&time| split(time));
                self.integers(Kind::Data, Sign::Signed, times.clone().map(|(seconds, _)| seconds - ORC_EPOCH_SECONDS))?;
                self.integers(Kind::Secondary, Sign::Unsigned, times.map(|(_, micros)| stored_fraction(micros)))
            }
            DataType::Utf8View => match dictionary_of(array) {
                Some((entries, indexes)) => self.dictionary(&entries, &indexes),
                None => self.strings(&array.as_string_view().clone().to_binary_view()),
            },
            DataType::BinaryView => self.strings(array.as_binary_view()),
            DataType::Struct(_) => array.as_struct().columns().iter().try_for_each(|child| self.column(child)),
            DataType::List(_) => self.elements(array.as_list::<i32>().offsets(), &[array.as_list::<i32>().values()]),
            DataType::Map(..) => {
                self.elements(array.as_map().offsets(), &[array.as_map().keys(), array.as_map().values()])
            }
            other => Err(Error::internal(format!("ORC has no encoding for {other}"))),
        }
    }

    fn signed<T: ArrowPrimitiveType<Native: Into<i64>>>(&mut self, array: &ArrayRef) -> Result<()> {
        self.integers(Kind::Data, Sign::Signed, array.as_primitive::<T>().values().iter().map(|&value| value.into()))
    }

    fn strings(&mut self, values: &BinaryViewArray) -> Result<()> {
        self.stream(Kind::Data, |out| values.bytes_iter().for_each(|value| out.extend_from_slice(value)))?;
        self.integers(Kind::Length, Sign::Unsigned, values.views().iter().map(|&view| (view as u32).into()))
    }

    /// The format asks for its entries in order.
    fn dictionary(&mut self, entries: &BinaryViewArray, indexes: &[u32]) -> Result<()> {
        let mut sorted: Vec<_> = entries.bytes_iter().zip(0..).collect();
        sorted.sort_unstable();
        let mut ranks = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|(&(_, index), rank): (&(_, usize), u32)| ranks[index] = rank);
        self.footer.columns.pop();
        let dictionary_size = Some(sorted.len() as u32);
        self.footer.columns.push(ColumnEncoding { dictionary_size, ..encoding(Encoding::DictionaryV2) });
        self.integers(Kind::Data, Sign::Unsigned, indexes.iter().map(|&index| ranks[index as usize].into()))?;
        self.integers(Kind::Length, Sign::Unsigned, sorted.iter().map(|(entry, _)| entry.len() as i64))?;
        self.stream(Kind::DictionaryData, |out| sorted.iter().for_each(|(entry, _)| out.extend_from_slice(entry)))
    }

    fn elements(&mut self, offsets: &OffsetBuffer<i32>, children: &[&ArrayRef]) -> Result<()> {
        self.integers(Kind::Length, Sign::Unsigned, offsets.lengths().map(|length| length as i64))?;
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        children.iter().try_for_each(|child| self.column(&child.slice(start, end - start)))
    }

    fn integers(&mut self, kind: Kind, sign: Sign, values: impl Iterator<Item = i64>) -> Result<()> {
        self.stream(kind, |out| put_integers(values, sign, out))
    }

    /// A stream of the latest column.
    fn stream(&mut self, kind: Kind, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        self.plain.clear();
        write(&mut self.plain);
        let length = Some(append_blocks(&self.plain, &mut self.compressor, &mut self.stored)?);
        self.footer.streams.push(Stream {
            kind: Some(kind.into()),
            column: Some(self.counts.len() as u32 - 1),
            length,
        });
        Ok(())
    }
}

fn encoding(kind: Encoding) -> ColumnEncoding {
    ColumnEncoding { kind: Some(kind.into()), ..Default::default() }
}

/// Seconds and microseconds. Readers take one from negative seconds whose fraction is a millisecond
/// or more. That leaves the last second of 1969 no such form, so it gets a negative fraction, as
/// Arrow writes it.
fn split(time: i64) -> (i64, i64) {
    match (time.div_euclid(MICROS_PER_SECOND), time.rem_euclid(MICROS_PER_SECOND)) {
        (-1, 1000..) => (0, time),
        (seconds @ ..0, micros @ 1000..) => (seconds + 1, micros),
        exact => exact,
    }
}

/// Nanoseconds without their trailing zeros, whose number less one is in the low three bits.
fn stored_fraction(micros: i64) -> i64 {
    if micros == 0 {
        return 0;
    }
    let (mut digits, mut zeros) = (micros, 3);
    while digits % 10 == 0 {
        (digits, zeros) = (digits / 10, zeros + 1);
    }
    (digits << 3) | (zeros - 1)
}

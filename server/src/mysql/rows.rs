//! A batch's values for opensrv: text for a query, binary for a prepared statement.

use std::io::{self, Write};

use arrow::array::{Array, ArrowPrimitiveType, AsArray, RecordBatch};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use opensrv_mysql::{Column, ColumnFlags, ColumnType, ToMysqlValue};
use wharf_engine::{Error, TextFormatter};

use super::columns::declared_as;

#[derive(Clone, Copy)]
pub(super) enum RowFormat {
    Text,
    Binary,
}

type ValueWriter<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + Send + Sync + 'a>;

/// Only making one can fail, so an error never cuts a row short.
pub(super) enum ColumnEncoder<'a> {
    Text(TextFormatter<'a>),
    Packed(Option<NullBuffer>, ValueWriter<'a>),
}

impl<'a> ColumnEncoder<'a> {
    pub(super) fn for_each_of(batch: &'a RecordBatch, format: RowFormat) -> Result<Vec<Self>, Error> {
        batch.columns().iter().map(|values| Self::new(values.as_ref(), format)).collect()
    }

    fn new(values: &'a dyn Array, format: RowFormat) -> Result<Self, Error> {
        let packer = match format {
            RowFormat::Text => None,
            RowFormat::Binary => packer(values).transpose()?,
        };
        Ok(match packer {
            Some(pack) => Self::Packed(values.logical_nulls(), pack),
            None => Self::Text(TextFormatter::new(values)?),
        })
    }

    /// `None` is NULL.
    #[inline]
    pub(super) fn cell<'s>(&self, row: usize, scratch: &'s mut Vec<u8>) -> Option<Cell<'s>> {
        scratch.clear();
        match self {
            Self::Text(formatter) => formatter.write(row, scratch).then_some(Cell::Text(scratch)),
            Self::Packed(Some(nulls), _) if nulls.is_null(row) => None,
            Self::Packed(_, pack) => {
                pack(row, scratch);
                Some(Cell::Packed(scratch))
            }
        }
    }
}

/// A value that is ready for its row's format.
pub(super) enum Cell<'a> {
    Text(&'a [u8]),
    Packed(&'a [u8]),
}

impl ToMysqlValue for Cell<'_> {
    #[inline]
    fn to_mysql_text<W: Write>(&self, out: &mut W) -> io::Result<()> {
        match *self {
            Self::Text(text) => text.to_mysql_text(out),
            Self::Packed(bytes) => out.write_all(bytes),
        }
    }

    fn to_mysql_bin<W: Write>(&self, out: &mut W, _: &Column) -> io::Result<()> {
        self.to_mysql_text(out)
    }
}

/// `None` for the types that are text in a binary row too.
fn packer(values: &dyn Array) -> Option<Result<ValueWriter<'_>, Error>> {
    use ColumnType::*;
    let column = declared_as(values.data_type());
    Some(match (column.coltype, column.colflags.contains(ColumnFlags::UNSIGNED_FLAG)) {
        (MYSQL_TYPE_TINY, false) => numbers::<Int8Type>(values, column),
        (MYSQL_TYPE_SHORT, false) => numbers::<Int16Type>(values, column),
        (MYSQL_TYPE_LONG, false) => numbers::<Int32Type>(values, column),
        (MYSQL_TYPE_LONGLONG, false) => numbers::<Int64Type>(values, column),
        (MYSQL_TYPE_TINY, true) => numbers::<UInt8Type>(values, column),
        (MYSQL_TYPE_SHORT, true) => numbers::<UInt16Type>(values, column),
        (MYSQL_TYPE_LONG, true) => numbers::<UInt32Type>(values, column),
        (MYSQL_TYPE_LONGLONG, true) => numbers::<UInt64Type>(values, column),
        (MYSQL_TYPE_FLOAT, _) => numbers::<Float32Type>(values, column),
        (MYSQL_TYPE_DOUBLE, _) => numbers::<Float64Type>(values, column),
        (MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME, _) => temporals(values, write_datetime),
        (MYSQL_TYPE_TIME, _) => temporals(values, write_time),
        _ => return None,
    })
}

fn numbers<T: ArrowPrimitiveType<Native: ToMysqlValue>>(
    values: &dyn Array,
    column: Column,
) -> Result<ValueWriter<'_>, Error> {
    let values = cast(values, &T::DATA_TYPE)?.as_primitive::<T>().values().clone();
    Ok(Box::new(move |row, out| values[row].to_mysql_bin(out, &column).expect("the number has the declared type")))
}

/// Hands `write` the sign and the numbers of each value's text, so that both formats agree on zones and units.
fn temporals(values: &dyn Array, write: fn(bool, [u32; 7], &mut Vec<u8>)) -> Result<ValueWriter<'_>, Error> {
    let formatter = TextFormatter::new(values)?;
    Ok(Box::new(move |row, out| {
        let start = out.len();
        formatter.write(row, out);
        let is_negative = out.get(start) == Some(&b'-');
        let mut runs = out[start + usize::from(is_negative)..].split(|byte| !byte.is_ascii_digit());
        let number = |digits: &[u8]| {
            digits.iter().fold(0_u32, |value, digit| value.saturating_mul(10).saturating_add((digit - b'0').into()))
        };
        let parts = std::array::from_fn(|_| runs.next().map_or(0, number));
        out.truncate(start);
        write(is_negative, parts, out);
    }))
}

fn write_datetime(is_negative: bool, [year, month, day, hour, minute, second, micros]: [u32; 7], out: &mut Vec<u8>) {
    // A year that the format cannot hold becomes the zero date.
    let (Ok(year), false) = (u16::try_from(year), is_negative) else { return out.push(0) };
    let length = match (hour | minute | second, micros) {
        (0, 0) => 4,
        (_, 0) => 7,
        _ => 11,
    };
    let end = out.len() + 1 + length;
    out.push(length as u8);
    out.extend(year.to_le_bytes());
    out.extend([month, day, hour, minute, second].map(|part| part as u8));
    out.extend(micros.to_le_bytes());
    out.truncate(end);
}

fn write_time(is_negative: bool, [hours, minute, second, micros, ..]: [u32; 7], out: &mut Vec<u8>) {
    out.extend([if micros == 0 { 8 } else { 12 }, u8::from(is_negative)]);
    out.extend((hours / 24).to_le_bytes());
    out.extend([hours % 24, minute, second].map(|part| part as u8));
    if micros != 0 {
        out.extend(micros.to_le_bytes());
    }
}

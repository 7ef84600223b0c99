//! Keys as bytes that sort as the keys do. The catalog stores their leading bytes, so this never changes.
//!
//! ```text
//! NULL      00
//! number    80 + n, then its n significant bytes; if negative, 7F - n, then as many
//! text      01, then its bytes with 00 written 00 FF, then 00 00
//! ```
//!
//! A number's bytes do not depend on the width of its type.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray};
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use wharf_catalog::Scalar;

use crate::error::{Error, ErrorKind, Result};
use crate::table::scalar;
use crate::values::expanded;

/// Longer keys are cut in the catalog. Cutting keeps their order, though it may make two equal.
const BOUND_BYTES: usize = 128;
pub(super) const NULL: &[u8] = &[0];

pub(super) fn bound(key: &[u8]) -> &[u8] {
    &key[..key.len().min(BOUND_BYTES)]
}

/// There is at least one column. Any may be a dictionary.
pub(in crate::table) fn encode(columns: &[ArrayRef]) -> Result<BinaryArray> {
    let plain = |column: &ArrayRef| match column.data_type().is_floating() {
        true => Ok(cast(column, &DataType::Float64)?),
        false => expanded(column),
    };
    let columns = columns.iter().map(plain).collect::<Result<Vec<_>>>()?;
    let writers = columns.iter().map(writer).collect::<Result<Vec<_>>>()?;
    let rows = columns[0].len();
    let (mut bytes, mut ends) = (Vec::with_capacity(rows * 4 * columns.len() + 17), Vec::with_capacity(rows + 1));
    ends.push(0);
    for row in 0..rows {
        writers.iter().for_each(|write| write(row, &mut bytes));
        ends.push(i32::try_from(bytes.len()).map_err(|_| Error::new(ErrorKind::Exhausted, "The keys are too long"))?);
    }
    Ok(BinaryArray::try_new(OffsetBuffer::new(ends.into()), bytes.into(), None)?)
}

type Writer<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

fn writer(values: &ArrayRef) -> Result<Writer<'_>> {
    let write: Writer = if let Some(text) = values.as_string_view_opt() {
        Box::new(|row, out| write_text(text.value(row).as_bytes(), out))
    } else if let Some(floats) = values.as_primitive_opt::<Float64Type>() {
        Box::new(|row, out| {
            // Adding zero makes -0 equal to it.
            let bits = (floats.value(row) + 0.0).to_bits() as i64;
            write_number((if bits < 0 { bits ^ i64::MAX } else { bits }).into(), out);
        })
    } else {
        let read = scalar::reader(values)?;
        return Ok(Box::new(move |row, out| match read(row) {
            Scalar::Int(number) => write_number(number, out),
            _ => out.extend(NULL),
        }));
    };
    Ok(match values.nulls() {
        Some(nulls) => Box::new(move |row, out| if nulls.is_null(row) { out.extend(NULL) } else { write(row, out) }),
        None => write,
    })
}

fn write_number(number: i128, out: &mut Vec<u8>) {
    let magnitude = if number < 0 { !number } else { number };
    let length = 16 - magnitude.leading_zeros() / 8;
    out.push(if number < 0 { 0x7F - length as u8 } else { 0x80 + length as u8 });
    // A copy of fixed size needs no call.
    let end = out.len() + length as usize;
    out.extend_from_slice(&number.unbounded_shl(128 - 8 * length).to_be_bytes());
    out.truncate(end);
}

fn write_text(text: &[u8], out: &mut Vec<u8>) {
    out.push(1);
    let mut start = 0;
    for zero in memchr::memchr_iter(0, text) {
        out.extend_from_slice(&text[start..=zero]);
        out.push(0xFF);
        start = zero + 1;
    }
    out.extend_from_slice(&text[start..]);
    out.extend([0, 0]);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Decimal128Array, Float64Array, Int32Array, StringViewArray};
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn bytes_sort_as_their_keys_do() {
        let mut random = StdRng::seed_from_u64(5);
        let mut key = |_| {
            let text: String =
                (0..random.random_range(0..3)).map(|_| ['\0', '\x01', 'é'][random.random_range(0..3)]).collect();
            let number = random.random::<i128>() >> random.random_range(0..128);
            (random.random_bool(0.9).then_some(text), random.random_bool(0.9).then_some(number))
        };
        let mut keys: Vec<_> = (0..5000).map(&mut key).collect();
        keys.sort();
        let text: StringViewArray = keys.iter().map(|key| key.0.as_deref()).collect();
        let numbers: Decimal128Array = keys.iter().map(|key| key.1).collect();
        let bytes = encode(&[Arc::new(text), Arc::new(numbers)]).unwrap();
        assert!((1..keys.len()).all(|at| bytes.value(at - 1).cmp(bytes.value(at)) == keys[at - 1].cmp(&keys[at])));

        let floats =
            encode(&[Arc::new(Float64Array::from(vec![f64::NEG_INFINITY, -2.0, -1.5, 0.0, 1e-300, 7.0]))]).unwrap();
        assert!(floats.iter().is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn the_stored_encoding_is_fixed() {
        let numbers = Int32Array::from(vec![None, Some(0), Some(258), Some(-1), Some(-2)]);
        let bytes = encode(&[Arc::new(numbers)]).unwrap();
        assert_eq!(bytes.value_data(), [0x00, 0x80, 0x82, 1, 2, 0x7F, 0x7E, 0xFE]);
        assert_eq!(encode(&[Arc::new(StringViewArray::from(vec!["a\0"]))]).unwrap().value(0), b"\x01a\0\xFF\0\0");
    }
}

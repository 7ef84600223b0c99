//! Parquet's two bit-packed encodings: the run-length hybrid and delta packing. `None` is a damaged page.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::header::{varint, zigzag};
use crate::kernels::unpack::{BitOrder, MAX_NARROW_WIDTH, unpack, value_at};

/// Deltas are unpacked this many at a time.
const DELTA_GROUP: usize = 64;

enum Run<'a> {
    Repeated(u32),
    /// Its bytes and all that follow.
    Packed(&'a [u8]),
}

/// Visits runs until they hold `count` values. The last may be cut short.
#[inline]
fn for_each_run(mut bytes: &[u8], width: usize, count: usize, mut visit: impl FnMut(Run, usize, usize)) -> Option<()> {
    let mut done = 0;
    while done < count {
        let header = usize::try_from(varint(&mut bytes)?).ok()?;
        let is_packed = header & 1 == 1;
        let length = (header >> 1).saturating_mul(if is_packed { 8 } else { 1 }).min(count - done);
        let (stored, rest) = bytes.split_at_checked((width * if is_packed { length } else { 1 }).div_ceil(8))?;
        let repeated = || stored.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
        visit(if is_packed { Run::Packed(bytes) } else { Run::Repeated(repeated()) }, done, length);
        (bytes, done) = (rest, done + length);
    }
    Some(())
}

/// The definition levels of a flat column: whether each row has a value.
pub(super) fn presence(bytes: &[u8], rows: usize) -> Option<BooleanBuffer> {
    let mut present = BooleanBufferBuilder::new(rows);
    for_each_run(bytes, 1, rows, |run, _, length| match run {
        Run::Repeated(level) => present.append_n(length, level != 0),
        Run::Packed(bits) => present.append_packed_range(0..length, bits),
    })?;
    Some(present.finish())
}

/// The places of a page's values in the dictionary.
pub(super) fn indexes(bytes: &[u8], count: usize) -> Option<Vec<u32>> {
    let mut indexes = vec![0; count];
    if count > 0 {
        let (&width, bytes) = bytes.split_first().filter(|(width, _)| **width <= 32)?;
        for_each_run(bytes, width.into(), count, |run, start, length| match run {
            Run::Repeated(index) => indexes[start..][..length].fill(index),
            Run::Packed(packed) => unpack(packed, width.into(), BitOrder::LowFirst, &mut indexes[start..][..length]),
        })?;
    }
    Some(indexes)
}

/// One of [`indexes`].
pub(super) fn index_at(bytes: &[u8], place: usize) -> Option<u32> {
    let ((&width, bytes), mut index) = (bytes.split_first().filter(|(width, _)| **width <= 32)?, 0);
    for_each_run(bytes, width.into(), place + 1, |run, start, _| match run {
        Run::Repeated(repeated) => index = repeated,
        Run::Packed(packed) => index = value_at(packed, place - start, width.into(), BitOrder::LowFirst) as u32,
    })?;
    Some(index)
}

/// The first `wanted` of `count` values in `DELTA_BINARY_PACKED`, past which it moves `bytes`. Sums wrap, so
/// `narrow` must cut an INT32 to its width.
#[inline]
pub(super) fn deltas<T: Copy + Default>(
    bytes: &mut &[u8],
    count: usize,
    wanted: usize,
    narrow: impl Fn(i64) -> T + Copy,
) -> Option<Vec<T>> {
    let mut size = || usize::try_from(varint(bytes)?).ok();
    let (block, miniblocks, stored_count) = (size()?, size()?, size()?);
    let miniblock = block.checked_div(miniblocks).filter(|length| *length > 0 && length.is_multiple_of(8))?;
    let mut value = zigzag(bytes).filter(|_| stored_count == count)?;
    let mut values = vec![T::default(); wanted];
    let Some((first, rest)) = values.split_first_mut() else { return Some(values) };
    *first = narrow(value);
    let mut unpacked = [0; DELTA_GROUP];
    for block in rest.chunks_mut(miniblock * miniblocks) {
        let (least, widths) = (zigzag(bytes)?, bytes.split_off(..miniblocks)?);
        for (slots, &width) in block.chunks_mut(miniblock).zip(widths) {
            let (width, packed) = (usize::from(width), *bytes);
            bytes.split_off(..(miniblock / 8).checked_mul(width).filter(|_| width <= 64)?)?;
            if width == 0 {
                value = add_up(value, least, std::iter::repeat(0), slots, narrow);
            } else if width > MAX_NARROW_WIDTH {
                let deltas = (0..slots.len()).map(|index| value_at(packed, index, width, BitOrder::LowFirst));
                value = add_up(value, least, deltas, slots, narrow);
            } else {
                for (group, slots) in slots.chunks_mut(DELTA_GROUP).enumerate() {
                    let packed = &packed[group * DELTA_GROUP / 8 * width..];
                    unpack(packed, width, BitOrder::LowFirst, &mut unpacked[..slots.len()]);
                    value = add_up(value, least, unpacked.iter().map(|&delta| delta.into()), slots, narrow);
                }
            }
        }
    }
    Some(values)
}

/// Returns the last value. Apart from its caller, the sum stays in a register.
#[inline(never)]
fn add_up<T>(
    mut value: i64,
    least: i64,
    deltas: impl Iterator<Item = u64>,
    slots: &mut [T],
    narrow: impl Fn(i64) -> T,
) -> i64 {
    // The packed parts and the least are summed apart, so that each step waits for one addition only.
    let mut packed_sum = 0i64;
    for (slot, delta) in slots.iter_mut().zip(deltas) {
        (value, packed_sum) = (value.wrapping_add(least), packed_sum.wrapping_add_unsigned(delta));
        *slot = narrow(value.wrapping_add(packed_sum));
    }
    value.wrapping_add(packed_sum)
}

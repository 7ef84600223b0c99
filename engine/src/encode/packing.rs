//! Parquet's two bit-packed encodings: the run-length hybrid and delta packing.

use parquet::basic::Type;

use crate::kernels::vectorized;

const DELTA_BLOCK: usize = 256;
const MINIBLOCKS: usize = 4;
const MINIBLOCK: usize = DELTA_BLOCK / MINIBLOCKS;
/// Runs are looked for in aligned blocks. Shorter ones save little and slow the reader down.
const RUN_BLOCK: usize = 64;

pub(super) fn bit_width(max: u64) -> usize {
    (u64::BITS - max.leading_zeros()) as usize
}

fn put_varint(mut value: u64, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn put_zigzag(value: i64, out: &mut Vec<u8>) {
    put_varint(((value << 1) ^ (value >> 63)) as u64, out);
}

/// A hybrid run of one repeated value.
pub(super) fn put_repeat(value: u32, count: usize, width: usize, out: &mut Vec<u8>) {
    put_varint((count as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// The header of a hybrid run of packed values, which are padded to a multiple of eight.
pub(super) fn put_packed_header(count: usize, out: &mut Vec<u8>) {
    put_varint((count.div_ceil(8) as u64) << 1 | 1, out);
}

/// The values of a dictionary-encoded page.
pub(super) fn put_indexes(indexes: &[u32], dictionary_len: usize, out: &mut Vec<u8>) {
    let width = bit_width(dictionary_len.saturating_sub(1) as u64).max(1);
    out.push(width as u8);
    let repeats = |block: &[u32], value: u32| block.iter().all(|&index| index == value);
    let mut rest = indexes;
    while let Some(&first) = rest.first() {
        let blocks = rest.chunks(RUN_BLOCK);
        let mut count = blocks.clone().take_while(|block| repeats(block, first)).map(<[u32]>::len).sum();
        if count > 0 {
            put_repeat(first, count, width, out);
        } else {
            count = blocks.take_while(|block| !repeats(block, block[0])).map(<[u32]>::len).sum();
            put_packed_header(count, out);
            let (groups, tail) = rest[..count].as_chunks();
            pack(groups, width, out);
            if !tail.is_empty() {
                pack(&[std::array::from_fn(|i| tail.get(i).copied().unwrap_or(0))], width, out);
            }
        }
        rest = &rest[count..];
    }
}

/// `DELTA_BINARY_PACKED`. Differences wrap around at the width of the `physical` type.
pub(super) fn put_deltas(values: &[i64], physical: Type, out: &mut Vec<u8>) {
    vectorized(
        #[inline(always)]
        || put_delta_blocks(values, physical, out),
    );
}

#[inline(always)]
fn put_delta_blocks(values: &[i64], physical: Type, out: &mut Vec<u8>) {
    put_varint(DELTA_BLOCK as u64, out);
    put_varint(MINIBLOCKS as u64, out);
    put_varint(values.len() as u64, out);
    put_zigzag(values.first().copied().unwrap_or(0), out);
    let mut deltas = [0u64; DELTA_BLOCK];
    for (block, previous) in values.get(1..).unwrap_or_default().chunks(DELTA_BLOCK).zip(values.chunks(DELTA_BLOCK)) {
        let mut least = i64::MAX;
        for ((delta, value), previous) in deltas.iter_mut().zip(block).zip(previous) {
            let difference = value.wrapping_sub(*previous);
            let difference = if physical == Type::INT32 { i64::from(difference as i32) } else { difference };
            least = least.min(difference);
            *delta = difference as u64;
        }
        deltas[block.len()..].fill(least as u64);
        put_zigzag(least, out);
        let widths_at = out.len();
        out.extend_from_slice(&[0; MINIBLOCKS]);
        for (number, miniblock) in deltas.as_chunks_mut::<MINIBLOCK>().0.iter_mut().enumerate() {
            let mut used_bits = 0;
            for delta in miniblock.iter_mut() {
                *delta = delta.wrapping_sub(least as u64);
                used_bits |= *delta;
            }
            let width = bit_width(used_bits);
            out[widths_at + number] = width as u8;
            pack(miniblock.as_chunks().0, width, out);
        }
    }
}

/// About how many bits [`put_deltas`] would spend on each value, judging by a few blocks.
pub(super) fn delta_width(values: &[i64]) -> usize {
    const SAMPLES: usize = 8;
    let width = |block: &[i64]| {
        let deltas = block.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
        bit_width(deltas.clone().max().unwrap_or(0).abs_diff(deltas.min().unwrap_or(0)))
    };
    let samples = values.chunks(MINIBLOCK).step_by(values.len() / (MINIBLOCK * SAMPLES) + 1);
    samples.clone().map(width).sum::<usize>().div_ceil(samples.len().max(1))
}

/// Appends the low `width` bits of each value, least significant first. No higher bit may be set.
fn pack<T: Copy + Into<u64>>(groups: &[[T; 8]], width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + groups.len() * width, 0);
    let packed = &mut out[start..];
    macro_rules! with_constant_width {
        ($($width:literal)*) => {
            match width {
                $($width => pack_groups::<T, $width>(groups, packed),)*
                _ => {}
            }
        };
    }
    with_constant_width!(
        1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
        33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63 64
    );
}

/// With the width known, the inner loops unroll into a few shifts and stores.
fn pack_groups<T: Copy + Into<u64>, const WIDTH: usize>(groups: &[[T; 8]], packed: &mut [u8]) {
    for (group, bytes) in groups.iter().zip(packed.as_chunks_mut::<WIDTH>().0) {
        let mut words = [0u64; 9];
        for (i, &value) in group.iter().enumerate() {
            let (word, shift) = (i * WIDTH / 64, i * WIDTH % 64);
            words[word] |= value.into() << shift;
            if shift + WIDTH > 64 {
                words[word + 1] |= value.into() >> (64 - shift);
            }
        }
        let (whole, tail) = bytes.as_chunks_mut::<8>();
        for (piece, word) in whole.iter_mut().zip(&words) {
            *piece = word.to_le_bytes();
        }
        tail.copy_from_slice(&words[WIDTH / 8].to_le_bytes()[..WIDTH % 8]);
    }
}

//! ORC's run-length encodings of integers, bytes and bits.

use arrow::buffer::BooleanBuffer;

const MAX_RUN: usize = 512;
const MIN_REPEAT: usize = 3;
const MAX_BYTE_REPEAT: usize = 130;
const MAX_BYTE_LITERALS: usize = 128;
const DIRECT: u8 = 0b0100_0000;
const DELTA: u8 = 0b1100_0000;
/// Widths in bits, each with its code. Whole bytes pack fastest, and a codec finds their repeats.
const WIDTHS: [(u32, u8); 11] =
    [(1, 0), (2, 1), (4, 3), (8, 7), (16, 15), (24, 23), (32, 27), (40, 28), (48, 29), (56, 30), (64, 31)];

#[derive(Clone, Copy)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

/// Version 2. Each run is either a constant step or plain values of one width.
pub(super) fn put_integers(values: impl Iterator<Item = i64>, sign: Sign, out: &mut Vec<u8>) {
    let (mut values, mut run) = (values.fuse(), Vec::with_capacity(MAX_RUN));
    loop {
        run.clear();
        run.extend(values.by_ref().take(MAX_RUN));
        if run.is_empty() {
            return;
        }
        let step = constant_step(&run);
        if let Sign::Signed = sign {
            run.iter_mut().for_each(|value| *value = zigzag(*value));
        }
        let mut header = |kind: u8, width_code: u8| {
            let length = run.len() - 1;
            out.extend_from_slice(&[kind | (width_code << 1) | (length >> 8) as u8, length as u8]);
        };
        if let Some(step) = step {
            header(DELTA, 0);
            [run[0], zigzag(step.into())].into_iter().for_each(|value| put_varint(value.cast_unsigned().into(), out));
        } else {
            let bits = i64::BITS - run.iter().fold(0, |seen, value| seen | value).leading_zeros();
            let (width, code) = WIDTHS[WIDTHS.partition_point(|(width, _)| *width < bits)];
            header(DIRECT, code);
            put_packed(&run, width as usize, out);
        }
    }
}

fn constant_step(run: &[i64]) -> Option<i32> {
    let [first, second, _, ..] = *run else { return None };
    let step = second.checked_sub(first)?;
    run.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(step)).then(|| step.try_into().ok())?
}

fn zigzag(value: i64) -> i64 {
    (value << 1) ^ (value >> 63)
}

/// Most significant bit first.
fn put_packed(values: &[i64], width: usize, out: &mut Vec<u8>) {
    if width < 8 {
        let pack = |group: &[i64]| {
            group.iter().fold(0, |byte, &value| (byte << width) | value as u8) << (8 - width * group.len())
        };
        return out.extend(values.chunks(8 / width).map(pack));
    }
    // Each value is stored as a whole word, and the next overwrites the excess.
    let (start, bytes) = (out.len(), width / 8);
    out.resize(start + values.len() * bytes + 8, 0);
    for (value, at) in values.iter().zip((start..).step_by(bytes)) {
        out[at..at + 8].copy_from_slice(&(value << (64 - width)).to_be_bytes());
    }
    out.truncate(start + values.len() * bytes);
}

pub(super) fn put_decimal(digits: i128, out: &mut Vec<u8>) {
    put_varint(((digits << 1) ^ (digits >> 127)).cast_unsigned(), out);
}

fn put_varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub(super) fn put_bytes(mut bytes: &[u8], out: &mut Vec<u8>) {
    while let Some(&first) = bytes.first() {
        let mut length = bytes.iter().take(MAX_BYTE_REPEAT).take_while(|&&byte| byte == first).count();
        if length >= MIN_REPEAT {
            out.extend_from_slice(&[(length - MIN_REPEAT) as u8, first]);
        } else {
            let mut starts = bytes.windows(MIN_REPEAT).take(MAX_BYTE_LITERALS);
            let repeat = starts.position(|start| start[0] == start[1] && start[1] == start[2]);
            length = repeat.unwrap_or(bytes.len().min(MAX_BYTE_LITERALS));
            out.push((length as u8).wrapping_neg());
            out.extend_from_slice(&bytes[..length]);
        }
        bytes = &bytes[length..];
    }
}

/// ORC fills a byte from its highest bit, and Arrow from its lowest.
pub(super) fn put_bits(bits: &BooleanBuffer, out: &mut Vec<u8>) {
    let bytes: Vec<_> = bits.sliced()[..bits.len().div_ceil(8)].iter().map(|byte| byte.reverse_bits()).collect();
    put_bytes(&bytes, out);
}

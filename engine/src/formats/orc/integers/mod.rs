//! ORC's two run-length encodings of integers.
//!
//! Arithmetic wraps, as it does in the writers. Each run is decoded from a [`Window`] without
//! checks, and is then found to have been there in full or not.

use super::damaged;
use super::input::{Input, WINDOW, Window};
use crate::error::Result;
use crate::kernels::unpack::{BitOrder, MAX_NARROW_WIDTH, unpack};

/// The most values in one run.
const MAX_RUN: usize = 512;
const MIN_VECTOR_RUN: usize = 16;
/// The bit widths that version 2 can name.
const WIDTHS: [u8; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28, 30, 32, 40, 48, 56,
    64,
];

type Run = [i64; MAX_RUN];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    One,
    Two,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    fn apply(self, stored: u64) -> i64 {
        match self {
            Self::Signed => unzigzag(stored),
            Self::Unsigned => stored as i64,
        }
    }
}

fn unzigzag(stored: u64) -> i64 {
    (stored >> 1) as i64 ^ -((stored & 1) as i64)
}

pub(super) struct Integers {
    input: Input,
    version: Version,
    sign: Sign,
    /// `start..end` is decoded and not yet handed out.
    values: Vec<i64>,
    start: usize,
    end: usize,
}

impl Integers {
    pub fn new(input: Input, version: Version, sign: Sign) -> Self {
        Self { input, version, sign, values: Vec::new(), start: 0, end: 0 }
    }

    pub fn next(&mut self, count: usize) -> Result<&[i64]> {
        self.values.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let mut narrow = [0; MAX_RUN];
        while self.end < count {
            if self.values.len() < self.end + MAX_RUN {
                self.values.resize(self.end + 2 * MAX_RUN, 0);
            }
            let run = self.values[self.end..].first_chunk_mut().expect("there is room for a run");
            let mut reader = RunReader { window: self.input.window()?, at: 0, sign: self.sign, narrow: &mut narrow };
            let length = match (self.version, reader.window[0] >> 6) {
                (Version::One, _) => reader.version_one(run),
                (Version::Two, 0) => reader.short_repeat(run),
                (Version::Two, 1) => reader.direct(run),
                (Version::Two, 2) => reader.patched_base(run)?,
                (Version::Two, _) => reader.delta(run),
            };
            let used = reader.at;
            self.input.consume(used)?;
            self.end += length;
        }
        self.start = count;
        Ok(&self.values[..count])
    }
}

/// Each method for a kind of run decodes one, and returns its length.
struct RunReader<'a> {
    window: &'a Window,
    at: usize,
    sign: Sign,
    narrow: &'a mut [u32; MAX_RUN],
}

impl RunReader<'_> {
    fn version_one(&mut self, run: &mut Run) -> usize {
        let header = self.byte();
        if header >= 128 {
            let length = 256 - header;
            run[..length].fill_with(|| self.sign.apply(self.varint()));
            return length;
        }
        let step = self.byte() as i8;
        fill_steps(&mut run[..header + 3], self.sign.apply(self.varint()), step.into());
        header + 3
    }

    fn short_repeat(&mut self, run: &mut Run) -> usize {
        let header = self.byte();
        // Always writing the longest repeat avoids a loop whose end cannot be predicted.
        run[..10].fill(self.sign.apply(self.big_endian((header >> 3 & 7) + 1)));
        (header & 7) + 3
    }

    fn direct(&mut self, run: &mut Run) -> usize {
        let (code, length) = self.header();
        match self.sign {
            Sign::Signed => self.unpack(&mut run[..length], width(code), unzigzag),
            Sign::Unsigned => self.unpack(&mut run[..length], width(code), u64::cast_signed),
        }
        length
    }

    /// Small offsets from a base, with the high bits of a few outliers listed after them.
    fn patched_base(&mut self, run: &mut Run) -> Result<usize> {
        let (code, length) = self.header();
        let (third, fourth) = (self.byte(), self.byte());
        let (base_bytes, patch_width) = ((third >> 5) + 1, width(third));
        let (gap_width, patch_count) = ((fourth >> 5) + 1, fourth & 31);
        let stored = self.big_endian(base_bytes);
        let sign_bit = 1 << (8 * base_bytes - 1);
        let base = if stored & sign_bit == 0 { stored as i64 } else { -((stored ^ sign_bit) as i64) };
        let values = &mut run[..length];
        self.unpack(values, width(code), u64::cast_signed);

        let misfit = || damaged("a patch does not fit its run of integers");
        let entry_width = WIDTHS.into_iter().map(usize::from).find(|&width| width >= gap_width + patch_width);
        let patches = &mut [0; 31][..patch_count];
        self.unpack(patches, entry_width.ok_or_else(misfit)?, u64::cast_signed);
        let mut position = 0;
        for entry in patches.iter().map(|entry| entry.cast_unsigned()) {
            position += (entry >> patch_width) as usize;
            let high_bits = (entry & ((1 << patch_width) - 1)).unbounded_shl(width(code) as u32);
            *values.get_mut(position).ok_or_else(misfit)? |= high_bits as i64;
        }
        values.iter_mut().for_each(|value| *value = value.wrapping_add(base));
        Ok(length)
    }

    fn delta(&mut self, run: &mut Run) -> usize {
        let (code, length) = self.header();
        let first = self.sign.apply(self.varint());
        let step = unzigzag(self.varint());
        if code == 0 || length <= 2 {
            fill_steps(&mut run[..length], first, step);
            return length;
        }
        fill_steps(&mut run[..2], first, step);
        // The first step's sign is that of all the others.
        let (mut value, direction) = (run[1], if step < 0 { -1 } else { 1 });
        self.unpack(&mut run[2..length], width(code), |delta| {
            value = value.wrapping_add(delta.cast_signed().wrapping_mul(direction));
            value
        });
        length
    }

    /// The code for the bit width, and the run's length.
    fn header(&mut self) -> (usize, usize) {
        let header = self.big_endian(2) as usize;
        (header >> 9 & 31, (header & 511) + 1)
    }

    /// Every width above 32 is a whole number of bytes, so no value spans more than one word.
    #[inline]
    fn unpack(&mut self, out: &mut [i64], width: usize, mut finish: impl FnMut(u64) -> i64) {
        let mut bit = self.at * 8;
        if width <= MAX_NARROW_WIDTH && out.len() >= MIN_VECTOR_RUN {
            let narrow = &mut self.narrow[..out.len().next_multiple_of(8)];
            unpack(&self.window[self.at % WINDOW..], width, BitOrder::HighFirst, narrow);
            out.iter_mut().zip(&*narrow).for_each(|(value, &stored)| *value = finish(stored.into()));
            self.at = (bit + out.len() * width).div_ceil(8);
            return;
        }
        for value in out {
            *value = finish(self.word_at(bit / 8) << (bit % 8) >> (64 - width));
            bit += width;
        }
        self.at = bit.div_ceil(8);
    }

    #[inline]
    fn word_at(&self, at: usize) -> u64 {
        u64::from_be_bytes(*self.window[at % WINDOW..].first_chunk().expect("a window has a word to spare"))
    }

    fn big_endian(&mut self, bytes: usize) -> u64 {
        let value = self.word_at(self.at) >> (64 - 8 * bytes);
        self.at += bytes;
        value
    }

    fn byte(&mut self) -> usize {
        self.big_endian(1) as usize
    }

    fn varint(&mut self) -> u64 {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte() as u64;
            value |= (byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        value
    }
}

fn width(code: usize) -> usize {
    WIDTHS[code & 31].into()
}

fn fill_steps(out: &mut [i64], first: i64, step: i64) {
    let mut next = first;
    for value in out {
        *value = next;
        next = next.wrapping_add(step);
    }
}

/// The digits of decimals: signed varints of up to 128 bits.
pub(super) fn wide_varints(input: &mut Input, count: usize) -> Result<Vec<i128>> {
    const MAX_BYTES: usize = 128usize.div_ceil(7);
    const MORE: u64 = u64::from_le_bytes([0x80; 8]);
    let mut values = Vec::with_capacity(count.min(WINDOW));
    while values.len() < count {
        let (window, mut at) = (input.window()?, 0);
        while at < WINDOW - MAX_BYTES && values.len() < count {
            let word = u64::from_le_bytes(*window[at..].first_chunk().expect("a window has a word to spare"));
            let last_byte = !word & MORE;
            let stored = if last_byte != 0 {
                at += last_byte.trailing_zeros() as usize / 8 + 1;
                // Closes the gaps between groups of 7 bits, then of 14, then of 28.
                let groups = word & (last_byte ^ (last_byte - 1)) & !MORE;
                let groups = (groups & 0x007F_007F_007F_007F) | (groups & 0x7F00_7F00_7F00_7F00) >> 1;
                let groups = (groups & 0x0000_3FFF_0000_3FFF) | (groups & 0x3FFF_0000_3FFF_0000) >> 2;
                u128::from((groups & 0x0FFF_FFFF) | (groups >> 32) << 28)
            } else {
                let last = window[at..at + MAX_BYTES].iter().position(|&byte| byte < 0x80);
                let bytes = &window[at..=at + last.ok_or_else(|| damaged("a decimal has more than 38 digits"))?];
                at += bytes.len();
                bytes.iter().rev().fold(0, |stored, byte| stored << 7 | u128::from(byte & 0x7F))
            };
            values.push((stored >> 1) as i128 ^ -((stored & 1) as i128));
        }
        input.consume(at)?;
    }
    Ok(values)
}

#[cfg(test)]
mod tests;

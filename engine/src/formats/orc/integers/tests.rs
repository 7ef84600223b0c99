//! The decoder against a writer that makes every kind of run, one bit at a time.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::formats::orc::handmade::{put_varint, zigzag};
use crate::formats::orc::input::Codec;
use crate::formats::stored::Stored;

struct RunWriter {
    rng: StdRng,
    sign: Sign,
    stored: Vec<u8>,
    values: Vec<i64>,
}

impl RunWriter {
    fn random_bits(&mut self, width: usize) -> u64 {
        self.rng.random::<u64>() >> (64 - width)
    }

    fn put_bits(&mut self, numbers: &[u64], width: usize) {
        let bits: Vec<u8> =
            numbers.iter().flat_map(|number| (0..width).rev().map(move |at| (number >> at & 1) as u8)).collect();
        self.stored
            .extend(bits.chunks(8).map(|byte| byte.iter().enumerate().map(|(at, bit)| bit << (7 - at)).sum::<u8>()));
    }

    fn put_header(&mut self, kind: usize, code: usize, length: usize) {
        self.put_bits(&[(kind << 14 | code << 9 | (length - 1)) as u64], 16);
    }

    fn expect_stored(&mut self, stored: u64) {
        self.values.push(match (self.sign, stored % 2) {
            (Sign::Unsigned, _) => stored as i64,
            (Sign::Signed, 0) => (stored / 2) as i64,
            (Sign::Signed, _) => -((stored / 2) as i64) - 1,
        });
    }

    fn expect_step(&mut self, step: i64) {
        self.values.push(self.values[self.values.len() - 1].wrapping_add(step));
    }

    fn literal(&mut self) {
        let width = self.rng.random_range(1..=64);
        let number = self.random_bits(width);
        put_varint(number.into(), &mut self.stored);
        self.expect_stored(number);
    }

    fn version_one(&mut self) {
        let (header, step): (u8, i8) = self.rng.random();
        self.stored.push(header);
        if header < 128 {
            self.stored.push(step as u8);
            self.literal();
            (0..header + 2).for_each(|_| self.expect_step(step.into()));
        } else {
            (header..=255).for_each(|_| self.literal());
        }
    }

    fn short_repeat(&mut self) {
        let (bytes, length) = (self.rng.random_range(1..=8), self.rng.random_range(3..=10));
        let number = self.random_bits(8 * bytes);
        self.stored.push(((bytes - 1) << 3 | (length - 3)) as u8);
        self.put_bits(&[number], 8 * bytes);
        (0..length).for_each(|_| self.expect_stored(number));
    }

    fn packed(&mut self, code: usize, count: usize) -> Vec<u64> {
        let numbers: Vec<_> = (0..count).map(|_| self.random_bits(width(code))).collect();
        self.put_bits(&numbers, width(code));
        numbers
    }

    fn direct(&mut self, code: usize, length: usize) {
        self.put_header(1, code, length);
        self.packed(code, length).into_iter().for_each(|number| self.expect_stored(number));
    }

    fn patched_base(&mut self, code: usize, length: usize) {
        let (base_bytes, gap_width) = (self.rng.random_range(1..=8), self.rng.random_range(1..=8));
        let patch_code = self.rng.random_range(0..31);
        let (mut patches, mut position) = (Vec::new(), 0);
        while patches.len() < 31 {
            let gap = if patches.is_empty() { 0 } else { self.random_bits(gap_width).max(1) };
            position += gap as usize;
            if position >= length {
                break;
            }
            patches.push((position, gap, self.random_bits(width(patch_code).min(64 - width(code)))));
        }
        self.put_header(2, code, length);
        self.stored.extend([(base_bytes - 1) << 5 | patch_code, (gap_width - 1) << 5 | patches.len()].map(|n| n as u8));
        let (magnitude, negative) = (self.random_bits(8 * base_bytes - 1), self.random_bits(1));
        self.put_bits(&[negative << (8 * base_bytes - 1) | magnitude], 8 * base_bytes);
        let mut offsets = self.packed(code, length);
        let entries: Vec<_> = patches.iter().map(|(_, gap, high)| gap << width(patch_code) | high).collect();
        self.put_bits(&entries, (0..32).map(width).find(|&bits| bits >= gap_width + width(patch_code)).unwrap());
        patches.iter().for_each(|&(position, _, high)| offsets[position] += high << width(code));
        let base = if negative == 1 { -(magnitude as i64) } else { magnitude as i64 };
        self.values.extend(offsets.iter().map(|&offset| base.wrapping_add_unsigned(offset)));
    }

    fn delta(&mut self, code: usize, length: usize) {
        self.put_header(3, code, length);
        self.literal();
        let step = self.rng.random::<i64>() >> self.rng.random_range(0..64);
        put_varint(zigzag(step.into()), &mut self.stored);
        if code == 0 || length == 1 {
            return (1..length).for_each(|_| self.expect_step(step));
        }
        self.expect_step(step);
        for size in self.packed(code, length - 2) {
            self.expect_step(if step < 0 { size.wrapping_neg() } else { size } as i64);
        }
    }

    fn version_two(&mut self) {
        let code = self.rng.random_range(0..32);
        let length = [1, 2, 3, MAX_RUN, self.rng.random_range(1..MAX_RUN)][self.rng.random_range(0..5)];
        match self.rng.random_range(0..4) {
            0 => self.short_repeat(),
            1 => self.direct(code, length),
            2 => self.patched_base(code.min(30), length),
            _ => self.delta(code, length),
        }
    }
}

fn decoder(stored: &[u8], version: Version, sign: Sign) -> Integers {
    Integers::new(Input::new(Stored::Fetched(stored.to_vec().into()), Codec::NONE), version, sign)
}

#[test]
fn every_kind_of_run_decodes_in_batches_of_any_size() {
    for seed in 0..8 {
        let (version, sign) = ([Version::One, Version::Two][seed % 2], [Sign::Signed, Sign::Unsigned][seed / 2 % 2]);
        let mut writer = RunWriter { rng: StdRng::seed_from_u64(seed as u64), sign, stored: vec![], values: vec![] };
        for _ in 0..300 {
            match version {
                Version::One => writer.version_one(),
                Version::Two => writer.version_two(),
            }
        }
        let mut integers = decoder(&writer.stored, version, sign);
        let mut rest = &writer.values[..];
        while !rest.is_empty() {
            let expected = rest.split_off(..writer.rng.random_range(0..=rest.len().min(2000))).unwrap();
            assert!(integers.next(expected.len()).unwrap() == expected, "seed {seed}");
        }
        assert!(integers.next(1).is_err(), "seed {seed}");
        let cut = &writer.stored[..writer.stored.len() - 1];
        let error = decoder(cut, version, sign).next(writer.values.len()).map(drop).unwrap_err();
        assert!(error.to_string().contains("ends before its last value"), "seed {seed}: {error}");
    }
}

#[test]
fn noise_ends_in_an_error_without_taking_the_memory_asked_for() {
    let mut rng = StdRng::seed_from_u64(0);
    for version in [Version::One, Version::Two].repeat(300) {
        let noise: Vec<u8> = (0..rng.random_range(0..600)).map(|_| rng.random()).collect();
        assert!(decoder(&noise, version, Sign::Signed).next(1 << 50).is_err());
    }
}

//! A CRC-32 for each block of a file, so that a read verifies little more than it asks for.

use std::fmt;

use wharf_catalog::FileContents;

use crate::error::{Error, Result};

pub(crate) const BLOCK_BYTES: u64 = 32 << 10;

/// Of a file whose bytes come in order, in pieces of any size.
pub(crate) struct Checksums {
    block_bytes: u64,
    bytes: u64,
    block: crc32fast::Hasher,
    finished: Vec<u32>,
}

impl Checksums {
    pub fn new(block_bytes: u64) -> Self {
        Self { block_bytes: block_bytes.max(1), bytes: 0, block: Default::default(), finished: Vec::new() }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = (self.block_bytes - self.bytes % self.block_bytes) as usize;
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            self.block.update(piece);
            if piece.len() == room {
                self.finished.push(std::mem::take(&mut self.block).finalize());
            }
            self.bytes += piece.len() as u64;
            bytes = rest;
        }
    }

    pub fn finish(mut self) -> Vec<u32> {
        if !self.bytes.is_multiple_of(self.block_bytes) {
            self.finished.push(self.block.finalize());
        }
        self.finished
    }

    /// Fails unless the bytes were those of the file.
    pub fn verify(self, record: &FileContents) -> Result<()> {
        if self.bytes != record.bytes {
            return Err(damaged(record, format_args!("it has {} bytes, and had {}", self.bytes, record.bytes)));
        }
        match self.finish().iter().enumerate().find(|&(index, found)| record.checksums.get(index) != Some(found)) {
            Some((index, _)) => Err(bad_block(record, index)),
            None => Ok(()),
        }
    }
}

pub(super) fn bad_block(record: &FileContents, index: usize) -> Error {
    damaged(record, format_args!("block {index} fails its checksum"))
}

pub(crate) fn damaged(record: &FileContents, cause: impl fmt::Display) -> Error {
    Error::storage(format!("The stored file {} is damaged: {cause}", record.path))
}

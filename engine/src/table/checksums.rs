//! A CRC-32 for each block of a file, so that a read verifies little more than it asks for.

use std::fmt;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use wharf_catalog::FileContents;

use crate::error::{Error, Result};
use crate::formats::Chunks;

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
    fn verify(self, record: &FileContents) -> Result<()> {
        if self.bytes != record.bytes {
            return Err(damaged(record, format_args!("it has {} bytes, and had {}", self.bytes, record.bytes)));
        }
        match self.finish().iter().enumerate().find(|&(index, found)| record.checksums.get(index) != Some(found)) {
            Some((index, _)) => Err(bad_block(record, index)),
            None => Ok(()),
        }
    }
}

/// The same pieces, and then an error unless they were the file's.
pub(crate) fn verified(pieces: Chunks, record: Arc<FileContents>) -> Chunks {
    let checksums = Checksums::new(record.block_bytes);
    let next = |(mut pieces, mut checksums, record): (Chunks, Checksums, Arc<FileContents>)| async move {
        let Some(piece) = pieces.try_next().await? else { return checksums.verify(&record).map(|()| None) };
        checksums.update(&piece);
        Ok(Some((piece, (pieces, checksums, record))))
    };
    stream::try_unfold((pieces, checksums, record), next).boxed()
}

/// `bytes` begin at `offset`, where a block does, and end where one does.
pub(super) fn verify_blocks(record: &FileContents, offset: u64, bytes: &[u8]) -> Result<()> {
    let mut blocks = ((offset / record.block_bytes) as usize..).zip(bytes.chunks(record.block_bytes as usize));
    let bad = blocks.find(|&(index, block)| record.checksums.get(index) != Some(&crc32fast::hash(block)));
    bad.map_or(Ok(()), |(index, _)| Err(bad_block(record, index)))
}

fn bad_block(record: &FileContents, index: usize) -> Error {
    damaged(record, format_args!("block {index} fails its checksum"))
}

pub(crate) fn damaged(record: &FileContents, cause: impl fmt::Display) -> Error {
    Error::storage(format!("The stored file {} is damaged: {cause}", record.path))
}

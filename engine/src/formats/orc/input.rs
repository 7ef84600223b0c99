//! One stream's bytes, decompressed a chunk at a time into a buffer that is used again and again.

use bytes::Bytes;
use orc_rust::proto::{CompressionKind, PostScript};
use prost::Message;

use super::{damaged, lzo};
use crate::compression;
use crate::error::{Error, Result};
use crate::formats::stored::Stored;
use crate::limits::ORC_BLOCK_BYTES;

/// More than the longest run of any encoding, and a power of two so that offsets can be masked.
pub(super) const WINDOW: usize = 8192;
/// The next bytes of a stream, and room for a word that starts at the last of them.
pub(super) type Window = [u8; WINDOW + 8];

const DEFAULT_BLOCK_BYTES: u64 = 256 << 10;
/// Twice what a chunk's header can express.
const MAX_FOOTER_BYTES: usize = 64 << 20;
/// How much of an uncompressed stream is buffered at once.
const PLAIN_BLOCK_BYTES: usize = 32 << 10;
/// The most that is allocated on the word of the file alone.
const TRUSTED_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub(super) struct Codec {
    kind: CompressionKind,
    /// The most that one chunk holds, once decompressed.
    block_bytes: usize,
}

impl Codec {
    pub const NONE: Self = Self { kind: CompressionKind::None, block_bytes: PLAIN_BLOCK_BYTES };

    pub fn of(postscript: &PostScript) -> Result<Self> {
        let code = postscript.compression.unwrap_or_default();
        match (CompressionKind::try_from(code), postscript.compression_block_size.unwrap_or(DEFAULT_BLOCK_BYTES)) {
            (Ok(CompressionKind::None), _) => Ok(Self::NONE),
            (Ok(kind), block_bytes) if (1..=ORC_BLOCK_BYTES.value as u64).contains(&block_bytes) => {
                Ok(Self { kind, block_bytes: block_bytes as usize })
            }
            (Ok(_), block_bytes) => Err(damaged(format!(
                "it claims compression blocks of {block_bytes} bytes, and {ORC_BLOCK_BYTES} is {}",
                ORC_BLOCK_BYTES.value
            ))),
            (Err(_), _) => Err(Error::unsupported(format!(
                "ORC compression number {code} is not supported; use zlib, Snappy, LZO, LZ4, zstd or none"
            ))),
        }
    }

    pub fn read_footer<M: Message + Default>(self, stored: Bytes) -> Result<M> {
        let mut input = Input::new(Stored::Fetched(stored), self);
        input.fill(MAX_FOOTER_BYTES)?;
        if !input.stored.is_empty() {
            return Err(damaged(format!("a footer is larger than {} MB", MAX_FOOTER_BYTES >> 20)));
        }
        M::decode(&input.buffer[..input.end]).map_err(|_| damaged("a footer cannot be parsed"))
    }

    fn decompress(self, chunk: &[u8], out: &mut [u8]) -> Option<usize> {
        let codec = match self.kind {
            CompressionKind::Lzo => return lzo::decompress(chunk, out),
            CompressionKind::None => compression::Codec::None,
            CompressionKind::Zlib => compression::Codec::RawDeflate,
            CompressionKind::Snappy => compression::Codec::Snappy,
            CompressionKind::Lz4 => compression::Codec::Lz4Block,
            CompressionKind::Zstd => compression::Codec::Zstd,
        };
        codec.decompress(chunk, out)
    }
}

pub(super) struct Input {
    stored: Stored,
    codec: Codec,
    /// `start..end` is unread. What follows is stale, and there to be looked at but not consumed.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl Input {
    pub fn new(stored: Stored, codec: Codec) -> Self {
        Self { stored, codec, buffer: Vec::new(), start: 0, end: 0 }
    }

    /// Near the end of the stream the window is padded with junk. So a decoder needs no checks as
    /// it goes, and learns from [`Self::consume`] whether what it read was really there.
    #[inline]
    pub fn window(&mut self) -> Result<&Window> {
        if self.end - self.start < WINDOW {
            self.fill(WINDOW)?;
            if self.start == self.end {
                return Err(ends_early());
            }
        }
        Ok(self.buffer[self.start..].first_chunk().expect("the buffer reaches a window past its contents"))
    }

    #[inline]
    pub fn consume(&mut self, count: usize) -> Result<()> {
        if count > self.end - self.start {
            return Err(ends_early());
        }
        self.start += count;
        Ok(())
    }

    /// The next `count` bytes, followed by `padding` zeros.
    pub fn take(&mut self, count: usize, padding: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count.min(TRUSTED_BYTES) + padding);
        while bytes.len() < count {
            self.fill(1)?;
            let piece = (count - bytes.len()).min(self.end - self.start);
            if piece == 0 {
                return Err(ends_early());
            }
            bytes.extend_from_slice(&self.buffer[self.start..][..piece]);
            self.start += piece;
        }
        bytes.resize(count + padding, 0);
        Ok(bytes)
    }

    /// Buffers at least `count` bytes, or all that are left.
    fn fill(&mut self, count: usize) -> Result<()> {
        while self.end - self.start < count && !self.stored.is_empty() {
            if self.start > 0 {
                self.buffer.copy_within(self.start..self.end, 0);
                (self.start, self.end) = (0, self.end - self.start);
            }
            let (chunk, is_compressed) = self.next_chunk()?;
            self.end += if is_compressed {
                // A small chunk need not pay for a whole block, which matters with thousands of columns.
                let (codec, guess) = (self.codec, self.codec.block_bytes.min(chunk.len() * 64));
                let size = codec.decompress(&chunk, self.room(guess));
                size.or_else(|| codec.decompress(&chunk, self.room(codec.block_bytes)))
                    .ok_or_else(|| damaged(format!("a {} chunk does not decompress", codec.kind.as_str_name())))?
            } else {
                self.room(chunk.len())[..chunk.len()].copy_from_slice(&chunk);
                chunk.len()
            };
        }
        Ok(())
    }

    /// At least `count` writable bytes after the unread ones.
    fn room(&mut self, count: usize) -> &mut [u8] {
        let size = self.buffer.len().max(self.end + count + size_of::<Window>());
        self.buffer.resize(size, 0);
        &mut self.buffer[self.end..size - size_of::<Window>()]
    }

    fn next_chunk(&mut self) -> Result<(Bytes, bool)> {
        if self.codec.kind == CompressionKind::None {
            return Ok((self.stored.take(self.codec.block_bytes)?, false));
        }
        let [low, middle, high] = self.stored.take(3)?[..] else { return Err(ends_early()) };
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let length = header >> 1;
        if length > self.stored.len() {
            return Err(ends_early());
        }
        Ok((self.stored.take(length)?, header & 1 == 0))
    }
}

fn ends_early() -> Error {
    damaged("a stream ends before its last value")
}

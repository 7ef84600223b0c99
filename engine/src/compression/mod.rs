//! Compresses and decompresses one block of bytes at a time, at levels that favour speed.

mod hasty;

use std::cell::RefCell;
use std::io::{self, Cursor, Write};

use libdeflater::CompressionLvl;
use serde::{Deserialize, Serialize};

use self::hasty::HastyZstd;
use crate::error::{Error, Result};

/// Higher levels save a few percent of the space for twice the time.
const FAST_LEVEL: i32 = 1;

thread_local! {
    static INFLATE: RefCell<libdeflater::Decompressor> = RefCell::new(libdeflater::Decompressor::new());
    static ZSTD: RefCell<zstd::zstd_safe::DCtx<'static>> = RefCell::new(zstd::zstd_safe::DCtx::create());
}

/// A codec with its framing. Gzip, zlib and raw deflate differ only in that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Codec {
    None,
    Bzip2,
    Gzip,
    Zlib,
    RawDeflate,
    Lz4Block,
    Lz4Frame,
    Snappy,
    Zstd,
}

impl Codec {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Bzip2 => "bzip2",
            Self::Gzip => "gzip",
            Self::Zlib => "deflate",
            // ORC's name for it.
            Self::RawDeflate => "zlib",
            Self::Lz4Block | Self::Lz4Frame => "lz4",
            Self::Snappy => "snappy",
            Self::Zstd => "zstd",
        }
    }

    /// Returns how much of `out` it filled. None if the block is damaged or does not fit, and for
    /// the codecs of streams, which no file uses for blocks.
    pub fn decompress(self, block: &[u8], out: &mut [u8]) -> Option<usize> {
        match self {
            Self::RawDeflate => INFLATE.with_borrow_mut(|inflate| inflate.deflate_decompress(block, out).ok()),
            Self::Snappy => snap::raw::Decoder::new().decompress(block, out).ok(),
            Self::Lz4Block => lz4_flex::block::decompress_into(block, out).ok(),
            Self::Zstd => ZSTD.with_borrow_mut(|zstd| zstd.decompress(out, block).ok()),
            Self::None | Self::Bzip2 | Self::Gzip | Self::Zlib | Self::Lz4Frame => None,
        }
    }

    pub fn decompress_exactly(self, block: &[u8], length: usize) -> Option<Vec<u8>> {
        if self == Self::Zstd && length > 0 {
            // This codec alone can fill memory that was not cleared first.
            let mut out = Vec::with_capacity(length);
            return (ZSTD.with_borrow_mut(|zstd| zstd.decompress(&mut out, block)) == Ok(length)).then_some(out);
        }
        let mut out = vec![0; length];
        (length == 0 || self.decompress(block, &mut out) == Some(length)).then_some(out)
    }
}

/// Keeps its codec's tables from one block to the next.
pub(crate) struct Compressor {
    codec: Codec,
    deflate: Option<libdeflater::Compressor>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    hasty: Option<HastyZstd>,
}

impl Compressor {
    pub fn new(codec: Codec) -> Self {
        Self { codec, deflate: None, zstd: None, hasty: None }
    }

    /// Zstandard for table files, where a load's time counts for more than the last tenth of their size.
    pub fn hasty() -> Result<Self> {
        Ok(Self { hasty: Some(HastyZstd::new().map_err(Error::internal)?), ..Self::new(Codec::Zstd) })
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    pub fn compress(&mut self, block: &[u8]) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        self.append(block, &mut out).map(|_| out)
    }

    /// Returns the number of bytes that it added to `out`.
    pub fn append(&mut self, block: &[u8], out: &mut Vec<u8>) -> Result<usize> {
        let start = out.len();
        self.write(block, out).map_err(|error| Error::internal(format!("cannot compress: {error}")))?;
        Ok(out.len() - start)
    }

    fn write(&mut self, block: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        if let Some(zstd) = &mut self.hasty {
            return zstd.append(block, out);
        }
        match self.codec {
            Codec::None => out.write_all(block),
            Codec::Bzip2 => {
                let mut encoder = bzip2::write::BzEncoder::new(out, bzip2::Compression::fast());
                encoder.write_all(block).and_then(|()| encoder.try_finish())
            }
            codec @ (Codec::Gzip | Codec::Zlib | Codec::RawDeflate) => {
                let level = CompressionLvl::new(FAST_LEVEL).unwrap_or_default();
                let deflate = self.deflate.get_or_insert_with(|| libdeflater::Compressor::new(level));
                fill(out, deflate.gzip_compress_bound(block.len()), |room| match codec {
                    Codec::Gzip => deflate.gzip_compress(block, room),
                    Codec::Zlib => deflate.zlib_compress(block, room),
                    _ => deflate.deflate_compress(block, room),
                })
            }
            Codec::Lz4Block => fill(out, lz4_flex::block::get_maximum_output_size(block.len()), |room| {
                lz4_flex::block::compress_into(block, room)
            }),
            Codec::Lz4Frame => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(out);
                encoder.write_all(block)?;
                Ok(encoder.finish().map(drop)?)
            }
            Codec::Snappy => fill(out, snap::raw::max_compress_len(block.len()), |room| {
                snap::raw::Encoder::new().compress(block, room)
            }),
            Codec::Zstd => {
                let zstd = match &mut self.zstd {
                    Some(zstd) => zstd,
                    empty => empty.insert(zstd::bulk::Compressor::new(FAST_LEVEL)?),
                };
                out.reserve(zstd::zstd_safe::compress_bound(block.len()));
                let mut end = Cursor::new(out);
                end.set_position(end.get_ref().len() as u64);
                zstd.compress_to_buffer(block, &mut end).map(drop)
            }
        }
    }
}

/// Lends `write` room for `bound` bytes at the end of `out`, and keeps as many as it says that it used.
fn fill<E: ToString>(
    out: &mut Vec<u8>,
    bound: usize,
    write: impl FnOnce(&mut [u8]) -> Result<usize, E>,
) -> io::Result<()> {
    let start = out.len();
    out.resize(start + bound, 0);
    let used = write(&mut out[start..]).map_err(|error| io::Error::other(error.to_string()))?;
    out.truncate(start + used);
    Ok(())
}

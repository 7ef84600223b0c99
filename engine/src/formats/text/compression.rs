//! Compressed text, inflated one chunk ahead of its reader.
//!
//! The decoders pull their input, so each chunk is made on a blocking thread. Every format may hold
//! several streams back to back, as `cat a.gz b.gz` makes, and a stream that stops early is an error.

use std::fmt;
use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::{Buf, Bytes};
use datafusion::common::runtime::SpawnedTask;
use futures::{StreamExt, TryStreamExt, future, stream};
use lz4_flex::frame::FrameDecoder;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::Chunks;
use crate::error::{Error, Result};
use crate::limits::COMPRESSION_RATIO;

const ALWAYS_INFLATED_BYTES: usize = 256 << 20;
const SUPPORTED: &str = "use gzip, bzip2, lz4, deflate or zstd";
const UNSUPPORTED_SUFFIXES: [&str; 7] = ["lzo", "lzo_deflate", "lzop", "snappy", "xz", "zip", "7z"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Compression {
    Gzip,
    Bzip2,
    Lz4,
    /// With the zlib wrapper, as Hadoop writes it.
    Deflate,
    Zstd,
}

type Decoder = Box<dyn Read + Send>;

impl Compression {
    /// `None` is no compression.
    pub fn named(name: &str) -> Result<Option<Self>> {
        match name.trim().to_ascii_lowercase().as_str() {
            "plain" | "none" | "uncompressed" => Ok(None),
            "lz4_frame" | "lz4frame" => Ok(Some(Self::Lz4)),
            other => match Self::from_suffix(other) {
                Ok(Some(compression)) => Ok(Some(compression)),
                _ => Err(Error::unsupported(format!("Compression '{name}' is not supported; {SUPPORTED}"))),
            },
        }
    }

    /// `suffix` is in lower case and has no dot.
    pub fn from_suffix(suffix: &str) -> Result<Option<Self>> {
        Ok(Some(match suffix {
            "gz" | "gzip" => Self::Gzip,
            "bz2" | "bzip2" => Self::Bzip2,
            "lz4" => Self::Lz4,
            "deflate" => Self::Deflate,
            "zst" | "zstd" => Self::Zstd,
            _ if UNSUPPORTED_SUFFIXES.contains(&suffix) => {
                return Err(Error::unsupported(format!("Compression '{suffix}' is not supported; {SUPPORTED}")));
            }
            _ => return Ok(None),
        }))
    }

    pub fn decompress(self, chunks: Chunks, chunk_bytes: usize) -> Chunks {
        let stored_bytes = Arc::new(AtomicUsize::new(0));
        let (counter, mut inflated_bytes) = (stored_bytes.clone(), 0);
        let chunks = chunks.inspect_ok(move |chunk| _ = counter.fetch_add(chunk.len(), Ordering::Relaxed));
        let input = Input { chunks: chunks.fuse().boxed(), current: Bytes::new(), runtime: Handle::current() };
        // Some decoders read a header as they are made, so that too happens on the blocking thread.
        let first = SpawnedTask::spawn_blocking(move || next_chunk(self.decoder(input)?, chunk_bytes));
        stream::try_unfold(first, move |task| async move {
            let (decoder, chunk) = task.await?.map_err(|error| self.explain(error))?;
            let start_next = || SpawnedTask::spawn_blocking(move || next_chunk(decoder, chunk_bytes));
            Ok((!chunk.is_empty()).then(|| (chunk, start_next())))
        })
        .and_then(move |chunk| {
            inflated_bytes += chunk.len();
            future::ready(check_ratio(inflated_bytes, stored_bytes.load(Ordering::Relaxed)).map(|()| chunk))
        })
        .boxed()
    }

    fn decoder(self, input: Input) -> io::Result<Decoder> {
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Lz4 => Box::new(Lz4Frames { decoder: FrameDecoder::new(Unending(input)), is_finished: false }),
            Self::Deflate => Box::new(ZlibStreams(Some(flate2::bufread::ZlibDecoder::new(input)))),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
        })
    }

    fn explain(self, error: io::Error) -> Error {
        error.downcast().unwrap_or_else(|error| {
            Error::unreadable(format!("the file is damaged, cut short or not {self} data ({error})"))
        })
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Lz4 => "lz4",
            Self::Deflate => "deflate",
            Self::Zstd => "zstd",
        })
    }
}

fn check_ratio(inflated_bytes: usize, stored_bytes: usize) -> Result<()> {
    if inflated_bytes <= ALWAYS_INFLATED_BYTES.max(stored_bytes.saturating_mul(COMPRESSION_RATIO.value)) {
        return Ok(());
    }
    Err(Error::unreadable(format!(
        "it inflates to more than {} times its size ({COMPRESSION_RATIO}); load it uncompressed",
        COMPRESSION_RATIO.value
    )))
}

fn next_chunk(mut decoder: Decoder, chunk_bytes: usize) -> io::Result<(Decoder, Bytes)> {
    let mut chunk = Vec::with_capacity(chunk_bytes);
    decoder.by_ref().take(chunk_bytes as u64).read_to_end(&mut chunk)?;
    // A batch keeps its chunk alive, and most files end well short of a full one.
    chunk.shrink_to_fit();
    Ok((decoder, chunk.into()))
}

struct Input {
    chunks: Chunks,
    current: Bytes,
    runtime: Handle,
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.current.is_empty() {
            self.current = self.runtime.block_on(self.chunks.try_next()).map_err(io::Error::other)?.unwrap_or_default();
        }
        Ok(&self.current)
    }

    fn consume(&mut self, bytes: usize) {
        self.current.advance(bytes);
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(buffer)?;
        self.consume(read);
        Ok(read)
    }
}

/// The LZ4 decoder takes the end of its input for the end of a frame, so it must never see one.
struct Unending(Input);

impl Read for Unending {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::Error::other("it ends inside a frame")),
            read => Ok(read),
        }
    }
}

struct Lz4Frames {
    decoder: FrameDecoder<Unending>,
    is_finished: bool,
}

impl Read for Lz4Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.is_finished {
            let read = self.decoder.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            self.is_finished = self.decoder.get_mut().0.fill_buf()?.is_empty();
        }
        Ok(0)
    }
}

struct ZlibStreams(Option<flate2::bufread::ZlibDecoder<Input>>);

impl Read for ZlibStreams {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let read = decoder.read(buffer)?;
            if read > 0 || buffer.is_empty() || decoder.get_mut().fill_buf()?.is_empty() {
                return Ok(read);
            }
            self.0 = self.0.take().map(|finished| flate2::bufread::ZlibDecoder::new(finished.into_inner()));
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;
    use crate::formats::testing::{assert_fails, read_text};

    const ALL: [Compression; 5] =
        [Compression::Gzip, Compression::Bzip2, Compression::Lz4, Compression::Deflate, Compression::Zstd];

    fn compress(compression: Compression, text: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        let level = flate2::Compression::fast();
        match compression {
            Compression::Gzip => flate2::write::GzEncoder::new(&mut packed, level).write_all(text),
            Compression::Deflate => flate2::write::ZlibEncoder::new(&mut packed, level).write_all(text),
            Compression::Bzip2 => bzip2::write::BzEncoder::new(&mut packed, bzip2::Compression::fast()).write_all(text),
            Compression::Lz4 => lz4_flex::frame::FrameEncoder::new(&mut packed).auto_finish().write_all(text),
            Compression::Zstd => zstd::stream::copy_encode(text, &mut packed, 1),
        }
        .unwrap();
        packed
    }

    async fn inflate(compression: Compression, packed: &[u8], chunk_bytes: usize) -> Result<Vec<Bytes>> {
        let chunks: Vec<_> = packed.chunks(chunk_bytes).map(|chunk| Ok(Bytes::copy_from_slice(chunk))).collect();
        compression.decompress(stream::iter(chunks).boxed(), chunk_bytes).try_collect().await
    }

    #[tokio::test]
    async fn every_stream_of_a_file_is_read_in_bounded_chunks() {
        let first = b"1,one\n".repeat(100);
        for compression in ALL {
            let packed = [compress(compression, &first), compress(compression, b"2,two\n")].concat();
            for chunk_bytes in [1, 7, 4096] {
                let chunks = inflate(compression, &packed, chunk_bytes).await.unwrap();
                assert!(chunks.iter().all(|chunk| chunk.len() <= chunk_bytes));
                assert_eq!(chunks.concat(), [&first[..], b"2,two\n"].concat(), "{compression}");
            }
        }
    }

    #[tokio::test]
    async fn a_file_cut_anywhere_or_followed_by_other_bytes_is_an_error() {
        for compression in ALL {
            let packed = compress(compression, &b"1,one\n2,two\n".repeat(20));
            let extended = [&packed[..], b"3,three\n4,four\n"].concat();
            for damaged in (1..packed.len()).map(|length| &packed[..length]).chain([&extended[..]]) {
                let message = inflate(compression, damaged, 4096).await.map(|_| ()).map_err(|error| error.to_string());
                assert!(message.is_err_and(|text| text.contains("cut short")), "{compression} at {}", damaged.len());
            }
        }
    }

    #[tokio::test]
    async fn csv_and_json_are_read_through_every_compression() {
        for compression in ALL {
            let name = compression.to_string();
            for (format, text) in
                [("csv", "\u{feff}1\té\n2\tb"), ("json", "{\"a\":1,\"b\":\"é\"}\n{\"a\":2,\"b\":\"b\"}")]
            {
                let (packed, settings) =
                    (compress(compression, text.as_bytes()), [("format", format), ("compress_type", &name)]);
                assert_eq!(read_text(&packed, &settings).await.unwrap(), ["1: 1|é", "2: 2|b"], "{name}");
                assert_fails(read_text(&packed[..packed.len() - 1], &settings).await, &format!("not {name} data"));
                assert!(read_text(compress(compression, b""), &settings).await.unwrap().is_empty(), "{name}");
            }
        }
    }

    #[tokio::test]
    async fn a_compressed_file_without_its_suffix_is_named() {
        for compression in [Compression::Gzip, Compression::Lz4, Compression::Zstd] {
            let outcome = read_text(compress(compression, b"1\t2\n"), &[]).await;
            assert_fails(outcome, &format!("set compress_type to {compression}"));
        }
    }

    #[tokio::test]
    async fn a_failure_of_the_store_keeps_its_message() {
        let failure = Error::unreadable("the store went away");
        for compression in ALL {
            let mut chunks = compression.decompress(stream::iter([Err(failure.clone())]).boxed(), 64);
            assert_eq!(chunks.try_next().await, Err(failure.clone()));
        }
    }
}

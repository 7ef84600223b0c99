//! A text file as a moving window of UTF-8, shared by the CSV and JSON readers.
//!
//! A reader takes whole rows from the front of the window and extends it when none is left. What it
//! finds therefore cannot depend on where one chunk ends and the next begins.

mod charset;
pub(super) mod column;
mod compression;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

pub(super) use self::charset::Charset;
pub(crate) use self::compression::Compression;
use super::fetch::{fetch_ahead, pieces};
use super::stored::{LocalFile, Stored};
use super::{Fault, SourceFile};
use crate::error::{Error, Result};

pub(super) const CHUNK_BYTES: usize = 1 << 20;
/// A request to a remote store should be worth its round trip.
const MIN_REQUEST_CHUNKS: usize = 4;

pub(super) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";
/// How files begin that would otherwise be rejected row by row, with no word about the cause.
const NOT_TEXT: [(&[u8], &str); 8] = [
    (b"\xFF\xFE", "UTF-16 text; set the encoding option to utf-16le"),
    (b"\xFE\xFF", "UTF-16 text; set the encoding option to utf-16be"),
    (b"\x1F\x8B\x08", "gzip data; set compress_type to gzip"),
    (b"BZh91AY&SY", "bzip2 data; set compress_type to bzip2"),
    (b"\x28\xB5\x2F\xFD", "zstd data; set compress_type to zstd"),
    (b"\x04\x22\x4D\x18", "LZ4 data; set compress_type to lz4"),
    (b"PAR1\x15", "Parquet; write FORMAT AS parquet"),
    (b"PK\x03\x04", "a ZIP archive or a spreadsheet; unpack it or save it as CSV"),
];
const SIGNATURE_BYTES: usize = 10;

pub(crate) type Chunks = BoxStream<'static, Result<Bytes>>;

/// Whether text that starts a file would be refused, or lose its first character.
pub(super) fn has_signature(text: &[u8]) -> bool {
    text.starts_with(BYTE_ORDER_MARK) || NOT_TEXT.iter().any(|(signature, _)| text.starts_with(signature))
}

/// The UTF-8 text that a reader would see, without its byte order mark.
pub(crate) async fn decode(stored: Chunks, compression: Option<Compression>, encoding: Option<&str>) -> Result<Chunks> {
    let coding = Coding { compression, charset: encoding.map(Charset::named).transpose()?.flatten() };
    let window = Window::over(stored, &coding, 0..u64::MAX, CHUNK_BYTES).await?;
    let next = |mut window: Window| async move {
        while window.text().is_empty() && !window.is_last() {
            window.extend().await?;
        }
        let text = window.take(window.text().len());
        Ok((!text.is_empty()).then_some((text, window)))
    };
    Ok(futures::stream::try_unfold(window, next).boxed())
}

/// What stands between the stored bytes and UTF-8 text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Coding {
    pub compression: Option<Compression>,
    pub charset: Option<Charset>,
}

impl Coding {
    pub fn is_plain(&self) -> bool {
        self.compression.is_none() && self.charset.is_none()
    }

    /// Why a row whose text is not UTF-8 was left out.
    pub fn invalid_text(&self, field: Option<&str>) -> Fault {
        match &self.charset {
            Some(charset) => Fault::Other(format!("The row is not valid {charset} text").into()),
            None => Fault::InvalidUtf8 { field: field.map(str::to_owned) },
        }
    }
}

/// Continues a format's name.
impl fmt::Display for Coding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.compression.iter().try_for_each(|compression| write!(f, " compression={compression}"))?;
        self.charset.iter().try_for_each(|charset| write!(f, " encoding={charset}"))
    }
}

pub(super) struct Window {
    supply: Supply,
    chunk_bytes: usize,
    text: Bytes,
    is_last: bool,
    offset: u64,
    unreported_bytes: Arc<AtomicU64>,
}

enum Supply {
    Chunks(Chunks),
    /// From the start of the window on. Reading its few unused bytes again spares copying all the others.
    Local(Stored),
}

impl Window {
    /// A `range` other than the whole file makes sense only if the coding is plain.
    pub async fn open(file: &SourceFile, coding: &Coding, range: Range<u64>, chunk_bytes: usize) -> Result<Self> {
        if coding.is_plain()
            && let Some(local) = LocalFile::open(file).await?
        {
            let supply = Supply::Local(Stored::Local(local, range.clone()));
            return Self::start(supply, range.start, chunk_bytes, Arc::default()).await;
        }
        let request_bytes = if chunk_bytes == CHUNK_BYTES { MIN_REQUEST_CHUNKS * chunk_bytes } else { chunk_bytes };
        Self::over(fetch_ahead(file, pieces(range.clone(), request_bytes as u64)), coding, range, chunk_bytes).await
    }

    /// `chunks` are the bytes of `range`.
    pub async fn over(chunks: Chunks, coding: &Coding, range: Range<u64>, chunk_bytes: usize) -> Result<Self> {
        let unreported_bytes = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&unreported_bytes);
        let mut chunks =
            chunks.inspect_ok(move |chunk| _ = counter.fetch_add(chunk.len() as u64, Ordering::Relaxed)).boxed();
        if let Some(compression) = coding.compression.filter(|_| !range.is_empty()) {
            chunks = compression.decompress(chunks, chunk_bytes);
        }
        if let Some(charset) = &coding.charset {
            chunks = charset.transcode(chunks)?;
        }
        Self::start(Supply::Chunks(chunks), range.start, chunk_bytes, unreported_bytes).await
    }

    async fn start(supply: Supply, offset: u64, chunk_bytes: usize, unreported_bytes: Arc<AtomicU64>) -> Result<Self> {
        let mut window = Self { supply, chunk_bytes, text: Bytes::new(), is_last: false, offset, unreported_bytes };
        if offset == 0 {
            window.check_signature().await?;
        }
        Ok(window)
    }

    async fn check_signature(&mut self) -> Result<()> {
        while self.text.len() < SIGNATURE_BYTES && !self.is_last {
            self.extend().await?;
        }
        if let Some((_, kind)) = NOT_TEXT.iter().find(|(signature, _)| self.text.starts_with(signature)) {
            return Err(Error::unreadable(format!("the file is {kind}")));
        }
        if self.text.starts_with(BYTE_ORDER_MARK) {
            self.take(BYTE_ORDER_MARK.len());
        }
        Ok(())
    }

    pub fn text(&self) -> &Bytes {
        &self.text
    }

    /// Whether nothing follows [`Self::text`].
    pub fn is_last(&self) -> bool {
        self.is_last
    }

    /// Where [`Self::text`] starts in the decoded file.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn take(&mut self, bytes: usize) -> Bytes {
        self.offset += bytes as u64;
        if let Supply::Local(stored) = &mut self.supply {
            stored.skip(bytes);
        }
        self.text.split_to(bytes)
    }

    /// Grows the text by at least half, so that retrying a long row costs linear time in all.
    pub async fn extend(&mut self) -> Result<()> {
        let wanted = self.chunk_bytes.max(self.text.len() / 2 + 1);
        let chunks = match &mut self.supply {
            Supply::Chunks(chunks) => chunks,
            Supply::Local(stored) => {
                let text = stored.peek(self.text.len() + wanted)?;
                self.unreported_bytes.fetch_add((text.len() - self.text.len()) as u64, Ordering::Relaxed);
                (self.is_last, self.text) = (text.len() == stored.len(), text);
                return Ok(());
            }
        };
        let mut parts = Vec::from_iter(Some(self.text.clone()).filter(|text| !text.is_empty()));
        let mut added = 0;
        while added < wanted && !self.is_last {
            match chunks.try_next().await? {
                Some(chunk) => {
                    added += chunk.len();
                    parts.push(chunk);
                }
                None => self.is_last = true,
            }
        }
        self.text = match parts.as_slice() {
            [only] => only.clone(),
            parts => parts.concat().into(),
        };
        Ok(())
    }

    /// The stored bytes that were read since the last call.
    pub fn take_bytes_read(&mut self) -> u64 {
        self.unreported_bytes.swap(0, Ordering::Relaxed)
    }
}

//! Readers of source files: CSV, JSON, ORC and Parquet. A request's [`body`] may also be Arrow.
//!
//! A [`FormatRule`] gives each file its [`Format`], [`inspect`] says what the file holds and where
//! it may be split, and [`read`] turns one byte range of it into batches. A reader only finds the
//! values. Converting them is the load's job, so no two formats can disagree about a value.
//!
//! A row that cannot be read is reported as [`Malformed`] and the rest of the file goes on. Damage
//! that leaves the next row's start in doubt is an error.

mod arrow_stream;
pub(crate) mod body;
mod calendar;
mod csv;
mod fetch;
#[cfg(test)]
mod fuzz;
mod json;
mod orc;
mod parquet;
mod rule;
mod stored;
#[cfg(test)]
mod testing;
mod text;
pub(crate) mod write;

use std::any::Any;
use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, UInt64Array};
use arrow::datatypes::Fields;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStore};
use serde::{Deserialize, Serialize};

use self::csv::CsvOptions;
use self::json::JsonOptions;
pub(crate) use self::rule::{FormatClauses, FormatRule, OPTION_NAMES};
pub(crate) use self::text::{Chunks, Compression, decode};
use crate::error::{Error, Result};
use crate::limits::FILE_COLUMNS;

/// The most rows in a batch: enough to spread fixed costs, few enough to stay in cache.
const BATCH_ROWS: usize = 8192;
/// As the last wanted field of a JSON object, it has a `1` for each earlier one whose key is there, and else a `0`.
pub(crate) const PRESENCE_FIELD: &str = "__DORIS_SKIP_BITMAP_COL__";

#[derive(Clone)]
pub(crate) struct SourceFile {
    pub store: Arc<dyn ObjectStore>,
    pub meta: ObjectMeta,
    /// The file as the user knows it.
    pub url: String,
}

/// A store's own `Debug` may show its keys.
impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SourceFile").field(&self.url).finish()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Format {
    Csv(CsvOptions),
    Json(JsonOptions),
    Orc,
    Parquet,
}

impl Format {
    /// Whether values come with types of their own, and not as text.
    pub fn is_typed(&self) -> bool {
        matches!(self, Self::Orc | Self::Parquet)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Csv(options) => options.fmt(f),
            Self::Json(options) => options.fmt(f),
            Self::Orc => f.write_str("orc"),
            Self::Parquet => f.write_str("parquet"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FileLayout {
    /// The fields that the file itself names, all nullable, in the types that [`read`] yields.
    pub fields: Option<Fields>,
    pub splits: Splits,
}

/// Where a file may be divided between readers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Splits {
    Whole,
    Anywhere,
    /// The offsets at which stripes or row groups start, ascending.
    At(Vec<u64>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WantedField {
    pub name: String,
    /// The index in [`FileLayout::fields`] if there are any, else in the statement's field list.
    pub position: usize,
    /// For JSON input: keep the value as JSON text, strings with their quotes.
    pub as_json: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct ReadRequest {
    pub file: SourceFile,
    pub format: Format,
    /// Selects the rows, stripes or row groups that start in it.
    pub range: Range<u64>,
    /// Fields per row: the length of [`FileLayout::fields`], else of the statement's field list.
    pub field_count: usize,
    pub wanted: Vec<WantedField>,
}

/// Text columns and raw rows point into the read buffer, so copy whatever is kept for long.
#[derive(Debug)]
pub(crate) struct SourceBatch {
    /// One per wanted field. Text formats yield `Utf8View`.
    pub columns: Vec<ArrayRef>,
    /// The line on which each row starts, counting from 1 at the first row of the range. Typed
    /// formats give the row's number in the whole file.
    pub lines: UInt64Array,
    /// Each row's source text, for text formats.
    pub raw: Option<BinaryViewArray>,
    /// The rows that were left out of `columns`.
    pub malformed: Vec<Malformed>,
    /// Every line that this batch consumed, be it a row or not. Its sum over the earlier ranges of
    /// a file turns `lines` into lines of the file. Zero for typed formats.
    pub lines_read: u64,
    /// Stored bytes consumed, for progress.
    pub bytes_read: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Malformed {
    pub line: u64,
    pub raw: Bytes,
    pub fault: Fault,
}

/// Why a row could not be read. It displays as the reason that users see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    FieldCount { expected: usize, found: usize },
    InvalidUtf8 { field: Option<String> },
    Other(Arc<str>),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADVICE: &str = "name the file's character set with the encoding option";
        match self {
            Self::FieldCount { expected, found } => {
                write!(f, "Target column count: {expected} doesn't match source value column count: {found}")
            }
            Self::InvalidUtf8 { field: Some(field) } => write!(f, "Invalid UTF-8 in field {field}; {ADVICE}"),
            Self::InvalidUtf8 { field: None } => write!(f, "Invalid UTF-8 in the row; {ADVICE}"),
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

/// Reads a footer or a header line if the format has one, and otherwise does no I/O.
pub(crate) async fn inspect(file: &SourceFile, format: &Format) -> Result<FileLayout> {
    let layout = async {
        match format {
            Format::Csv(options) => csv::inspect(file, options).await,
            Format::Json(_) => Ok(FileLayout { fields: None, splits: Splits::Whole }),
            Format::Orc => orc::inspect(file).await,
            Format::Parquet => parquet::inspect(file).await,
        }
        .and_then(|layout| check_columns(layout.fields.as_ref().map_or(0, |fields| fields.len())).map(|()| layout))
    };
    blame_file(AssertUnwindSafe(layout).catch_unwind().await, &file.url)
}

pub(crate) fn check_columns(count: usize) -> Result<()> {
    if count > FILE_COLUMNS.value {
        return Err(Error::unreadable(format!("it has more than {} columns ({FILE_COLUMNS})", FILE_COLUMNS.value)));
    }
    Ok(())
}

/// The whole file as it is stored.
pub(crate) fn read_bytes(file: &SourceFile) -> Chunks {
    fetch::fetch_ahead(file, fetch::pieces(0..file.meta.size, 4 << 20))
}

/// Decoding happens as the stream is polled, while tasks of its own fetch ahead.
pub(crate) fn read(request: ReadRequest) -> BoxStream<'static, Result<SourceBatch>> {
    read_in_chunks(request, text::CHUNK_BYTES)
}

/// Like [`read`], for a caller that wants only the first rows. Little is fetched ahead.
pub(crate) fn peek(request: ReadRequest) -> BoxStream<'static, Result<SourceBatch>> {
    read_in_chunks(request, 64 << 10)
}

/// The result never depends on `chunk_bytes`, the size in which text is fetched.
fn read_in_chunks(request: ReadRequest, chunk_bytes: usize) -> BoxStream<'static, Result<SourceBatch>> {
    let url = request.file.url.clone();
    let batches = stream::once(async move {
        match request.format.clone() {
            Format::Csv(options) => csv::read(request, options, chunk_bytes).await,
            Format::Json(options) => json::read(request, options, chunk_bytes).await,
            Format::Orc => Ok(orc::read(request)),
            Format::Parquet => parquet::read(request).await,
        }
    });
    AssertUnwindSafe(batches.try_flatten()).catch_unwind().map(move |outcome| blame_file(outcome, &url)).boxed()
}

/// Third-party decoders panic on some damaged files. That is the file's fault like any other error.
fn blame_file<T>(outcome: Result<Result<T>, Box<dyn Any + Send>>, url: &str) -> Result<T> {
    let cause = match outcome {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
            format!("the file is damaged ({})", message.unwrap_or("its decoder gave up"))
        }
    };
    Err(Error::unreadable(if cause.contains(url) { cause } else { format!("cannot read {url}: {cause}") }))
}

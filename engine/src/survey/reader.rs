//! The load's readers, as a survey calls them.

use std::env;

use arrow::array::ArrayRef;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::Row;
use crate::error::Result;
use crate::formats::{Chunks, Format, FormatClauses, FormatRule, SourceBatch, WantedField, body};
use crate::properties::Properties;
use crate::values::text_at;

/// A stream whose first bytes have been seen.
pub(super) struct Peeked {
    /// Shorter than was asked for only if it is all there is.
    pub start: Bytes,
    pub whole: Chunks,
}

impl Peeked {
    pub async fn new(chunks: Chunks, bytes: usize) -> Result<Self> {
        let (mut rest, mut start) = (chunks.fuse(), Vec::new());
        while start.len() < bytes
            && let Some(chunk) = rest.try_next().await?
        {
            start.extend_from_slice(&chunk);
        }
        let start = Bytes::from(start);
        Ok(Self { whole: stream::iter([Ok(start.clone())]).chain(rest).boxed(), start })
    }
}

/// From options under the names of Stream Load's headers.
pub(super) fn format(options: impl IntoIterator<Item = (String, String)>) -> Result<Format> {
    let mut options: Properties = options.into_iter().collect();
    let clauses = FormatClauses {
        format: options.take(&["format"]),
        column_separator: options.take(&["column_separator"]),
        row_separator: options.take(&["line_delimiter"]),
        compression: None,
    };
    FormatRule::new(clauses, &mut options)?.for_file("")
}

/// Every field of a text format. A JSON value stays JSON.
pub(super) async fn open(
    text: Chunks,
    format: Format,
    fields: usize,
) -> Result<BoxStream<'static, Result<SourceBatch>>> {
    let as_json = matches!(format, Format::Json(_));
    let (_, read) = body::open(text, None, Some(format), &env::temp_dir()).await?;
    let wanted = |position: usize| WantedField { name: (position + 1).to_string(), position, as_json };
    Ok(read(fields, (0..fields).map(wanted).collect()))
}

pub(super) fn row_at(columns: &[ArrayRef], row: usize) -> Row {
    columns.iter().map(|values| text_at(values, row)).collect()
}

//! ORC files.
//!
//! A file is a row of stripes and then a tail that lists them. A stripe stores each column as a few
//! separately compressed streams: which rows are present, their data, perhaps lengths or a
//! dictionary. Only the wanted columns' streams are fetched, one stripe ahead of the decoder, and
//! they are inflated a chunk at a time so that the work stays in cache.
//!
//! No count in the file is trusted: memory is taken only as the data to fill it turns up.

mod column;
#[cfg(test)]
mod handmade;
mod input;
mod integers;
mod lzo;
mod runs;
mod schema;
mod strings;
mod stripe;
mod tail;
#[cfg(test)]
mod tests;
mod time;

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, UInt64Array};
use arrow::compute::filter;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use self::column::ColumnDecoder;
use self::schema::Column;
use self::stripe::Stripe;
use self::tail::Tail;
#[cfg(test)]
pub(super) use self::tests::{small_files, small_rows};
use super::{BATCH_ROWS, Fault, FileLayout, Malformed, ReadRequest, SourceBatch, SourceFile, Splits};
use crate::error::{Error, Result};

/// Batches of very wide rows are cut short at about this many stored bytes.
const BATCH_STORED_BYTES: u64 = 8 << 20;
/// The stripe being decoded and the next.
const STRIPES_IN_MEMORY: usize = 2;

pub(super) async fn inspect(file: &SourceFile) -> Result<FileLayout> {
    let tail = Tail::read(file).await?;
    Ok(FileLayout {
        fields: Some(tail.columns.iter().map(|column| column.field.clone()).collect()),
        splits: Splits::At(tail.stripes.iter().map(|stripe| stripe.bytes.start).collect()),
    })
}

/// A text column that a stripe stores with a dictionary comes as `Dictionary(Int32, Utf8View)`.
pub(super) fn read(request: ReadRequest) -> BoxStream<'static, Result<SourceBatch>> {
    stream::once(open(request)).try_flatten().boxed()
}

async fn open(request: ReadRequest) -> Result<BoxStream<'static, Result<SourceBatch>>> {
    let ReadRequest { file, range, wanted, .. } = request;
    let Tail { columns, stripes, codec, clock } = Tail::read(&file).await?;
    let find = |name: &str, position: usize| {
        columns.get(position).cloned().ok_or_else(|| Error::unreadable(format!("the file has no column {name}")))
    };
    let wanted: Arc<[Column]> = wanted.iter().map(|field| find(&field.name, field.position)).collect::<Result<_>>()?;
    let to_fetch = wanted.clone();
    let batches = stream::iter(stripes.into_iter().filter(move |place| range.contains(&place.bytes.start)))
        .map(move |place| SpawnedTask::spawn(Stripe::fetch(file.clone(), place, to_fetch.clone(), codec, clock)))
        .buffered(STRIPES_IN_MEMORY)
        .map(move |stripe| {
            let reader = StripeReader::new(&stripe??, &wanted)?;
            Ok::<_, Error>(stream::try_unfold(reader, |mut reader| async move {
                Ok::<_, Error>(reader.next_batch()?.map(|batch| (batch, reader)))
            }))
        });
    Ok(batches.try_flatten().boxed())
}

struct StripeReader {
    decoders: Vec<(String, ColumnDecoder)>,
    batch_rows: u64,
    /// Counting from 1, in the whole file.
    next_row: u64,
    rows_left: u64,
    bytes_left: u64,
}

impl StripeReader {
    fn new(stripe: &Stripe, wanted: &[Column]) -> Result<Self> {
        let decoder = |column: &Column| {
            let name = column.field.name();
            let decoder =
                ColumnDecoder::new(column, stripe).map_err(|error| error.context(format!("column {name}")))?;
            Ok((name.clone(), decoder))
        };
        let place = &stripe.place;
        let row_bytes = stripe.fetched_bytes() / place.rows.max(1);
        Ok(Self {
            decoders: wanted.iter().map(decoder).collect::<Result<_>>()?,
            batch_rows: (BATCH_STORED_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS as u64),
            next_row: place.rows_before + 1,
            rows_left: place.rows,
            bytes_left: place.bytes.end - place.bytes.start,
        })
    }

    fn next_batch(&mut self) -> Result<Option<SourceBatch>> {
        let rows = self.batch_rows.min(self.rows_left);
        if rows == 0 {
            return Ok(None);
        }
        let first_row = self.next_row;
        let bytes_read = (u128::from(self.bytes_left) * u128::from(rows) / u128::from(self.rows_left)) as u64;
        self.next_row += rows;
        self.rows_left -= rows;
        self.bytes_left -= bytes_read;

        let mut columns = Vec::with_capacity(self.decoders.len());
        let mut malformed = Vec::new();
        for (name, decoder) in &mut self.decoders {
            let mut bad_text = Vec::new();
            let array = decoder.next(rows as usize, None, &mut bad_text);
            columns.push(array.map_err(|error| error.context(format!("column {name}")))?);
            malformed.extend(bad_text.into_iter().map(|bad| Malformed {
                line: first_row + bad.row as u64,
                raw: bad.bytes,
                fault: Fault::Other(format!("Invalid UTF-8 in field {name}; store such values as ORC binary").into()),
            }));
        }
        let mut lines = UInt64Array::from_iter_values(first_row..first_row + rows);
        if !malformed.is_empty() {
            malformed.sort_by_key(|row| row.line);
            malformed.dedup_by_key(|row| row.line);
            let keep =
                BooleanArray::from_unary(&lines, |line| malformed.binary_search_by_key(&line, |row| row.line).is_err());
            columns = columns.iter().map(|column| filter(column, &keep)).collect::<Result<Vec<ArrayRef>, _>>()?;
            lines = filter(&lines, &keep)?.as_primitive().clone();
        }
        Ok(Some(SourceBatch { columns, lines, raw: None, malformed, lines_read: 0, bytes_read }))
    }
}

#[cold]
fn damaged(cause: impl fmt::Display) -> Error {
    Error::unreadable(format!("the ORC file is damaged: {cause}"))
}

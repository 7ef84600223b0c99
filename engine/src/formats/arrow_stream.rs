//! Arrow's IPC stream format. Several streams with the same fields may follow one another.

use arrow::array::{RecordBatch, UInt64Array};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Fields};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamDecoder;
use futures::{StreamExt, TryStreamExt, stream};

use super::body::ReadRows;
use super::{BATCH_ROWS, Chunks, SourceBatch, WantedField};
use crate::error::{Error, Result};
use crate::limits::ARROW_BATCH_BYTES;

/// A batch is held whole while it is decoded.
const FILE_SIGNATURE: &[u8] = b"ARROW1";

pub(super) async fn open(chunks: Chunks) -> Result<(Option<Fields>, ReadRows)> {
    let mut reader = Reader { chunks, unread: Buffer::default(), decoder: StreamDecoder::new(), is_at_start: true };
    let first = reader.next_batch().await?;
    let nullable = |field: &Field| field.clone().with_nullable(true);
    let held = first.as_ref().map(|batch| batch.schema().fields().clone());
    let fields = held.as_ref().map(|held| held.iter().map(|field| nullable(field)).collect());
    let read = move |_, wanted: Vec<WantedField>| {
        let later = stream::try_unfold(reader, |mut reader| async move {
            Ok(reader.next_batch().await?.map(|batch| (batch, reader)))
        });
        let mut rows_before = 0;
        let pieces = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            if Some(batch.schema().fields()) != held.as_ref() {
                return Err(Error::unreadable("its Arrow streams do not all have the same fields"));
            }
            let piece = |start: usize| {
                let rows = BATCH_ROWS.min(batch.num_rows() - start);
                let columns = wanted.iter().map(|field| batch.column(field.position).slice(start, rows)).collect();
                let lines = UInt64Array::from_iter_values((rows_before + 1..).take(rows));
                rows_before += rows as u64;
                Ok(SourceBatch { columns, lines, raw: None, malformed: Vec::new(), lines_read: 0, bytes_read: 0 })
            };
            Ok(stream::iter((0..batch.num_rows()).step_by(BATCH_ROWS).map(piece).collect::<Vec<_>>()))
        };
        stream::iter(first.map(Ok)).chain(later).map(pieces).try_flatten().boxed()
    };
    Ok((fields, Box::new(read)))
}

struct Reader {
    chunks: Chunks,
    unread: Buffer,
    decoder: StreamDecoder,
    is_at_start: bool,
}

impl Reader {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut bytes = 0;
        loop {
            match self.decoder.decode(&mut self.unread) {
                Ok(Some(batch)) => return Ok(Some(batch)),
                Ok(None) => {}
                // Bytes follow the end of a stream.
                Err(ArrowError::IpcError(message)) if message == "Unexpected EOS" => {
                    self.decoder = StreamDecoder::new();
                    continue;
                }
                Err(error) => return Err(Error::unreadable(format!("it is not an Arrow stream ({error})"))),
            }
            let Some(chunk) = self.chunks.try_next().await? else {
                return self
                    .decoder
                    .finish()
                    .map(|()| None)
                    .map_err(|_| Error::unreadable("it is cut short, or not an Arrow stream"));
            };
            if std::mem::take(&mut self.is_at_start) && chunk.starts_with(FILE_SIGNATURE) {
                return Err(Error::unreadable("it is in Arrow's file format; send the stream format"));
            }
            bytes += chunk.len();
            if bytes > ARROW_BATCH_BYTES.value {
                return Err(Error::unreadable(format!(
                    "an Arrow batch is larger than the limit of {} MB ({ARROW_BATCH_BYTES})",
                    ARROW_BATCH_BYTES.value >> 20
                )));
            }
            self.unread = chunk.into();
        }
    }
}

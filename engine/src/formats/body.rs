//! The body of a request as a source. It is read once, from front to back, and no faster than its rows
//! are written. ORC and Parquet describe themselves at their end, so they go to a temporary file first.

use std::io::Write;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Fields;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::ObjectStoreExt;
use object_store::local::LocalFileSystem;
use tempfile::NamedTempFile;

use super::text::{CHUNK_BYTES, Window};
use super::{
    Chunks, Compression, Format, ReadRequest, SourceBatch, SourceFile, WantedField, arrow_stream, blame_file, csv, json,
};
use crate::error::{Error, Result};

const NAME: &str = "the body";

/// Takes the number of fields in a row, and those that are wanted.
pub(crate) type ReadRows = Box<dyn FnOnce(usize, Vec<WantedField>) -> BoxStream<'static, Result<SourceBatch>> + Send>;

/// The fields that the body itself names, and its rows. Without a format it is an Arrow stream.
pub(crate) async fn open(
    body: Chunks,
    compression: Option<Compression>,
    format: Option<Format>,
    spool_directory: &Path,
) -> Result<(Option<Fields>, ReadRows)> {
    let open = async {
        let Some(mut body) = unless_empty(body).await? else { return Ok(None) };
        if let Some(compression) = compression {
            let Some(plain) = unless_empty(compression.decompress(in_large_chunks(body), CHUNK_BYTES)).await? else {
                return Ok(None);
            };
            body = plain;
        }
        match format {
            None => arrow_stream::open(in_large_chunks(body)).await,
            Some(Format::Csv(options)) => csv::open_stream(body, options).await,
            Some(Format::Json(options)) => {
                let window = Window::over(body, &options.coding, 0..u64::MAX, CHUNK_BYTES).await?;
                Ok((
                    None,
                    Box::new(|field_count, wanted: Vec<_>| json::batches(window, options, field_count, &wanted))
                        as ReadRows,
                ))
            }
            Some(format) => spool(in_large_chunks(body), format, spool_directory).await,
        }
        .map(Some)
    };
    let Some((fields, read)) = blame_file(AssertUnwindSafe(open).catch_unwind().await, NAME)? else {
        return Ok((None, Box::new(|_, _| stream::empty().boxed())));
    };
    let blaming = |field_count, wanted| {
        AssertUnwindSafe(read(field_count, wanted)).catch_unwind().map(|batch| blame_file(batch, NAME)).boxed()
    };
    Ok((fields, Box::new(blaming)))
}

/// A socket gives a few kilobytes at a time, and each would cost a hand-over to another thread.
fn in_large_chunks(body: Chunks) -> Chunks {
    let next = |mut body: stream::Fuse<Chunks>| async move {
        let Some(first) = body.try_next().await? else { return Ok(None) };
        let mut joined = Vec::new();
        while joined.len().max(first.len()) < CHUNK_BYTES
            && let Some(more) = body.try_next().await?
        {
            if joined.is_empty() {
                joined.extend_from_slice(&first);
            }
            joined.extend_from_slice(&more);
        }
        joined.shrink_to_fit();
        Ok(Some((if joined.is_empty() { first } else { Bytes::from(joined) }, body)))
    };
    stream::try_unfold(body.fuse(), next).boxed()
}

/// No bytes are no rows, whatever the format.
async fn unless_empty(mut chunks: Chunks) -> Result<Option<Chunks>> {
    while let Some(first) = chunks.try_next().await? {
        if !first.is_empty() {
            return Ok(Some(stream::iter([Ok(first)]).chain(chunks).boxed()));
        }
    }
    Ok(None)
}

async fn spool(mut body: Chunks, format: Format, directory: &Path) -> Result<(Option<Fields>, ReadRows)> {
    let unwritable = |error| Error::storage(format!("cannot keep it in {}: {error}", directory.display()));
    let mut spooled = NamedTempFile::new_in(directory).map_err(unwritable)?;
    while let Some(chunk) = body.try_next().await? {
        tokio::task::block_in_place(|| spooled.write_all(&chunk)).map_err(unwritable)?;
    }
    let store = Arc::new(LocalFileSystem::new());
    let location = object_store::path::Path::from_filesystem_path(spooled.path()).map_err(Error::storage)?;
    let file = SourceFile { meta: store.head(&location).await.map_err(Error::storage)?, store, url: NAME.to_owned() };
    let fields = super::inspect(&file, &format).await?.fields;
    let read = move |field_count, wanted| {
        let batches = super::read(ReadRequest { range: 0..file.meta.size, file, format, field_count, wanted });
        // The file goes when its reader does.
        batches.inspect(move |_| _ = spooled.path()).boxed()
    };
    Ok((fields, Box::new(read)))
}

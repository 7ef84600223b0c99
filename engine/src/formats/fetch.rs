//! Byte ranges of a source file, fetched while earlier ones are being decoded.
//!
//! Every request is pinned to the version that was listed, so a file replaced during a load fails
//! it and never yields a mix of two versions.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use datafusion::common::runtime::SpawnedTask;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetResult};

use super::SourceFile;
use crate::error::{Error, Result};
use crate::remote;

/// How far one reader fetches ahead. A single larger range is still fetched, alone.
const AHEAD_BYTES: u64 = 32 << 20;
const AHEAD_RANGES: usize = 16;
/// A remote request times out as a whole, body included, and one connection is slower than several.
const REQUEST_BYTES: u64 = 8 << 20;
const REQUESTS_PER_RANGE: usize = 4;

/// Yields each range's bytes, in order. Dropping the stream abandons its requests.
pub(super) fn fetch_ahead(
    file: &SourceFile,
    ranges: impl Iterator<Item = Range<u64>> + Send + 'static,
) -> BoxStream<'static, Result<Bytes>> {
    let queue = Queue { file: file.clone(), waiting: ranges.peekable(), started: VecDeque::new() };
    stream::try_unfold(queue, |mut queue| async move {
        queue.start_more();
        let Some((_, task)) = queue.started.pop_front() else { return Ok(None) };
        let bytes = task.await??;
        queue.start_more();
        Ok(Some((bytes, queue)))
    })
    .boxed()
}

struct Queue<I: Iterator> {
    file: SourceFile,
    waiting: std::iter::Peekable<I>,
    started: VecDeque<(u64, SpawnedTask<Result<Bytes>>)>,
}

impl<I: Iterator<Item = Range<u64>>> Queue<I> {
    fn start_more(&mut self) {
        while self.started.len() < AHEAD_RANGES {
            let room = AHEAD_BYTES.saturating_sub(self.started.iter().map(|(bytes, _)| bytes).sum());
            let fits = |range: &Range<u64>| self.started.is_empty() || length(range) <= room;
            let Some(range) = self.waiting.next_if(fits) else { return };
            let file = self.file.clone();
            self.started.push_back((length(&range), SpawnedTask::spawn(async move { fetch(&file, range).await })));
        }
    }
}

/// Exactly the bytes of `range`. It may come from a damaged footer, so it is checked first.
pub(super) async fn fetch(file: &SourceFile, range: Range<u64>) -> Result<Bytes> {
    check_range(&range, file.meta.size)?;
    if range.is_empty() {
        return Ok(Bytes::new());
    }
    // Joining pieces costs a copy, which buys nothing from a local disk.
    if length(&range) <= REQUEST_BYTES || file.url.starts_with("file:") {
        return request(file, range).await;
    }
    let mut whole = Vec::with_capacity(length(&range) as usize);
    let mut pieces =
        stream::iter(pieces(range, REQUEST_BYTES)).map(|piece| request(file, piece)).buffered(REQUESTS_PER_RANGE);
    while let Some(piece) = pieces.try_next().await? {
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

pub(super) fn check_range(range: &Range<u64>, file_bytes: u64) -> Result<()> {
    if range.start > range.end || range.end > file_bytes {
        return Err(Error::unreadable(format!(
            "the file is damaged or cut short: it has {file_bytes} bytes but refers to bytes {} to {}",
            range.start, range.end
        )));
    }
    Ok(())
}

/// Cuts `range` into consecutive ranges of at most `max_bytes`.
pub(super) fn pieces(range: Range<u64>, max_bytes: u64) -> impl Iterator<Item = Range<u64>> + Send + 'static {
    let end = range.end;
    range.step_by(max_bytes as usize).map(move |start| start..end.min(start + max_bytes))
}

pub(super) async fn get(file: &SourceFile, range: Option<Range<u64>>) -> Result<GetResult> {
    // HTTP never lets a weak tag match.
    let if_match = file.meta.e_tag.clone().filter(|tag| !tag.starts_with("W/"));
    let options = GetOptions { range: range.map(Into::into), if_match, ..GetOptions::default() };
    file.store.get_opts(&file.meta.location, options).await.map_err(explain)
}

async fn request(file: &SourceFile, range: Range<u64>) -> Result<Bytes> {
    let bytes = get(file, Some(range.clone())).await?.bytes().await.map_err(explain)?;
    if bytes.len() as u64 != length(&range) {
        return Err(Error::unreadable(format!(
            "the store sent {} bytes where {} were expected, at offset {}; the file may have been cut short \
             while it was being read",
            bytes.len(),
            length(&range),
            range.start
        )));
    }
    Ok(bytes)
}

pub(super) fn changed() -> Error {
    Error::unreadable("the file changed while it was being read; load it again once it is complete")
}

fn explain(error: object_store::Error) -> Error {
    match error {
        object_store::Error::Precondition { .. } => changed(),
        object_store::Error::NotFound { .. } => Error::unreadable("the file was removed before it could be read"),
        // Such as a reply that was cut, and then could not be resumed.
        other if remote::status(&other.to_string()) == Some("412") => changed(),
        other => remote::explain_read(&other),
    }
}

fn length(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}

#[cfg(test)]
mod tests {
    use object_store::ObjectStoreExt;

    use super::*;
    use crate::formats::testing::stored;

    #[tokio::test]
    async fn ranges_arrive_whole_and_in_order() {
        let content = Bytes::from(b"0123456789abcdefg".repeat(600_000));
        let file = stored(&content).await;
        let mut ranges = vec![5..9, 3..3, 1..file.meta.size];
        ranges.extend(pieces(0..100, 3));
        let fetched: Vec<Bytes> = fetch_ahead(&file, ranges.clone().into_iter()).try_collect().await.unwrap();
        let expected: Vec<_> =
            ranges.iter().map(|range| content.slice(range.start as usize..range.end as usize)).collect();
        assert!(fetched == expected);
    }

    #[tokio::test]
    async fn a_replaced_file_is_not_read() {
        let file = stored(b"old").await;
        file.store.put(&file.meta.location, "new".into()).await.unwrap();
        assert!(fetch(&file, 0..3).await.unwrap_err().to_string().contains("changed while it was being read"));
    }

    #[tokio::test]
    async fn missing_bytes_are_an_error() {
        let mut file = stored(b"abc").await;
        assert!(fetch(&file, 0..u64::MAX).await.unwrap_err().to_string().contains("it has 3 bytes"));
        file.meta.size = 5;
        assert!(fetch(&file, 0..5).await.unwrap_err().to_string().contains("3 bytes where 5 were expected"));
    }
}

//! Fetches the streams that the wanted columns have in one stripe.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStreamExt;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{ColumnEncoding, StripeFooter};

use super::damaged;
use super::input::{Codec, Input};
use super::integers::{Integers, Sign, Version};
use super::schema::Column;
use super::tail::StripePlace;
use super::time::Clock;
use crate::error::Result;
use crate::formats::SourceFile;
use crate::formats::fetch::{fetch, fetch_ahead};
use crate::formats::stored::{LocalFile, Stored};

/// Reading through a gap this small is cheaper than another request.
const MAX_GAP_BYTES: u64 = 16 << 10;

pub(super) struct Stripe {
    pub place: StripePlace,
    pub clock: Clock,
    footer: StripeFooter,
    codec: Codec,
    streams: HashMap<(usize, Kind), Stored>,
}

impl Stripe {
    pub async fn fetch(
        file: SourceFile,
        place: StripePlace,
        wanted: Arc<[Column]>,
        codec: Codec,
        clock: Clock,
    ) -> Result<Self> {
        let footer: StripeFooter = codec.read_footer(fetch(&file, place.footer_start..place.bytes.end).await?)?;
        let mut requests: Vec<Range<u64>> = Vec::new();
        let mut located = Vec::new();
        let mut end = place.bytes.start;
        for stream in &footer.streams {
            let start = end;
            end = start.saturating_add(stream.length());
            if end > place.footer_start {
                return Err(damaged("a stream runs past the end of its stripe"));
            }
            let id = stream.column() as usize;
            let Ok(kind @ (Kind::Present | Kind::Data | Kind::Length | Kind::DictionaryData | Kind::Secondary)) =
                Kind::try_from(stream.kind.unwrap_or_default())
            else {
                continue;
            };
            if wanted.iter().any(|column| column.ids.contains(&id)) {
                match requests.last_mut() {
                    Some(last) if start - last.end <= MAX_GAP_BYTES => last.end = end,
                    _ => requests.push(start..end),
                }
                located.push(((id, kind), requests.len() - 1, start..end));
            }
        }
        let streams = if let Some(local) = LocalFile::open(&file).await? {
            located.into_iter().map(|(key, _, range)| (key, Stored::Local(local.clone(), range))).collect()
        } else {
            let fetched: Vec<Bytes> = fetch_ahead(&file, requests.clone().into_iter()).try_collect().await?;
            let part = |(key, request, range): (_, usize, Range<u64>)| {
                let offset = |position: u64| (position - requests[request].start) as usize;
                (key, Stored::Fetched(fetched[request].slice(offset(range.start)..offset(range.end))))
            };
            located.into_iter().map(part).collect()
        };
        Ok(Self { place, clock, footer, codec, streams })
    }

    pub fn fetched_bytes(&self) -> u64 {
        self.streams.values().map(|stream| stream.len() as u64).sum()
    }

    pub fn writer_zone(&self) -> &str {
        self.footer.writer_timezone()
    }

    pub fn has_stream(&self, column: &Column, kind: Kind) -> bool {
        self.streams.get(&(column.ids.start, kind)).is_some_and(|stream| !stream.is_empty())
    }

    /// Writers may leave out a stream that would be empty.
    pub fn stream(&self, column: &Column, kind: Kind) -> Input {
        Input::new(self.streams.get(&(column.ids.start, kind)).cloned().unwrap_or_default(), self.codec)
    }

    pub fn integers(&self, column: &Column, kind: Kind, sign: Sign) -> Result<Integers> {
        let version = match self.encoding(column)?.kind() {
            Encoding::Direct | Encoding::Dictionary => Version::One,
            Encoding::DirectV2 | Encoding::DictionaryV2 => Version::Two,
        };
        Ok(Integers::new(self.stream(column, kind), version, sign))
    }

    /// `None` if the column stores its values directly.
    pub fn dictionary_size(&self, column: &Column) -> Result<Option<usize>> {
        let encoding = self.encoding(column)?;
        let size = encoding.dictionary_size();
        match encoding.kind() {
            Encoding::Direct | Encoding::DirectV2 => Ok(None),
            Encoding::Dictionary | Encoding::DictionaryV2 => Ok(Some(size as usize)),
        }
    }

    fn encoding(&self, column: &Column) -> Result<&ColumnEncoding> {
        let known = |encoding: &&ColumnEncoding| Encoding::try_from(encoding.kind.unwrap_or_default()).is_ok();
        let encoding = self.footer.columns.get(column.ids.start).filter(known);
        encoding.ok_or_else(|| damaged("a stripe does not say how a column is encoded"))
    }
}

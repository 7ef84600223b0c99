//! Text in another character set, turned into UTF-8 as it streams.

use std::fmt;

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::Chunks;
use crate::error::{Error, Result};

/// Stands for bytes that mean nothing in the source's character set. It is not UTF-8 either, so the
/// reader rejects its row, where a replacement character would be loaded unnoticed.
const INVALID: u8 = 0xFF;

/// Any character set but UTF-8, by its standard name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(in crate::formats) struct Charset(String);

impl Charset {
    /// `None` is UTF-8.
    pub fn named(label: &str) -> Result<Option<Self>> {
        let encoding = look_up(label)?;
        Ok((encoding != UTF_8).then(|| Self(encoding.name().to_owned())))
    }

    pub(super) fn transcode(&self, chunks: Chunks) -> Result<Chunks> {
        let mut decoder = look_up(&self.0)?.new_decoder();
        let with_end = chunks.map_ok(Some).chain(stream::iter([Ok(None)]));
        Ok(with_end.map_ok(move |chunk| decode(&mut decoder, chunk.as_deref())).boxed())
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

fn look_up(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::invalid(format!("Unknown encoding '{label}'; use a name such as utf-8, gbk, latin1 or utf-16le"))
    })
}

/// `None` ends the input.
fn decode(decoder: &mut Decoder, chunk: Option<&[u8]>) -> Bytes {
    let mut input = chunk.unwrap_or_default();
    let mut output = Vec::with_capacity(input.len());
    let mut buffer = [0; 4096];
    loop {
        let (result, read, written) = decoder.decode_to_utf8_without_replacement(input, &mut buffer, chunk.is_none());
        input = &input[read..];
        output.extend_from_slice(&buffer[..written]);
        match result {
            DecoderResult::InputEmpty => return output.into(),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(..) => output.push(INVALID),
        }
    }
}

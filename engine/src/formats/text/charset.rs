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

#[cfg(test)]
mod tests {
    use crate::formats::testing::{assert_fails, read_text};

    fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes_of).collect()
    }

    #[tokio::test]
    async fn text_is_decoded_before_it_is_split() {
        for (encoding, content, row) in [
            ("latin1", b"caf\xE9|\x80".to_vec(), "1: café|€"),
            // The second byte of the first character is the separator.
            ("GBK", b"\x81\x7C|\xD6\xD0\xCE\xC4\r\n".to_vec(), "1: 亅|中文"),
            ("shift_jis", b"\x83\x7C|\x95\x5C".to_vec(), "1: ポ|表"),
            ("utf-16le", utf16("\u{feff}é|😀\r\n", u16::to_le_bytes), "1: é|😀"),
            ("utf-16be", utf16("é|😀\n", u16::to_be_bytes), "1: é|😀"),
            ("gbk", "\u{feff}中|文".into(), "1: 中|文"),
        ] {
            assert_eq!(read_text(content, &[("columns", "|"), ("encoding", encoding)]).await.unwrap(), [row]);
        }
        let json = read_text(b"{\"a\":\"\x95\x5C\"}", &[("format", "json"), ("encoding", "shift_jis")]).await;
        assert_eq!(json.unwrap(), ["1: 表|NULL"]);
    }

    #[tokio::test]
    async fn bytes_outside_the_character_set_cost_only_their_row() {
        let rows = read_text(b"1\t\xFF\n2\t\xD6\xD0\n3\t\xD6", &[("encoding", "gbk")]).await.unwrap();
        assert_eq!(rows, ["1! The row is not valid GBK text", "2: 2|中", "3! The row is not valid GBK text"]);
    }

    #[tokio::test]
    async fn utf16_is_not_guessed_but_named() {
        assert_fails(read_text(utf16("\u{feff}1\t2", u16::to_le_bytes), &[]).await, "encoding option to utf-16le");
        assert_fails(read_text(utf16("\u{feff}1\t2", u16::to_be_bytes), &[]).await, "encoding option to utf-16be");
    }
}

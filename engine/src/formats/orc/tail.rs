//! The end of a file: a footer, a postscript that says how to read it, and the postscript's length.

use std::ops::Range;

use orc_rust::proto::{CalendarKind, Footer, PostScript};
use prost::Message;

use super::damaged;
use super::input::Codec;
use super::schema::{self, Column};
use super::time::Clock;
use crate::error::{Error, Result};
use crate::formats::SourceFile;
use crate::formats::fetch::fetch;

const MAGIC: &str = "ORC";
/// Enough to get most tails in one request.
const FIRST_READ_BYTES: u64 = 64 << 10;
/// The footer's code for the Java library.
const JAVA_WRITER: u32 = 0;

pub(super) struct Tail {
    pub columns: Vec<Column>,
    pub stripes: Vec<StripePlace>,
    pub codec: Codec,
    pub clock: Clock,
}

pub(super) struct StripePlace {
    pub bytes: Range<u64>,
    /// Where the streams end and the stripe's own footer starts.
    pub footer_start: u64,
    pub rows: u64,
    pub rows_before: u64,
}

impl Tail {
    pub async fn read(file: &SourceFile) -> Result<Self> {
        let size = file.meta.size;
        let end_start = size.saturating_sub(FIRST_READ_BYTES);
        let end = fetch(file, end_start..size).await?;
        let Some((postscript, postscript_at)) = postscript(&end) else {
            let starts_well = size >= 3 && fetch(file, 0..3).await? == MAGIC;
            return Err(if starts_well {
                damaged("its footer is missing, so it was cut short or is still being written")
            } else {
                Error::unreadable("it is not an ORC file; check the format that the load names")
            });
        };
        if let [major @ (1..), minor, ..] = postscript.version[..] {
            return Err(Error::unsupported(format!(
                "ORC version {major}.{minor} is not supported; write 0.11 or 0.12"
            )));
        }
        let codec = Codec::of(&postscript)?;
        let footer_end = end_start + postscript_at as u64;
        let footer_start = footer_end
            .checked_sub(postscript.footer_length())
            .ok_or_else(|| damaged("its footer is longer than it is"))?;
        let stored = match footer_start.checked_sub(end_start) {
            Some(at) => end.slice(at as usize..postscript_at),
            None => fetch(file, footer_start..footer_end).await?,
        };
        let footer: Footer = codec.read_footer(stored)?;
        if footer.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
            return Err(Error::unsupported("ORC column encryption is not supported"));
        }
        let from_java = footer.writer() == JAVA_WRITER;
        let julian = match footer.calendar() {
            CalendarKind::JulianGregorian => true,
            CalendarKind::ProlepticGregorian => false,
            CalendarKind::UnknownCalendar => from_java,
        };
        Ok(Self {
            columns: schema::columns(&footer.types)?,
            stripes: stripes(&footer, footer_start)?,
            codec,
            clock: Clock { julian, from_java },
        })
    }
}

/// The postscript and its offset in `end`.
fn postscript(end: &[u8]) -> Option<(PostScript, usize)> {
    let (&length, rest) = end.split_last()?;
    let start = rest.len().checked_sub(length.into())?;
    let postscript = PostScript::decode(&rest[start..]).ok()?;
    // The earliest writers left the magic out.
    let plausible = postscript.footer_length.is_some() && postscript.magic.as_ref().is_none_or(|magic| magic == MAGIC);
    plausible.then_some((postscript, start))
}

fn stripes(footer: &Footer, content_end: u64) -> Result<Vec<StripePlace>> {
    let mut places = Vec::new();
    let (mut previous_end, mut rows_before) = (0, 0u64);
    for stripe in &footer.stripes {
        let footer_start = stripe.offset().saturating_add(stripe.index_length()).saturating_add(stripe.data_length());
        let bytes = stripe.offset()..footer_start.saturating_add(stripe.footer_length());
        if bytes.start < previous_end || bytes.end > content_end {
            return Err(damaged("its stripes overlap or lie beyond its end"));
        }
        previous_end = bytes.end;
        let rows = stripe.number_of_rows();
        if rows > 0 {
            places.push(StripePlace { bytes, footer_start, rows, rows_before });
        }
        rows_before = rows_before.saturating_add(rows);
    }
    if footer.number_of_rows.is_some_and(|rows| rows != rows_before) || i64::try_from(rows_before).is_err() {
        return Err(damaged("its stripes do not add up to its row count"));
    }
    Ok(places)
}

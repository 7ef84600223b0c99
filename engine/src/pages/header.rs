//! A page's header. The parquet crate's parser is private, so this walks the Thrift compact encoding just far enough.

use parquet::basic::Encoding;

use crate::limits::PARQUET_PAGE_BYTES;

/// Some writers understate a chunk's size, so a page up to this size is always believed.
pub(super) const ALWAYS_PLAUSIBLE_BYTES: i64 = 64 << 20;
const MAX_DEPTH: usize = 8;

/// Field ids of `PageHeader`.
const UNCOMPRESSED_SIZE: i64 = 2;
const COMPRESSED_SIZE: i64 = 3;
const DATA: i64 = 5;
const DICTIONARY: i64 = 7;
const DATA_V2: i64 = 8;

const RUN_LENGTH_ENCODING: i64 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Other,
    Dictionary,
    /// Its levels are compressed with its values.
    Data,
    DataV2,
}

#[derive(Debug, Default)]
pub(super) struct Header {
    pub kind: Kind,
    pub uncompressed_bytes: usize,
    pub stored_bytes: usize,
    /// With the NULLs.
    pub values: usize,
    /// None for one that is not decoded here.
    pub encoding: Option<Encoding>,
    /// Of a page of version 2.
    pub level_bytes: usize,
    pub is_left_uncompressed: bool,
    /// In the encoding that came before the run-length hybrid.
    pub has_old_levels: bool,
}

impl Header {
    /// Moves `bytes` on to the page's body.
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        let (mut header, mut input, mut is_negative) = (Self::default(), Thrift(bytes), false);
        input.walk_struct(&mut [0; MAX_DEPTH], 0, &mut |path, number| {
            let mut size = || usize::try_from(number).inspect_err(|_| is_negative = true).unwrap_or(0);
            match *path {
                [UNCOMPRESSED_SIZE] => header.uncompressed_bytes = size(),
                [COMPRESSED_SIZE] => header.stored_bytes = size(),
                [DICTIONARY, 1] => (header.kind, header.values) = (Kind::Dictionary, size()),
                [DATA, 1] => (header.kind, header.values) = (Kind::Data, size()),
                [DATA_V2, 1] => (header.kind, header.values) = (Kind::DataV2, size()),
                [DICTIONARY | DATA, 2] | [DATA_V2, 4] => header.encoding = encoding(number),
                [DATA_V2, 5 | 6] => header.level_bytes = header.level_bytes.saturating_add(size()),
                [DATA, 3] => header.has_old_levels = number != RUN_LENGTH_ENCODING,
                [DATA_V2, 7] => header.is_left_uncompressed = number == 0,
                _ => {}
            }
        })?;
        *bytes = input.0;
        (!is_negative).then_some(header)
    }
}

fn encoding(number: i64) -> Option<Encoding> {
    Some(match number {
        0 => Encoding::PLAIN,
        2 | 8 => Encoding::RLE_DICTIONARY,
        5 => Encoding::DELTA_BINARY_PACKED,
        6 => Encoding::DELTA_LENGTH_BYTE_ARRAY,
        _ => return None,
    })
}

/// Whether `chunk` is a run of whole pages, none larger than the footer allows. A decoder allocates
/// what a header asks for, and a failed allocation cannot be caught.
pub(crate) fn are_plausible(mut chunk: &[u8], uncompressed_chunk_bytes: i64) -> bool {
    let limit = (uncompressed_chunk_bytes.max(ALWAYS_PLAUSIBLE_BYTES) as usize).min(PARQUET_PAGE_BYTES.value);
    while !chunk.is_empty() {
        let Some(header) = Header::read(&mut chunk).filter(|header| header.uncompressed_bytes <= limit) else {
            return false;
        };
        let overclaims = header.kind == Kind::Dictionary && header.values > header.uncompressed_bytes + 1;
        if overclaims || chunk.split_off(..header.stored_bytes).is_none() {
            return false;
        }
    }
    true
}

pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

pub(super) fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|stored| (stored >> 1).cast_signed() ^ -(stored & 1).cast_signed())
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    /// Reports each integer and boolean with the field ids that lead to it. Page headers hold no collections.
    fn walk_struct(
        &mut self,
        path: &mut [i64; MAX_DEPTH],
        depth: usize,
        visit: &mut impl FnMut(&[i64], i64),
    ) -> Option<()> {
        const STOP: u8 = 0;
        const TRUE: u8 = 1;
        const FALSE: u8 = 2;
        const I16: u8 = 4;
        const I64: u8 = 6;
        const BINARY: u8 = 8;
        const STRUCT: u8 = 12;

        let mut id = 0_i64;
        loop {
            let tag = *self.0.split_off_first()?;
            if tag == STOP {
                return Some(());
            }
            id = if tag >> 4 == 0 { zigzag(&mut self.0)? } else { id.checked_add(i64::from(tag >> 4))? };
            *path.get_mut(depth)? = id;
            match tag & 0x0F {
                truth @ (TRUE | FALSE) => visit(&path[..=depth], (truth == TRUE).into()),
                I16..=I64 => visit(&path[..=depth], zigzag(&mut self.0)?),
                BINARY => {
                    let length = varint(&mut self.0)?.try_into().ok()?;
                    self.0.split_off(..length)?;
                }
                STRUCT => self.walk_struct(path, depth + 1, visit)?,
                _ => return None,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_that_the_chunk_cannot_hold_are_refused() {
        const HUGE: &[u8] = b"\xFE\xFF\xFF\xFF\x0F";
        let page = |uncompressed: &[u8], compressed: &[u8], values: &[u8]| {
            [b"\x15\x04\x15", uncompressed, b"\x15", compressed, b"\x4C\x15", values, b"\0\0abcd"].concat()
        };
        assert!(are_plausible(&page(b"\x08", b"\x08", b"\x02").repeat(2), 8));
        assert!(!are_plausible(&page(HUGE, b"\x08", b"\x02"), 8));
        assert!(!are_plausible(&page(b"\x08", HUGE, b"\x02"), 8));
        assert!(!are_plausible(&page(b"\x08", b"\x08", HUGE), 8));
    }
}

//! Checks the sizes in a column chunk's page headers before the decoder trusts them.
//!
//! The decoder allocates what a header asks for, and a failed allocation cannot be caught. Its own
//! header parser is private, so this walks the Thrift compact encoding just far enough.

/// Some writers understate a chunk's size, so a page up to this size is always believed.
const ALWAYS_PLAUSIBLE_BYTES: i64 = 64 << 20;
const MAX_DEPTH: usize = 8;

/// Field ids of `PageHeader`, and of the count inside each of its kinds of header.
const UNCOMPRESSED_SIZE: i64 = 2;
const COMPRESSED_SIZE: i64 = 3;
const DICTIONARY_HEADER: i64 = 7;
const VALUE_COUNT: i64 = 1;

/// Whether `chunk` is a run of whole pages, none larger than the footer allows.
pub(super) fn are_plausible(chunk: &[u8], uncompressed_chunk_bytes: i64) -> bool {
    let mut input = Thrift(chunk);
    while !input.0.is_empty() {
        let (mut uncompressed, mut compressed, mut dictionary_values) = (-1, -1, 0);
        let header = input.walk_struct(&mut Vec::new(), &mut |path, number| match path {
            [UNCOMPRESSED_SIZE] => uncompressed = number,
            [COMPRESSED_SIZE] => compressed = number,
            [DICTIONARY_HEADER, VALUE_COUNT] => dictionary_values = number,
            _ => {}
        });
        let is_plausible = header.is_some()
            && (0..=uncompressed_chunk_bytes.max(ALWAYS_PLAUSIBLE_BYTES)).contains(&uncompressed)
            && (0..=uncompressed.saturating_add(1)).contains(&dictionary_values)
            && input.skip(compressed.cast_unsigned()).is_some();
        if !is_plausible {
            return false;
        }
    }
    true
}

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    /// Reports each integer with the field ids that lead to it. Page headers hold no collections.
    fn walk_struct(&mut self, path: &mut Vec<i64>, visit: &mut impl FnMut(&[i64], i64)) -> Option<()> {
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
            id = if tag >> 4 == 0 { self.signed()? } else { id.checked_add(i64::from(tag >> 4))? };
            path.push(id);
            match tag & 0x0F {
                TRUE | FALSE => {}
                I16..=I64 => visit(path, self.signed()?),
                BINARY => self.unsigned().and_then(|length| self.skip(length))?,
                STRUCT if path.len() < MAX_DEPTH => self.walk_struct(path, visit)?,
                _ => return None,
            }
            path.pop();
        }
    }

    fn unsigned(&mut self) -> Option<u64> {
        prost::encoding::decode_varint(&mut self.0).ok()
    }

    fn signed(&mut self) -> Option<i64> {
        self.unsigned().map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    fn skip(&mut self, bytes: u64) -> Option<()> {
        self.0 = self.0.get(usize::try_from(bytes).ok()?..)?;
        Some(())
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

//! Arrow's views of strings that lie in a buffer, made without copying their text.

use std::hint::select_unpredictable;
use std::ops::Range;

/// A view holds a value of up to this length in itself.
pub(crate) const INLINE_BYTES: usize = 12;

/// For each length, the bytes of a value that its view holds: all of a short one, four of a long one.
static HELD_BYTES: [u128; INLINE_BYTES + 2] = {
    let mut masks = [u32::MAX as u128; INLINE_BYTES + 2];
    let mut length = 0;
    while length <= INLINE_BYTES {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// The view of `buffer[value]`. Lengths vary too much to predict, so nothing branches on them.
#[inline(always)]
pub(crate) fn view(buffer: &[u8], value: Range<usize>, buffer_index: u32) -> u128 {
    let length = value.end - value.start;
    let held = u128::from_le_bytes(first_sixteen(&buffer[value.start..])) & HELD_BYTES[length.min(INLINE_BYTES + 1)];
    let place = select_unpredictable(length > INLINE_BYTES, u64::from(buffer_index) | (value.start as u64) << 32, 0);
    length as u128 | held << 32 | u128::from(place) << 64
}

/// Padded with zeros if there are fewer.
#[inline(always)]
pub(crate) fn first_sixteen(bytes: &[u8]) -> [u8; 16] {
    #[cold]
    fn padded(short: &[u8]) -> [u8; 16] {
        let mut padded = [0; 16];
        padded[..short.len()].copy_from_slice(short);
        padded
    }
    bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes))
}

/// Whether each of the ranges of `buffer` is UTF-8 by itself.
pub(crate) fn are_utf8(buffer: &[u8], mut values: impl Iterator<Item = Range<usize>>) -> bool {
    buffer.is_ascii()
        || match simdutf8::basic::from_utf8(buffer) {
            Ok(text) => values.all(|value| text.get(value).is_some()),
            Err(_) => values.all(|value| simdutf8::basic::from_utf8(&buffer[value]).is_ok()),
        }
}

#[cfg(test)]
mod tests {
    use arrow::array::make_view;

    use super::*;

    #[test]
    fn views_and_checks_agree_with_the_libraries() {
        for buffer in ["a text with é and 中 in it".as_bytes(), b"a text with \xFF and \xC3\xA9 in it"] {
            for value in (0..=buffer.len()).flat_map(|end| (0..end).map(move |start| start..end)) {
                let bytes = &buffer[value.clone()];
                assert_eq!(view(buffer, value.clone(), 3), make_view(bytes, 3, value.start as u32));
                assert_eq!(are_utf8(buffer, std::iter::once(value)), str::from_utf8(bytes).is_ok());
            }
        }
    }
}

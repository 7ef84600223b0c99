//! Changes the case of ASCII text a whole buffer at a time, since no value changes its length or its place.

use arrow::array::{Array, StringViewArray};
use arrow::buffer::Buffer;

use super::vectorized;
use super::views::INLINE_BYTES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    Lower,
    Upper,
}

/// None if there is other text among or between the values.
pub(crate) fn with_ascii_case(text: &StringViewArray, case: Case) -> Option<StringViewArray> {
    const CASE_BIT: u8 = b'a' - b'A';
    let held: usize = text.data_buffers().iter().map(Buffer::len).sum();
    let text = if held > 2 * text.total_buffer_bytes_used() { text.gc() } else { text.clone() };
    let first = if case == Case::Lower { b'A' } else { b'a' };
    let changed = |byte: u8| byte ^ if byte.wrapping_sub(first) < 26 { CASE_BIT } else { 0 };
    let mut seen = 0;
    let view = |&view: &u128| {
        // After the length comes the text of a short value, or four bytes of a long one and then its place.
        let is_text = if view as u32 as usize <= INLINE_BYTES { u128::MAX << 32 } else { u128::from(u32::MAX) << 32 };
        seen |= view & is_text;
        view & !is_text | u128::from_le_bytes(view.to_le_bytes().map(changed)) & is_text
    };
    let views: Vec<u128> = text.views().iter().map(view).collect();
    if !seen.to_le_bytes().is_ascii() || !text.data_buffers().iter().all(|buffer| buffer.is_ascii()) {
        return None;
    }
    let buffer = |buffer: &Buffer| {
        let mut bytes = buffer.to_vec();
        vectorized(
            #[inline(always)]
            || bytes.iter_mut().for_each(|byte| *byte = changed(*byte)),
        );
        Buffer::from_vec(bytes)
    };
    let buffers: Vec<_> = text.data_buffers().iter().map(buffer).collect();
    // SAFETY: every value is ASCII and where it was, and its view's copy of its bytes changed as they did.
    Some(unsafe { StringViewArray::new_unchecked(views.into(), buffers, text.nulls().cloned()) })
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_agrees_with_the_standard_library_or_declines() {
        let mut random = StdRng::seed_from_u64(12);
        let value = |_| (0..random.random_range(0..100)).map(|_| random.random_range('\0'..'\x7F')).collect::<String>();
        let text: StringViewArray =
            (0..500).map(value).map(|value| Some(value).filter(|value| value.len() != 7)).collect();
        for (case, expected) in
            [(Case::Lower, str::to_lowercase as fn(&str) -> String), (Case::Upper, str::to_uppercase)]
        {
            for text in [text.clone(), text.slice(9, 40)] {
                let changed = with_ascii_case(&text, case).unwrap();
                changed.to_data().validate_full().unwrap();
                assert_eq!(changed, text.iter().map(|value| value.map(expected)).collect());
            }
            for other in ["É", "a long value with an É"] {
                assert_eq!(with_ascii_case(&StringViewArray::from(vec!["a", other]), case), None);
            }
        }
    }
}

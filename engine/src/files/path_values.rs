//! `columns_from_path`: the `name=value` segments of a file's path, spelled as Hive does.

use crate::error::{Error, Result};

pub(crate) const NULL_SEGMENT: &str = "__HIVE_DEFAULT_PARTITION__";

/// `None` is NULL.
pub(super) fn path_value(url: &str, name: &str) -> Result<Option<String>> {
    let mut segments = url.split('/').filter_map(|segment| segment.split_once('='));
    let (_, value) =
        segments.find(|(key, _)| unescape(key).to_lowercase() == name.to_lowercase()).ok_or_else(|| {
            Error::invalid(format!("Fail to parse columns_from_path: {url} has no segment {name}=<value>"))
        })?;
    Ok((value != NULL_SEGMENT).then(|| unescape(value)))
}

/// Decodes `%2F` and the like. Text that would not be UTF-8 afterwards stays as it is.
fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let (byte, rest) = match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => (byte, &piece[2..]),
            None => (b'%', piece),
        };
        bytes.push(byte);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}

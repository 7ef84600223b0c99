//! A statement's bytes as text. Drivers that fill in parameters themselves write binary values
//! between plain quotes, so a string that is not UTF-8 is respelled as `x'00ff'`.

use std::borrow::Cow;
use std::io::Write;

use opensrv_mysql::ErrorKind;

use super::reply::Refusal;

pub(super) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Refusal> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Ok(text.into());
    }
    respell(bytes).map(Cow::Owned).ok_or_else(|| {
        let advice = "The statement is not UTF-8 outside its strings; use the character set utf8mb4";
        Refusal::new(ErrorKind::ER_INVALID_CHARACTER_STRING, advice)
    })
}

fn respell(mut rest: &[u8]) -> Option<String> {
    let mut text = Vec::with_capacity(rest.len());
    while !rest.is_empty() {
        let length = token_length(rest)?;
        match rest.split_off(..length)? {
            [b'\'', quoted @ .., b'\''] if str::from_utf8(quoted).is_err() => {
                text.extend(b" x'");
                unescape(quoted).into_iter().try_for_each(|byte| write!(text, "{byte:02x}")).ok()?;
                text.push(b'\'');
            }
            token => text.extend(token),
        }
    }
    String::from_utf8(text).ok()
}

/// Of a comment or of quoted text, in which other quotes mean nothing. Anything else goes a byte at a time.
fn token_length(text: &[u8]) -> Option<usize> {
    match *text {
        [quote @ (b'\'' | b'"' | b'`'), ..] => {
            let mut length = 1;
            loop {
                length += match text.get(length..)? {
                    [b'\\', ..] if quote != b'`' => 2,
                    [first, second, ..] if *first == quote && *second == quote => 2,
                    [last, ..] if *last == quote => return Some(length + 1),
                    _ => 1,
                };
            }
        }
        [b'#', ..] | [b'-', b'-', 0..=b' ', ..] => {
            Some(text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len()))
        }
        [b'/', b'*', ..] => Some(text[2..].windows(2).position(|pair| pair == b"*/")? + 4),
        _ => Some(1),
    }
}

fn unescape(mut quoted: &[u8]) -> Vec<u8> {
    let mut value = Vec::with_capacity(quoted.len());
    loop {
        let (byte, width) = match *quoted {
            [] => return value,
            // These two keep their backslash, for LIKE.
            [b'\\', b'%' | b'_', ..] => (b'\\', 1),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b'b', ..] => (0x08, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'Z', ..] => (0x1a, 2),
            [b'\\' | b'\'', escaped, ..] => (escaped, 2),
            [plain, ..] => (plain, 1),
        };
        value.push(byte);
        quoted = &quoted[width..];
    }
}

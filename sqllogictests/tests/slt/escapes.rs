//! The contents of a `!write` record, which can hold neither a blank line nor a raw byte.

use crate::failure::{Failure, Result};

pub(crate) fn decode(body: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for line in body.lines() {
        decode_line(line.as_bytes(), &mut bytes).ok_or_else(|| Failure::broken(format!("bad escape in: {line}")))?;
    }
    Ok(bytes)
}

fn decode_line(mut line: &[u8], out: &mut Vec<u8>) -> Option<()> {
    while let Some(&byte) = line.split_off_first() {
        if byte != b'\\' {
            out.push(byte);
            continue;
        }
        match line.split_off_first()? {
            b't' => out.push(b'\t'),
            b'r' => out.push(b'\r'),
            b'n' => out.push(b'\n'),
            b'\\' => out.push(b'\\'),
            b'x' => out.push(u8::from_str_radix(str::from_utf8(line.split_off(..2)?).ok()?, 16).ok()?),
            b'e' => {}
            b'c' if line.is_empty() => return Some(()),
            _ => return None,
        }
    }
    out.push(b'\n');
    Some(())
}

#[test]
fn escapes_give_exact_bytes() {
    let lines = [r"1\t\\N\r", r"\e", r"\xff\x20\\c", r"end\c"];
    assert_eq!(decode(&lines.join("\n")).unwrap(), b"1\t\\N\r\n\n\xff \\c\nend");
    assert_eq!(decode("").unwrap(), b"");
}

#[test]
fn other_escapes_are_refused() {
    for line in [r"\N", r"a\", r"\x4", r"\xzz", r"\c more"] {
        assert!(decode(line).is_err(), "{line}");
    }
}

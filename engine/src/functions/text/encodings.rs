//! Bytes to and from character codes, hex digits and Base64.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray};
use arrow::datatypes::DataType;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use wharf_catalog::ColumnType::{BigInt, Int, String as Text};

use super::first_chars;
use crate::error::{Error, Result};
use crate::functions::builtin::{Builtin, MANY};
use crate::functions::call::{BYTES, Call, constant_text, integer_array, integer_in};
use crate::functions::entry::Entry;

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("ascii", 1..=1, Int, ascii).doc("s", "The first byte, or 0", "ascii('A')"),
        Builtin::new("ord", 1..=1, BigInt, ord).doc(
            "s",
            "The bytes of the first character as a number, or 0",
            "ord('é')",
        ),
        Builtin::new("char", 1..=MANY, Text, from_codes).doc("byte, ...", "The text with those bytes", "char(72, 105)"),
        Builtin::new("hex", 1..=1, Text, hex_digits).doc(
            "x",
            "A whole number, or the bytes of text, in hex digits",
            "concat(hex(255), hex('A'))",
        ),
        Builtin::new("unhex", 1..=1, BYTES, from_hex).alias("hex_decode_binary").doc(
            "s",
            "The bytes, or none if `s` is not hex digits",
            "unhex('4869')",
        ),
        Builtin::new("hex_decode_string", 1..=1, Text, from_hex).doc(
            "s",
            "The same as text",
            "hex_decode_string('4869')",
        ),
        Builtin::new("to_base64", 1..=1, Text, to_base64).doc("s", "Bytes in Base64", "to_base64('Hi')"),
        Builtin::new("from_base64", 1..=1, Text, from_base64).alias("base64_decode_string").doc(
            "s",
            "The text, or NULL if `s` is not Base64",
            "from_base64('SGk=')",
        ),
        Builtin::new("base64_decode_binary", 1..=1, BYTES, from_base64).doc(
            "s",
            "The same as bytes",
            "hex(base64_decode_binary('/w=='))",
        ),
        Builtin::new("to_binary", 1..=2, BYTES, |call| by_format(call, from_hex, from_base64)).doc(
            "s [, format]",
            "Bytes from `hex`, which is the default, `encode64` or `utf8`",
            "to_binary('SGk=', 'encode64')",
        ),
        Builtin::new("from_binary", 1..=2, Text, |call| by_format(call, to_hex, to_base64)).doc(
            "bytes [, format]",
            "The reverse",
            "from_binary(to_binary('Hi', 'utf8'))",
        ),
    ]
}

fn ascii(call: &Call) -> Result<ArrayRef> {
    Ok(integer_array(call.bytes(0)?.iter().map(|bytes| Some(bytes?.first().copied().map_or(0, i64::from)))))
}

fn ord(call: &Call) -> Result<ArrayRef> {
    let code = |text: &str| first_chars(text, 1).bytes().fold(0, |code, byte| (code << 8) + i64::from(byte));
    Ok(integer_array(call.text(0)?.iter().map(|text| text.map(code))))
}

fn from_codes(call: &Call) -> Result<ArrayRef> {
    let codes = (0..call.args.len()).map(|index| call.integers(index)).collect::<Result<Vec<_>>>()?;
    call.build_parts(|row| {
        let bytes = codes.iter().map(|codes| u8::try_from(integer_in(codes, row)?).ok());
        String::from_utf8(bytes.collect::<Option<_>>()?).ok()
    })
}

fn hex_digits(call: &Call) -> Result<ArrayRef> {
    let from = call.args[0].data_type();
    if !from.is_numeric() && from != DataType::Boolean {
        return to_hex(call);
    }
    let numbers = call.integers(0)?;
    call.build_text(|row, out| write!(out, "{:X}", integer_in(&numbers, row)?).ok())
}

fn encode(call: &Call, encode: fn(&[u8]) -> String) -> Result<ArrayRef> {
    let bytes = call.bytes(0)?;
    call.build_text(|row, out| out.push(&encode(bytes.is_valid(row).then(|| bytes.value(row))?)))
}

fn decode(call: &Call, decode: fn(&[u8]) -> Option<Vec<u8>>) -> Result<ArrayRef> {
    Ok(Arc::new(call.bytes(0)?.iter().map(|text| decode(text?)).collect::<BinaryViewArray>()))
}

fn to_hex(call: &Call) -> Result<ArrayRef> {
    encode(call, |bytes| hex::encode_upper(bytes))
}

fn from_hex(call: &Call) -> Result<ArrayRef> {
    decode(call, |digits| Some(hex::decode(digits).unwrap_or_default()))
}

fn to_base64(call: &Call) -> Result<ArrayRef> {
    encode(call, |bytes| BASE64_STANDARD.encode(bytes))
}

/// MySQL writes Base64 in lines.
fn from_base64(call: &Call) -> Result<ArrayRef> {
    decode(call, |text| {
        let unbroken: Vec<_> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        BASE64_STANDARD.decode(unbroken).ok()
    })
}

fn by_format(
    call: &Call,
    hex: fn(&Call) -> Result<ArrayRef>,
    base64: fn(&Call) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let format = call.constants().get(1).map_or(Some("hex"), |format| constant_text(*format));
    match format.map(str::to_ascii_lowercase).as_deref() {
        Some("hex") => hex(call),
        Some("encode64") => base64(call),
        Some("utf8") => call.array(0, &BYTES),
        _ => Err(Error::invalid("the format must be 'hex', 'encode64' or 'utf8'")),
    }
}

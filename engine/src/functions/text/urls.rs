//! The parts of URLs, and IPv4 addresses. A part is returned as it was written, which rules out the url
//! crate: it changes case, adds slashes and escapes characters.

use std::fmt::Write;
use std::net::Ipv4Addr;

use arrow::array::ArrayRef;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use wharf_catalog::ColumnType::{BigInt, String as Text};

use crate::error::{Error, Result};
use crate::functions::builtin::Builtin;
use crate::functions::call::{Call, integer_array, integer_in, text_in};
use crate::functions::entry::Entry;
use crate::functions::parsed::Parsed;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(in crate::functions) fn functions() -> Vec<Entry> {
    vec![
        Builtin::new("parse_url", 2..=3, Text, parse_url).doc(
            "url, part [, key]",
            "The `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `PORT`, `FILE`, `PATH`, `QUERY` or `REF`",
            "parse_url('https://example.com/a/b?x=1', 'PATH')",
        ),
        Builtin::new("url_extract_host", 1..=1, Text, url_extract_host).doc(
            "url",
            "The host",
            "url_extract_host('http://me@example.com:80/')",
        ),
        Builtin::new("url_extract_parameter", 2..=2, Text, url_extract_parameter).doc(
            "url, key",
            "A value of the query, still encoded",
            "url_extract_parameter('/a?x=1&y=2#top', 'y')",
        ),
        Builtin::new("url_encode", 1..=1, Text, url_encode).doc(
            "s",
            "Escapes all but letters, digits and `-_.~`",
            "url_encode('a b/é')",
        ),
        Builtin::new("url_decode", 1..=1, Text, url_decode).doc(
            "s",
            "The reverse. `+` is a space",
            "url_decode('a+b%2F%C3%A9')",
        ),
        Builtin::new("inet_aton", 1..=1, BigInt, inet_aton).doc(
            "address",
            "An IPv4 address as a number",
            "inet_aton('10.0.5.9')",
        ),
        Builtin::new("inet_ntoa", 1..=1, Text, inet_ntoa).doc("n", "The reverse", "inet_ntoa(167773449)"),
    ]
}

type Part = fn(&str) -> Option<&str>;

fn part_named(name: &str) -> Result<Part> {
    Ok(match name.to_ascii_uppercase().as_str() {
        "PROTOCOL" => |url| Some(url.split_once("://")?.0),
        "AUTHORITY" => authority,
        "USERINFO" => |url| Some(authority(url)?.rsplit_once('@')?.0),
        "HOST" => |url| Some(host_and_port(url)?.0),
        "PORT" => |url| host_and_port(url)?.1,
        "FILE" => file,
        "PATH" => |url| Some(before(file(url)?, &['?'])),
        "QUERY" => query,
        "REF" => |url| Some(url.split_once('#')?.1),
        _ => return Err(Error::invalid(format!("'{name}' is not a part of a URL, such as HOST, PATH or QUERY"))),
    })
}

fn before<'a>(text: &'a str, ends: &[char]) -> &'a str {
    text.split_once(ends).map_or(text, |(start, _)| start)
}

fn authority(url: &str) -> Option<&str> {
    Some(before(url.split_once("://")?.1, &['/', '?', '#']))
}

fn host_and_port(url: &str) -> Option<(&str, Option<&str>)> {
    let address = authority(url)?.rsplit('@').next()?;
    // The colons of an IPv6 address are inside brackets.
    let split = address.rsplit_once(':').filter(|(_, port)| !port.contains(']'));
    Some(split.map_or((address, None), |(host, port)| (host, Some(port))))
}

fn file(url: &str) -> Option<&str> {
    Some(before(&url.split_once("://")?.1[authority(url)?.len()..], &['#']))
}

fn query(url: &str) -> Option<&str> {
    Some(before(url, &['#']).split_once('?')?.1)
}

fn parameter<'a>(query: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    pairs.find(|(name, _)| *name == key).map(|(_, value)| value)
}

fn parse_url(call: &Call) -> Result<ArrayRef> {
    let (urls, mut parts) = (call.text(0)?, Parsed::argument(call, 1, part_named)?);
    let keys = (call.args.len() > 2).then(|| call.text(2)).transpose()?;
    let found = call.build_parts(|row| {
        let part = parts.at(row)?(text_in(&urls, row)?.trim())?;
        keys.as_ref().map_or(Some(part), |keys| parameter(part, text_in(keys, row)?))
    })?;
    parts.checked(found)
}

fn url_extract_host(call: &Call) -> Result<ArrayRef> {
    let urls = call.text(0)?;
    call.build_parts(|row| Some(host_and_port(text_in(&urls, row)?.trim())?.0))
}

fn url_extract_parameter(call: &Call) -> Result<ArrayRef> {
    let (urls, keys) = (call.text(0)?, call.text(1)?);
    call.build_parts(|row| parameter(query(text_in(&urls, row)?.trim())?, text_in(&keys, row)?))
}

fn url_encode(call: &Call) -> Result<ArrayRef> {
    let text = call.text(0)?;
    call.build_text(|row, out| out.join(utf8_percent_encode(text_in(&text, row)?, ESCAPED), ""))
}

fn url_decode(call: &Call) -> Result<ArrayRef> {
    let text = call.text(0)?;
    call.build_text(|row, out| {
        out.push(&percent_decode_str(&text_in(&text, row)?.replace('+', " ")).decode_utf8().ok()?)
    })
}

fn inet_aton(call: &Call) -> Result<ArrayRef> {
    Ok(integer_array(call.text(0)?.iter().map(|text| Some(text?.parse::<Ipv4Addr>().ok()?.to_bits().into()))))
}

fn inet_ntoa(call: &Call) -> Result<ArrayRef> {
    let numbers = call.integers(0)?;
    call.build_text(|row, out| write!(out, "{}", Ipv4Addr::from_bits(integer_in(&numbers, row)?.try_into().ok()?)).ok())
}

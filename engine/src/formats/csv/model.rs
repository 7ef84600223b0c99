//! The reader against a naive one that takes a whole file a byte at a time.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::CsvOptions;
use crate::formats::testing::{Row, assert_fails, format, read_rows, request, rule};
use crate::formats::{Fault, Format};

const NAMES: [&str; 3] = ["a", "b", "c"];

/// The smallest part of a field: what is written, and what that stands for.
type Piece<'a> = (&'a [u8], &'a [u8]);

struct NaiveRow<'a> {
    raw: &'a [u8],
    fields: Vec<Vec<Piece<'a>>>,
    has_text_after_quote: bool,
}

/// `None` if a quote is never closed.
fn naive_rows(text: &[u8], field_count: usize, options: &CsvOptions) -> Option<Vec<Row>> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    rest = rest.strip_suffix(b"\r").filter(|_| options.accepts_crlf()).unwrap_or(rest);
    let (mut rows, mut line, mut rows_seen) = (Vec::new(), 1, 0);
    while !rest.is_empty() {
        let row = take_row(&mut rest, options)?;
        rows_seen += 1;
        if rows_seen > options.header.skipped_rows && !row.raw.is_empty() {
            rows.push(Row { line, raw: row.raw.to_vec(), values: values_of(&row, field_count, options) });
        }
        line += 1 + memchr::memmem::find_iter(row.raw, &options.terminator).count() as u64;
    }
    Some(rows)
}

fn take_row<'a>(rest: &mut &'a [u8], options: &CsvOptions) -> Option<NaiveRow<'a>> {
    let whole = *rest;
    let (mut fields, mut field) = (Vec::new(), Vec::new());
    let (mut is_open, mut is_closed, mut has_text_after_quote) = (false, false, false);
    let is_crlf = |text: &[u8]| options.accepts_crlf() && text.starts_with(b"\r\n");
    let ends_row = |text: &[u8]| text.starts_with(&options.terminator) || is_crlf(text);
    while !rest.is_empty() && (is_open || !ends_row(rest)) {
        let (text, separator) = (*rest, &options.separator);
        if !is_open && text.starts_with(separator) && !(1..separator.len()).any(|inside| ends_row(&text[inside..])) {
            fields.push(std::mem::take(&mut field));
            (is_closed, *rest) = (false, &text[separator.len()..]);
            continue;
        }
        let (is_quote, was_closed) = (Some(text[0]) == options.enclose, is_closed);
        let (marks, length) = if Some(text[0]) == options.escape && text.len() > 1 {
            (1, if is_crlf(&text[1..]) { 3 } else { 2 })
        } else if is_quote && is_open && text.get(1) == text.first() {
            (1, 2)
        } else if is_quote && (is_open || field.iter().all(|piece| is_padding(piece, options))) {
            (is_open, is_closed) = (!is_open, is_open);
            (1, 1)
        } else {
            (0, 1)
        };
        let piece = (&text[..length], &text[marks..length]);
        has_text_after_quote |= was_closed && !is_padding(&piece, options);
        field.push(piece);
        *rest = &text[length..];
    }
    fields.push(field);
    let raw = &whole[..whole.len() - rest.len()];
    *rest = &rest[rest.len().min(if is_crlf(rest) { 2 } else { options.terminator.len() })..];
    (!is_open).then_some(NaiveRow { raw, fields, has_text_after_quote })
}

fn is_padding(piece: &Piece, options: &CsvOptions) -> bool {
    options.trim_space && piece.0 == b" "
}

fn values_of(row: &NaiveRow, expected: usize, options: &CsvOptions) -> Result<Vec<Option<String>>, Fault> {
    if row.has_text_after_quote {
        return Err(Fault::Other("Text follows a closing quote; inside quotes, write a quote twice".into()));
    }
    let mut fields: Vec<&[Piece]> = row.fields.iter().map(Vec::as_slice).collect();
    for field in &mut fields {
        *field = &field[field.iter().take_while(|piece| is_padding(piece, options)).count()..];
        *field = &field[..field.len() - field.iter().rev().take_while(|piece| is_padding(piece, options)).count()];
    }
    let found = fields.len();
    fields.pop_if(|last| options.allow_trailing_separator && found == expected + 1 && last.is_empty());
    if fields.len() != expected {
        return Err(Fault::FieldCount { expected, found });
    }
    let value = |(field, name): (&&[Piece], &str)| {
        let (written, meant): (Vec<_>, Vec<_>) = field.iter().copied().unzip();
        let written =
            String::from_utf8(written.concat()).map_err(|_| Fault::InvalidUtf8 { field: Some(name.into()) })?;
        let is_null = written == options.null_marker || (written.is_empty() && options.empty_as_null);
        Ok((!is_null).then(|| String::from_utf8(meant.concat()).unwrap()))
    };
    fields.iter().zip(NAMES).map(value).collect()
}

fn random_options(rng: &mut StdRng) -> CsvOptions {
    const CHOICES: [(&str, &[&str]); 9] = [
        ("columns", &[",", "\t", "|", "||", "|;", "aba", "，", " ", r"\x01", r"\xFF", r"\r"]),
        ("rows", &["\n", "\n", "\n", "\r\n", ";;", "|\n", ";a", "。", r"\x02"]),
        ("enclose", &["", "", "\"", "'"]),
        ("escape", &["", "", "", "\\", "\""]),
        ("skip_header", &["0", "0", "1", "3"]),
        ("null_marker", &[r"\N", r"\N", "a", "a marker too long for a view"]),
        ("trim_space", &["false", "false", "true"]),
        ("empty_as_null", &["false", "true"]),
        ("allow_trailing_separator", &["false", "true"]),
    ];
    loop {
        let settings = CHOICES.map(|(name, values)| (name, *values.choose(rng).unwrap()));
        if rule(&settings).is_ok()
            && let Format::Csv(options) = format(&settings)
        {
            return options;
        }
    }
}

/// Mostly rows of the right shape, with every special byte turning up in the wrong places too.
fn random_text(rng: &mut StdRng, field_count: usize, options: &CsvOptions) -> Vec<u8> {
    let (quote, escape) = ([options.enclose.unwrap_or(b'"')], [options.escape.unwrap_or(b'\\')]);
    let (separator, terminator) = (&options.separator[..], &options.terminator[..]);
    let words = ["a", "b", " ", "é", "twelve_bytes", &options.null_marker].map(str::as_bytes);
    let noise = [separator, terminator, &separator[..1], &terminator[..1], &quote, &escape, b"\r", b"\r\n", b"\xC3"];
    let mut text = if rng.random_bool(0.1) { "\u{feff}".into() } else { Vec::new() };
    let most_rows = if rng.random_bool(0.02) { 200 } else { 8 };
    for _ in 0..rng.random_range(0..most_rows) {
        for index in 0..field_count + usize::from(rng.random_bool(0.1)) {
            text.extend(if index > 0 { separator } else { &[] });
            let is_quoted = rng.random_bool(0.3);
            text.extend(quote.iter().filter(|_| is_quoted));
            for _ in 0..rng.random_range(0..3) {
                let part = *if rng.random_bool(0.2) { noise.choose(rng) } else { words.choose(rng) }.unwrap();
                text.extend(part.repeat(if is_quoted && part == quote { 2 } else { 1 }));
            }
            text.extend(quote.iter().filter(|_| is_quoted));
        }
        text.extend(terminator.repeat(*[1, 1, 1, 1, 2].choose(rng).unwrap()));
    }
    text.truncate(text.len().saturating_sub(rng.random_range(0..3)));
    text
}

#[tokio::test]
async fn rows_and_lines_are_those_of_a_naive_reader_wherever_chunks_and_ranges_end() {
    let (mut good_rows, mut bad_rows, mut split_files) = (0, 0, 0);
    for seed in 0..3000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (options, field_count) = (random_options(rng), rng.random_range(1..=NAMES.len()));
        let text = random_text(rng, field_count, &options);
        let mut cuts: Vec<_> = (0..rng.random_range(0..5)).map(|_| rng.random_range(0..=text.len() as u64)).collect();
        cuts.sort_unstable();
        let chunk_bytes = *[1, 2, 3, 5, 16, 64, 100, 4096].choose(rng).unwrap();

        let request = request(&text, Format::Csv(options.clone()), &NAMES[..field_count]).await;
        let rows = read_rows(&request, &cuts, chunk_bytes).await;
        let Some(expected) = naive_rows(&text, field_count, &options) else {
            assert_fails(rows, "is never closed");
            continue;
        };
        if options.header.skipped_rows > 0 && super::has_only_carriage_returns(&text, &options) {
            assert_fails(rows, "lone carriage return");
            continue;
        }
        assert_eq!(rows.as_ref(), Ok(&expected), "seed {seed}, {options}: {}", text.escape_ascii());
        good_rows += expected.iter().filter(|row| row.values.is_ok()).count();
        bad_rows += expected.iter().filter(|row| row.values.is_err()).count();
        split_files += usize::from(options.can_split() && !cuts.is_empty());
    }
    assert!(good_rows > 3000 && bad_rows > 1000 && split_files > 300, "{good_rows}, {bad_rows}, {split_files}");
}

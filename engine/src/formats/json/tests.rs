use bytes::Bytes;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};

use super::fields::Picker;
use crate::error::Result;
use crate::formats::testing::{assert_fails, format, read_rows, read_text, request, shown};
use crate::formats::{BATCH_ROWS, Format, WantedField};
use crate::limits::ROW_BYTES;

const JSON: (&str, &str) = ("format", "json");
const STRIP: (&str, &str) = ("strip_outer_array", "true");
const ROOT: (&str, &str) = ("json_root", "$.data");

async fn read_json(content: impl AsRef<[u8]>, settings: &[(&str, &str)]) -> Result<Vec<String>> {
    read_text(content, &[&[JSON], settings].concat()).await
}

#[tokio::test]
async fn objects_may_be_laid_out_in_any_way() {
    let content = "\u{feff}{\"a\":1}{\"a\":2}\r\n\r\n{\n  \"b\": 3,\n  \"a\": 4\n}\n{}";
    assert_eq!(read_json(content, &[]).await.unwrap(), ["1: 1|NULL", "1: 2|NULL", "3: 4|3", "7: NULL|NULL"]);
    let arrays = "[\n {\"a\":1},\n {\"a\":2}\n]\n[]\n[{\"a\":3}]";
    assert_eq!(read_json(arrays, &[STRIP]).await.unwrap(), ["2: 1|NULL", "3: 2|NULL", "6: 3|NULL"]);
    assert!(read_json(" \n", &[STRIP]).await.unwrap().is_empty());
}

#[tokio::test]
async fn values_keep_the_text_of_the_file() {
    let content = r#"{"a":123456789012345678901234567890.10,"b":"\u00e9\"\\N"}{"a":[1, {"x":null}],"b":null}"#;
    let rows = read_json(content, &[]).await.unwrap();
    assert_eq!(rows, [r#"1: 123456789012345678901234567890.10|é"\N"#, r#"1: [1, {"x":null}]|NULL"#]);

    let mut request = request(br#"{"a":"x","b":"x"}{"a":null}"#, format(&[JSON]), &["a", "b"]).await;
    request.wanted[0].as_json = true;
    assert_eq!(shown(&read_rows(&request, &[], 64).await.unwrap()), [r#"1: "x"|x"#, "1: NULL|NULL"]);
}

#[tokio::test]
async fn an_exact_key_wins_over_one_in_other_letter_case() {
    assert_eq!(read_json(r#"{"A":1,"a":2,"B":3}"#, &[]).await.unwrap(), ["1: 2|3"]);
    assert_eq!(read_json(r#"{"A":1}"#, &[("jsonpaths", r#"["$.a"]"#)]).await.unwrap(), ["1: NULL|NULL"]);
}

#[tokio::test]
async fn paths_and_a_root_lead_to_the_values() {
    let paths = ("jsonpaths", r#"["$.geo.city", "$.tags[1]"]"#);
    let row = r#"{"geo":{"city":"Oslo"},"tags":[1,2]}"#;
    assert_eq!(read_json(row, &[paths]).await.unwrap(), ["1: Oslo|2"]);
    assert_eq!(read_json(format!(r#"{{"data":{row}}}"#), &[ROOT, paths]).await.unwrap(), ["1: Oslo|2"]);
    let pages = format!("{{\"data\":[\n{row},\n{{}}],\n\"next\":[1]}}\n{{\"error\":1}}\n{{\"data\":[{row}]}}");
    let rows = read_json(pages, &[ROOT, STRIP, paths]).await.unwrap();
    assert_eq!(rows, ["2: Oslo|2", "3: NULL|NULL", "5! JSON Root not found.", "6: Oslo|2"]);
    assert_eq!(read_json("[1,2]\n[3]", &[("jsonpaths", r#"["$[1]","$[0]"]"#)]).await.unwrap(), ["1: 2|1", "2: NULL|3"]);
    let scalars = read_json("[10,-2.5e+3]", &[STRIP, ("jsonpaths", r#"["$"]"#)]).await;
    assert_eq!(scalars.unwrap(), ["1: 10|NULL", "1: -2.5e+3|NULL"]);
    assert_fails(read_json("{}", &[("jsonpaths", r#"["a","b","c"]"#)]).await, "3 paths for 2 fields");
}

#[tokio::test]
async fn a_broken_line_costs_only_itself() {
    let content = b"title\n{\"a\":1\n{\"a\":2}\n{\"a\":\"\xE9\"}\n{\"a\":\n{\"a\":3}\n{\"a\":\"4";
    assert_eq!(
        read_json(content, &[]).await.unwrap(),
        [
            "1! Invalid JSON: expected an object",
            "2! Invalid JSON: expected `,` or `}`",
            "3: 2|NULL",
            "4! Invalid UTF-8 in the row; name the file's character set with the encoding option",
            "5! Invalid JSON: expected `,` or `}`",
            "6: 3|NULL",
            "7! Invalid JSON: EOF while parsing a string",
        ]
    );
    let rows = read_json(r#"[7,{"a":1}]"#, &[STRIP]).await.unwrap();
    assert_eq!(rows, ["1: 1|NULL", "1! The row is not a JSON object"]);
}

#[tokio::test]
async fn damage_that_hides_the_next_row_fails_the_file() {
    for (content, settings, cause) in [
        (r#"[{"a":1}]"#, &[][..], "`strip_outer_array` must be TRUE"),
        (r#"{"a":1}"#, &[STRIP], "`strip_outer_array` must be FALSE"),
        ("[{\"a\":1},\n{\"a\":2}", &[STRIP], "line 2: the file ends inside the outer array"),
        ("[{\"a\":1}\n{\"a\":2}]", &[STRIP], "line 2: invalid JSON: expected `,` or `]`"),
        ("[{\"a\":1},]", &[STRIP], "line 1: invalid JSON"),
        ("{}\n{\n\"a\": oops,\n\"b\":\n{\"a\":1}\n}", &[], "line 2: invalid JSON"),
    ] {
        assert_fails(read_json(content, settings).await, cause);
    }
    let request = request(&[&b"{\"a\":\""[..], &vec![b'x'; ROW_BYTES.value]].concat(), format(&[JSON]), &["a"]).await;
    assert_fails(read_rows(&request, &[], 2 * ROW_BYTES.value).await, "limit of 16 MB");
}

#[tokio::test]
async fn rows_go_on_across_batches() {
    let rows: Vec<_> = (1..=BATCH_ROWS + 1).map(|line| format!(r#"{{"a":{line}}}"#)).collect();
    let expected: Vec<_> = (1..=rows.len()).map(|line| format!("{line}: {line}")).collect();
    let content = format!(r#"{{"data":[{}]}}"#, rows.join(",\n"));
    let request = request(content.as_bytes(), format(&[JSON, ROOT, STRIP]), &["a"]).await;
    assert!(shown(&read_rows(&request, &[100], 1 << 16).await.unwrap()) == expected);
}

/// Text as it is written, and as it is read.
const VALUES: [(&str, &str); 8] = [
    ("null", "NULL"),
    ("true", "true"),
    ("-12.5E+3", "-12.5E+3"),
    ("0", "0"),
    (r#""}\n\"{é""#, "}\n\"{é"),
    (r#""\ud83d\ude00""#, "😀"),
    ("[1e2,[]]", "[1e2,[]]"),
    ("{\"a\":\nfalse}", "{\"a\":\nfalse}"),
];

#[tokio::test]
async fn rows_and_errors_do_not_depend_on_the_size_of_chunks() {
    for seed in 0..400 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let layouts = [
            (&[JSON][..], "", "", ""),
            (&[JSON, STRIP], "[", ",", "]"),
            (&[JSON, STRIP, ROOT], "{\"data\":[", ",", "]}"),
        ];
        let &(settings, opening, between, closing) = layouts.choose(rng).unwrap();
        let (mut text, mut expected) = (opening.to_owned(), Vec::new());
        for index in 0..rng.random_range(1..6) {
            text.extend([if index > 0 { between } else { "" }, *["", " ", "\n", "\n", "\r\n\n"].choose(rng).unwrap()]);
            let (a, b) = (VALUES.choose(rng).unwrap(), VALUES.choose(rng).unwrap());
            expected.push(format!("{}: {}|{}", 1 + text.matches('\n').count(), a.1, b.1));
            text += &format!(r#"{{"b":{}, "a":{}}}"#, b.0, a.0);
        }
        let mut content = (text + closing).into_bytes();
        for damage in 0..4 {
            let request = request(&content, format(settings), &["a", "b"]).await;
            let whole = read_rows(&request, &[], 4096).await;
            if damage == 0 {
                assert_eq!(shown(whole.as_ref().unwrap()), expected, "seed {seed}");
            }
            let chunk_bytes = rng.random_range(1..20);
            assert_eq!(read_rows(&request, &[], chunk_bytes).await, whole, "seed {seed}: {}", content.escape_ascii());
            let position = rng.random_range(0..content.len());
            content[position] = *b"{}[]\",:\\\n1e-.\xE9".choose(rng).unwrap();
        }
    }
}

#[test]
fn a_row_that_is_taken_quickly_has_the_values_that_serde_json_finds() {
    let Format::Json(options) = format(&[JSON]) else { unreachable!() };
    let field = |(position, name): (usize, &str)| WantedField { name: name.to_owned(), position, as_json: name == "c" };
    let wanted: Vec<_> = ["a", "b", "c"].into_iter().enumerate().map(field).collect();
    let (mut quick, mut plain, mut taken) = (Picker::new(&options, &wanted), Picker::new(&options, &wanted), 0);
    let rng = &mut StdRng::seed_from_u64(1);
    for _ in 0..20_000 {
        let keys = [&["a", "b", "c"][..], &["a", "b", "c"], &["A", "x", "a", "B", "b"], &["x"], &["c", "c"]];
        let keys = *keys.choose(rng).unwrap();
        let mut member = |key: &&str| {
            let more = ["17", r#""some text that is long, é""#, r#""""#];
            let value = VALUES.iter().map(|value| value.0).chain(more).choose(rng).unwrap();
            format!("{}\"{key}\":{}{value}", ["", "", " "].choose(rng).unwrap(), ["", "", " "].choose(rng).unwrap())
        };
        let mut row = format!("{{{}}}\n{{", keys.iter().map(&mut member).collect::<Vec<_>>().join(",")).into_bytes();
        for _ in 0..rng.random_range(0..2) {
            let position = rng.random_range(0..row.len());
            row[position] = *b"{}[]\",:\\\n\t 01e-.an\xE9".choose(rng).unwrap();
        }
        let Some(end) = quick.append_quickly(&row, 0) else { continue };
        assert!(!row[..end].contains(&b'\n'));
        plain.append(serde_json::from_slice(&row[..end]).unwrap()).unwrap();
        let row = Bytes::from(row);
        // SAFETY: the one row was in this text.
        let (found, expected) = unsafe { (quick.finish(&row), plain.finish(&row)) };
        assert_eq!(found, expected, "{}", row.escape_ascii());
        taken += 1;
    }
    assert!(taken > 5000);
}

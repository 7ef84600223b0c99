use arrow::array::StringViewArray;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use wharf_catalog::ColumnType::{self, BigInt, Boolean, Date, Double, Float, Int, Json, LargeInt, SmallInt, TinyInt};

use super::{array, decimal, map, outcomes, structure, varchar};

/// Also checks that NULL stays NULL, unmarked.
#[track_caller]
fn check(to: ColumnType, cases: &[(&str, &str)]) {
    let text: StringViewArray = cases.iter().map(|case| Some(case.0)).chain([None]).collect();
    let mut outcomes = outcomes(text, &to);
    assert_eq!(outcomes.pop().unwrap(), "NULL");
    for ((text, expected), outcome) in cases.iter().zip(outcomes) {
        assert_eq!(outcome, *expected, "'{text}' into {to}");
    }
}

#[track_caller]
fn check_nulled(to: ColumnType, texts: &[&str]) {
    check(to, &texts.iter().map(|text| (*text, "nulled")).collect::<Vec<_>>());
}

#[test]
fn integers_drop_a_fraction_and_never_wrap() {
    check(
        Int,
        &[("7", "7"), (" +007 ", "7"), ("1.0", "1"), ("1.5", "~1"), ("-1.5", "~-1"), (".9", "~0"), ("1e3", "1000")],
    );
    check_nulled(
        Int,
        &["", " ", "abc", "-", ".", "1,000", "1 2", "0x10", "1e", "12a", "１", "true", "NULL", "1e99999999999"],
    );
    for (to, bits) in [(TinyInt, 8), (SmallInt, 16), (Int, 32), (BigInt, 64), (LargeInt, 128)] {
        let limit = 1_u128 << (bits - 1);
        let (least, most) = (format!("-{limit}"), (limit - 1).to_string());
        check(to.clone(), &[(&least, &least), (&most, &most)]);
        check_nulled(to, &[&limit.to_string(), &format!("-{}", limit + 1), &"9".repeat(60)]);
    }
}

#[test]
fn the_fast_paths_for_numbers_agree_with_the_general_one() {
    let rng = &mut StdRng::seed_from_u64(1);
    let mut random_text = || -> String {
        let alphabet = &b"0123456789.-+/:e"[..rng.random_range(10..=16)];
        (0..rng.random_range(0..22)).map(|_| char::from(*alphabet.choose(rng).unwrap())).collect()
    };
    let texts: Vec<_> = (0..5000).map(|_| random_text()).collect();
    for to in [Int, LargeInt, decimal(10, 2), decimal(38, 20)] {
        // No fast path takes a leading blank.
        let padded = StringViewArray::from_iter_values(texts.iter().map(|text| format!(" {text}")));
        let expected = outcomes(padded, &to);
        check(to, &texts.iter().zip(&expected).map(|(text, outcome)| (&text[..], &outcome[..])).collect::<Vec<_>>());
    }
}

#[test]
fn decimals_round_half_away_from_zero_and_report_overflow() {
    check(
        decimal(4, 2),
        &[("1.255", "~1.26"), ("-1.255", "~-1.26"), ("1.254", "~1.25"), ("1.2500", "1.25"), ("1", "1.00")],
    );
    check(decimal(4, 2), &[("5e-3", "~0.01"), ("1E1", "10.00"), ("99.995", "too big"), ("-1e60", "too big")]);
    check(decimal(1, 0), &[("9", "9"), ("10", "too big")]);
    check(decimal(38, 0), &[(&"9".repeat(38), &"9".repeat(38)), (&"9".repeat(39), "too big")]);
    check_nulled(decimal(4, 2), &["", "abc", "1,5", "nan", "inf"]);
}

#[test]
fn floats_take_the_nearest_value_but_do_not_overflow() {
    check(Double, &[(" 1.5 ", "1.5"), ("-1E3", "-1000"), ("Infinity", "inf"), ("-inf", "-inf"), ("NaN", "nan")]);
    check_nulled(Double, &["", "abc", "1e400"]);
    check(Float, &[("0.1", "0.1"), ("16777217", "16777216"), ("1e39", "nulled")]);
}

#[test]
fn booleans_are_two_words_or_any_number() {
    check(
        Boolean,
        &[("true", "1"), (" FALSE ", "0"), ("1", "1"), ("0.0", "0"), ("2", "~1"), ("-1", "~1"), ("0.1", "~1")],
    );
    check_nulled(Boolean, &["", "yes", "t", "on"]);
}

#[test]
fn strings_are_kept_and_measured_in_bytes() {
    check(varchar(3), &[("", ""), (" a ", " a "), ("中", "中"), ("éé", "too big"), ("abcdef", "too big")]);
    check(ColumnType::Char { max_bytes: 2 }, &[("a", "a"), ("abc", "too big")]);
    check(ColumnType::Varbinary { max_bytes: 2 }, &[("ff", "ff"), ("abc", "too big")]);
    check(ColumnType::String, &[(&"x".repeat(ColumnType::MAX_BYTES as usize + 1), "too big")]);
}

#[test]
fn dates_start_with_the_year() {
    let spellings = ["2024-03-05", "2024/3/5", " 2024.03.05 ", "20240305", "240305", "24-3-5", "2024-03-05 00:00:00"];
    check(Date, &spellings.map(|text| (text, "2024-03-05")));
    check(Date, &[("69-01-01", "2069-01-01"), ("700101", "1970-01-01"), ("1969-12-31 23:00", "~1969-12-31")]);
    check(Date, &["0000-01-01", "0001-01-01", "2024-02-29", "9999-12-31"].map(|text| (text, text)));
    check_nulled(
        Date,
        &["", "2023-02-30", "0000-00-00", "03/05/2024", "2024-03", "10000-01-01", "2024-03-051", "5 Mar 2024"],
    );
}

#[test]
fn times_keep_microseconds() {
    let spellings =
        ["2024-03-05 10:20:30", "2024/3/5T10:20:30.000000000", "20240305102030", "20240305T102030", "240305102030"];
    check(ColumnType::DATETIME, &spellings.map(|text| (text, "2024-03-05 10:20:30")));
    check(
        ColumnType::DATETIME,
        &[
            ("2024-03-05", "2024-03-05 00:00:00"),
            ("2024-03-05  10", "2024-03-05 10:00:00"),
            ("2024-03-05 1:2", "2024-03-05 01:02:00"),
            ("2024-03-05 10:20:30.5", "2024-03-05 10:20:30.500000"),
            ("9999-12-31 23:59:59.9999999", "~9999-12-31 23:59:59.999999"),
        ],
    );
    let wrong = [
        "2024-03-05 24:00:00",
        "2024-03-05 10:20:60",
        "2024-03-05 10:20 PM",
        "2024-03-05 10:",
        "10:20:30",
        "1700000000",
    ];
    check_nulled(ColumnType::DATETIME, &wrong);
    check(
        ColumnType::DateTime { fraction_digits: Some(1) },
        &[("1969-12-31 23:59:59.99", "~1969-12-31 23:59:59.900000")],
    );
}

#[test]
fn a_zone_suffix_moves_the_time_to_the_zone_of_the_load() {
    for suffix in ["00:00Z", "00:00 UTC", "08:00+08:00", "05:30:00+0530", "01:00 GMT+1", "09:00 Asia/Tokyo"] {
        check(ColumnType::DATETIME, &[(&format!("2024-03-05T{suffix}"), "2024-03-05 08:00:00")]);
    }
    check(Date, &[("2024-03-05 20:00-05", "~2024-03-06")]);
    check_nulled(ColumnType::DATETIME, &["2024-03-05 10:00 CST", "2024-03-05 10:00+25:00", "9999-12-31 23:00Z"]);
}

#[test]
fn json_is_checked_and_kept_as_written() {
    check(Json, &[r#"{"b": 1.10, "a": [null]}"#, "7", r#""x""#, "null"].map(|text| (text, text)));
    check_nulled(Json, &["", "x", "{a:1}", "[1] 2", &"[".repeat(100_000)]);
}

#[test]
fn an_element_that_changes_marks_its_array_as_cut() {
    check(
        array(Int),
        &[("[1, null, \"2\"]", "[1,null,2]"), (" [ ] ", "[]"), ("[1.5]", "~[1]"), ("[x,1]", "~[null,1]")],
    );
    check_nulled(array(Int), &["", "1", "[1", "[1,]", "[[1]", "['1]", "{1}"]);
    check(
        array(varchar(8)),
        &[
            (r#"['a,b', O'Brien, "\u00e9\"", "null", \N]"#, r#"["a,b","O'Brien","é\"","null",null]"#),
            (r#"["\ud83d\ude00"]"#, r#"["😀"]"#),
            ("[ok, far too long]", "too big"),
        ],
    );
    check(array(array(Date)), &[("[[2024/3/5], null, []]", r#"[["2024-03-05"],null,[]]"#), ("[1]", "~[null]")]);
}

#[test]
fn maps_drop_an_entry_without_a_key() {
    let to = map(Int, decimal(2, 1));
    check(to.clone(), &[(r#"{"1": 2, 3: null}"#, "{1:2.0,3:null}"), ("{x:1, 2:2}", "~{2:2.0}"), ("{null:1}", "~{}")]);
    check(to, &[("{}", "{}"), ("{1:10}", "too big"), ("{1}", "nulled"), ("[1]", "nulled")]);
}

#[test]
fn structs_are_filled_by_name_or_by_position() {
    check(
        structure([("id", Int), ("name", varchar(3))]),
        &[
            (r#"{"NAME": "Ada", id: 1}"#, r#"{"id":1,"name":"Ada"}"#),
            ("{1, Ada}", r#"{"id":1,"name":"Ada"}"#),
            ("[1, 'Ada']", r#"{"id":1,"name":"Ada"}"#),
            ("{id: 1}", r#"{"id":1,"name":null}"#),
            ("{id: 1, other: 2}", r#"~{"id":1,"name":null}"#),
            ("{id: x}", r#"~{"id":null,"name":null}"#),
            ("{name: Grace}", "too big"),
            ("{1}", "nulled"),
            ("{1, name: Ada}", "nulled"),
        ],
    );
}

#[test]
fn no_text_makes_a_conversion_fail() {
    let rng = &mut StdRng::seed_from_u64(2);
    let parts = [
        "[",
        "]",
        "{",
        "}",
        ",",
        ":",
        "\"",
        "'",
        "\\",
        "\\u",
        "d83d",
        "é",
        " ",
        "2024-03-05",
        "10",
        "-",
        "+",
        ".",
        "T",
        "/",
    ];
    let mut random_text = || -> String {
        let (open, close) = *[("[", "]"), ("{", "}"), ("['", "']"), ("", ""), ("2024-03-05 ", "")].choose(rng).unwrap();
        let inner: String = (0..rng.random_range(0..7)).map(|_| *parts.choose(rng).unwrap()).collect();
        format!("{open}{inner}{close}")
    };
    let text = StringViewArray::from_iter_values((0..4000).map(|_| random_text()));
    let pair = structure([("T", Json), ("é", array(Int))]);
    for to in [decimal(5, 2), ColumnType::DATETIME, array(varchar(9)), map(varchar(9), array(Date)), pair] {
        let outcomes = outcomes(text.clone(), &to);
        assert!(outcomes.iter().all(|outcome| outcome != "NULL"), "{to} lost a value without a mark");
        assert!(outcomes.iter().any(|outcome| outcome != "nulled"), "{to}");
    }
}

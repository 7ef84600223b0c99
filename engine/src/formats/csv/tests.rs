use crate::formats::testing::{assert_fails, format, read_rows, read_text, request, shown, stored};
use crate::formats::{BATCH_ROWS, Splits, inspect};
use crate::limits::ROW_BYTES;

const COMMA: (&str, &str) = ("columns", ",");
const QUOTE: (&str, &str) = ("enclose", "\"");
const BY_NAME: (&str, &str) = ("match_header", "true");

#[tokio::test]
async fn files_as_people_save_them_need_no_option() {
    let rows = read_text("\u{feff}1\tAda\r\n\r\n\n\\N\t\r\nNULL\t\"x\"", &[]).await.unwrap();
    assert_eq!(rows, ["1: 1|Ada", "4: NULL|", "5: NULL|\"x\""]);
    assert!(read_text("", &[]).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_bad_row_costs_only_itself() {
    assert_eq!(
        read_text(b"1\n1,2,\n1,\xE9\n\"1\"x,2\n1,2\n", &[COMMA, QUOTE]).await.unwrap(),
        [
            "1! Target column count: 2 doesn't match source value column count: 1",
            "2! Target column count: 2 doesn't match source value column count: 3",
            "3! Invalid UTF-8 in field b; name the file's character set with the encoding option",
            "4! Text follows a closing quote; inside quotes, write a quote twice",
            "5: 1|2",
        ]
    );
}

#[tokio::test]
async fn each_option_changes_the_values_as_documented() {
    for (content, settings, expected) in [
        ("\"a,\nb\",\"c\"\"d\"\n5\" disk,\"\\N\"", &[COMMA, QUOTE][..], &["1: a,\nb|c\"d", "3: 5\" disk|\\N"][..]),
        ("a\\,b,\\N\n\"\\\"\",\\\\N", &[COMMA, QUOTE, ("escape", "\\")], &["1: a,b|NULL", "2: \"|\\N"]),
        (" a , \" b \" \n \\N ,", &[COMMA, QUOTE, ("trim_space", "true")], &["1: a| b ", "2: NULL|"]),
        ("\"a\",\"\n", &[COMMA, ("trim_double_quotes", "true")], &["1: a|\""]),
        (",\"\"", &[COMMA, QUOTE, ("empty_as_null", "true")], &["1: NULL|"]),
        ("NA,\\N", &[COMMA, ("null_marker", "NA")], &["1: NULL|\\N"]),
        ("a,b,\nc,", &[COMMA, ("allow_trailing_separator", "true")], &["1: a|b", "2: c|"]),
        ("a|b|\nc||\n", &[("columns", "|"), ("rows", "|\n")], &["1: a|b", "2: c|"]),
        ("title\n\n1,2", &[COMMA, ("skip_header", "2")], &["3: 1|2"]),
        ("a,b\n1,2", &[COMMA, ("format", "csv_with_names"), ("skip_header", "1")], &["2: 1|2"]),
        ("a,b\nint,int\n1,2", &[COMMA, ("format", "csv_with_names_and_types"), BY_NAME], &["3: 1|2"]),
    ] {
        assert_eq!(read_text(content, settings).await.unwrap(), expected, "{settings:?}");
    }
}

#[tokio::test]
async fn a_header_names_the_fields_and_belongs_to_the_first_range() {
    let content = b"\xEF\xBB\xBFSales\r\n\r\nid, full name\r\n1,Ada\r\n";
    let format = format(&[COMMA, BY_NAME, ("skip_header", "1")]);
    let request = request(content, format, &["id", "full name"]).await;
    let layout = inspect(&request.file, &request.format).await.unwrap();
    assert_eq!(layout.fields.unwrap().iter().map(|field| field.name()).collect::<Vec<_>>(), ["id", "full name"]);
    assert_eq!(layout.splits, Splits::Anywhere);
    for cut in 0..=content.len() as u64 {
        assert_eq!(shown(&read_rows(&request, &[cut], 4).await.unwrap()), ["4: 1|Ada"], "cut at {cut}");
    }
    assert_fails(inspect(&stored(b"title\nid,id\n").await, &request.format).await, "names the column 'id' twice");
    assert_eq!(inspect(&stored(b"title\n").await, &request.format).await.unwrap().fields, None);
}

#[tokio::test]
async fn a_file_is_split_only_where_every_terminator_ends_a_row() {
    let file = stored(b"").await;
    for setting in [QUOTE, ("escape", "\\"), ("rows", ";;"), ("compress_type", "gz"), ("encoding", "gbk")] {
        assert_eq!(inspect(&file, &format(&[setting])).await.unwrap().splits, Splits::Whole, "{setting:?}");
    }
}

#[tokio::test]
async fn rows_go_on_across_batches_and_only_wanted_fields_are_kept() {
    let count = 2 * BATCH_ROWS + 1;
    let content: String = (1..=count).map(|line| format!("skipped,the value of line {line}\n")).collect();
    let expected: Vec<_> = (1..=count).map(|line| format!("{line}: the value of line {line}")).collect();
    for settings in [&[COMMA][..], &[COMMA, QUOTE]] {
        let mut request = request(content.as_bytes(), format(settings), &["a", "b"]).await;
        request.wanted.remove(0);
        assert!(shown(&read_rows(&request, &[7], 1 << 20).await.unwrap()) == expected);
    }
}

#[tokio::test]
async fn a_row_without_an_end_fails_the_file() {
    let unclosed = read_text("1,2\n3,\"4\n5,6\n", &[COMMA, QUOTE]).await;
    assert_fails(unclosed, "cannot read s3://lake/data: a quote in the row that starts on line 2 is never closed");
    let request = request(&vec![b'a'; ROW_BYTES.value + 1], format(&[]), &["a"]).await;
    assert_fails(
        read_rows(&request, &[], ROW_BYTES.value).await,
        r"limit of 16 MB (max_row_bytes); check that rows end with '\n'",
    );
}

#[tokio::test]
async fn a_file_of_another_kind_is_named() {
    assert_fails(read_text(b"PK\x03\x04\x14\0", &[]).await, "spreadsheet");
    assert_fails(read_text(b"PAR1\x15\x04", &[]).await, "FORMAT AS parquet");
    assert_fails(read_text(b"BZh91AY&SY\x01", &[]).await, "compress_type to bzip2");
}

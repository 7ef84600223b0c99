use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, DictionaryArray, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int32Type, TimeUnit};
use futures::TryStreamExt;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{self, Int96, Int96Type};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use wharf_catalog::ColumnType;

use crate::formats::testing::{assert_fails, read_rows, request, shown, stored};
use crate::formats::{BATCH_ROWS, Format, Splits, inspect, read};
use crate::values::{convert, text_at};
use crate::zone::Zone;

const FIRST_DAY: i32 = -719_162;
const LAST_DAY: i32 = 2_932_896;

fn written(columns: Vec<(&str, ArrayRef)>, group_rows: usize, compression: Compression) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties =
        WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).set_compression(compression);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn people(group_rows: usize, compression: Compression) -> Vec<u8> {
    let names: DictionaryArray<Int32Type> =
        [Some("Ada"), None, Some("Cy"), Some("Ada"), Some("")].into_iter().collect();
    written(
        vec![("id", Arc::new(Int64Array::from_iter_values(1..=5))), ("name", Arc::new(names))],
        group_rows,
        compression,
    )
}

fn int96(day: i32, nanos: u64) -> Int96 {
    const DAY_NUMBER_OF_1970: i32 = 2_440_588;
    Int96::from(vec![nanos as u32, (nanos >> 32) as u32, (day + DAY_NUMBER_OF_1970) as u32])
}

/// The first column of a file, as a column of type `to` would hold it.
async fn loaded(content: &[u8], to: &ColumnType, zone: &str) -> Vec<String> {
    let batch = read(request(content, Format::Parquet, &["a"]).await).try_next().await.unwrap().unwrap();
    let converted = convert(&batch.columns[0], to, &zone.parse().unwrap()).unwrap();
    assert!(converted.nulled.is_none() && converted.truncated.is_none());
    (0..converted.values.len()).map(|row| text_at(&converted.values, row).unwrap_or("NULL".into())).collect()
}

#[tokio::test]
async fn each_row_is_read_once_wherever_the_file_is_split() {
    let content = people(2, Compression::SNAPPY);
    let request = request(&content, Format::Parquet, &["id", "name"]).await;
    let layout = inspect(&request.file, &Format::Parquet).await.unwrap();
    let types: Vec<_> = layout.fields.unwrap().iter().map(|field| field.data_type().clone()).collect();
    assert_eq!(types, [DataType::Int64, DataType::Utf8View]);
    let Splits::At(offsets) = layout.splits else { panic!("Parquet splits at row groups") };
    assert_eq!(offsets.len(), 3);
    for cuts in [&[][..], &offsets, &[offsets[1] - 1, offsets[1] + 1]] {
        let rows = shown(&read_rows(&request, cuts, 1).await.unwrap());
        assert_eq!(rows, ["1: 1|Ada", "2: 2|NULL", "3: 3|Cy", "4: 4|Ada", "5: 5|"]);
    }
}

#[tokio::test]
async fn fields_come_in_the_order_asked_for() {
    let mut request = request(&people(2, Compression::UNCOMPRESSED), Format::Parquet, &["id", "name"]).await;
    let fields = request.wanted.clone();
    for (positions, third_row) in [(&[1, 0, 1][..], "3: Cy|3|Cy"), (&[1], "3: Cy"), (&[], "3: ")] {
        request.wanted = positions.iter().map(|&position| fields[position].clone()).collect();
        let rows = shown(&read_rows(&request, &[], 1).await.unwrap());
        assert_eq!((rows.len(), rows[2].as_str()), (5, third_row));
    }
}

#[tokio::test]
async fn every_codec_is_read() {
    for compression in [
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::BROTLI(Default::default()),
        Compression::LZ4,
        Compression::LZ4_RAW,
    ] {
        assert_eq!(loaded(&people(5, compression), &ColumnType::Int, "UTC").await, ["1", "2", "3", "4", "5"]);
    }
}

#[tokio::test]
async fn rows_are_numbered_across_batches() {
    let count = BATCH_ROWS as i64 + 10;
    let content = written(vec![("a", Arc::new(Int64Array::from_iter_values(1..=count)))], 1 << 20, Compression::SNAPPY);
    let rows = read_rows(&request(&content, Format::Parquet, &["a"]).await, &[], 1).await.unwrap();
    assert!(shown(&rows) == (1..=count).map(|row| format!("{row}: {row}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn the_years_1_to_9999_survive() {
    let file = |values: ArrayRef| written(vec![("a", values)], 10, Compression::SNAPPY);
    let days = Arc::new(Date32Array::from(vec![FIRST_DAY, LAST_DAY]));
    assert_eq!(loaded(&file(days), &ColumnType::Date, "+08:00").await, ["0001-01-01", "9999-12-31"]);
    for (unit, per_second) in [(TimeUnit::Millisecond, 1_000), (TimeUnit::Microsecond, 1_000_000)] {
        let ticks = Int64Array::from_iter_values([FIRST_DAY, LAST_DAY].map(|day| i64::from(day) * 86_400 * per_second));
        for (zone, hour) in [(None, "00"), (Some("UTC".into()), "08")] {
            let content = file(cast(&ticks, &DataType::Timestamp(unit, zone)).unwrap());
            let expected = ["0001-01-01", "9999-12-31"].map(|day| format!("{day} {hour}:00:00"));
            assert_eq!(loaded(&content, &ColumnType::DATETIME, "+08:00").await, expected);
        }
    }
}

#[tokio::test]
async fn int96_holds_instants_of_the_years_1_to_9999_at_any_depth() {
    let values = [int96(FIRST_DAY, 0), int96(LAST_DAY, 86_399_999_999_000)];
    let file = |column: &str, repetitions: Option<&[i16]>| {
        let schema = Arc::new(parse_message_type(&format!("message m {{ {column} }}")).unwrap());
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int96Type>().write_batch(&values, Some(&[1, 1]), repetitions).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.into_inner().unwrap()
    };
    let flat = file("optional int96 a;", None);
    assert_eq!(
        loaded(&flat, &ColumnType::DATETIME, "UTC").await,
        ["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"]
    );
    assert_eq!(loaded(&flat, &ColumnType::DATETIME, "-01:00").await[1], "9999-12-31 22:59:59.999999");
    for list in [
        "required group a (LIST) { repeated group list { required int96 element; } }",
        "required group a (LIST) { repeated int96 array; }",
        "repeated int96 a;",
    ] {
        let rows = loaded(&file(list, Some(&[0, 1])), &ColumnType::Array(Box::new(ColumnType::DATETIME)), "UTC").await;
        assert_eq!(rows, [r#"["0001-01-01 00:00:00","9999-12-31 23:59:59.999999"]"#], "{list}");
    }
}

#[tokio::test]
async fn early_dates_are_read_in_the_calendar_that_the_writer_states() {
    const JULIAN_FIRST_DAY: i32 = FIRST_DAY - 2;
    let schema = "message m { required group a { required int32 day (DATE); required int96 time; } }";
    let to = ColumnType::Struct(vec![("day".into(), ColumnType::Date), ("time".into(), ColumnType::Date)]);
    let (restored, as_stored) = ("0001-01-01", "0000-12-30");
    for (key, value, day, time) in [
        ("org.apache.spark.sql.parquet.row.metadata", "{}", restored, restored),
        ("org.apache.spark.version", "2.4.8", restored, restored),
        ("org.apache.spark.version", "3.0.1", as_stored, restored),
        ("org.apache.spark.version", "3.5.0", as_stored, as_stored),
        ("org.apache.spark.legacyDateTime", "", restored, as_stored),
        ("org.apache.spark.legacyINT96", "", as_stored, restored),
        ("writer.date.proleptic", "false", restored, restored),
        ("writer.date.proleptic", "true", as_stored, as_stored),
    ] {
        let schema = Arc::new(parse_message_type(schema).unwrap());
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
        writer.append_key_value_metadata(KeyValue::new(key.to_owned(), value.to_owned()));
        let mut group = writer.next_row_group().unwrap();
        let mut days = group.next_column().unwrap().unwrap();
        days.typed::<data_type::Int32Type>().write_batch(&[JULIAN_FIRST_DAY, 0], None, None).unwrap();
        days.close().unwrap();
        let mut times = group.next_column().unwrap().unwrap();
        times.typed::<Int96Type>().write_batch(&[int96(JULIAN_FIRST_DAY, 0), int96(0, 0)], None, None).unwrap();
        times.close().unwrap();
        group.close().unwrap();
        let expected = [(day, time), ("1970-01-01", "1970-01-01")]
            .map(|(day, time)| format!(r#"{{"day":"{day}","time":"{time}"}}"#));
        assert_eq!(loaded(&writer.into_inner().unwrap(), &to, "UTC").await, expected, "{key}={value}");
    }
}

#[tokio::test]
async fn nested_columns_are_read() {
    let tags = ColumnType::Array(Box::new(ColumnType::String));
    let scores =
        ColumnType::Map(Box::new(ColumnType::String), Box::new(ColumnType::Decimal { precision: 4, scale: 1 }));
    let to = ColumnType::Struct(vec![("tags".into(), tags), ("scores".into(), scores)]);
    let rows = [r#"{"tags":["a",null],"scores":{"x":1.5,"y":null}}"#, r#"{"tags":[],"scores":null}"#];
    let text: ArrayRef = Arc::new(StringArray::from_iter_values(rows));
    let values = convert(&text, &to, &Zone::utc()).unwrap().values;
    assert_eq!(loaded(&written(vec![("a", values)], 10, Compression::SNAPPY), &to, "UTC").await, rows);
}

#[tokio::test]
async fn a_cut_or_foreign_file_is_named() {
    let content = people(2, Compression::SNAPPY);
    for content in [&content[..content.len() - 1], &content[..4], b"1,Ada\n2,Bob\n"] {
        let outcome = inspect(&stored(content).await, &Format::Parquet).await;
        assert_fails(outcome, "cannot read s3://lake/data: the file is not Parquet or is cut short");
    }
    assert_fails(inspect(&stored(b"PARE\0\0\0\0PARE").await, &Format::Parquet).await, "encrypted");
    assert_fails(inspect(&stored(b"PAR1\xFF\xFF\xFF\x7FPAR1").await, &Format::Parquet).await, "its footer claims");
}

#[tokio::test]
async fn a_damaged_byte_never_drops_a_row_unnoticed() {
    let content = people(3, Compression::SNAPPY);
    let mut failures = 0;
    for position in 0..content.len() {
        let mut damaged = content.clone();
        damaged[position] ^= 0x15;
        let batches = read(request(&damaged, Format::Parquet, &["id", "name"]).await);
        match batches.try_fold(0, |rows, batch| async move { Ok(rows + batch.lines.len()) }).await {
            Ok(rows) => assert_eq!(rows, 5, "byte {position}"),
            Err(error) => failures += usize::from(error.to_string().starts_with("cannot read s3://lake/data")),
        }
    }
    assert!(failures > 100, "{failures}");
}

//! Export and then load gives back the rows that were there.

use std::fs::File;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::Database;
use super::samples::Samples;
use crate::sql::parse_columns;
use crate::values::text_at;

const EVERY_TYPE: &str = "flag boolean, tiny tinyint, small smallint, medium int, big bigint, huge largeint,
    single float, ratio double, price decimal(9,2), total decimal(38,10), fraction decimal(18,18), day date,
    moment datetime, code char(200), name varchar(200), payload varbinary, document json, numbers array<largeint>,
    grid array<array<double>>, documents array<json>, notes map<string,array<datetime>>, days map<date,varbinary>,
    parts struct<`a b` string, inner struct<price decimal(20,3), flag boolean>, tags array<struct<doc json>>>,
    note string";

/// A variant is the properties of the export, and the clauses of the load that reads its files.
async fn check_identity(columns: &str, variants: &[(&str, &str)], sizes: &[usize], has_raw_bytes: bool) {
    let mut database = Database::open().await;
    let root = database.root.display().to_string();
    for (seed, (&(properties, clauses), &rows)) in variants.iter().zip(sizes.iter().cycle()).enumerate() {
        let mut samples = Samples { random: StdRng::seed_from_u64(seed as u64 + rows as u64), has_raw_bytes };
        let ids: ArrayRef = std::sync::Arc::new(Int64Array::from_iter_values(0..rows as i64));
        let declared = parse_columns(columns).unwrap();
        let sampled = declared.iter().map(|(name, column_type)| (name.as_str(), samples.column(column_type, rows)));
        let expected = RecordBatch::try_from_iter([("id", ids)].into_iter().chain(sampled)).unwrap();
        let file = File::create(format!("{root}/{seed}.parquet")).unwrap();
        let mut writer = ArrowWriter::try_new(file, expected.schema(), None).unwrap();
        writer.write(&expected).unwrap();
        writer.close().unwrap();

        let (source, copy) = (format!("source{seed}"), format!("copy{seed}"));
        database.run(&format!("create table {source} (id bigint, {columns}); create table {copy} like {source}")).await;
        database.load(&source, &format!("file://{root}/{seed}.parquet"), "").await;
        let directory = format!("file://{root}/{seed}/");
        database.run(&format!("export table {source} to '{directory}' with sync mode properties ({properties})")).await;
        database.load(&copy, &directory, clauses).await;

        let found = database.run(&format!("select * from {copy} order by id")).await;
        assert_eq!(found.num_rows(), rows, "seed {seed}, {properties}");
        for ((found, expected), field) in found.columns().iter().zip(expected.columns()).zip(found.schema().fields()) {
            if let Some(row) = (0..rows).find(|&row| *found.slice(row, 1) != *expected.slice(row, 1)) {
                let (name, found, expected) = (field.name(), text_at(found, row), text_at(expected, row));
                panic!("seed {seed}, {properties}: row {row} of {name} is {found:?}, and was {expected:?}");
            }
        }
    }
    database.engine.shutdown().await;
}

async fn check_columnar_identity(format: &str, codecs: [&str; 5]) {
    let limits = ["1GB", "64KB"].iter().flat_map(|size| codecs.map(|codec| (codec, size)));
    let properties: Vec<_> = limits
        .map(|(codec, size)| format!("'format' = '{format}', 'compression' = '{codec}', 'max_file_size' = '{size}'"))
        .collect();
    let variants: Vec<_> = properties.iter().map(|properties| (properties.as_str(), "")).collect();
    check_identity(EVERY_TYPE, &variants, &[600, 1, 130], true).await;
    check_identity("big bigint, flag boolean, name string", &variants[..2], &[40_000], true).await;
}

#[tokio::test]
async fn orc_loads_back() {
    check_columnar_identity("orc", ["zlib", "zstd", "snappy", "lz4", "none"]).await;
}

#[tokio::test]
async fn parquet_loads_back() {
    check_columnar_identity("parquet", ["gzip", "zstd", "snappy", "lz4", "none"]).await;
}

#[tokio::test]
async fn enclosed_csv_loads_back() {
    let quoted = r#"(enclose = '"')"#;
    let variants = [
        (r#"'enclose' = '"'"#, quoted),
        (r#"'enclose' = '"', 'compression' = 'gzip', 'max_file_size' = '16KB'"#, quoted),
        (r#"'enclose' = '"', 'compression' = 'zstd', 'with_bom' = 'true'"#, quoted),
        (r#"'enclose' = '"', 'compression' = 'lz4'"#, quoted),
        (r#"'enclose' = '"', 'compression' = 'bzip2'"#, quoted),
        (r#"'enclose' = '"', 'compression' = 'deflate'"#, quoted),
        (r#"'enclose' = '"', 'escape' = '\\'"#, r#"(enclose = '"' escape = '\\')"#),
        (r#"'enclose' = "'", 'null_marker' = ''"#, r#"(enclose = "'" null_marker = '')"#),
        (
            r#"'enclose' = '"', 'format' = 'csv_with_names_and_types', 'column_separator' = ',',
            'max_file_size' = '32KB'"#,
            r#"columns terminated by ',' format as csv_with_names_and_types (enclose = '"')"#,
        ),
        (
            r#"'enclose' = '"', 'column_separator' = '||', 'line_delimiter' = '\r\n'"#,
            r#"columns terminated by '||' rows terminated by '\r\n' (enclose = '"')"#,
        ),
        (r#"'enclose' = '"', 'parallelism' = '4'"#, quoted),
        (r#"'enclose' = '"', 'partition_by' = 'flag, code'"#, quoted),
    ];
    check_identity(EVERY_TYPE, &variants, &[600, 1, 130], false).await;
}

#[tokio::test]
async fn bare_csv_loads_back() {
    let separators = r"'column_separator' = '\\x01', 'line_delimiter' = '\\x02', 'null_marker' = '<none>'";
    let clauses = r"columns terminated by '\\x01' rows terminated by '\\x02' (null_marker = '<none>')";
    check_identity(EVERY_TYPE, &[(separators, clauses); 4], &[300, 1], false).await;
    check_identity("big bigint, day date", &[("'format' = 'csv'", "")], &[40_000], false).await;
}

//! The input is a file. That of a text format begins with a line of `option=value` pairs, separated by `&`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use futures::{StreamExt, TryStreamExt};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterVersion};
use serde_json::value::RawValue;
use tokio::runtime::{Builder, Runtime};

use super::testing::{read_rows, request, rule};
use super::{Format, inspect, orc, read};
use crate::json_path::{JsonPath, JsonQuery};

/// A few bytes may rightly stand for any number of equal rows.
const MAX_BATCHES: usize = 4;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

type Settings<'a> = Vec<(&'a str, &'a str)>;

fn options_and_file(input: &[u8]) -> Option<(Settings<'_>, &[u8])> {
    let (options, file) = input.split_at(input.iter().position(|&byte| byte == b'\n')?);
    Some((str::from_utf8(options).ok()?.split('&').filter_map(|pair| pair.split_once('=')).collect(), &file[1..]))
}

/// The rows depend neither on the size of the chunks nor on where the file is split.
async fn read_text(settings: &[(&str, &str)], file: &[u8]) {
    let Ok(format) = rule(settings).and_then(|rule| rule.for_file("data")) else { return };
    let mut request = request(file, format, &["a", "b"]).await;
    let Ok(layout) = inspect(&request.file, &request.format).await else { return };
    if let Some(fields) = layout.fields {
        request.field_count = fields.len();
        request.wanted.truncate(fields.len());
    }
    let whole = read_rows(&request, &[], 1 << 20).await.ok();
    assert_eq!(read_rows(&request, &[], 1 + file.len() % 13).await.ok(), whole);
    assert_eq!(read_rows(&request, &[file.len() as u64 / 2], 64).await.ok(), whole);
}

#[test]
fn csv() {
    let seeds: [&[u8]; 7] = [
        b"\n1\tone\n2\t\\N\n3\n\n4\tfour\tmore\n\xff\tbad",
        b"columns=,&enclose=\"&trim_space=true\n\xef\xbb\xbf1, \"a,\"\"b\"\r\n\"2\",\"line\nbreak\"\r\n",
        b"columns=|~|&rows=\\x1e\\x1f&escape=\\&null_marker=-\n1|~|a\\|~|b\x1e\x1f-|~|\x1e\x1f",
        b"columns=;&skip_header=1&match_header=true&allow_trailing_separator=true\ntitle\nb;a\n1;2;\n",
        b"format=csv_with_names_and_types&empty_as_null=true&trim_double_quotes=true\na\tb\nint\ttext\n\"1\"\t\n",
        b"encoding=gbk&columns=,\n1,\xd6\xd0\xce\xc4\n2,a text that is longer than one vector of sixty-four bytes, and more\n",
        b"encoding=utf-16le&enclose='&escape=\\\n\xff\xfe1\0\t\0'\0a\0'\0\n\0",
    ];
    let runtime = runtime();
    wharf_fuzzer::run(seeds.map(Vec::from).into(), 2000, |input| {
        options_and_file(input).inspect(|(settings, file)| runtime.block_on(read_text(settings, file)));
    });
}

#[test]
fn json() {
    let seeds = [
        "\n{\"a\":1,\"b\":\"x\"}\n{\"a\":-2.5e3,\"B\":\"\\u00e9\\n\"}\n{\"b\":{\"c\":[true,null]},\"z\":0}\n{\"a\":\n[]",
        "strip_outer_array=true\n[{\"a\":1},{\"a\":\"a text that is longer than twelve\",\"b\":null} , 3]",
        "jsonpaths=[\"$.a.b[1]\",\"$['x y'].\\\"k\\\"\"]\n{\"a\":{\"b\":[1,2]},\"x y\":{\"k\":3}}",
        "json_root=$.rows&strip_outer_array=true\n{\"rows\":[{\"a\":1},{\"b\":2}],\"n\":2}{\"rows\":1}",
        "path=$.people[*].tags[0:2].name\n{\"people\":[{\"tags\":[{\"name\":\"x\"},1]},[]]}",
    ];
    let runtime = runtime();
    wharf_fuzzer::run(seeds.map(Vec::from).into(), 2000, |input| {
        let Some((mut settings, file)) = options_and_file(input) else { return };
        if let (Some((_, path)), Ok(document)) = (settings.first(), serde_json::from_slice::<&RawValue>(file)) {
            let found = path.parse::<JsonQuery>().ok().and_then(|query| query.find(document));
            if let Ok(plain) = path.parse::<JsonPath>() {
                assert_eq!(plain.find(document).map(RawValue::get), found.as_deref().map(RawValue::get));
            }
        }
        settings.push(("format", "json"));
        runtime.block_on(read_text(&settings, file));
    });
}

/// Columns are built without Arrow's checks, so each must pass them.
async fn read_typed(format: Format, file: &[u8]) {
    let mut request = request(file, format, &[]).await;
    let Some(fields) = inspect(&request.file, &request.format).await.ok().and_then(|layout| layout.fields) else {
        return;
    };
    request.field_count = fields.len();
    for position in 0..fields.len().min(32) {
        request.wanted = vec![super::WantedField { name: String::new(), position, as_json: false }];
        let mut batches = read(request.clone()).take(MAX_BATCHES);
        while let Ok(Some(batch)) = batches.try_next().await {
            batch.columns[0].to_data().validate_full().unwrap();
            assert_eq!(batch.columns[0].len(), batch.lines.len());
        }
    }
}

#[test]
fn orc() {
    let runtime = runtime();
    wharf_fuzzer::run(orc::small_files(), 1500, |input| runtime.block_on(read_typed(Format::Orc, input)));
}

fn parquet_file(column: &ArrayRef, properties: WriterProperties) -> Vec<u8> {
    let (batch, mut file) = (RecordBatch::try_from_iter([("a", Arc::clone(column))]).unwrap(), Vec::new());
    let options = parquet::arrow::arrow_writer::ArrowWriterOptions::new().with_properties(properties);
    let mut writer =
        ArrowWriter::try_new_with_options(&mut file, batch.schema(), options.with_skip_arrow_metadata(true)).unwrap();
    writer.write(&batch).and_then(|()| writer.close()).unwrap();
    file
}

#[test]
fn parquet() {
    let base = || WriterProperties::builder().set_data_page_row_count_limit(30).set_write_batch_size(10);
    let mut seeds = Vec::new();
    for column in orc::small_rows().columns() {
        let plain = || base().set_dictionary_enabled(false);
        let mut variants = vec![
            base(),
            plain(),
            base().set_compression(Compression::SNAPPY),
            plain().set_writer_version(WriterVersion::PARQUET_2_0),
        ];
        variants.extend(column.data_type().is_floating().then(|| plain().set_encoding(Encoding::BYTE_STREAM_SPLIT)));
        seeds.extend(variants.into_iter().map(|properties| parquet_file(column, properties.build())));
    }
    let runtime = runtime();
    wharf_fuzzer::run(seeds, 3000, |input| runtime.block_on(read_typed(Format::Parquet, input)));
}

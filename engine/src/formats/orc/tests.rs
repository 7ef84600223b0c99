use std::ops::Range;

use arrow::array::{
    Array, BinaryArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray, new_null_array,
};
use arrow::compute::{cast, concat, nullif};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use orc_rust::proto::stream::Kind::{Data, Length, Secondary};
use orc_rust::proto::r#type::Kind;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::handmade::Node;
use super::*;
use crate::formats::testing::stored;
use crate::formats::{Format, WantedField};

const CODECS: [Option<CompressionType>; 5] = [
    None,
    Some(CompressionType::Zlib),
    Some(CompressionType::Snappy),
    Some(CompressionType::Lz4),
    Some(CompressionType::Zstd),
];

/// Goes around the guard in the parent module, which would turn a panic into an error.
async fn read_part(content: &[u8], range: Range<u64>, positions: Option<&[usize]>) -> Result<Vec<SourceBatch>> {
    let file = stored(content).await;
    let fields = inspect(&file).await?.fields.unwrap();
    let positions = positions.map_or_else(|| (0..fields.len()).collect(), <[usize]>::to_vec);
    let want = |position: usize| WantedField { name: fields[position].name().clone(), position, as_json: false };
    let wanted = positions.into_iter().map(want).collect();
    let request = ReadRequest { file, format: Format::Orc, range, field_count: fields.len(), wanted };
    let batches: Vec<SourceBatch> = read(request).try_collect().await?;
    for batch in &batches {
        for column in &batch.columns {
            column.to_data().validate_full().unwrap();
            assert_eq!(column.len(), batch.lines.len());
        }
    }
    Ok(batches)
}

async fn read_all(content: &[u8]) -> Result<Vec<SourceBatch>> {
    read_part(content, 0..u64::MAX, None).await
}

fn joined(batches: &[SourceBatch], column: usize, data_type: &DataType) -> ArrayRef {
    let parts: Vec<_> = batches.iter().map(|batch| batch.columns[column].as_ref()).collect();
    cast(&concat(&parts).unwrap(), data_type).unwrap()
}

fn shown(array: &ArrayRef) -> String {
    let formatter = ArrayFormatter::try_new(array, &FormatOptions::new().with_null("NULL")).unwrap();
    (0..array.len()).map(|row| formatter.value(row).to_string()).collect::<Vec<_>>().join(" | ")
}

fn file_of(column: Node, rows: u64) -> Vec<u8> {
    Node::new(Kind::Struct).child("x", column).into_file(rows)
}

async fn refusal(content: &[u8]) -> String {
    read_all(content).await.unwrap_err().to_string()
}

/// Stretches of repeats, steps, noise and noise with outliers, so that the writer uses every kind of run.
fn integers(rng: &mut StdRng, bits: u32, rows: usize) -> Int64Array {
    let mut values = Vec::new();
    while values.len() < rows {
        let (kind, start) = (rng.random_range(0..4), rng.random::<i64>() >> (65 - bits));
        for step in 0..rng.random_range(1..=rows.min(700) as i64) {
            let wide = rng.random::<i64>() >> (64 - bits);
            values.push(match kind {
                0 => start,
                1 => start + step % (1 << (bits.min(12) - 2)),
                2 if rng.random_bool(0.97) => wide & 15,
                _ => wide,
            });
        }
    }
    Int64Array::from(values).slice(0, rows)
}

/// Every type that orc-rust writes. Its writer fails on some runs that span more than 24 bits.
fn random_rows(rng: &mut StdRng, rows: usize) -> RecordBatch {
    use DataType::*;
    let types = [(Boolean, 2), (Int8, 8), (Int16, 16), (Int32, 24), (Int64, 24), (Date32, 22), (Float32, 24)];
    let mut columns: Vec<ArrayRef> =
        types.iter().map(|(data_type, bits)| cast(&integers(rng, *bits, rows), data_type).unwrap()).collect();
    let text =
        |_| (0..rng.random_range(0..16)).map(|_| ['a', 'b', 'c', 'é'][rng.random_range(0..4)]).collect::<String>();
    let text = StringArray::from_iter_values((0..rows).map(text));
    columns.extend([
        Arc::new(Float64Array::from_iter_values((0..rows).map(|_| rng.random()))) as ArrayRef,
        Arc::new(TimestampMicrosecondArray::from_iter_values(
            (0..rows).map(|_| rng.random_range(-1 << 32..1 << 32) * 1000),
        )),
        Arc::new(BinaryArray::from_iter_values(text.iter().flatten().map(|text| &text.as_bytes()[text.len() / 2..]))),
        Arc::new(text),
        new_null_array(&Int32, rows),
    ]);
    let with_nulls = |(position, column): (usize, &ArrayRef)| {
        let share = [0.0, 0.04, 0.7][rng.random_range(0..3)];
        let nulls: BooleanArray = (0..rows).map(|_| Some(rng.random_bool(share))).collect();
        (format!("c{position}"), nullif(column, &nulls).unwrap(), true)
    };
    RecordBatch::try_from_iter_with_nullable(columns.iter().enumerate().map(with_nulls)).unwrap()
}

fn written(rows: &RecordBatch, stripe_rows: usize, codec: Option<CompressionType>, block_bytes: usize) -> Vec<u8> {
    let mut file = Vec::new();
    let mut builder = ArrowWriterBuilder::new(&mut file, rows.schema());
    if let Some(codec) = codec {
        builder = builder.with_compression(codec).with_compression_block_size(block_bytes);
    }
    let mut writer = builder.try_build().unwrap();
    for start in (0..rows.num_rows()).step_by(stripe_rows) {
        writer.write(&rows.slice(start, stripe_rows.min(rows.num_rows() - start))).unwrap();
        writer.flush_stripe().unwrap();
    }
    writer.close().unwrap();
    file
}

#[tokio::test]
async fn files_from_another_writer_read_back() {
    for (seed, codec) in (0..10).zip(CODECS.into_iter().cycle()) {
        let (count, stripe_rows, block_bytes) =
            if seed < 5 { (9500, BATCH_ROWS + 803, 40_000) } else { (700, 333, 61) };
        let rows = random_rows(&mut StdRng::seed_from_u64(seed), count);
        let batches = read_all(&written(&rows, stripe_rows, codec, block_bytes)).await.unwrap();
        for (position, expected) in rows.columns().iter().enumerate() {
            let data_type = expected.data_type();
            assert!(joined(&batches, position, data_type) == expected.clone(), "seed {seed}, {data_type}");
        }
    }
}

#[tokio::test]
async fn ranges_share_out_the_stripes_and_keep_row_numbers() {
    let rows = random_rows(&mut StdRng::seed_from_u64(0), 100);
    let file = written(&rows, 30, Some(CompressionType::Zlib), 1000);
    let Splits::At(starts) = inspect(&stored(&file).await).await.unwrap().splits else { panic!("no stripes") };
    assert_eq!(starts.len(), 4);
    let mut batches = Vec::new();
    for range in [0..starts[1], starts[1]..starts[1] + 1, starts[1] + 1..starts[2], starts[2]..file.len() as u64] {
        batches.extend(read_part(&file, range, Some(&[10, 3])).await.unwrap());
    }
    assert_eq!(&joined(&batches, 0, &DataType::Utf8), rows.column(10));
    assert_eq!(&joined(&batches, 1, &DataType::Int32), rows.column(3));
    assert!(batches.iter().flat_map(|batch| batch.lines.values().to_vec()).eq(1..=100));
    assert_eq!(batches[0].bytes_read, starts[1] - starts[0]);
    let without_columns = read_part(&file, 0..u64::MAX, Some(&[])).await.unwrap();
    assert_eq!(without_columns.iter().map(|batch| batch.lines.len()).sum::<usize>(), 100);
}

fn file_of_other_types() -> Vec<u8> {
    let numbers = |values: &[i128]| Node::new(Kind::Int).signed(Data, values);
    let list = Node::new(Kind::List).present(0b1010_0000).unsigned(Length, &[3, 0]);
    let map = Node::new(Kind::Map).unsigned(Length, &[1, 0, 2]).child("", Node::dictionary(&[b"k", b"l"], &[1, 0, 1]));
    let record = Node::new(Kind::Struct).present(0b0110_0000).child("n", numbers(&[7]).present(0b0100_0000));
    let times =
        |kind| Node::new(kind).signed(Data, &[0, -1_420_070_401, 1]).unsigned(Secondary, &[0, 5 << 3 | 7, 1999 << 3]);
    Node::new(Kind::Struct)
        .child("keyed", Node::dictionary(&[b"", b"longer than a view"], &[1, 0]).present(0b1010_0000))
        .child("decimal", Node::decimals(38, 2, &[15, -1005, 10i128.pow(38) - 1], &[1, 3, 2]))
        .child("list", list.child("", numbers(&[1, -2]).present(0b1010_0000)))
        .child("map", map.child("", Node::text(&[b"a", b"b", b"c"])))
        .child("struct", record.child("s", Node::dictionary(&[], &[]).present(0)))
        .child("date", Node::new(Kind::Date).signed(Data, &[-719_164, 0, 2_932_896]))
        .child("local", times(Kind::Timestamp))
        .child("instant", times(Kind::TimestampInstant))
        .into_file(3)
}

#[tokio::test]
async fn dictionaries_decimals_nested_types_and_java_times_are_read() {
    let columns = read_all(&file_of_other_types()).await.unwrap().remove(0).columns;
    assert_eq!(columns[0].data_type(), &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8View.into()));
    let expected = [
        "longer than a view | NULL | ",
        "1.50 | -1.01 | 999999999999999999999999999999999999.99",
        "[1, NULL, -2] | NULL | []",
        "{l: a} | {} | {k: b, l: c}",
        "NULL | {n: NULL, s: NULL} | {n: 7, s: NULL}",
        "0001-01-01 | 1970-01-01 | 9999-12-31",
        "2015-01-01T00:00:00 | 1969-12-31T23:59:58.500 | 2015-01-01T00:00:01.000001",
        "2015-01-01T00:00:00Z | 1969-12-31T23:59:58.500Z | 2015-01-01T00:00:01.000001Z",
    ];
    assert_eq!(columns.iter().map(shown).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn invalid_text_costs_only_its_row() {
    // The halves of one character are valid when they lie end to end.
    let halves: [&[u8]; 3] = [b"\xc3", b"\xa9", b"ok"];
    let in_list = Node::new(Kind::List).unsigned(Length, &[1, 1, 1]).child("", Node::text(&halves));
    for (column, kept) in
        [(Node::text(&halves), "ok"), (Node::dictionary(&halves, &[0, 1, 2]), "ok"), (in_list, "[ok]")]
    {
        let batch = read_all(&file_of(column, 3)).await.unwrap().remove(0);
        assert_eq!(shown(&batch.columns[0]), kept);
        assert_eq!(batch.lines, UInt64Array::from(vec![3]));
        let lost: Vec<_> = batch.malformed.iter().map(|row| (row.line, &row.raw[..])).collect();
        assert_eq!(lost, [(1, halves[0]), (2, halves[1])]);
        assert!(batch.malformed[0].fault.to_string().starts_with("Invalid UTF-8 in field x"));
    }
}

#[tokio::test]
async fn a_union_matters_only_if_it_is_wanted() {
    let union = Node::new(Kind::Union).child("", Node::new(Kind::Int));
    let file = Node::new(Kind::Struct).child("u", union).child("t", Node::text(&[b"a"])).into_file(1);
    assert!(refusal(&file).await.starts_with("column u: ORC unions"));
    assert_eq!(shown(&read_part(&file, 0..9, Some(&[1])).await.unwrap()[0].columns[0]), "a");
}

#[tokio::test]
async fn false_claims_are_refused_with_their_cause() {
    let list = |length| Node::new(Kind::List).unsigned(Length, &[length]).child("", Node::new(Kind::Long));
    let deep = (0..80).fold(Node::new(Kind::Int), |inner, _| Node::new(Kind::List).child("", inner));
    let cases = [
        (b"id,name\n1,a\n".to_vec(), "not an ORC file"),
        (Vec::new(), "not an ORC file"),
        (file_of_other_types()[..60].to_vec(), "cut short"),
        (file_of(Node::text(&[b"a"]), 1 << 60), "ends before its last value"),
        (file_of(Node::new(Kind::String).unsigned(Length, &[1 << 30]), 1), "ends before its last value"),
        (file_of(Node::new(Kind::String).unsigned(Length, &[1 << 40]), 1), "2 GB or more"),
        (file_of(list(1 << 26), 1), "ends before its last value"),
        (file_of(list(u64::MAX.into()), 1), "elements"),
        (file_of(Node::dictionary(&[b"a"], &[1]), 1), "beyond its dictionary"),
        (file_of(Node::dictionary(&[b"a"], &[1 << 32]), 1), "beyond its dictionary"),
        (file_of(Node::decimals(3, 0, &[1000], &[0]), 1), "does not fit its type"),
        (file_of(Node::new(Kind::Short).signed(Data, &[1 << 15]), 1), "does not fit its type"),
        (file_of(Node::new(Kind::Int).signed(Data, &[-1 << 32]), 1), "does not fit its type"),
        (file_of(deep, 1), "nested at most"),
        (Node::new(Kind::Int).into_file(1), "not rows of named columns"),
    ];
    for (file, cause) in cases {
        let message = refusal(&file).await;
        assert!(message.contains(cause), "{message}, not {cause}");
    }
}

/// ORC has no checksums, so a changed byte may go unnoticed. The arrays must be sound even then.
#[tokio::test]
async fn damage_never_panics() {
    let rng = &mut StdRng::seed_from_u64(0);
    let rows = random_rows(rng, 24);
    for file in CODECS.map(|codec| written(&rows, 12, codec, 200)).into_iter().chain([file_of_other_types()]) {
        for length in (0..file.len()).rev().step_by(11) {
            assert!(read_all(&file[..length]).await.is_err(), "cut to {length} bytes");
        }
        let mut refused = 0;
        for _ in 0..400 {
            let mut changed = file.clone();
            changed[rng.random_range(0..file.len())] = [0, 0x7f, 0xff, rng.random()][rng.random_range(0..4)];
            refused += usize::from(read_all(&changed).await.is_err());
        }
        assert!(refused > 40, "{refused}");
    }
}

#[test]
fn lzo_blocks_decompress() {
    // Five literals, a near match with a trailing literal, a long match, four literals and the end.
    let block = b"\x16abcde\x51\x00X\x20\x02\x00\x00\x01wxyz\x11\x00\x00";
    let expected = format!("abcdeabc{}wxyz", "X".repeat(36));
    let mut out = [0; 64];
    assert_eq!(lzo::decompress(block, &mut out).map(|length| &out[..length]), Some(expected.as_bytes()));
    assert_eq!(lzo::decompress(block, &mut out[..expected.len() - 1]), None);
    for at in 0..block.len() {
        assert_eq!(lzo::decompress(&block[..at], &mut out), None);
    }
}

pub(in crate::formats) fn small_rows() -> RecordBatch {
    random_rows(&mut StdRng::seed_from_u64(1), 70)
}

/// Seeds for fuzzing.
pub(in crate::formats) fn small_files() -> Vec<Vec<u8>> {
    let rows = small_rows();
    let alone = (0..rows.num_columns()).map(|column| written(&rows.project(&[column]).unwrap(), 40, None, 1024));
    let compressed = [CompressionType::Zlib, CompressionType::Snappy, CompressionType::Zstd];
    let compressed = compressed.map(|codec| written(&rows.slice(0, 8), 8, Some(codec), 64));
    alone.chain(compressed).chain([file_of_other_types()]).collect()
}

use std::collections::HashMap;

use arrow::array::{Array, AsArray, DictionaryArray, Int32Array, Int64Array, StringViewArray, make_comparator};
use arrow::compute::{SortOptions, cast, concat, concat_batches};
use arrow::datatypes::{Field, Schema};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::basic::Encoding;
use parquet::file::metadata::PageIndexPolicy;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use wharf_catalog::ColumnType;

use super::*;
use crate::values::arrow_type;

/// The types whose pages are encoded here.
fn own_types() -> Vec<ColumnType> {
    use ColumnType::*;
    let mut types =
        vec![TinyInt, SmallInt, Int, BigInt, Date, ColumnType::DATETIME, String, Varbinary { max_bytes: 99 }];
    types.extend([1, 9, 10, 18].map(|precision| Decimal { precision, scale: 1 }));
    types
}

fn general_types() -> Vec<ColumnType> {
    use ColumnType::*;
    let record = Struct(vec![("a".into(), Int), ("b".into(), Array(Box::new(String))), ("c".into(), LargeInt)]);
    let mut types = vec![Boolean, LargeInt, Float, Double, Map(Box::new(String), Box::new(Date))];
    types.extend([19, 38].map(|precision| Decimal { precision, scale: 4 }));
    types.extend([Array(Box::new(record.clone())), record]);
    types
}

fn schema_of<'a>(types: impl IntoIterator<Item = &'a DataType>) -> SchemaRef {
    let field = |(data_type, id): (&DataType, u32)| {
        let metadata = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]);
        Field::new(format!("c{id}"), data_type.clone(), true).with_metadata(metadata)
    };
    Arc::new(Schema::new(types.into_iter().zip(1..).map(field).collect::<Vec<_>>()))
}

fn batch_of(columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(schema_of(columns.iter().map(|column| column.data_type())), columns).unwrap()
}

fn write(schema: SchemaRef, row_groups: &[Vec<RecordBatch>]) -> Bytes {
    let encoder = FileEncoder::new(schema).unwrap();
    let mut writer = encoder.start_file(Vec::new()).unwrap();
    for batches in row_groups {
        let row_group = encoder.encode_row_group(batches).unwrap();
        writer.append(row_group).unwrap();
    }
    writer.finish().unwrap().0.into()
}

fn open(file: &Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    ParquetRecordBatchReaderBuilder::try_new_with_options(file.clone(), options).unwrap().with_batch_size(5000)
}

fn rows_of(reader: ParquetRecordBatchReaderBuilder<Bytes>) -> RecordBatch {
    let schema = reader.schema().clone();
    concat_batches(&schema, &reader.build().unwrap().map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

/// Slices at odd offsets, one of them empty, with text as a dictionary in some.
fn cut_up(rng: &mut StdRng, rows: &RecordBatch) -> Vec<RecordBatch> {
    let mut cuts: Vec<_> = (0..3).map(|_| rng.random_range(0..=rows.num_rows())).collect();
    cuts.extend([0, cuts[0], rows.num_rows()]);
    cuts.sort_unstable();
    let keyed = |column: &ArrayRef| match column.data_type() {
        DataType::Utf8View => samples::as_dictionary(rng, column),
        _ => column.clone(),
    };
    let keyed = batch_of(rows.columns().iter().map(keyed).collect());
    cuts.windows(2).map(|cut| samples::pick(rng, &[rows, &keyed]).slice(cut[0], cut[1] - cut[0])).collect()
}

/// The bounds at `at` enclose `values`, and are among them unless they had to be cut.
fn assert_bounds(values: &dyn Array, bounds: [&ArrayRef; 2], at: usize, case: &str) {
    let present = || (0..values.len()).filter(|&row| values.is_valid(row));
    let bytes = cast(values, &DataType::BinaryView).ok().filter(|_| !values.data_type().is_primitive());
    let any_cut = bytes.is_some_and(|bytes| {
        bytes.as_binary_view().iter().flatten().any(|value| value.len() > statistics::MAX_BOUND_BYTES)
    });
    for (bound, descending) in bounds.into_iter().zip([false, true]) {
        assert_eq!(bound.is_valid(at), present().next().is_some(), "{case}");
        let compare = make_comparator(bound, values, SortOptions { descending, nulls_first: true }).unwrap();
        if let Some(nearest) = present().map(|row| compare(at, row)).max() {
            assert!(nearest.is_eq() || nearest.is_lt() && any_cut, "{case}");
        }
    }
}

fn assert_statistics(file: &Bytes, rows: &RecordBatch, column: usize, case: &str) {
    let (reader, schema) = (open(file), rows.schema());
    let metadata = reader.metadata();
    let (groups, index, offsets) =
        (metadata.row_groups(), metadata.column_index().unwrap(), metadata.offset_index().unwrap());
    let statistics =
        StatisticsConverter::try_new(schema.field(column).name(), &schema, reader.parquet_schema()).unwrap();
    let numbers: Vec<_> = (0..groups.len()).collect();
    let of_chunks = (
        statistics.row_group_row_counts(groups).unwrap().unwrap(),
        statistics.row_group_null_counts(groups).unwrap(),
        statistics.row_group_mins(groups).unwrap(),
        statistics.row_group_maxes(groups).unwrap(),
    );
    let of_pages = (
        statistics.data_page_row_counts(offsets, groups, &numbers).unwrap().unwrap(),
        statistics.data_page_null_counts(index, offsets, &numbers).unwrap(),
        statistics.data_page_mins(index, offsets, &numbers).unwrap(),
        statistics.data_page_maxes(index, offsets, &numbers).unwrap(),
    );
    for (counts, nulls, mins, maxes) in [of_chunks, of_pages] {
        let mut start = 0;
        for (at, &count) in counts.values().iter().enumerate() {
            let values = rows.column(column).slice(start, count as usize);
            assert_eq!(nulls.value(at), values.null_count() as u64, "{case}");
            assert_bounds(&values, [&mins, &maxes], at, case);
            start += values.len();
        }
        assert_eq!(start, rows.num_rows(), "{case}");
    }
}

fn assert_round_trip(seed: u64, types: &[ColumnType], group_rows: &[usize]) {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut group = |&rows| batch_of(types.iter().map(|kind| samples::column(rng, &arrow_type(kind), rows)).collect());
    let groups: Vec<_> = group_rows.iter().map(&mut group).collect();
    let rows = concat_batches(groups[0].schema_ref(), &groups).unwrap();
    let file = write(rows.schema(), &groups.iter().map(|group| cut_up(rng, group)).collect::<Vec<_>>());

    let whole = rows_of(open(&file));
    assert_eq!(whole.schema().fields(), rows.schema().fields());
    // A selection finds its pages by the offset index, and skips within them.
    let start = rng.random_range(0..rows.num_rows());
    let length = rng.random_range(1..=(rows.num_rows() - start).min(500));
    let selection = RowSelection::from_consecutive_ranges(std::iter::once(start..start + length), rows.num_rows());
    let selected = rows_of(open(&file).with_row_selection(selection));
    for (column, kind) in types.iter().enumerate() {
        let case = format!("seed {seed}, {kind}");
        assert!(whole.column(column) == rows.column(column), "{case}");
        assert!(*selected.column(column) == rows.column(column).slice(start, length), "{case}");
        if !arrow_type(kind).is_nested() {
            assert_statistics(&file, &rows, column, &case);
        }
    }
}

#[test]
fn every_type_reads_back_with_true_statistics() {
    let types = [general_types(), own_types()].concat();
    for seed in 0..24 {
        assert_round_trip(seed, &types, &[1, 0, 2 + seed as usize * 11, 257]);
    }
}

#[test]
fn chunks_of_several_pages_read_back_with_true_statistics() {
    for (seed, kind) in (0..36).zip(own_types().iter().cycle()) {
        let rows = [2 * PAGE_ROWS + 1, PAGE_ROWS + 700, PAGE_ROWS][seed as usize / 12];
        assert_round_trip(seed, std::slice::from_ref(kind), &[rows]);
    }
}

#[test]
fn deltas_of_every_width_read_back() {
    let rng = &mut StdRng::seed_from_u64(0);
    let column = |shift| -> ArrayRef {
        let sum = |total: &mut i64, _| {
            *total = total.wrapping_add(rng.random::<i64>() >> shift);
            Some(*total)
        };
        Arc::new(Int64Array::from_iter_values((0..300).scan(0, sum)))
    };
    let rows = batch_of((0..64).map(column).collect());
    let file = write(rows.schema(), &[vec![rows.clone()]]);
    assert!(rows_of(open(&file)).columns() == rows.columns());
}

#[test]
fn the_encoding_follows_the_values() {
    let numbers = |value: fn(i64) -> i64| Arc::new(Int64Array::from_iter_values((0..9000).map(value))) as ArrayRef;
    let text = |array: ArrayRef| cast(&array, &DataType::Utf8View).unwrap();
    let (unique, few) = (numbers(|row| row), numbers(|row| row * row % 7 * 1000));
    let rows = batch_of(vec![unique.clone(), few.clone(), text(unique), text(few)]);
    let reader = open(&write(rows.schema(), &[vec![rows]]));
    let expected = [
        Encoding::DELTA_BINARY_PACKED,
        Encoding::RLE_DICTIONARY,
        Encoding::DELTA_LENGTH_BYTE_ARRAY,
        Encoding::RLE_DICTIONARY,
    ];
    for (chunk, expected) in reader.metadata().row_group(0).columns().iter().zip(expected) {
        assert!(chunk.encodings().any(|encoding| encoding == expected), "{}", chunk.column_path());
    }
}

#[test]
fn each_batch_may_bring_its_own_dictionary() {
    let keyed = |entries: &[&str], keys: &[Option<i32>]| -> ArrayRef {
        let entries = Arc::new(StringViewArray::from_iter_values(entries));
        Arc::new(DictionaryArray::new(Int32Array::from(keys.repeat(20)), entries))
    };
    let long = "too long to be held inline";
    let parts =
        [keyed(&["a", long], &[Some(0), Some(1)]), keyed(&[], &[None]), keyed(&[long, "b"], &[Some(0), Some(1)])];
    let plain = parts.each_ref().map(|part| cast(part, &DataType::Utf8View).unwrap());
    let expected = concat(&plain.each_ref().map(AsRef::as_ref)).unwrap();
    let file = write(schema_of([&DataType::Utf8View]), &[parts.map(|part| batch_of(vec![part])).into()]);
    assert_eq!(rows_of(open(&file)).column(0), &expected);
}

#[test]
fn long_values_make_short_pages_and_short_bounds() {
    let values = (0..8).map(|row| format!("{row}").repeat(ColumnType::MAX_BYTES as usize / 2));
    let rows = batch_of(vec![Arc::new(StringViewArray::from_iter_values(values))]);
    let file = write(rows.schema(), &[vec![rows.clone()]]);
    assert!(rows_of(open(&file)).columns() == rows.columns());
    assert_statistics(&file, &rows, 0, "long values");
    let metadata = open(&file).metadata().clone();
    assert_eq!(metadata.offset_index().unwrap()[0][0].page_locations().len(), 8);
    let bounds = metadata.row_group(0).column(0).statistics().unwrap();
    assert_eq!(bounds.max_bytes_opt().unwrap().len(), statistics::MAX_BOUND_BYTES);
    assert!(!bounds.min_is_exact() && !bounds.max_is_exact());
}

#[test]
fn a_file_without_rows_keeps_its_field_ids() {
    let reader = open(&write(schema_of([&DataType::Int32, &DataType::Float64]), &[vec![]]));
    assert_eq!(reader.metadata().num_row_groups(), 0);
    let ids = reader.parquet_schema().root_schema().get_fields().iter().map(|field| field.get_basic_info().id());
    assert_eq!(ids.collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_batch_of_another_shape_is_refused() {
    let batch = batch_of(vec![Arc::new(Int32Array::from(vec![1]))]);
    let refusal = |types: &[DataType]| {
        let encoder = FileEncoder::new(schema_of(types)).unwrap();
        encoder.encode_row_group(std::slice::from_ref(&batch)).err().unwrap().to_string()
    };
    assert_eq!(refusal(&[DataType::Float64]), "column c1 is stored as Float64, not Int32");
    assert_eq!(refusal(&[DataType::Int32, DataType::Int32]), "a batch to be stored lacks column c2");
}

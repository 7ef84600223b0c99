use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat;
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{WriterProperties, WriterVersion};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::encode::FileEncoder;
use crate::encode::samples::{column, pick};
use crate::values::expanded;

fn types() -> Vec<DataType> {
    use DataType::*;
    let mut types = vec![Boolean, Int8, Int16, Int32, Int64, Date32, Float32, Float64, Utf8View, BinaryView];
    types.extend([5, 18, 25, 38].map(|precision| Decimal128(precision, 2)));
    types.push(Timestamp(TimeUnit::Microsecond, None));
    types
}

fn by_the_parquet_crate(rng: &mut StdRng, batch: &RecordBatch) -> Bytes {
    let data_type = batch.column(0).data_type();
    let mut properties = WriterProperties::builder()
        .set_compression(pick(
            rng,
            &[
                Compression::UNCOMPRESSED,
                Compression::SNAPPY,
                Compression::LZ4_RAW,
                Compression::ZSTD(Default::default()),
            ],
        ))
        .set_writer_version(pick(rng, &[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_dictionary_enabled(rng.random())
        .set_dictionary_page_size_limit(pick(rng, &[300, 1 << 20]))
        .set_write_batch_size(100)
        .set_data_page_row_count_limit(pick(rng, &[100, 20_000]))
        .set_encoding(Encoding::PLAIN);
    if rng.random() && data_type.is_integer() {
        properties = properties.set_encoding(Encoding::DELTA_BINARY_PACKED);
    } else if rng.random() && *data_type == DataType::Utf8View {
        properties = properties.set_encoding(Encoding::DELTA_LENGTH_BYTE_ARRAY);
    }
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap().into()
}

fn by_our_encoder(batch: &RecordBatch) -> Bytes {
    let encoder = FileEncoder::new(batch.schema()).unwrap();
    let mut writer = encoder.start_file(Vec::new()).unwrap();
    writer.append(encoder.encode_row_group(std::slice::from_ref(batch)).unwrap()).unwrap();
    writer.finish().unwrap().0.into()
}

/// None if a page is damaged.
fn decoded(layout: &Layout, mut pages: Bytes) -> Option<Vec<ArrayRef>> {
    let (mut dictionary, mut parts) = (None, Vec::new());
    while !pages.is_empty() {
        let mut page = Some(layout.page_length(&pages)?)
            .filter(|&length| length <= pages.len())
            .map(|length| pages.split_to(length))?;
        let one_row = |row: usize, page: &Bytes| layout.decode_row(page.clone(), dictionary.as_ref(), row);
        let alone = [0, 5, 99, 1203].map(|row| (row, one_row(row, &page)));
        match layout.decode(&mut page, dictionary.as_ref())? {
            Page::Dictionary(entries) => dictionary = Some(entries),
            Page::Rows(rows) => {
                // The arrays are built without Arrow's checks.
                rows.to_data().validate_full().unwrap();
                let rows = expanded(&rows).unwrap();
                for (row, alone) in alone {
                    let expected = (row < rows.len()).then(|| rows.slice(row, 1));
                    assert_eq!(alone.map(|alone| expanded(&alone).unwrap()), expected);
                }
                parts.push(rows);
            }
        }
    }
    Some(parts)
}

#[test]
fn pages_give_the_values_that_were_written_and_damage_never_panics() {
    for (seed, data_type) in (0..).zip(types().iter().cycle().take(450)) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = pick(rng, &[1, 7, 300, 1500]);
        let values = column(rng, data_type, rows);
        let is_nullable = values.null_count() > 0 || rng.random();
        let batch = RecordBatch::try_from_iter_with_nullable([("a", Arc::clone(&values), is_nullable)]).unwrap();
        let file = if seed % 4 == 0 { by_our_encoder(&batch) } else { by_the_parquet_crate(rng, &batch) };
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let chunk = footer.row_group(0).column(0);
        let (layout, (start, length)) = (Layout::of(chunk, data_type).unwrap(), chunk.byte_range());
        let pages = file.slice(start as usize..(start + length) as usize);
        let parts = decoded(&layout, pages.clone()).unwrap_or_else(|| panic!("seed {seed}, {data_type}"));
        assert_eq!(&concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>()).unwrap(), &values, "seed {seed}");
        for _ in 0..10 {
            let mut damaged = pages.to_vec();
            let reach = pick(rng, &[40, usize::MAX]).min(pages.len());
            damaged[rng.random_range(0..reach)] = rng.random();
            decoded(&layout, damaged.into());
        }
    }
}

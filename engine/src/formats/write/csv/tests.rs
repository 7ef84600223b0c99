use arrow::array::AsArray;
use futures::TryStreamExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::formats::testing::stored;
use crate::formats::{Format, ReadRequest, WantedField, read};
use crate::properties::Properties;

type Column = Vec<Option<String>>;

fn write(dialect: &Dialect, columns: &[Column]) -> Result<Vec<u8>> {
    let declared = vec![OutputColumn { name: "c".to_owned(), column_type: ColumnType::String }; columns.len()];
    let arrays = columns.iter().map(|column| ("c", Arc::new(StringViewArray::from(column.clone())) as ArrayRef));
    let encoder = Encoder::new(dialect.clone(), &declared)?;
    let block = encoder.encode(&[RecordBatch::try_from_iter(arrays)?])?;
    Ok(encoder.start_file().append(block).concat())
}

async fn read_back(dialect: &Dialect, text: &[u8], field_count: usize) -> Vec<Column> {
    let wanted = (0..field_count).map(|position| WantedField { name: "c".to_owned(), position, as_json: false });
    let (file, format) = (stored(text).await, Format::Csv(dialect.options.clone()));
    let mut batches =
        read(ReadRequest { range: 0..file.meta.size, file, format, field_count, wanted: wanted.collect() });
    let mut columns = vec![Column::new(); field_count];
    while let Some(batch) = batches.try_next().await.unwrap() {
        assert_eq!(batch.malformed, [], "{dialect:?}: {}", text.escape_ascii());
        for (column, values) in columns.iter_mut().zip(&batch.columns) {
            column.extend(values.as_string_view().iter().map(|value| value.map(str::to_owned)));
        }
    }
    columns
}

#[tokio::test]
async fn whatever_the_dialect_rows_read_back_or_are_refused() {
    let pieces = ["a", "b", "c", "x", "y", "z", "|", "\n", "\r", "\"", "\\", "\\N", "\u{feff}", "BZh91AY&SY"];
    let (mut written, mut refused) = (0, 0);
    for seed in 0..6000 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut choose = |name, choices: &[&'static str]| (name, *choices.choose(&mut random).unwrap());
        let mut properties = Properties::from_iter([
            choose("column_separator", &["|", "||", "|a|", "ab", "\r", ",", "a very long separator"]),
            choose("line_delimiter", &["\n", "\n", "\r\n", "|\n", "bc", "cc", "c|c", "\n\n"]),
            choose("null_marker", &["\\N", "\\N", "", "x"]),
            choose("enclose", &["", "", "\""]),
            choose("escape", &["", "", "", "\\"]),
        ]);
        let Ok(dialect) = Dialect::new(&mut properties) else { continue };
        let (width, rows) = (random.random_range(1..4), random.random_range(1..4));
        let mut value = |_| {
            let text = (0..random.random_range(0..3)).map(|_| *pieces.choose(&mut random).unwrap()).collect();
            random.random_bool(0.85).then_some(text)
        };
        let columns: Vec<Column> = (0..width).map(|_| (0..rows).map(&mut value).collect()).collect();
        match write(&dialect, &columns) {
            Ok(text) => {
                assert_eq!(read_back(&dialect, &text, width).await, columns, "seed {seed}, {dialect:?}");
                written += 1;
            }
            Err(error) => {
                let (message, is_bare) = (error.to_string(), dialect.options.enclose.is_none());
                assert!(
                    message.contains("null_marker") || (is_bare && message.contains("enclose")),
                    "seed {seed}: {error}"
                );
                refused += 1;
            }
        }
    }
    assert!(written > 1000 && refused > 500, "{written} written, {refused} refused");
}

#[test]
fn a_row_too_long_for_a_load_is_refused() {
    let dialect = Dialect::new(&mut Properties::default()).unwrap();
    let columns = vec![vec![Some("x".repeat(1 << 20))]; 16];
    assert!(write(&dialect, &columns[1..]).is_ok());
    assert!(write(&dialect, &columns).unwrap_err().to_string().contains("more than 16 MB"));
}

//! Results as rows of text, for whatever is not a MySQL client.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use wharf_engine::{Error, TextFormatter};

/// None is NULL.
pub(crate) type TextRow = Vec<Option<String>>;

/// `show_bytes` spells the values of binary columns.
pub(crate) fn text_rows(batch: &RecordBatch, show_bytes: fn(&[u8]) -> String) -> Result<Vec<TextRow>, Error> {
    let (mut rows, mut text) = (vec![TextRow::new(); batch.num_rows()], Vec::new());
    for values in batch.columns() {
        let (formatter, show) =
            (TextFormatter::new(values)?, if is_binary(values.data_type()) { show_bytes } else { as_text });
        for (index, row) in rows.iter_mut().enumerate() {
            text.clear();
            row.push(formatter.write(index, &mut text).then(|| show(&text)));
        }
    }
    Ok(rows)
}

pub(crate) fn as_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(crate) fn as_hex(bytes: &[u8]) -> String {
    format!("0x{}", hex::encode_upper(bytes))
}

pub(crate) fn is_binary(data_type: &DataType) -> bool {
    use DataType::{Binary, BinaryView, Dictionary, FixedSizeBinary, LargeBinary};
    match data_type {
        Dictionary(_, values) => is_binary(values),
        other => matches!(other, Binary | BinaryView | LargeBinary | FixedSizeBinary(_)),
    }
}

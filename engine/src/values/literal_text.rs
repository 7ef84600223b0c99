//! Writes an ARRAY, MAP or STRUCT as text that converts back to exactly the same value.
//!
//! It is what clients are sent, but for two kinds of element. A JSON document is in single quotes,
//! since in double quotes it would be read as a JSON string. Bytes are never replaced.

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use wharf_catalog::ColumnType;

use super::scalar_text::quote_from;
use super::text::{Style, TextFormatter, Writer, write_joined};
use crate::error::Result;

/// `values` have the Arrow type of `column_type`. NULL is written as `null`.
pub(crate) fn literal_writer<'a>(values: &'a ArrayRef, column_type: &ColumnType) -> Result<Writer<'a>> {
    let range = |offsets: &[i32], row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    let writer: Writer = match column_type {
        ColumnType::Array(element) => {
            let lists = values.as_list::<i32>();
            let element = literal_writer(lists.values(), element)?;
            Box::new(move |row, out| write_joined(b"[]", range(lists.offsets(), row), out, &element))
        }
        ColumnType::Map(key, value) => {
            let maps = values.as_map();
            let (key, value) = (literal_writer(maps.keys(), key)?, literal_writer(maps.values(), value)?);
            Box::new(move |row, out| {
                write_joined(b"{}", range(maps.offsets(), row), out, |entry, out| {
                    key(entry, out);
                    out.push(b':');
                    value(entry, out);
                });
            })
        }
        ColumnType::Struct(declared) => {
            let mut fields = Vec::new();
            for ((name, field_type), column) in declared.iter().zip(values.as_struct().columns()) {
                let mut label = name.clone().into_bytes();
                quote_from(0, &mut label);
                label.push(b':');
                fields.push((label, literal_writer(column, field_type)?));
            }
            Box::new(move |row, out| {
                write_joined(b"{}", 0..fields.len(), out, |field, out| {
                    out.extend_from_slice(&fields[field].0);
                    fields[field].1(row, out);
                });
            })
        }
        ColumnType::Json => verbatim(values.as_string_view().clone().to_binary_view(), b'\''),
        ColumnType::Varbinary { .. } => verbatim(values.as_binary_view().clone(), b'"'),
        _ => {
            let formatter = TextFormatter::styled(values, Style::Element)?;
            return Ok(Box::new(move |row, out| formatter.write_element(row, out)));
        }
    };
    Ok(Box::new(move |row, out| if values.is_valid(row) { writer(row, out) } else { out.extend_from_slice(b"null") }))
}

fn verbatim(values: BinaryViewArray, quote: u8) -> Writer<'static> {
    Box::new(move |row, out| {
        out.push(quote);
        for &byte in values.value(row) {
            match byte {
                b'\n' => out.extend_from_slice(br"\n"),
                b'\r' => out.extend_from_slice(br"\r"),
                b'\t' => out.extend_from_slice(br"\t"),
                _ if byte == quote || byte == b'\\' => out.extend_from_slice(&[b'\\', byte]),
                _ => out.push(byte),
            }
        }
        out.push(quote);
    })
}

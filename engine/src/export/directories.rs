//! `partition_by`: each row's `name=value/` directory, spelled as Hive does.

use std::io::Write;

use arrow::array::RecordBatch;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::files::NULL_SEGMENT;
use crate::formats::write::OutputColumn;
use crate::values::TextFormatter;

const MAX_DIRECTORIES: usize = 10_000;

/// A row, as the position of its batch and its position there.
pub(super) type RowIndex = (usize, usize);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Directories {
    /// Each column's position, and its `name=`.
    columns: Vec<(usize, Vec<u8>)>,
}

impl Directories {
    pub fn new(names: &[String], columns: &[OutputColumn]) -> Result<Self> {
        let mut chosen: Vec<(usize, Vec<u8>)> = Vec::new();
        for name in names {
            let position = columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase());
            let unknown = || Error::new(ErrorKind::UnknownColumn, format!("Unknown column '{name}' in partition_by"));
            let position = position.ok_or_else(unknown)?;
            let OutputColumn { name, column_type } = &columns[position];
            if column_type.is_nested() || chosen.iter().any(|(other, _)| *other == position) {
                return Err(Error::invalid(format!("partition_by takes each column once, and no nested one: {name}")));
            }
            let mut label = Vec::new();
            put_escaped(name.as_bytes(), &mut label);
            label.push(b'=');
            chosen.push((position, label));
        }
        Ok(Self { columns: chosen })
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    pub fn uses(&self, position: usize) -> bool {
        self.columns.iter().any(|(used, _)| *used == position)
    }

    /// Each directory, with a slash at its end, and its rows in their order.
    pub fn divide(&self, batches: &[RecordBatch]) -> Result<Vec<(String, Vec<RowIndex>)>> {
        let mut directories: HashMap<Vec<u8>, Vec<RowIndex>> = HashMap::default();
        let (mut path, mut value) = (Vec::new(), Vec::new());
        for (index, batch) in batches.iter().enumerate() {
            let formatters = self.columns.iter().map(|(position, _)| TextFormatter::new(batch.column(*position)));
            let formatters = formatters.collect::<Result<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                path.clear();
                for ((_, label), formatter) in self.columns.iter().zip(&formatters) {
                    path.extend_from_slice(label);
                    value.clear();
                    match formatter.write(row, &mut value) {
                        true => put_escaped(&value, &mut path),
                        false => path.extend_from_slice(NULL_SEGMENT.as_bytes()),
                    }
                    path.push(b'/');
                }
                match directories.get_mut(&path) {
                    Some(rows) => rows.push((index, row)),
                    None => _ = directories.insert(path.clone(), vec![(index, row)]),
                }
            }
            check_count(directories.len())?;
        }
        Ok(directories.into_iter().map(|(path, rows)| (String::from_utf8_lossy(&path).into_owned(), rows)).collect())
    }
}

pub(super) fn check_count(directories: usize) -> Result<()> {
    if directories > MAX_DIRECTORIES {
        return Err(Error::invalid(format!(
            "partition_by makes more than {MAX_DIRECTORIES} directories; choose columns with fewer values"
        )));
    }
    Ok(())
}

/// Whatever the text, it stays within one segment that is not hidden, has no wildcard and is not
/// the name for NULL.
fn put_escaped(text: &[u8], out: &mut Vec<u8>) {
    let is_utf8 = text.is_ascii() || str::from_utf8(text).is_ok();
    for (position, &byte) in text.iter().enumerate() {
        let is_plain = match byte {
            b'_' | b'.' => position > 0,
            b'-' | b' ' => true,
            // The control characters beyond ASCII begin with 0xC2, and need both bytes escaped.
            0xC2 => is_utf8 && text[position + 1] >= 0xA0,
            0x80..0xA0 => is_utf8 && text[position - 1] != 0xC2,
            0xA0.. => is_utf8,
            _ => byte.is_ascii_alphanumeric(),
        };
        if is_plain { out.push(byte) } else { write!(out, "%{byte:02X}").expect("a Vec accepts every write") }
    }
}

//! Keeps a function's result within bounds, since a few bytes of SQL can ask for terabytes.
//!
//! One value that is too long becomes NULL. A batch of values that is too large fails the statement.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use arrow::datatypes::DataType;
use datafusion::logical_expr::ColumnarValue;
use wharf_catalog::ColumnType;

use crate::error::{Error, ErrorKind, Result};

/// The bytes of a text, or the elements of an array. Text of this length fills the longest column.
pub(super) const MAX_LENGTH: usize = ColumnType::MAX_BYTES as usize;
pub(super) const MAX_BATCH_BYTES: usize = 256 << 20;
/// A view of text, or an index on its way into Arrow's `interleave`.
pub(super) const VALUE_BYTES: usize = 16;

/// The bytes that one call has produced for one batch.
#[derive(Default)]
pub(super) struct Budget(usize);

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MAX_BATCH_BYTES {
            let megabytes = MAX_BATCH_BYTES >> 20;
            let message = format!("the results for one batch of rows exceed {megabytes} MB; ask for shorter values");
            return Err(Error::new(ErrorKind::Exhausted, message));
        }
        Ok(())
    }
}

/// About how many bytes a copy of one value takes.
pub(super) fn weight(values: &dyn Array, row: usize) -> usize {
    let of_children = |children: &dyn Array, offsets: &[i32]| -> usize {
        (offsets[row]..offsets[row + 1]).map(|child| weight(children, child as usize)).sum()
    };
    VALUE_BYTES
        + match values.data_type() {
            DataType::Utf8View => values.as_string_view().value(row).len(),
            DataType::BinaryView => values.as_binary_view().value(row).len(),
            DataType::List(_) => of_children(values.as_list::<i32>().values(), values.as_list::<i32>().offsets()),
            DataType::Map(..) => of_children(values.as_map().entries(), values.as_map().offsets()),
            DataType::Struct(_) => values.as_struct().columns().iter().map(|field| weight(field, row)).sum(),
            _ => 0,
        }
}

/// A value for each row. Rows share the bytes of a constant text, but each gets a copy of a constant array.
pub(super) fn for_each_row(value: ColumnarValue, rows: usize) -> Result<ArrayRef> {
    if let ColumnarValue::Scalar(constant) = &value
        && constant.data_type().is_nested()
    {
        Budget::default().spend(weight(&constant.to_array()?, 0).saturating_mul(rows))?;
    }
    Ok(value.into_array(rows)?)
}

/// Text that refuses to grow past a limit.
pub(super) struct BoundedText {
    text: String,
    limit: usize,
    is_too_long: bool,
}

impl BoundedText {
    pub fn push(&mut self, part: &str) -> Option<()> {
        self.is_too_long |= self.text.len() + part.len() > self.limit;
        (!self.is_too_long).then(|| self.text.push_str(part))
    }

    /// A length that is refused costs nothing, since nothing is written.
    pub fn repeat(&mut self, part: &str, times: usize) -> Option<()> {
        part.len().checked_mul(times).filter(|length| *length <= self.limit)?;
        self.push(&part.repeat(times))
    }

    pub fn join<'a>(&mut self, parts: impl Iterator<Item = &'a str>, separator: &str) -> Option<()> {
        parts.enumerate().try_for_each(|(index, part)| {
            self.push(if index == 0 { "" } else { separator })?;
            self.push(part)
        })
    }
}

impl fmt::Write for BoundedText {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        self.push(part).ok_or(fmt::Error)
    }
}

/// The text that `write` builds for each row. It answers `None` for NULL.
pub(super) fn build_text(
    rows: usize,
    limit: usize,
    mut write: impl FnMut(usize, &mut BoundedText) -> Option<()>,
) -> Result<ArrayRef> {
    let (mut built, mut budget) = (StringViewBuilder::with_capacity(rows), Budget::default());
    let mut cell = BoundedText { text: String::new(), limit, is_too_long: false };
    for row in 0..rows {
        cell.text.clear();
        cell.is_too_long = false;
        let outcome = write(row, &mut cell);
        budget.spend(if cell.is_too_long { limit + 1 } else { cell.text.len() })?;
        built.append_option(outcome.map(|()| &cell.text));
    }
    Ok(Arc::new(built.finish()))
}

//! Judges the rows of one batch, and words the receipt's entry for each that is rejected or changed.

use std::slice;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Int8Type, UInt32Type, UInt64Type};
use wharf_catalog::{Action, Column, ColumnType};

use super::mapping::Mapping;
use super::receipt::{Detail, Place, Receipt, Subject, clip};
use crate::table::tombstones;
use crate::values::{Converted, out_of_bounds, text_at};

/// How much of a value a reason quotes.
const QUOTED_BYTES: usize = 100;

/// A column's values before and after conversion.
pub(super) struct Filled {
    pub source: ArrayRef,
    pub converted: Converted,
    /// The rows that an expression turned to NULL, and the values that it read.
    pub lost: Option<(BooleanBuffer, Vec<ArrayRef>)>,
}

/// What has become of the rows of one batch so far.
pub(super) struct Verdicts<'a> {
    pub mapping: &'a Mapping,
    pub input: &'a RecordBatch,
    /// The number of the first row, if the rows are not from a file.
    pub first_line: u64,
    pub receipt: &'a Receipt,
    pub alive: BooleanBuffer,
    pub rejected: usize,
}

impl Verdicts<'_> {
    /// Returns the rows that delete. No sign means an upsert, but a wrong one must not become one.
    pub fn check_sign(&mut self, column: &Column, filled: &Filled) -> BooleanBuffer {
        let Converted { values, nulled, truncated } = &filled.converted;
        let signs = values.as_primitive::<Int8Type>();
        let others = BooleanBuffer::collect_bool(signs.len(), |row| signs.value(row) as u8 > 1 && signs.is_valid(row));
        let wrong = nulled.iter().chain(truncated).fold(others, |wrong, more| &wrong | more);
        let reason = |value: &str| {
            format!("{} must be 0 to upsert or 1 to delete, not '{}'", column.name, clip(value, QUOTED_BYTES))
        };
        self.reject(Some(&wrong), column, filled, reason);
        tombstones(values)
    }

    /// `needs_no_value` gives the rows that may be NULL even if the column is NOT NULL.
    pub fn check(&mut self, column: &Column, filled: &Filled, needs_no_value: impl FnOnce() -> Option<BooleanBuffer>) {
        let Converted { values, nulled, .. } = &filled.converted;
        if let Some(valid) = values.logical_nulls().filter(|nulls| !column.nullable && nulls.null_count() > 0) {
            let nulls = !&needs_no_value().map_or_else(|| valid.inner().clone(), |exempt| valid.inner() | &exempt);
            let nulled = nulled.as_ref().map(|nulled| nulled & &nulls);
            let reason = format!("NULL value in non-nullable column '{}'", column.name);
            self.reject(nulled.as_ref(), column, filled, |value| format!("{reason}: {}", misfit(value, column)));
            self.reject(Some(&nulls), column, filled, |_| reason.clone());
        }
        self.reject(out_of_bounds(values, &column.column_type).as_ref(), column, filled, |value| {
            too_large(value, column)
        });
    }

    pub fn note_changes(&self, column: &Column, filled: &Filled) {
        let Converted { nulled, truncated, .. } = &filled.converted;
        if let Some(rows) = nulled {
            self.record(Action::Nulled, rows, column, slice::from_ref(&filled.source), |value| {
                format!("{}; loaded as NULL", misfit(value, column))
            });
        }
        if let Some((rows, inputs)) = &filled.lost {
            let reason = |value: &str| {
                format!("The expression for column '{}' gave NULL from '{}'", column.name, clip(value, QUOTED_BYTES))
            };
            self.record(Action::Nulled, rows, column, inputs, reason);
        }
        if let Some(rows) = truncated {
            let reason =
                |value: &str| format!("Value '{}' was cut to fit {}", clip(value, QUOTED_BYTES), column.column_type);
            self.record(Action::Truncated, rows, column, slice::from_ref(&filled.source), reason);
        }
    }

    pub fn reject(
        &mut self,
        rows: Option<&BooleanBuffer>,
        column: &Column,
        filled: &Filled,
        reason: impl Fn(&str) -> String,
    ) {
        let Some(rows) = rows else { return };
        self.rejected += self.record(Action::Rejected, rows, column, slice::from_ref(&filled.source), reason);
        self.alive = &self.alive & &!rows;
    }

    /// Records those of the rows that are still alive, and returns their number.
    fn record(
        &self,
        action: Action,
        rows: &BooleanBuffer,
        column: &Column,
        shown: &[ArrayRef],
        reason: impl Fn(&str) -> String,
    ) -> usize {
        let rows = rows & &self.alive;
        let count = rows.count_set_bits();
        let describe = |row| {
            let value = if let [only] = shown { text_at(only, row) } else { Some(row_text(shown, row)) };
            Detail { reason: reason(value.as_deref().unwrap_or("NULL")), value, raw_row: self.raw_row(row) }
        };
        let subject = Subject { table: self.mapping.target.name.clone(), column: Some(column.name.clone()), action };
        self.receipt.record(subject, count, rows.set_indices().map(|row| (self.place(row), row)), describe);
        count
    }

    fn place(&self, row: usize) -> Place {
        match &self.input.columns()[self.mapping.fields.len()..] {
            [splits, lines, _] => Place {
                split: splits.as_primitive::<UInt32Type>().value(row),
                line: lines.as_primitive::<UInt64Type>().value(row),
            },
            _ => Place { split: 0, line: self.first_line + row as u64 },
        }
    }

    fn raw_row(&self, row: usize) -> String {
        let (fields, origin) = self.input.columns().split_at(self.mapping.fields.len());
        origin.last().and_then(|text| text_at(text, row)).unwrap_or_else(|| row_text(fields, row))
    }
}

pub(super) fn row_text(columns: &[ArrayRef], row: usize) -> String {
    let values: Vec<_> =
        columns.iter().map(|values| text_at(values, row).unwrap_or_else(|| "NULL".to_owned())).collect();
    format!("[{}]", values.join(", "))
}

pub(super) fn misfit(value: &str, column: &Column) -> String {
    format!(
        "Value '{}' does not convert to {} for column '{}'",
        clip(value, QUOTED_BYTES),
        column.column_type,
        column.name
    )
}

fn too_large(value: &str, column: &Column) -> String {
    let (quoted, Column { name, column_type, .. }) = (clip(value, QUOTED_BYTES), column);
    match column_type.max_bytes() {
        Some(limit) if !matches!(column_type, ColumnType::Varbinary { .. }) => {
            format!("String '{quoted}'(length={}) is too long. The max length of '{name}' is {limit}", value.len())
        }
        _ => format!("Value '{quoted}' is out of range. The type of '{name}' is {column_type}"),
    }
}

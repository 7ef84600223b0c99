//! AUTO_INCREMENT: rows that give no value get the table's next numbers, and those that give one move it on.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use wharf_catalog::{Column, ColumnDefault, TableId};

use super::job::LiveJob;
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::table::WriteTarget;

#[derive(Clone)]
pub(super) struct Numbering {
    pub core: Arc<Core>,
    pub job: Arc<LiveJob>,
}

/// Numbers come from the catalog, so no worker can write such a table.
pub(super) fn is_numbered(target: &WriteTarget) -> bool {
    target.schema.columns.iter().any(Column::is_auto_increment)
}

impl Numbering {
    /// Only the `rows` that may load count.
    pub fn fill(&self, table: TableId, column: &Column, values: &ArrayRef, rows: &BooleanBuffer) -> Result<ArrayRef> {
        let Some(ColumnDefault::AutoIncrement { start }) = column.default else { return Ok(values.clone()) };
        let given = cast(values, &DataType::Int64)?;
        let given = || given.as_primitive::<Int64Type>().iter().zip(rows);
        let count = given().filter(|&(value, counts)| counts && value.is_none()).count();
        let greatest = given().filter_map(|(value, counts)| value.filter(|_| counts)).max();
        let least = greatest.map_or(start, |greatest| greatest.saturating_add(1).max(start));
        let mut numbers = self.take(table, count as i64, least)?;
        if count == 0 {
            return Ok(values.clone());
        }
        _ = self.job.first_number.set(numbers.start as u64);
        let numbered: Int64Array =
            given().map(|(value, counts)| value.or_else(|| counts.then(|| numbers.next())?)).collect();
        let narrowed = cast(&numbered, values.data_type())?;
        if narrowed.null_count() > numbered.null_count() {
            let Column { name, column_type, .. } = column;
            return Err(Error::invalid(format!(
                "AUTO_INCREMENT has run out: '{name}' is {column_type}; MODIFY it to BIGINT"
            )));
        }
        Ok(narrowed)
    }

    fn take(&self, table: TableId, count: i64, least: i64) -> Result<Range<i64>> {
        match self.job.transaction() {
            Ok(_) => Ok(self.core.blocking(|| self.core.catalog.take_numbers(table, count, least))?),
            // A dry run uses none up.
            Err(_) => Ok(least..least.saturating_add(count)),
        }
    }
}

//! Lists of records as batches. A listing is declared as its columns, each with a way to fill it.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use chrono::{DateTime, NaiveDateTime};
use datafusion::datasource::MemTable;

use crate::error::Result;
use crate::sql::NamedTable;
use crate::zone::Zone;

pub(crate) enum Cell<T> {
    Text(fn(&T) -> Option<String>),
    Number(fn(&T) -> Option<i64>),
    Time(fn(&T) -> Option<NaiveDateTime>),
}

pub(crate) type Columns<T> = &'static [(&'static str, Cell<T>)];

pub(crate) type Heading = (&'static str, DataType);

pub(crate) const TEXT: DataType = DataType::Utf8View;
pub(crate) const NUMBER: DataType = DataType::Int64;
pub(crate) const TIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

pub(crate) fn labels<T>(columns: Columns<T>) -> Vec<String> {
    columns.iter().map(|(label, _)| (*label).to_owned()).collect()
}

pub(crate) fn headings<T>(columns: Columns<T>) -> Vec<Heading> {
    let heading = |(label, cell): &(&'static str, Cell<T>)| match cell {
        Cell::Text(_) => (*label, TEXT),
        Cell::Number(_) => (*label, NUMBER),
        Cell::Time(_) => (*label, TIME),
    };
    columns.iter().map(heading).collect()
}

pub(crate) fn schema<T>(columns: Columns<T>) -> SchemaRef {
    schema_under(&headings(columns))
}

pub(crate) fn schema_under(headings: &[Heading]) -> SchemaRef {
    let field = |(label, data_type): &Heading| Field::new(label.to_lowercase(), data_type.clone(), true);
    Arc::new(Schema::new(headings.iter().map(field).collect::<Vec<_>>()))
}

pub(crate) fn batch<T>(columns: Columns<T>, records: &[T]) -> Result<RecordBatch> {
    let column = |(_, cell): &(&str, Cell<T>)| -> ArrayRef {
        match cell {
            Cell::Text(text) => Arc::new(records.iter().map(text).collect::<StringViewArray>()),
            Cell::Number(number) => Arc::new(records.iter().map(number).collect::<Int64Array>()),
            Cell::Time(time) => {
                let microseconds = |record| time(record).map(|time| time.and_utc().timestamp_micros());
                Arc::new(records.iter().map(microseconds).collect::<TimestampMicrosecondArray>())
            }
        }
    };
    Ok(RecordBatch::try_new(schema(columns), columns.iter().map(column).collect())?)
}

pub(crate) fn in_memory<T>(columns: Columns<T>, records: &[T]) -> Result<NamedTable> {
    table_of(batch(columns, records)?, labels(columns))
}

/// Some of the columns under other labels, as a SHOW statement has them. `chosen` has each new label with its old one.
pub(crate) fn excerpt<T>(columns: Columns<T>, records: &[T], chosen: &[(&str, &str)]) -> Result<NamedTable> {
    let all = batch(columns, records)?;
    let positions = chosen.iter().map(|(_, old)| all.schema().index_of(&old.to_lowercase()));
    let positions = positions.collect::<Result<Vec<_>, _>>()?;
    table_of(all.project(&positions)?, chosen.iter().map(|(new, _)| (*new).to_owned()).collect())
}

pub(crate) fn table_of(rows: RecordBatch, labels: Vec<String>) -> Result<NamedTable> {
    let provider = Arc::new(MemTable::try_new(rows.schema(), vec![vec![rows]])?);
    Ok(NamedTable { provider, column_spellings: labels })
}

pub(crate) fn yes_or_no(is_so: bool) -> Option<String> {
    text(if is_so { "YES" } else { "NO" })
}

/// To the second.
pub(crate) fn wall_clock(milliseconds: i64, zone: &Zone) -> Option<NaiveDateTime> {
    DateTime::from_timestamp(milliseconds.div_euclid(1000), 0).map(|instant| zone.wall_clock(instant))
}

pub(crate) fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

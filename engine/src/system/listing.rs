//! Lists of records as batches. A listing is declared as its columns, each with a way to fill it.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use chrono::{DateTime, NaiveDateTime};

use crate::error::Result;
use crate::zone::Zone;

pub(crate) enum Cell<T> {
    Text(fn(&T) -> Option<String>),
    Number(fn(&T) -> Option<i64>),
    Time(fn(&T) -> Option<NaiveDateTime>),
}

pub(crate) type Columns<T> = &'static [(&'static str, Cell<T>)];

pub(crate) fn labels<T>(columns: Columns<T>) -> Vec<String> {
    columns.iter().map(|(label, _)| (*label).to_owned()).collect()
}

pub(crate) fn schema<T>(columns: Columns<T>) -> SchemaRef {
    let field = |(label, cell): &(&str, Cell<T>)| {
        let data_type = match cell {
            Cell::Text(_) => DataType::Utf8View,
            Cell::Number(_) => DataType::Int64,
            Cell::Time(_) => DataType::Timestamp(TimeUnit::Microsecond, None),
        };
        Field::new(label.to_lowercase(), data_type, true)
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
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

/// To the second.
pub(crate) fn wall_clock(milliseconds: i64, zone: &Zone) -> Option<NaiveDateTime> {
    DateTime::from_timestamp(milliseconds.div_euclid(1000), 0).map(|instant| zone.wall_clock(instant))
}

pub(crate) fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

//! Turns a query's result into ORC, Parquet or an Arrow stream, with writers that are not Wharf's own.

use std::error::Error;
use std::num::NonZero;
use std::sync::Arc;

use arrow::array::{BinaryArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use arrow::ipc::writer::StreamWriter;
use mysql_async::Column;
use mysql_async::consts::ColumnType;
use orc_rust::ArrowWriterBuilder;
use parquet::arrow::ArrowWriter;

use crate::client::Answer;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const BINARY_CHARACTER_SET: u16 = 63;

pub(crate) fn orc(answer: &Answer, stripe_rows: NonZero<usize>) -> Result<Vec<u8>> {
    let batch = typed(answer)?;
    if let Some(field) = batch.schema().fields().iter().find(|field| field.data_type().is_decimal()) {
        return Err(format!("the ORC writer has no decimals; cast the column '{}'", field.name()).into());
    }
    let mut file = Vec::new();
    let mut writer = ArrowWriterBuilder::new(&mut file, batch.schema()).try_build()?;
    for stripe in slices(&batch, stripe_rows) {
        writer.write(&stripe)?;
        writer.flush_stripe()?;
    }
    writer.close()?;
    Ok(file)
}

pub(crate) fn parquet(answer: &Answer, group_rows: NonZero<usize>) -> Result<Vec<u8>> {
    let batch = typed(answer)?;
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
    for group in slices(&batch, group_rows) {
        writer.write(&group)?;
        writer.flush()?;
    }
    Ok(writer.into_inner()?)
}

pub(crate) fn arrow(answer: &Answer, batch_rows: NonZero<usize>) -> Result<Vec<u8>> {
    let batch = typed(answer)?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    slices(&batch, batch_rows).try_for_each(|slice| writer.write(&slice))?;
    Ok(writer.into_inner()?)
}

fn slices(batch: &RecordBatch, rows: NonZero<usize>) -> impl Iterator<Item = RecordBatch> {
    let (total, rows) = (batch.num_rows(), rows.get());
    (0..total).step_by(rows).map(move |start| batch.slice(start, rows.min(total - start)))
}

fn typed(answer: &Answer) -> Result<RecordBatch> {
    let strict = CastOptions { safe: false, ..Default::default() };
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (index, column) in answer.columns.iter().enumerate() {
        let bytes: BinaryArray = answer.rows.iter().map(|row| row[index].as_deref()).collect();
        let data_type = type_of(column);
        let text_type = if data_type == DataType::Binary { DataType::Binary } else { DataType::Utf8 };
        arrays.push(cast_with_options(&cast_with_options(&bytes, &text_type, &strict)?, &data_type, &strict)?);
        fields.push(Field::new(column.name_str(), data_type, true));
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?)
}

fn type_of(column: &Column) -> DataType {
    match column.column_type() {
        ColumnType::MYSQL_TYPE_TINY if column.column_length() == 1 => DataType::Boolean,
        ColumnType::MYSQL_TYPE_TINY => DataType::Int8,
        ColumnType::MYSQL_TYPE_SHORT => DataType::Int16,
        ColumnType::MYSQL_TYPE_LONG => DataType::Int32,
        ColumnType::MYSQL_TYPE_LONGLONG => DataType::Int64,
        ColumnType::MYSQL_TYPE_FLOAT => DataType::Float32,
        ColumnType::MYSQL_TYPE_DOUBLE => DataType::Float64,
        ColumnType::MYSQL_TYPE_DATE => DataType::Date32,
        ColumnType::MYSQL_TYPE_DATETIME => DataType::Timestamp(TimeUnit::Microsecond, None),
        ColumnType::MYSQL_TYPE_NEWDECIMAL => {
            let scale = column.decimals() as i8;
            let sign_and_point = 1 + u8::from(scale > 0);
            match column.column_length() as u8 - sign_and_point {
                precision @ ..=38 => DataType::Decimal128(precision, scale),
                precision => DataType::Decimal256(precision, scale),
            }
        }
        ColumnType::MYSQL_TYPE_VAR_STRING if column.character_set() == BINARY_CHARACTER_SET => DataType::Binary,
        _ => DataType::Utf8,
    }
}

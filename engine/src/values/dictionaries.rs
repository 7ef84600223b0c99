//! Columns that may still be dictionaries.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Schema, SchemaRef};

use crate::error::Result;

/// A batch of `schema`, except that any column may be a dictionary of its declared type. Loads
/// carry a source's dictionaries through to the encoder, which saves hashing every value again.
pub(crate) fn loose_batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let pairs = || schema.fields().iter().zip(&columns);
    let schema = if pairs().all(|(field, column)| field.data_type() == column.data_type()) {
        schema.clone()
    } else {
        let fields = pairs().map(|(field, column)| field.as_ref().clone().with_data_type(column.data_type().clone()));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    };
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// The values that a dictionary stands for. Any other array comes back as it is.
pub(crate) fn expanded(values: &ArrayRef) -> Result<ArrayRef> {
    match values.data_type() {
        DataType::Dictionary(_, value_type) => match values.as_any_dictionary() {
            coded if coded.values().is_empty() => Ok(new_null_array(value_type, coded.len())),
            coded => Ok(take(coded.values(), coded.keys(), None)?),
        },
        _ => Ok(values.clone()),
    }
}

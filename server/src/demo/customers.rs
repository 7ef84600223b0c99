//! Writes the first rows of the TPC-DS `customer` table as an ORC file.

use std::fs::File;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use orc_rust::ArrowWriterBuilder;
use orc_rust::compression::CompressionType;
use tpcdsgen::config::{Session, SessionBuilder, Table};
use tpcdsgen_arrow::CustomerArrow;

use crate::error::{Error, Result};

/// The scale factors that TPC-DS defines.
const SCALE_FACTORS: [f64; 9] = [1.0, 10.0, 100.0, 300.0, 1_000.0, 3_000.0, 10_000.0, 30_000.0, 100_000.0];
const ROWS_PER_TASK: usize = 16_384;
/// Stripes load in parallel, so even a small file should have several.
const STRIPE_BYTES: usize = 4 << 20;

pub(super) async fn write_orc(path: &Path, rows: u64, progress: &ProgressBar) -> Result<()> {
    let generator = generator_for(rows)?;
    let schema = orc_schema();
    let mut writer = ArrowWriterBuilder::new(File::create(path)?, schema.clone())
        .with_compression(CompressionType::Zstd)
        .with_stripe_byte_size(STRIPE_BYTES)
        .try_build()
        .map_err(Error::demo)?;
    let mut tasks = stream::iter((1..=rows).step_by(ROWS_PER_TASK))
        .map(|first| {
            let last = rows.min(first + ROWS_PER_TASK as u64 - 1);
            let (generator, schema) = (generator.clone(), schema.clone());
            tokio::task::spawn_blocking(move || {
                let batches = CustomerArrow::new(generator).with_source_row_range(first, last);
                batches.map(|batch| convert(&batch?, &schema)).collect::<Result<Vec<_>, _>>()
            })
        })
        .buffered(std::thread::available_parallelism().map_or(1, NonZero::get));
    while let Some(batches) = tasks.next().await {
        for batch in batches.map_err(Error::demo)?.map_err(Error::demo)? {
            writer.write(&batch).map_err(Error::demo)?;
            progress.inc(batch.num_rows() as u64);
        }
    }
    writer.close().map_err(Error::demo)
}

/// The smallest scale factor that has so many customers.
fn generator_for(rows: u64) -> Result<Session> {
    for scale_factor in SCALE_FACTORS {
        let generator = SessionBuilder::new().with_scale_factor(scale_factor).build().map_err(Error::demo)?;
        if generator.get_scaling().get_row_count(Table::Customer) >= rows {
            return Ok(generator);
        }
    }
    Err(Error::demo(format!("TPC-DS has fewer than {rows} customers")))
}

/// Keys are as wide as the table's, and text is of the one kind that the ORC writer takes.
fn orc_schema() -> SchemaRef {
    let generated = CustomerArrow::schema_ref();
    let fields = generated.fields().iter().map(|field| {
        let data_type = match field.data_type() {
            DataType::Utf8View => DataType::Utf8,
            _ if field.name().ends_with("_sk") => DataType::Int64,
            other => other.clone(),
        };
        Field::new(field.name(), data_type, true)
    });
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

fn convert(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().zip(schema.fields()).map(|(column, field)| cast(column, field.data_type()));
    RecordBatch::try_new(schema.clone(), columns.collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::datatypes::Int64Type;
    use orc_rust::ArrowReaderBuilder;

    use super::*;

    #[tokio::test]
    async fn the_file_holds_each_customer_once_and_in_order() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let rows = ROWS_PER_TASK as i64 + 5;
        write_orc(file.path(), rows as u64, &ProgressBar::hidden()).await.unwrap();
        let batches = ArrowReaderBuilder::try_new(file.reopen().unwrap()).unwrap().build();
        let keys = batches.flat_map(|batch| batch.unwrap().column(0).as_primitive::<Int64Type>().values().to_vec());
        assert!(keys.eq(1..=rows));
    }

    #[test]
    fn the_largest_demo_can_be_generated() {
        assert!(generator_for(crate::demo::MAX_ROWS).is_ok());
    }
}

//! Columns of any type, encoded by the parquet crate.

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{FieldRef, Float32Type, Float64Type, Schema};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;

use super::EncodedChunk;
use crate::error::Result;

pub(super) struct GeneralEncoder {
    field: FieldRef,
    writers: ArrowRowGroupWriterFactory,
    /// Parquet's bounds leave NaN out, and queries order it above every number. So a chunk that
    /// holds one gets no bounds, or pruning would lose its row.
    writers_for_nan: Option<ArrowRowGroupWriterFactory>,
}

impl GeneralEncoder {
    pub fn new(field: FieldRef, properties: WriterPropertiesPtr) -> Result<Self> {
        // A factory makes writers for a whole file, so show it a file of this column alone.
        let schema = Arc::new(Schema::new([field.clone()]));
        let root = ArrowSchemaConverter::new()
            .with_coerce_types(properties.coerce_types())
            .convert(&schema)?
            .root_schema_ptr();
        let factory = |properties| -> Result<_> {
            let file = SerializedFileWriter::new(io::sink(), root.clone(), properties)?;
            Ok(ArrowRowGroupWriterFactory::new(&file, schema.clone()))
        };
        let without_bounds =
            || WriterProperties::clone(&properties).into_builder().set_statistics_enabled(EnabledStatistics::None);
        let writers_for_nan =
            field.data_type().is_floating().then(|| factory(Arc::new(without_bounds().build()))).transpose()?;
        Ok(Self { field, writers: factory(properties.clone())?, writers_for_nan })
    }

    /// One chunk for each leaf of the column's type.
    pub fn encode(&self, arrays: &[&ArrayRef]) -> Result<Vec<EncodedChunk>> {
        let for_nan = self.writers_for_nan.as_ref().filter(|_| arrays.iter().any(|array| holds_nan(array)));
        let mut writers = for_nan.unwrap_or(&self.writers).create_column_writers(0)?;
        for array in arrays {
            for (writer, leaf) in writers.iter_mut().zip(compute_leaves(&self.field, array)?) {
                writer.write(&leaf)?;
            }
        }
        writers.into_iter().map(|writer| Ok(EncodedChunk::General(writer.close()?))).collect()
    }
}

fn holds_nan(values: &ArrayRef) -> bool {
    values.as_primitive_opt::<Float32Type>().is_some_and(|values| values.values().iter().any(|value| value.is_nan()))
        || values
            .as_primitive_opt::<Float64Type>()
            .is_some_and(|values| values.values().iter().any(|value| value.is_nan()))
}

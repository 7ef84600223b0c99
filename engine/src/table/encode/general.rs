//! Columns of any type, encoded by the parquet crate.

use std::io;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Schema};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, compute_leaves};
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::SerializedFileWriter;

use super::EncodedChunk;
use crate::error::Result;

pub(super) struct GeneralEncoder {
    field: FieldRef,
    writers: ArrowRowGroupWriterFactory,
}

impl GeneralEncoder {
    pub fn new(field: FieldRef, properties: WriterPropertiesPtr) -> Result<Self> {
        // A factory makes writers for a whole file, so show it a file of this column alone.
        let schema = Arc::new(Schema::new([field.clone()]));
        let root = ArrowSchemaConverter::new().convert(&schema)?.root_schema_ptr();
        let file = SerializedFileWriter::new(io::sink(), root, properties)?;
        Ok(Self { field, writers: ArrowRowGroupWriterFactory::new(&file, schema) })
    }

    /// One chunk for each leaf of the column's type.
    pub fn encode(&self, arrays: &[&ArrayRef]) -> Result<Vec<EncodedChunk>> {
        let mut writers = self.writers.create_column_writers(0)?;
        for array in arrays {
            for (writer, leaf) in writers.iter_mut().zip(compute_leaves(&self.field, array)?) {
                writer.write(&leaf)?;
            }
        }
        writers.into_iter().map(|writer| Ok(EncodedChunk::General(writer.close()?))).collect()
    }
}

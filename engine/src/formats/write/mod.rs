//! Writers of CSV, ORC and Parquet, whose files load back as the values that were written.
//!
//! An [`Encoder`] turns batches into a [`Chunk`]: a block of rows, a stripe or a row group. That is
//! nearly all of the work, and any number of tasks may do it at once. An [`Assembler`] then strings
//! chunks together into one file. Neither does any I/O.

mod csv;
mod format;
mod orc;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wharf_catalog::ColumnType;

pub(crate) use self::format::OutputFormat;
use crate::encode::{EncodedRowGroup, FileEncoder, FileWriter};
use crate::error::{Error, Result};
use crate::values::{arrow_type, convert, out_of_bounds, text_at};
use crate::zone::Zone;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OutputColumn {
    pub name: String,
    pub column_type: ColumnType,
}

pub(crate) struct Encoder {
    /// With the types that the file has.
    columns: Vec<OutputColumn>,
    schema: SchemaRef,
    zone: Zone,
    kind: EncoderKind,
}

enum EncoderKind {
    Csv(Box<csv::Encoder>),
    Orc(orc::Encoder),
    Parquet(FileEncoder),
}

pub(crate) struct Chunk {
    pub rows: u64,
    /// What it adds to a file, its share of the footer included.
    pub file_bytes: u64,
    body: Body,
}

enum Body {
    Csv(csv::Block),
    Orc(orc::Stripe),
    Parquet(EncodedRowGroup),
}

impl Encoder {
    pub fn new(format: &OutputFormat, mut columns: Vec<OutputColumn>, zone: Zone) -> Result<Self> {
        let mut names = HashSet::new();
        if format.names_columns()
            && let Some(column) = columns.iter().find(|column| !names.insert(column.name.to_lowercase()))
        {
            return Err(Error::invalid(format!("Duplicate column name '{}'; give one an alias", column.name)));
        }
        if !matches!(format, OutputFormat::Csv(_)) {
            columns.iter_mut().for_each(|column| largeint_as_text(&mut column.column_type));
        }
        let field = |column: &OutputColumn| Field::new(&column.name, arrow_type(&column.column_type), true);
        let schema = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
        let kind = match format {
            OutputFormat::Csv(dialect) => EncoderKind::Csv(Box::new(csv::Encoder::new((**dialect).clone(), &columns)?)),
            OutputFormat::Orc(codec) => EncoderKind::Orc(orc::Encoder::new(&columns, *codec)),
            OutputFormat::Parquet(codec) => EncoderKind::Parquet(FileEncoder::for_export(schema.clone(), *codec)?),
        };
        Ok(Self { columns, schema, zone, kind })
    }

    /// Columns are matched by position. There is at least one row.
    pub fn encode(&self, batches: &[RecordBatch]) -> Result<Chunk> {
        let batches = batches.iter().map(|batch| self.converted(batch)).collect::<Result<Vec<_>>>()?;
        let (file_bytes, body) = match &self.kind {
            EncoderKind::Csv(encoder) => encoder.encode(&batches).map(|block| (block.file_bytes(), Body::Csv(block))),
            EncoderKind::Orc(encoder) => {
                encoder.encode(&batches).map(|stripe| (stripe.file_bytes(), Body::Orc(stripe)))
            }
            EncoderKind::Parquet(encoder) => {
                encoder.encode_row_group(&batches).map(|group| (group.file_bytes(), Body::Parquet(group)))
            }
        }?;
        Ok(Chunk { rows: batches.iter().map(|batch| batch.num_rows() as u64).sum(), file_bytes, body })
    }

    pub fn start_file(&self) -> Result<Assembler> {
        Ok(Assembler(match &self.kind {
            EncoderKind::Csv(encoder) => AssemblerKind::Csv(encoder.start_file()),
            EncoderKind::Orc(encoder) => AssemblerKind::Orc(Box::new(encoder.start_file())),
            EncoderKind::Parquet(encoder) => AssemblerKind::Parquet(Box::new(encoder.start_file(Vec::new())?)),
        }))
    }

    fn converted(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let convert = |(values, column): (&ArrayRef, &OutputColumn)| {
            let OutputColumn { name, column_type } = column;
            // Arithmetic can give a decimal more digits than its type declares.
            let is_decimal = matches!(column_type, ColumnType::Decimal { .. });
            if *values.data_type() == arrow_type(column_type) && !is_decimal {
                return Ok(values.clone());
            }
            let converted = convert(values, column_type, &self.zone)?;
            let too_large = || is_decimal.then(|| out_of_bounds(&converted.values, column_type))?;
            match converted.nulled.clone().or_else(too_large).and_then(|rows| rows.set_indices().next()) {
                Some(row) => Err(Error::invalid(format!(
                    "The value {} of column {name} does not fit {column_type}; cast it to STRING",
                    text_at(values, row).unwrap_or_default()
                ))),
                None => Ok(converted.values),
            }
        };
        let columns = batch.columns().iter().zip(&self.columns).map(convert).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}

/// LARGEINT has one digit more than the decimals of ORC, and of most readers of Parquet.
fn largeint_as_text(column_type: &mut ColumnType) {
    match column_type {
        ColumnType::LargeInt => *column_type = ColumnType::String,
        ColumnType::Array(element) => largeint_as_text(element),
        ColumnType::Map(key, value) => [key, value].into_iter().for_each(|part| largeint_as_text(part)),
        ColumnType::Struct(fields) => fields.iter_mut().for_each(|(_, field)| largeint_as_text(field)),
        _ => {}
    }
}

/// One file. What its methods return, in order, is the file's content.
pub(crate) struct Assembler(AssemblerKind);

enum AssemblerKind {
    Csv(csv::File),
    Orc(Box<orc::File>),
    Parquet(Box<FileWriter<Vec<u8>>>),
}

impl Assembler {
    pub fn append(&mut self, chunk: Chunk) -> Result<Vec<Bytes>> {
        match (&mut self.0, chunk.body) {
            (AssemblerKind::Csv(file), Body::Csv(block)) => Ok(file.append(block)),
            (AssemblerKind::Orc(file), Body::Orc(stripe)) => Ok(file.append(stripe)),
            (AssemblerKind::Parquet(file), Body::Parquet(group)) => {
                file.sink().reserve(chunk.file_bytes as usize);
                file.append(group)?;
                Ok(vec![std::mem::take(file.sink()).into()])
            }
            _ => Err(Error::internal("a chunk is not of its file's format")),
        }
    }

    pub fn finish(self) -> Result<Bytes> {
        match self.0 {
            AssemblerKind::Csv(file) => Ok(file.finish()),
            AssemblerKind::Orc(file) => file.finish(),
            AssemblerKind::Parquet(file) => Ok(file.finish()?.0.into()),
        }
    }
}

//! Turns batches into the Parquet files that tables are stored in.
//!
//! Encoding a row group needs only the CPU, so several tasks may share one [`FileEncoder`] while a
//! [`FileWriter`] strings their results together. Integers, dates, timestamps, narrow decimals and
//! strings get their pages here, in an encoding chosen for each chunk. All other types go through
//! the parquet crate. Either way the file is standard Parquet, with statistics and page indexes.

mod chunk;
mod general;
mod integers;
mod packing;
#[cfg(test)]
pub(crate) mod samples;
pub(crate) mod sketch;
mod statistics;
mod strings;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::ArrowColumnChunk;
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, TypePtr};

use self::chunk::ChunkWriter;
use self::general::GeneralEncoder;
use self::sketch::Sketch;
pub(crate) use self::strings::{dictionary_of, with_one_dictionary};
use crate::compression::{Codec, Compressor};
use crate::error::{Error, Result};

/// The unit that a selective scan or a key look-up has to decode.
pub(crate) const PAGE_ROWS: usize = 8 * 1024;
/// What a footer and its page indexes take for each column chunk and each page, at most.
const FOOTER_BYTES_PER_CHUNK: u64 = 300;
const FOOTER_BYTES_PER_PAGE: u64 = 170;

pub(crate) struct FileEncoder {
    schema: SchemaRef,
    root: TypePtr,
    properties: WriterPropertiesPtr,
    /// Tables have no choice of codec.
    export_codec: Option<Codec>,
    columns: Vec<ColumnEncoder>,
}

enum ColumnEncoder {
    Integers(ColumnDescPtr),
    Strings(ColumnDescPtr),
    General(GeneralEncoder),
}

impl FileEncoder {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        Self::with(schema, None)
    }

    /// For files that other programs read: lists and maps have the standard names, and no Arrow
    /// schema asks for types that only recent readers know.
    pub fn for_export(schema: SchemaRef, codec: Codec) -> Result<Self> {
        Self::with(schema, Some(codec))
    }

    fn with(schema: SchemaRef, export_codec: Option<Codec>) -> Result<Self> {
        let (codec, is_exported) = (export_codec.unwrap_or(Codec::Zstd), export_codec.is_some());
        let mut properties = WriterProperties::builder()
            .set_compression(parquet_compression(codec)?)
            .set_coerce_types(is_exported)
            .set_data_page_row_count_limit(PAGE_ROWS)
            // Numbers that overflow this are mostly distinct, and hashing the rest would be wasted.
            .set_dictionary_page_size_limit(128 << 10)
            .set_statistics_truncate_length(Some(statistics::MAX_BOUND_BYTES))
            .build();
        if !is_exported {
            add_encoded_arrow_schema_to_metadata(&schema, &mut properties);
        }
        let properties = Arc::new(properties);
        let leaves = ArrowSchemaConverter::new().with_coerce_types(is_exported).convert(&schema)?;
        let first_leaves = (0..leaves.num_columns())
            .filter(|&leaf| leaf == 0 || leaves.get_column_root_idx(leaf) != leaves.get_column_root_idx(leaf - 1))
            .map(|leaf| leaves.column(leaf));
        let encoder = |(field, leaf): (&FieldRef, ColumnDescPtr)| {
            Ok(match field.data_type() {
                other if !has_own_pages(other) || !field.is_nullable() => {
                    ColumnEncoder::General(GeneralEncoder::new(field.clone(), properties.clone())?)
                }
                DataType::Utf8View | DataType::BinaryView => ColumnEncoder::Strings(leaf),
                _ => ColumnEncoder::Integers(leaf),
            })
        };
        let columns = schema.fields().iter().zip(first_leaves).map(encoder).collect::<Result<_>>()?;
        Ok(Self { schema, root: leaves.root_schema_ptr(), properties, export_codec, columns })
    }

    /// Columns are matched by position. A `Utf8View` column may also arrive, in any of the batches,
    /// as `Dictionary(Int32, Utf8View)`, and one that is stored as integers may arrive as those.
    pub fn encode_row_group(&self, batches: &[RecordBatch]) -> Result<EncodedRowGroup> {
        let rows = batches.iter().map(RecordBatch::num_rows).sum();
        let (mut chunks, mut sketches) = (Vec::new(), Vec::new());
        if rows == 0 {
            return Ok(EncodedRowGroup { rows, chunks, sketches });
        }
        let mut compressor = self.export_codec.map_or_else(Compressor::hasty, |codec| Ok(Compressor::new(codec)))?;
        for (position, (field, column)) in self.schema.fields().iter().zip(&self.columns).enumerate() {
            let arrays = batches.iter().map(|batch| column_of(batch, position, field)).collect::<Result<Vec<_>>>()?;
            let (chunk, sketch) = match column {
                ColumnEncoder::Integers(leaf) => {
                    integers::encode(&arrays, ChunkWriter::new(leaf, &arrays, &mut compressor))?
                }
                ColumnEncoder::Strings(leaf) => {
                    strings::encode(&arrays, ChunkWriter::new(leaf, &arrays, &mut compressor))?
                }
                ColumnEncoder::General(encoder) => {
                    chunks.extend(encoder.encode(&arrays)?);
                    sketches.push(None);
                    continue;
                }
            };
            chunks.push(chunk);
            sketches.push(Some(sketch));
        }
        Ok(EncodedRowGroup { rows, chunks, sketches })
    }

    /// The sink is given a few kilobytes at a time, so it should do its own buffering.
    pub fn start_file<W: Write + Send>(&self, sink: W) -> Result<FileWriter<W>> {
        Ok(FileWriter {
            file: SerializedFileWriter::new(Lent(Some(sink)), self.root.clone(), self.properties.clone())?,
        })
    }
}

/// A chunk of such a type has a dictionary for all its pages or for none.
pub(crate) fn has_own_pages(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8View | DataType::BinaryView) || integers::handles(data_type)
}

fn parquet_compression(codec: Codec) -> Result<Compression> {
    Ok(match codec {
        Codec::None => Compression::UNCOMPRESSED,
        Codec::Gzip => Compression::GZIP(GzipLevel::try_new(1)?),
        Codec::Lz4Block => Compression::LZ4_RAW,
        Codec::Snappy => Compression::SNAPPY,
        Codec::Zstd => Compression::ZSTD(ZstdLevel::try_new(1)?),
        other => return Err(Error::internal(format!("Parquet has no codec {other:?}"))),
    })
}

fn column_of<'a>(batch: &'a RecordBatch, position: usize, field: &FieldRef) -> Result<&'a ArrayRef> {
    let expected = field.data_type();
    let fits = |found: &DataType| match found {
        DataType::Dictionary(key, value) => {
            (&**key, &**value, expected) == (&DataType::Int32, &DataType::Utf8View, &DataType::Utf8View)
        }
        DataType::Int32 | DataType::Int64 if integers::handles(expected) && field.is_nullable() => true,
        other => other.equals_datatype(expected),
    };
    match batch.columns().get(position) {
        Some(array) if fits(array.data_type()) => Ok(array),
        Some(array) => {
            Err(Error::internal(format!("column {} is stored as {expected}, not {}", field.name(), array.data_type())))
        }
        None => Err(Error::internal(format!("a batch to be stored lacks column {}", field.name()))),
    }
}

pub(crate) struct EncodedRowGroup {
    rows: usize,
    chunks: Vec<EncodedChunk>,
    /// One for each column.
    pub(crate) sketches: Vec<Option<Sketch>>,
}

impl EncodedRowGroup {
    /// What it adds to a file, with an estimate for its share of the footer.
    pub fn file_bytes(&self) -> u64 {
        let bytes = |chunk: &EncodedChunk| {
            let summary = match chunk {
                EncodedChunk::Own { summary, .. } => summary,
                EncodedChunk::General(chunk) => chunk.close(),
            };
            let pages = summary.offset_index.as_ref().map_or(0, |index| index.page_locations().len() as u64);
            let name = summary.metadata.column_path().string().len() as u64;
            summary.bytes_written + name + FOOTER_BYTES_PER_CHUNK + pages * FOOTER_BYTES_PER_PAGE
        };
        self.chunks.iter().map(bytes).sum()
    }
}

enum EncodedChunk {
    Own { pages: Bytes, summary: ColumnCloseResult },
    General(ArrowColumnChunk),
}

pub(crate) struct FileWriter<W: Write + Send> {
    file: SerializedFileWriter<Lent<W>>,
}

impl<W: Write + Send> FileWriter<W> {
    /// A row group without rows leaves no trace.
    pub fn append(&mut self, row_group: EncodedRowGroup) -> Result<()> {
        if row_group.rows == 0 {
            return Ok(());
        }
        let mut writer = self.file.next_row_group()?;
        for chunk in row_group.chunks {
            match chunk {
                EncodedChunk::Own { pages, summary } => writer.append_column(&pages, summary)?,
                EncodedChunk::General(chunk) => chunk.append_to_row_group(&mut writer)?,
            }
        }
        writer.close()?;
        Ok(())
    }

    pub fn bytes_written(&self) -> u64 {
        self.file.bytes_written() as u64
    }

    /// It may lack the last few kilobytes until the file is finished.
    pub fn sink(&mut self) -> &mut W {
        self.file.inner_mut().0.as_mut().expect("only finish takes the sink")
    }

    /// Writes the footer and flushes the sink.
    pub fn finish(mut self) -> Result<(W, ParquetMetaData)> {
        let metadata = self.file.finish()?;
        let sink = self.file.inner_mut().0.take().expect("only finish takes the sink, and it runs once");
        Ok((sink, metadata))
    }
}

/// The parquet crate gives back either the sink or the metadata, and we need both.
struct Lent<W>(Option<W>);

impl<W: Write> Write for Lent<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.as_mut().map_or(Ok(()), Write::flush)
    }
}

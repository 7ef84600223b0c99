//! ORC 0.12. orc-rust's writer lacks decimals, nested types and most of DATETIME's range, so only
//! its message definitions are used.
//!
//! A stripe does not depend on its place in the file. Files have no row indexes, and their
//! statistics count values but give no bounds.

mod columns;
mod runs;

use arrow::array::{Array, RecordBatch};
use arrow::compute::concat;
use bytes::Bytes;
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CalendarKind, ColumnStatistics, CompressionKind, Footer, PostScript, StripeInformation, Type};
use prost::Message;
use wharf_catalog::ColumnType;

use self::columns::StripeWriter;
use super::OutputColumn;
use crate::compression::{Codec, Compressor};
use crate::error::Result;

const MAGIC: &str = "ORC";
const BLOCK_BYTES: usize = 256 << 10;
/// The footer's codes are for registered writers. Zero would claim the habits of the Java library.
const OTHER_WRITER: u32 = u32::MAX;
/// Where the versions of writers other than Java's begin.
const WRITER_VERSION: u32 = 6;
/// What the footer takes for each stripe, and for the counts of each column, at most.
const FOOTER_BYTES_PER_STRIPE: u64 = 48;
const FOOTER_BYTES_PER_COLUMN: u64 = 10;

#[derive(Clone)]
pub(super) struct Encoder {
    /// In pre-order.
    types: Vec<Type>,
    codec: Codec,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    values: u64,
    has_null: bool,
}

pub(super) struct Stripe {
    /// The streams, and then the stripe's footer.
    stored: Vec<u8>,
    stream_bytes: u64,
    counts: Vec<Counts>,
}

impl Stripe {
    pub fn file_bytes(&self) -> u64 {
        self.stored.len() as u64 + FOOTER_BYTES_PER_STRIPE + FOOTER_BYTES_PER_COLUMN * self.counts.len() as u64
    }
}

impl Encoder {
    pub fn new(columns: &[OutputColumn], codec: Codec) -> Self {
        let fields = columns.iter().map(|column| (column.name.clone(), column.column_type.clone()));
        let mut types = Vec::new();
        add_type(&ColumnType::Struct(fields.collect()), &mut types);
        Self { types, codec }
    }

    pub fn encode(&self, batches: &[RecordBatch]) -> Result<Stripe> {
        let mut writer = StripeWriter::new(batches.iter().map(|batch| batch.num_rows() as u64).sum(), self.codec);
        for position in 0..self.types[0].subtypes.len() {
            let arrays: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(position).as_ref()).collect();
            writer.column(&concat(&arrays)?)?;
        }
        let stream_bytes = writer.stored.len() as u64;
        append_blocks(&writer.footer.encode_to_vec(), &mut writer.compressor, &mut writer.stored)?;
        Ok(Stripe { stored: writer.stored, stream_bytes, counts: writer.counts })
    }

    pub fn start_file(&self) -> File {
        let counts = vec![Counts::default(); self.types.len()];
        File { encoder: self.clone(), stripes: Vec::new(), counts, content_bytes: MAGIC.len() as u64 }
    }
}

/// Returns the type's id.
fn add_type(column_type: &ColumnType, types: &mut Vec<Type>) -> u32 {
    let mut node = Type::default();
    let mut children: Vec<&ColumnType> = Vec::new();
    let kind = match column_type {
        ColumnType::Boolean => Kind::Boolean,
        ColumnType::TinyInt => Kind::Byte,
        ColumnType::SmallInt => Kind::Short,
        ColumnType::Int => Kind::Int,
        ColumnType::BigInt => Kind::Long,
        ColumnType::Float => Kind::Float,
        ColumnType::Double => Kind::Double,
        ColumnType::Date => Kind::Date,
        ColumnType::DateTime { .. } => Kind::Timestamp,
        ColumnType::Varbinary { .. } => Kind::Binary,
        // Readers pad ORC's CHAR, and count its length in characters.
        ColumnType::Char { .. }
        | ColumnType::Varchar { .. }
        | ColumnType::String
        | ColumnType::Json
        | ColumnType::LargeInt => Kind::String,
        &ColumnType::Decimal { precision, scale } => {
            (node.precision, node.scale) = (Some(precision.into()), Some(scale.into()));
            Kind::Decimal
        }
        ColumnType::Array(element) => {
            children.push(element);
            Kind::List
        }
        ColumnType::Map(key, value) => {
            children.extend([&**key, &**value]);
            Kind::Map
        }
        ColumnType::Struct(fields) => {
            (node.field_names, children) = fields.iter().map(|(name, field)| (name.clone(), field)).unzip();
            Kind::Struct
        }
    };
    let id = types.len();
    types.push(Type { kind: Some(kind.into()), ..node });
    types[id].subtypes = children.into_iter().map(|child| add_type(child, types)).collect();
    id as u32
}

pub(super) struct File {
    encoder: Encoder,
    stripes: Vec<StripeInformation>,
    counts: Vec<Counts>,
    content_bytes: u64,
}

impl File {
    pub fn append(&mut self, stripe: Stripe) -> Vec<Bytes> {
        let header = self.unwritten_header();
        self.stripes.push(StripeInformation {
            offset: Some(self.content_bytes),
            index_length: Some(0),
            data_length: Some(stripe.stream_bytes),
            footer_length: Some(stripe.stored.len() as u64 - stripe.stream_bytes),
            number_of_rows: Some(stripe.counts[0].values),
            ..Default::default()
        });
        self.content_bytes += stripe.stored.len() as u64;
        for (total, added) in self.counts.iter_mut().zip(stripe.counts) {
            *total = Counts { values: total.values + added.values, has_null: total.has_null || added.has_null };
        }
        vec![header.into(), stripe.stored.into()]
    }

    pub fn finish(self) -> Result<Bytes> {
        let (mut tail, codec) = (self.unwritten_header().to_vec(), self.encoder.codec);
        let statistics = |counts: &Counts| ColumnStatistics {
            number_of_values: Some(counts.values),
            has_null: Some(counts.has_null),
            ..Default::default()
        };
        let footer = Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.content_bytes),
            stripes: self.stripes,
            types: self.encoder.types,
            number_of_rows: Some(self.counts[0].values),
            statistics: self.counts.iter().map(statistics).collect(),
            row_index_stride: Some(0),
            writer: Some(OTHER_WRITER),
            calendar: Some(CalendarKind::ProlepticGregorian.into()),
            software_version: Some(concat!("Wharf ", env!("CARGO_PKG_VERSION")).to_owned()),
            ..Default::default()
        };
        let compression = match codec {
            Codec::RawDeflate => CompressionKind::Zlib,
            Codec::Snappy => CompressionKind::Snappy,
            Codec::Lz4Block => CompressionKind::Lz4,
            Codec::Zstd => CompressionKind::Zstd,
            _ => CompressionKind::None,
        };
        let postscript = PostScript {
            footer_length: Some(append_blocks(&footer.encode_to_vec(), &mut Compressor::new(codec), &mut tail)?),
            compression: Some(compression.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.to_owned()),
            ..Default::default()
        };
        tail.extend(postscript.encode_to_vec());
        tail.push(postscript.encoded_len() as u8);
        Ok(tail.into())
    }

    fn unwritten_header(&self) -> &'static [u8] {
        if self.stripes.is_empty() { MAGIC.as_bytes() } else { &[] }
    }
}

/// Returns the bytes that it added. Each block's header has its length, and whether it was left as it is.
fn append_blocks(plain: &[u8], compressor: &mut Compressor, out: &mut Vec<u8>) -> Result<u64> {
    const HEADER_BYTES: usize = 3;
    if compressor.codec() == Codec::None {
        out.extend_from_slice(plain);
        return Ok(plain.len() as u64);
    }
    let start = out.len();
    for block in plain.chunks(BLOCK_BYTES) {
        let body = out.len() + HEADER_BYTES;
        out.resize(body, 0);
        let is_original = compressor.append(block, out)? >= block.len();
        if is_original {
            out.truncate(body);
            out.extend_from_slice(block);
        }
        let header = ((out.len() - body) << 1) | usize::from(is_original);
        out[body - HEADER_BYTES..body].copy_from_slice(&header.to_le_bytes()[..HEADER_BYTES]);
    }
    Ok((out.len() - start) as u64)
}

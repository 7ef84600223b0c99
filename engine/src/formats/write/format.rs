//! From a statement's properties to the format of the files that it writes.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::csv::Dialect;
use crate::compression::Codec;
use crate::error::{Error, Result};
use crate::properties::Properties;

/// The first of each is its default.
const CSV_CODECS: &[Codec] = &[Codec::None, Codec::Gzip, Codec::Zstd, Codec::Lz4Frame, Codec::Bzip2, Codec::Zlib];
const ORC_CODECS: &[Codec] = &[Codec::RawDeflate, Codec::Zstd, Codec::Snappy, Codec::Lz4Block, Codec::None];
const PARQUET_CODECS: &[Codec] = &[Codec::Snappy, Codec::Zstd, Codec::Gzip, Codec::Lz4Block, Codec::None];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum OutputFormat {
    Csv(Box<Dialect>),
    Orc(Codec),
    Parquet(Codec),
}

impl OutputFormat {
    /// As in a load, CSV's options are checked whatever the format.
    pub fn new(name: &str, properties: &mut Properties) -> Result<Self> {
        let compression = properties.take(&["compress_type", "compression"]);
        let codec = |format, choices| choose_codec(compression.as_deref(), format, choices);
        let mut dialect = Dialect::new(properties)?;
        let header_rows = match name.trim().to_ascii_lowercase().as_str() {
            "orc" => return Ok(Self::Orc(codec("ORC", ORC_CODECS)?)),
            "parquet" => return Ok(Self::Parquet(codec("Parquet", PARQUET_CODECS)?)),
            "csv" => 0,
            "csv_with_names" => 1,
            "csv_with_names_and_types" => 2,
            _ => {
                return Err(Error::unsupported(format!(
                    "Format '{name}' is not supported for export; \
                     use csv, csv_with_names, csv_with_names_and_types, orc or parquet"
                )));
            }
        };
        (dialect.header_rows, dialect.codec) = (dialect.header_rows.max(header_rows), codec("CSV", CSV_CODECS)?);
        Ok(Self::Csv(Box::new(dialect)))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Csv(dialect) => ["csv", "csv_with_names", "csv_with_names_and_types"][dialect.header_rows],
            Self::Orc(_) => "orc",
            Self::Parquet(_) => "parquet",
        }
    }

    /// A load tells the format and the compression from it.
    pub fn suffix(&self) -> &'static str {
        match (self, self.codec()) {
            (Self::Csv(_), Codec::Gzip) => "csv.gz",
            (Self::Csv(_), Codec::Zstd) => "csv.zst",
            (Self::Csv(_), Codec::Lz4Frame) => "csv.lz4",
            (Self::Csv(_), Codec::Bzip2) => "csv.bz2",
            (Self::Csv(_), Codec::Zlib) => "csv.deflate",
            (Self::Csv(_), _) => "csv",
            _ => self.name(),
        }
    }

    /// What a reader of the files has to know.
    pub fn describe(&self) -> Value {
        let mut description = if let Self::Csv(dialect) = self { dialect.describe() } else { json!({}) };
        description["format"] = self.name().into();
        description["compression"] = self.codec().name().into();
        description
    }

    pub(super) fn names_columns(&self) -> bool {
        !matches!(self, Self::Csv(dialect) if dialect.header_rows == 0)
    }

    fn codec(&self) -> Codec {
        match self {
            Self::Csv(dialect) => dialect.codec,
            Self::Orc(codec) | Self::Parquet(codec) => *codec,
        }
    }
}

impl fmt::Display for OutputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "format={}, compression={}", self.name(), self.codec().name())
    }
}

fn choose_codec(written: Option<&str>, format: &str, choices: &[Codec]) -> Result<Codec> {
    let Some(written) = written else { return Ok(choices[0]) };
    let lower = written.trim().to_ascii_lowercase();
    let name = match lower.as_str() {
        "plain" | "uncompressed" => "none",
        "gz" => "gzip",
        "bz2" => "bzip2",
        "lz4_frame" | "lz4frame" => "lz4",
        other => other,
    };
    choices.iter().copied().find(|codec| codec.name() == name).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|codec| codec.name()).collect();
        Error::unsupported(format!("Compression '{written}' is not supported for {format}; use {}", names.join(", ")))
    })
}

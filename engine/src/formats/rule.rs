//! From a statement's clauses and options to the format of each file.

use serde::{Deserialize, Serialize};

use super::Format;
use super::csv::CsvOptions;
use super::json::JsonOptions;
use super::text::{Charset, Coding, Compression};
use crate::error::{Error, Result};
use crate::properties::Properties;

/// Every option that [`FormatRule::new`] takes.
pub(crate) const OPTION_NAMES: &[&str] = &[
    "skip_header",
    "skip_lines",
    "match_header",
    "enclose",
    "escape",
    "trim_space",
    "trim_double_quotes",
    "null_marker",
    "empty_as_null",
    "empty_field_as_null",
    "allow_trailing_separator",
    "skip_blank_lines",
    "encoding",
    "compress_type",
    "jsonpaths",
    "json_root",
    "strip_outer_array",
];

/// Clause values, with SQL's escapes already decoded.
#[derive(Clone, Debug, Default)]
pub(crate) struct FormatClauses {
    pub format: Option<String>,
    pub column_separator: Option<String>,
    pub row_separator: Option<String>,
    pub compression: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Csv,
    Json,
    Orc,
    Parquet,
}

/// Options of another format are checked and then have no effect, since a job's options reach every
/// one of its files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FormatRule {
    kind: Option<Kind>,
    /// The outer `None` leaves the choice to each file's suffix.
    compression: Option<Option<Compression>>,
    charset: Option<Charset>,
    csv: CsvOptions,
    json: JsonOptions,
}

impl FormatRule {
    pub fn new(clauses: FormatClauses, options: &mut Properties) -> Result<Self> {
        let (kind, header_rows) = clauses.format.as_deref().map(parse_format).transpose()?.unzip();
        let (separator, terminator) = (clauses.column_separator.as_deref(), clauses.row_separator.as_deref());
        let csv = CsvOptions::new(separator, terminator, header_rows.unwrap_or(0), options)?;
        if kind == Some(Kind::Json) && !csv.ends_rows_with_white_space() {
            return Err(Error::unsupported("A row separator is not supported for JSON; put white space between rows"));
        }
        let compression = clauses.compression.or(options.take(&["compress_type"]));
        let compression = compression.as_deref().map(Compression::named).transpose()?;
        if matches!(kind, Some(Kind::Orc | Kind::Parquet)) && compression.flatten().is_some() {
            return Err(compressed_columnar_file());
        }
        let charset = options.take(&["encoding"]).as_deref().map(Charset::named).transpose()?.flatten();
        Ok(Self { kind, compression, charset, csv, json: JsonOptions::new(options)? })
    }

    pub fn finds_fields_by_key(&self) -> bool {
        self.kind == Some(Kind::Json) && self.json.matches_by_name()
    }

    pub fn for_file(&self, url: &str) -> Result<Format> {
        self.format_of(&url.rsplit('/').next().unwrap_or(url).to_ascii_lowercase()).map_err(|error| error.context(url))
    }

    fn format_of(&self, name: &str) -> Result<Format> {
        let (stem, suffix) = split_suffix(name);
        let by_suffix = Compression::from_suffix(suffix);
        let is_packed = !matches!(by_suffix, Ok(None));
        let kind = self.kind.unwrap_or(match if is_packed { split_suffix(stem).1 } else { suffix } {
            "parquet" | "parq" => Kind::Parquet,
            "orc" => Kind::Orc,
            _ => Kind::Csv,
        });
        let coding = || {
            let compression = self.compression.map_or(by_suffix, Ok)?;
            Ok::<_, Error>(Coding { compression, charset: self.charset.clone() })
        };
        match kind {
            Kind::Csv => {
                let mut options = self.csv.clone();
                options.coding = coding()?;
                Ok(Format::Csv(options))
            }
            Kind::Json => {
                let mut options = self.json.clone();
                options.coding = coding()?;
                Ok(Format::Json(options))
            }
            // Some writers name the codec inside the file last, as in `part-0.parquet.gzip`.
            Kind::Orc => Ok(Format::Orc),
            Kind::Parquet => Ok(Format::Parquet),
        }
    }
}

fn split_suffix(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or((name, ""))
}

/// The kind, and the header rows that the name implies.
fn parse_format(name: &str) -> Result<(Kind, u64)> {
    match name.trim().to_ascii_lowercase().as_str() {
        "csv" => Ok((Kind::Csv, 0)),
        "csv_with_names" => Ok((Kind::Csv, 1)),
        "csv_with_names_and_types" => Ok((Kind::Csv, 2)),
        "json" => Ok((Kind::Json, 0)),
        "orc" => Ok((Kind::Orc, 0)),
        "parquet" => Ok((Kind::Parquet, 0)),
        _ => Err(Error::unsupported(format!(
            "Format '{name}' is not supported; use csv, csv_with_names, csv_with_names_and_types, json, orc or parquet"
        ))),
    }
}

fn compressed_columnar_file() -> Error {
    Error::unsupported("compress_type is not supported for ORC and Parquet, which name their own compression")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::testing::rule;

    #[test]
    fn a_suffix_decides_what_the_statement_leaves_open() {
        for (settings, url, expected) in [
            (&[][..], "s3://b/a.orc/part-0", r"csv separator='\t'"),
            (&[], "s3://b/A.PARQ", "parquet"),
            (&[], "s3://b/a.snappy.parquet", "parquet"),
            (&[], "s3://b/a.parquet.gzip", "parquet"),
            (&[], "s3://b/a.Orc", "orc"),
            (&[("columns", r"\x01")], "s3://b/a.csv.GZ", r"csv separator='\x01' compression=gzip"),
            (&[("format", "CSV_with_names")], "s3://b/a.orc", r"csv separator='\t' skip_header=1"),
            (&[("format", "orc")], "s3://b/a.snappy", "orc"),
            (&[("format", "json"), ("encoding", "gbk")], "s3://b/a.zst", "json compression=zstd encoding=GBK"),
            (&[("compress_type", "BZ2")], "s3://b/a.lzo", r"csv separator='\t' compression=bzip2"),
            (&[("compress_type", "plain"), ("encoding", "utf8")], "s3://b/a.gz", r"csv separator='\t'"),
        ] {
            assert_eq!(rule(settings).unwrap().for_file(url).unwrap().to_string(), expected, "{url}");
        }
        let refusal = rule(&[]).unwrap().for_file("s3://b/a.lzo").unwrap_err().to_string();
        assert!(refusal.starts_with("s3://b/a.lzo: Compression 'lzo' is not supported"), "{refusal}");
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for (settings, cause) in [
            (&[("format", "avro")][..], "Format 'avro'"),
            (&[("compress_type", "snappy")], "Compression 'snappy'"),
            (&[("format", "orc"), ("compress_type", "gz")], "compress_type is not supported for ORC"),
            (&[("format", "json"), ("rows", ";")], "row separator is not supported for JSON"),
            (&[("columns", "")], "column separator must be 1 to 50 bytes"),
            (&[("rows", r"\x1")], "Invalid row separator"),
            (&[("columns", ";"), ("rows", ";")], "must not equal or contain"),
            (&[("enclose", "ab")], "enclose must be one ASCII character"),
            (&[("escape", "\t")], "escape must not be part of"),
            (&[("skip_lines", "-1")], "skip_lines must be a number"),
            (&[("trim_space", "yes")], "trim_space is not a boolean"),
            (&[("encoding", "klingon")], "Unknown encoding 'klingon'"),
            (&[("jsonpaths", "$.a")], "jsonpaths must be a JSON array"),
            (&[("json_root", "$.a[*]")], "wildcards"),
        ] {
            let message = rule(settings).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn every_listed_option_is_taken() {
        for &name in OPTION_NAMES {
            let mut options = Properties::from_iter([(name, "?")]);
            _ = FormatRule::new(FormatClauses::default(), &mut options);
            assert_eq!(options.iter().count(), 0, "{name}");
        }
    }
}

//! From the headers of both dialects to the description and the options that a LOAD LABEL would have.

use std::time::Duration;

use super::StreamRequest;
use crate::error::{Error, Result};
use crate::formats::{Compression, FormatClauses};
use crate::load::options::JobOptions;
use crate::properties::Properties;
use crate::sql::ast::{Description, MergeType};
use crate::sql::{Cursor, column_list, name_list};
use crate::zone::Zone;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
pub(super) const MAX_TIMEOUT_SECONDS: u64 = 259_200;

const JOB_OPTIONS: &[&str] = &[
    "max_filter_ratio",
    "strict_mode",
    "timezone",
    "log_rejected_record_num",
    "partial_update",
    "partial_columns",
    "partial_update_mode",
    "unique_key_update_mode",
    "partial_update_new_key_behavior",
    "merge_condition",
];
const CSV_OPTIONS: &[&str] =
    &["skip_header", "skip_lines", "enclose", "escape", "trim_space", "null_marker", "encoding"];
const CSV_SWITCHES: &[&str] = &[
    "match_header",
    "trim_double_quotes",
    "empty_as_null",
    "empty_field_as_null",
    "allow_trailing_separator",
    "skip_blank_lines",
];
const JSON_OPTIONS: &[&str] = &["jsonpaths", "json_root", "encoding"];
/// StarRocks' names for compressed CSV.
const COMPRESSED_FORMATS: [&str; 5] = ["gzip", "bzip2", "lz4", "deflate", "zstd"];

pub(super) struct Headers<'a>(&'a [(String, String)]);

impl<'a> Headers<'a> {
    pub fn new(request: &'a StreamRequest) -> Self {
        Self(&request.options)
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// As in the originals, anything but `true` is false.
    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn label(&self) -> Option<String> {
        self.text("label").map(str::to_owned)
    }

    pub fn seconds(&self, name: &str) -> Result<Option<Duration>> {
        let parse = |text: &str| text.parse().ok().filter(|seconds| (1..=MAX_TIMEOUT_SECONDS).contains(seconds));
        let refusal = || Error::invalid(format!("{name} must be from 1 to {MAX_TIMEOUT_SECONDS} seconds"));
        self.text(name).map(|text| parse(text).map(Duration::from_secs).ok_or_else(refusal)).transpose()
    }

    fn some(&self, names: &[&str]) -> Properties {
        names.iter().filter_map(|&name| Some((name, self.text(name)?))).collect()
    }

    pub fn job_options(&self, zone: &Zone) -> Result<JobOptions> {
        let mut properties = self.some(JOB_OPTIONS);
        self.text("time_zone")
            .filter(|_| self.text("timezone").is_none())
            .into_iter()
            .for_each(|zone| properties.push("timezone", zone));
        let timeout_seconds = self.seconds("timeout")?.unwrap_or(DEFAULT_TIMEOUT).as_secs();
        let mut options = JobOptions { timeout_seconds, may_inline: true, ..JobOptions::new(zone.clone()) };
        options.take_from(&mut properties)?;
        // Every small load shares its sync, and is visible when it is answered. That keeps each mode's promise.
        let mut batching = self.some(&["group_commit", "enable_merge_commit"]);
        batching.take_choice("group_commit", &[("off_mode", ()), ("sync_mode", ()), ("async_mode", ())])?;
        batching.take_bool(&["enable_merge_commit"])?;
        Ok(options)
    }

    fn format(&self) -> String {
        self.text("format").unwrap_or("csv").to_ascii_lowercase()
    }

    pub fn is_arrow(&self) -> bool {
        self.format() == "arrow"
    }

    /// Connectors name one layer of compression in several headers at once.
    pub fn compression(&self) -> Result<Option<Compression>> {
        let format = Some(self.format()).filter(|format| COMPRESSED_FORMATS.contains(&format.as_str()));
        let encoding = self.text("content-encoding").filter(|encoding| !encoding.eq_ignore_ascii_case("identity"));
        let names = [format.as_deref(), self.text("compress_type"), self.text("compression"), encoding];
        let named = names.into_iter().flatten().map(Compression::named).collect::<Result<Vec<_>>>()?;
        let mut named: Vec<_> = named.into_iter().flatten().collect();
        named.dedup();
        match named.as_slice() {
            [first, second, ..] => {
                Err(Error::invalid(format!("The headers say that the body is both {first} and {second}")))
            }
            one => Ok(one.first().copied()),
        }
    }

    pub fn description(&self) -> Result<Description> {
        if let Some(name) = ["temporary_partitions", "envelope"]
            .into_iter()
            .find(|name| self.text(name).is_some_and(|value| value != "none"))
        {
            return Err(Error::unsupported(format!("The header {name} is not supported")));
        }
        let mut description = Description { negative: self.is_on("negative"), ..Description::default() };
        (description.format, description.options) = self.format_options()?;
        self.read("columns", |text| column_list(text, &mut description))?;
        description.filter = self.read("where", |text| Cursor::read(text, Cursor::expr_text))?;
        description.partitions = self.read("partitions", name_list)?;
        let keys = &mut description.keys;
        keys.delete_on = self.read("delete", |text| Cursor::read(text, Cursor::expr_text))?;
        keys.sequence = self.read("function_column.sequence_col", |text| Cursor::read(text, Cursor::name))?;
        keys.hidden_fields = self.read("hidden_columns", name_list)?.unwrap_or_default();
        if let Some(name) = self.text("merge_type") {
            let found = MergeType::NAMES.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
            keys.merge_type = Some(found.ok_or_else(|| Error::invalid(format!("Invalid merge type {name}")))?.1);
        }
        Ok(description)
    }

    fn read<T>(&self, name: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
        self.text(name).map(parse).transpose().map_err(|error| error.context(format!("In the header {name}")))
    }

    /// Clients send options of other formats too, which must not even be checked.
    fn format_options(&self) -> Result<(FormatClauses, Properties)> {
        let (format, owned) = (self.format(), |name| self.text(name).map(str::to_owned));
        let (format, names, switches) = match format.as_str() {
            "csv" | "csv_with_names" | "csv_with_names_and_types" => (format.as_str(), CSV_OPTIONS, CSV_SWITCHES),
            name if COMPRESSED_FORMATS.contains(&name) => ("csv", CSV_OPTIONS, CSV_SWITCHES),
            "json" => ("json", JSON_OPTIONS, &["strip_outer_array"][..]),
            "orc" => ("orc", &[][..], &[][..]),
            // Arrow's fields are found as Parquet's are.
            "parquet" | "arrow" => ("parquet", &[][..], &[][..]),
            _ => return Err(Error::unsupported(format!("unknown data format, format={format}"))),
        };
        let mut options = self.some(names);
        switches.iter().filter(|name| self.is_on(name)).for_each(|&name| options.push(name, "true"));
        if format.starts_with("csv_with") && !self.is_on("match_header") {
            options.take(&["skip_lines"]);
        }
        let (is_csv, is_text) = (format.starts_with("csv"), !names.is_empty());
        let clauses = FormatClauses {
            format: Some(format.to_owned()),
            column_separator: owned("column_separator").filter(|_| is_csv),
            row_separator: owned("line_delimiter").filter(|_| is_text).or(owned("row_delimiter").filter(|_| is_csv)),
            compression: None,
        };
        Ok((clauses, options))
    }
}

//! The properties of a call, in the spellings of both StarRocks and Doris.

use serde::{Deserialize, Serialize};
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::formats::{FormatClauses, FormatRule};
use crate::properties::Properties;
use crate::remote::AccessPolicy;
use crate::sql::{FileFunction, parse_columns};

const DEFAULT_SAMPLE_FILES: usize = 2;
const DEFAULT_SAMPLE_ROWS: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ReadOptions {
    pub paths: Vec<String>,
    pub rule: FormatRule,
    /// For JSON: reads each row whole, as its one field. `None` if `jsonpaths` picks the fields.
    pub whole_rows: Option<FormatRule>,
    pub declared: Option<Vec<(String, ColumnType)>>,
    pub path_columns: Vec<String>,
    /// What the numbers of a CSV file's columns follow in their names.
    pub number_prefix: String,
    pub sample_files: usize,
    pub sample_rows: usize,
    pub detects_types: bool,
    pub fills_missing_columns: bool,
    pub lists_files: bool,
    pub lists_recursively: bool,
}

impl ReadOptions {
    pub fn new(function: FileFunction, properties: &mut Properties, policy: &AccessPolicy) -> Result<Self> {
        let paths = split_paths(&take_path(function, properties, policy)?);
        let declared = properties.take(&["schema", "csv_schema"]).as_deref().map(parse_columns).transpose();
        let declared = declared.map_err(|error| error.context("Invalid schema"))?;
        let clauses = FormatClauses {
            format: properties.take(&["format"]),
            column_separator: properties.take(&["column_separator"]),
            row_separator: properties.take(&["row_delimiter", "line_delimiter"]),
            compression: properties.take(&["compression", "compress_type"]),
        };
        let is_given = |name: &str| properties.iter().any(|(key, _)| key.eq_ignore_ascii_case(name));
        let (picks_fields, decides_header) = (is_given("jsonpaths"), is_given("match_header") || declared.is_some());
        if !decides_header && clauses.format.as_ref().is_some_and(|name| name.to_lowercase().contains("with_names")) {
            properties.push("match_header", "true");
        }
        let mut with_whole_rows = properties.clone();
        with_whole_rows.push("jsonpaths", r#"["$"]"#);
        let whole_rows = (!picks_fields).then(|| FormatRule::new(clauses.clone(), &mut with_whole_rows)).transpose()?;
        // Doris's hints for its own JSON reader. Ours keeps every digit, and finds rows by itself.
        properties.take(&["read_json_by_line", "num_as_string", "fuzzy_parse"]);

        let fill = properties.take(&["fill_mismatch_column_with"]).map(|choice| choice.trim().to_lowercase());
        if !matches!(fill.as_deref(), None | Some("none" | "null")) {
            return Err(Error::invalid("fill_mismatch_column_with must be none or null"));
        }
        let path_columns = properties.take(&["columns_from_path", "path_partition_keys"]).unwrap_or_default();
        Ok(Self {
            paths,
            rule: FormatRule::new(clauses, properties)?,
            whole_rows,
            declared,
            path_columns: path_columns
                .split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect(),
            number_prefix: if function == FileFunction::Files { "$" } else { "c" }.to_owned(),
            sample_files: take_count(properties, "auto_detect_sample_files")?.unwrap_or(DEFAULT_SAMPLE_FILES),
            sample_rows: take_count(properties, "auto_detect_sample_rows")?.unwrap_or(DEFAULT_SAMPLE_ROWS),
            detects_types: properties.take_bool(&["auto_detect_types"])?.unwrap_or(true),
            fills_missing_columns: fill.as_deref() == Some("null"),
            lists_files: properties.take_bool(&["list_files_only"])?.unwrap_or(false),
            lists_recursively: properties.take_bool(&["list_recursively"])?.unwrap_or(false),
        })
    }
}

/// Zero or less means all.
fn take_count(properties: &mut Properties, name: &str) -> Result<Option<usize>> {
    let count = properties.take_parsed::<i64>(&[name], "a whole number")?;
    Ok(count.map(|count| usize::try_from(count).ok().filter(|&count| count > 0).unwrap_or(usize::MAX)))
}

/// Only a comma before another scheme starts a path, since globs and names have commas too.
fn split_paths(list: &str) -> Vec<String> {
    let mut paths: Vec<String> = Vec::new();
    for piece in list.split(',') {
        let scheme = piece.trim_start().split_once("://").map(|(scheme, _)| scheme);
        match paths.last_mut() {
            Some(path) if !scheme.is_some_and(|it| it.chars().all(char::is_alphanumeric)) => {
                *path += &format!(",{piece}")
            }
            _ => paths.push(piece.trim_start().to_owned()),
        }
    }
    paths
}

/// The originals write `csv.` before CSV's options, and may write `broker.` before a store's.
pub(crate) fn without_prefixes(properties: &Properties) -> Properties {
    fn bare(key: &str) -> &str {
        let is_prefix = |word: &str| word.eq_ignore_ascii_case("csv") || word.eq_ignore_ascii_case("broker");
        key.split_once('.').filter(|(word, _)| is_prefix(word)).map_or(key, |(_, rest)| rest)
    }
    let is_broker_name = |key: &str| key.eq_ignore_ascii_case("broker.name");
    properties.iter().filter(|(key, _)| !is_broker_name(key)).map(|(key, value)| (bare(key), value)).collect()
}

/// The call's path as a URL. Doris's forms of it may add to the store's properties.
pub(crate) fn take_path(function: FileFunction, properties: &mut Properties, policy: &AccessPolicy) -> Result<String> {
    let path = properties.take(&["path", "uri", "file_path"]);
    let path = path.ok_or_else(|| Error::invalid(r#"The property "path" is missing"#))?;
    match (function, path.split_once(":/")) {
        (FileFunction::Local, scheme) => {
            // There is one machine to choose from.
            properties.take(&["backend_id", "shared_storage"]);
            policy.check_may_borrow()?;
            let root =
                || policy.first_root().ok_or_else(|| Error::invalid("LOCAL() needs a server with a --file-root"));
            Ok(if scheme.is_some() { path } else { format!("file://{}", root()?.join(path).display()) })
        }
        (FileFunction::Hdfs, None) => Ok(format!("hdfs:///{}", path.trim_start_matches('/'))),
        (FileFunction::S3, Some((scheme @ ("http" | "https"), rest))) => {
            let malformed = || Error::invalid("uri must be like s3://bucket/key or https://bucket.endpoint/key");
            let (host, rest) = rest.trim_start_matches('/').split_once('/').ok_or_else(malformed)?;
            if rest.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
                return Err(Error::unsupported("Parameters in a uri are not supported; give them as properties"));
            }
            let is_path_style = properties.clone().take_bool(&["use_path_style"])?.unwrap_or(false);
            let (url, endpoint) = match host.split_once('.') {
                _ if is_path_style => (format!("s3://{rest}"), host),
                Some((bucket, endpoint)) => (format!("s3://{bucket}/{rest}"), endpoint),
                None => return Err(malformed()),
            };
            if !properties.iter().any(|(key, _)| key.to_lowercase().ends_with("endpoint")) {
                properties.push("s3.endpoint", format!("{scheme}://{endpoint}"));
            }
            Ok(url)
        }
        _ => Ok(path),
    }
}

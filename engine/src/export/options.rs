//! An export's properties, and the names of its files.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::formats::write::OutputFormat;
use crate::properties::Properties;

const DEFAULT_PREFIX: &str = "data_";
const DEFAULT_MAX_FILE_BYTES: u64 = 1 << 30;
const MIN_FILE_BYTES: u64 = 1 << 10;
const MAX_TIMEOUT_SECONDS: u64 = 365 * 86_400;
const MAX_PARALLELISM: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ExportOptions {
    pub format: OutputFormat,
    pub names: FileNames,
    pub max_file_bytes: u64,
    /// The most files of one directory that are written side by side.
    pub parallelism: usize,
    pub partition_by: Vec<String>,
    pub keeps_partition_columns: bool,
    pub success_file: Option<String>,
    pub timeout_seconds: u64,
    pub memory_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileNames {
    pub query_id: String,
    /// What every name begins with.
    pub stem: String,
    suffix: String,
    /// Whether no other export can choose the same names.
    pub are_unique: bool,
    /// Set for a share of the export. No two shares have the same, not even two tries at one.
    pub share: Option<usize>,
}

impl ExportOptions {
    /// `prefix` is what the path has after its last slash.
    pub fn new(prefix: &str, default_timeout_seconds: u64, properties: &mut Properties) -> Result<Self> {
        let format = OutputFormat::new(&properties.take(&["format"]).unwrap_or("csv".to_owned()), properties)?;
        let timeout = properties.take_parsed(&["timeout"], "a whole number of seconds")?;
        if timeout.is_some_and(|seconds| !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds)) {
            return Err(Error::invalid(format!("timeout must be from 1 to {MAX_TIMEOUT_SECONDS} seconds")));
        }
        let parallelism = properties.take_parsed(&["parallelism"], "a whole number")?.unwrap_or(1);
        if !(1..=MAX_PARALLELISM).contains(&parallelism) {
            return Err(Error::invalid(format!("parallelism must be from 1 to {MAX_PARALLELISM}")));
        }
        if properties.take_bool(&["delete_existing_files"])? == Some(true) {
            return Err(Error::unsupported("delete_existing_files is not supported; export to an empty directory"));
        }
        // Every export reads one snapshot, which is as much as either choice asks.
        let consistency = properties.take(&["data_consistency"]).map(|choice| choice.trim().to_lowercase());
        if !matches!(consistency.as_deref(), None | Some("none" | "partition")) {
            return Err(Error::invalid("data_consistency must be none or partition"));
        }
        let partition_by = properties.take(&["partition_by"]).map(|list| split_names(&list)).unwrap_or_default();
        let size =
            properties.take(&["max_file_size", "target_max_file_size"]).as_deref().map(parse_size).transpose()?;
        let is_single = properties.take_bool(&["single"])?.unwrap_or(false);
        if is_single && (!partition_by.is_empty() || parallelism > 1) {
            return Err(Error::invalid("single asks for one file, so it cannot go with partition_by or parallelism"));
        }
        let success_file = properties.take(&["success_file_name"]);
        success_file.iter().try_for_each(|name| check_name("success_file_name", name))?;
        Ok(Self {
            names: FileNames::new(prefix, &format, properties)?,
            format,
            max_file_bytes: if is_single { u64::MAX } else { size.unwrap_or(DEFAULT_MAX_FILE_BYTES) },
            parallelism,
            partition_by,
            keeps_partition_columns: properties.take_bool(&["keep_partition_columns"])?.unwrap_or(true),
            success_file,
            timeout_seconds: timeout.unwrap_or(default_timeout_seconds),
            memory_bytes: properties
                .take_parsed(&["load_mem_limit", "exec_mem_limit"], "a whole number of bytes")?
                .filter(|&bytes| bytes > 0),
        })
    }

    pub fn is_single(&self) -> bool {
        self.max_file_bytes == u64::MAX
    }
}

impl FileNames {
    fn new(prefix: &str, format: &OutputFormat, properties: &mut Properties) -> Result<Self> {
        let prefix = if prefix.is_empty() { DEFAULT_PREFIX } else { prefix };
        check_name("The text after the path's last slash", prefix)?;
        let suffix = properties.take(&["file_suffix"]).unwrap_or_else(|| format.suffix().to_owned());
        check_name("file_suffix", &suffix)?;
        let (query_id, are_unique) =
            (Uuid::new_v4().to_string(), properties.take_bool(&["include_query_id"])?.unwrap_or(true));
        let stem = if are_unique { format!("{prefix}{query_id}_") } else { prefix.to_owned() };
        Ok(Self { query_id, stem, suffix, are_unique, share: None })
    }

    /// The three numbers are of the share, the writer in it and that writer's file.
    pub fn data_file(&self, writer: usize, number: u64) -> String {
        format!("{}{}_{writer}_{number}.{}", self.stem, self.share.unwrap_or(0), self.suffix)
    }

    pub fn is_data_file(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().and_then(|name| name.strip_prefix(&self.stem)?.strip_suffix(&self.suffix));
        let numbers = name.and_then(|numbers| numbers.strip_suffix('.'));
        numbers.is_some_and(|numbers| numbers.split('_').map(|number| number.parse::<u64>().is_ok()).eq([true; 3]))
    }

    /// Until it is moved to its place.
    pub fn staged_file(&self, number: usize) -> String {
        let share = self.share.map(|share| format!("{share}_")).unwrap_or_default();
        format!("{}/{share}{number}", self.staging_directory())
    }

    pub fn pattern(&self) -> String {
        format!("{}*", self.stem)
    }

    pub fn manifest(&self) -> String {
        format!("_manifest_{}.json", self.query_id)
    }

    /// Cleaning scripts written for StarRocks know this name.
    pub fn staging_directory(&self) -> String {
        format!("__starrocks_export_tmp_{}", self.query_id)
    }
}

fn check_name(what: &str, name: &str) -> Result<()> {
    if matches!(name, "" | "." | "..") || name.contains(|it: char| it == '/' || it.is_control()) {
        return Err(Error::invalid(format!("{what} must be a file name, without slashes or control characters")));
    }
    Ok(())
}

/// `a, b`, where a name may be in backticks.
pub(super) fn split_names(list: &str) -> Vec<String> {
    list.split(',').map(|name| name.trim().trim_matches('`').to_owned()).collect()
}

/// Bytes, or a number with KB, MB, GB or TB.
fn parse_size(text: &str) -> Result<u64> {
    let text = text.trim().to_ascii_uppercase();
    let (digits, unit) = text.split_at(text.find(|it: char| !it.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim_start();
    let power = ["", "K", "M", "G", "T"].iter().position(|&known| known == unit.strip_suffix('B').unwrap_or(unit));
    let bytes = digits.parse::<u64>().ok().zip(power).and_then(|(count, power)| count.checked_mul(1 << (10 * power)));
    bytes
        .filter(|&bytes| bytes >= MIN_FILE_BYTES)
        .ok_or_else(|| Error::invalid("max_file_size must be 1KB or more, written like 1048576, 512MB or 2GB"))
}

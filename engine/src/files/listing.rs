//! What a call gives in place of the files' rows: their names, or their columns.

use chrono::NaiveDateTime;
use wharf_catalog::ColumnType;

use super::options::ReadOptions;
use super::source::FileColumn;
use crate::error::{Error, Result};
use crate::listing::Cell::{Number, Text, Time};
use crate::listing::{Columns, in_memory, wall_clock};
use crate::remote::RemoteFile;
use crate::sql::NamedTable;
use crate::zone::Zone;

const COLUMNS: Columns<(String, ColumnType)> = &[
    ("Field", Text(|(name, _)| Some(name.clone()))),
    ("Type", Text(|(_, column_type)| Some(column_type.to_string()))),
    ("Null", Text(|_| Some("YES".to_owned()))),
];

const ENTRIES: Columns<Entry> = &[
    ("PATH", Text(|entry| Some(entry.url.clone()))),
    ("SIZE", Number(|entry| Some(entry.size as i64))),
    ("IS_DIR", Number(|entry| Some(entry.is_directory.into()))),
    ("MODIFICATION_TIME", Time(|entry| entry.modified)),
];

struct Entry {
    url: String,
    size: u64,
    is_directory: bool,
    modified: Option<NaiveDateTime>,
}

pub(super) fn columns(columns: &[FileColumn]) -> Result<NamedTable> {
    in_memory(COLUMNS, &columns.iter().map(|it| (it.name.clone(), it.column_type.clone())).collect::<Vec<_>>())
}

/// `files` are in order. Unless the listing is recursive, a subdirectory stands for its files.
pub(super) fn files(
    files: Vec<RemoteFile>,
    options: &ReadOptions,
    is_described: bool,
    zone: &Zone,
) -> Result<NamedTable> {
    if is_described {
        return Err(Error::unsupported("DESC with list_files_only is not supported; use SELECT"));
    }
    let entry = |file: RemoteFile| {
        let subdirectory = options.paths.iter().filter(|_| !options.lists_recursively).find_map(|path| {
            let parent = path.trim_end_matches('/');
            let (name, _) = file.url.strip_prefix(parent)?.strip_prefix('/')?.split_once('/')?;
            Some(format!("{parent}/{name}"))
        });
        match subdirectory {
            Some(url) => Entry { url, size: 0, is_directory: true, modified: None },
            None => Entry {
                size: file.size,
                is_directory: false,
                modified: wall_clock(file.modified_ms, zone),
                url: file.url,
            },
        }
    };
    let mut entries: Vec<_> = files.into_iter().map(entry).collect();
    entries.dedup_by(|one, other| one.url == other.url);
    in_memory(ENTRIES, &entries)
}

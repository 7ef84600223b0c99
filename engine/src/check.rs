//! Verifies a whole data directory, and changes nothing in it. A server may be using it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use wharf_catalog::{Catalog, CatalogCopy, FileContents};

use crate::directory::unusable;
use crate::error::{Error, Result};
use crate::table::checksums::{Checksums, damaged};
use crate::table::{TABLES, directory_of, hold_files};

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckReport {
    /// The table files that were read.
    pub files: u64,
    pub bytes: u64,
    /// One sentence for each. None means that the directory is sound.
    pub problems: Vec<String>,
}

/// A data directory at one moment. Its files stay for as long as this lives.
pub(crate) struct Moment {
    pub catalog: CatalogCopy,
    scratch: TempDir,
    _hold: File,
}

impl Moment {
    pub fn take(data_dir: &Path) -> Result<Self> {
        let hold =
            hold_files(data_dir).map_err(|error| unusable(data_dir, format!("cannot open {TABLES}/: {error}")))?;
        let scratch = TempDir::with_prefix("wharf-").map_err(Error::storage)?;
        let catalog = CatalogCopy::take(data_dir, &scratch.path().join(Catalog::FILE_NAME));
        Ok(Self {
            catalog: catalog.map_err(|error| Error::from(error).context(data_dir.display()))?,
            scratch,
            _hold: hold,
        })
    }

    pub fn catalog_path(&self) -> PathBuf {
        self.scratch.path().join(Catalog::FILE_NAME)
    }
}

/// Reads every record of the catalog and every byte of every table file. It blocks while it does.
pub fn check(data_dir: &Path) -> Result<CheckReport> {
    // First, so that the catalog has heard of whatever a running server has made.
    let found = files_beneath(data_dir, TABLES).map_err(|error| unusable(data_dir, error))?;
    let moment = Moment::take(data_dir)?;
    let (files, mut report) = (moment.catalog.files()?, CheckReport::default());
    report.problems = moment.catalog.damaged_records()?;
    let has_whole_catalog = report.problems.is_empty();
    for file in &files {
        report.problems.extend(verify(data_dir, file).err().map(|error| error.to_string()));
        (report.files, report.bytes) = (report.files + 1, report.bytes + file.bytes);
    }
    // A damaged record no longer says which file is its own.
    if has_whole_catalog {
        let known = files.iter().map(|file| file.path.clone()).chain(moment.catalog.garbage()?);
        let unfinished = moment.catalog.unfinished_transactions()?;
        let directories = unfinished.iter().flat_map(|it| it.tables.iter().map(|&table| directory_of(it, table)));
        let known: HashSet<PathBuf> = known.chain(directories).map(PathBuf::from).collect();
        let is_stray = |path: &&String| {
            !Path::new(path).ancestors().any(|part| known.contains(part)) && data_dir.join(path).exists()
        };
        report
            .problems
            .extend(found.iter().filter(is_stray).map(|path| format!("The file {path} belongs to no table")));
    }
    Ok(report)
}

fn verify(data_dir: &Path, record: &FileContents) -> Result<()> {
    let (mut checksums, mut buffer) = (Checksums::new(record.block_bytes), vec![0; 256 << 10]);
    let mut file = File::open(data_dir.join(&record.path)).map_err(|error| damaged(record, error))?;
    while let length @ 1.. = file.read(&mut buffer).map_err(|error| damaged(record, error))? {
        checksums.update(&buffer[..length]);
    }
    checksums.verify(record)
}

/// Their paths start from `root`.
fn files_beneath(root: &Path, directory: &str) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(root.join(directory)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let path = format!("{directory}/{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() { files.extend(files_beneath(root, &path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

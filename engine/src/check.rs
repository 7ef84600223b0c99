//! Verifies a whole data directory, and changes nothing in it. A server may be using it.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use tempfile::TempDir;
use wharf_catalog::{Catalog, CatalogCopy};

use crate::directory::{TABLES, unusable};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::table::{Place, directory_of, hold_files};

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
    pub async fn take(data_dir: &Path) -> Result<Self> {
        let data_dir = data_dir.to_owned();
        tokio::task::spawn_blocking(move || Self::take_blocking(&data_dir)).await?
    }

    fn take_blocking(data_dir: &Path) -> Result<Self> {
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

    /// Those of the paths that the catalog has not heard of.
    fn unknown(&self, mut paths: Vec<String>) -> Result<Vec<String>> {
        let held = self.catalog.files()?.into_iter().map(|file| file.path.clone()).chain(self.catalog.garbage()?);
        let unfinished = self.catalog.unfinished_transactions()?;
        let directories = unfinished.iter().flat_map(|it| it.tables.iter().map(|&table| directory_of(it, table)));
        let known: HashSet<PathBuf> = held.chain(directories).map(PathBuf::from).collect();
        paths.retain(|path| !Path::new(path).ancestors().any(|part| known.contains(part)));
        Ok(paths)
    }
}

/// Reads every record of the catalog and every byte of every table file.
pub async fn check(options: &Options) -> Result<CheckReport> {
    let moment = Moment::take(&options.data_dir).await?;
    let (place, files) = (Place::new(&moment.catalog.storage()?, options)?, moment.catalog.files()?);
    let mut report = CheckReport { problems: moment.catalog.damaged_records()?, ..CheckReport::default() };
    let has_whole_catalog = report.problems.is_empty();
    for file in &files {
        let verified = place.read(file).try_for_each(async |_| Ok(())).await;
        report.problems.extend(verified.err().map(|error| error.to_string()));
        (report.files, report.bytes) = (report.files + 1, report.bytes + file.bytes);
    }
    // A damaged record no longer says which file is its own.
    if has_whole_catalog {
        let mut strays = moment.unknown(place.list().await?)?;
        if !strays.is_empty() {
            // A running server may have made them since the moment, and may have removed them again.
            strays = Moment::take(&options.data_dir).await?.unknown(strays)?;
            let still_there: HashSet<_> = place.list().await?.into_iter().collect();
            strays.retain(|path| still_there.contains(path));
        }
        report.problems.extend(strays.iter().map(|path| format!("The file {path} belongs to no table")));
    }
    Ok(report)
}

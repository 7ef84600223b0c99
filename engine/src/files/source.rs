//! The files of one call, and the columns that they have together.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use wharf_catalog::ColumnType;

use super::options::ReadOptions;
use super::path_values::path_value;
use super::sample::{Sampled, merge, sample};
use crate::error::{Error, Result};
use crate::formats::SourceFile;
use crate::remote::{Remote, RemoteFile};
use crate::zone::Zone;

const CONCURRENT_SAMPLES: usize = 4;

#[derive(Debug)]
pub(super) struct Source {
    pub options: ReadOptions,
    pub files: Vec<RemoteFile>,
    /// Those from the path come last.
    pub columns: Vec<FileColumn>,
    pub zone: Zone,
    pub remote: Arc<Remote>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileColumn {
    pub name: String,
    pub column_type: ColumnType,
    pub is_from_path: bool,
}

impl Source {
    pub async fn new(options: ReadOptions, files: Vec<RemoteFile>, remote: Arc<Remote>, zone: Zone) -> Result<Self> {
        let mut source = Self { options, files, columns: Vec::new(), zone, remote };
        let mut stored = match &source.options.declared {
            Some(declared) => declared.clone(),
            None => source.sample_files().await?,
        };
        let mut from_path = Vec::new();
        for name in &source.options.path_columns {
            source.files.iter().try_for_each(|file| path_value(&file.url, name).map(drop))?;
            // A column that the files hold as well keeps its type, and is still read from the path.
            let known = stored.iter().position(|(known, _)| known.to_lowercase() == name.to_lowercase());
            from_path.push(known.map_or((name.clone(), ColumnType::String), |known| stored.remove(known)));
        }
        let column = |is_from_path| move |(name, column_type)| FileColumn { name, column_type, is_from_path };
        source.columns = stored.into_iter().map(column(false)).chain(from_path.into_iter().map(column(true))).collect();
        let mut names = HashSet::new();
        match source.columns.iter().find(|column| !names.insert(column.name.to_lowercase())) {
            Some(column) => Err(Error::invalid(format!("Duplicate column: {}", column.name))),
            None => Ok(source),
        }
    }

    /// Takes files evenly from the first to the last, since columns tend to be added over time.
    async fn sample_files(&self) -> Result<Vec<(String, ColumnType)>> {
        let count = self.options.sample_files.min(self.files.len());
        let samples = (0..count).map(|index| {
            let file = &self.files[index * (self.files.len() - 1) / (count - 1).max(1)];
            async move { sample(&open(&self.remote, file).await?, &self.options).await }.boxed()
        });
        let mut samples = stream::iter(samples.collect::<Vec<_>>()).buffered(CONCURRENT_SAMPLES);
        let mut columns = Sampled::new();
        while let Some(more) = samples.try_next().await? {
            merge(&mut columns, more);
        }
        if columns.is_empty() {
            let paths = self.options.paths.join(", ");
            return Err(Error::unreadable(format!("No row at {paths} shows the columns; give the schema property")));
        }
        Ok(columns.into_iter().map(|(name, found)| (name, found.column_type())).collect())
    }
}

pub(super) async fn open(remote: &Remote, file: &RemoteFile) -> Result<SourceFile> {
    let (store, meta) = remote.store(file).await.map_err(|error| error.context(&file.url))?;
    Ok(SourceFile { store, meta, url: file.url.clone() })
}

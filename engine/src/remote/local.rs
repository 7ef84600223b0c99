//! `file://`. The root rule is applied to every directory opened and every file matched, and
//! again when a file is read, since a link can change in between.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use object_store::local::LocalFileSystem;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::runtime::Handle;

use super::glob::Pattern;
use super::listing::{self, Directories, Entry, FileVersion, Wanted};
use super::{AccessPolicy, RemoteFile};
use crate::error::{Error, Result};

const URL_PREFIX: &str = "file://";

pub(super) fn check(patterns: &[Pattern], policy: &AccessPolicy) -> Result<()> {
    patterns.iter().try_for_each(|pattern| {
        let fixed: PathBuf = std::iter::once("/").chain(pattern.fixed_segments()).collect();
        policy.resolve(&fixed).map(drop)
    })
}

pub(super) struct LocalFiles {
    pub policy: Arc<AccessPolicy>,
    pub io: Handle,
}

impl LocalFiles {
    pub async fn list(&self, root: &str, patterns: &[Pattern]) -> Result<Vec<RemoteFile>> {
        let matched = listing::expand(self, root, patterns).await?;
        self.blocking(|policy| matched.into_iter().filter_map(|file| admit(file, policy).transpose()).collect()).await
    }

    pub async fn store(&self, file: &RemoteFile) -> Result<(Arc<dyn ObjectStore>, ObjectMeta)> {
        let path = path_of(file).to_owned();
        let real = self.blocking(move |policy| policy.resolve(&path)).await?;
        let location = object_store::path::Path::from_absolute_path(real).map_err(Error::unreadable)?;
        let store = LocalFileSystem::new();
        let meta = store.head(&location).await.map_err(|error| match error {
            object_store::Error::NotFound { .. } => Error::unreadable("the file was removed before it could be read"),
            other => Error::unreadable(other),
        })?;
        if (meta.size, meta.last_modified.timestamp_millis()) != (file.size, file.modified_ms) {
            return Err(Error::unreadable("the file changed after it was listed; load it again once it is complete"));
        }
        Ok((Arc::new(store), meta))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&AccessPolicy) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let policy = Arc::clone(&self.policy);
        self.io.spawn_blocking(move || work(&policy)).await?
    }
}

#[async_trait]
impl Directories for LocalFiles {
    async fn entries(&self, directory: &str, wanted: &Wanted) -> Result<Vec<Entry>> {
        let (directory, wanted) = (Path::new("/").join(directory), wanted.clone());
        self.blocking(move |policy| {
            // A root's parent is outside the roots, so a lone name is judged by its own path.
            let path = if let Wanted::Named(name) = &wanted { directory.join(name) } else { directory };
            let Some(real) = policy.resolve_unless_data(&path)? else { return Ok(Vec::new()) };
            let found = match wanted {
                Wanted::Named(name) => entry(&real, name).map(|entry| vec![entry]),
                Wanted::StartingWith(prefix) => read_directory(&real, &prefix),
                Wanted::Everything => check_no_loop(&path, &real).and_then(|()| read_directory(&real, "")),
            };
            match found {
                Err(error) if is_absent(&error) => Ok(Vec::new()),
                other => other.map_err(|error| cannot_read(&path, &error)),
            }
        })
        .await
    }
}

fn read_directory(directory: &Path, prefix: &str) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for child in fs::read_dir(directory)? {
        let child = child?;
        let name = child.file_name().to_string_lossy().into_owned();
        if name.starts_with(prefix) {
            match entry(&child.path(), name) {
                Err(error) if is_absent(&error) => {}
                other => entries.push(other?),
            }
        }
    }
    Ok(entries)
}

/// A broken link counts as a file, so that matching it fails the load and loses no rows quietly.
fn entry(path: &Path, name: String) -> io::Result<Entry> {
    let metadata = fs::metadata(path).or_else(|_| fs::symlink_metadata(path))?;
    Ok(Entry { name, file: (!metadata.is_dir()).then(|| version(&metadata)) })
}

fn version(metadata: &Metadata) -> FileVersion {
    let modified_ms = metadata.modified().map_or(0, |time| DateTime::<Utc>::from(time).timestamp_millis());
    FileVersion { size: metadata.len(), modified_ms, e_tag: None }
}

fn check_no_loop(directory: &Path, real: &Path) -> io::Result<()> {
    if directory.ancestors().skip(1).any(|ancestor| ancestor.canonicalize().is_ok_and(|other| other == real)) {
        return Err(io::Error::other("it is a link to a directory that contains it"));
    }
    Ok(())
}

fn admit(file: RemoteFile, policy: &AccessPolicy) -> Result<Option<RemoteFile>> {
    let path = path_of(&file);
    let Some(real) = policy.resolve_unless_data(path)? else { return Ok(None) };
    // Opening a pipe would block for ever.
    if !fs::metadata(real).map_err(|error| cannot_read(path, &error))?.is_file() {
        return Err(Error::unreadable(format!("{} is not a regular file", path.display())));
    }
    Ok(Some(file))
}

fn path_of(file: &RemoteFile) -> &Path {
    Path::new(file.url.strip_prefix(URL_PREFIX).unwrap_or(&file.url))
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn cannot_read(path: &Path, error: &io::Error) -> Error {
    Error::unreadable(format!("cannot read {}: {error}", path.display()))
}

//! A directory of this machine. The root rule is applied at every step, since a link can change.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use tempfile::TempPath;
use tokio::runtime::Handle;

use super::{Directory, Parts};
use crate::directory::{create_parents, start_write_back, sync_parent};
use crate::error::{Error, Result};
use crate::remote::AccessPolicy;
use crate::remote::local::LocalFiles;

/// Less than this is not worth a request to the disk of its own.
const WRITE_BACK_BYTES: usize = 128 << 10;

pub(super) struct LocalDirectory {
    path: PathBuf,
    policy: Arc<AccessPolicy>,
    io: Handle,
}

impl LocalDirectory {
    pub fn new(files: &LocalFiles, path: &str) -> Result<Self> {
        let path = Path::new("/").join(path);
        files.policy.resolve(&path)?;
        Ok(Self { path, policy: files.policy.clone(), io: files.io.clone() })
    }

    /// Works on the real path of a name, off the async threads.
    async fn at<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (path, policy) = (self.path.join(name), self.policy.clone());
        self.io.spawn_blocking(move || work(&policy.resolve(&path)?).map_err(Error::unreadable)).await?
    }
}

#[async_trait]
impl Directory for LocalDirectory {
    fn can_rename(&self) -> bool {
        true
    }

    /// None holds a descriptor between its writes.
    fn max_open_files(&self) -> usize {
        2048
    }

    async fn exists(&self, name: &str) -> Result<bool> {
        self.at(name, |path| Ok(path.symlink_metadata().is_ok())).await
    }

    async fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.at(name, move |path| File::open(path)?.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())).await
    }

    async fn write(&self, name: &str, mut parts: Parts) -> Result<()> {
        self.at(name, |path| create_parents(path).and_then(|()| File::create_new(path).map(drop))).await?;
        let mut offset = 0;
        while let Some(part) = parts.try_next().await? {
            let length = part.len();
            let append = move |path: &Path| {
                let mut file = File::options().append(true).open(path)?;
                file.write_all(&part)?;
                if length >= WRITE_BACK_BYTES {
                    start_write_back(&file, offset, length);
                }
                Ok(())
            };
            self.at(name, append).await?;
            offset += length as u64;
        }
        self.at(name, |path| File::options().append(true).open(path)?.sync_all().and_then(|()| sync_parent(path))).await
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = self.at(from, |path| Ok(path.to_owned())).await?;
        let rename = |to: &Path| {
            create_parents(to)?;
            let mut from = TempPath::try_from_path(from)?;
            // After a crash, a file that is gone counts as moved.
            from.disable_cleanup(true);
            from.persist_noclobber(to)?;
            // A failure must leave no file that the caller does not know to be its own.
            sync_parent(to).inspect_err(|_| _ = fs::remove_file(to))
        };
        self.at(to, rename).await
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.at(name, |path| match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(()),
            outcome => outcome.and_then(|()| sync_parent(path)),
        })
        .await
    }
}

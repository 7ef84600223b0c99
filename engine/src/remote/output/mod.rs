//! Reading and writing files beneath one directory of any store.

mod hdfs;
mod local;
mod objects;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::client::Client;
use super::location::Location;
use super::{Remote, escape};
use crate::error::{Error, Result};

const CONCURRENT_REMOVALS: usize = 16;

/// A file's content. An error in it abandons the file.
type Parts = BoxStream<'static, Result<Bytes>>;

/// Names are relative to the directory, and may have slashes. Errors may hold secrets.
#[async_trait]
pub(crate) trait Directory: Send + Sync {
    fn can_rename(&self) -> bool;

    /// The most files that should be in the middle of being written.
    fn max_open_files(&self) -> usize;

    /// Fails soon, and before anything is written, if the store does not answer.
    async fn probe(&self) -> Result<()> {
        self.exists("_probe").await.map(drop)
    }

    async fn exists(&self, name: &str) -> Result<bool>;

    /// Fails unless the file has all of the range.
    async fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes>;

    /// Returns once the file is durable. Its directories are created. After an error of the kind
    /// `Source`, an object may have landed all the same.
    async fn write(&self, name: &str, parts: Parts) -> Result<()>;

    /// Never replaces a file. Its directories are created.
    async fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Removes a file, or a directory with all that it holds. One that is absent is no error.
    async fn remove(&self, name: &str) -> Result<()>;

    /// For a store whose directories outlast their files.
    async fn remove_if_empty(&self, _name: &str) {}
}

#[derive(Clone)]
pub(crate) struct Destination {
    /// It ends with a slash.
    pub url: String,
    pub directory: Arc<dyn Directory>,
}

impl Destination {
    pub fn is_local(&self) -> bool {
        self.url.starts_with("file:")
    }
}

impl Remote {
    /// Removes the files that match a pattern within the directory, and whose names there pass the test.
    pub async fn remove_matching(
        &self,
        destination: &Destination,
        pattern: &str,
        test: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let files = self.list(&format!("{}{pattern}", escape(&destination.url))).await?;
        let mut names: Vec<_> = files.into_iter().map(|file| file.url[destination.url.len()..].to_owned()).collect();
        names.retain(|name| test(name));
        let remove = |name: String| async move { destination.directory.remove(&name).await };
        stream::iter(names).map(Ok).try_for_each_concurrent(CONCURRENT_REMOVALS, remove).await
    }

    /// The directory that `url` names, taken literally. Makes no request and creates nothing.
    pub fn destination(&self, url: &str) -> Result<Destination> {
        let location = Location::parse(url)?;
        let mut path = String::new();
        for segment in location.path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
            if segment == ".." || segment.contains(char::is_control) {
                return Err(Error::invalid("'..' and control characters are not allowed in a path"));
            }
            path += &format!("{segment}/");
        }
        let url = format!("{}{path}", location.root());
        let directory: Arc<dyn Directory> = match &*self.client(&location).map_err(|error| self.scrub(error))? {
            Client::Http(store) => Arc::new(objects::Prefix { store: store.clone(), path }),
            Client::Hdfs(hdfs) => Arc::new(hdfs::HdfsDirectory { hdfs: hdfs.clone(), path }),
            Client::Local(files) => Arc::new(local::LocalDirectory::new(files, &path)?),
        };
        Ok(Destination { url, directory })
    }
}

fn too_short() -> Error {
    Error::unreadable("it is shorter than when it was written")
}

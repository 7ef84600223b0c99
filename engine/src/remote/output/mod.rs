//! Writing files beneath one directory of any store.

mod hdfs;
mod local;
mod objects;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use super::Remote;
use super::client::Client;
use super::location::Location;
use crate::error::{Error, Result};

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

    /// Returns once the file is durable. Its directories are created. After an error of the kind
    /// `Source`, an object may have landed all the same.
    async fn write(&self, name: &str, parts: Parts) -> Result<()>;

    /// Never replaces a file. Its directories are created.
    async fn rename(&self, from: &str, to: &str) -> Result<()>;

    /// Removes a file, or a directory with all that it holds. One that is absent is no error.
    async fn remove(&self, name: &str) -> Result<()>;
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

//! Table files in an object store or in HDFS.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use wharf_catalog::StorageRecord;

use crate::directory::TABLES;
use crate::error::{Error, Result};
use crate::formats::Chunks;
use crate::options::Options;
use crate::properties::Properties;
use crate::remote::{AccessPolicy, Credentials, Destination, Remote, escape};

/// Each holds some 40 MB of parts.
const CONCURRENT_UPLOADS: usize = 4;
const CONCURRENT_REMOVALS: usize = 16;

/// All that a machine needs to reach the files. It holds secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RemoteAddress {
    url: String,
    properties: Properties,
    timeout: Duration,
}

impl RemoteAddress {
    /// None if the files are in the data directory.
    pub(super) fn new(record: &StorageRecord, options: &Options) -> Option<Self> {
        Some(Self {
            url: format!("{}/{}/", record.url.as_ref()?.trim_end_matches('/'), record.id),
            properties: options.storage_properties.iter().cloned().collect(),
            timeout: options.remote_timeout,
        })
    }
}

/// Paths are those of the catalog.
pub(crate) struct RemoteFiles {
    pub address: RemoteAddress,
    pub io: Handle,
    remote: Remote,
    destination: Destination,
    uploads: Semaphore,
}

impl RemoteFiles {
    /// Makes no request.
    pub fn new(address: RemoteAddress, allow_instance_role: bool, io: &Handle) -> Result<Arc<Self>> {
        if address.url.starts_with("file:") || !address.url.contains("://") {
            return Err(Error::invalid(
                "--storage takes a URL such as s3://bucket/prefix or hdfs://host:port/path; for a directory, use --data-dir",
            ));
        }
        let connect = || {
            let mut properties = address.properties.clone();
            let credentials = Credentials::new(&mut properties)?;
            properties.finish()?;
            let policy = AccessPolicy::new(&[], "/".as_ref(), allow_instance_role)?;
            let remote = Remote::new(credentials, Arc::new(policy.with_remotes(None, address.timeout)), io.clone());
            remote.destination(&address.url).map(|destination| (remote, destination))
        };
        let (remote, destination) = connect().map_err(|error| {
            error.context("cannot use --storage, whose keys come from AWS_* variables or from [storage_properties]")
        })?;
        Ok(Arc::new(Self { address, io: io.clone(), remote, destination, uploads: Semaphore::new(CONCURRENT_UPLOADS) }))
    }

    pub async fn probe(&self) -> Result<()> {
        self.explained("reach", "", self.destination.directory.probe().await)
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        self.explained("find", path, self.destination.directory.exists(path).await)
    }

    pub async fn read(&self, path: &str, range: Range<u64>) -> Result<Bytes> {
        self.explained("read", path, self.destination.directory.read(path, range).await)
    }

    pub async fn write(&self, path: &str, content: Chunks) -> Result<()> {
        let _turn = self.uploads.acquire().await;
        self.explained("write", path, self.destination.directory.write(path, content).await)
    }

    pub async fn list(&self) -> Result<Vec<String>> {
        let url = &self.destination.url;
        let files = self.explained("list", TABLES, self.remote.list(&format!("{}{TABLES}/", escape(url))).await)?;
        Ok(files.into_iter().map(|file| file.url[url.len()..].to_owned()).collect())
    }

    pub async fn remove(&self, paths: &[String]) -> Result<()> {
        let directory = &self.destination.directory;
        let remove = |path: String| async move { self.explained("remove", &path, directory.remove(&path).await) };
        stream::iter(paths.to_vec()).map(Ok).try_for_each_concurrent(CONCURRENT_REMOVALS, remove).await?;
        let mut parents: Vec<_> = paths.iter().filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
        parents.dedup();
        for parent in parents {
            directory.remove_if_empty(parent).await;
        }
        Ok(())
    }

    pub async fn remove_directory(&self, path: &str) -> Result<()> {
        let outcome = match self.destination.directory.can_rename() {
            true => self.destination.directory.remove(path).await,
            false => self.remote.remove_matching(&self.destination, &format!("{path}/"), |_| true).await,
        };
        self.explained("remove", path, outcome)
    }

    fn explained<T>(&self, action: &str, path: &str, outcome: Result<T>) -> Result<T> {
        let url = &self.destination.url;
        outcome.map_err(|error| self.remote.scrub(Error::storage(format!("cannot {action} {url}{path}: {error}"))))
    }
}

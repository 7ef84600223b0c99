//! One job's connections to its stores.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use chrono::DateTime;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::credentials::Target;
use super::hdfs_store::Hdfs;
use super::http::HttpStore;
use super::listing::expand;
use super::local::{self, LocalFiles};
use super::location::Location;
use super::{AccessPolicy, Credentials, RemoteFile, glob};
use crate::error::{Error, Result};
use crate::properties::Properties;

pub(crate) struct Remote {
    credentials: Credentials,
    policy: Arc<AccessPolicy>,
    io: Handle,
    /// By scheme and authority.
    clients: Mutex<HashMap<String, Arc<Client>>>,
}

/// A job's keys as plain data, from which another machine makes its own [`Remote`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Access {
    properties: Properties,
    /// Why the job's user may borrow nothing from a machine.
    refusal: Option<Error>,
}

impl Access {
    pub fn connect(&self, policy: &Arc<AccessPolicy>, io: &Handle) -> Result<Arc<Remote>> {
        let policy = self.refusal.clone().map_or_else(|| policy.clone(), |refusal| Arc::new(policy.refusing(refusal)));
        Ok(Arc::new(Remote::new(Credentials::new(&mut self.properties.clone())?, policy, io.clone())))
    }
}

pub(super) enum Client {
    Http(HttpStore),
    Hdfs(Hdfs),
    Local(LocalFiles),
}

impl Remote {
    /// Sockets are driven by `io`, so that busy decoders cannot make a request time out.
    pub fn new(credentials: Credentials, policy: Arc<AccessPolicy>, io: Handle) -> Self {
        Self { credentials, policy, io, clients: Mutex::default() }
    }

    pub fn access(&self) -> Access {
        Access { properties: self.credentials.given.clone(), refusal: self.policy.check_may_borrow().err() }
    }

    /// The files that a path or glob names, sorted by URL.
    pub async fn list(&self, url: &str) -> Result<Vec<RemoteFile>> {
        let location = Location::parse(url)?;
        self.matching_files(&location).await.map_err(|error| self.scrub(error.context(format!("cannot list {url}"))))
    }

    /// The store that serves a listed file, and the file's name and version there.
    pub async fn store(&self, file: &RemoteFile) -> Result<(Arc<dyn ObjectStore>, ObjectMeta)> {
        let location = Location::parse(&file.url)?;
        let meta = ObjectMeta {
            location: Path::parse(location.path).map_err(Error::unreadable)?,
            last_modified: DateTime::from_timestamp_millis(file.modified_ms).unwrap_or_default(),
            size: file.size,
            e_tag: file.e_tag.clone(),
            version: None,
        };
        match &*self.client(&location).map_err(|error| self.scrub(error))? {
            Client::Http(store) => Ok((Arc::clone(&store.reader), meta)),
            Client::Hdfs(hdfs) => Ok((hdfs.file(meta.clone()), meta)),
            Client::Local(files) => files.store(file).await,
        }
    }

    /// Removes this job's secrets from a message. A store's errors may quote its requests.
    pub fn scrub(&self, error: Error) -> Error {
        self.credentials.scrub(error)
    }

    async fn matching_files(&self, location: &Location<'_>) -> Result<Vec<RemoteFile>> {
        let (root, patterns) = (location.root(), glob::parse(location.path)?);
        match &*self.client(location)? {
            Client::Http(store) => expand(store, &root, &patterns).await,
            Client::Hdfs(hdfs) => expand(hdfs, &root, &patterns).await,
            Client::Local(files) => {
                local::check(&patterns, &self.policy)?;
                files.list(&root, &patterns).await
            }
        }
    }

    pub(super) fn client(&self, location: &Location) -> Result<Arc<Client>> {
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&location.root()) {
            return Ok(Arc::clone(client));
        }
        let client = Arc::new(match self.credentials.target(location, &self.policy)? {
            Target::S3(bucket) => Client::Http(HttpStore::new(&bucket, &self.io, self.policy.timeout)?),
            Target::Gcs(bucket) => Client::Http(HttpStore::new(&bucket, &self.io, self.policy.timeout)?),
            Target::Azure(container) => Client::Http(HttpStore::new(&container, &self.io, self.policy.timeout)?),
            Target::Hdfs(cluster) => Client::Hdfs(Hdfs::new(cluster, &self.io)?),
            Target::Local => Client::Local(LocalFiles { policy: Arc::clone(&self.policy), io: self.io.clone() }),
        });
        clients.insert(location.root(), Arc::clone(&client));
        Ok(client)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").finish_non_exhaustive()
    }
}

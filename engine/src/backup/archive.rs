//! The files at a place of backups, through the clients that loads and exports use.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures::TryStreamExt;
use regex::Regex;
use tokio::runtime::Handle;

use super::{BackupPlace, Manifest, manifest_name};
use crate::error::{Error, Result};
use crate::formats::{self, Chunks, SourceFile};
use crate::properties::Properties;
use crate::remote::{AccessPolicy, Credentials, Destination, Remote, RemoteFile, escape};

/// Holds files until they are whole, where the store does not do that itself.
pub(super) const UNFINISHED: &str = "_unfinished";

/// Anything else there is somebody's own, and is left alone.
const OWN_NAMES: &str = r"^(files/[0-9a-f]{32}\.parquet|backups/[0-9]{8}T[0-9]{6}\.[0-9]{3}Z\.(db|json))$";

pub(super) struct Archive {
    remote: Remote,
    pub destination: Destination,
    /// By name, as they were when it was opened.
    pub files: BTreeMap<String, RemoteFile>,
}

impl Archive {
    /// A directory must exist.
    pub async fn open(place: &BackupPlace, data_dir: &Path) -> Result<Self> {
        let (url, roots) = match place.directory() {
            Some(path) => {
                let real = path
                    .canonicalize()
                    .map_err(|error| Error::invalid(format!("cannot use {}: {error}", path.display())))?;
                (format!("file://{}", real.display()), vec![real])
            }
            None => (place.location.clone(), Vec::new()),
        };
        let mut properties = Properties::from_iter(place.properties.clone());
        let credentials = Credentials::new(&mut properties)?;
        properties.finish()?;
        let remote = Remote::new(credentials, Arc::new(AccessPolicy::new(&roots, data_dir, true)?), Handle::current());
        let (destination, mut files) = (remote.destination(&url)?, BTreeMap::new());
        for directory in ["backups/", "files/"] {
            let listed = remote.list(&format!("{}{directory}", escape(&destination.url))).await?;
            files.extend(listed.into_iter().map(|file| (file.url[destination.url.len()..].to_owned(), file)));
        }
        let own = Regex::new(OWN_NAMES).map_err(Error::internal)?;
        files.retain(|name, _| own.is_match(name));
        Ok(Self { remote, destination, files })
    }

    /// From the oldest.
    pub fn backups(&self) -> Vec<&str> {
        self.files.keys().filter_map(|name| name.strip_prefix("backups/")?.strip_suffix(".json")).collect()
    }

    pub async fn manifest(&self, backup: &str) -> Result<Manifest> {
        let name = manifest_name(backup);
        let pieces: Vec<_> = self.read(&name).await?.try_collect().await?;
        serde_json::from_slice(&pieces.concat()).map_err(|error| self.failure("read", &name, Error::unreadable(error)))
    }

    pub async fn read(&self, name: &str) -> Result<Chunks> {
        let file = self.files.get(name).ok_or_else(|| Error::unreadable("it is missing"))?;
        let (store, meta) = self.remote.store(file).await?;
        Ok(formats::read_bytes(&SourceFile { store, meta, url: file.url.clone() }))
    }

    /// The file appears whole or not at all, and is durable.
    pub async fn write(&self, name: &str, content: Chunks) -> Result<()> {
        let directory = &self.destination.directory;
        let write = async {
            if !directory.can_rename() {
                return directory.write(name, content).await;
            }
            let hidden = format!("{UNFINISHED}/{:032x}", rand::random::<u128>());
            directory.write(&hidden, content).await?;
            if self.files.contains_key(name) {
                directory.remove(name).await?;
            }
            directory.rename(&hidden, name).await
        };
        write.await.map_err(|error| self.failure("write", name, error))
    }

    pub async fn remove(&self, name: &str) -> Result<()> {
        self.destination.directory.remove(name).await.map_err(|error| self.failure("remove", name, error))
    }

    pub fn failure(&self, action: &str, name: &str, cause: Error) -> Error {
        self.remote.scrub(cause.context(format!("cannot {action} {}{name}", self.destination.url)))
    }
}

impl BackupPlace {
    pub(super) fn directory(&self) -> Option<&Path> {
        let is_url = self.location.contains("://");
        self.location.strip_prefix("file://").or((!is_url).then_some(&self.location)).map(Path::new)
    }
}

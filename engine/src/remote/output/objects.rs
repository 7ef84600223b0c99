//! S3, GCS and Azure. An object appears whole or not at all, and cannot be renamed.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::TryStreamExt;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload, WriteMultipart};

use super::{Directory, Parts, too_short};
use crate::error::{Error, Result};
use crate::remote::http::{HttpStore, status};

/// S3 takes 10,000 parts, so this allows a file of 80 GB.
const PART_BYTES: usize = 8 << 20;
const PARTS_IN_FLIGHT: usize = 4;

pub(super) struct Prefix {
    pub store: HttpStore,
    /// Empty, or ending with a slash.
    pub path: String,
}

impl Prefix {
    fn key(&self, name: &str) -> Result<Path> {
        Path::parse(format!("{}{name}", self.path)).map_err(Error::invalid)
    }

    fn explained<T>(&self, outcome: object_store::Result<T>) -> Result<T> {
        outcome.map_err(|error| match status(&error.to_string()) {
            Some("401" | "403") => Error::invalid(self.store.explain(&error)),
            _ => self.store.explain(&error),
        })
    }

    async fn send_parts(&self, upload: &mut WriteMultipart, mut parts: Parts, bytes: &mut usize) -> Result<()> {
        while let Some(part) = parts.try_next().await? {
            *bytes += part.len();
            self.explained(upload.wait_for_capacity(PARTS_IN_FLIGHT).await)?;
            upload.put(part);
        }
        self.explained(upload.wait_for_capacity(0).await)
    }
}

#[async_trait]
impl Directory for Prefix {
    fn can_rename(&self) -> bool {
        false
    }

    /// Each holds up to a part in memory.
    fn max_open_files(&self) -> usize {
        32
    }

    async fn probe(&self) -> Result<()> {
        let options = PaginatedListOptions { max_keys: Some(1), ..Default::default() };
        let prefix = Some(self.path.as_str()).filter(|path| !path.is_empty());
        match self.store.patiently(|| self.store.lister.list_paginated(prefix, options.clone())).await {
            // Keys may be allowed to write and not to list.
            Err(error) if status(&error.to_string()) == Some("403") => Ok(()),
            outcome => self.explained(outcome).map(drop),
        }
    }

    async fn exists(&self, name: &str) -> Result<bool> {
        match self.store.reader.head(&self.key(name)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            outcome => self.explained(outcome).map(|_| true),
        }
    }

    async fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        match self.store.reader.get_range(&self.key(name)?, range.clone()).await {
            Err(object_store::Error::NotFound { .. }) => Err(Error::unreadable("it is missing")),
            Ok(bytes) if (bytes.len() as u64) < range.end - range.start => Err(too_short()),
            outcome => self.explained(outcome),
        }
    }

    async fn write(&self, name: &str, mut parts: Parts) -> Result<()> {
        let (key, mut first, mut bytes) = (self.key(name)?, Vec::new(), 0);
        while bytes < PART_BYTES {
            let Some(part) = parts.try_next().await? else {
                return self.explained(self.store.reader.put(&key, PutPayload::from_iter(first)).await).map(drop);
            };
            bytes += part.len();
            first.push(part);
        }
        let upload = self.explained(self.store.patiently(|| self.store.reader.put_multipart(&key)).await)?;
        let mut upload = WriteMultipart::new_with_chunk_size(upload, PART_BYTES);
        first.into_iter().for_each(|part| upload.put(part));
        if let Err(error) = self.send_parts(&mut upload, parts, &mut bytes).await {
            // The store would keep the parts, unseen, and charge for them.
            _ = upload.abort().await;
            return Err(error);
        }
        match upload.finish().await {
            // If only the reply was lost, the upload is gone by the time that the request is repeated.
            Err(_) if self.store.reader.head(&key).await.is_ok_and(|found| found.size == bytes as u64) => Ok(()),
            outcome => self.explained(outcome).map(drop),
        }
    }

    async fn rename(&self, _: &str, _: &str) -> Result<()> {
        Err(Error::internal("an object store cannot rename"))
    }

    async fn remove(&self, name: &str) -> Result<()> {
        match self.store.reader.delete(&self.key(name)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            outcome => self.explained(outcome),
        }
    }
}

//! A directory of HDFS.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use hdfs_native::WriteOptions;

use super::{Directory, Parts, too_short};
use crate::error::{Error, Result};
use crate::remote::hdfs_store::{Hdfs, ask_namenode, read};

const DIRECTORY_PERMISSION: u32 = 0o755;

pub(super) struct HdfsDirectory {
    pub hdfs: Hdfs,
    /// Empty, or ending with a slash.
    pub path: String,
}

impl HdfsDirectory {
    fn path_of(&self, name: &str) -> String {
        format!("/{}{name}", self.path)
    }
}

fn missing() -> Error {
    Error::unreadable("a part of the path is not a directory, or was removed")
}

#[async_trait]
impl Directory for HdfsDirectory {
    fn can_rename(&self) -> bool {
        true
    }

    /// Each holds a pipeline of DataNodes.
    fn max_open_files(&self) -> usize {
        32
    }

    async fn exists(&self, name: &str) -> Result<bool> {
        let path = self.path_of(name);
        Ok(self.hdfs.run(|client| async move { ask_namenode(client.get_file_info(&path)).await }).await?.is_some())
    }

    async fn read(&self, name: &str, range: Range<u64>) -> Result<Bytes> {
        let path = self.path_of(name);
        let bytes = self.hdfs.run(|client| async move {
            let reader = Arc::new(ask_namenode(client.read(&path)).await?);
            if range.end > reader.file_length() as u64 { Ok(None) } else { read(reader, range).await.map(Some) }
        });
        bytes.await?.ok_or_else(|| Error::unreadable("it is missing"))?.ok_or_else(too_short)
    }

    async fn write(&self, name: &str, mut parts: Parts) -> Result<()> {
        let path = self.path_of(name);
        let written = self.hdfs.run(|client| async move {
            let mut file = ask_namenode(client.create(&path, WriteOptions::default())).await?;
            while let Some(part) = parts.next().await {
                match part {
                    Ok(bytes) => file.write_bytes(bytes).await?,
                    Err(error) => return Ok(Err(error)),
                };
            }
            file.close().await.map(Ok)
        });
        written.await?.ok_or_else(missing)?
    }

    async fn rename(&self, from: &str, to: &str) -> Result<()> {
        let (from, to) = (self.path_of(from), self.path_of(to));
        let renamed = self.hdfs.run(|client| async move {
            if let Some((parent, _)) = to.rsplit_once('/').filter(|(parent, _)| !parent.is_empty()) {
                ask_namenode(client.mkdirs(parent, DIRECTORY_PERMISSION, true)).await?;
            }
            ask_namenode(client.rename(&from, &to, false)).await
        });
        renamed.await?.ok_or_else(missing)
    }

    async fn remove(&self, name: &str) -> Result<()> {
        let path = self.path_of(name);
        let removed = self.hdfs.run(|client| async move {
            // A user who could not write here is refused a delete too, even of what is not there.
            ask_namenode(client.get_file_info(&path)).await?;
            ask_namenode(client.delete(&path, true)).await
        });
        removed.await.map(drop)
    }

    async fn remove_if_empty(&self, name: &str) {
        let path = self.path_of(name);
        _ = self.hdfs.run(|client| async move { ask_namenode(client.delete(&path, false)).await }).await;
    }
}

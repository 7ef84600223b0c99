//! A stretch of a source file that a decoder works through from front to back.
//!
//! Remote bytes are fetched whole and ahead of time. Those of a local file are read as they are
//! needed, on the decoder's own thread: they then stay in its cache, and take next to no memory.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use object_store::GetResultPayload;

use super::SourceFile;
use super::fetch::{changed, check_range, get};
use crate::error::{Error, Result};

pub(super) struct LocalFile {
    file: File,
    /// Its length and the time of its last change, when it was found to be the file that was listed.
    version: (u64, SystemTime),
}

impl LocalFile {
    /// None if the file is remote.
    pub async fn open(source: &SourceFile) -> Result<Option<Arc<Self>>> {
        if !source.url.starts_with("file:") {
            return Ok(None);
        }
        let GetResultPayload::File(file, _) = get(source, None).await?.payload else { return Ok(None) };
        Ok(Some(Arc::new(Self { version: version(&file).map_err(Error::unreadable)?, file })))
    }

    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        check_range(&range, self.version.0)?;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let outcome = self.file.read_exact_at(&mut bytes, range.start);
        if version(&self.file).map_err(Error::unreadable)? != self.version {
            return Err(changed());
        }
        outcome.map(|()| bytes.into()).map_err(Error::unreadable)
    }
}

fn version(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

#[derive(Clone)]
pub(super) enum Stored {
    Fetched(Bytes),
    Local(Arc<LocalFile>, Range<u64>),
}

impl Default for Stored {
    fn default() -> Self {
        Self::Fetched(Bytes::new())
    }
}

impl Stored {
    pub fn len(&self) -> usize {
        match self {
            Self::Fetched(bytes) => bytes.len(),
            Self::Local(_, range) => (range.end - range.start) as usize,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The next `count` bytes, or as many as are left.
    pub fn peek(&self, count: usize) -> Result<Bytes> {
        let count = count.min(self.len());
        match self {
            Self::Fetched(bytes) => Ok(bytes.slice(..count)),
            Self::Local(file, range) => file.read(range.start..range.start + count as u64),
        }
    }

    pub fn skip(&mut self, count: usize) {
        let count = count.min(self.len());
        match self {
            Self::Fetched(bytes) => _ = bytes.split_to(count),
            Self::Local(_, range) => range.start += count as u64,
        }
    }

    pub fn take(&mut self, count: usize) -> Result<Bytes> {
        self.peek(count).inspect(|_| self.skip(count))
    }
}

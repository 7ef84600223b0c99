//! Lists and reads HDFS. Every request runs on the I/O runtime and ends when its caller gives up.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use hdfs_native::{Client, HdfsError};
use object_store::path::Path;
use object_store::{
    Attributes, CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, PutMultipartOptions, PutOptions, PutPayload, PutResult,
};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use super::hdfs::HdfsCluster;
use super::keytab::OpenKeytab;
use super::listing::{Directories, Entry, FileVersion, Wanted};
use crate::error::Result;

/// The client's own timeout covers DataNodes only, so a frozen NameNode would hang a job.
const NAMENODE_TIMEOUT: Duration = Duration::from_secs(30);
const READ_RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];
pub(super) const STORE_NAME: &str = "HDFS";

#[derive(Clone)]
pub(super) struct Hdfs(Arc<Connection>);

struct Connection {
    client: Client,
    cluster: HdfsCluster,
    io: Handle,
    _keytab: Option<OpenKeytab>,
}

impl Hdfs {
    pub fn new(cluster: HdfsCluster, io: &Handle) -> Result<Self> {
        let (client, keytab) = cluster.connect(io)?;
        Ok(Self(Arc::new(Connection { client, cluster, io: io.clone(), _keytab: keytab })))
    }

    /// A store that serves this one file.
    pub fn file(&self, meta: ObjectMeta) -> Arc<dyn ObjectStore> {
        Arc::new(HdfsFile { hdfs: self.clone(), meta, reader: OnceCell::new() })
    }

    /// `None` if the path does not exist.
    pub async fn run<T, F>(&self, request: impl FnOnce(Client) -> F) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: Future<Output = hdfs_native::Result<T>> + Send + 'static,
    {
        let (connection, request) = (Arc::clone(&self.0), request(self.0.client.clone()));
        let task = self.0.io.spawn(async move {
            match request.await {
                Ok(answer) => Ok(Some(answer)),
                Err(error) if is_absent(&error) => Ok(None),
                Err(error) => Err(connection.cluster.explain(&error)),
            }
        });
        AbortOnDropHandle::new(task).await?
    }
}

#[async_trait]
impl Directories for Hdfs {
    async fn entries(&self, directory: &str, wanted: &Wanted) -> Result<Vec<Entry>> {
        let directory = format!("/{directory}");
        let entries = match wanted.clone() {
            Wanted::Named(name) => {
                self.run(|client| async move {
                    let status = ask_namenode(client.get_file_info(&format!("{directory}{name}"))).await?;
                    Ok(vec![entry(name, &status)])
                })
                .await?
            }
            Wanted::StartingWith(_) | Wanted::Everything => self.run(|client| list(client, directory)).await?,
        };
        Ok(entries.unwrap_or_default())
    }
}

async fn list(client: Client, directory: String) -> hdfs_native::Result<Vec<Entry>> {
    let path = directory.strip_suffix('/').filter(|path| !path.is_empty()).unwrap_or("/");
    let mut statuses = client.list_status_iter(path, false).into_stream();
    let mut entries = Vec::new();
    while let Some(status) = ask_namenode(async { statuses.next().await.transpose() }).await? {
        // Listing a file yields the file, which is not beneath itself.
        if let Some(name) = status.path.strip_prefix(&directory).filter(|name| !name.is_empty()) {
            entries.push(entry(name.to_owned(), &status));
        }
    }
    Ok(entries)
}

fn entry(name: String, status: &FileStatus) -> Entry {
    let file = FileVersion { size: status.length as u64, modified_ms: status.modification_time as i64, e_tag: None };
    Entry { name, file: (!status.isdir).then_some(file) }
}

pub(super) async fn ask_namenode<T>(request: impl Future<Output = hdfs_native::Result<T>>) -> hdfs_native::Result<T> {
    tokio::time::timeout(NAMENODE_TIMEOUT, request).await.unwrap_or_else(|_| {
        Err(io::Error::other(format!("the NameNode did not answer in {} seconds", NAMENODE_TIMEOUT.as_secs())).into())
    })
}

fn is_absent(error: &HdfsError) -> bool {
    match error {
        HdfsError::FileNotFound(_) => true,
        HdfsError::RPCError(class, _) => {
            class.ends_with("FileNotFoundException") || class.ends_with("ParentNotDirectoryException")
        }
        _ => false,
    }
}

struct HdfsFile {
    hdfs: Hdfs,
    meta: ObjectMeta,
    /// Holds the file's blocks, so every range comes from one version and needs no NameNode.
    reader: OnceCell<Arc<FileReader>>,
}

impl HdfsFile {
    async fn open(&self) -> object_store::Result<Arc<FileReader>> {
        let path = format!("/{}", self.meta.location);
        let opened = self.hdfs.run(|client| async move {
            let reader = ask_namenode(client.read(&path)).await?;
            Ok((reader, ask_namenode(client.get_file_info(&path)).await?.modification_time))
        });
        let (reader, modified_ms) = self.found(opened.await)?;
        let listed = (self.meta.size, self.meta.last_modified.timestamp_millis());
        if (reader.file_length() as u64, modified_ms as i64) != listed {
            let path = self.meta.location.to_string();
            return Err(object_store::Error::Precondition { path, source: "it changed after it was listed".into() });
        }
        Ok(Arc::new(reader))
    }

    fn found<T>(&self, answer: Result<Option<T>>) -> object_store::Result<T> {
        answer.map_err(failure)?.ok_or_else(|| object_store::Error::NotFound {
            path: self.meta.location.to_string(),
            source: "it was removed".into(),
        })
    }
}

/// The range must lie within the file: the reader panics otherwise.
pub(super) async fn read(reader: Arc<FileReader>, range: Range<u64>) -> hdfs_native::Result<Bytes> {
    let mut pauses = READ_RETRY_PAUSES.into_iter();
    loop {
        match (reader.read_range(range.start as usize, (range.end - range.start) as usize).await, pauses.next()) {
            (Err(HdfsError::IOError(_) | HdfsError::DataTransferError(_)), Some(pause)) => {
                tokio::time::sleep(pause).await;
            }
            (outcome, _) => return outcome,
        }
    }
}

fn failure(source: impl std::error::Error + Send + Sync + 'static) -> object_store::Error {
    object_store::Error::Generic { store: STORE_NAME, source: Box::new(source) }
}

fn read_only<T>() -> object_store::Result<T> {
    Err(object_store::Error::NotSupported { source: "a source file in HDFS can only be read".into() })
}

#[async_trait]
impl ObjectStore for HdfsFile {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        let meta = self.found(Ok((*location == self.meta.location).then(|| self.meta.clone())))?;
        options.check_preconditions(&meta)?;
        let range = options.range.map_or(Ok(0..meta.size), |range| range.as_range(meta.size)).map_err(failure)?;
        let reader = Arc::clone(self.reader.get_or_try_init(|| self.open()).await?);
        let bytes = if options.head || range.is_empty() {
            Bytes::new()
        } else {
            self.found(self.hdfs.run(|_| read(reader, range.clone())).await)?
        };
        let payload = GetResultPayload::Stream(stream::iter([Ok(bytes)]).boxed());
        Ok(GetResult { payload, meta, range, attributes: Attributes::default() })
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> object_store::Result<PutResult> {
        read_only()
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        read_only()
    }

    fn delete_stream(
        &self,
        _: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        stream::iter([read_only()]).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        stream::iter([read_only()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> object_store::Result<ListResult> {
        read_only()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> object_store::Result<()> {
        read_only()
    }
}

impl fmt::Display for HdfsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.hdfs.0.cluster.url, self.meta.location)
    }
}

impl fmt::Debug for HdfsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

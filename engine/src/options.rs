//! How an engine is opened.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use crate::remote::DEFAULT_TIMEOUT;

pub(crate) const DEFAULT_MEMORY_LIMIT_BYTES: u64 = 4 << 30;

#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    pub data_dir: PathBuf,
    /// `file://` reaches only what lies beneath these.
    pub file_roots: Vec<PathBuf>,
    /// Bounds the sorts, joins and aggregations of queries, the buffers of loads, and the caches.
    pub memory_limit_bytes: u64,
    /// Makes the allocator give freed memory back to the system. With it, the limit is that of the whole process.
    pub release_memory: Option<fn()>,
    /// Each session's zone until it sets its own.
    pub time_zone: String,
    /// Becomes root's password if root has none.
    pub root_password: Option<String>,
    /// Whether statements may reach storage as this machine, without keys of their own.
    pub allow_instance_role: bool,
    /// The only hosts that statements may name, each as `host`, `host:port` or `*.domain`. None allows any.
    pub allowed_endpoints: Option<Vec<String>>,
    /// How long one request to an object store may take.
    pub remote_timeout: Duration,
    /// A statement that takes this long is logged, under the target `wharf::slow_query`.
    pub slow_query_time: Duration,
    /// A URL in an object store or HDFS at which to keep table files. The catalog remembers it.
    pub storage: Option<String>,
    /// The properties that a load would need for that URL. No statement can borrow them.
    pub storage_properties: Vec<(String, String)>,
    /// Each as `host:port`.
    pub workers: Vec<String>,
    /// What workers know their coordinator by. Without it there can be none.
    pub cluster_token: Option<String>,
    /// The PEM certificates that workers' own are checked against. With them, every call uses TLS.
    pub cluster_ca: Option<String>,
}

impl Options {
    pub fn new(data_dir: impl Into<PathBuf>) -> Self {
        Self {
            data_dir: data_dir.into(),
            file_roots: Vec::new(),
            memory_limit_bytes: DEFAULT_MEMORY_LIMIT_BYTES,
            time_zone: "UTC".to_owned(),
            root_password: None,
            allow_instance_role: false,
            release_memory: None,
            allowed_endpoints: None,
            remote_timeout: DEFAULT_TIMEOUT,
            slow_query_time: Duration::from_secs(5),
            storage: None,
            storage_properties: Vec::new(),
            workers: Vec::new(),
            cluster_token: None,
            cluster_ca: None,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("data_dir", &self.data_dir).finish_non_exhaustive()
    }
}

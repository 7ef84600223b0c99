//! What S3, GCS and Azure share: endpoints, retries, listing by prefix and readable failures.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::client::{HttpError, HttpErrorKind, SpawnedReqwestConnector};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{BackoffConfig, ClientOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use tokio::runtime::Handle;
use url::Url;

use super::hdfs_store::STORE_NAME;
use super::listing::{Directories, Entry, FileVersion, Wanted, check_count};
use super::location::is_name;
use crate::error::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
const MAX_ENDPOINT_BYTES: usize = 1024;

/// Parses `host[:port][/path]`, with or without `http://` or `https://`.
pub(super) fn parse_endpoint(property: &str, text: &str, secure: bool) -> Result<Url> {
    let default_scheme = if secure { "https" } else { "http" };
    let with_scheme = if text.contains("://") { text.to_owned() } else { format!("{default_scheme}://{text}") };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.domain().is_none_or(is_name)
            && url.path().split('/').all(|segment| segment.is_empty() || is_name(segment))
            && !text.contains(['@', '?', '#'])
            && text.len() <= MAX_ENDPOINT_BYTES
    };
    Url::parse(&with_scheme)
        .ok()
        .filter(is_plain)
        .ok_or_else(|| Error::invalid(format!("{property} must be a host name, or an address like http://host:9000")))
}

pub(super) fn without_last_slash(endpoint: &Url) -> &str {
    endpoint.as_str().trim_end_matches('/')
}

/// The settings that every store's builder takes.
pub(super) struct Transport {
    pub options: ClientOptions,
    pub retry: RetryConfig,
    pub connector: SpawnedReqwestConnector,
}

impl Transport {
    /// Listing comes first, when a failure is most likely a mistake in the statement.
    fn for_listing(io: &Handle, timeout: Duration) -> Self {
        Self::new(io, timeout / 3, 5, timeout / 20)
    }

    /// By now the store has answered and work would be lost, so a fault is waited out.
    fn for_reading(io: &Handle, timeout: Duration) -> Self {
        Self::new(io, timeout, 12, 3 * timeout)
    }

    fn new(io: &Handle, request_timeout: Duration, max_retries: usize, retry_timeout: Duration) -> Self {
        let (usual, max_backoff) = (BackoffConfig::default(), retry_timeout / 4);
        let backoff = BackoffConfig { init_backoff: usual.init_backoff.min(max_backoff / 4), max_backoff, ..usual };
        Self {
            options: ClientOptions::new()
                .with_allow_http(true)
                .with_connect_timeout(CONNECT_TIMEOUT)
                .with_timeout(request_timeout),
            retry: RetryConfig { backoff, max_retries, retry_timeout },
            connector: SpawnedReqwestConnector::new(io.clone()),
        }
    }
}

/// A bucket or container whose address and identity are settled.
pub(super) trait Connect {
    type Store: ObjectStore + PaginatedListStore;

    /// Whether a listing leaves out the object whose whole name is the prefix.
    const OMITS_EXACT_MATCH: bool = false;

    fn endpoint(&self) -> &Url;

    fn connect(&self, transport: Transport) -> object_store::Result<Self::Store>;
}

#[derive(Clone)]
pub(super) struct HttpStore {
    pub reader: Arc<dyn ObjectStore>,
    pub lister: Arc<dyn PaginatedListStore>,
    omits_exact_match: bool,
    endpoint: String,
    timeout: Duration,
}

impl HttpStore {
    pub fn new<C: Connect>(target: &C, io: &Handle, timeout: Duration) -> Result<Self> {
        let connect = |transport| target.connect(transport).map_err(Error::invalid);
        Ok(Self {
            reader: Arc::new(connect(Transport::for_reading(io, timeout))?),
            lister: Arc::new(connect(Transport::for_listing(io, timeout))?),
            omits_exact_match: C::OMITS_EXACT_MATCH,
            endpoint: without_last_slash(target.endpoint()).to_owned(),
            timeout,
        })
    }

    /// Repeats a request for as long as the store is there and only unwell. object_store gives up on a
    /// reply that it cannot read to its end, and the lister gives up on everything soon.
    pub async fn patiently<T, F>(&self, request: impl Fn() -> F) -> object_store::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let (started, mut pause) = (Instant::now(), self.timeout / 256);
        loop {
            match request().await {
                Err(error) if may_pass(&error) && started.elapsed() + pause < self.timeout => {
                    tokio::time::sleep(pause).await
                }
                outcome => return outcome,
            }
            pause = (2 * pause).min(self.timeout / 8);
        }
    }

    /// Keys may be allowed to read an object and not to list its bucket.
    async fn read_without_listing(&self, directory: &str, name: &str) -> Option<Entry> {
        let meta = self.reader.head(&Path::parse(format!("{directory}{name}")).ok()?).await.ok()?;
        file_entry(directory, meta)
    }

    pub fn explain(&self, error: &object_store::Error) -> Error {
        explain(&self.endpoint, error)
    }
}

/// For a store of any kind. Those that are not reached over HTTP say plainly what is wrong.
pub(crate) fn explain_read(error: &object_store::Error) -> Error {
    match error {
        object_store::Error::Generic { store: STORE_NAME | "LocalFileSystem", .. } => Error::unreadable(error),
        _ => explain("the store", error),
    }
}

/// Gives the cause of a failed request, without what its reply echoes of it.
fn explain(endpoint: &str, error: &object_store::Error) -> Error {
    let text = error.to_string();
    Error::unreadable(match status(&text) {
        Some(status) => {
            let meaning = match status {
                "401" | "403" => "refused access; check the keys and their permissions",
                "404" => "has no such bucket",
                _ => "failed the request",
            };
            let details: Vec<_> = ["Code", "Message"].iter().filter_map(|tag| element(&text, tag)).collect();
            format!("{endpoint} {meaning} ({})", [&[status], details.as_slice()].concat().join(": "))
        }
        None if text.contains("redirect") => {
            format!("{endpoint} says that the bucket is elsewhere; check the region and the endpoint")
        }
        None => {
            format!("the request to {endpoint} failed: {}", causes(error).last().unwrap_or(error))
        }
    })
}

#[async_trait]
impl Directories for HttpStore {
    async fn entries(&self, directory: &str, wanted: &Wanted) -> Result<Vec<Entry>> {
        let (mut start, delimiter) = match wanted {
            Wanted::Named(start) | Wanted::StartingWith(start) => (start.clone(), Some("/".into())),
            Wanted::Everything => (String::new(), None),
        };
        if self.omits_exact_match {
            start.pop();
        }
        let prefix = Some(format!("{directory}{start}")).filter(|prefix| !prefix.is_empty());
        let mut options = PaginatedListOptions { delimiter, ..PaginatedListOptions::default() };
        let mut entries = Vec::new();
        loop {
            let page = match self.patiently(|| self.lister.list_paginated(prefix.as_deref(), options.clone())).await {
                Ok(page) => page,
                Err(error) => {
                    if let Wanted::Named(name) = wanted
                        && status(&error.to_string()) == Some("403")
                        && let Some(entry) = self.read_without_listing(directory, name).await
                    {
                        return Ok(vec![entry]);
                    }
                    return Err(self.explain(&error));
                }
            };
            let names = page.result.common_prefixes.iter().filter_map(|path| path.as_ref().strip_prefix(directory));
            entries.extend(names.map(|name| Entry { name: name.to_owned(), file: None }));
            // In a flat listing, a directory's marker cannot be told from an empty file.
            let objects = page.result.objects.into_iter().filter(|meta| meta.size > 0 || *wanted != Wanted::Everything);
            entries.extend(objects.filter_map(|meta| file_entry(directory, meta)));
            check_count(entries.len())?;
            match page.page_token.filter(|token| !token.is_empty()) {
                None => return Ok(entries),
                token if token == options.page_token => {
                    return Err(Error::unreadable(format!("{} keeps sending the same page of names", self.endpoint)));
                }
                token => options.page_token = token,
            }
        }
    }
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source())
}

/// A store that cannot be connected to is more likely misnamed than down.
fn may_pass(error: &object_store::Error) -> bool {
    match status(&error.to_string()) {
        Some(status) => matches!(status, "408" | "429" | "500" | "502" | "503" | "504"),
        None => causes(error)
            .find_map(|cause| cause.downcast_ref::<HttpError>())
            .is_some_and(|cause| cause.kind() != HttpErrorKind::Connect),
    }
}

/// `None` for the marker of `directory` itself.
fn file_entry(directory: &str, meta: ObjectMeta) -> Option<Entry> {
    let name = meta.location.as_ref().strip_prefix(directory)?.to_owned();
    let file = FileVersion { size: meta.size, modified_ms: meta.last_modified.timestamp_millis(), e_tag: meta.e_tag };
    Some(Entry { name, file: Some(file) })
}

/// object_store keeps the type of a failed request private, so its text is all there is.
pub(crate) fn status(error: &str) -> Option<&str> {
    error.split_once("status code: ")?.1.get(..3)
}

/// The first line of an element of an error's body. Other elements echo the signed request.
fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{tag}>"))?.1.split(['<', '\n']).next()
}

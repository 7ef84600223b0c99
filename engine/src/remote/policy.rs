//! What a statement may borrow from the machine that the server runs on, and which others it may reach.

use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;

use super::Endpoints;
use crate::error::{Error, ErrorKind, Result};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct AccessPolicy {
    /// These paths and the next hold no links.
    file_roots: Vec<PathBuf>,
    data_dir: PathBuf,
    allow_instance_role: bool,
    /// Set for a user who may borrow nothing.
    refusal: Option<Error>,
    /// What a worker is denied, its coordinator may yet be allowed.
    is_of_worker: bool,
    /// None allows any.
    endpoints: Option<Endpoints>,
    /// For one request to an object store.
    pub(super) timeout: Duration,
}

impl AccessPolicy {
    pub fn refusing(&self, refusal: Error) -> Self {
        let (endpoints, timeout) = (self.endpoints.clone(), self.timeout);
        Self {
            file_roots: Vec::new(),
            data_dir: PathBuf::new(),
            allow_instance_role: false,
            refusal: Some(refusal),
            is_of_worker: self.is_of_worker,
            endpoints,
            timeout,
        }
    }

    pub fn with_remotes(self, endpoints: Option<Endpoints>, timeout: Duration) -> Self {
        Self { endpoints, timeout, ..self }
    }

    pub fn of_worker(self) -> Self {
        Self { is_of_worker: true, ..self }
    }

    /// `address` is `host` or `host:port`.
    pub fn check_address(&self, address: &str) -> Result<()> {
        self.endpoints.as_ref().map_or(Ok(()), |endpoints| endpoints.check(address))
    }

    pub(super) fn check_endpoint(&self, url: &Url) -> Result<()> {
        self.check_address(&format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        ))
    }

    pub fn check_may_borrow(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    pub fn new(file_roots: &[PathBuf], data_dir: &Path, allow_instance_role: bool) -> Result<Self> {
        let unusable =
            |what: &str, path: &Path, error| Error::invalid(format!("cannot use {what} {}: {error}", path.display()));
        let file_roots = file_roots
            .iter()
            .map(|root| root.canonicalize().map_err(|error| unusable("the file root", root, error)))
            .collect::<Result<_>>()?;
        let data_dir =
            std::path::absolute(data_dir).map_err(|error| unusable("the data directory", data_dir, error))?;
        Ok(Self {
            file_roots,
            data_dir: follow_links(&data_dir),
            allow_instance_role,
            refusal: None,
            is_of_worker: false,
            endpoints: None,
            timeout: DEFAULT_TIMEOUT,
        })
    }

    /// Where a relative path starts.
    pub fn first_root(&self) -> Option<&Path> {
        self.file_roots.first().map(PathBuf::as_path)
    }

    /// Where an absolute path really leads, if statements may read there.
    pub(super) fn resolve(&self, path: &Path) -> Result<PathBuf> {
        self.resolve_unless_data(path)?.ok_or_else(|| {
            Error::invalid(format!(
                "{} is inside the data directory, which statements cannot read or write",
                path.display()
            ))
        })
    }

    /// `None` for the data directory: it often lies beneath a root, and wildcards pass over it.
    pub(super) fn resolve_unless_data(&self, path: &Path) -> Result<Option<PathBuf>> {
        self.check_may_borrow()?;
        let real = follow_links(path);
        if real.starts_with(&self.data_dir) {
            return Ok(None);
        }
        if self.file_roots.iter().any(|root| real.starts_with(root)) {
            return Ok(Some(real));
        }
        let roots: Vec<_> = self.file_roots.iter().map(|root| root.to_string_lossy()).collect();
        Err(self.denial(format!(
            "{} leads outside the file roots ({}); move it there, or start the server with another --file-root",
            path.display(),
            if roots.is_empty() { "none".to_owned() } else { roots.join(", ") }
        )))
    }

    /// `asked_by` names what wants the machine's identity, and `instead` the properties that avoid it.
    pub(super) fn check_instance_role(&self, asked_by: &str, instead: &str) -> Result<()> {
        self.check_may_borrow().map_err(|refusal| refusal.context(format!("Without {instead}")))?;
        if self.allow_instance_role {
            return Ok(());
        }
        Err(self.denial(format!(
            "{asked_by} would use the server's own identity; give {instead}, \
             or start the server with --allow-instance-role"
        )))
    }

    /// After a fault in a source, the coordinator tries the work itself.
    fn denial(&self, message: String) -> Error {
        Error::new(if self.is_of_worker { ErrorKind::Source } else { ErrorKind::Invalid }, message)
    }
}

/// Resolves as much of the path as exists, so a refusal never tells whether a file does.
fn follow_links(path: &Path) -> PathBuf {
    let resolved = path.ancestors().find_map(|ancestor| {
        let mut real = ancestor.canonicalize().ok()?;
        real.extend(path.strip_prefix(ancestor).ok()?);
        Some(real)
    });
    resolved.unwrap_or_else(|| path.to_owned())
}

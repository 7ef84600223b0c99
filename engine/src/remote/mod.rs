//! Files outside the data directory: object stores, HDFS and `file://`.
//!
//! A statement's storage properties become [`Credentials`]. A job wraps them in its own
//! [`Remote`], which expands paths into [`RemoteFile`]s and hands out the store that serves each.
//! Clients are never shared between jobs, so two jobs on one bucket keep their own keys.

mod azure;
mod client;
mod credentials;
mod endpoints;
#[cfg(test)]
mod fuzz;
mod gcs;
mod glob;
mod hdfs;
mod hdfs_store;
mod http;
mod keytab;
mod listing;
mod local;
mod location;
mod output;
mod policy;
mod s3;
mod s3_address;
#[cfg(test)]
mod tests;

pub(crate) use client::{Access, Remote};
pub(crate) use credentials::Credentials;
pub(crate) use endpoints::Endpoints;
pub(crate) use glob::escape;
pub(crate) use http::{explain_read, status};
pub(crate) use output::Destination;
pub(crate) use policy::{AccessPolicy, DEFAULT_TIMEOUT};
use serde::{Deserialize, Serialize};

/// A file as it was when it was listed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RemoteFile {
    /// The scheme, the authority and the file's name as stored: nothing is percent-encoded.
    pub url: String,
    pub size: u64,
    pub modified_ms: i64,
    pub e_tag: Option<String>,
}

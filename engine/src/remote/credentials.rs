//! A statement's storage properties. They live in memory only, for as long as the job.

use std::cmp::Reverse;
use std::fmt;

use super::azure::{AzureContainer, AzureProperties};
use super::gcs::{GcsBucket, GcsProperties};
use super::hdfs::{HdfsCluster, HdfsProperties};
use super::location::{Location, Service};
use super::s3::{S3Bucket, S3Properties};
use super::{AccessPolicy, glob, local};
use crate::error::{Error, Result};
use crate::properties::Properties;

/// Hiding shorter text would garble a message and show the secret by its gaps.
const MIN_SECRET_BYTES: usize = 4;

/// Pool sizes, buffers, retries and Java class names, as they follow `fs.<store>.`.
const HADOOP_TUNING: [&str; 19] = [
    "attempts.maximum",
    "block.size",
    "buffer.dir",
    "connection.establish.timeout",
    "connection.maximum",
    "connection.request.timeout",
    "connection.timeout",
    "experimental.input.fadvise",
    "fast.upload",
    "impl",
    "impl.disable.cache",
    "max.total.tasks",
    "multipart.size",
    "multipart.threshold",
    "paging.maximum",
    "readahead.range",
    "retry.interval",
    "retry.limit",
    "threads.max",
];
const OTHER_TUNING: [&str; 7] = [
    "AWS_MAX_CONNECTIONS",
    "AWS_REQUEST_TIMEOUT_MS",
    "AWS_CONNECTION_TIMEOUT_MS",
    "s3.connection.maximum",
    "s3.connection.request.timeout",
    "s3.connection.timeout",
    "io.file.buffer.size",
];

#[derive(Clone)]
pub(crate) struct Credentials {
    /// What the others were made from.
    pub(super) given: Properties,
    s3: S3Properties,
    gcs: GcsProperties,
    azure: AzureProperties,
    hdfs: HdfsProperties,
}

/// Everything needed to reach one store.
pub(super) enum Target {
    S3(S3Bucket),
    Gcs(GcsBucket),
    Azure(AzureContainer),
    Hdfs(HdfsCluster),
    Local,
}

impl Credentials {
    /// Takes the storage properties and leaves the others.
    pub fn new(properties: &mut Properties) -> Result<Self> {
        properties.take_matching(is_tuning);
        let mut given = properties.clone();
        let (s3, gcs) = (S3Properties::take(properties)?, GcsProperties::take(properties)?);
        let (azure, hdfs) = (AzureProperties::take(properties)?, HdfsProperties::take(properties)?);
        given.take_matching(|key| properties.iter().any(|(left, _)| left == key));
        Ok(Self { given, s3, gcs, azure, hdfs })
    }

    /// Refuses a path that no job could read, without using the network.
    pub fn check(&self, url: &str, policy: &AccessPolicy) -> Result<()> {
        let location = Location::parse(url)?;
        let patterns = glob::parse(location.path)?;
        match self.target(&location, policy)? {
            Target::Local => local::check(&patterns, policy),
            _ => Ok(()),
        }
    }

    pub(super) fn target(&self, location: &Location, policy: &AccessPolicy) -> Result<Target> {
        Ok(match location.service {
            Service::S3(vendor) => Target::S3(self.s3.bucket(vendor, location, policy)?),
            Service::Gcs if !self.gcs.has_identity() && self.s3.has_keys() => {
                Target::S3(self.s3.google_bucket(location, policy)?)
            }
            Service::Gcs => Target::Gcs(self.gcs.bucket(location, policy)?),
            Service::Azure => Target::Azure(self.azure.container(location, policy)?),
            Service::Hdfs => Target::Hdfs(self.hdfs.cluster(location, policy)?),
            Service::Local => Target::Local,
        })
    }

    pub(super) fn scrub(&self, error: Error) -> Error {
        let mut secrets = [self.s3.secrets(), self.gcs.secrets(), self.azure.secrets(), self.hdfs.secrets()].concat();
        secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
        // A secret that holds another goes first, or its remainder would stay.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        let mut message = error.to_string();
        for secret in secrets {
            let in_url: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            message = message.replace(&secret, "***").replace(&in_url, "***");
        }
        Error::new(error.kind(), message)
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}

fn is_tuning(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let hadoop_setting = key.strip_prefix("fs.").and_then(|rest| rest.split_once('.'));
    hadoop_setting.is_some_and(|(_, setting)| HADOOP_TUNING.contains(&setting))
        || OTHER_TUNING.iter().any(|name| name.eq_ignore_ascii_case(&key))
}

/// Pasted values often carry stray blanks, and templates leave unused ones empty.
pub(super) fn take_text(properties: &mut Properties, names: &[&str]) -> Option<String> {
    properties.take(names).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Refuses a property unless it is absent, empty or `false`.
pub(super) fn refuse(properties: &mut Properties, names: &[&str], instead: &str) -> Result<()> {
    for name in names {
        if take_text(properties, &[name]).is_some_and(|value| !value.eq_ignore_ascii_case("false")) {
            return Err(Error::unsupported(format!("{name} is not supported; {instead}")));
        }
    }
    Ok(())
}

//! A storage URL, split by hand: `?` and `#` belong to its path and `%` encodes nothing.

use crate::error::{Error, Result};

/// The companies whose stores speak the S3 protocol. Each has its own property names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vendor {
    Amazon,
    Alibaba,
    Tencent,
    Huawei,
    Volcengine,
    Kingsoft,
    Baidu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Service {
    S3(Vendor),
    Gcs,
    Azure,
    Hdfs,
    Local,
}

const SCHEMES: [(&str, Service); 18] = [
    ("s3", Service::S3(Vendor::Amazon)),
    ("s3a", Service::S3(Vendor::Amazon)),
    ("s3n", Service::S3(Vendor::Amazon)),
    ("oss", Service::S3(Vendor::Alibaba)),
    ("cos", Service::S3(Vendor::Tencent)),
    ("cosn", Service::S3(Vendor::Tencent)),
    ("obs", Service::S3(Vendor::Huawei)),
    ("tos", Service::S3(Vendor::Volcengine)),
    ("ks3", Service::S3(Vendor::Kingsoft)),
    ("bos", Service::S3(Vendor::Baidu)),
    ("gs", Service::Gcs),
    ("wasb", Service::Azure),
    ("wasbs", Service::Azure),
    ("abfs", Service::Azure),
    ("abfss", Service::Azure),
    ("hdfs", Service::Hdfs),
    ("viewfs", Service::Hdfs),
    ("file", Service::Local),
];

const MAX_AUTHORITY_BYTES: usize = 400;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Location<'a> {
    /// In lower case.
    pub scheme: &'static str,
    pub service: Service,
    /// A bucket, `container@host`, a NameNode or a name service. Empty for a local file.
    pub authority: &'a str,
    /// Without the leading slash.
    pub path: &'a str,
}

impl<'a> Location<'a> {
    pub fn parse(url: &'a str) -> Result<Self> {
        let Some((written, rest)) = url.split_once(":/") else {
            return Err(Error::invalid(format!(
                "path '{url}' has no scheme; write it like s3://bucket/key, hdfs://host:port/path or file:///path"
            )));
        };
        let Some(&(scheme, service)) = SCHEMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(written)) else {
            let known = SCHEMES.map(|(name, _)| name).join(", ");
            return Err(Error::unsupported(format!("the scheme {written}:// is not supported; use one of {known}")));
        };
        let (authority, path) = match rest.strip_prefix('/') {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None => ("", rest),
        };
        let authority = if service == Service::Local && authority == "localhost" { "" } else { authority };
        let location = Self { scheme, service, authority, path };
        location.check_authority()?;
        Ok(location)
    }

    /// What every URL of this store begins with.
    pub fn root(&self) -> String {
        format!("{}://{}/", self.scheme, self.authority)
    }

    /// The authority is never quoted: Hadoop once allowed `key:secret@` there.
    fn check_authority(&self) -> Result<()> {
        let authority = self.authority;
        let (valid, form) = match self.service {
            Service::S3(_) | Service::Gcs => (is_name(authority), "bucket/key"),
            Service::Azure => (authority.splitn(2, '@').all(is_name), "container@account.blob.core.windows.net/path"),
            Service::Hdfs => (authority.is_empty() || is_host_and_port(authority), "host:port/path"),
            Service::Local => {
                if authority.is_empty() {
                    return Ok(());
                }
                return Err(Error::invalid("a file:// path must be absolute, with three slashes: file:///path"));
            }
        };
        if valid && authority.len() <= MAX_AUTHORITY_BYTES {
            return Ok(());
        }
        let scheme = self.scheme;
        Err(Error::invalid(format!(
            "the path must have the form {scheme}://{form}, with wildcards only after the third slash \
             and with keys given as properties"
        )))
    }
}

/// Whether the text is safe as part of a host name and as a segment of a request's path.
pub(super) fn is_name(text: &str) -> bool {
    text.bytes().any(|byte| byte != b'.')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_$".contains(&byte))
}

fn is_host_and_port(authority: &str) -> bool {
    url::Url::parse(&format!("hdfs://{authority}"))
        .is_ok_and(|url| url.host_str().is_some_and(|host| host.starts_with('[') || is_name(host)))
        && !authority.contains(['@', '?', '#'])
}

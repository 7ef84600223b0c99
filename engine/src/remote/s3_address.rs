//! Where an S3 request goes, and which region signs it.

use url::Url;

use super::location::Vendor;
use crate::error::{Error, Result};

pub(super) const DEFAULT_REGION: &str = "us-east-1";

/// These clouds want the bucket in the host name, whatever scheme a statement uses for them.
const VIRTUAL_HOSTED_DOMAINS: [&str; 9] = [
    ".amazonaws.com",
    ".amazonaws.com.cn",
    ".aliyuncs.com",
    ".myqcloud.com",
    ".myhuaweicloud.com",
    ".volces.com",
    ".ivolces.com",
    ".ksyuncs.com",
    ".bcebos.com",
];

pub(super) struct Address {
    pub bucket: String,
    /// With the bucket in its host name if `virtual_hosted`, as object_store expects.
    pub endpoint: Url,
    pub virtual_hosted: bool,
    pub region: String,
}

impl Address {
    pub fn new(
        vendor: Vendor,
        authority: &str,
        mut endpoint: Url,
        region: Option<String>,
        path_style: Option<bool>,
    ) -> Result<Self> {
        // An IP address or a lone name such as `localhost` has no subdomains.
        let Some(written) = endpoint.domain().filter(|host| host.contains('.')) else {
            let region = region.unwrap_or_else(|| DEFAULT_REGION.to_owned());
            return Ok(Self { bucket: authority.to_owned(), endpoint, virtual_hosted: false, region });
        };
        // Hadoop lets the endpoint follow the bucket, and consoles show it the other way round.
        let bucket = authority.strip_suffix(&format!(".{written}")).unwrap_or(authority);
        let is_cloud = VIRTUAL_HOSTED_DOMAINS.iter().any(|domain| written.ends_with(domain));
        let without_bucket = written.strip_prefix(&format!("{bucket}.")).filter(|rest| is_cloud && names_service(rest));
        let service = s3_host(without_bucket.unwrap_or(written));

        // A certificate's wildcard covers one label, and host names have no case.
        let fits_host = bucket.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let virtual_hosted = path_style.map_or(fits_host && (is_cloud || vendor != Vendor::Amazon), |path| !path);
        let region = region.unwrap_or_else(|| region_of(&service).unwrap_or(DEFAULT_REGION).to_owned());
        let host = if virtual_hosted { format!("{bucket}.{service}") } else { service };
        endpoint.set_host(Some(&host)).map_err(|_| Error::invalid(format!("{host} is not a valid host name")))?;
        Ok(Self { bucket: bucket.to_owned(), endpoint, virtual_hosted, region })
    }
}

fn names_service(host: &str) -> bool {
    matches!(host.split(['.', '-']).next(), Some("s3" | "oss" | "cos" | "obs" | "tos" | "ks3"))
}

/// BOS and TOS serve the S3 protocol at another host than their own.
fn s3_host(host: &str) -> String {
    if host.ends_with(".bcebos.com") && !host.starts_with("s3.") {
        return format!("s3.{host}");
    }
    match host.strip_prefix("tos-") {
        Some(rest) if host.ends_with("volces.com") && !rest.starts_with("s3-") => format!("tos-s3-{rest}"),
        _ => host.to_owned(),
    }
}

fn region_of(host: &str) -> Option<&str> {
    let labels: Vec<_> = host.split('.').filter(|label| *label != "dualstack").collect();
    match labels[..] {
        ["s3" | "s3-fips" | "cos" | "obs", region, _, _, ..] => Some(region),
        [first, ..] if VIRTUAL_HOSTED_DOMAINS.iter().any(|domain| host.ends_with(domain)) => {
            let region = ["s3-", "oss-", "tos-s3-", "ks3-"].iter().find_map(|prefix| first.strip_prefix(prefix))?;
            Some(region.trim_end_matches("-internal"))
        }
        _ => None,
    }
}

//! The hosts that statements may name.

use url::Url;

use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Endpoints(Vec<Allowed>);

#[derive(Clone, Debug)]
struct Allowed {
    host: String,
    /// For the hosts beneath `host`, in its place.
    is_domain: bool,
    port: Option<u16>,
}

impl Endpoints {
    /// Each is `host` or `*.domain`, with or without `:port`.
    pub fn new(patterns: &[String]) -> Result<Self> {
        let parse = |pattern: &String| {
            let address = pattern.strip_prefix("*.");
            let (host, port) = host_and_port(address.unwrap_or(pattern)).ok_or_else(|| {
                Error::invalid(format!("--allowed-endpoint {pattern} is not of the form HOST, HOST:PORT or *.DOMAIN"))
            })?;
            Ok(Allowed { host, is_domain: address.is_some(), port })
        };
        patterns.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    /// Names are compared as they are written, and are not resolved.
    pub(super) fn check(&self, address: &str) -> Result<()> {
        let allows = |(host, port): (String, Option<u16>)| {
            self.0.iter().any(|allowed| {
                let is_beneath = || host.strip_suffix(&allowed.host).is_some_and(|rest| rest.ends_with('.'));
                (if allowed.is_domain { is_beneath() } else { host == allowed.host })
                    && allowed.port.is_none_or(|allowed| port == Some(allowed))
            })
        };
        if host_and_port(address).is_some_and(allows) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "Statements may not reach {address}; the server's --allowed-endpoint does not list it"
        )))
    }
}

/// In the one spelling that a client gives a host, so that `0x7f.1` is `127.0.0.1`.
fn host_and_port(address: &str) -> Option<(String, Option<u16>)> {
    let written =
        Url::parse(&format!("any://{address}")).ok().filter(|_| !address.contains(['/', '\\', '@', '?', '#', '*']))?;
    Some((url::Host::parse(written.host_str()?).ok()?.to_string(), written.port()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_listed_is_allowed() {
        let listed = ["lake.example:9000", "*.S3.example", "127.0.0.1", "[::1]:80"].map(str::to_owned);
        let endpoints = Endpoints::new(&listed).unwrap();
        for address in
            ["LAKE.example:9000", "a.s3.example:443", "a.b.s3.example", "127.0.0.1:1", "0x7f.1:2", "[0::1]:80"]
        {
            assert!(endpoints.check(address).is_ok(), "{address}");
        }
        for address in [
            "lake.example:9001",
            "lake.example",
            "a.lake.example:9000",
            "s3.example:443",
            "as3.example:443",
            "a.s3.example.other.example:443",
            "other.example/a.s3.example",
            "a.s3.example@other.example",
            "localhost:1",
            "",
        ] {
            assert!(endpoints.check(address).is_err(), "{address}");
        }
        for pattern in ["", "*", "http://lake.example", "a*.example", "lake.example:port"] {
            assert!(Endpoints::new(&[pattern.to_owned()]).is_err(), "{pattern}");
        }
    }
}

//! Keeps a page of another site from using its visitor's browser against this server.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};

/// A browser may attach a remembered login to a request that another site makes.
pub(super) fn is_from_another_site(headers: &HeaderMap) -> bool {
    // Browsers send this one only to HTTPS and to loopback.
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let host_of = |origin: &str| origin.split_once("://").map(|(_, host)| host.to_owned());
    headers
        .get(header::ORIGIN)
        .is_some_and(|origin| origin.to_str().ok().and_then(host_of).as_deref() != Some(host(headers)))
}

/// A site can point its own name at this server, and is then the same site. Only a password keeps it out.
pub(super) fn is_browser_by_name(headers: &HeaderMap) -> bool {
    let is_fixed = |host: &str| host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let is_browser = headers.contains_key(header::ORIGIN) || headers.contains_key("sec-fetch-site");
    is_browser && !host(headers).parse::<Authority>().is_ok_and(|authority| is_fixed(authority.host()))
}

fn host(headers: &HeaderMap) -> &str {
    headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
}

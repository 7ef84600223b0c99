//! Who sent a request, and the addresses at which they can reach us.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use wharf_engine::{LoadReport, StreamRequest, TransactionName, TransactionStep};

use super::cross_site::{is_browser_by_name, is_from_another_site};
use super::reply::Json;
use super::sessions::Owner;
use super::{Api, Role};
use crate::admission::Verdict;
use crate::server::reachable;

/// Marks a request that has been redirected, where one port does both jobs.
const REDIRECTED: &str = "redirected=true";
/// Asks the frontend port to take the body itself, since a page may call no other.
const NO_REDIRECT: &str = "redirect=false";

/// Extracting it checks the login.
pub(super) struct Caller {
    pub api: Arc<Api>,
    pub user: String,
    pub address: IpAddr,
    headers: HeaderMap,
    uri: Uri,
}

/// Why a login failed.
pub(super) struct Denied(pub String);

/// In the shapes of both dialects at once.
impl IntoResponse for Denied {
    fn into_response(self) -> Response {
        let body = json!({ "status": "FAILED", "Status": "Fail", "msg": self.0, "Message": self.0, "code": 401, "data": self.0 });
        (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, r#"Basic realm="""#)], Json(body)).into_response()
    }
}

impl FromRequestParts<Arc<Api>> for Caller {
    type Rejection = Denied;

    async fn from_request_parts(request: &mut Parts, api: &Arc<Api>) -> Result<Self, Denied> {
        if is_from_another_site(&request.headers) {
            return Err(Denied("Access denied for a request from another site".to_owned()));
        }
        let address =
            request.extensions.get::<ConnectInfo<SocketAddr>>().map_or(api.address, |peer| peer.0).ip().to_canonical();
        let (user, password) =
            basic_login(&request.headers).ok_or_else(|| Denied("no valid Basic authorization".to_owned()))?;
        if password.is_empty() && is_browser_by_name(&request.headers) {
            let advice = "open the server as localhost or by its IP address, or set a password";
            return Err(Denied(format!("Access denied for a browser without a password; {advice}")));
        }
        let is_right = || api.engine.verify_password(&user, &address.to_string(), &password);
        let verdict = api.logins.attempt(&user, address, is_right).await;
        if verdict != Verdict::Admitted {
            return Err(Denied(format!("Access denied for {user}@{address}{}", verdict.advice())));
        }
        Ok(Self { api: api.clone(), user, address, headers: request.headers.clone(), uri: request.uri.clone() })
    }
}

fn basic_login(headers: &HeaderMap) -> Option<(String, Vec<u8>)> {
    let (scheme, encoded) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let mut decoded = BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("Basic"))?;
    let password = decoded.split_off(decoded.iter().position(|&byte| byte == b':')?).split_off(1);
    Some((String::from_utf8(decoded).ok()?, password))
}

impl Caller {
    /// None if it is missing, empty or not UTF-8.
    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty())
    }

    pub fn owner(&self) -> Owner {
        (self.user.clone(), self.address)
    }

    pub async fn step_transaction(&self, database: &str, name: TransactionName, step: TransactionStep) -> LoadReport {
        self.api.engine.step_transaction(self.request_in(database), name, step).await
    }

    fn request_in(&self, database: &str) -> StreamRequest {
        let mut request = StreamRequest::default();
        (request.database, request.user, request.client) =
            (database.to_owned(), self.user.clone(), self.address.to_string());
        request
    }

    /// Fails with the name of a header that is not UTF-8.
    pub fn stream_request(&self, database: &str, table: &str) -> Result<StreamRequest, String> {
        let mut request = self.request_in(database);
        request.table = table.to_owned();
        for (name, value) in self.headers.iter().filter(|(name, _)| *name != header::AUTHORIZATION) {
            let value = str::from_utf8(value.as_bytes()).map_err(|_| format!("The header {name} is not UTF-8"))?;
            request.options.push((name.to_string(), value.to_owned()));
        }
        Ok(request)
    }

    /// The host and port that the caller used.
    pub fn own_address(&self) -> (String, u16) {
        let listening = reachable(self.api.address).to_string();
        let named = |text: &str| text.parse::<Authority>().ok().filter(|authority| !authority.host().is_empty());
        let authority = self.header("host").and_then(named).or_else(|| named(&listening));
        authority.map(|authority| self.host_and_port(&authority)).unwrap_or_default()
    }

    /// Where the caller can send a body.
    pub fn backend_address(&self) -> (String, u16) {
        match (&self.api.advertised, self.api.role) {
            (Some(advertised), _) => self.host_and_port(advertised),
            (None, Role::Frontend) => (self.own_address().0, self.api.backend_port),
            (None, _) => self.own_address(),
        }
    }

    fn host_and_port(&self, authority: &Authority) -> (String, u16) {
        (authority.host().to_owned(), authority.port_u16().unwrap_or(if self.scheme() == "https" { 443 } else { 80 }))
    }

    fn scheme(&self) -> &'static str {
        if self.header("x-forwarded-proto") == Some("https") { "https" } else { "http" }
    }

    pub fn backend_url(&self, path_and_query: &str) -> String {
        let (host, port) = self.backend_address();
        format!("{}://{host}:{port}{path_and_query}", self.scheme())
    }

    /// The answer of a port that leaves bodies to the backend. It depends on the headers alone.
    ///
    /// Some clients ask without a body first, and go on only after a 307. So a single port gives them one.
    pub fn redirect(&self) -> Option<Response> {
        let has_body = self.header("transfer-encoding").is_some()
            || self.header("content-length").is_some_and(|length| length != "0");
        let target = match self.api.role {
            _ if self.uri.query() == Some(NO_REDIRECT) => return None,
            Role::Frontend => self.uri.path_and_query()?.to_string(),
            Role::Both if !has_body && self.uri.query() != Some(REDIRECTED) => {
                format!("{}?{REDIRECTED}", self.uri.path())
            }
            Role::Both | Role::Backend => return None,
        };
        let location = self.backend_url(&target);
        let advice = format!("Send the load to {location}; curl does so if it is given --location-trusted");
        let body = Json(json!({ "Status": "Fail", "Message": advice }));
        Some((StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, location)], body).into_response())
    }
}

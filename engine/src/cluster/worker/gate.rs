//! Admits the calls that have the token and come from this version, and moves their work off the sockets' threads.

use std::convert::Infallible;
use std::sync::Arc;

use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request, Response};
use tower::{Service, ServiceExt};

use crate::cluster::link::{TOKEN_HEADER, VERSION_HEADER};

pub(super) struct Gate {
    token: HeaderValue,
    version: &'static str,
    cpu: Handle,
    /// So that a probe every few seconds does not fill the log.
    last_refusal: Mutex<String>,
}

impl Gate {
    pub fn new(token: HeaderValue, version: &'static str, cpu: Handle) -> Arc<Self> {
        Arc::new(Self { token, version, cpu, last_refusal: Mutex::default() })
    }

    pub async fn serve<S>(self: Arc<Self>, request: Request<Body>, service: S) -> Result<Response<Body>, Infallible>
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send> + Send + 'static,
    {
        if let Some(refusal) = self.refusal(request.headers()) {
            if std::mem::replace(&mut *self.last_refusal.lock(), refusal.message().to_owned()) != refusal.message() {
                tracing::warn!(reason = refusal.message(), "refusing calls");
            }
            return Ok(refusal.into_http());
        }
        // A busy worker is still alive.
        if request.uri().path().ends_with("/GetWorkerInfo") {
            return service.oneshot(request).await;
        }
        // The lanes of a task run on the runtime that handles its call.
        let reply = AbortOnDropHandle::new(self.cpu.spawn(service.oneshot(request))).await;
        reply.unwrap_or_else(|_| Ok(Status::internal("internal error; see the worker's log").into_http()))
    }

    fn refusal(&self, headers: &HeaderMap) -> Option<Status> {
        if !headers.get(TOKEN_HEADER).is_some_and(|token| token.as_bytes().ct_eq(self.token.as_bytes()).into()) {
            return Some(Status::unauthenticated(
                "the cluster token is wrong; give both ends the same --cluster-token",
            ));
        }
        let theirs = headers.get(VERSION_HEADER).and_then(|version| version.to_str().ok()).unwrap_or("unknown");
        (theirs != self.version).then(|| {
            let versions = format!("the worker has version {} and the coordinator {theirs:.40}", self.version);
            Status::failed_precondition(format!("{versions}; run the same version of Wharf on both"))
        })
    }
}

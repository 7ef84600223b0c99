//! One HTTP connection. It is closed once no request has been in progress for too long.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::settings::SocketLimits;
use crate::stop::Stop;

/// The connection is not idle while a clone of this lives. Each request carries one.
#[derive(Clone)]
pub(super) struct InProgress {
    _count: Arc<Counted>,
}

struct Counted(watch::Sender<usize>);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.send_modify(|requests| *requests -= 1);
    }
}

pub(super) async fn serve(socket: TcpStream, peer: SocketAddr, routes: Router, limits: SocketLimits, stop: Stop) {
    // A small reply must not wait for an acknowledgement of the `100 Continue` before it.
    _ = socket.set_nodelay(true);
    let (routes, (requests, counts)) = (TowerToHyperService::new(routes), watch::channel(0));
    let answer = move |mut request: Request<Incoming>| {
        requests.send_modify(|requests| *requests += 1);
        let in_progress = InProgress { _count: Arc::new(Counted(requests.clone())) };
        request.extensions_mut().insert(ConnectInfo(peer));
        request.extensions_mut().insert(in_progress.clone());
        let reply = routes.call(request);
        async move { (reply.await, in_progress).0 }
    };
    let mut connection = pin!(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer)));
    tokio::select! {
        biased;
        _ = &mut connection => {}
        () = idle_for_too_long(counts, limits) => {}
        () = stop.begun.cancelled() => {
            connection.as_mut().graceful_shutdown();
            stop.forced.run_until_cancelled(connection).await;
        }
    }
}

/// Bytes that do not complete a request's head, and replies that are left unread, count as idleness.
async fn idle_for_too_long(mut requests: watch::Receiver<usize>, limits: SocketLimits) {
    let mut patience = limits.login_timeout;
    while let Ok(Ok(())) = timeout(patience, requests.changed()).await {
        _ = requests.wait_for(|&requests| requests == 0).await;
        patience = limits.http_idle_timeout;
    }
}

pub(crate) fn refusal(message: &str) -> Vec<u8> {
    let body = serde_json::json!({ "Status": "Fail", "Message": message }).to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    format!("HTTP/1.1 503 Service Unavailable\r\n{headers}\r\n\r\n{body}").into_bytes()
}

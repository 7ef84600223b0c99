//! The MySQL protocol.
//!
//! `opensrv-mysql` dispatches commands, decodes parameters and encodes results, but it never sees the
//! socket. It frees a buffer that is still in use when one read holds two packets, has no size limit,
//! and answers OK to commands it does not know. So a gate stands between the two:
//!
//! ```text
//! client ⇄ TLS, login, gate ── one checked command ──▶ opensrv ──▶ handler ──▶ Session
//!                       ▲                                 │           │
//!                       └── relay ◀─────── reply ─────────┘           │
//!                             ▲──── what opensrv cannot say ──────────┘
//! ```
//!
//! The gate hands over the next command only after the whole reply to the last one has been sent.

mod client;
mod columns;
mod execution;
mod gate;
mod handler;
mod handshake;
mod intermediary;
mod local_file;
mod login;
mod packet;
mod parameters;
mod prepared;
mod relay;
mod reply;
mod rows;
mod statement_text;
mod tls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wharf_engine::Engine;

pub(crate) use self::tls::Tls;

/// Gives connections time to close when the process is out of file descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// What every connection shares.
struct Port {
    engine: Engine,
    tls: Option<Tls>,
    opened: Instant,
}

/// Serves each connection in its own task, so that a panic ends only that one.
pub(crate) async fn serve(listener: TcpListener, engine: Engine, tls: Option<Tls>, stopping: CancellationToken) {
    let port = Arc::new(Port { engine, tls, opened: Instant::now() });
    let connections = TaskTracker::new();
    let mut last_id = 0_u32;
    while let Some(accepted) = stopping.run_until_cancelled(listener.accept()).await {
        let (socket, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a MySQL connection");
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            }
        };
        last_id = last_id.checked_add(1).unwrap_or(1);
        let (id, port, stopping) = (last_id, port.clone(), stopping.child_token());
        connections.spawn(async move {
            if let Some(Err(error)) = stopping.run_until_cancelled(gate::serve(socket, &port, id)).await {
                tracing::debug!(id, %peer, %error, "a MySQL connection broke");
            }
        });
    }
    connections.close();
    connections.wait().await;
}

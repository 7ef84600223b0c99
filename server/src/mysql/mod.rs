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
#[cfg(test)]
mod fuzz;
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

use opensrv_mysql::ErrorKind;
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;
use wharf_engine::Engine;

use self::packet::Packets;
pub(crate) use self::tls::Tls;
use crate::admission::{Logins, Seats};
use crate::stop::Stop;

/// What every connection shares.
pub(crate) struct Port {
    pub engine: Engine,
    pub tls: Option<Tls>,
    pub logins: Arc<Logins>,
    pub login_timeout: Duration,
    pub opened: Instant,
    pub stop: Stop,
}

/// Serves each connection in its own task, so that a panic ends only that one.
pub(crate) async fn serve(listener: TcpListener, port: Port, seats: Seats) {
    let (port, connections) = (Arc::new(port), TaskTracker::new());
    let mut last_id = 0_u32;
    while let Some((socket, peer, seat)) = port.stop.begun.run_until_cancelled(seats.accept(&listener)).await {
        _ = socket.set_nodelay(true);
        last_id = last_id.checked_add(1).unwrap_or(1);
        let (id, port, forced) = (last_id, port.clone(), port.stop.forced.child_token());
        connections.spawn(async move {
            let served = gate::serve(socket, peer.ip().to_canonical(), &port, id);
            if let Some(Err(error)) = forced.run_until_cancelled(served).await {
                tracing::debug!(id, %peer, %error, "a MySQL connection broke");
            }
            drop(seat);
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// It takes the place of the greeting, where an error has no SQLSTATE.
pub(crate) fn refusal(message: &str) -> Vec<u8> {
    let (code, mut packets) = (ErrorKind::ER_CON_COUNT_ERROR as u16, Packets::default());
    packets.push(&[&[0xff][..], &code.to_le_bytes(), message.as_bytes()].concat());
    packets.bytes
}

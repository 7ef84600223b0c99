//! The HTTP API. Both ports serve every route, and differ only in who takes the body of a load.

mod caller;
mod connection;
mod console;
mod cross_site;
mod drain;
mod metadata;
mod monitoring;
mod query;
mod reply;
mod sessions;
mod sql;
mod stream_load;
mod survey;
mod transaction;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{delete, get, post, put};
use axum::{Router, middleware};
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;
use wharf_engine::Engine;

pub(crate) use self::connection::refusal;
pub(crate) use self::sessions::Sessions;
use crate::admission::{Logins, Seats};
use crate::settings::SocketLimits;
use crate::stop::Stop;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// Sends loads on to the backend port.
    Frontend,
    Backend,
    Both,
}

pub(crate) struct Api {
    pub engine: Engine,
    pub logins: Arc<Logins>,
    pub sessions: Arc<Sessions>,
    pub role: Role,
    /// Where this port listens.
    pub address: SocketAddr,
    pub mysql_port: u16,
    pub backend_port: u16,
    /// Where clients reach the port that takes bodies, if not on the host that they used.
    pub advertised: Option<Authority>,
}

type Shared = State<Arc<Api>>;

pub(crate) async fn serve(listener: TcpListener, api: Api, seats: Seats, limits: SocketLimits, stop: Stop) {
    let routes = Router::new()
        .route("/", get(console::page))
        .route("/console/{file}", get(console::file))
        .route("/metrics", get(monitoring::metrics))
        .route("/api/health", get(monitoring::health))
        .route("/api/sql", post(sql::run))
        .route("/api/_sessions/{token}", delete(sql::end_session))
        .route("/api/{db}/{table}/_dry_run", put(stream_load::dry_run).post(stream_load::dry_run))
        .route("/api/{db}/{table}/_survey", put(survey::survey).post(survey::survey))
        .route("/api/bootstrap", get(metadata::bootstrap))
        .route("/api/_load_error_log", get(load_error_log))
        .route("/api/{db}/{table}/_stream_load", put(stream_load::load).post(stream_load::load))
        .route("/api/{db}/_stream_load_2pc", put(stream_load::second_phase))
        .route("/api/{db}/{table}/_stream_load_2pc", put(stream_load::second_phase))
        .route("/api/transaction/begin", post(transaction::begin).put(transaction::begin))
        .route("/api/transaction/load", put(transaction::load).post(transaction::load))
        .route("/api/transaction/prepare", post(transaction::prepare).put(transaction::prepare))
        .route("/api/transaction/commit", post(transaction::commit).put(transaction::commit))
        .route("/api/transaction/rollback", post(transaction::rollback).put(transaction::rollback))
        .route("/api/{db}/get_load_state", get(transaction::state))
        .route("/api/{db}/_cancel", post(transaction::cancel))
        .route("/api/{db}/{table}/_cancel", post(transaction::cancel))
        .route("/api/{db}/{table}/_stream_load_meta", get(metadata::load_nodes))
        .route("/api/{db}/{table}/_schema", get(metadata::schema))
        .route("/api/backends", get(metadata::backends))
        .route("/api/enable_light_schema_change/{db}/{table}", get(metadata::light_schema_change))
        .route("/rest/v2/manager/node/frontends", get(metadata::frontend_nodes))
        .route("/rest/v2/manager/node/backends", get(metadata::backend_nodes))
        .route("/api/query/{catalog}/{db}", post(query::run))
        .layer(middleware::from_fn(drain::after_early_reply))
        .with_state(Arc::new(api));
    let connections = TaskTracker::new();
    while let Some((socket, peer, seat)) = stop.begun.run_until_cancelled(seats.accept(&listener)).await {
        let connection = connection::serve(socket, peer, routes.clone(), limits, stop.clone());
        connections.spawn(async move { (connection.await, seat) });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

#[derive(Deserialize)]
struct ErrorLogQuery {
    file: String,
}

/// Needs no login: the token cannot be guessed, and only the load's own reply and record reveal it.
async fn load_error_log(State(api): Shared, Query(query): Query<ErrorLogQuery>) -> impl IntoResponse {
    let (status, text) = match api.engine.error_log(&query.file).await {
        Ok(Some(log)) => (StatusCode::OK, log),
        Ok(None) => (StatusCode::NOT_FOUND, "No such error log. Take its address from SHOW LOAD.\n".to_owned()),
        Err(error) => {
            tracing::error!(%error, "cannot read a load's error log");
            (StatusCode::INTERNAL_SERVER_ERROR, "The error log cannot be read. See the server's log.\n".to_owned())
        }
    };
    // The log quotes users' rows, which a browser must not take for a page.
    let headers = [(header::CONTENT_TYPE, "text/plain; charset=utf-8"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (status, headers, text)
}

//! The HTTP API, which the HTTP port and the backend port both serve.

use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use wharf_engine::Engine;

/// How long a request in flight may delay a shutdown.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

pub(crate) async fn serve(listener: TcpListener, engine: Engine, stopping: CancellationToken) {
    let routes = Router::new()
        .route("/api/health", get(health))
        .route("/api/_load_error_log", get(load_error_log))
        .with_state(engine);
    let serving = axum::serve(listener, routes).with_graceful_shutdown(stopping.clone().cancelled_owned());
    let out_of_time = async {
        stopping.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        ended = serving => {
            if let Err(error) = ended {
                tracing::error!(%error, "an HTTP port stopped serving");
            }
        }
        () = out_of_time => {}
    }
}

async fn health() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], r#"{"status":"OK"}"#)
}

#[derive(Deserialize)]
struct ErrorLogQuery {
    file: String,
}

/// Needs no login: the token cannot be guessed, and only `SHOW LOAD` reveals it.
async fn load_error_log(State(engine): State<Engine>, Query(query): Query<ErrorLogQuery>) -> impl IntoResponse {
    let (status, text) = match engine.error_log(&query.file).await {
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

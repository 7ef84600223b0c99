//! What a monitor asks for. It needs no login, since it names no user, database or table.

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;

use super::Shared;

pub(super) async fn health() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], r#"{"status":"OK"}"#)
}

pub(super) async fn metrics(State(api): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], api.engine.metrics())
}

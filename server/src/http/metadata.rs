//! What connectors ask before they write: which nodes there are, and what a table looks like.

use axum::extract::Path;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::caller::Caller;
use super::query::execute;
use super::reply::{Json, envelope};
use super::stream_load::Place;

pub(super) async fn front_page() -> &'static str {
    "Wharf is running. Load rows with PUT /api/{database}/{table}/_stream_load.\n"
}

pub(super) async fn health() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], r#"{"status":"OK"}"#)
}

pub(super) async fn bootstrap() -> Response {
    envelope(Ok(json!({})))
}

pub(super) async fn backends(caller: Caller) -> Response {
    let (host, port) = caller.backend_address();
    envelope(Ok(json!({ "backends": [{ "ip": host, "http_port": port, "is_alive": true }] })))
}

pub(super) async fn backend_nodes(caller: Caller) -> Response {
    let ((host, port), tag) = (caller.backend_address(), r#"{"location" : "default"}"#);
    envelope(Ok(
        json!({ "columnNames": ["Host", "HttpPort", "Alive", "Tag"], "rows": [[host, port.to_string(), "true", tag]] }),
    ))
}

pub(super) async fn frontend_nodes(caller: Caller) -> Response {
    let (host, port) = caller.own_address();
    let row = [host, port.to_string(), caller.api.mysql_port.to_string(), "true".to_owned()];
    envelope(Ok(json!({ "columnNames": ["Host", "HttpPort", "QueryPort", "Alive"], "rows": [row] })))
}

/// There is no bRPC port, so the client is left to use HTTP.
pub(super) async fn load_nodes(caller: Caller) -> Response {
    let (host, port) = caller.backend_address();
    Json(json!({ "status": "OK", "msg": "Success", "nodes": { "http": format!("{host}:{port}"), "brpc": "" } }))
        .into_response()
}

/// Every change of columns is light, so the only question is whether the table exists.
pub(super) async fn light_schema_change(caller: Caller, Path(place): Path<Place>) -> Response {
    envelope(describe(&caller, &place).await.map(|_| Value::Null))
}

pub(super) async fn schema(caller: Caller, Path(place): Path<Place>) -> Response {
    envelope(describe(&caller, &place).await)
}

async fn describe(caller: &Caller, Place { db, table }: &Place) -> Result<Value, String> {
    let columns = execute(caller, db, &format!("SHOW FULL COLUMNS FROM `{}`", table.replace('`', "``"))).await?.rows;
    let name = table.replace('\\', r"\\").replace('\'', "''");
    let query = format!(
        "SELECT table_model FROM information_schema.tables_config WHERE table_schema = database() AND table_name = '{name}'"
    );
    let model = execute(caller, db, &query).await?.rows.into_iter().flatten().next().unwrap_or_default();
    // Doris has no PRIMARY KEY tables, and its connectors send deletes only to a UNIQUE one.
    let model = if model == "PRIMARY_KEYS" { "UNIQUE_KEYS".into() } else { model };
    Ok(
        json!({ "status": 200, "keysType": model, "properties": columns.iter().filter_map(|row| column(row)).collect::<Value>() }),
    )
}

/// From a row of SHOW FULL COLUMNS. A generated column is left out, since a connector would try to load it.
fn column(row: &[Value]) -> Option<Value> {
    let [name, written_type, _, nullable, _, _, extra, _, comment] = row else { return None };
    let aggregate = extra.as_str().filter(|extra| !extra.starts_with("AS "))?;
    let mut parts = written_type.as_str()?.split(['(', ',', ')', '<']);
    let type_name = match parts.next()? {
        "text" => "STRING".to_owned(),
        name => name.to_uppercase(),
    };
    let mut column = json!({
        "name": name,
        "type": type_name,
        "comment": comment,
        "aggregation_type": aggregate,
        "is_nullable": if nullable == "YES" { "Yes" } else { "No" },
    });
    if type_name == "DECIMAL" {
        (column["precision"], column["scale"]) = (parts.next().into(), parts.next().into());
    }
    Some(column)
}

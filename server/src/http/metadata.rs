//! What connectors ask before they write: which nodes there are, and what a table looks like.

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::caller::Caller;
use super::query::execute;
use super::reply::{Json, envelope};
use super::stream_load::Place;
use crate::text_rows::TextRow;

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

async fn describe(caller: &Caller, place: &Place) -> Result<Value, String> {
    let (db, table) = (&place.db, place.table_name());
    let columns = execute(caller, db, &format!("SHOW FULL COLUMNS FROM {}", table.quoted())).await?.rows;
    let model =
        Value::from(execute(caller, db, &table.config_query("table_model")).await?.rows.concat().pop().flatten());
    // Doris has no PRIMARY KEY tables, and its connectors send deletes only to a UNIQUE one.
    let model = if model == "PRIMARY_KEYS" { "UNIQUE_KEYS".into() } else { model };
    Ok(json!({ "status": 200, "keysType": model, "properties": columns.iter().filter_map(column).collect::<Value>() }))
}

/// From a row of SHOW FULL COLUMNS. A generated column is left out, since a connector would try to load it.
fn column(row: &TextRow) -> Option<Value> {
    let [name, written_type, _, nullable, _, _, extra, _, comment] = &row[..] else { return None };
    let aggregate = extra.as_deref().filter(|extra| !extra.starts_with("AS "))?;
    let mut parts = written_type.as_ref()?.split(['(', ',', ')', '<']);
    let type_name = match parts.next()? {
        "text" => "STRING".to_owned(),
        name => name.to_uppercase(),
    };
    let mut column = json!({
        "name": name,
        "type": type_name,
        "comment": comment,
        "aggregation_type": aggregate,
        "is_nullable": if nullable.as_deref() == Some("YES") { "Yes" } else { "No" },
    });
    if type_name == "DECIMAL" {
        (column["precision"], column["scale"]) = (parts.next().into(), parts.next().into());
    }
    Some(column)
}

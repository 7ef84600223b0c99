//! SQL over HTTP, with which Doris's connectors change and look up schemas.

use std::time::Instant;

use axum::extract::Path;
use axum::response::Response;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use wharf_engine::{Outcome, ResultColumn};

use super::caller::Caller;
use super::reply::envelope;
use crate::text_rows::{TextRow, as_text, text_rows};

/// The reply is one document, so it is held whole.
const MAX_RESULT_BYTES: usize = 16 << 20;
pub(super) const NEEDS_MYSQL: &str =
    "LOAD DATA LOCAL INFILE needs a MySQL client; over HTTP, use Stream Load or `wharf load`";

#[derive(Deserialize)]
struct Request {
    stmt: String,
}

pub(super) async fn run(caller: Caller, Path((_catalog, database)): Path<(String, String)>, body: Bytes) -> Response {
    let Ok(Request { stmt }) = serde_json::from_slice(&body) else {
        return envelope(Err(r#"The body must be JSON such as {"stmt": "SELECT 1"}"#.to_owned()));
    };
    let started = Instant::now();
    envelope(execute(&caller, &database, &stmt).await.map(|Answer { columns, rows }| {
        let time = started.elapsed().as_millis() as u64;
        let describe = |column: &ResultColumn| json!({ "name": column.label, "type": type_name(column) });
        let rows: Value = rows.into_iter().map(|row| row.into_iter().zip(&columns).map(cell).collect::<Value>()).collect();
        match columns.is_empty() {
            true => json!({ "type": "exec_status", "status": {}, "time": time }),
            false => json!({ "type": "result_set", "data": rows, "meta": columns.iter().map(describe).collect::<Value>(), "time": time }),
        }
    }))
}

/// Integers are numbers, and all else is text.
fn cell((text, column): (Option<String>, &ResultColumn)) -> Value {
    let number = text.as_ref().filter(|_| column.data_type.is_integer()).and_then(|text| text.parse::<i64>().ok());
    number.map_or_else(|| text.into(), Value::from)
}

fn type_name(column: &ResultColumn) -> &'static str {
    use arrow::datatypes::DataType::{Date32, Timestamp};
    match &column.data_type {
        number if number.is_integer() => "BIGINT",
        number if number.is_floating() => "DOUBLE",
        number if number.is_numeric() => "DECIMAL",
        Date32 => "DATE",
        Timestamp(..) => "DATETIME",
        _ => "VARCHAR",
    }
}

pub(super) struct Answer {
    columns: Vec<ResultColumn>,
    pub rows: Vec<TextRow>,
}

/// Runs one statement as the caller.
pub(super) async fn execute(caller: &Caller, database: &str, sql: &str) -> Result<Answer, String> {
    let (mut session, message) =
        (caller.api.sessions.open(&caller.owner()), |error: wharf_engine::Error| error.to_string());
    session.use_database(database).map_err(message)?;
    let [statement] = session.parse(sql).map_err(message)?.try_into().map_err(|_| "Send exactly one statement")?;
    let mut result = match session.execute(statement).await.map_err(message)? {
        Outcome::Rows(result) => result,
        Outcome::Done(_) => return Ok(Answer { columns: Vec::new(), rows: Vec::new() }),
        Outcome::NeedsFile(_) => return Err(NEEDS_MYSQL.to_owned()),
    };
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = result.next_batch().await.map_err(message)? {
        for row in text_rows(&batch, as_text).map_err(message)? {
            bytes += row.iter().map(|text| size_of::<Value>() + text.as_ref().map_or(0, String::len)).sum::<usize>();
            if bytes > MAX_RESULT_BYTES {
                let most = MAX_RESULT_BYTES >> 20;
                return Err(format!("The result is larger than {most} MB; add a LIMIT, or use a MySQL client"));
            }
            rows.push(row);
        }
    }
    Ok(Answer { columns: result.columns().to_vec(), rows })
}

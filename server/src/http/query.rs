//! SQL over HTTP, with which Doris's connectors change and look up schemas.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use axum::extract::Path;
use axum::response::Response;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use wharf_engine::{Outcome, ResultColumn, TextFormatter};

use super::caller::Caller;
use super::reply::envelope;

/// The reply is one document, so it is held whole.
const MAX_RESULT_BYTES: usize = 16 << 20;
/// Above the ids of MySQL connections.
const FIRST_SESSION: u32 = 1 << 31;

static SESSIONS: AtomicU32 = AtomicU32::new(0);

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
        match columns.is_empty() {
            true => json!({ "type": "exec_status", "status": {}, "time": time }),
            false => json!({ "type": "result_set", "data": rows, "meta": columns.iter().map(describe).collect::<Value>(), "time": time }),
        }
    }))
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
    /// Integers are numbers, and all else is text.
    pub rows: Vec<Vec<Value>>,
}

/// Runs one statement as the caller.
pub(super) async fn execute(caller: &Caller, database: &str, sql: &str) -> Result<Answer, String> {
    let id = FIRST_SESSION | SESSIONS.fetch_add(1, Ordering::Relaxed);
    let (mut session, message) =
        (caller.api.engine.session(id, &caller.user, &caller.address.to_string()), |error: wharf_engine::Error| {
            error.to_string()
        });
    session.use_database(database).map_err(message)?;
    let [statement] = session.parse(sql).map_err(message)?.try_into().map_err(|_| "Send exactly one statement")?;
    let mut result = match session.execute(statement).await.map_err(message)? {
        Outcome::Rows(result) => result,
        Outcome::Done(_) => return Ok(Answer { columns: Vec::new(), rows: Vec::new() }),
        Outcome::NeedsFile(_) => {
            return Err("LOAD DATA LOCAL INFILE needs a MySQL client; over HTTP, use Stream Load".to_owned());
        }
    };
    let (mut rows, mut bytes) = (Vec::<Vec<Value>>::new(), 0);
    while let Some(batch) = result.next_batch().await.map_err(message)? {
        let first_row = rows.len();
        rows.resize_with(first_row + batch.num_rows(), Vec::new);
        for values in batch.columns() {
            let formatter = TextFormatter::new(values).map_err(message)?;
            for (index, row) in rows[first_row..].iter_mut().enumerate() {
                let mut text = Vec::new();
                let text = formatter.write(index, &mut text).then(|| String::from_utf8_lossy(&text).into_owned());
                bytes += size_of::<Value>() + text.as_ref().map_or(0, String::len);
                if bytes > MAX_RESULT_BYTES {
                    return Err(format!(
                        "The result is larger than {} MB; add a LIMIT, or use a MySQL client",
                        MAX_RESULT_BYTES >> 20
                    ));
                }
                let number =
                    text.as_ref().filter(|_| values.data_type().is_integer()).and_then(|text| text.parse::<i64>().ok());
                row.push(number.map_or_else(|| text.into(), Value::from));
            }
        }
    }
    Ok(Answer { columns: result.columns().to_vec(), rows })
}

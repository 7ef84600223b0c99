//! Says how a file would be loaded, so that the console reads files exactly as `wharf load` does.

use axum::body::Body;
use axum::extract::{Path, Query};
use axum::response::Response;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use wharf_engine::program::Survey;

use super::caller::Caller;
use super::query::execute;
use super::reply::envelope;
use super::stream_load::{Place, chunks};
use crate::table_name::loadable_columns;

type Options = Vec<(String, String)>;

pub(super) async fn survey(
    caller: Caller,
    Path(place): Path<Place>,
    Query(options): Query<Options>,
    body: Body,
) -> Response {
    envelope(answer(&caller, &place, options, body).await)
}

async fn answer(caller: &Caller, place: &Place, mut options: Options, body: Body) -> Result<Value, String> {
    let name = options.extract_if(.., |(key, _)| key == "name").last().map(|(_, name)| name).unwrap_or_default();
    let (table, runtime, message) =
        (place.table_name(), Handle::current(), |error: wharf_engine::Error| error.to_string());
    // It takes a core for as long as the file lasts, which a thread that serves sockets cannot give.
    let reading = spawn_blocking(move || runtime.block_on(Survey::read(&name, options, chunks(body))));
    let survey = reading.await.map_err(|error| error.to_string())?.map_err(message)?;
    let rows = async |sql: &str| execute(caller, "", sql).await.map(|answer| answer.rows);
    let (columns, create) = if rows(&table.config_query("table_id")).await?.is_empty() {
        let columns = Survey::columns_for(std::slice::from_ref(&survey)).map_err(message)?;
        let create = table.create_statements(&columns, &rows("SHOW DATABASES").await?);
        (columns, Some(create))
    } else {
        (loadable_columns(rows(&table.columns_query()).await?), None)
    };
    Ok(json!({ "create": create, "columns": columns, "plan": survey.plan(&columns, &[]).map_err(message)? }))
}

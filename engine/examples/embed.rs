//! Wharf inside another program, with no server and no port: `cargo run -p wharf-engine --example embed`.

use std::error::Error;

use arrow::array::RecordBatch;
use arrow::util::pretty::pretty_format_batches;
use futures::stream;
use wharf_engine::{Engine, Options, Outcome, Session, StreamRequest};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[tokio::main]
async fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let engine = Engine::open(Options::new(directory.path())).await?;
    let mut session = engine.session(1, "root", "localhost");
    run(&mut session, "CREATE DATABASE shop; CREATE TABLE shop.prices (item STRING, price INT) PRIMARY KEY (item)")
        .await?;

    // The options are the headers of a Stream Load, and the body is any stream of bytes.
    let mut request = StreamRequest::default();
    (request.user, request.client) = ("root".into(), "localhost".into());
    (request.database, request.table) = ("shop".into(), "prices".into());
    request.options.push(("column_separator".into(), ",".into()));
    let report = engine.stream_load(request, stream::iter([Ok("tea,3\ncake,5\ntea,4\n".into())])).await;
    report.error.map_or(Ok(()), Err)?;

    let batches = run(&mut session, "SELECT item, price FROM shop.prices ORDER BY item").await?;
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 2, "the later tea replaces the earlier");
    println!("{}", pretty_format_batches(&batches)?);
    engine.shutdown().await;
    Ok(())
}

async fn run(session: &mut Session, sql: &str) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for statement in session.parse(sql)? {
        let Outcome::Rows(mut rows) = session.execute(statement).await? else { continue };
        while let Some(batch) = rows.next_batch().await? {
            batches.push(batch);
        }
    }
    Ok(batches)
}

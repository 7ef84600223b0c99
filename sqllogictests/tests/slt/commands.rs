//! The text of one record: SQL, or a command that begins with `!`.

use std::fs::File;
use std::num::NonZero;
use std::path::Path;

use crate::client::{Answer, Client, label_in};
use crate::failure::{Failure, Result};
use crate::http::{Reply, Request};
use crate::sandbox::Sandbox;
use crate::{columnar, escapes, exports, files_under};

pub(crate) enum Output {
    Done { affected_rows: u64 },
    Rows(Vec<Vec<String>>),
}

const DONE: Output = Output::Done { affected_rows: 0 };

pub(crate) async fn execute(client: &mut Client, record: &str) -> Result<Output> {
    let Some(command) = record.strip_prefix('!') else {
        let answer = client.query(record).await?;
        let done = Output::Done { affected_rows: answer.affected_rows };
        return Ok(if answer.columns.is_empty() { done } else { Output::Rows(answer.text_rows()) });
    };
    let sandbox = client.sandbox.clone();
    let (first_line, body) = command.split_once('\n').unwrap_or((command, ""));
    let (_, after_name) = split_word(command);
    match *first_line.split_whitespace().collect::<Vec<_>>().as_slice() {
        ["write", path] => sandbox.write_file(path, &escapes::decode(body)?).map(|()| DONE),
        [format @ ("orc" | "parquet" | "arrow"), path, ..] => {
            let (_, after_path) = split_word(after_name);
            let (word, after_word) = split_word(after_path);
            let (group_rows, sql) = word.parse().map_or((NonZero::<usize>::MAX, after_path), |rows| (rows, after_word));
            let answer = client.query(sql).await?;
            let write = match format {
                "orc" => columnar::orc,
                "arrow" => columnar::arrow,
                _ => columnar::parquet,
            };
            sandbox.write_file(path, &write(&answer, group_rows).map_err(Failure::broken)?).map(|()| DONE)
        }
        ["cut", path, bytes] => cut(&sandbox.file_root.join(path), bytes.parse().map_err(Failure::broken)?),
        ["login", user] => client.log_in(user, None).await.map(|()| DONE),
        ["login", user, password] => client.log_in(user, Some(password)).await.map(|()| DONE),
        ["restart"] => sandbox.restart().await.map(|()| DONE),
        ["load", ..] => {
            client.query(after_name).await?;
            let label = label_in(after_name).ok_or_else(|| Failure::broken("!load needs a LOAD LABEL"))?;
            job_summary(&client.wait_for_load(label).await?)
        }
        ["wait", label] => job_summary(&client.wait_for_load(label).await?),
        ["exported", label] => Ok(Output::Rows(exports::wait(client, label).await?.pick(&["State", "ErrorMsg"])?)),
        ["tree", path] => Ok(Output::Rows(exports::tree(&sandbox.file_root.join(path)))),
        ["read", path] => exports::lines(&sandbox.file_root, path).map(Output::Rows),
        ["pick", labels, ..] => {
            let answer = client.query(split_word(after_name).1).await?;
            Ok(Output::Rows(answer.pick(&labels.split(',').collect::<Vec<_>>())?))
        }
        ["labels", ..] => Ok(Output::Rows(vec![client.query(after_name).await?.labels()])),
        ["get", ..] => {
            let page = fetch(&sandbox, &url_in(&client.query(after_name).await?)?).await?;
            Ok(Output::Rows(page.lines().map(|line| vec![line.to_owned()]).collect()))
        }
        ["http", method, path, fields] => reply_row(&call(method, path, body, &sandbox).await?, fields, &sandbox),
        ["http", method, path] => {
            let reply = call(method, path, body, &sandbox).await?;
            let refusal = reply.field("Message")?.or(reply.field("msg")?).unwrap_or_default();
            if reply.is_success()? { Ok(DONE) } else { Err(Failure::Refused(refusal)) }
        }
        ["let", label, ..] => {
            sandbox.remember(label, client.query(split_word(after_name).1).await?.last(label)?);
            Ok(DONE)
        }
        ["files"] => Ok(Output::Rows(vec![vec![files_under(&sandbox.data_dir.join("tables")).len().to_string()]])),
        _ => Err(Failure::broken(format!("'!{first_line}' is not a command, or has the wrong arguments"))),
    }
}

fn split_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

fn cut(path: &Path, bytes: i64) -> Result<Output> {
    let file = File::options().write(true).open(path)?;
    let length = file.metadata()?.len();
    let amount = bytes.unsigned_abs();
    if amount > length {
        return Err(Failure::broken(format!("the file has only {length} bytes")));
    }
    file.set_len(if bytes < 0 { length - amount } else { amount })?;
    Ok(DONE)
}

fn job_summary(job: &Answer) -> Result<Output> {
    let mut row = vec![job.last("State")?, job.last("EtlInfo")?];
    row.extend(Some(job.last("ErrorMsg")?).filter(|message| message != "N/A"));
    Ok(Output::Rows(vec![row]))
}

fn url_in(answer: &Answer) -> Result<String> {
    let labels = answer.labels();
    let label = labels.iter().find(|label| label.eq_ignore_ascii_case("URL")).or(labels.first());
    answer.last(label.ok_or_else(|| Failure::broken("!get needs a query"))?)
}

/// Reaches only the sandbox's own server.
async fn fetch(sandbox: &Sandbox, url: &str) -> Result<String> {
    let address = sandbox.http_address().await?;
    let path = url.strip_prefix(&format!("http://{address}"));
    let path = path.ok_or_else(|| Failure::broken(format!("'{url}' is not on the server's HTTP port, {address}")))?;
    Ok(Request::of_record("GET", path, "", sandbox)?.send(sandbox).await?.0)
}

/// Transaction ids depend on background work, so a file knows the latest one only by a name.
async fn call(method: &str, path: &str, lines: &str, sandbox: &Sandbox) -> Result<Reply> {
    let reply = Request::of_record(method, path, lines, sandbox)?.send(sandbox).await?;
    if let Some(id) = reply.field("TxnId")?.filter(|id| id != "-1") {
        sandbox.remember("TxnId", id);
    }
    Ok(reply)
}

fn reply_row(reply: &Reply, fields: &str, sandbox: &Sandbox) -> Result<Output> {
    let mut row = reply.pick(&fields.split(',').collect::<Vec<_>>())?;
    let id = format!("[{}]", sandbox.fill("${TxnId}"));
    row.iter_mut().for_each(|value| *value = value.replace(&id, "[${TxnId}]"));
    Ok(Output::Rows(vec![row]))
}

//! Runs the examples of one Markdown page.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::client::{Answer, Client, label_in};
use crate::failure::{Failure, Result, unless_hung};
use crate::http::Reply;
use crate::sandbox::Sandbox;
use crate::{curl, name_of};

const EXAMPLE_ROOT: &str = "/data/";
const EXAMPLE_S3_ENDPOINT: &str = "http://127.0.0.1:9000";

/// Returns a report for each block that failed.
pub(crate) async fn run(path: &Path, sandbox: &Arc<Sandbox>) -> Vec<String> {
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) => return vec![error.to_string()],
    };
    let mut page = Page { client: Client::new(sandbox), last: None };
    let mut failures = Vec::new();
    for block in fenced_blocks(&text) {
        if let Err(failure) = unless_hung(page.run_block(&block)).await {
            failures.push(format!("{failure}\nat {}:{}", name_of(path), block.line));
            if matches!(failure, Failure::Hung) {
                break;
            }
        }
    }
    failures
}

struct Page {
    client: Client,
    /// What a `result` block is compared with.
    last: Option<Result<Outcome>>,
}

enum Outcome {
    Sql(Answer),
    Http(Reply),
}

impl Outcome {
    fn pick(&self, names: &[&str]) -> Result<Vec<Vec<String>>> {
        match self {
            Self::Sql(answer) => answer.pick(names),
            Self::Http(reply) => Ok(vec![reply.pick(names)?]),
        }
    }
}

impl Page {
    async fn run_block(&mut self, block: &Block<'_>) -> Result<()> {
        match *block.tag.split_whitespace().collect::<Vec<_>>().as_slice() {
            ["sql"] => self.run_sql(&statements(&block.text), false).await,
            ["sql", "fails"] => self.run_sql(&statements(&block.text), true).await,
            ["sql", "explain-only"] => {
                let explained: Vec<_> = statements(&block.text).iter().map(|sql| format!("EXPLAIN {sql}")).collect();
                self.run_sql(&explained, false).await
            }
            ["sh", "run"] => self.run_curl(&block.text, false).await,
            ["sh", "fails"] => self.run_curl(&block.text, true).await,
            ["sql", ..] | ["sh", _, ..] => Err(Failure::broken(format!("'{}' is not a known tag", block.tag))),
            ["result"] => self.compare(&block.text),
            ["csv" | "json", attribute] if attribute.starts_with("file=") => {
                self.client.sandbox.write_file(&attribute["file=".len()..], block.text.as_bytes())
            }
            _ => Ok(()),
        }
    }

    async fn run_sql(&mut self, statements: &[String], last_must_fail: bool) -> Result<()> {
        self.last = None;
        for (index, sql) in statements.iter().enumerate() {
            let next = statements.get(index + 1);
            let outcome = self.run_statement(sql, next).await;
            match (&outcome, last_must_fail && next.is_none()) {
                (Ok(_), false) | (Err(Failure::Refused(_)), true) => self.last = Some(outcome.map(Outcome::Sql)),
                (Ok(_), true) => return Err(Failure::broken(format!("expected a failure\n[SQL] {sql}"))),
                (Err(failure), _) => return Err(failure.clone().map_text(|text| format!("{text}\n[SQL] {sql}"))),
            }
        }
        Ok(())
    }

    async fn run_curl(&mut self, commands: &str, last_must_fail: bool) -> Result<()> {
        self.last = None;
        let sandbox = &self.client.sandbox;
        let requests = curl::requests(commands, &sandbox.file_root)?;
        for (index, request) in requests.iter().enumerate() {
            let reply = request.send(sandbox).await?;
            if reply.is_success()? == (last_must_fail && index + 1 == requests.len()) {
                return Err(Failure::broken(format!("unexpected reply from {}:\n{}", request.path, reply.0)));
            }
            self.last = Some(Ok(Outcome::Http(reply)));
        }
        Ok(())
    }

    async fn run_statement(&mut self, sql: &str, next: Option<&String>) -> Result<Answer> {
        let sandbox = &self.client.sandbox;
        let real_sql = sql
            .replace(&format!("file://{EXAMPLE_ROOT}"), &format!("file://{}/", sandbox.file_root.display()))
            .replace(EXAMPLE_S3_ENDPOINT, &sandbox.s3_endpoint);
        let answer = self.client.query(&real_sql).await?;
        let is_steered = next.is_some_and(|next| begins_with(next, "cancel load") || begins_with(next, "alter load"));
        let Some(label) = label_in(sql).filter(|_| begins_with(sql, "load label") && !is_steered) else {
            return Ok(answer);
        };
        let job = self.client.wait_for_load(label).await?;
        if job.last("State")? == "FINISHED" { Ok(job) } else { Err(Failure::Refused(job.last("ErrorMsg")?)) }
    }

    fn compare(&mut self, expected: &str) -> Result<()> {
        let (actual, matches) = match self.last.take() {
            None => return Err(Failure::broken("no statement has given a result to compare")),
            Some(Err(refusal)) => {
                let message = one_line(&self.as_documented(&refusal.to_string()));
                let matches = message.contains(&one_line(expected));
                (message, matches)
            }
            Some(Ok(answer)) => {
                let header = expected.lines().next().unwrap_or_default();
                let rows = answer.pick(&header.split('|').map(str::trim).collect::<Vec<_>>())?;
                let lines = rows.iter().map(|row| one_line(&self.as_documented(&row.join(" | "))));
                let table = [header.to_owned()].into_iter().chain(lines).map(|line| line + "\n").collect::<String>();
                let matches = cells(&table) == cells(expected);
                (table, matches)
            }
        };
        if matches { Ok(()) } else { Err(Failure::broken(format!("the page has:\n{expected}but got:\n{actual}"))) }
    }

    fn as_documented(&self, text: &str) -> String {
        let sandbox = &self.client.sandbox;
        text.replace(&format!("{}/", sandbox.file_root.display()), EXAMPLE_ROOT)
            .replace(&sandbox.s3_endpoint, EXAMPLE_S3_ENDPOINT)
    }
}

fn cells(table: &str) -> Vec<Vec<String>> {
    table.lines().map(|line| line.split('|').map(one_line).collect()).collect()
}

fn one_line(text: &str) -> String {
    text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

fn begins_with(sql: &str, lowercase_words: &str) -> bool {
    one_line(sql).to_lowercase().starts_with(lowercase_words)
}

struct Block<'a> {
    line: usize,
    tag: &'a str,
    text: String,
}

fn fenced_blocks(page: &str) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    let mut lines = page.lines().zip(1..);
    while let Some((opening, line)) = lines.next() {
        let Some((indent, tag)) = opening.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let inside = lines.by_ref().map(|(text, _)| text).take_while(|text| text.trim() != "```");
        let text = inside.flat_map(|text| [text.strip_prefix(indent).unwrap_or(text), "\n"]).collect();
        blocks.push(Block { line, tag, text });
    }
    blocks
}

/// Comments and blank lines between statements are dropped. The last statement needs no `;`.
fn statements(block: &str) -> Vec<String> {
    let is_blank = |text: &str| text.trim().is_empty() || text.trim_start().starts_with("--");
    let mut statements = Vec::new();
    let mut lines = Vec::new();
    for line in block.lines() {
        if lines.is_empty() && is_blank(line) {
            continue;
        }
        let end = line.match_indices(';').find(|(at, _)| is_blank(&line[at + 1..]));
        match end.filter(|_| !is_blank(line)) {
            Some((at, _)) => {
                lines.push(&line[..at]);
                statements.push(std::mem::take(&mut lines).join("\n"));
            }
            None => lines.push(line),
        }
    }
    statements.extend((!lines.is_empty()).then(|| lines.join("\n")));
    statements
}

#[test]
fn a_statement_ends_at_a_line_that_ends_with_a_semicolon() {
    let block = "-- first;\nselect ';',\n  1; -- one; two\n\nselect 2;\nselect 3\n";
    assert_eq!(statements(block), ["select ';',\n  1", "select 2", "select 3"]);
}

#[test]
fn blocks_keep_their_text_without_the_fences_indent() {
    let blocks = fenced_blocks("Text\n  ```csv file=a\n  1, 2\n\n  ```\n```\nplain\n```\n");
    let found: Vec<_> = blocks.iter().map(|block| (block.line, block.tag, block.text.as_str())).collect();
    assert_eq!(found, [(2, "csv file=a", "1, 2\n\n"), (6, "", "plain\n")]);
}

//! Generates the function reference from `SHOW FULL BUILTIN FUNCTIONS`, with the value of each example.

use std::fmt::Write;
use std::sync::Arc;
use std::{env, fs};

use crate::client::Client;
use crate::failure::{Failure, Result};
use crate::sandbox::{Layout, Sandbox};
use crate::{THREAD_STACK_BYTES, repository};

const PAGE: &str = "docs/functions-reference.md";

const SAMPLE: &str = "CREATE TABLE scores (id INT, name VARCHAR(10), team VARCHAR(10), score INT);
INSERT INTO scores VALUES (1, 'Ada', 'red', 90), (2, 'Bob', 'red', 70), (3, 'Cy', 'blue', 90), (4, 'Di', 'blue', NULL);";

const INTRODUCTION: &str = "# Function reference

[Functions](functions.md) has the rules that these share. `SHOW [FULL] BUILTIN FUNCTIONS [LIKE 'pattern']`
lists them. A test generates this page from that list and runs each example, in UTC. To bring it up to date, run
`SLT=functions-reference SLT_UPDATE=1 cargo test --workspace --test slt`.

The examples of aggregates and windows read this table, in the order of `id`:";

#[test]
fn the_function_reference_is_current() {
    if !env::var("SLT").unwrap_or_default().split(',').any(|part| PAGE.contains(part)) {
        return println!("SLT leaves out {PAGE}");
    }
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.thread_stack_size(THREAD_STACK_BYTES).enable_all().build().unwrap();
    let generated = runtime.block_on(generate()).unwrap_or_else(|failure| panic!("{failure}"));
    let path = repository().join(PAGE);
    if env::var_os("SLT_UPDATE").is_some() {
        fs::write(&path, &generated).unwrap();
    }
    let stored = fs::read_to_string(path).unwrap();
    let changed: Vec<_> = generated.lines().filter(|line| !stored.contains(line)).collect();
    assert!(stored == generated, "{PAGE} is stale; SLT_UPDATE=1 rewrites it. New lines:\n{}", changed.join("\n"));
}

async fn generate() -> Result<String> {
    let sandbox = Arc::new(Sandbox::start(Layout::OneServer).await?);
    let mut client = Client::new(&sandbox);
    client.query(SAMPLE).await?;
    let listing = client.query("SHOW FULL BUILTIN FUNCTIONS").await?;
    let listing = listing.pick(&["Function Name", "Topic", "Arguments", "Description", "Example"])?;

    let (mut page, mut failures) = (format!("{INTRODUCTION}\n\n```sql\n{SAMPLE}\n```\n"), Vec::new());
    for topic in listing.chunk_by(|left, right| left[1] == right[1]) {
        _ = write!(
            page,
            "\n## {}\n\n| Function | Result | Example | Value |\n| --- | --- | --- | --- |\n",
            topic[0][1]
        );
        for names in topic.chunk_by(|left, right| left[1..] == right[1..]) {
            let [name, title, arguments, description, example] = names[0].as_slice() else { unreachable!() };
            let aliases: String = names[1..].iter().map(|alias| format!(", `{}`", alias[0])).collect();
            let value = match client.query(&query_for(title, example)).await {
                Ok(answer) => answer.text_rows().concat().join(", "),
                Err(failure) => {
                    failures.push(format!("{example}: {failure}"));
                    continue;
                }
            };
            _ = writeln!(page, "| `{name}({arguments})`{aliases} | {description} | `{example}` | `{value}` |");
        }
    }
    drop(client);
    sandbox.stop().await?;
    if failures.is_empty() { Ok(page) } else { Err(Failure::broken(failures.join("\n"))) }
}

fn query_for(topic: &str, example: &str) -> String {
    match topic {
        _ if example.starts_with("SELECT ") => example.to_owned(),
        "Aggregates" => format!("SELECT {example} FROM scores"),
        "Windows" => format!("SELECT {example} FROM scores ORDER BY id"),
        _ => format!("SELECT {example}"),
    }
}

//! The `curl` commands of the docs, read without a shell so that the tests need neither program.

use std::fs;
use std::path::Path;

use crate::failure::{Failure, Result};
use crate::http::{Request, port_and_path};

const EXAMPLE_PORT: u16 = 8030;

/// Files are looked for in `directory`.
pub(crate) fn requests(block: &str, directory: &Path) -> Result<Vec<Request>> {
    let joined = block.replace("\\\n", " ");
    let commands = joined.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    commands.map(|command| request(command, directory)).collect()
}

fn request(command: &str, directory: &Path) -> Result<Request> {
    let unusable = |why: &str| Failure::broken(format!("{why}: {command}"));
    let words = words(command).ok_or_else(|| unusable("a quote is open, or a shell would expand a word"))?;
    let mut words = words.iter().map(String::as_str);
    if words.next() != Some("curl") {
        return Err(unusable("only curl can be run"));
    }
    let (mut request, mut method, mut usual_method) = (Request::default(), None, "GET");
    let (mut logs_in, mut follows) = (false, false);
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or_else(|| unusable("an option has no value"));
        match word {
            "--location-trusted" => follows = true,
            "-u" => logs_in = value()? == "root:",
            "-X" => method = Some(value()?),
            "-H" => request.headers.push(value()?.to_owned()),
            "-T" => (request.body, usual_method) = (fs::read(directory.join(value()?))?, "PUT"),
            "-d" => (request.body, usual_method) = (value()?.into(), "POST"),
            url => match port_and_path(url)? {
                (EXAMPLE_PORT, path) => request.path = path.to_owned(),
                _ => return Err(unusable("examples use port 8030")),
            },
        }
    }
    if !logs_in || (usual_method == "PUT" && !follows) {
        return Err(unusable("curl needs -u root:, and --location-trusted to load"));
    }
    Ok(Request { method: method.unwrap_or(usual_method).to_owned(), ..request })
}

/// None unless a shell would do no more than remove the quotes.
fn words(command: &str) -> Option<Vec<String>> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for character in command.chars() {
        match (quote, character) {
            (None, ' ') => words.push(String::new()),
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (None, '\\' | '?' | '&' | '*' | ';' | '|' | '<' | '>' | '(') | (None | Some('"'), '$' | '`') => {
                return None;
            }
            _ => words.last_mut()?.push(character),
        }
    }
    words.retain(|word| !word.is_empty());
    quote.is_none().then_some(words)
}

#[test]
fn words_lose_their_quotes_and_nothing_is_expanded() {
    assert_eq!(words(r#"curl  -H "a: 'b'" 'c: ["$.d"]'"#).unwrap(), ["curl", "-H", "a: 'b'", r#"c: ["$.d"]"#]);
    for command in [r#"curl "open"#, r#"curl "$HOME""#, "curl a?b", "curl a | b"] {
        assert_eq!(words(command), None, "{command}");
    }
}

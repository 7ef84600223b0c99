//! The interactive side of `wharf sql`.

use std::env;
use std::io::{self, Write};
use std::path::Path;

use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{CompletionType, Config, Editor};
use sqlparser::dialect::MySqlDialect;
use sqlparser::tokenizer::{Token, Tokenizer};
use tokio::runtime::Runtime;
use tokio::signal::ctrl_c;

use super::completion::Words;
use super::output::{Format, Printer};
use super::printable;
use super::sql::Session;
use crate::error::{Error, Result};

const HISTORY_FILE: &str = ".wharf_history";
const HISTORY_ENTRIES: usize = 2000;
const HELP: &str = r"End a statement with ; for a table, or with \G for a line to each value.
Tab completes, Ctrl-R searches the history, Ctrl-C cancels, and Ctrl-D or `exit` leaves.
To look around: SHOW DATABASES;  USE name;  SHOW TABLES;  DESCRIBE name;";

pub(super) fn run(mut session: Session, format: Format, runtime: &Runtime) -> Result<()> {
    runtime.block_on(session.print("", Printer::new(format, false)))?;
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES);
    let config = config.map_err(Error::failed)?.build();
    let mut editor = Editor::<Words, FileHistory>::with_config(config.clone()).map_err(Error::failed)?;
    let history = env::home_dir().map(|home| home.join(HISTORY_FILE));
    history.iter().for_each(|path| _ = editor.load_history(path));
    say(&format!("Wharf at {}, as {}. Type `help` for help.", session.connection.url, session.connection.user))?;
    let mut names_may_differ = true;
    loop {
        if names_may_differ {
            editor.set_helper(Some(runtime.block_on(Words::fetch(&session))));
        }
        let Some(text) = read_statement(&mut editor, session.database())? else { break };
        _ = editor.add_history_entry(&text);
        history.iter().filter(|_| !may_hold_secret(&text)).for_each(|path| save(&text, &config, path));
        names_may_differ = !text.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("select"));
        let (sql, format) = text.strip_suffix(r"\G").map_or((&*text, format), |sql| (sql, Format::Vertical));
        let outcome = runtime.block_on(async {
            tokio::select! {
                outcome = session.print(sql, Printer::new(format, true)) => outcome,
                // Hanging up stops the statement.
                _ = ctrl_c() => Err(Error::failed("cancelled")),
            }
        });
        if let Err(error) = outcome {
            say(&format!("error: {error}"))?;
        }
    }
    runtime.block_on(session.end());
    Ok(())
}

/// None to leave.
fn read_statement(editor: &mut Editor<Words, FileHistory>, database: Option<&str>) -> Result<Option<String>> {
    let prompt = format!("{}> ", printable(database.unwrap_or("wharf")));
    let (continued, mut text) = (format!("{}-> ", " ".repeat(prompt.chars().count().saturating_sub(3))), String::new());
    loop {
        match editor.readline(if text.is_empty() { &prompt } else { &continued }) {
            Ok(line) => text += &(line + "\n"),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(Error::failed(error)),
        }
        match text.trim().trim_end_matches(';').to_ascii_lowercase().as_str() {
            "" => text.clear(),
            "exit" | "quit" | r"\q" => return Ok(None),
            "help" | r"\h" | r"\?" => say(HELP).map(|()| text.clear())?,
            _ if is_complete(text.trim()) => return Ok(Some(text.trim().to_owned())),
            _ => {}
        }
    }
}

/// A `;` in a string or a comment ends nothing.
fn is_complete(text: &str) -> bool {
    let text = text.strip_suffix(r"\G").map_or_else(|| text.to_owned(), |sql| format!("{sql};"));
    match Tokenizer::new(&MySqlDialect {}, &text).tokenize() {
        Ok(tokens) => tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon),
        Err(error) => text.ends_with(';') && !["Unterminated", "EOF"].iter().any(|open| error.message.contains(open)),
    }
}

/// Such a statement stays in the history of this shell, and out of the file.
fn may_hold_secret(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
    has_any(&["identified", "password", "secret", "token", "credential", "resource"])
        || (text.contains("://") && has_any(&["key", "sig=", "@"]))
}

/// Adds to what other shells have saved. The file is for its owner's eyes alone.
fn save(entry: &str, config: &Config, path: &Path) {
    let mut unsaved = FileHistory::with_config(config);
    _ = unsaved.add(entry).and_then(|_| unsaved.append(path));
}

fn say(text: &str) -> Result<()> {
    Ok(writeln!(io::stderr(), "{}", printable(text))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        for text in ["select 1;", "select ';'; -- done", r"select 1\G", "select `a;` from t ;"] {
            assert!(is_complete(text), "{text}");
        }
        for text in
            ["select 1", "select 'a;", r"select 'a\';", "select 1 -- a;", "select /* a;", "select `a;", r"select '\G"]
        {
            assert!(!is_complete(text), "{text}");
        }
    }
}

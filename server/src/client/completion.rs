//! What Tab completes in the shell.

use std::collections::BTreeSet;

use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

use super::printable;
use super::sql::Session;
use crate::table_name::{quote_name, quote_text};

const KEYWORDS: &str = "ALTER ANALYZE BETWEEN BROKER CANCEL COLUMNS CREATE DATABASE DATABASES DELETE DESCRIBE DISTINCT \
    DISTRIBUTED DROP DUPLICATE EXISTS EXPLAIN EXPORT FORMAT FROM FUNCTIONS GRANT GROUP HAVING HISTORY INFILE INSERT INTO \
    JOIN LABEL LIMIT LOAD ORDER PARTITION PARTITIONS PRIMARY PROCESSLIST PROPERTIES RESTORE SELECT SHOW TABLE TABLES \
    TERMINATED TRUNCATE UNDO UNION UNIQUE UPDATE VALUES VARIABLES VERSION WARNINGS WHERE WITH";

/// The names of databases, tables, columns and functions.
pub(super) struct Words(BTreeSet<String>);

impl Words {
    /// The columns are those of the session's database. A failure leaves only the keywords.
    pub async fn fetch(session: &Session) -> Self {
        let database = quote_text(session.database().unwrap_or_default());
        let names = format!(
            "SHOW DATABASES; SHOW BUILTIN FUNCTIONS; SELECT table_name FROM information_schema.tables; \
             SELECT DISTINCT column_name FROM information_schema.columns WHERE table_schema = {database}"
        );
        let rows = session.connection.rows(&names).await.unwrap_or_default();
        Self(rows.into_iter().flatten().flatten().filter(|name| printable(name) == *name).collect())
    }
}

impl Completer for Words {
    type Candidate = String;

    fn complete(&self, line: &str, end: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..end].trim_end_matches(is_word_character).len();
        let (typed, is_quoted) = (line[start..end].to_lowercase(), line[..start].ends_with('`'));
        let fits = |word: &&str| !typed.is_empty() && word.to_lowercase().starts_with(&typed);
        let written = |name: &str| match name.chars().all(is_word_character) && !is_quoted {
            true => name.to_owned(),
            false => quote_name(name),
        };
        let in_typed_case = |word: &str| if typed == line[start..end] { word.to_lowercase() } else { word.to_owned() };
        let mut found: BTreeSet<_> = self.0.iter().map(String::as_str).filter(fits).map(written).collect();
        found.extend(KEYWORDS.split_whitespace().filter(|word| !is_quoted && fits(word)).map(in_typed_case));
        Ok((start - usize::from(is_quoted), found.into_iter().collect()))
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

impl Hinter for Words {
    type Hint = String;
}

impl Highlighter for Words {}

impl Validator for Words {}

impl Helper for Words {}

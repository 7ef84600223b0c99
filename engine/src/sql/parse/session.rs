//! Statements that change a session or a setting.

use sqlparser::ast::{Expr, Value};
use sqlparser::tokenizer::{Token, Whitespace};

use super::{database_name, refuse, refuse_any};
use crate::error::Result;
use crate::sql::Statement;
use crate::sql::ast::{Assignment, Parsed};
use crate::sql::cursor::Cursor;

/// The assignments of `/*+ SET_VAR(name = value, …) */`, which hold for one statement.
pub(crate) fn variable_hints(statement: &Statement) -> Result<Vec<(String, String)>> {
    let mut hints = Vec::new();
    for token in &statement.tokens {
        let Token::Whitespace(Whitespace::MultiLineComment(comment)) = &token.token else { continue };
        let Some(text) = comment.strip_prefix('+').filter(|text| text.to_uppercase().contains("SET_VAR")) else {
            continue;
        };
        let hint = |cursor: &mut Cursor| {
            let name = cursor.value()?.to_lowercase();
            cursor.expect_token(Token::Eq)?;
            Ok((name, cursor.value()?))
        };
        Cursor::read(text, |cursor| {
            while !cursor.at_end() {
                if cursor.take("SET_VAR") { hints.extend(cursor.items(hint)?) } else { cursor.0.advance_token() }
            }
            Ok(())
        })?;
    }
    Ok(hints)
}

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    Ok(Some(if cursor.take("USE") {
        let database = if cursor.sees_string() { cursor.string()? } else { database_name(cursor)? };
        Parsed::Use(database)
    } else if cursor.take("SET") {
        Parsed::Set(cursor.list(assignments)?.into_iter().flatten().collect())
    } else if cursor.take("ADMIN SET FRONTEND CONFIG") {
        Parsed::SetConfig(cursor.properties()?)
    } else if cursor.take("KILL QUERY") {
        Parsed::KillQuery { session: cursor.number()? }
    } else if let Some(word) = cursor.take_any(&["BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK"]) {
        let mode = cursor.take_any(&["WORK", "READ ONLY", "READ WRITE", "WITH CONSISTENT SNAPSHOT"]);
        Parsed::TransactionControl { is_rollback: word == "ROLLBACK", starts_read_only: mode == Some("READ ONLY") }
    } else {
        return Ok(None);
    }))
}

fn assignments(cursor: &mut Cursor) -> Result<Vec<Assignment>> {
    let text = |variable: &str, value: String| Assignment {
        variable: variable.to_owned(),
        value: Some(Expr::value(Value::SingleQuotedString(value))),
    };
    refuse_any(cursor, "SET ", &["GLOBAL", "PERSIST", "PASSWORD", "ROLE", "PROPERTY"])?;
    cursor.take_any(&["SESSION", "LOCAL"]);
    if cursor.take_any(&["NAMES", "CHARACTER SET", "CHARSET"]).is_some() {
        let character_set = if cursor.take("DEFAULT") { "utf8mb4".to_owned() } else { cursor.value()? };
        let variables = ["character_set_client", "character_set_connection", "character_set_results"];
        let mut assignments = Vec::from(variables.map(|variable| text(variable, character_set.clone())));
        if cursor.take("COLLATE") {
            assignments.push(text("collation_connection", cursor.value()?));
        }
        return Ok(assignments);
    }
    if cursor.take("TRANSACTION ISOLATION LEVEL") {
        let level = cursor.take_any(&["READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]);
        let level = level.ok_or_else(|| cursor.expected("an isolation level"))?;
        return Ok(vec![text("transaction_isolation", level.replace(' ', "-"))]);
    }
    if let Some(mode) = cursor.take_any(&["TRANSACTION READ ONLY", "TRANSACTION READ WRITE"]) {
        return Ok(vec![text("transaction_read_only", mode.ends_with("ONLY").to_string())]);
    }
    let variable = variable(cursor)?;
    if !cursor.take_token(Token::Assignment) {
        cursor.expect_token(Token::Eq)?;
    }
    let is_last_token = matches!(cursor.peek(1), Token::Comma | Token::EOF);
    let is_bare_word = matches!(cursor.peek(0), Token::Word(word) if !word.value.starts_with('@')) && is_last_token;
    Ok(vec![if is_bare_word && cursor.take("DEFAULT") {
        Assignment { variable, value: None }
    } else if is_bare_word && !variable.starts_with('@') && !cursor.sees("NULL") {
        text(&variable, cursor.name()?)
    } else {
        Assignment { variable, value: Some(cursor.expr()?) }
    }])
}

fn variable(cursor: &mut Cursor) -> Result<String> {
    let name = cursor.name()?.to_lowercase();
    match name.strip_prefix("@@") {
        Some("global") => Err(refuse("SET GLOBAL")),
        Some("session" | "local") if cursor.take_token(Token::Period) => Ok(cursor.name()?.to_lowercase()),
        Some(name) => Ok(name.to_owned()),
        None => Ok(name),
    }
}

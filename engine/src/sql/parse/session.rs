//! Statements that change a session or a setting.

use sqlparser::ast::{Expr, Value};
use sqlparser::tokenizer::{Token, Whitespace};

use super::{catalog_name, database_name, refuse_any};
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
    } else if cursor.take_any(&["SET CATALOG", "SWITCH"]).is_some() {
        catalog_name(cursor).map(|()| Parsed::Set(Vec::new()))?
    } else if cursor.take("SET") {
        // As in MySQL, GLOBAL holds for the assignments after it too.
        let mut is_global = false;
        Parsed::Set(cursor.list(|cursor| assignments(cursor, &mut is_global))?.into_iter().flatten().collect())
    } else if cursor.take("ADMIN SET FRONTEND CONFIG") {
        Parsed::SetConfig(cursor.properties()?)
    } else if let Some(form) = cursor.take_any(&["KILL QUERY", "KILL CONNECTION", "KILL"]) {
        Parsed::Kill { session: cursor.number()?, closes: form != "KILL QUERY" }
    } else if let Some(word) = cursor.take_any(&["BEGIN", "START TRANSACTION", "COMMIT", "ROLLBACK"]) {
        let mode = cursor.take_any(&["WORK", "READ ONLY", "READ WRITE", "WITH CONSISTENT SNAPSHOT"]);
        Parsed::TransactionControl { is_rollback: word == "ROLLBACK", starts_read_only: mode == Some("READ ONLY") }
    } else {
        return Ok(None);
    }))
}

fn assignments(cursor: &mut Cursor, is_global: &mut bool) -> Result<Vec<Assignment>> {
    refuse_any(cursor, "SET ", &["PERSIST_ONLY", "PROPERTY"])?;
    if let Some(word) = cursor.take_any(&["GLOBAL", "PERSIST", "SESSION", "LOCAL"]) {
        *is_global = matches!(word, "GLOBAL" | "PERSIST");
    }
    let is_global = *is_global;
    let text = |variable: &str, value: String| Assignment {
        variable: variable.to_owned(),
        is_global,
        value: Some(Expr::value(Value::SingleQuotedString(value))),
    };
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
    let (variable, is_global) = variable(cursor, is_global)?;
    if !cursor.take_token(Token::Assignment) {
        cursor.expect_token(Token::Eq)?;
    }
    let is_last_token = matches!(cursor.peek(1), Token::Comma | Token::EOF);
    let is_bare_word = matches!(cursor.peek(0), Token::Word(word) if !word.value.starts_with('@')) && is_last_token;
    let value = if is_bare_word && cursor.take("DEFAULT") {
        None
    } else if is_bare_word && !variable.starts_with('@') && !cursor.sees("NULL") {
        Some(Expr::value(Value::SingleQuotedString(cursor.name()?)))
    } else {
        Some(cursor.expr()?)
    };
    Ok(vec![Assignment { variable, is_global, value }])
}

/// Its name, and whether its global value is meant.
fn variable(cursor: &mut Cursor, follows_global: bool) -> Result<(String, bool)> {
    let name = cursor.name()?.to_lowercase();
    Ok(match name.strip_prefix("@@") {
        Some(level @ ("global" | "persist" | "session" | "local")) if cursor.take_token(Token::Period) => {
            (cursor.name()?.to_lowercase(), matches!(level, "global" | "persist"))
        }
        Some(name) => (name.to_owned(), false),
        None => (name.clone(), follows_global && !name.starts_with('@')),
    })
}

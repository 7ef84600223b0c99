//! UPDATE and DELETE.

use sqlparser::tokenizer::Token;

use super::{partition_names, qualified_name, refuse_any};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::ast::{Modify, Name, Parsed};
use crate::sql::cursor::Cursor;

const AFTER_THE_TABLE: [&str; 7] = ["SET", "USING", "WHERE", "ORDER BY", "LIMIT", "JOIN", "RETURNING"];

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let Some(verb) = cursor.take_any(&["UPDATE", "DELETE"]) else { return Ok(None) };
    refuse_any(cursor, &format!("{verb} "), &["IGNORE", "LOW_PRIORITY"])?;
    if verb == "DELETE" {
        cursor.expect("FROM")?;
    }
    let (table, partitions) = (qualified_name(cursor)?, partition_names(cursor)?);
    let has_alias = cursor.take("AS")
        || (matches!(cursor.peek(0), Token::Word(_)) && !AFTER_THE_TABLE.iter().any(|word| cursor.sees(word)));
    let alias = has_alias.then(|| cursor.name()).transpose()?;
    let others = if verb == "UPDATE" { "FROM" } else { "USING" };
    if cursor.sees("JOIN") || *cursor.peek(0) == Token::Comma {
        return Err(Error::unsupported(format!(
            "{verb} of a join is not supported; name the other tables in {others}"
        )));
    }
    let assignment = |cursor: &mut Cursor| assignment(cursor, alias.as_ref().unwrap_or(&table.name));
    let assignments =
        (verb == "UPDATE").then(|| cursor.expect("SET").and_then(|()| cursor.list(assignment))).transpose()?;
    let joins = cursor.take(others);
    if !joins && !cursor.at_end() && !["WHERE", "ORDER BY", "LIMIT"].iter().any(|clause| cursor.sees(clause)) {
        return Err(cursor.expected("WHERE"));
    }
    let rest = format!("{} {}", if joins { "," } else { "" }, cursor.rest_text());
    Ok(Some(Parsed::Modify(Modify { table, partitions, alias, assignments, rest })))
}

/// `[table.]column = value`
fn assignment(cursor: &mut Cursor, target: &str) -> Result<(String, String)> {
    let Name { database: table, name: column } = qualified_name(cursor)?;
    if let Some(table) = table.filter(|table| !table.eq_ignore_ascii_case(target)) {
        let message = format!("Unknown column '{table}.{column}': UPDATE changes only the columns of {target}");
        return Err(Error::new(ErrorKind::UnknownColumn, message));
    }
    cursor.expect_token(Token::Eq)?;
    Ok((column, cursor.expr_text()?))
}

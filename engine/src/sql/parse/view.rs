//! CREATE, ALTER and DROP VIEW.

use sqlparser::tokenizer::Token;

use super::{qualified_name, refuse_any};
use crate::error::Result;
use crate::sql::ast::{Ddl, Parsed, ViewDefinition};
use crate::sql::cursor::{Cursor, is_word};

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    if cursor.take("DROP VIEW") {
        let (if_exists, names) = (cursor.take("IF EXISTS"), cursor.list(qualified_name)?);
        cursor.take_any(&["RESTRICT", "CASCADE"]);
        return Ok(Some(Parsed::Ddl(Ddl::DropView { names, if_exists })));
    }
    let leads_to_view = |verb: &&str| {
        let next = cursor.peek(verb.split(' ').count());
        cursor.sees(verb) && ["VIEW", "ALGORITHM", "DEFINER", "SQL"].iter().any(|word| is_word(next, word))
    };
    let Some(verb) = ["CREATE OR REPLACE", "CREATE", "ALTER"].into_iter().find(leads_to_view) else { return Ok(None) };
    cursor.take(verb);
    if cursor.take("ALGORITHM") {
        cursor.expect_token(Token::Eq)?;
        cursor.name()?;
    }
    refuse_any(cursor, "A view with a ", &["DEFINER"])?;
    let mut security = cursor.take_any(&["SQL SECURITY DEFINER", "SQL SECURITY INVOKER"]);
    cursor.expect("VIEW")?;
    let (if_not_exists, name) = (cursor.take("IF NOT EXISTS"), qualified_name(cursor)?);
    let comment = |cursor: &mut Cursor| cursor.take("COMMENT").then(|| cursor.string()).transpose();
    let has_columns = *cursor.peek(0) == Token::LParen;
    let columns = if has_columns { cursor.items(|cursor| Ok((cursor.name()?, comment(cursor)?)))? } else { Vec::new() };
    let comment = comment(cursor)?;
    security = cursor.take_any(&["SECURITY NONE", "SECURITY INVOKER"]).or(security);
    cursor.expect("AS")?;
    let query = cursor.query_text()?;
    refuse_any(cursor, "A view ", &["WITH CHECK OPTION", "WITH CASCADED CHECK OPTION", "WITH LOCAL CHECK OPTION"])?;
    Ok(Some(Parsed::Ddl(Ddl::CreateView(ViewDefinition {
        name,
        columns,
        comment,
        query,
        runs_as_invoker: security.is_some_and(|security| security.ends_with("INVOKER")),
        may_replace: verb != "CREATE",
        must_exist: verb == "ALTER",
        if_not_exists,
    }))))
}

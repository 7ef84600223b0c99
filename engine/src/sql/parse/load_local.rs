//! LOAD DATA LOCAL INFILE. Its clauses become the options of a Stream Load.

use sqlparser::tokenizer::Token;

use super::{partition_names, qualified_name, refuse, refuse_any};
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::sql::ast::{LoadLocal, Parsed};
use crate::sql::cursor::Cursor;
use crate::sql::quote_name;
use crate::sql::tokens::{render, tokenize};

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    if !cursor.take("LOAD DATA") {
        return Ok(None);
    }
    cursor.take_any(&["LOW_PRIORITY", "CONCURRENT"]);
    if cursor.sees("INFILE") {
        return Err(Error::unsupported(
            "LOAD DATA without LOCAL is not supported; use LOAD LABEL for the server's files",
        ));
    }
    cursor.expect("LOCAL INFILE")?;
    let (path, ignores) = (cursor.string()?, cursor.take_any(&["REPLACE", "IGNORE"]) == Some("IGNORE"));
    cursor.expect("INTO TABLE")?;
    let (table, mut options) = (qualified_name(cursor)?, Properties::default());
    if let Some(names) = partition_names(cursor)? {
        options.push("partitions", names.iter().map(|name| quote_name(name)).collect::<Vec<_>>().join(", "));
    }
    if cursor.take_any(&["CHARACTER SET", "CHARSET"]).is_some() {
        let name = cursor.value()?.to_lowercase();
        options.push("encoding", if name.starts_with("utf8") || name == "binary" { "utf-8" } else { &name });
    }
    if cursor.take_any(&["FIELDS", "COLUMNS"]).is_some() {
        while let Some(clause) =
            cursor.take_any(&["TERMINATED BY", "OPTIONALLY ENCLOSED BY", "ENCLOSED BY", "ESCAPED BY"])
        {
            match clause {
                "TERMINATED BY" => options.push("column_separator", separator(cursor)?),
                "ESCAPED BY" => options.push("escape", cursor.string()?),
                _ => options.push("enclose", cursor.string()?),
            }
        }
    }
    if cursor.take("LINES") {
        refuse_any(cursor, "LINES ", &["STARTING BY"])?;
        cursor.expect("TERMINATED BY")?;
        options.push("line_delimiter", separator(cursor)?);
    }
    if cursor.take("IGNORE") {
        options.push("skip_lines", cursor.number::<u64>()?.to_string());
        cursor.take_any(&["LINES", "ROWS"]).ok_or_else(|| cursor.expected("LINES"))?;
    }
    options.push("columns", columns(cursor)?);
    let properties = if cursor.take("PROPERTIES") { cursor.properties()? } else { Properties::default() };
    Ok(Some(Parsed::LoadLocal(LoadLocal { path, table, ignores, options, properties })))
}

fn separator(cursor: &mut Cursor) -> Result<String> {
    Some(cursor.string()?).filter(|text| !text.is_empty()).ok_or_else(|| refuse("An empty separator"))
}

/// The field list and SET, as a Stream Load's `columns`. A `@variable` is a field that no column takes.
fn columns(cursor: &mut Cursor) -> Result<String> {
    let fields = if *cursor.peek(0) == Token::LParen { cursor.optional_items(Cursor::name)? } else { Vec::new() };
    let is_variable = |name: &str| name.starts_with('@') && fields.iter().any(|field| field.eq_ignore_ascii_case(name));
    // `@dummy` often stands for several fields, and keeps the value of the last.
    let listed =
        |(position, field): (usize, &String)| match is_variable(field) && fields[position + 1..].contains(field) {
            true => quote_name(&format!("{field}#{position}")),
            false => quote_name(field),
        };
    let mut items: Vec<_> = fields.iter().enumerate().map(listed).collect();
    let assignment = |cursor: &mut Cursor| {
        let column = cursor.name()?;
        cursor.expect_token(Token::Eq)?;
        let mut tokens = tokenize(&cursor.expr_text()?)?;
        for token in &mut tokens {
            if let Token::Word(word) = &mut token.token
                && is_variable(&word.value)
            {
                word.quote_style = Some('`');
            }
        }
        Ok(format!("{} = {}", quote_name(&column), render(tokens.iter().map(|token| &token.token))))
    };
    if cursor.take("SET") {
        // Doris puts the assignments in brackets.
        items.extend(if *cursor.peek(0) == Token::LParen {
            cursor.items(assignment)?
        } else {
            cursor.list(assignment)?
        });
    }
    Ok(items.join(", "))
}

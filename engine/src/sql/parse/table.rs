//! What follows the name in CREATE TABLE. Its clauses may come in any order.

use sqlparser::tokenizer::Token;
use wharf_catalog::{Aggregate, ColumnDefault, KeyModel};

use super::{partition, qualified_name, refuse, refuse_any, sees_query, set_once};
use crate::error::{Error, Result};
use crate::sql::ast::{ColumnDefinition, TableBody, TableClauses};
use crate::sql::cursor::{Cursor, is_word};
use crate::sql::types::parse_type;

pub(super) fn body(cursor: &mut Cursor) -> Result<TableBody> {
    if cursor.take("LIKE") {
        return Ok(TableBody::Like(qualified_name(cursor)?));
    }
    let (mut columns, mut column_names, mut primary_key) = (Vec::new(), Vec::new(), None);
    if *cursor.peek(0) == Token::LParen && !is_word(cursor.peek(1), "SELECT") {
        if matches!(cursor.peek(2), Token::Comma | Token::RParen) {
            column_names = cursor.items(Cursor::name)?;
        } else {
            columns.extend(cursor.items(|cursor| column_or_index(cursor, &mut primary_key))?.into_iter().flatten());
        }
    }
    let mut clauses = Box::<TableClauses>::default();
    while clause(cursor, &mut clauses)? {}
    if let Some(key) = primary_key.map(|names| (KeyModel::Primary, names))
        && *clauses.key.get_or_insert_with(|| key.clone()) != key
    {
        return Err(Error::invalid("The PRIMARY KEY among the columns differs from the key after them"));
    }
    match (cursor.take("AS") || sees_query(cursor), columns.is_empty()) {
        (true, true) => Ok(TableBody::Query { column_names, clauses, query: cursor.query()? }),
        (true, false) => Err(refuse("CREATE TABLE AS with column types")),
        (false, true) => Err(cursor.expected("columns with their types, LIKE or AS")),
        (false, false) => Ok(TableBody::Columns(columns, clauses)),
    }
}

fn column_or_index(cursor: &mut Cursor, primary_key: &mut Option<Vec<String>>) -> Result<Option<ColumnDefinition>> {
    refuse_any(cursor, "Among the columns, ", &["UNIQUE KEY", "FOREIGN KEY", "CONSTRAINT"])?;
    if cursor.take("PRIMARY KEY") {
        return set_once(primary_key, cursor.items(Cursor::name)?, "PRIMARY KEY").map(|()| None);
    }
    if !(cursor.sees("INDEX") && *cursor.peek(2) == Token::LParen) {
        return column(cursor).map(Some);
    }
    cursor.expect("INDEX")?;
    cursor.name()?;
    index_body(cursor).map(|()| None)
}

/// An index changes no result, so it is read and forgotten.
pub(super) fn index_body(cursor: &mut Cursor) -> Result<()> {
    cursor.items(Cursor::name)?;
    if cursor.take("USING") {
        cursor.name()?;
    }
    if cursor.take("PROPERTIES") || *cursor.peek(0) == Token::LParen {
        cursor.properties()?;
    }
    if cursor.take("COMMENT") {
        cursor.string()?;
    }
    Ok(())
}

pub(super) fn column(cursor: &mut Cursor) -> Result<ColumnDefinition> {
    let mut column = ColumnDefinition::new(cursor.name()?, parse_type(&mut cursor.0)?);
    loop {
        let others = ["HLL_UNION", "BITMAP_UNION", "PERCENTILE_UNION", "QUANTILE_UNION", "ON UPDATE"];
        refuse_any(cursor, "", &others)?;
        refuse_any(cursor, "On a column, ", &["PRIMARY KEY", "UNIQUE", "REFERENCES", "CHECK"])?;
        if let Some(aggregate) = Aggregate::ALL.into_iter().find(|aggregate| cursor.take(aggregate.name())) {
            set_once(&mut column.aggregate, aggregate, "An aggregate")?;
        } else if cursor.take("KEY") {
            column.is_key = true;
        } else if let Some(phrase) = cursor.take_any(&["NULL", "NOT NULL"]) {
            column.nullable = phrase == "NULL";
        } else if cursor.take("DEFAULT") {
            set_once(&mut column.default, default(cursor)?, "DEFAULT")?;
        } else if cursor.take("AUTO_INCREMENT") {
            let start = if *cursor.peek(0) == Token::LParen { cursor.items(Cursor::number)?[0] } else { 1 };
            set_once(&mut column.default, ColumnDefault::AutoIncrement { start }, "DEFAULT or AUTO_INCREMENT")?;
        } else if cursor.take_any(&["AS", "GENERATED ALWAYS AS"]).is_some() {
            set_once(&mut column.generated, cursor.expr_text()?, "AS")?;
        } else if cursor.take("COMMENT") {
            column.comment = Some(cursor.string()?).filter(|comment| !comment.is_empty());
        } else if !cursor.take("NONE") {
            return Ok(column);
        }
    }
}

fn default(cursor: &mut Cursor) -> Result<ColumnDefault> {
    let is_bracketed = cursor.take_token(Token::LParen);
    let words = ["NULL", "CURRENT_TIMESTAMP", "NOW", "CURRENT_DATE", "UUID"];
    let default = match cursor.take_any(&words) {
        Some(word) => {
            let has_arguments = *cursor.peek(0) == Token::LParen;
            let digits = if has_arguments { cursor.optional_items(Cursor::number::<u8>)? } else { Vec::new() };
            match (word, digits.as_slice()) {
                ("NULL", []) => ColumnDefault::Null,
                ("CURRENT_DATE", []) => ColumnDefault::CurrentDate,
                ("UUID", []) => ColumnDefault::Uuid,
                ("CURRENT_TIMESTAMP" | "NOW", [] | [0..=6]) => {
                    ColumnDefault::CurrentTimestamp { fraction_digits: digits.first().copied().unwrap_or(0) }
                }
                _ => return Err(Error::invalid(format!("Invalid arguments for DEFAULT {word}"))),
            }
        }
        None if matches!(cursor.peek(0), Token::Word(_)) && !cursor.sees("TRUE") && !cursor.sees("FALSE") => {
            return Err(refuse(&format!("DEFAULT {}", cursor.name()?)));
        }
        None => ColumnDefault::Literal(cursor.value()?),
    };
    if is_bracketed {
        cursor.expect_token(Token::RParen)?;
    }
    Ok(default)
}

/// Reads one clause, if there is another.
fn clause(cursor: &mut Cursor, clauses: &mut TableClauses) -> Result<bool> {
    let models = [KeyModel::Duplicate, KeyModel::Aggregate, KeyModel::Unique, KeyModel::Primary];
    if cursor.take("ENGINE") {
        cursor.take_token(Token::Eq);
        let engine = cursor.value()?;
        if !engine.eq_ignore_ascii_case("OLAP") {
            return Err(refuse(&format!("ENGINE = {engine}")));
        }
    } else if let Some(model) = models.into_iter().find(|model| cursor.take(&format!("{model} KEY"))) {
        set_once(&mut clauses.key, (model, cursor.items(Cursor::name)?), "The key")?;
    } else if cursor.take("COMMENT") {
        cursor.take_token(Token::Eq);
        set_once(&mut clauses.comment, cursor.string()?, "COMMENT")?;
    } else if let Some(partitioning) = partition::clause(cursor)? {
        set_once(&mut clauses.partitioning, partitioning, "PARTITION BY")?;
    } else if let Some(distribution) = distribution(cursor)? {
        set_once(&mut clauses.distribution, distribution, "DISTRIBUTED BY")?;
    } else if cursor.take_any(&["ORDER BY", "CLUSTER BY"]).is_some() {
        set_once(&mut clauses.order_by, cursor.items(Cursor::name)?, "ORDER BY")?;
    } else if cursor.take("ROLLUP") {
        clauses.rollups.extend(cursor.items(rollup)?);
    } else if cursor.take("PROPERTIES") {
        set_once(&mut clauses.properties, cursor.properties()?, "PROPERTIES")?;
    } else {
        return character_set(cursor);
    }
    Ok(true)
}

pub(super) fn character_set(cursor: &mut Cursor) -> Result<bool> {
    let phrases = ["DEFAULT CHARSET", "DEFAULT CHARACTER SET", "CHARSET", "CHARACTER SET"];
    refuse_any(cursor, "", &["COLLATE", "DEFAULT COLLATE"])?;
    if cursor.take_any(&phrases).is_none() {
        return Ok(false);
    }
    cursor.take_token(Token::Eq);
    let name = cursor.value()?;
    if name.to_lowercase().starts_with("utf8") { Ok(true) } else { Err(refuse(&format!("The character set {name}"))) }
}

pub(super) fn distribution(cursor: &mut Cursor) -> Result<Option<(Vec<String>, Option<u32>)>> {
    if !cursor.take("DISTRIBUTED BY") {
        return Ok(None);
    }
    let columns = match cursor.take_any(&["HASH", "RANDOM"]) {
        Some("HASH") => cursor.items(Cursor::name)?,
        Some(_) => Vec::new(),
        None => return Err(cursor.expected("HASH or RANDOM")),
    };
    let buckets = (cursor.take("BUCKETS") && !cursor.take("AUTO")).then(|| cursor.number()).transpose()?;
    Ok(Some((columns, buckets)))
}

fn rollup(cursor: &mut Cursor) -> Result<String> {
    let name = cursor.name()?;
    cursor.items(Cursor::name)?;
    if cursor.take("DUPLICATE KEY") {
        cursor.items(Cursor::name)?;
    }
    if cursor.take("FROM") {
        cursor.name()?;
    }
    if cursor.take("PROPERTIES") {
        cursor.properties()?;
    }
    Ok(name)
}

//! The grammar of statements. A form that StarRocks or Doris has and Wharf lacks is refused by name.

mod account;
mod cluster;
mod ddl;
mod export;
pub(super) mod history;
mod load;
mod load_local;
mod modify;
mod partition;
mod session;
mod show;
mod table;
mod view;

use sqlparser::tokenizer::Token;

pub(crate) use self::load::{column_list, name_list};
pub(crate) use self::session::variable_hints;
use super::Statement;
use super::ast::{Insert, Name, Parsed};
use super::cursor::Cursor;
use super::tokens::{bracket_lone_partitions, drop_join_hints};
use crate::error::{Error, ErrorKind, Result};

/// The only catalog. Tools that know StarRocks put it before a database's name.
pub(crate) const DEFAULT_CATALOG: &str = "default_catalog";

const OTHER_STATEMENTS: &[&str] = &[
    "ADMIN",
    "ALTER",
    "ANALYZE",
    "BACKUP",
    "CALL",
    "CANCEL",
    "COPY",
    "CREATE",
    "DEALLOCATE",
    "DROP",
    "EXECUTE",
    "EXPORT",
    "FLUSH",
    "LOAD",
    "LOCK",
    "MERGE",
    "PAUSE",
    "PREPARE",
    "RECOVER",
    "REFRESH",
    "RENAME",
    "REPLACE",
    "RESTORE",
    "RESUME",
    "SHOW",
    "STOP",
    "SUBMIT",
    "UNLOCK",
];

pub(crate) fn parse(statement: Statement) -> Result<Parsed> {
    let tokens = history::moments_as_arguments(bracket_lone_partitions(drop_join_hints(statement.tokens)))?;
    let mut cursor = Cursor::over(export::end_query_at_outfile(tokens))?;
    let parsed = match cursor.take_any(&["EXPLAIN", "DESCRIBE", "DESC"]) {
        Some(word) => explain_or_describe(&mut cursor, word)?,
        None => plain_statement(&mut cursor)?,
    };
    cursor.end()?;
    Ok(parsed)
}

fn explain_or_describe(cursor: &mut Cursor, word: &str) -> Result<Parsed> {
    if word != "EXPLAIN" && !sees_query(cursor) {
        return show::describe(cursor);
    }
    let analyze = cursor.take("ANALYZE");
    cursor.take_any(&["VERBOSE", "LOGICAL", "COSTS"]);
    Ok(Parsed::Explain { analyze, statement: Box::new(plain_statement(cursor)?) })
}

fn plain_statement(cursor: &mut Cursor) -> Result<Parsed> {
    if sees_query(cursor) {
        return export::query_or_outfile(cursor);
    }
    if let Some(parsed) = export::statement(cursor)? {
        return Ok(parsed);
    }
    if cursor.take("INSERT") {
        return Ok(Parsed::Insert(insert(cursor)?));
    }
    for rule in [
        load::statement,
        load_local::statement,
        history::statement,
        modify::statement,
        show::statement,
        account::statement,
        session::statement,
        cluster::statement,
        view::statement,
        ddl::statement,
    ] {
        if let Some(parsed) = rule(cursor)? {
            return Ok(parsed);
        }
    }
    match OTHER_STATEMENTS.iter().find(|word| cursor.sees(word)) {
        Some(&word @ ("CALL" | "COPY")) => Err(refuse(word)),
        Some(word) => match cursor.peek(1) {
            Token::Word(next) => Err(refuse(&format!("{word} {}", next.value.to_uppercase()))),
            _ => Err(cursor.expected("a whole statement")),
        },
        None => Err(cursor.expected("a statement")),
    }
}

fn sees_query(cursor: &Cursor) -> bool {
    cursor.sees("SELECT") || cursor.sees("WITH") || cursor.sees("VALUES") || *cursor.peek(0) == Token::LParen
}

fn insert(cursor: &mut Cursor) -> Result<Insert> {
    refuse_any(cursor, "INSERT ", &["IGNORE"])?;
    let overwrites = cursor.take_any(&["OVERWRITE TABLE", "OVERWRITE"]).is_some();
    cursor.take("INTO");
    let table = qualified_name(cursor)?;
    let (mut partitions, mut label, mut columns) = (None, None, None);
    loop {
        let opens_query = ["SELECT", "WITH"].iter().any(|word| super::cursor::is_word(cursor.peek(1), word));
        if let Some(names) = partition_names(cursor)? {
            set_once(&mut partitions, names, "PARTITION")?;
        } else if cursor.take("WITH LABEL") {
            set_once(&mut label, cursor.value()?, "WITH LABEL")?;
        } else if *cursor.peek(0) == Token::LParen && matches!(cursor.peek(1), Token::Word(_)) && !opens_query {
            set_once(&mut columns, cursor.items(Cursor::name)?, "A column list")?;
        } else {
            break;
        }
    }
    refuse_any(cursor, "INSERT with ", &["BY NAME", "PROPERTIES", "SET"])?;
    let source = cursor.query()?;
    refuse_any(cursor, "INSERT with ", &["ON DUPLICATE KEY UPDATE"])?;
    Ok(Insert { table, partitions, label, columns, source, overwrites })
}

/// `[[default_catalog.]database.]name`
fn qualified_name(cursor: &mut Cursor) -> Result<Name> {
    skip_catalog(cursor);
    let first = cursor.name()?;
    if !cursor.take_token(Token::Period) {
        return Ok(Name { database: None, name: first });
    }
    Ok(Name { database: Some(first), name: cursor.name()? })
}

fn database_name(cursor: &mut Cursor) -> Result<String> {
    skip_catalog(cursor);
    cursor.name()
}

fn from_database(cursor: &mut Cursor) -> Result<Option<String>> {
    cursor.take_any(&["FROM", "IN"]).map(|_| database_name(cursor)).transpose()
}

fn catalog_name(cursor: &mut Cursor) -> Result<()> {
    match cursor.value()?.as_str() {
        DEFAULT_CATALOG | "internal" => Ok(()),
        other => Err(Error::new(ErrorKind::UnknownDatabase, format!("Unknown catalog '{other}'"))),
    }
}

fn skip_catalog(cursor: &mut Cursor) {
    if matches!((cursor.peek(0), cursor.peek(1)), (Token::Word(word), Token::Period) if word.value == DEFAULT_CATALOG) {
        cursor.0.advance_token();
        cursor.0.advance_token();
    }
}

/// `PARTITION p` or `PARTITION (p, …)`
fn partition_names(cursor: &mut Cursor) -> Result<Option<Vec<String>>> {
    refuse_temporary(cursor)?;
    if cursor.take_any(&["PARTITION", "PARTITIONS"]).is_none() {
        return Ok(None);
    }
    if (cursor.peek(0), cursor.peek(1)) == (&Token::LParen, &Token::Mul) {
        return Err(refuse("PARTITION (*)"));
    }
    if *cursor.peek(0) == Token::LParen { cursor.items(Cursor::name) } else { cursor.name().map(|name| vec![name]) }
        .map(Some)
}

fn refuse_temporary(cursor: &Cursor) -> Result<()> {
    refuse_any(cursor, "", &["TEMPORARY PARTITION", "TEMPORARY PARTITIONS"])
}

fn refuse_any(cursor: &Cursor, context: &str, phrases: &[&str]) -> Result<()> {
    phrases
        .iter()
        .find(|phrase| cursor.sees(phrase))
        .map_or(Ok(()), |phrase| Err(refuse(&format!("{context}{phrase}"))))
}

fn refuse(what: &str) -> Error {
    Error::unsupported(format!("{what} is not supported"))
}

/// For clauses that may come in any order.
fn set_once<T>(slot: &mut Option<T>, value: T, clause: &str) -> Result<()> {
    slot.replace(value).map_or(Ok(()), |_| Err(Error::syntax(format!("{clause} is given twice"))))
}

//! LOAD LABEL, and the statements that steer its jobs.

use sqlparser::tokenizer::{Token, Word};

use super::{from_database, partition_names, refuse_any, set_once, skip_catalog};
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::sql::ast::{Description, JobCondition, Load, MergeType, Name, Parsed};
use crate::sql::cursor::Cursor;

/// No job is ever in the last three, but scripts ask for them.
const STATES: [&str; 7] = ["PENDING", "LOADING", "FINISHED", "CANCELLED", "QUEUEING", "PREPARED", "ETL"];

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let forms = ["LOAD LABEL", "DRY RUN LOAD LABEL", "CANCEL LOAD", "ALTER LOAD", "CLEAN LABEL"];
    let Some(form) = cursor.take_any(&forms) else { return Ok(None) };
    Ok(Some(match form {
        "CANCEL LOAD" => {
            let database = from_database(cursor)?;
            cursor.expect("WHERE")?;
            let mut choice = vec![job_condition(cursor)?];
            while cursor.take("AND") {
                choice.push(job_condition(cursor)?);
            }
            Parsed::CancelLoad { database, choice }
        }
        "ALTER LOAD" => {
            cursor.expect("FOR")?;
            let label = label(cursor)?;
            cursor.expect("PROPERTIES")?;
            Parsed::AlterLoad { label, properties: cursor.properties()? }
        }
        "CLEAN LABEL" => {
            let label = (!cursor.sees("FROM") && !cursor.sees("IN")).then(|| cursor.value()).transpose()?;
            Parsed::CleanLabel { database: from_database(cursor)?, label }
        }
        _ => Parsed::Load(load(cursor, form != "LOAD LABEL")?),
    }))
}

fn job_condition(cursor: &mut Cursor) -> Result<JobCondition> {
    if cursor.take("LABEL LIKE") {
        return Ok(JobCondition::LabelLike(label_pattern(&cursor.string()?)));
    }
    let column = cursor.take_any(&["LABEL", "STATE"]).ok_or_else(|| cursor.expected("LABEL or STATE"))?;
    cursor.expect_token(Token::Eq)?;
    let value = cursor.string()?;
    Ok(if column == "LABEL" { JobCondition::Label(value) } else { JobCondition::State(state_named(&value)?) })
}

pub(super) fn state_named(name: &str) -> Result<String> {
    let state = STATES.iter().find(|state| state.eq_ignore_ascii_case(name));
    let unknown = || Error::invalid(format!("Unknown state '{name}'; use one of {}", STATES[..4].join(", ")));
    state.map(|state| (*state).to_owned()).ok_or_else(unknown)
}

/// Without a `%`, the originals look for a substring.
pub(super) fn label_pattern(text: &str) -> String {
    if text.contains('%') { text.to_owned() } else { format!("%{}%", text.replace(r"\_", "_").replace('_', r"\_")) }
}

pub(super) fn label(cursor: &mut Cursor) -> Result<Name> {
    skip_catalog(cursor);
    let first = label_part(cursor)?;
    let label = match cursor.take_token(Token::Period) {
        true => Name { database: Some(first), name: label_part(cursor)? },
        false => Name { database: None, name: first },
    };
    match cursor.peek(0) {
        Token::Minus | Token::Colon => Err(Error::syntax("A label that holds '-' or ':' must be written in backticks")),
        _ => Ok(label),
    }
}

/// A label such as `3e4_a` is read as two tokens, the first of which ends with the exponent.
fn label_part(cursor: &mut Cursor) -> Result<String> {
    let is_bare = matches!(cursor.peek(0), Token::Number(..) | Token::Word(Word { quote_style: None, .. }));
    let end = cursor.0.peek_token_ref().span.end;
    let start = cursor.value()?;
    let goes_on = is_bare && matches!(cursor.peek(0), Token::Word(_)) && cursor.0.peek_token_ref().span.start == end;
    Ok(if goes_on { start + &cursor.name()? } else { start })
}

fn load(cursor: &mut Cursor, is_dry_run: bool) -> Result<Load> {
    let (label, descriptions) = (label(cursor)?, cursor.items(description)?);
    let (mut storage, mut resource) = (Properties::default(), None);
    if let Some(kind) = cursor.take_any(&["WITH BROKER", "WITH S3", "WITH HDFS", "WITH LOCAL", "WITH RESOURCE"]) {
        resource = (kind == "WITH RESOURCE").then(|| cursor.value()).transpose()?;
        let sees_name =
            matches!(cursor.peek(0), Token::Word(_)) && !cursor.sees("PROPERTIES") && !cursor.sees("COMMENT");
        if kind == "WITH BROKER" && (sees_name || cursor.sees_string()) {
            // There is no broker process, so any name will do.
            cursor.value()?;
        }
        if *cursor.peek(0) == Token::LParen {
            storage = cursor.properties()?;
        }
    }
    let properties = if cursor.take("PROPERTIES") { cursor.properties()? } else { Properties::default() };
    let comment = cursor.take("COMMENT").then(|| cursor.string()).transpose()?;
    Ok(Load { is_dry_run, label, descriptions, resource, storage, properties, comment })
}

fn description(cursor: &mut Cursor) -> Result<Description> {
    cursor.take("WITH");
    let merge_type = MergeType::NAMES.into_iter().find(|(name, _)| cursor.take(name)).map(|(_, merge_type)| merge_type);
    refuse_any(cursor, "Spark Load's ", &["DATA FROM TABLE"])?;
    cursor.expect("DATA INFILE")?;
    let (paths, negative) = (cursor.items(Cursor::string)?, cursor.take("NEGATIVE"));
    cursor.expect("INTO TABLE")?;
    let mut description = Description { paths, negative, table: cursor.name()?, ..Default::default() };
    if *cursor.peek(0) == Token::Period {
        return Err(Error::syntax("INTO TABLE takes no database; name it in the label, as in LOAD LABEL db.label"));
    }
    description.keys.merge_type = merge_type;
    while clause(cursor, &mut description)? {}
    Ok(description)
}

/// Reads one clause, if there is another.
fn clause(cursor: &mut Cursor, description: &mut Description) -> Result<bool> {
    let format = &mut description.format;
    if let Some(names) = partition_names(cursor)? {
        set_once(&mut description.partitions, names, "PARTITION")?;
    } else if cursor.take("COLUMNS TERMINATED BY") {
        set_once(&mut format.column_separator, cursor.string()?, "COLUMNS TERMINATED BY")?;
    } else if let Some(clause) = cursor.take_any(&["ROWS TERMINATED BY", "LINES TERMINATED BY"]) {
        set_once(&mut format.row_separator, cursor.string()?, clause)?;
    } else if cursor.take("FORMAT AS") {
        set_once(&mut format.format, cursor.value()?, "FORMAT AS")?;
    } else if cursor.take("COMPRESS_TYPE AS") {
        set_once(&mut format.compression, cursor.value()?, "COMPRESS_TYPE AS")?;
    } else if (cursor.peek(0), cursor.peek(2)) == (&Token::LParen, &Token::Eq) {
        options(cursor, &mut description.options)?;
    } else if *cursor.peek(0) == Token::LParen {
        set_once(&mut description.fields, cursor.items(Cursor::name)?, "A field list")?;
    } else if cursor.take("COLUMNS FROM PATH AS") {
        description.path_fields.extend(cursor.items(Cursor::name)?);
    } else if cursor.take("SET") {
        description.assignments.extend(cursor.items(assignment)?);
    } else if cursor.take("PRECEDING FILTER") {
        set_once(&mut description.preceding_filter, cursor.expr_text()?, "PRECEDING FILTER")?;
    } else if cursor.take("WHERE") {
        set_once(&mut description.filter, cursor.expr_text()?, "WHERE")?;
    } else if cursor.take("PROPERTIES") {
        cursor.properties()?.iter().for_each(|(key, value)| description.options.push(key, value));
    } else if cursor.take("DELETE ON") {
        set_once(&mut description.keys.delete_on, cursor.expr_text()?, "DELETE ON")?;
    } else if cursor.take("ORDER BY") {
        set_once(&mut description.keys.sequence, cursor.name()?, "ORDER BY")?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// `(skip_header = 1 enclose = '"')`, with or without commas.
fn options(cursor: &mut Cursor, options: &mut Properties) -> Result<()> {
    cursor.expect_token(Token::LParen)?;
    while !cursor.take_token(Token::RParen) {
        let key = cursor.value()?;
        cursor.expect_token(Token::Eq)?;
        options.push(key, cursor.value()?);
        cursor.take_token(Token::Comma);
    }
    Ok(())
}

fn assignment(cursor: &mut Cursor) -> Result<(String, String)> {
    let column = cursor.name()?;
    cursor.expect_token(Token::Eq)?;
    Ok((column, cursor.expr_text()?))
}

/// The bare names of a Stream Load's `columns`, if there are any, and its assignments.
pub(crate) fn column_list(text: &str, description: &mut Description) -> Result<()> {
    let mut fields = Vec::new();
    Cursor::read(text, |cursor| {
        cursor.list(|cursor| match cursor.peek(1) {
            Token::Eq => assignment(cursor).map(|assignment| description.assignments.push(assignment)),
            _ => cursor.name().map(|name| fields.push(name)),
        })
    })?;
    description.fields = Some(fields).filter(|fields| !fields.is_empty());
    Ok(())
}

pub(crate) fn name_list(text: &str) -> Result<Vec<String>> {
    Cursor::read(text, |cursor| cursor.list(Cursor::name))
}

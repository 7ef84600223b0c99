//! PARTITION BY, and the definitions of partitions, in both dialects.

use std::num::NonZeroU32;

use sqlparser::tokenizer::Token;
use wharf_catalog::TimeUnit;

use super::refuse;
use crate::error::{Error, Result};
use crate::periods::unit_named;
use crate::sql::ast::{BoundValue, PartitionDefinition, PartitionScheme, PartitionValues};
use crate::sql::cursor::Cursor;
use crate::sql::take_physical_properties;

const MAX_SLICE_UNITS: u32 = 100_000;

pub(super) fn clause(cursor: &mut Cursor) -> Result<Option<(PartitionScheme, Vec<PartitionDefinition>)>> {
    let Some(phrase) = cursor.take_any(&["PARTITION BY", "AUTO PARTITION BY"]) else { return Ok(None) };
    let is_automatic = phrase != "PARTITION BY";
    let scheme = if cursor.take("RANGE") {
        if *cursor.peek(0) != Token::LParen {
            time_function(cursor)?
        } else if *cursor.peek(2) == Token::LParen || is_automatic {
            cursor.expect_token(Token::LParen)?;
            let scheme = time_function(cursor)?;
            cursor.expect_token(Token::RParen)?;
            scheme
        } else {
            PartitionScheme::Range(cursor.items(Cursor::name)?)
        }
    } else if cursor.take("LIST") {
        let columns = cursor.items(Cursor::name)?;
        if is_automatic { PartitionScheme::AutoList(columns) } else { PartitionScheme::List(columns) }
    } else if *cursor.peek(0) == Token::LParen {
        PartitionScheme::AutoList(cursor.items(plain_column)?)
    } else if *cursor.peek(1) == Token::LParen {
        time_function(cursor)?
    } else {
        PartitionScheme::AutoList(cursor.list(plain_column)?)
    };
    if *cursor.peek(0) == Token::Comma {
        return Err(refuse("Partitioning by an expression and further columns"));
    }
    let definitions = if *cursor.peek(0) == Token::LParen { cursor.optional_items(definition)? } else { Vec::new() };
    Ok(Some((scheme, definitions)))
}

fn plain_column(cursor: &mut Cursor) -> Result<String> {
    let name = cursor.name()?;
    if *cursor.peek(0) == Token::LParen {
        Err(refuse("Partitioning by an expression and further columns"))
    } else {
        Ok(name)
    }
}

fn time_function(cursor: &mut Cursor) -> Result<PartitionScheme> {
    let function = cursor.name()?.to_lowercase();
    cursor.expect_token(Token::LParen)?;
    let (column, unit, step) = match function.as_str() {
        "date_trunc" if cursor.sees_string() => {
            let unit = unit_named(&cursor.string()?)?;
            cursor.expect_token(Token::Comma)?;
            (cursor.name()?, unit, 1)
        }
        "date_trunc" => {
            let column = cursor.name()?;
            cursor.expect_token(Token::Comma)?;
            (column, unit_named(&cursor.string()?)?, 1)
        }
        "time_slice" => {
            let column = cursor.name()?;
            cursor.expect_token(Token::Comma)?;
            cursor.expect("INTERVAL")?;
            let step = cursor.number::<NonZeroU32>()?.get();
            if step > MAX_SLICE_UNITS {
                return Err(Error::invalid(format!("A time_slice may span at most {MAX_SLICE_UNITS} units")));
            }
            let unit = unit_named(&cursor.name()?)?;
            if cursor.take_token(Token::Comma) {
                cursor.expect("FLOOR")?;
            }
            (column, unit, step)
        }
        _ => return Err(refuse(&format!("Partitioning by {function}()"))),
    };
    cursor.expect_token(Token::RParen)?;
    Ok(PartitionScheme::AutoRange { column, unit, step })
}

pub(super) fn definition(cursor: &mut Cursor) -> Result<PartitionDefinition> {
    if let Some(word) = cursor.take_any(&["START", "FROM"]) {
        return if word == "START" { starrocks_series(cursor) } else { doris_series(cursor) };
    }
    cursor.expect("PARTITION")?;
    let (if_not_exists, name) = (cursor.take("IF NOT EXISTS"), cursor.name()?);
    cursor.expect("VALUES")?;
    let values = if cursor.take("LESS THAN") {
        PartitionValues::LessThan(key(cursor)?)
    } else if cursor.take("IN") {
        PartitionValues::In(cursor.items(key)?)
    } else if cursor.take_token(Token::LBracket) {
        let lower = key(cursor)?;
        cursor.expect_token(Token::Comma)?;
        let upper = key(cursor)?;
        cursor.expect_token(Token::RParen)?;
        PartitionValues::Between(lower, upper)
    } else {
        return Err(cursor.expected("LESS THAN, IN or ["));
    };
    if *cursor.peek(0) == Token::LParen {
        physical_properties(cursor)?;
    }
    Ok(PartitionDefinition::Named { name, if_not_exists, values })
}

/// A partition's own properties, none of which can change a result.
pub(super) fn physical_properties(cursor: &mut Cursor) -> Result<()> {
    let mut properties = cursor.properties()?;
    take_physical_properties(&mut properties);
    properties.finish()
}

fn starrocks_series(cursor: &mut Cursor) -> Result<PartitionDefinition> {
    let start = bracketed_value(cursor)?;
    cursor.expect("END")?;
    let end = bracketed_value(cursor)?;
    cursor.expect("EVERY")?;
    cursor.expect_token(Token::LParen)?;
    cursor.take("INTERVAL");
    let (step, unit) = step(cursor)?;
    cursor.expect_token(Token::RParen)?;
    Ok(PartitionDefinition::Series { start, end, step, unit })
}

fn doris_series(cursor: &mut Cursor) -> Result<PartitionDefinition> {
    let start = bracketed_value(cursor)?;
    cursor.expect("TO")?;
    let end = bracketed_value(cursor)?;
    cursor.expect("INTERVAL")?;
    let (step, unit) = step(cursor)?;
    Ok(PartitionDefinition::Series { start, end, step, unit })
}

fn step(cursor: &mut Cursor) -> Result<(u32, Option<TimeUnit>)> {
    let step = cursor.number::<NonZeroU32>()?.get();
    let has_unit =
        matches!(cursor.peek(0), Token::Word(_)) && !cursor.sees("DISTRIBUTED") && !cursor.sees("PROPERTIES");
    Ok((step, has_unit.then(|| unit_named(&cursor.name()?)).transpose()?))
}

fn bracketed_value(cursor: &mut Cursor) -> Result<String> {
    cursor.expect_token(Token::LParen)?;
    let value = cursor.value()?;
    cursor.expect_token(Token::RParen)?;
    Ok(value)
}

/// `value` or `(value, …)`
fn key(cursor: &mut Cursor) -> Result<Vec<BoundValue>> {
    if *cursor.peek(0) == Token::LParen { cursor.items(bound_value) } else { Ok(vec![bound_value(cursor)?]) }
}

fn bound_value(cursor: &mut Cursor) -> Result<BoundValue> {
    Ok(match cursor.take_any(&["MAXVALUE", "MAX_VALUE", "MINVALUE", "MIN_VALUE", "NULL"]) {
        Some("NULL") => BoundValue::Null,
        Some("MAXVALUE" | "MAX_VALUE") => BoundValue::Max,
        Some(_) => BoundValue::Min,
        None => BoundValue::Text(cursor.value()?),
    })
}

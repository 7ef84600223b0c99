//! UNDO LOAD, RESTORE, RECOVER, VACUUM and tags, and the clause with which a query names an earlier version.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::load::label;
use super::qualified_name;
use crate::error::{Error, Result};
use crate::sql::ast::{History, Moment, Name, Parsed};
use crate::sql::cursor::{Cursor, is_word};
use crate::sql::tokens::solid_positions;

/// The first argument of a table that stands for an earlier version. Users cannot write it by accident.
pub(in crate::sql) const AT_VERSION: &str = "\u{1}version";
pub(in crate::sql) const AT_TIME: &str = "\u{1}time";
/// Each is read by a parser of its own.
const MAX_MOMENTS: usize = 256;

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let Some(form) = cursor.take_any(&["UNDO LOAD", "RESTORE TABLE", "RECOVER TABLE", "VACUUM TABLE", "VACUUM"]) else {
        return Ok(None);
    };
    if form == "UNDO LOAD" {
        if !matches!(cursor.peek(1), Token::EOF | Token::Period) {
            cursor.take("LABEL");
        }
        return Ok(Some(Parsed::History(History::Undo(label(cursor)?))));
    }
    let table = qualified_name(cursor)?;
    Ok(Some(Parsed::History(match form {
        "RESTORE TABLE" => {
            cursor.take("TO");
            History::Restore(table, moment(cursor)?)
        }
        "RECOVER TABLE" => History::Recover { table, new_name: cursor.take("AS").then(|| cursor.name()).transpose()? },
        _ => History::Vacuum { table, is_dry_run: cursor.take("DRY RUN") },
    })))
}

/// What may follow ALTER TABLE.
pub(super) fn tagging(cursor: &mut Cursor, table: &Name) -> Result<Option<History>> {
    // `DROP tag` alone drops a column of that name.
    if cursor.sees("DROP TAG") && !matches!(cursor.peek(2), Token::EOF | Token::Comma) {
        cursor.take("DROP TAG");
        let if_exists = cursor.take("IF EXISTS");
        return Ok(Some(History::DropTag { table: table.clone(), name: cursor.value()?, if_exists }));
    }
    if !cursor.take("CREATE TAG") {
        return Ok(None);
    }
    let (if_not_exists, name) = (cursor.take("IF NOT EXISTS"), cursor.value()?);
    let moment = match cursor.take_any(&["AS OF VERSION", "AS OF TIMESTAMP"]) {
        Some("AS OF VERSION") => Some(Moment::Version(cursor.value()?)),
        Some(_) => Some(Moment::Time(cursor.expr_text()?)),
        None => None,
    };
    Ok(Some(History::CreateTag { table: table.clone(), name, if_not_exists, moment }))
}

fn moment(cursor: &mut Cursor) -> Result<Moment> {
    match cursor.take_any(&["VERSION AS OF", "TIMESTAMP AS OF", "TIME AS OF", "SYSTEM_TIME AS OF"]) {
        Some("VERSION AS OF") => cursor.value().map(Moment::Version),
        Some(_) => cursor.expr_text().map(Moment::Time),
        None => Err(cursor.expected("VERSION AS OF or TIMESTAMP AS OF")),
    }
}

/// Turns `t FOR VERSION AS OF 3` into `t(marker, '3')`. sqlparser's own form takes no tag, and reserves common aliases.
pub(super) fn moments_as_arguments(mut tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let is_clause = |window: &&[usize]| {
        [(0, "FOR"), (2, "AS"), (3, "OF")].iter().all(|&(at, word)| is_word(&tokens[window[at]].token, word))
    };
    let starts: Vec<_> = solid_positions(&tokens).windows(4).filter(is_clause).map(|window| window[0]).collect();
    if starts.len() > MAX_MOMENTS {
        return Err(Error::invalid(format!("A statement may read at most {MAX_MOMENTS} earlier versions")));
    }
    for start in starts.into_iter().rev() {
        let mut cursor = Cursor::over(tokens[start + 1..].to_vec())?;
        let (marker, text) = match moment(&mut cursor)? {
            Moment::Version(text) => (AT_VERSION, text),
            Moment::Time(text) => (AT_TIME, text),
        };
        let (marker, text) = (Token::SingleQuotedString(marker.to_owned()), Token::SingleQuotedString(text));
        let end = tokens.len().min(start + 1 + cursor.0.index());
        tokens.splice(start..end, [Token::LParen, marker, Token::Comma, text, Token::RParen].map(TokenWithSpan::wrap));
    }
    Ok(tokens)
}

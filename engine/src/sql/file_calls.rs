//! `FILES("key" = "value", …)` and its other names, where a table is read.
//!
//! The properties hold secrets, so they are taken out of the tokens before anything is parsed. What
//! is left, and all that a plan, a label or an error can show, is `files(<number of the call>)`.

use datafusion::common::ScalarValue;
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use wharf_catalog::ColumnType;

use super::cursor::{Cursor, is_word};
use super::tokens::tokenize;
use super::types::parse_type;
use super::{NamedTable, Statement};
use crate::error::{Error, Result};
use crate::properties::Properties;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileFunction {
    Files,
    S3,
    Hdfs,
    Local,
}

impl FileFunction {
    const NAMES: [(&str, Self); 4] =
        [("files", Self::Files), ("s3", Self::S3), ("hdfs", Self::Hdfs), ("local", Self::Local)];

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, function)| *function)
    }

    /// The function whose call begins with these tokens. No list of columns begins with a string.
    pub(super) fn called_by(tokens: [&Token; 3]) -> Option<Self> {
        match tokens {
            [Token::Word(name), Token::LParen, Token::SingleQuotedString(_) | Token::DoubleQuotedString(_)] => {
                Self::named(&name.value)
            }
            _ => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct FileCall {
    pub function: FileFunction,
    pub properties: Properties,
    /// Whether DESC asks for the columns in place of the rows.
    pub is_described: bool,
}

pub(crate) fn take_file_calls(statement: &mut Statement) -> Result<Vec<FileCall>> {
    let tokens = &mut statement.tokens;
    let is_solid = |token: &TokenWithSpan| !matches!(token.token, Token::Whitespace(_));
    let (mut calls, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        let before = &tokens[at].token;
        let is_described = at == 0 && (is_word(before, "DESC") || is_word(before, "DESCRIBE"));
        let leads_to_table = is_described
            || matches!(before, Token::Comma | Token::LParen)
            || ["FROM", "JOIN", "USING"].iter().any(|word| is_word(before, word));
        at += 1;
        let mut next = tokens[at..].iter().filter(|token| is_solid(token)).map(|token| &token.token);
        let function = leads_to_table.then(|| FileFunction::called_by([next.next()?, next.next()?, next.next()?]));
        let Some(function) = function.flatten() else { continue };

        let end = (at..tokens.len()).find(|&at| tokens[at].token == Token::RParen).map_or(tokens.len(), |at| at + 1);
        let mut cursor = Cursor::over(tokens[at..end].to_vec())?;
        cursor.name()?;
        let (start, query) = if is_described { (0, "SELECT * FROM") } else { (at, "") };
        tokens.splice(start..end, tokenize(&format!("{query} files({})", calls.len()))?);
        calls.push(FileCall { function, properties: cursor.properties()?, is_described });
    }
    Ok(calls)
}

/// `id INT, name STRING`, or as Doris writes it, `id:int;name:string`.
pub(crate) fn parse_columns(text: &str) -> Result<Vec<(String, ColumnType)>> {
    Cursor::read(text, |cursor| {
        let mut columns = Vec::new();
        loop {
            let name = cursor.name()?;
            cursor.take_token(Token::Colon);
            columns.push((name, parse_type(&mut cursor.0)?));
            if !(cursor.take_token(Token::Comma) || cursor.take_token(Token::SemiColon)) || cursor.at_end() {
                return Ok(columns);
            }
        }
    })
}

/// By the number of the call.
pub(crate) struct BoundTables(pub Vec<NamedTable>);

/// `None` for any other table function.
pub(super) fn bound_table(state: &SessionState, name: &str, arguments: &[Expr]) -> Result<Option<NamedTable>> {
    if FileFunction::named(name).is_none() {
        return Ok(None);
    }
    if let (Some(tables), [Expr::Literal(ScalarValue::Int64(Some(number)), _)]) =
        (state.config().get_extension::<BoundTables>(), arguments)
        && let Some(NamedTable { provider, column_spellings }) = tables.0.get(*number as usize)
    {
        return Ok(Some(NamedTable { provider: provider.clone(), column_spellings: column_spellings.clone() }));
    }
    Err(Error::invalid(format!(r#"{name}() takes properties, as in FILES("path" = "s3://bucket/key")"#)))
}

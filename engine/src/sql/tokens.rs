//! Splits text into statements, and writes tokens back as text that reads the same.

use std::fmt;

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::dialect::WharfDialect;
use crate::error::{Error, Result};

/// Trees are walked by recursion, and a chain of operators is as deep as it is long.
const MAX_CHAIN: usize = 2000;

/// One statement, ready for [`Session::execute`](crate::Session::execute), which reports its errors.
pub struct Statement {
    pub(super) tokens: Vec<TokenWithSpan>,
}

/// A statement may hold secrets.
impl fmt::Debug for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Statement").finish_non_exhaustive()
    }
}

/// Text that holds only comments has no statements.
pub(crate) fn split(sql: &str) -> Result<Vec<Statement>> {
    let mut statements = vec![Statement { tokens: Vec::new() }];
    for token in tokenize(sql)? {
        match (&token.token, statements.last_mut()) {
            (Token::SemiColon, _) | (_, None) => statements.push(Statement { tokens: Vec::new() }),
            (Token::Whitespace(_), Some(statement)) if statement.tokens.is_empty() => {}
            (_, Some(statement)) => statement.tokens.push(token),
        }
    }
    statements.retain(|statement| !statement.tokens.is_empty());
    Ok(statements)
}

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    Tokenizer::new(&WharfDialect, sql).tokenize_with_location().map_err(super::cursor::syntax_error)
}

pub(super) fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    // The operators since the last comma, at each open bracket.
    let (mut outer, mut chain, mut relations) = (Vec::new(), 0, 0);
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                chain += 1;
                outer.push(chain);
            }
            Token::RParen | Token::RBracket | Token::RBrace => chain = outer.pop().unwrap_or(chain),
            Token::Comma => chain = outer.last().copied().unwrap_or(0),
            Token::Word(word) => match word.keyword {
                Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::JOIN => relations += 1,
                Keyword::WHEN => chain = outer.last().copied().unwrap_or(0),
                Keyword::AND | Keyword::OR | Keyword::XOR | Keyword::DIV | Keyword::IS | Keyword::LIKE => chain += 1,
                _ => {}
            },
            Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::DoubleQuotedString(_) => {}
            Token::Period | Token::Eq => {}
            _ => chain += 1,
        }
        if chain.max(relations) > MAX_CHAIN {
            return Err(Error::invalid(format!(
                "The statement chains more than {MAX_CHAIN} operators; use IN or a table for long lists of values"
            )));
        }
    }
    Ok(())
}

/// sqlparser's own `Display` leaves backslashes unescaped, which would change a string.
pub(super) fn render<'a>(tokens: impl Iterator<Item = &'a Token>) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Whitespace(_) if text.is_empty() || text.ends_with(' ') => {}
            Token::Whitespace(_) => text.push(' '),
            Token::SingleQuotedString(value)
            | Token::DoubleQuotedString(value)
            | Token::NationalStringLiteral(value) => {
                text += &quote_text(value);
            }
            Token::Word(word) if word.quote_style.is_some() => text += &quote_name(&word.value),
            other => text += &other.to_string(),
        }
    }
    text.trim_end().to_owned()
}

pub(crate) fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub(crate) fn quote_text(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

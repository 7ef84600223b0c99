//! A position in a statement's tokens, with the small steps that every grammar rule takes.

use std::fmt::Display;
use std::str::FromStr;

use sqlparser::ast::{Expr, Query};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::dialect::WharfDialect;
use super::tokens::{check_depth, nested_too_deeply, render, tokenize};
use crate::error::{Error, Result};
use crate::limits::STATEMENT_NESTING;
use crate::properties::Properties;

pub(crate) struct Cursor(pub(super) Parser<'static>);

impl Cursor {
    pub(super) fn over(tokens: Vec<TokenWithSpan>) -> Result<Self> {
        check_depth(&tokens)?;
        Ok(Self(
            Parser::new(&WharfDialect).with_recursion_limit(STATEMENT_NESTING.value).with_tokens_with_locations(tokens),
        ))
    }

    /// Reads the whole of `text` by one rule.
    pub fn read<T>(text: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut cursor = Self::over(tokenize(text)?)?;
        let value = rule(&mut cursor)?;
        cursor.end()?;
        Ok(value)
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token {
        &self.0.peek_nth_token_ref(ahead).token
    }

    /// Whether the next tokens are the words of `phrase`, in any letter case.
    pub(super) fn sees(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, word)| is_word(self.peek(ahead), word))
    }

    pub(super) fn take(&mut self, phrase: &str) -> bool {
        let is_next = self.sees(phrase);
        if is_next {
            phrase.split(' ').for_each(|_| self.0.advance_token());
        }
        is_next
    }

    pub(super) fn take_any(&mut self, phrases: &[&'static str]) -> Option<&'static str> {
        phrases.iter().copied().find(|phrase| self.take(phrase))
    }

    pub(super) fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.take(phrase) { Ok(()) } else { Err(self.expected(phrase)) }
    }

    pub(super) fn take_token(&mut self, token: Token) -> bool {
        self.0.consume_token(&token)
    }

    pub(super) fn expect_token(&mut self, token: Token) -> Result<()> {
        if self.0.consume_token(&token) { Ok(()) } else { Err(self.expected(&token.to_string())) }
    }

    pub(super) fn at_end(&self) -> bool {
        *self.peek(0) == Token::EOF
    }

    pub(super) fn end(&self) -> Result<()> {
        if self.at_end() { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    pub fn name(&mut self) -> Result<String> {
        let Token::Word(word) = self.peek(0) else { return Err(self.expected("a name")) };
        let name = word.value.clone();
        self.0.advance_token();
        Ok(name)
    }

    pub(super) fn sees_string(&self) -> bool {
        matches!(self.peek(0), Token::SingleQuotedString(_) | Token::DoubleQuotedString(_))
    }

    pub fn string(&mut self) -> Result<String> {
        let (Token::SingleQuotedString(text) | Token::DoubleQuotedString(text)) = self.peek(0) else {
            return Err(self.expected("a quoted string"));
        };
        let text = text.clone();
        self.0.advance_token();
        Ok(text)
    }

    /// A string, a signed number or a bare word, as text.
    pub fn value(&mut self) -> Result<String> {
        let sign = if self.take_token(Token::Minus) { "-" } else { "" };
        match self.peek(0).clone() {
            Token::Number(digits, _) => {
                self.0.advance_token();
                Ok(format!("{sign}{digits}"))
            }
            Token::Word(_) if sign.is_empty() => self.name(),
            _ if sign.is_empty() && self.sees_string() => self.string(),
            _ => Err(self.expected("a value")),
        }
    }

    pub(super) fn number<T: FromStr>(&mut self) -> Result<T> {
        let error = self.expected("a whole number in range");
        self.value().ok().and_then(|text| text.parse().ok()).ok_or(error)
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take_token(Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `(item, …)`, which may be empty.
    pub fn optional_items<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if (self.peek(0), self.peek(1)) == (&Token::LParen, &Token::RParen) {
            self.0.advance_token();
            self.0.advance_token();
            return Ok(Vec::new());
        }
        self.items(item)
    }

    pub(super) fn items<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect_token(Token::LParen)?;
        let items = self.list(item)?;
        self.expect_token(Token::RParen)?;
        Ok(items)
    }

    /// `("key" = "value", …)`. An error gives a position and no text, which could be a secret.
    pub(super) fn properties(&mut self) -> Result<Properties> {
        let entries = self.optional_items(|cursor| {
            let key = cursor.string()?;
            cursor.expect_token(Token::Eq)?;
            Ok((key, cursor.value()?))
        });
        entries.map(Properties::from_iter).map_err(|_| {
            syntax_error(format_args!("Expected: (\"key\" = \"value\", ...){}", self.0.peek_token_ref().span.start))
        })
    }

    pub fn expr(&mut self) -> Result<Expr> {
        Ok(self.0.parse_expr()?)
    }

    /// An expression as canonical text, the form in which DDL and load plans keep one.
    pub fn expr_text(&mut self) -> Result<String> {
        let start = self.0.index();
        self.expr()?;
        Ok(self.text_since(start))
    }

    pub fn query(&mut self) -> Result<Box<Query>> {
        let query = self.0.parse_query()?;
        match self.sees("INTO OUTFILE") {
            true => Err(Error::unsupported("SELECT … INTO is not supported")),
            false => Ok(query),
        }
    }

    pub(super) fn query_text(&mut self) -> Result<String> {
        let start = self.0.index();
        self.query()?;
        Ok(self.text_since(start))
    }

    pub(super) fn rest_text(&mut self) -> String {
        let start = self.0.index();
        while !self.at_end() {
            self.0.advance_token();
        }
        self.text_since(start)
    }

    fn text_since(&self, start: usize) -> String {
        render((start..self.0.index()).map(|index| &self.0.token_at(index).token).filter(|token| **token != Token::EOF))
    }

    pub(super) fn expected(&self, what: &str) -> Error {
        expected(&self.0, what)
    }
}

pub(super) fn is_word(token: &Token, expected: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected))
}

pub(super) fn expected(parser: &Parser, what: &str) -> Error {
    let found = parser.peek_token_ref();
    syntax_error(format_args!("Expected: {what}, found: {}{}", found.token, found.span.start))
}

/// Never repeats a quoted string, which could be a secret.
pub(super) fn syntax_error(cause: impl Display) -> Error {
    const PREFIX: &str = "You have an error in your SQL syntax. ";
    let cause = cause.to_string();
    let cause = cause.strip_prefix(PREFIX).unwrap_or(&cause);
    match cause.split_once("found: ") {
        Some((before, found)) if found.contains(['\'', '"']) => {
            let position = found.rfind(" at Line: ").map_or("", |start| &found[start..]);
            Error::syntax(format_args!("{PREFIX}{before}found: a quoted string{position}"))
        }
        _ => Error::syntax(format_args!("{PREFIX}{cause}")),
    }
}

impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        match error {
            ParserError::TokenizerError(cause) | ParserError::ParserError(cause) => syntax_error(cause),
            ParserError::RecursionLimitExceeded => nested_too_deeply(),
        }
    }
}

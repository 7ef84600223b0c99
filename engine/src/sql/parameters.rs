//! The `?` of a prepared statement. Each value takes its marker's place as tokens, so it is never read as SQL.

use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use super::Statement;
use super::ast::Parsed;
use super::cursor::is_word;
use super::labels::written_labels;
use crate::error::{Error, Result};

/// Up to here a DOUBLE holds every whole number.
const MAX_EXACT_DOUBLE: f64 = (1_u64 << 53) as f64;

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Parameter {
    Null,
    Integer(i128),
    Double(f64),
    Decimal(String),
    Text(String),
    Bytes(Vec<u8>),
    /// Such as `2024-03-01`.
    Date(String),
    /// Such as `2024-03-01 10:00:00.5`.
    DateTime(String),
}

impl Parameter {
    fn tokens(&self) -> Result<Vec<Token>> {
        let cast = |text: &str, to: &str| {
            let (value, word) = (Token::SingleQuotedString(text.to_owned()), Token::make_keyword);
            let space = || Token::Whitespace(Whitespace::Space);
            vec![word("CAST"), Token::LParen, value, space(), word("AS"), space(), word(to), Token::RParen]
        };
        Ok(match self {
            Self::Null => vec![Token::make_keyword("NULL")],
            Self::Integer(value) => number(&value.to_string()),
            // JavaScript's drivers send every number so, keys and limits included.
            Self::Double(value) if value.fract() == 0.0 && value.abs() <= MAX_EXACT_DOUBLE => {
                number(&(*value as i64).to_string())
            }
            Self::Double(value) if value.is_finite() => number(&format!("{value:e}")),
            Self::Double(value) => return Err(Error::invalid(format!("The parameter {value} is not a finite number"))),
            Self::Decimal(text)
                if text.parse::<f64>().is_ok() && text.ends_with(|last: char| last.is_ascii_digit()) =>
            {
                number(text.trim_start_matches('+'))
            }
            Self::Decimal(_) => return Err(Error::invalid("A DECIMAL parameter is not a number")),
            Self::Text(text) => vec![Token::SingleQuotedString(text.clone())],
            // Java's drivers send long text so.
            Self::Bytes(bytes) => vec![match str::from_utf8(bytes) {
                Ok(text) => Token::SingleQuotedString(text.to_owned()),
                Err(_) => Token::HexStringLiteral(hex::encode(bytes)),
            }],
            Self::Date(text) => cast(text, "DATE"),
            Self::DateTime(text) => cast(text, "DATETIME"),
        })
    }
}

fn number(text: &str) -> Vec<Token> {
    let digits = text.trim_start_matches('-');
    (digits.len() < text.len())
        .then_some(Token::Minus)
        .into_iter()
        .chain([Token::Number(digits.to_owned(), false)])
        .collect()
}

fn is_marker(token: &TokenWithSpan) -> bool {
    matches!(&token.token, Token::Placeholder(marker) if marker == "?")
}

impl Statement {
    pub(crate) fn marker_count(&self) -> usize {
        self.tokens.iter().filter(|token| is_marker(token)).count()
    }

    /// There is one value for each marker.
    pub(crate) fn bound(&self, values: &[Parameter]) -> Result<Self> {
        let (mut tokens, mut values) = (Vec::with_capacity(self.tokens.len()), values.iter());
        for token in &self.tokens {
            match is_marker(token).then(|| values.next()).flatten() {
                Some(value) => {
                    tokens.extend(value.tokens()?.into_iter().map(|new| TokenWithSpan::new(new, token.span)))
                }
                None => tokens.push(token.clone()),
            }
        }
        Ok(Self { tokens, labels: self.labels.clone() })
    }

    /// Values under which a query can be planned before the real ones are known.
    pub(crate) fn stand_ins(&self) -> Vec<Parameter> {
        let (mut values, mut is_in_limit) = (Vec::new(), false);
        for token in &self.tokens {
            if let Token::Word(_) = token.token {
                is_in_limit = is_word(&token.token, "LIMIT") || is_word(&token.token, "OFFSET");
            }
            values.extend(is_marker(token).then_some(if is_in_limit {
                Parameter::Integer(0)
            } else {
                Parameter::Null
            }));
        }
        values
    }

    /// Whether its grammar has a marker only where an expression can stand.
    pub(crate) fn has_only_expressions(&self) -> bool {
        let starts_with = |word: &&str| self.tokens.first().is_some_and(|first| is_word(&first.token, word));
        ["SELECT", "WITH", "UPDATE", "DELETE"].iter().any(starts_with)
    }

    /// Whether its first word alone gives this error, so that no marker can be the cause.
    pub(crate) fn fails_at_once(&self, error: &Error) -> bool {
        let opening = Self { tokens: self.tokens.iter().take(1).cloned().collect(), labels: None };
        super::parse(opening).is_err_and(|alone| alone.to_string() == error.to_string())
    }

    pub(crate) fn fix_labels(&mut self) {
        if let Ok(Parsed::Query(query)) = super::parse(self.clone()) {
            self.labels = written_labels(&query);
        }
    }
}

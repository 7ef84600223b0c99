//! Column types, as DDL and CAST spell them.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;
use wharf_catalog::ColumnType;

use super::cursor::{Cursor, expected, is_word};
use crate::error::{Error, Result};

/// The catalog reads JSON to a depth of 128, and a struct takes three levels.
const MAX_NESTING: usize = 14;
const DEFAULT_VARCHAR_BYTES: u32 = 65_533;
/// `FLOAT(p)` asks for `p` bits of precision.
const FLOAT_BITS: u32 = 24;
const DOUBLE_BITS: u32 = 53;

pub(super) fn parse_type(parser: &mut Parser) -> Result<ColumnType> {
    let mut types = TypeParser { parser, closed_early: false };
    let column_type = types.parse(0)?;
    if types.closed_early { Err(expected(types.parser, "fewer '>'")) } else { Ok(column_type) }
}

/// Holds a type that came from a query to the rules for one that is written out.
pub(crate) fn check_type(column_type: &ColumnType) -> Result<()> {
    type_named(&column_type.to_string()).map(drop)
}

pub(crate) fn type_named(text: &str) -> Result<ColumnType> {
    Cursor::read(text, |cursor| parse_type(&mut cursor.0))
}

/// CAST has a few names of its own, and its CHAR has no length.
pub(super) fn parse_cast_type(parser: &mut Parser) -> Result<ColumnType> {
    let has_length = parser.peek_nth_token_ref(1).token == Token::LParen;
    let column_type = match &parser.peek_token_ref().token {
        token if is_word(token, "signed") => ColumnType::BigInt,
        token if is_word(token, "unsigned") => ColumnType::Decimal { precision: 20, scale: 0 },
        token if is_word(token, "char") && !has_length => ColumnType::String,
        _ => return parse_type(parser),
    };
    parser.advance_token();
    if ["int", "integer"].iter().any(|word| is_word(&parser.peek_token_ref().token, word)) {
        parser.advance_token();
    }
    Ok(column_type)
}

struct TypeParser<'p, 'd> {
    parser: &'p mut Parser<'d>,
    /// The second half of a `>>`, which is one token.
    closed_early: bool,
}

impl TypeParser<'_, '_> {
    fn parse(&mut self, depth: usize) -> Result<ColumnType> {
        if depth > MAX_NESTING {
            return Err(Error::invalid(format!("A type may nest at most {MAX_NESTING} levels deep")));
        }
        let name = self.word("a type")?.to_ascii_uppercase();
        if matches!(name.as_str(), "ARRAY" | "MAP" | "STRUCT") {
            return self.nested(&name, depth + 1);
        }
        if name == "DOUBLE" && is_word(&self.parser.peek_token_ref().token, "precision") {
            self.parser.advance_token();
        }
        let column_type = scalar_type(&name, &self.sizes()?)?;
        if is_word(&self.parser.peek_token_ref().token, "unsigned") {
            return Err(Error::unsupported("UNSIGNED types are not supported; use the next wider signed type"));
        }
        Ok(column_type)
    }

    fn nested(&mut self, name: &str, depth: usize) -> Result<ColumnType> {
        self.parser.expect_token(&Token::Lt)?;
        let column_type = match name {
            "ARRAY" => ColumnType::Array(Box::new(self.parse(depth)?)),
            "MAP" => {
                let key = self.parse(depth)?;
                if key.is_nested() || key == ColumnType::Json {
                    return Err(Error::invalid(format!("A map's key cannot be {key}")));
                }
                self.parser.expect_token(&Token::Comma)?;
                ColumnType::Map(Box::new(key), Box::new(self.parse(depth)?))
            }
            _ => ColumnType::Struct(self.fields(depth)?),
        };
        if !std::mem::take(&mut self.closed_early) && !self.parser.consume_token(&Token::Gt) {
            self.closed_early = self.parser.consume_token(&Token::ShiftRight);
            if !self.closed_early {
                return Err(expected(self.parser, ">"));
            }
        }
        Ok(column_type)
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<(String, ColumnType)>> {
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        loop {
            let name = self.word("a field name")?;
            if !names.insert(name.to_lowercase()) {
                return Err(Error::invalid(format!("Duplicate struct field name '{name}'")));
            }
            _ = self.parser.consume_token(&Token::Colon);
            fields.push((name, self.parse(depth)?));
            if self.closed_early || !self.parser.consume_token(&Token::Comma) {
                return Ok(fields);
            }
        }
    }

    fn word(&mut self, what: &str) -> Result<String> {
        let Token::Word(word) = &self.parser.peek_token_ref().token else { return Err(expected(self.parser, what)) };
        let word = word.value.clone();
        self.parser.advance_token();
        Ok(word)
    }

    fn sizes(&mut self) -> Result<Vec<u64>> {
        if !self.parser.consume_token(&Token::LParen) {
            return Ok(Vec::new());
        }
        let sizes = self.parser.parse_comma_separated(Parser::parse_literal_uint)?;
        self.parser.expect_token(&Token::RParen)?;
        Ok(sizes)
    }
}

fn scalar_type(name: &str, sizes: &[u64]) -> Result<ColumnType> {
    let within = |what: &str, size: u64, range: RangeInclusive<u32>| {
        u32::try_from(size).ok().filter(|size| range.contains(size)).ok_or_else(|| {
            Error::invalid(format!(
                "The {what} of {name} must be from {} to {}, not {size}",
                range.start(),
                range.end()
            ))
        })
    };
    let length = |default: u32, most: u32| sizes.first().map_or(Ok(default), |&size| within("length", size, 1..=most));
    Ok(match (name, sizes.len()) {
        ("BOOLEAN" | "BOOL", 0) => ColumnType::Boolean,
        ("TINYINT", 0 | 1) => ColumnType::TinyInt,
        ("SMALLINT", 0 | 1) => ColumnType::SmallInt,
        ("INT" | "INTEGER" | "MEDIUMINT", 0 | 1) => ColumnType::Int,
        ("BIGINT", 0 | 1) => ColumnType::BigInt,
        ("LARGEINT", 0 | 1) => ColumnType::LargeInt,
        ("FLOAT", 0) => ColumnType::Float,
        ("FLOAT", 1) if within("precision", sizes[0], 0..=DOUBLE_BITS)? <= FLOAT_BITS => ColumnType::Float,
        ("FLOAT", 1) | ("DOUBLE" | "REAL", 0) => ColumnType::Double,
        ("DECIMAL" | "NUMERIC" | "DECIMALV2" | "DECIMALV3" | "DECIMAL32" | "DECIMAL64" | "DECIMAL128", 0..=2) => {
            let precision = within("precision", sizes.first().copied().unwrap_or(10), 1..=38)?;
            let scale = within("scale", sizes.get(1).copied().unwrap_or(0), 0..=precision)?;
            ColumnType::Decimal { precision: precision as u8, scale: scale as u8 }
        }
        ("DATE" | "DATEV2", 0) => ColumnType::Date,
        ("DATETIME" | "DATETIMEV2" | "TIMESTAMP", 0 | 1) => {
            let digits = sizes.first().map(|&digits| within("precision", digits, 0..=6)).transpose()?;
            ColumnType::DateTime { fraction_digits: digits.map(|digits| digits as u8) }
        }
        ("CHAR" | "NCHAR", 0 | 1) => ColumnType::Char { max_bytes: length(1, 255)? },
        ("VARCHAR" | "NVARCHAR", 0 | 1) => {
            ColumnType::Varchar { max_bytes: length(DEFAULT_VARCHAR_BYTES, ColumnType::MAX_BYTES)? }
        }
        ("STRING" | "TINYTEXT" | "MEDIUMTEXT" | "LONGTEXT", 0) | ("TEXT", 0 | 1) => ColumnType::String,
        ("VARBINARY" | "BINARY", 0 | 1) => {
            ColumnType::Varbinary { max_bytes: length(ColumnType::MAX_BYTES, ColumnType::MAX_BYTES)? }
        }
        ("TINYBLOB" | "MEDIUMBLOB" | "LONGBLOB", 0) | ("BLOB", 0 | 1) => {
            ColumnType::Varbinary { max_bytes: ColumnType::MAX_BYTES }
        }
        ("JSON" | "JSONB" | "VARIANT", 0) => ColumnType::Json,
        (_, 0) => return Err(Error::unsupported(format!("The type {name} is not supported"))),
        (_, count) => return Err(Error::unsupported(format!("The type {name} with {count} size(s) is not supported"))),
    })
}

//! MySQL's lexical rules and operator precedence, with StarRocks' types and literals.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, Ident, Map, MapEntry, UnaryOperator};
use sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::collation::type_of_character_set;
use super::cursor::is_word;
use super::types::parse_cast_type;

// Places among sqlparser's levels, of which OR is 5, AND 10, IS 17, IN 20, `|` 21, `&` 23, `+` 30 and `*` 40.
const XOR_PRECEDENCE: u8 = 7;
const COMPARISON_PRECEDENCE: u8 = 18;
const SHIFT_PRECEDENCE: u8 = 25;
const CARET_PRECEDENCE: u8 = 42;
const PREFIX_PRECEDENCE: u8 = 45;
const ARROW_PRECEDENCE: u8 = 48;

#[derive(Debug)]
pub(super) struct WharfDialect;

macro_rules! as_in_mysql {
    ($($method:ident),* $(,)?) => {
        $(fn $method(&self) -> bool { MySqlDialect {}.$method() })*
    };
}

impl Dialect for WharfDialect {
    fn dialect(&self) -> TypeId {
        TypeId::of::<MySqlDialect>()
    }

    fn is_identifier_start(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_start(character)
    }

    fn is_identifier_part(&self, character: char) -> bool {
        MySqlDialect {}.is_identifier_part(character)
    }

    fn is_delimited_identifier_start(&self, character: char) -> bool {
        MySqlDialect {}.is_delimited_identifier_start(character)
    }

    fn identifier_quote_style(&self, identifier: &str) -> Option<char> {
        MySqlDialect {}.identifier_quote_style(identifier)
    }

    fn is_table_factor_alias(&self, explicit: bool, keyword: &Keyword, parser: &mut Parser) -> bool {
        *keyword != Keyword::INTO && MySqlDialect {}.is_table_factor_alias(explicit, keyword, parser)
    }

    as_in_mysql!(
        ignores_wildcard_escapes,
        require_interval_qualifier,
        requires_single_line_comment_whitespace,
        supports_bitwise_shift_operators,
        supports_comment_optimizer_hint,
        supports_cross_join_constraint,
        supports_data_type_signed_suffix,
        supports_double_ampersand_operator,
        supports_limit_comma,
        supports_match_against,
        supports_multiline_comment_hints,
        supports_numeric_prefix,
        supports_select_modifiers,
        supports_string_literal_backslash_escape,
        supports_string_literal_concatenation,
        supports_table_hints,
    );

    fn supports_group_by_expr(&self) -> bool {
        true
    }

    fn supports_group_by_with_modifier(&self) -> bool {
        true
    }

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn supports_window_function_null_treatment_arg(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        match (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
            (Token::Word(word), Token::LParen) if word.keyword == Keyword::CAST => Some(parse_cast(parser)),
            (Token::Word(word), Token::LBrace) if word.keyword == Keyword::MAP => Some(parse_map(parser)),
            (Token::Word(word), Token::LParen) if word.keyword == Keyword::CONVERT => Some(parse_convert(parser)),
            (Token::Word(word), next) if word.keyword == Keyword::BINARY && begins_operand(next) => {
                Some(parse_operand(parser).map(|operand| cast(operand, "varbinary".to_owned())))
            }
            (Token::ExclamationMark, _) => Some(parse_unary(parser, UnaryOperator::Not)),
            (Token::Minus, _) => Some(parse_unary(parser, UnaryOperator::Minus)),
            (Token::Tilde, _) => Some(parse_unary(parser, UnaryOperator::BitwiseNot)),
            _ => None,
        }
    }

    fn prec_value(&self, level: Precedence) -> u8 {
        match level {
            Precedence::Eq => COMPARISON_PRECEDENCE,
            Precedence::Like => MySqlDialect {}.prec_value(Precedence::Between),
            Precedence::Caret => CARET_PRECEDENCE,
            Precedence::PgOther => ARROW_PRECEDENCE,
            other => MySqlDialect {}.prec_value(other),
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::ShiftLeft | Token::ShiftRight => Some(Ok(SHIFT_PRECEDENCE)),
            _ => self.next_operator(parser).map(|(_, precedence)| Ok(precedence)),
        }
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, _precedence: u8) -> Option<Result<Expr, ParserError>> {
        let (op, precedence) = self.next_operator(parser)?;
        parser.advance_token();
        let right = parser.parse_subexpr(precedence);
        Some(right.map(|right| Expr::BinaryOp { left: Box::new(left.clone()), op, right: Box::new(right) }))
    }
}

impl WharfDialect {
    /// The operators to which sqlparser gives another meaning or precedence than MySQL.
    fn next_operator(&self, parser: &Parser) -> Option<(BinaryOperator, u8)> {
        match &parser.peek_token_ref().token {
            Token::StringConcat => Some((BinaryOperator::Or, self.prec_value(Precedence::Or))),
            Token::Overlap => Some((BinaryOperator::And, self.prec_value(Precedence::And))),
            Token::Word(word) if word.keyword == Keyword::XOR => Some((BinaryOperator::Xor, XOR_PRECEDENCE)),
            Token::Word(word) if word.keyword == Keyword::DIV => {
                Some((BinaryOperator::MyIntegerDivide, self.prec_value(Precedence::MulDivModOp)))
            }
            token if is_word(token, "mod") => Some((BinaryOperator::Modulo, self.prec_value(Precedence::MulDivModOp))),
            _ => None,
        }
    }
}

/// What follows an operator of one word or sign.
fn parse_operand(parser: &mut Parser) -> Result<Box<Expr>, ParserError> {
    parser.advance_token();
    parser.parse_subexpr(PREFIX_PRECEDENCE).map(Box::new)
}

fn parse_unary(parser: &mut Parser, op: UnaryOperator) -> Result<Expr, ParserError> {
    Ok(Expr::UnaryOp { op, expr: parse_operand(parser)? })
}

fn begins_operand(token: &Token) -> bool {
    use Token::*;
    match token {
        Word(word) => !matches!(word.keyword, Keyword::FROM | Keyword::AS),
        other => matches!(other, SingleQuotedString(_) | DoubleQuotedString(_) | Number(..) | Placeholder(_) | LParen),
    }
}

fn parse_cast(parser: &mut Parser) -> Result<Expr, ParserError> {
    let expr = parse_first_argument(parser)?;
    parser.expect_keyword_is(Keyword::AS)?;
    Ok(cast(expr, parse_last_type(parser)?))
}

/// `CONVERT(x, type)` or `CONVERT(x USING charset)`
fn parse_convert(parser: &mut Parser) -> Result<Expr, ParserError> {
    let expr = parse_first_argument(parser)?;
    let (data_type, charset) = if parser.parse_keyword(Keyword::USING) {
        let charset = parser.parse_object_name(false)?;
        parser.expect_token(&Token::RParen)?;
        (None, Some(charset))
    } else {
        parser.expect_token(&Token::Comma)?;
        (Some(named_type(parse_last_type(parser)?)), None)
    };
    Ok(Expr::Convert { is_try: false, expr, data_type, charset, target_before_value: false, styles: Vec::new() })
}

fn parse_first_argument(parser: &mut Parser) -> Result<Box<Expr>, ParserError> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    parser.parse_expr().map(Box::new)
}

/// `type [CHARACTER SET name])`
fn parse_last_type(parser: &mut Parser) -> Result<String, ParserError> {
    let failure = |error: crate::Error| ParserError::ParserError(error.to_string());
    let column_type = parse_cast_type(parser).map_err(failure)?;
    let has_charset = column_type.is_text()
        && (parser.parse_keywords(&[Keyword::CHARACTER, Keyword::SET]) || parser.parse_keyword(Keyword::CHARSET));
    let name = match has_charset {
        true => type_of_character_set(&parser.parse_identifier()?.value).map_err(failure)?.to_owned(),
        false => column_type.to_string(),
    };
    parser.expect_token(&Token::RParen)?;
    Ok(name)
}

fn cast(expr: Box<Expr>, type_name: String) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr, data_type: named_type(type_name), array: false, format: None }
}

/// sqlparser does not know all our types, so a type travels as its text.
fn named_type(name: String) -> DataType {
    DataType::Custom(Ident::new(name).into(), Vec::new())
}

fn parse_map(parser: &mut Parser) -> Result<Expr, ParserError> {
    parser.advance_token();
    parser.expect_token(&Token::LBrace)?;
    let entry = |parser: &mut Parser| {
        let key = Box::new(parser.parse_subexpr(WharfDialect.prec_value(Precedence::Colon))?);
        parser.expect_token(&Token::Colon)?;
        Ok(MapEntry { key, value: Box::new(parser.parse_expr()?) })
    };
    let entries = parser.parse_comma_separated0(entry, Token::RBrace)?;
    parser.expect_token(&Token::RBrace)?;
    Ok(Expr::Map(Map { entries }))
}

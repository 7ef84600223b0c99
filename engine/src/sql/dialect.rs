//! MySQL's lexical rules and operator precedence, with StarRocks' types and literals.

use std::any::TypeId;

use sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, Ident, Map, MapEntry, UnaryOperator};
use sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::types::parse_cast_type;

/// Between OR and AND.
const XOR_PRECEDENCE: u8 = 7;
/// Above multiplication.
const NEGATION_PRECEDENCE: u8 = 45;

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

    fn supports_filter_during_aggregation(&self) -> bool {
        true
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        match (&parser.peek_token_ref().token, &parser.peek_nth_token_ref(1).token) {
            (Token::Word(word), Token::LParen) if word.keyword == Keyword::CAST => Some(parse_cast(parser)),
            (Token::Word(word), Token::LBrace) if word.keyword == Keyword::MAP => Some(parse_map(parser)),
            (Token::ExclamationMark, _) => {
                parser.advance_token();
                let operand = parser.parse_subexpr(NEGATION_PRECEDENCE);
                Some(operand.map(|operand| Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(operand) }))
            }
            _ => None,
        }
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        self.next_operator(parser).map(|(_, precedence)| Ok(precedence))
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
            _ => None,
        }
    }
}

/// sqlparser does not know all our types, so the type travels as its text.
fn parse_cast(parser: &mut Parser) -> Result<Expr, ParserError> {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    let expr = Box::new(parser.parse_expr()?);
    parser.expect_keyword_is(Keyword::AS)?;
    let column_type = parse_cast_type(parser).map_err(|error| ParserError::ParserError(error.to_string()))?;
    parser.expect_token(&Token::RParen)?;
    let data_type = DataType::Custom(Ident::new(column_type.to_string()).into(), Vec::new());
    Ok(Expr::Cast { kind: CastKind::Cast, expr, data_type, array: false, format: None })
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

//! A query of nothing but constants and variables needs no plan. Pools send one before every use of a
//! connection, and planning would be nearly all of its time.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array, StringViewArray};
use sqlparser::ast::{Expr, FunctionArguments, Query, SelectItem, SetExpr, Value};
use sqlparser::tokenizer::{Token, Whitespace};

use super::Statement;
use super::cursor::{Cursor, is_word};
use super::labels::written_labels;
use super::rewrite::is_variable;
use crate::error::Result;

/// The parser runs on the caller's stack, which may be small.
const MAX_TOKENS: usize = 256;

static WITHOUT_ITEMS: LazyLock<Option<Query>> = LazyLock::new(|| {
    let mut query = Cursor::read("SELECT 1", Cursor::query).ok()?;
    take_items(&mut query).map(|_| *query)
});

/// What a session's variables and functions stand for.
pub(crate) trait SessionValues {
    /// `name` begins with its `@` or `@@`.
    fn variable(&self, name: &str) -> Result<Value>;

    /// The value of a function such as `database()`.
    fn session_function(&self, name: &str) -> Option<Value>;
}

/// Its labels, each with an array of one. None if the statement is anything else, or would fail.
pub(crate) fn constant_row(statement: &Statement, session: &impl SessionValues) -> Option<Vec<(String, ArrayRef)>> {
    let is_plain = |at: usize| match &statement.tokens[at].token {
        Token::Word(word) => at == 0 || !is_syntax(&word.value),
        Token::LParen => statement.tokens.get(at + 1).is_some_and(|next| next.token == Token::RParen),
        Token::Whitespace(space) => !matches!(space, Whitespace::MultiLineComment(_)),
        Token::Number(..) | Token::SingleQuotedString(_) | Token::Comma | Token::Period | Token::RParen => true,
        _ => false,
    };
    let length = statement.tokens.len();
    if length > MAX_TOKENS || !is_word(&statement.tokens.first()?.token, "SELECT") || !(0..length).all(is_plain) {
        return None;
    }
    let mut cursor = Cursor::over(statement.tokens.clone()).ok()?;
    let mut query = cursor.query().ok().filter(|_| cursor.at_end())?;
    let labels = statement.labels.clone().or_else(|| written_labels(&query))?;
    let items = take_items(&mut query).filter(|_| Some(&*query) == WITHOUT_ITEMS.as_ref())?;
    labels.into_iter().zip(items).map(|(label, item)| Some((label, array(value(item, session)?)?))).collect()
}

/// The words that open a clause, or that nest without a bracket.
fn is_syntax(word: &str) -> bool {
    ["FROM", "SELECT", "NOT", "CASE", "INTERVAL", "BINARY", "PRIOR"]
        .iter()
        .any(|syntax| word.eq_ignore_ascii_case(syntax))
}

fn take_items(query: &mut Query) -> Option<Vec<SelectItem>> {
    let SetExpr::Select(select) = query.body.as_mut() else { return None };
    Some(std::mem::take(&mut select.projection))
}

fn value(item: SelectItem, session: &impl SessionValues) -> Option<Value> {
    let (SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. }) = item else { return None };
    match &expr {
        Expr::Value(constant) => Some(constant.value.clone()),
        Expr::Identifier(name) if is_variable(name) => session.variable(&name.value).ok(),
        Expr::CompoundIdentifier(path) if is_variable(&path[0]) => session.variable(&expr.to_string()).ok(),
        Expr::Function(call) if matches!(call.args, FunctionArguments::List(_)) && call.over.is_none() => {
            session.session_function(&call.name.to_string().to_lowercase())
        }
        _ => None,
    }
}

fn array(value: Value) -> Option<ArrayRef> {
    match value {
        Value::Number(digits, false) => Some(Arc::new(Int64Array::from(vec![digits.parse::<i64>().ok()?]))),
        Value::SingleQuotedString(text) => Some(Arc::new(StringViewArray::from_iter_values([text]))),
        _ => None,
    }
}

//! MySQL compares the fixed words of `information_schema` in any letter case, and drivers rely on it.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{BinaryOperator, Expr, Query, Value, visit_expressions_mut, visit_relations};

pub(crate) const INFORMATION_SCHEMA: &str = "information_schema";
/// Their values are all in upper case.
const COLUMNS: [&str; 3] = ["is_nullable", "table_type", "column_key"];

pub(crate) fn is_information_schema(database: &str) -> bool {
    database.eq_ignore_ascii_case(INFORMATION_SCHEMA)
}

/// Changes only a query that reads nothing but `information_schema`.
pub(crate) fn match_schema_words(query: &mut Query) {
    let mut reads_any = false;
    let reads_other = visit_relations(query, |name| {
        reads_any = true;
        let database = name.0.iter().nth_back(1).and_then(|part| part.as_ident());
        if database.is_some_and(|database| is_information_schema(&database.value)) {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    if reads_other.is_break() || !reads_any {
        return;
    }
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(query, |expr| {
        if let Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right } = expr
            && holds_words(left)
            && let Expr::Value(constant) = right.as_mut()
            && let Value::SingleQuotedString(word) | Value::DoubleQuotedString(word) = &mut constant.value
        {
            word.make_ascii_uppercase();
        }
        ControlFlow::Continue(())
    });
}

fn holds_words(expr: &Expr) -> bool {
    let name = match expr {
        Expr::Identifier(name) => Some(name),
        Expr::CompoundIdentifier(path) => path.last(),
        _ => None,
    };
    name.is_some_and(|name| COLUMNS.iter().any(|column| name.value.eq_ignore_ascii_case(column)))
}

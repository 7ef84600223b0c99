//! The rows of INSERT … VALUES. Each value becomes text, as in a file, so that rows need not agree
//! on types and plain constants need no planning.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, RecordBatch};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SessionState;
use sqlparser::ast::{Expr, SetExpr, UnaryOperator, Value};
use wharf_catalog::Column;

use super::mapping::default_expression;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::Plan;
use crate::session::Scope;
use crate::sql::Cursor;
use crate::values::{TextFormatter, convert};

/// Planning a select list takes more than linear time.
const EXPRESSIONS_PER_QUERY: usize = 64;

pub(super) async fn plan(values: SetExpr, columns: &[&Column], scope: &Scope, state: &SessionState) -> Result<Plan> {
    let SetExpr::Values(values) = values else { return Err(Error::internal("the rows are not VALUES")) };
    let mut cells: Vec<Vec<Option<Vec<u8>>>> = vec![Vec::new(); columns.len()];
    let mut pending = Vec::new();
    for (row, written) in values.rows.into_iter().enumerate() {
        let written = written.content;
        if written.len() != columns.len() {
            return Err(count_mismatch(columns.len(), written.len(), row + 1));
        }
        for (position, mut expr) in written.into_iter().enumerate() {
            if matches!(&expr, Expr::Identifier(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case("DEFAULT"))
            {
                expr = Cursor::read(&default_expression(columns[position])?, Cursor::expr)?;
            }
            let text = constant_text(&expr);
            if text.is_none() {
                pending.push((position, row, expr));
            }
            cells[position].push(text.flatten().map(String::into_bytes));
        }
    }
    for chunk in pending.chunks(EXPRESSIONS_PER_QUERY) {
        let results = scope.evaluate(chunk.iter().map(|(.., expr)| expr.clone()).collect(), state).await?;
        for (&(position, row, _), value) in chunk.iter().zip(results) {
            cells[position][row] = text_for(value, columns[position], scope)?;
        }
    }
    let column = |(column, cells): (&&Column, Vec<_>)| {
        (column.name.clone(), Arc::new(BinaryViewArray::from_iter(cells)) as ArrayRef)
    };
    let batch = RecordBatch::try_from_iter(columns.iter().zip(cells).map(column))?;
    let schema = batch.schema();
    Ok(MemorySourceConfig::try_new_exec(&[vec![batch]], schema, None)?)
}

pub(super) fn count_mismatch(columns: usize, values: usize, row: usize) -> Error {
    let message = format!("Column count doesn't match value count at row {row}: {columns} columns, {values} values");
    Error::new(ErrorKind::ValueCount, message)
}

/// None if the expression has to be evaluated, and `Some(None)` for NULL.
fn constant_text(expr: &Expr) -> Option<Option<String>> {
    let (sign, constant) = match expr {
        Expr::Value(constant) => ("", &constant.value),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match expr.as_ref() {
            Expr::Value(constant) => ("-", &constant.value),
            _ => return None,
        },
        _ => return None,
    };
    match (sign, constant) {
        (_, Value::Null) => Some(None),
        (_, Value::Number(digits, _)) if is_plain_number(digits) => Some(Some(format!("{sign}{digits}"))),
        ("", Value::SingleQuotedString(text) | Value::DoubleQuotedString(text)) => Some(Some(text.clone())),
        _ => None,
    }
}

/// Whether a number is spelled as it prints, unlike `007`, `.5` or `1e3`.
fn is_plain_number(digits: &str) -> bool {
    let whole = digits.split('.').next().unwrap_or_default();
    (whole == "0" || whole.starts_with(|first| ('1'..='9').contains(&first)))
        && !digits.contains(['e', 'E'])
        && !digits.ends_with('.')
}

/// The text of the converted value if it converts unchanged. Any other keeps its own, so that the
/// receipt shows what the statement gave.
fn text_for(value: ArrayRef, column: &Column, scope: &Scope) -> Result<Option<Vec<u8>>> {
    let converted = convert(&value, &column.column_type, &scope.zone()?)
        .map_err(|error| error.context(format!("Column {}", column.name)))?;
    let value = if converted.nulled.is_none() && converted.truncated.is_none() { converted.values } else { value };
    let mut text = Vec::new();
    Ok(TextFormatter::new(&value)?.write(0, &mut text).then_some(text))
}

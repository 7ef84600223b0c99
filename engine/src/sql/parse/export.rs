//! EXPORT TABLE, INTO OUTFILE, INSERT INTO FILES, and the statements that follow exports.

use std::ops::ControlFlow;

use sqlparser::ast::{BinaryOperator, Expr, SetExpr, visit_expressions_mut};
use sqlparser::tokenizer::{Token, TokenWithSpan};
use wharf_catalog::ExportState;

use super::load::label_pattern;
use super::show::{break_ties_by_job, is_column, text_of, view};
use super::{from_database, partition_names, qualified_name, set_once};
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::sql::FileFunction;
use crate::sql::ast::{ExportCondition, ExportSource, ExportStatement, Parsed, Show, TableExport};
use crate::sql::cursor::{Cursor, is_word};

/// sqlparser would take `INTO OUTFILE` for a table to create. It stops at a semicolon, and a
/// statement has no other.
pub(super) fn end_query_at_outfile(mut tokens: Vec<TokenWithSpan>) -> Vec<TokenWithSpan> {
    let starts_outfile = |at: &usize| {
        let mut solid = tokens[*at..].iter().map(|it| &it.token).filter(|it| !matches!(it, Token::Whitespace(_)));
        is_word(&tokens[*at].token, "INTO")
            && solid.nth(1).is_some_and(|token| is_word(token, "OUTFILE"))
            && matches!(solid.next(), Some(Token::SingleQuotedString(_) | Token::DoubleQuotedString(_)))
    };
    if let Some(at) = (0..tokens.len()).find(starts_outfile) {
        tokens.insert(at, TokenWithSpan::new(Token::SemiColon, tokens[at].span));
    }
    tokens
}

pub(super) fn query_or_outfile(cursor: &mut Cursor) -> Result<Parsed> {
    let query = cursor.query()?;
    if matches!(*query.body, SetExpr::Update(_) | SetExpr::Delete(_)) {
        return Err(Error::unsupported("WITH before UPDATE or DELETE is not supported; use a subquery"));
    }
    if !cursor.take_token(Token::SemiColon) {
        return Ok(Parsed::Query(query));
    }
    cursor.expect("INTO OUTFILE")?;
    let (path, mut properties) = (cursor.string()?, Properties::default());
    if cursor.take("FORMAT AS") {
        properties.push("format", cursor.value()?);
    }
    if let Some(clause) = cursor.take_any(&["FIELDS", "COLUMNS", "LINES", "CHARACTER SET"]) {
        return Err(Error::unsupported(format!("INTO OUTFILE with {clause} is not supported; use PROPERTIES")));
    }
    if cursor.take("PROPERTIES") {
        add_properties(cursor, &mut properties)?;
    }
    Ok(Parsed::Export(ExportStatement { source: ExportSource::Outfile { query, path }, properties }))
}

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let function = FileFunction::called_by([2, 3, 4].map(|ahead| cursor.peek(ahead)));
    Ok(Some(if cursor.take("EXPORT TABLE") {
        Parsed::Export(export_table(cursor)?)
    } else if cursor.take("SHOW EXPORT") {
        show(cursor)?
    } else if cursor.take("CANCEL EXPORT") {
        let database = from_database(cursor)?;
        cursor.expect("WHERE")?;
        let mut choice = vec![condition(cursor)?];
        while cursor.take("AND") {
            choice.push(condition(cursor)?);
        }
        Parsed::CancelExport { database, choice }
    } else if let Some(function) = function
        && cursor.take("INSERT INTO")
    {
        cursor.name()?;
        let properties = cursor.properties()?;
        Parsed::Export(ExportStatement {
            source: ExportSource::Insert { query: cursor.query()?, function },
            properties,
        })
    } else {
        return Ok(None);
    }))
}

fn export_table(cursor: &mut Cursor) -> Result<ExportStatement> {
    let (table, partitions) = (qualified_name(cursor)?, partition_names(cursor)?);
    let columns = (*cursor.peek(0) == Token::LParen).then(|| cursor.items(Cursor::name)).transpose()?;
    let filter = cursor.take("WHERE").then(|| cursor.expr_text()).transpose()?;
    cursor.expect("TO")?;
    let (path, mut properties, mut mode) = (cursor.string()?, Properties::default(), None);
    loop {
        if let Some(clause) = cursor.take_any(&["WITH SYNC MODE", "WITH ASYNC MODE"]) {
            set_once(&mut mode, clause, "The mode")?;
        } else if cursor.take("PROPERTIES") {
            add_properties(cursor, &mut properties)?;
        } else if let Some(kind) = cursor.take_any(&["WITH BROKER", "WITH S3", "WITH HDFS", "WITH LOCAL"]) {
            let sees_name =
                matches!(cursor.peek(0), Token::Word(_)) && !cursor.sees("PROPERTIES") && !cursor.sees("WITH");
            if kind == "WITH BROKER" && (sees_name || cursor.sees_string()) {
                // There is no broker process, so any name will do.
                cursor.value()?;
            }
            if *cursor.peek(0) == Token::LParen {
                add_properties(cursor, &mut properties)?;
            }
        } else {
            let export =
                TableExport { table, partitions, columns, filter, path, is_sync: mode == Some("WITH SYNC MODE") };
            return Ok(ExportStatement { source: ExportSource::Table(Box::new(export)), properties });
        }
    }
}

fn add_properties(cursor: &mut Cursor, properties: &mut Properties) -> Result<()> {
    cursor.properties().map(|more| more.iter().for_each(|(key, value)| properties.push(key, value)))
}

fn condition(cursor: &mut Cursor) -> Result<ExportCondition> {
    if cursor.take("LABEL LIKE") {
        return Ok(ExportCondition::LabelLike(label_pattern(&cursor.string()?)));
    }
    let column = cursor.take_any(&["QUERYID", "ID", "JOBID", "LABEL", "STATE"]);
    let column = column.ok_or_else(|| cursor.expected("QUERYID, ID, LABEL or STATE"))?;
    cursor.expect_token(Token::Eq)?;
    Ok(match column {
        "QUERYID" => ExportCondition::QueryId(cursor.string()?),
        "LABEL" => ExportCondition::Label(cursor.string()?),
        "STATE" => ExportCondition::State(state_named(&cursor.string()?)?),
        _ => ExportCondition::Id(cursor.number()?),
    })
}

fn state_named(name: &str) -> Result<ExportState> {
    ExportState::ALL.into_iter().find(|state| state.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        let names = ExportState::ALL.map(ExportState::name).join(", ");
        Error::invalid(format!("Unknown state '{name}'; use one of {names}"))
    })
}

fn show(cursor: &mut Cursor) -> Result<Parsed> {
    let (database, mut view) = (from_database(cursor)?, view(cursor, None)?);
    if let SetExpr::Select(select) = view.body.as_mut()
        && let ControlFlow::Break(error) = visit_expressions_mut(&mut select.selection, |expr| {
            apply_job_rules(expr).err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
        })
    {
        return Err(error);
    }
    break_ties_by_job(&mut view);
    Ok(Parsed::Show { subject: Show::Exports { database }, view })
}

/// ID is the job's, states ignore letter case, and LIKE on a label may mean a substring.
fn apply_job_rules(condition: &mut Expr) -> Result<()> {
    let fold_state = |value: &mut Expr| {
        text_of(value).map_or(Ok(()), |text| state_named(text).map(|state| state.name().clone_into(text)))
    };
    match condition {
        _ if is_column(condition, "id") => *condition = Expr::Identifier("JobId".into()),
        Expr::Like { expr, pattern, .. } if is_column(expr, "label") => {
            text_of(pattern).into_iter().for_each(|text| *text = label_pattern(text));
        }
        Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right } if is_column(left, "state") => {
            fold_state(right)?;
        }
        Expr::InList { expr, list, .. } if is_column(expr, "state") => list.iter_mut().try_for_each(fold_state)?,
        _ => {}
    }
    Ok(())
}

//! Clauses that DataFusion would pass over without a word, or answer wrongly.

use sqlparser::ast::{Expr, NonBlock, Query, Select, SetExpr, SetOperator, SetQuantifier, TableFactor};

use super::clause::contains;
use crate::error::{Error, Result};

/// A plain FOR UPDATE is let through: its locks would end with the statement, which reads one snapshot.
pub(super) fn check_query(query: &Query) -> Result<()> {
    if let Some(clause) = &query.for_clause {
        refuse(&clause.to_string())
    } else if query.locks.iter().any(|lock| lock.nonblock == Some(NonBlock::SkipLocked)) {
        refuse("SKIP LOCKED")
    } else {
        Ok(())
    }
}

pub(super) fn check_branch(branch: &SetExpr) -> Result<()> {
    match branch {
        SetExpr::SetOperation { op, set_quantifier: SetQuantifier::All, .. } if *op != SetOperator::Union => {
            refuse(&format!("{op} ALL"))
        }
        _ => Ok(()),
    }
}

pub(super) fn check_select(select: &Select) -> Result<()> {
    if select.into.is_some() {
        refuse("SELECT … INTO")
    } else if !select.connect_by.is_empty() {
        Err(Error::unsupported("CONNECT BY is not supported; use WITH RECURSIVE"))
    } else {
        Ok(())
    }
}

/// Call it once aliases have been replaced by what they stand for.
pub(super) fn check_filters(select: &Select) -> Result<()> {
    let is_window = |expr: &Expr| matches!(expr, Expr::Function(call) if call.over.is_some());
    if contains(&select.selection, is_window) || contains(&select.having, is_window) {
        return Err(Error::invalid("WHERE and HAVING cannot use a window function; use QUALIFY"));
    }
    Ok(())
}

pub(super) fn check_table(factor: &TableFactor) -> Result<()> {
    match factor {
        TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
            refuse("TABLESAMPLE")
        }
        TableFactor::Table { with_ordinality: true, .. } | TableFactor::Function { with_ordinality: true, .. } => {
            refuse("WITH ORDINALITY")
        }
        _ => Ok(()),
    }
}

fn refuse(clause: &str) -> Result<()> {
    Err(Error::unsupported(format!("{clause} is not supported")))
}

//! A table with something that DataFusion cannot pass on: some partitions, an earlier version, or its
//! changes. It gets a name that stands for all of that.

use sqlparser::ast::{
    Expr, FunctionArg, FunctionArgExpr, Ident, ObjectNamePart, TableAlias, TableFactor, TableFunctionArgs, Value,
};

use super::DEFAULT_CATALOG;
use super::ast::Moment;
use super::parse::history::{AT_TIME, AT_VERSION};
use super::rewrite::is_variable;
use crate::error::{Error, Result};

const CHANGES: &str = "table_changes";

pub(super) struct TableChoice {
    pub database: Option<String>,
    pub table: String,
    pub partitions: Option<Vec<String>>,
    pub past: Option<PastRequest>,
}

#[derive(Clone, Debug)]
pub(crate) enum PastRequest {
    At(Moment),
    /// From one version to another, or to the latest.
    Changes(Moment, Option<Moment>),
}

/// Returns the choice with the name that now stands in for it.
pub(super) fn take_choice(factor: &mut TableFactor) -> Result<Option<(String, TableChoice)>> {
    let TableFactor::Table { name, alias, partitions, index_hints, args, .. } = factor else { return Ok(None) };
    index_hints.clear();
    let mut path: Vec<_> = name.0.iter().filter_map(ObjectNamePart::as_ident).cloned().collect();
    if path.len() == 3 && path[0].value == DEFAULT_CATALOG {
        path.remove(0);
        *name = path.clone().into();
    }
    let (is_changes, constants) = (name.to_string().eq_ignore_ascii_case(CHANGES), args.as_ref().map(constants));
    let past = match constants.as_ref().map(Option::as_deref) {
        Some(Some([marker, version])) if marker == AT_VERSION => {
            Some(PastRequest::At(Moment::Version(version.clone())))
        }
        Some(Some([marker, time])) if marker == AT_TIME => Some(PastRequest::At(Moment::Time(time.clone()))),
        Some(Some([table, first, last @ ..])) if is_changes && last.len() <= 1 => {
            path = table.splitn(2, '.').map(|part| Ident::new(part.trim_matches('`'))).collect();
            Some(PastRequest::Changes(Moment::Version(first.clone()), last.first().cloned().map(Moment::Version)))
        }
        Some(_) if is_changes => {
            return Err(Error::invalid("table_changes takes constants: 'table', a first version, and perhaps a last"));
        }
        Some(_) => return Ok(None),
        None => None,
    };
    let Some(table) = path.pop().filter(|_| path.len() <= 1 && (past.is_some() || !partitions.is_empty())) else {
        return Ok(None);
    };
    let chosen: Vec<_> = partitions.drain(..).map(|partition| partition.value).collect();
    let mut stand_in =
        if chosen.is_empty() { name.to_string() } else { format!("{name} PARTITION ({})", chosen.join(", ")) };
    if let Some(arguments) = constants.flatten() {
        stand_in += &format!(" ({})", arguments.join(", ").trim_start_matches(char::is_control));
    }
    (*name, *args) = (Ident::with_quote('`', &stand_in).into(), None);
    let partitions = Some(chosen).filter(|chosen| !chosen.is_empty());
    let choice = TableChoice {
        database: path.pop().map(|database| database.value),
        table: table.value.clone(),
        partitions,
        past,
    };
    alias.get_or_insert(TableAlias { explicit: true, name: table, columns: Vec::new(), at: None });
    Ok(Some((stand_in, choice)))
}

/// Each as text, and a variable as its name. None if any is something else.
fn constants(arguments: &TableFunctionArgs) -> Option<Vec<String>> {
    let constant = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Identifier(name))) if is_variable(name) => {
            Some(name.value.clone())
        }
        FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(constant))) => match &constant.value {
            Value::Number(text, _) | Value::SingleQuotedString(text) | Value::DoubleQuotedString(text) => {
                Some(text.clone())
            }
            _ => None,
        },
        _ => None,
    };
    arguments.args.iter().map(constant).collect()
}

//! Rewrites a parsed query or expression into one that DataFusion plans with MySQL's meaning.

use std::collections::HashMap;
use std::mem::replace;
use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArguments, Ident, JoinConstraint, ObjectName, ObjectNamePart, Query, Select,
    TableAlias, TableFactor, UnaryOperator, Value, VisitMut, VisitorMut,
};
use wharf_catalog::ColumnType;

use super::cursor::Cursor;
use super::labels::{Spellings, order_by_aliases};
use super::names::{self, Qualifiers};
use super::table_choice::{TableChoice, take_choice};
use super::types::parse_cast_type;
use super::{Environment, using};
use crate::error::{Error, Result};
use crate::functions::{cast_function, own_name, refusal};
use crate::semantics::{call, rewrite_syntax};

pub(super) struct Rewriter<'a> {
    pub environment: &'a dyn Environment,
    qualifiers: Qualifiers,
    pub spellings: Spellings,
    /// By the name of the function that stands in for each CAST.
    pub casts: HashMap<String, ColumnType>,
    /// By the name that stands in for each.
    pub table_choices: HashMap<String, TableChoice>,
}

impl<'a> Rewriter<'a> {
    pub fn new(environment: &'a dyn Environment, qualifiers: Qualifiers) -> Self {
        let (spellings, casts, table_choices) = Default::default();
        Self { environment, qualifiers, spellings, casts, table_choices }
    }

    pub fn rewrite(&mut self, tree: &mut impl VisitMut) -> Result<()> {
        tree.visit(self).break_value().map_or(Ok(()), Err)
    }

    fn fold_alias(&mut self, alias: &mut TableAlias) {
        for column in &mut alias.columns {
            self.spellings.remember(&column.name.value);
            names::fold(&mut column.name);
        }
    }

    fn expression(&mut self, expr: &mut Expr) -> Result<()> {
        match expr {
            Expr::Identifier(name) if is_variable(name) => *expr = Expr::value(self.environment.variable(&name.value)?),
            Expr::Identifier(name) => names::fold(name),
            Expr::CompoundIdentifier(path) if is_variable(&path[0]) => {
                *expr = Expr::value(self.environment.variable(&ObjectName::from(path.clone()).to_string())?);
            }
            Expr::CompoundIdentifier(path) => self.qualifiers.fold_path(path),
            Expr::Value(constant) => match &constant.value {
                Value::Number(digits, _) if digits.contains(['e', 'E']) => {
                    *expr = self.cast(Expr::value(Value::SingleQuotedString(digits.clone())), "double")?;
                }
                Value::Placeholder(_) => return Err(Error::unsupported("Parameter markers are not supported")),
                _ => {}
            },
            Expr::Prefixed { prefix, value } if prefix.value.to_lowercase().starts_with("_utf8") => *expr = take(value),
            Expr::Cast { expr: value, data_type, .. }
            | Expr::Convert { expr: value, data_type: Some(data_type), .. } => {
                *expr = self.cast(take(value), &data_type.to_string())?;
            }
            Expr::TypedString(typed) => {
                *expr = self.cast(Expr::Value(typed.value.clone()), &typed.data_type.to_string())?
            }
            Expr::RLike { negated, expr: text, pattern, .. } => {
                let matches = call("regexp_like", vec![take(text), take(pattern)]);
                *expr = if *negated { not(matches) } else { matches };
            }
            Expr::BinaryOp { left, op: op @ BinaryOperator::Xor, right } => {
                (**left, *op, **right) = (not(take(left)), BinaryOperator::NotEq, not(take(right)));
            }
            Expr::Function(function) => {
                let name =
                    function.name.0.last().and_then(ObjectNamePart::as_ident).map(|name| name.value.to_lowercase());
                let name = name.unwrap_or_default();
                refusal(&name).map_or(Ok(()), Err)?;
                let has_arguments = matches!(&function.args, FunctionArguments::List(list) if !list.args.is_empty());
                match self.environment.session_function(&name).filter(|_| !has_arguments) {
                    Some(value) => *expr = Expr::value(value),
                    None if function.name.0.len() == 1 => function.name = Ident::new(own_name(&name)).into(),
                    None => {}
                }
            }
            _ => {}
        }
        rewrite_syntax(expr);
        Ok(())
    }

    /// Every cast goes through the conversion table that loads use.
    fn cast(&mut self, value: Expr, type_text: &str) -> Result<Expr> {
        let column_type = Cursor::read(type_text, |cursor| parse_cast_type(&mut cursor.0))?;
        // Under any name but its own, a call gets an alias. See `own_name`.
        let name = cast_function(column_type.clone()).name().to_owned();
        let cast = call(&name, vec![value]);
        self.casts.insert(name, column_type);
        Ok(cast)
    }
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        for table in query.with.iter_mut().flat_map(|with| &mut with.cte_tables) {
            self.fold_alias(&mut table.alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        if select.into.is_some() {
            return ControlFlow::Break(Error::unsupported("SELECT … INTO is not supported"));
        }
        if !select.connect_by.is_empty() {
            return ControlFlow::Break(Error::unsupported("CONNECT BY is not supported; use WITH RECURSIVE"));
        }
        if let [from] = select.from.as_slice()
            && from.joins.is_empty()
            && matches!(&from.relation, TableFactor::Table { name, .. } if name.to_string().eq_ignore_ascii_case("dual"))
        {
            select.from.clear();
        }
        self.spellings.name_items(select);
        for constraint in names::join_constraints(select) {
            match constraint {
                JoinConstraint::On(condition) => *condition = as_condition(take(condition)),
                JoinConstraint::Using(columns) => columns.iter_mut().for_each(names::fold_last),
                JoinConstraint::Natural | JoinConstraint::None => {}
            }
        }
        for condition in select.selection.iter_mut().chain(&mut select.having) {
            *condition = as_condition(take(condition));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(using::resolve_select(select))
    }

    fn post_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        flow(using::resolve_order(query).map(|()| order_by_aliases(query)))
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
        if let Some(clause) = ignored_clause(factor) {
            return ControlFlow::Break(Error::unsupported(format!("{clause} is not supported")));
        }
        match take_choice(factor) {
            Ok(choice) => self.table_choices.extend(choice),
            Err(error) => return ControlFlow::Break(error),
        }
        if let Some(alias) = names::table_alias(factor) {
            self.fold_alias(alias);
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let Expr::CompoundFieldAccess { root, access_chain } = expr {
            names::separate_path_from_fields(root, access_chain);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow(self.expression(expr))
    }
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.err().map_or(ControlFlow::Continue(()), ControlFlow::Break)
}

/// A clause that DataFusion would pass over without a word.
fn ignored_clause(factor: &TableFactor) -> Option<&'static str> {
    match factor {
        TableFactor::Table { sample: Some(_), .. } | TableFactor::Derived { sample: Some(_), .. } => {
            Some("TABLESAMPLE")
        }
        TableFactor::Table { with_ordinality: true, .. } => Some("WITH ORDINALITY"),
        _ => None,
    }
}

pub(super) fn is_variable(name: &Ident) -> bool {
    name.quote_style.is_none() && name.value.starts_with('@')
}

/// Planning the AND turns a number into a truth value, and the optimizer drops the rest.
fn as_condition(expr: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(expr), op: BinaryOperator::And, right: Box::new(Expr::value(Value::Boolean(true))) }
}

fn not(expr: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: Box::new(as_condition(expr)) }
}

fn take(expr: &mut Expr) -> Expr {
    replace(expr, Expr::value(Value::Null))
}

//! Letter case. Columns ignore it, while databases, tables and a struct's fields keep it.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{AccessExpr, Expr, Ident, ObjectNamePart, Query, TableAlias, TableFactor, Value, Visit, Visitor};

use super::DEFAULT_CATALOG;

/// Every name by which a statement may qualify a column.
#[derive(Default)]
pub(super) struct Qualifiers(HashSet<String>);

impl Qualifiers {
    pub fn of(query: &Query) -> Self {
        let mut qualifiers = Self::default();
        let ControlFlow::Continue(()) = query.visit(&mut qualifiers);
        qualifiers
    }

    /// Folds the part of `db.t.Column.Field` that names the column.
    pub fn fold_path(&self, path: &mut Vec<Ident>) {
        if path.len() == 4 && path[0].value == DEFAULT_CATALOG {
            path.remove(0);
        }
        let last = path.len() - 1;
        let table = path[..last].iter().take(2).rposition(|part| self.0.contains(&part.value));
        fold(&mut path[table.map_or(0, |table| table + 1)]);
    }
}

impl Visitor for Qualifiers {
    type Break = Infallible;

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Infallible> {
        match factor {
            TableFactor::Table { alias: Some(alias), .. }
            | TableFactor::Derived { alias: Some(alias), .. }
            | TableFactor::NestedJoin { alias: Some(alias), .. }
            | TableFactor::Function { alias: Some(alias), .. }
            | TableFactor::TableFunction { alias: Some(alias), .. } => _ = self.0.insert(alias.name.value.clone()),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
                self.0.extend(name.0.last().and_then(ObjectNamePart::as_ident).map(|table| table.value.clone()));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

pub(super) fn fold(name: &mut Ident) {
    name.value = name.value.to_lowercase();
}

pub(super) fn table_alias(factor: &mut TableFactor) -> Option<&mut TableAlias> {
    match factor {
        TableFactor::Table { alias, .. }
        | TableFactor::Derived { alias, .. }
        | TableFactor::NestedJoin { alias, .. }
        | TableFactor::UNNEST { alias, .. } => alias.as_mut(),
        _ => None,
    }
}

/// In `t.c[1].Field`, gathers `t.c` into one path and turns `Field` into text, so that neither a
/// table nor a field is taken for a column.
pub(super) fn separate_path_from_fields(root: &mut Expr, chain: &mut Vec<AccessExpr>) {
    if let Expr::Identifier(first) = root {
        let mut path = vec![first.clone()];
        while let Some(AccessExpr::Dot(Expr::Identifier(part))) = chain.first() {
            path.push(part.clone());
            chain.remove(0);
        }
        if path.len() > 1 {
            *root = Expr::CompoundIdentifier(path);
        }
    }
    for access in chain {
        if let AccessExpr::Dot(Expr::Identifier(field)) = access {
            *access = AccessExpr::Dot(Expr::value(Value::SingleQuotedString(field.value.clone())));
        }
    }
}

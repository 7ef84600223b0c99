//! The headings of a result: each item as the user wrote it, such as `count(1)` or `MyColumn`.

use std::collections::{HashMap, HashSet};

use sqlparser::ast::{Expr, Ident, Query, Select, SelectItem, SetExpr, Value};

/// From the names that a plan uses back to their spelling.
#[derive(Default)]
pub(super) struct Spellings {
    by_name: HashMap<String, String>,
    made_up: usize,
}

impl Spellings {
    /// The first spelling of a name stands.
    pub fn remember(&mut self, spelling: &str) {
        self.by_name.entry(spelling.to_lowercase()).or_insert_with(|| spelling.to_owned());
    }

    pub fn label(&self, name: &str) -> String {
        // DataFusion numbers the names that a subquery repeats, as in `id:1`.
        let unnumbered = name.rsplit_once(':').and_then(|(name, _)| self.by_name.get(name));
        self.by_name.get(name).or(unnumbered).map_or(name, String::as_str).to_owned()
    }

    /// A name that no other column has, with the label of `name`.
    pub fn make_up(&mut self, name: &str) -> String {
        self.made_up += 1;
        let made_up = format!("{name}#{}", self.made_up);
        self.by_name.insert(made_up.clone(), self.label(name));
        made_up
    }

    /// Gives every item of a select list a name that no other has, as DataFusion demands.
    pub fn name_items(&mut self, select: &mut Select) {
        let has_wildcard = select.projection.iter().any(|item| written_label(item).is_none());
        let mut taken = HashSet::new();
        for item in &mut select.projection {
            let Some(label) = written_label(item) else { continue };
            let (expr, is_aliased) = match item {
                SelectItem::ExprWithAlias { expr, .. } => (expr, true),
                SelectItem::UnnamedExpr(expr) => (expr, false),
                _ => continue,
            };
            let is_column = !is_aliased && column_name(expr).is_some();
            // A constant's label could hide a column of that name from ORDER BY.
            let is_constant = !is_aliased && matches!(expr, Expr::Value(_));
            let mut name = label.to_lowercase();
            if is_constant || (is_column && has_wildcard) || !taken.insert(name.clone()) {
                name = self.make_up(&name);
            } else if is_column {
                continue;
            }
            self.by_name.insert(name.clone(), label);
            let expr = std::mem::replace(expr, Expr::value(Value::Null));
            *item = SelectItem::ExprWithAlias { expr, alias: Ident::with_quote('`', name) };
        }
    }
}

/// The expression of the item that has this name.
pub(super) fn item_named<'a>(items: &'a [SelectItem], name: &str) -> Option<&'a Expr> {
    items.iter().find_map(|item| match item {
        SelectItem::ExprWithAlias { expr, alias } if alias.value == name => Some(expr),
        SelectItem::UnnamedExpr(expr) if column_name(expr) == Some(name) => Some(expr),
        _ => None,
    })
}

/// None if the outermost select list has a wildcard, and so does not name every column itself.
pub(super) fn written_labels(query: &Query) -> Option<Vec<String>> {
    let mut body = query.body.as_ref();
    loop {
        body = match body {
            SetExpr::Select(select) => return select.projection.iter().map(written_label).collect(),
            SetExpr::Query(inner) => &inner.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => return None,
        };
    }
}

pub(super) fn written_label(item: &SelectItem) -> Option<String> {
    match item {
        SelectItem::ExprWithAlias { alias, .. } => Some(alias.value.clone()),
        SelectItem::UnnamedExpr(Expr::Value(constant)) => {
            Some(constant.value.clone().into_string().unwrap_or_else(|| constant.to_string()))
        }
        SelectItem::UnnamedExpr(expr) => Some(column_name(expr).map_or_else(|| expr.to_string(), str::to_owned)),
        _ => None,
    }
}

pub(super) fn column_name(expr: &Expr) -> Option<&str> {
    let path = match expr {
        Expr::Identifier(name) => std::slice::from_ref(name),
        Expr::CompoundIdentifier(path) => path,
        Expr::Nested(inner) => return column_name(inner),
        _ => return None,
    };
    path.last().filter(|_| !super::rewrite::is_variable(&path[0])).map(|name| name.value.as_str())
}

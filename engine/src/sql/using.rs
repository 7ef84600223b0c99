//! Gives the shared columns of `JOIN … USING` their meaning.
//!
//! DataFusion keeps both sides' copies and reads either for a bare name, even the one that an outer
//! join fills with NULL. So each bare name is spelled out, once names are in lower case:
//!
//! ```text
//! SELECT * FROM a RIGHT JOIN b USING (k) WHERE k > 1
//! SELECT b.k, a.* EXCLUDE (k), b.* EXCLUDE (k) FROM a RIGHT JOIN b USING (k) WHERE b.k > 1
//! ```

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    ExcludeSelectItem, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart, Query, Select,
    SelectItem, SelectItemQualifiedWildcardKind, SetExpr, TableFactor, TableWithJoins, VisitMut, VisitorMut,
    WildcardAdditionalOptions,
};

use super::labels::written_label;
use crate::error::{Error, Result};
use crate::semantics::call;

pub(super) fn resolve_select(select: &mut Select) -> Result<()> {
    let joins = Joins::of(&select.from)?;
    if joins.shared.is_empty() && !joins.has_unplaced {
        return Ok(());
    }
    let is_alias = |name: &str| {
        select
            .projection
            .iter()
            .any(|item| matches!(item, SelectItem::ExprWithAlias { alias, .. } if alias.value == name))
    };
    joins.spell_out(&mut select.having, is_alias);
    joins.spell_out(&mut select.qualify, is_alias);
    joins.spell_out(&mut select.selection, |_| false);
    joins.spell_out(&mut select.group_by, |_| false);
    for mut item in std::mem::take(&mut select.projection) {
        match &item {
            SelectItem::Wildcard(_) => select.projection.extend(joins.wildcard()?.unwrap_or_else(|| vec![item])),
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
                select.projection.push(joins.find(&name.value).map(Shared::item).unwrap_or(item));
            }
            _ => {
                joins.spell_out(&mut item, |_| false);
                select.projection.push(item);
            }
        }
    }
    Ok(())
}

/// A name that the select list gives stands for that item.
pub(super) fn resolve_order(query: &mut Query) -> Result<()> {
    if let SetExpr::Select(select) = query.body.as_ref() {
        let is_selected =
            |name: &str| select.projection.iter().any(|item| written_label(item).is_none_or(|label| label == name));
        Joins::of(&select.from)?.spell_out(&mut query.order_by, is_selected);
    }
    Ok(())
}

#[derive(Default)]
struct Joins {
    /// Every table that shows in `*`, by its qualifier if it has one.
    tables: Vec<Option<Vec<Ident>>>,
    shared: Vec<Shared>,
    /// Whether the text leaves open which of several tables holds some shared column.
    has_unplaced: bool,
    has_outer: bool,
}

struct Shared {
    name: Ident,
    holders: Vec<Vec<Ident>>,
    /// The value is that of the first of these whose column is not NULL.
    sources: Vec<Vec<Ident>>,
    /// By the latest join on this column.
    kept: Kept,
}

#[derive(Clone, Copy, PartialEq)]
enum Kept {
    Matches,
    Left,
    Right,
    Both,
}

impl Joins {
    fn of(from: &[TableWithJoins]) -> Result<Self> {
        let mut joins = Self::default();
        for chain in from {
            let mut lone_table = qualifier(&chain.relation);
            joins.tables.push(lone_table.clone());
            for join in &chain.joins {
                // A semi or anti join hides one side, so DataFusion has no choice to make there.
                let Some((kept, constraint)) = kind(join) else { return Ok(Self::default()) };
                let (left, right) = (lone_table.take(), qualifier(&join.relation));
                match constraint {
                    JoinConstraint::Natural if kept != Kept::Matches => {
                        return Err(Error::unsupported("A NATURAL outer join is not supported; use USING or ON"));
                    }
                    JoinConstraint::Natural => joins.has_unplaced = true,
                    JoinConstraint::Using(columns) => {
                        for name in columns.iter().filter_map(|column| column.0.last()?.as_ident()) {
                            joins.share(name, kept, left.clone(), right.clone())?;
                        }
                    }
                    JoinConstraint::On(_) | JoinConstraint::None => {}
                }
                joins.tables.push(right);
            }
        }
        Ok(joins)
    }

    fn share(&mut self, name: &Ident, kept: Kept, left: Option<Vec<Ident>>, right: Option<Vec<Ident>>) -> Result<()> {
        let (mut holders, mut sources) = (Vec::from_iter(left.clone()), Vec::from_iter(left));
        if let Some(earlier) = self.shared.extract_if(.., |shared| shared.name.value == name.value).last() {
            // DataFusion would match the first table's copy, which that join may have filled with NULL.
            if matches!(earlier.kept, Kept::Right | Kept::Both) {
                return Err(Error::unsupported(format!(
                    "USING ({name}) cannot follow a RIGHT or FULL join on it; use ON"
                )));
            }
            (holders, sources) = (earlier.holders, earlier.sources);
        }
        let is_placed = !sources.is_empty() && right.is_some();
        self.has_unplaced |= !is_placed;
        self.has_outer |= kept != Kept::Matches;
        match kept {
            Kept::Matches if sources.is_empty() => sources.extend(right.clone()),
            Kept::Matches | Kept::Left => {}
            Kept::Right if right.is_some() => sources = Vec::from_iter(right.clone()),
            Kept::Both if is_placed => sources.extend(right.clone()),
            Kept::Right | Kept::Both => {
                return Err(Error::unsupported(format!("This outer join cannot take USING ({name}); use ON")));
            }
        }
        holders.extend(right);
        self.shared.extend((!sources.is_empty()).then(|| Shared { name: name.clone(), holders, sources, kept }));
        Ok(())
    }

    fn find(&self, name: &str) -> Option<&Shared> {
        self.shared.iter().find(|shared| shared.name.value == name)
    }

    /// The items that `*` stands for, or None where any copy of a shared column will do.
    fn wildcard(&self) -> Result<Option<Vec<SelectItem>>> {
        let Some(tables) = self.tables.iter().cloned().collect::<Option<Vec<_>>>().filter(|_| !self.has_unplaced)
        else {
            let refusal = "SELECT * is not supported over this outer join with USING; name the columns or use ON";
            return if self.has_outer { Err(Error::unsupported(refusal)) } else { Ok(None) };
        };
        let own_columns = |table: Vec<Ident>| {
            let held = self.shared.iter().filter(|shared| shared.holders.contains(&table));
            let opt_exclude =
                Some(ExcludeSelectItem::Multiple(held.map(|shared| shared.name.clone().into()).collect()));
            let options = WildcardAdditionalOptions { opt_exclude, ..Default::default() };
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(ObjectName::from(table)), options)
        };
        Ok(Some(self.shared.iter().map(Shared::item).chain(tables.into_iter().map(own_columns)).collect()))
    }

    fn spell_out(&self, clause: &mut impl VisitMut, is_taken: impl Fn(&str) -> bool) {
        let shared = self.shared.iter().filter(|shared| !is_taken(&shared.name.value)).collect();
        let ControlFlow::Continue(()) = clause.visit(&mut Speller { shared, subquery_depth: 0 });
    }
}

impl Shared {
    fn value(&self) -> Expr {
        let column = |table: &Vec<Ident>| Expr::CompoundIdentifier(table.iter().chain([&self.name]).cloned().collect());
        match self.sources.as_slice() {
            [only] => column(only),
            several => call("coalesce", several.iter().map(column).collect()),
        }
    }

    fn item(&self) -> SelectItem {
        match self.value() {
            column @ Expr::CompoundIdentifier(_) => SelectItem::UnnamedExpr(column),
            expr => SelectItem::ExprWithAlias { expr, alias: self.name.clone() },
        }
    }
}

struct Speller<'a> {
    shared: Vec<&'a Shared>,
    /// A subquery's names are first of all its own tables'.
    subquery_depth: usize,
}

impl VisitorMut for Speller<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.subquery_depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Infallible> {
        self.subquery_depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        if let (0, Expr::Identifier(name)) = (self.subquery_depth, &*expr)
            && let Some(shared) = self.shared.iter().find(|shared| shared.name.value == name.value)
        {
            *expr = shared.value();
        }
        ControlFlow::Continue(())
    }
}

fn kind(join: &Join) -> Option<(Kept, &JoinConstraint)> {
    use JoinOperator::*;
    match &join.join_operator {
        Join(constraint) | Inner(constraint) | CrossJoin(constraint) => Some((Kept::Matches, constraint)),
        Left(constraint) | LeftOuter(constraint) => Some((Kept::Left, constraint)),
        Right(constraint) | RightOuter(constraint) => Some((Kept::Right, constraint)),
        FullOuter(constraint) => Some((Kept::Both, constraint)),
        _ => None,
    }
}

fn qualifier(table: &TableFactor) -> Option<Vec<Ident>> {
    match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } => Some(vec![alias.name.clone()]),
        TableFactor::Table { name, args: None, .. } => {
            Some(name.0.iter().filter_map(ObjectNamePart::as_ident).cloned().collect())
        }
        _ => None,
    }
}

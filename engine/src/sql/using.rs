//! Gives the shared columns of `JOIN … USING` and `NATURAL JOIN` their meaning.
//!
//! DataFusion keeps both sides' copies and reads either for a bare name, even the one that an outer
//! join fills with NULL. So the join and each bare name are spelled out, once names are in lower case:
//!
//! ```text
//! SELECT * FROM a RIGHT JOIN b USING (k) WHERE k > 1
//! SELECT b.k, a.* EXCLUDE (k), b.* EXCLUDE (k) FROM a RIGHT JOIN b ON a.k = b.k WHERE b.k > 1
//! ```

use sqlparser::ast::{
    BinaryOperator, ExcludeSelectItem, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, ObjectNamePart,
    OrderBy, Select, SelectItem, SelectItemQualifiedWildcardKind, TableFactor, TableWithJoins, VisitMut,
    WildcardAdditionalOptions,
};

use super::clause::{and, replace_names};
use super::labels::item_named;
use crate::error::{Error, ErrorKind, Result};
use crate::expressions::{call, take};
use crate::semantics::make_condition;

/// Plans a table to learn the names of its columns, so it is asked only when the text leaves them open.
type ColumnsOf<'a> = &'a dyn Fn(&TableFactor) -> Result<Vec<String>>;

/// Leaves every join with an ON condition, or with none.
pub(super) fn resolve(select: &mut Select, order_by: &mut Option<OrderBy>, columns_of: ColumnsOf) -> Result<()> {
    let mut row = Row::default();
    for chain in &mut select.from {
        row.0.extend(Row::of_chain(chain, columns_of)?.0);
    }
    if !row.0.iter().any(|part| matches!(part, Part::Shared { .. })) {
        return Ok(());
    }
    for mut item in std::mem::take(&mut select.projection) {
        match &item {
            SelectItem::Wildcard(_) => {
                select.projection.extend(row.0.iter().map(Part::item).collect::<Result<Vec<_>>>()?);
            }
            SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
                select.projection.push(row.shared(&name.value).map_or(item.clone(), |value| named(value, name)));
            }
            _ => {
                row.spell_out(&mut item);
                select.projection.push(item);
            }
        }
    }
    row.spell_out(&mut select.selection);
    row.spell_out(&mut select.group_by);
    row.spell_out(&mut select.named_window);
    let unless_selected = |name: &str| row.shared(name).filter(|_| item_named(&select.projection, name).is_none());
    replace_names(&mut select.having, unless_selected);
    replace_names(&mut select.qualify, unless_selected);
    replace_names(order_by, unless_selected);
    Ok(())
}

/// What some joined tables show, in the order of `*`.
#[derive(Default)]
struct Row<'a>(Vec<Part<'a>>);

enum Part<'a> {
    Shared { name: Ident, value: Box<Expr> },
    Table { table: &'a TableFactor, given_up: Vec<Ident> },
}

/// The sides whose rows a join keeps without a match, or the only side that it shows.
#[derive(Clone, Copy)]
enum Kept {
    Left,
    Right,
    Both,
    LeftAlone,
    RightAlone,
}

impl<'a> Row<'a> {
    fn of_table(table: &'a mut TableFactor, columns_of: ColumnsOf) -> Result<Self> {
        if let TableFactor::NestedJoin { table_with_joins, alias: Some(_) } = table {
            Row::of_chain(table_with_joins, columns_of)?;
        }
        match table {
            TableFactor::NestedJoin { table_with_joins, alias: None } => Self::of_chain(table_with_joins, columns_of),
            table => Ok(Self(vec![Part::Table { table, given_up: Vec::new() }])),
        }
    }

    fn of_chain(chain: &'a mut TableWithJoins, columns_of: ColumnsOf) -> Result<Self> {
        let mut row = Self::of_table(&mut chain.relation, columns_of)?;
        for Join { relation, join_operator, .. } in &mut chain.joins {
            row = row.join(Self::of_table(relation, columns_of)?, join_operator, columns_of)?;
        }
        Ok(row)
    }

    fn join(mut self, mut right: Self, operator: &mut JoinOperator, columns_of: ColumnsOf) -> Result<Self> {
        let (kept, constraint) = kind(operator)?;
        let names = match constraint {
            JoinConstraint::Using(columns) => {
                columns.iter().filter_map(|column| Some(column.0.last()?.as_ident()?.value.to_lowercase())).collect()
            }
            JoinConstraint::Natural => {
                let others = right.names(columns_of)?;
                self.names(columns_of)?.into_iter().filter(|name| others.contains(name)).collect()
            }
            JoinConstraint::On(condition) => {
                replace_names(condition, |name| self.shared(name).xor(right.shared(name)));
                make_condition(condition);
                Vec::new()
            }
            JoinConstraint::None => Vec::new(),
        };
        let (mut parts, mut matches) = (Vec::new(), Vec::new());
        for name in names.into_iter().map(|name: String| Ident::with_quote('`', name)) {
            let (ours, theirs) = (self.give_up(&name, columns_of)?, right.give_up(&name, columns_of)?);
            let value = match kept {
                Kept::Left | Kept::LeftAlone => ours.clone(),
                Kept::Right | Kept::RightAlone => theirs.clone(),
                Kept::Both => call("coalesce", vec![ours.clone(), theirs.clone()]),
            };
            matches.push(Expr::BinaryOp { left: Box::new(ours), op: BinaryOperator::Eq, right: Box::new(theirs) });
            parts.push(Part::Shared { name, value: Box::new(value) });
        }
        if !matches!(constraint, JoinConstraint::On(_)) {
            *constraint = matches.into_iter().reduce(and).map_or(JoinConstraint::None, JoinConstraint::On);
        }
        match kept {
            Kept::LeftAlone => parts.extend(self.0),
            Kept::RightAlone => parts.extend(right.0),
            Kept::Left | Kept::Right | Kept::Both => parts.extend(self.0.into_iter().chain(right.0)),
        }
        Ok(Self(parts))
    }

    fn names(&self, columns_of: ColumnsOf) -> Result<Vec<String>> {
        Ok(self.0.iter().map(|part| part.names(columns_of)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Takes a column out of the row, and returns its value.
    fn give_up(&mut self, name: &Ident, columns_of: ColumnsOf) -> Result<Expr> {
        let is_shared = self.shared(&name.value).is_some();
        let mut holders = Vec::new();
        for (position, part) in self.0.iter().enumerate() {
            let holds = match part {
                Part::Shared { name: shared, .. } => shared == name,
                Part::Table { .. } => {
                    !is_shared && (self.0.len() == 1 || part.names(columns_of)?.contains(&name.value))
                }
            };
            holders.extend(holds.then_some(position));
        }
        let position = match holders[..] {
            [only] => only,
            [] => {
                return Err(Error::new(ErrorKind::UnknownColumn, format!("Unknown column '{}' in USING", name.value)));
            }
            _ => return Err(Error::invalid(format!("Column '{}' in USING is ambiguous", name.value))),
        };
        match &mut self.0[position] {
            Part::Table { table, given_up } => {
                given_up.push(name.clone());
                Ok(Expr::CompoundIdentifier([qualifier(table)?, vec![name.clone()]].concat()))
            }
            Part::Shared { value, .. } => {
                let value = take(value);
                self.0.remove(position);
                Ok(value)
            }
        }
    }

    /// None also if several joins share a column of this name, so that it is reported as ambiguous.
    fn shared(&self, wanted: &str) -> Option<Expr> {
        let mut values = self.0.iter().filter_map(|part| match part {
            Part::Shared { name, value } if name.value == wanted => Some(Expr::clone(value)),
            _ => None,
        });
        values.next().filter(|_| values.next().is_none())
    }

    fn spell_out(&self, clause: &mut impl VisitMut) {
        replace_names(clause, |name| self.shared(name));
    }
}

impl Part<'_> {
    fn names(&self, columns_of: ColumnsOf) -> Result<Vec<String>> {
        Ok(match self {
            Self::Shared { name, .. } => vec![name.value.clone()],
            Self::Table { table, given_up } => {
                let is_kept = |name: &String| !given_up.iter().any(|other| other.value == *name);
                columns_of(table)?.into_iter().filter(is_kept).collect()
            }
        })
    }

    fn item(&self) -> Result<SelectItem> {
        Ok(match self {
            Self::Shared { name, value } => named(Expr::clone(value), name),
            Self::Table { table, given_up } => {
                let opt_exclude = Some(ExcludeSelectItem::Multiple(given_up.iter().cloned().map(Into::into).collect()));
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(ObjectName::from(qualifier(table)?)),
                    WildcardAdditionalOptions { opt_exclude, ..Default::default() },
                )
            }
        })
    }
}

fn named(value: Expr, name: &Ident) -> SelectItem {
    match value {
        column @ Expr::CompoundIdentifier(_) => SelectItem::UnnamedExpr(column),
        expr => SelectItem::ExprWithAlias { expr, alias: name.clone() },
    }
}

fn kind(operator: &mut JoinOperator) -> Result<(Kept, &mut JoinConstraint)> {
    use JoinOperator::*;
    // DataFusion knows these two only by their plain name.
    if let CrossJoin(constraint) | StraightJoin(constraint) = operator {
        *operator = Inner(std::mem::replace(constraint, JoinConstraint::None));
    }
    Ok(match operator {
        Join(constraint) | Inner(constraint) | Left(constraint) | LeftOuter(constraint) => (Kept::Left, constraint),
        Right(constraint) | RightOuter(constraint) => (Kept::Right, constraint),
        FullOuter(constraint) => (Kept::Both, constraint),
        LeftSemi(constraint) | LeftAnti(constraint) => (Kept::LeftAlone, constraint),
        RightSemi(constraint) | RightAnti(constraint) => (Kept::RightAlone, constraint),
        _ => {
            return Err(Error::unsupported(
                "APPLY, ASOF and ARRAY joins, and SEMI or ANTI without a side, are not supported",
            ));
        }
    })
}

fn qualifier(table: &TableFactor) -> Result<Vec<Ident>> {
    match table {
        TableFactor::Table { alias: Some(alias), .. }
        | TableFactor::Derived { alias: Some(alias), .. }
        | TableFactor::UNNEST { alias: Some(alias), .. }
        | TableFactor::NestedJoin { alias: Some(alias), .. } => Ok(vec![alias.name.clone()]),
        TableFactor::Table { name, args: None, .. } => {
            Ok(name.0.iter().filter_map(ObjectNamePart::as_ident).cloned().collect())
        }
        TableFactor::Table { name, .. } => Ok(vec![Ident::new(format!("{name}()"))]),
        _ => Err(Error::invalid("Beside a join with USING, every derived table must have its own alias")),
    }
}

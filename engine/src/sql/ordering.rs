//! ORDER BY, where DataFusion confuses a selected item with the column or expression behind it.

use sqlparser::ast::{Expr, Ident, OrderBy, OrderByKind, PipeOperator, Select, SelectItem};

use super::clause::{contains, replace_names};
use super::labels::{Spellings, column_name, written_label};

/// DataFusion sorts distinct rows only by what is selected, and does not look behind an alias for it.
pub(super) fn order_by_aliases(select: &Select, order_by: &mut Option<OrderBy>) {
    if select.distinct.is_some()
        && let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = order_by
    {
        // A constant is a position, and a bare name may already be an alias.
        for key in keys.iter_mut().filter(|key| !matches!(key.expr, Expr::Value(_) | Expr::Identifier(_))) {
            let alias = select.projection.iter().find_map(|item| match item {
                SelectItem::ExprWithAlias { expr, alias } if *expr == key.expr => Some(alias),
                _ => None,
            });
            if let Some(alias) = alias {
                key.expr = Expr::Identifier(alias.clone());
            }
        }
    }
}

/// No plan may hold both `t.c` and an alias `c`, as in `SELECT a AS c … ORDER BY t.c` or `SELECT *, a AS c`.
/// Such an alias gets a made-up name. An inner query needs the true names back, by the step that is returned.
pub(super) fn rename_shadowing_aliases(
    select: &mut Select,
    order_by: &mut Option<OrderBy>,
    is_outermost: bool,
    spellings: &mut Spellings,
) -> Option<PipeOperator> {
    let has_wildcard = select.projection.iter().any(|item| written_label(item).is_none());
    if has_wildcard && !is_outermost {
        return None;
    }
    let (mut restored, mut renamed) = (Vec::new(), Vec::new());
    for item in &mut select.projection {
        let SelectItem::ExprWithAlias { expr, alias } = item else {
            restored.push(item.clone());
            continue;
        };
        let original = alias.clone();
        let is_named = |other: &Expr| column_name(other) == Some(&original.value);
        let is_column = |other: &Expr| matches!(other, Expr::CompoundIdentifier(_)) && is_named(other);
        let may_be_in_wildcard =
            has_wildcard && !contains(&select.group_by, is_named) && !contains(&select.qualify, is_named);
        if may_be_in_wildcard || (!is_named(expr) && contains(order_by, is_column)) {
            *alias = Ident::with_quote('`', spellings.make_up(&original.value));
            renamed.push((original.value.clone(), alias.clone()));
        }
        restored.push(SelectItem::ExprWithAlias { expr: Expr::Identifier(alias.clone()), alias: original });
    }
    replace_names(order_by, |name| {
        renamed.iter().find(|(original, _)| original == name).map(|(_, alias)| Expr::Identifier(alias.clone()))
    });
    (!is_outermost && !renamed.is_empty()).then_some(PipeOperator::Select { exprs: restored })
}

//! GROUP BY and HAVING, where MySQL allows more than DataFusion does.

use datafusion::execution::SessionState;
use sqlparser::ast::{
    Expr, Function, GroupByExpr, GroupByWithModifier, ObjectNamePart, OrderBy, Select, SelectItem, Value,
};

use super::clause::{and, contains, replace_names_outside};
use super::labels::{column_name, item_named};
use crate::error::{Error, Result};

/// `GROUP BY a, b WITH ROLLUP` becomes `GROUP BY ROLLUP (a, b)`, since DataFusion would pass over the modifier.
pub(super) fn apply_modifier(select: &mut Select) -> Result<()> {
    let (keys, modifiers) = match &mut select.group_by {
        GroupByExpr::Expressions(keys, modifiers) => (keys, std::mem::take(modifiers)),
        GroupByExpr::All(modifiers) if modifiers.is_empty() => return Ok(()),
        all => return Err(Error::unsupported(format!("{all} is not supported"))),
    };
    let sets = match &modifiers[..] {
        [] => return Ok(()),
        [GroupByWithModifier::Rollup] => Expr::Rollup,
        [GroupByWithModifier::Cube] => Expr::Cube,
        [.., last] => return Err(Error::unsupported(format!("{last} is not supported after the keys of GROUP BY"))),
    };
    let resolved = keys.drain(..).map(|key| Ok(vec![at_position(key, &select.projection)?]));
    *keys = vec![sets(resolved.collect::<Result<_>>()?)];
    Ok(())
}

fn at_position(key: Expr, items: &[SelectItem]) -> Result<Expr> {
    let Expr::Value(constant) = &key else { return Ok(key) };
    let Value::Number(digits, _) = &constant.value else { return Ok(key) };
    let expressions = items.iter().map_while(|item| match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    });
    let item = expressions.zip(1usize..).find(|(_, position)| digits.parse() == Ok(*position));
    item.map(|(expr, _)| expr.clone())
        .ok_or_else(|| Error::invalid(format!("GROUP BY {digits} names no selected item")))
}

/// In HAVING a name is first a key of GROUP BY, then a selected item, and only then a column. Inside an
/// aggregate it is a column. With nothing to aggregate, HAVING filters rows as WHERE does.
pub(super) fn resolve_having(select: &mut Select, order_by: &Option<OrderBy>, state: &SessionState) {
    let Some(mut having) = select.having.take() else { return };
    let is_aggregate = |expr: &Expr| match expr {
        Expr::Function(Function { name, over: None, .. }) => {
            let name = name.0.last().and_then(ObjectNamePart::as_ident);
            name.is_some_and(|name| state.aggregate_functions().contains_key(&name.value))
        }
        _ => false,
    };
    let keys = match &select.group_by {
        GroupByExpr::Expressions(keys, _) => Some(keys),
        GroupByExpr::All(_) => None,
    };
    let meaning = |name: &str| {
        let key = keys.into_iter().flatten().find(|key| column_name(key) == Some(name));
        key.or_else(|| item_named(&select.projection, name)).cloned()
    };
    replace_names_outside(&mut having, is_aggregate, meaning);
    let is_grouped = keys.is_none_or(|keys| !keys.is_empty())
        || contains(&select.projection, is_aggregate)
        || contains(&having, is_aggregate)
        || contains(order_by, is_aggregate);
    if is_grouped {
        select.having = Some(having);
    } else {
        select.selection = select.selection.take().into_iter().chain([having]).reduce(and);
    }
}

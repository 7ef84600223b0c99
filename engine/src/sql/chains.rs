//! Long runs of AND or of OR, such as tools write for a list of choices.
//!
//! A run is parsed into a tree as deep as it is long. Many of DataFusion's passes walk the subtree at each
//! node, which takes quadratic time in such a tree and not in a balanced one.

use std::iter::successors;

use sqlparser::ast::{BinaryOperator, Expr};

use crate::expressions::take;

/// Deeper than any balanced tree, so that no run is balanced twice.
const MAX_DEPTH: usize = 16;

/// Call it before the operands of `expr` are rewritten.
pub(super) fn balance(expr: &mut Expr) {
    let Expr::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } = &*expr else { return };
    let op = op.clone();
    if successors(Some(&*expr), |link| left_of(link, &op)).nth(MAX_DEPTH).is_none() {
        return;
    }
    let (mut rest, mut operands) = (take(expr), Vec::new());
    while left_of(&rest, &op).is_some()
        && let Expr::BinaryOp { left, right, .. } = &mut rest
    {
        operands.push(take(right));
        rest = take(left);
    }
    operands.push(rest);
    operands.reverse();
    *expr = joined(&mut operands, &op);
}

fn left_of<'a>(link: &'a Expr, wanted: &BinaryOperator) -> Option<&'a Expr> {
    match link {
        Expr::BinaryOp { left, op, .. } if op == wanted => Some(left),
        _ => None,
    }
}

/// There is at least one operand.
pub(super) fn joined(operands: &mut [Expr], op: &BinaryOperator) -> Expr {
    if let [only] = operands {
        return take(only);
    }
    let (left, right) = operands.split_at_mut(operands.len() / 2);
    Expr::BinaryOp { left: Box::new(joined(left, op)), op: op.clone(), right: Box::new(joined(right, op)) }
}

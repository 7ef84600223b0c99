//! Rewrites syntax that DataFusion refuses before a planner or an analyzer rule can see it.

use sqlparser::ast::{
    BinaryOperator, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Interval, UnaryOperator, Value,
};

use crate::expressions::{argument, call, take, text};

/// Rewrites one expression and none of its children. Call it on every expression, children first.
pub(crate) fn rewrite_syntax(expr: &mut Expr) {
    match expr {
        Expr::UnaryOp { op: UnaryOperator::Not, expr: operand } => make_condition(operand),
        Expr::Case { operand: None, conditions, .. } => {
            conditions.iter_mut().for_each(|branch| make_condition(&mut branch.condition));
        }
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr: operand } => {
            let ones = Box::new(Expr::value(Value::Number("-1".to_owned(), false)));
            *expr = Expr::BinaryOp { left: Box::new(take(operand)), op: BinaryOperator::BitwiseXor, right: ones };
        }
        Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, expr: operand } if !is_signed(operand) => {
            **operand = call("as_number", vec![take(operand)]);
        }
        Expr::BinaryOp { left, op: op @ (BinaryOperator::Plus | BinaryOperator::Minus), right } => {
            let name = if *op == BinaryOperator::Plus { "date_add" } else { "date_sub" };
            if matches!(**left, Expr::Interval(_)) {
                if *op == BinaryOperator::Plus
                    && !matches!(**right, Expr::Interval(_))
                    && let Some([count, unit]) = count_and_unit(left)
                {
                    *expr = call(name, vec![take(right), count, unit]);
                }
            } else if let Some([count, unit]) = count_and_unit(right) {
                *expr = call(name, vec![take(left), count, unit]);
            }
        }
        Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) => {
            rewrite_arguments(&name.to_string().to_ascii_lowercase(), &mut list.args);
        }
        _ => {}
    }
}

/// Planning the AND turns a number into a truth value, and the optimizer drops the rest.
pub(crate) fn make_condition(expr: &mut Expr) {
    let truth = Box::new(Expr::value(Value::Boolean(true)));
    *expr = Expr::BinaryOp { left: Box::new(take(expr)), op: BinaryOperator::And, right: truth };
}

fn rewrite_arguments(function: &str, args: &mut Vec<FunctionArg>) {
    let count = args.len();
    let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(last))) = args.last_mut() else { return };
    match (function, count, &*last) {
        ("date_add" | "date_sub" | "adddate" | "subdate", 2, _) => {
            if let Some([count, unit]) = count_and_unit(last) {
                *last = count;
                args.push(argument(unit));
            }
        }
        ("time_slice", 3, Expr::Identifier(boundary)) => *last = text(boundary.value.clone()),
        _ => {}
    }
}

/// Whether DataFusion reads a sign as part of this expression.
fn is_signed(expr: &Expr) -> bool {
    match expr {
        Expr::Value(literal) => matches!(literal.value, Value::Number(..)),
        other => matches!(other, Expr::Interval(_)),
    }
}

/// DataFusion's intervals are constants, and ours can be any expression.
fn count_and_unit(expr: &Expr) -> Option<[Expr; 2]> {
    let Expr::Interval(Interval { value, leading_field: Some(unit), last_field: None, .. }) = expr else { return None };
    Some([(**value).clone(), text(unit.to_string())])
}

//! Plans operators and calls that would have no type, or the wrong one, if DataFusion planned them.

use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::functions::core::expr_fn::r#struct;
use datafusion::functions_nested::expr_fn::{array_element, map_extract};
use datafusion::logical_expr::binary::BinaryTypeCoercer;
use datafusion::logical_expr::planner::{
    ExprPlanner, PlannerResult, RawAggregateExpr, RawBinaryExpr, RawFieldAccessExpr, RawWindowExpr,
};
use datafusion::logical_expr::{Expr, ExprSchemable, GetFieldAccess, Operator, binary_expr, lit, when};
use sqlparser::ast::BinaryOperator;
use wharf_catalog::ColumnType;

use super::comparison::{Comparer, comparison_of};
use super::operators::{as_condition, as_number, binary};
use crate::functions::call;
use crate::values::column_type;
use crate::zone::Zone;

/// Aggregates that read text and booleans as numbers.
const NUMERIC_AGGREGATES: &[&str] = &["sum", "avg", "stddev_pop", "stddev_samp", "var_pop", "var"];

#[derive(Debug)]
pub(super) struct OperatorPlanner;

impl ExprPlanner for OperatorPlanner {
    fn plan_binary_op(&self, expr: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        if expr.op == BinaryOperator::Xor {
            let differ = as_condition(expr.left, schema)?.not_eq(as_condition(expr.right, schema)?);
            return Ok(PlannerResult::Planned(differ));
        }
        let Some(op) = operator(&expr.op) else { return Ok(PlannerResult::Original(expr)) };
        let RawBinaryExpr { left, right, .. } = expr;
        Ok(PlannerResult::Planned(match comparison_of(op) {
            None => binary(left, op, right, schema)?,
            Some(_) if has_type(&left, op, &right, schema) => binary_expr(left, op, right),
            // Only text compared with a date needs the zone, and that has a type as it is.
            Some(comparison) => Comparer { schema, zone: &Zone::utc() }.compare(left, op, right, comparison)?,
        }))
    }

    /// DataFusion's own look-up needs a constant key of exactly the map's key type.
    fn plan_field_access(
        &self,
        access: RawFieldAccessExpr,
        schema: &DFSchema,
    ) -> Result<PlannerResult<RawFieldAccessExpr>> {
        let map_type = access.expr.get_type(schema).ok().as_ref().and_then(column_type);
        let key = match (&map_type, &access.field_access) {
            (Some(ColumnType::Map(..)), GetFieldAccess::NamedStructField { name }) => lit(name.clone()),
            (Some(ColumnType::Map(..)), GetFieldAccess::ListIndex { key }) => Expr::clone(key),
            _ => return Ok(PlannerResult::Original(access)),
        };
        Ok(PlannerResult::Planned(array_element(map_extract(access.expr, key), lit(1i64))))
    }

    fn plan_substring(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(call("substr", args)))
    }

    fn plan_position(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(call("instr", args)))
    }

    fn plan_aggregate(&self, mut expr: RawAggregateExpr) -> Result<PlannerResult<RawAggregateExpr>> {
        expr.args = aggregate_args(expr.func.name(), expr.args);
        if expr.func.name() == "count" && expr.distinct && expr.args.len() > 1 {
            // A row counts only if none of its values is NULL.
            let is_whole = expr.args.iter().cloned().map(Expr::is_not_null).fold(lit(true), Expr::and);
            expr.args = vec![when(is_whole, r#struct(expr.args)).end()?];
        }
        Ok(PlannerResult::Original(expr))
    }

    fn plan_window(&self, mut expr: RawWindowExpr) -> Result<PlannerResult<RawWindowExpr>> {
        expr.args = aggregate_args(expr.func_def.name(), expr.args);
        Ok(PlannerResult::Original(expr))
    }
}

fn aggregate_args(name: &str, args: Vec<Expr>) -> Vec<Expr> {
    if NUMERIC_AGGREGATES.contains(&name) { args.into_iter().map(as_number).collect() } else { args }
}

/// An operand whose column does not resolve yet is left for the analyzer.
fn has_type(left: &Expr, op: Operator, right: &Expr, schema: &DFSchema) -> bool {
    let (Ok(left), Ok(right)) = (left.get_type(schema), right.get_type(schema)) else { return true };
    BinaryTypeCoercer::new(&left, &op, &right).get_result_type().is_ok()
}

fn operator(op: &BinaryOperator) -> Option<Operator> {
    Some(match op {
        BinaryOperator::Plus => Operator::Plus,
        BinaryOperator::Minus => Operator::Minus,
        BinaryOperator::Multiply => Operator::Multiply,
        BinaryOperator::Divide => Operator::Divide,
        BinaryOperator::MyIntegerDivide => Operator::IntegerDivide,
        BinaryOperator::Modulo => Operator::Modulo,
        BinaryOperator::BitwiseAnd => Operator::BitwiseAnd,
        BinaryOperator::BitwiseOr => Operator::BitwiseOr,
        BinaryOperator::BitwiseXor => Operator::BitwiseXor,
        BinaryOperator::PGBitwiseShiftLeft => Operator::BitwiseShiftLeft,
        BinaryOperator::PGBitwiseShiftRight => Operator::BitwiseShiftRight,
        BinaryOperator::And => Operator::And,
        BinaryOperator::Or => Operator::Or,
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        BinaryOperator::Spaceship => Operator::IsNotDistinctFrom,
        _ => return None,
    })
}

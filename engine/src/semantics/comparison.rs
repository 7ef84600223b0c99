//! Brings the operands of a comparison to one type.
//!
//! A literal takes the type of the column it is compared with whenever it loses nothing by that.
//! The column then stays bare, and files can be pruned by their statistics.

use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ExprSchemable, Operator, binary_expr, lit};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType;

use super::operators::converted;
use crate::functions::typing::{Comparison, comparison_type};
use crate::values::{column_type, convert, out_of_bounds};
use crate::zone::Zone;

pub(super) fn comparison_of(op: Operator) -> Option<Comparison> {
    match op {
        Operator::Eq | Operator::NotEq | Operator::IsDistinctFrom | Operator::IsNotDistinctFrom => {
            Some(Comparison::Equality)
        }
        Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => Some(Comparison::Order),
        _ => None,
    }
}

pub(super) struct Comparer<'a> {
    pub schema: &'a DFSchema,
    pub zone: &'a Zone,
}

impl Comparer<'_> {
    pub fn compare(&self, mut left: Expr, op: Operator, mut right: Expr, comparison: Comparison) -> Result<Expr> {
        self.unify(vec![&mut left, &mut right], comparison)?;
        Ok(binary_expr(left, op, right))
    }

    /// The first operand is compared with each of the others.
    pub fn unify(&self, mut operands: Vec<&mut Expr>, comparison: Comparison) -> Result<()> {
        let mut types = operands.iter().map(|operand| operand.get_type(self.schema)).collect::<Result<Vec<_>>>()?;
        if types.iter().all(|other| *other == types[0]) || !types.iter().all(is_plain) {
            return Ok(());
        }
        // In `name IN ('a', 1)` the text must still match.
        let to = if is_text(&types[0]) && types[1..].iter().any(is_text) && comparison == Comparison::Equality {
            ColumnType::String
        } else {
            self.adapt_literals(&mut operands, &mut types)?;
            comparison_type(&types, comparison)?
        };
        // DataFusion widens exact numbers without loss, and matches the layouts of text.
        if types.iter().all(is_exact) {
            return Ok(());
        }
        for (operand, from) in operands.into_iter().zip(&types) {
            if !(to.is_text() && is_text(from)) {
                *operand = converted(std::mem::take(operand), &to, self.schema)?;
            }
        }
        Ok(())
    }

    fn adapt_literals(&self, operands: &mut [&mut Expr], types: &mut [DataType]) -> Result<()> {
        let candidates = operands.iter().zip(&*types).filter(|(_, from)| !from.is_null() && !is_text(from));
        let anchor = candidates.min_by_key(|(operand, _)| operand.as_literal().is_some());
        // Converting to FLOAT rounds without saying so.
        let Some(to) = anchor.and_then(|(_, from)| column_type(from)).filter(|to| *to != ColumnType::Float) else {
            return Ok(());
        };
        for (operand, from) in operands.iter_mut().zip(types) {
            let Some(literal) = operand.as_literal().filter(|_| !from.is_temporal() || to.is_temporal()) else {
                continue;
            };
            let adapted = convert(&literal.to_array()?, &to, self.zone)?;
            if adapted.nulled.is_none() && adapted.truncated.is_none() && out_of_bounds(&adapted.values, &to).is_none()
            {
                *from = adapted.values.data_type().clone();
                **operand = lit(ScalarValue::try_from_array(&adapted.values, 0)?);
            }
        }
        Ok(())
    }
}

pub(super) fn is_exact(data_type: &DataType) -> bool {
    data_type.is_integer() || data_type.is_decimal() || data_type.is_null()
}

pub(super) fn is_text(data_type: &DataType) -> bool {
    column_type(data_type).is_some_and(|known| known.is_text())
}

/// Text, a number, a boolean, a date or NULL.
pub(super) fn is_plain(data_type: &DataType) -> bool {
    use DataType::{Duration, Interval, Time32, Time64};
    !matches!(data_type, Duration(_) | Interval(_) | Time32(_) | Time64(_))
        && column_type(data_type)
            .is_some_and(|known| !known.is_nested() && !matches!(known, ColumnType::Varbinary { .. }))
}

//! CASE as a function, for the outer levels of a deep nest.
//!
//! DataFusion walks the branches of a CASE several times to find its type, and that multiplies at each
//! level. A function's arguments are walked once. The price is that every branch is computed.

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::kernels::cmp::eq;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::DataType;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use sqlparser::ast::{Expr, Value};
use wharf_catalog::ColumnType;

use crate::error::{Error, Result};
use crate::expressions::call;
use crate::functions::typing::{Comparison, common_type, comparison_type};
use crate::values::{arrow_type, convert};
use crate::zone::Zone;

const NAME: &str = "flat_case";

/// The most levels of CASE that are left as they are.
const MAX_LEVELS: usize = 3;

/// Counts the levels of CASE inside each CASE that a walk has entered and not yet left.
#[derive(Default)]
pub(crate) struct CaseNest(Vec<usize>);

impl CaseNest {
    pub fn enter(&mut self, expr: &Expr) {
        self.0.extend(matches!(expr, Expr::Case { .. }).then_some(0));
    }

    pub fn leave(&mut self, expr: &mut Expr) {
        let Expr::Case { operand, conditions, else_result, .. } = expr else { return };
        let levels = self.0.pop().unwrap_or(0) + 1;
        if let Some(outer) = self.0.last_mut() {
            *outer = levels.max(*outer);
        }
        if levels > MAX_LEVELS {
            let mut args = Vec::from_iter(operand.take().map(|subject| *subject));
            args.extend(conditions.drain(..).flat_map(|branch| [branch.condition, branch.result]));
            args.push(else_result.take().map_or(Expr::value(Value::Null), |otherwise| *otherwise));
            *expr = call(NAME, args);
        }
    }
}

pub(super) fn function() -> ScalarUDF {
    FlatCase(Signature::variadic_any(Volatility::Immutable)).into()
}

/// `[subject,] test, result, …, otherwise`
struct Parts<'a, T> {
    subject: Option<&'a T>,
    branches: &'a [[T; 2]],
    otherwise: &'a T,
}

impl<'a, T> Parts<'a, T> {
    fn of(args: &'a [T]) -> Result<Self> {
        let (otherwise, rest) = args.split_last().ok_or_else(|| Error::invalid("CASE needs a result"))?;
        let (subject, branches) = rest.as_rchunks();
        Ok(Self { subject: subject.first(), branches, otherwise })
    }
}

fn result_type(types: &[DataType]) -> Result<ColumnType> {
    let Parts { branches, otherwise, .. } = Parts::of(types)?;
    common_type(&branches.iter().map(|[_, result]| result).chain([otherwise]).cloned().collect::<Vec<_>>())
}

fn choose(args: &[ArrayRef], zone: &Zone) -> Result<ArrayRef> {
    let converted = |values: &ArrayRef, to: &ColumnType| convert(values, to, zone).map(|converted| converted.values);
    let to = result_type(&args.iter().map(|arg| arg.data_type().clone()).collect::<Vec<_>>())?;
    let Parts { subject, branches, otherwise } = Parts::of(args)?;
    branches.iter().rev().try_fold(converted(otherwise, &to)?, |later, [test, result]| {
        let holds = match subject {
            Some(subject) => {
                let types = [subject, test].map(|side| side.data_type().clone());
                let compared = comparison_type(&types, Comparison::Equality)?;
                eq(&converted(subject, &compared)?, &converted(test, &compared)?)?
            }
            None => converted(test, &ColumnType::Boolean)?.as_boolean().clone(),
        };
        Ok(zip(&holds, &converted(result, &to)?, &later)?)
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct FlatCase(Signature);

impl ScalarUDFImpl for FlatCase {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, types: &[DataType]) -> PlanResult<DataType> {
        Ok(arrow_type(&result_type(types)?))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let args = call.args.into_iter().map(|arg| arg.into_array(call.number_rows)).collect::<PlanResult<Vec<_>>>()?;
        Ok(choose(&args, &Zone::of(&call.config_options)?)?.into())
    }
}

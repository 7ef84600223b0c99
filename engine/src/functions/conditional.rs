//! Functions that compare their arguments, or choose one of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Datum};
use arrow::compute::kernels::cmp::{eq, gt, gt_eq, lt, lt_eq};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{and_kleene, is_not_null, is_null, nullif};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use wharf_catalog::ColumnType;

use super::builtin::{Builtin, MANY};
use super::call::Call;
use super::typing::{Comparison, common_type, comparison_type, known_type};
use crate::error::Result;

pub(super) fn functions() -> Vec<Builtin> {
    vec![
        Builtin::typed("if", 3..=3, |types, _| common_type(&types[1..]), choose),
        Builtin::typed("ifnull", 2..=2, |types, _| common_type(types), first_present).alias("nvl"),
        Builtin::typed("coalesce", 1..=MANY, |types, _| common_type(types), first_present),
        Builtin::typed("nullif", 2..=2, |types, _| known_type(&types[0]), null_if_equal),
        Builtin::typed("greatest", 1..=MANY, |types, _| ordered_type(types), |call| extreme(call, gt)),
        Builtin::typed("least", 1..=MANY, |types, _| ordered_type(types), |call| extreme(call, lt)),
        Builtin::new("is_between", 3..=3, ColumnType::Boolean, is_between),
    ]
}

fn ordered_type(types: &[DataType]) -> Result<ColumnType> {
    comparison_type(types, Comparison::Order)
}

fn choose(call: &Call) -> Result<ArrayRef> {
    let condition = call.array(0, &ColumnType::Boolean)?;
    Ok(zip(condition.as_boolean(), &call.array(1, &call.result_type)?, &call.array(2, &call.result_type)?)?)
}

fn first_present(call: &Call) -> Result<ArrayRef> {
    let mut values = call.array(0, &call.result_type)?;
    for index in 1..call.args.len() {
        if values.null_count() > 0 {
            values = zip(&is_not_null(&values)?, &values, &call.array(index, &call.result_type)?)?;
        }
    }
    Ok(values)
}

fn null_if_equal(call: &Call) -> Result<ArrayRef> {
    let compared = comparison_type(&call.types(), Comparison::Equality)?;
    let equal = eq(&call.array(0, &compared)?, &call.array(1, &compared)?)?;
    Ok(nullif(&call.array(0, &call.result_type)?, &equal)?)
}

/// NULL if any argument is.
fn extreme(call: &Call, beats: fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>) -> Result<ArrayRef> {
    (1..call.args.len()).try_fold(call.array(0, &call.result_type)?, |best, index| {
        let next = call.array(index, &call.result_type)?;
        Ok(nullif(&zip(&beats(&next, &best)?, &next, &best)?, &is_null(&next)?)?)
    })
}

fn is_between(call: &Call) -> Result<ArrayRef> {
    let compared = ordered_type(&call.types())?;
    let (value, low, high) = (call.array(0, &compared)?, call.array(1, &compared)?, call.array(2, &compared)?);
    Ok(Arc::new(and_kleene(&gt_eq(&value, &low)?, &lt_eq(&value, &high)?)?))
}

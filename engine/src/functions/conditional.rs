//! Functions that compare their arguments, or choose one of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Datum};
use arrow::compute::kernels::cmp::{eq, gt, gt_eq, lt, lt_eq};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{and_kleene, is_not_null, is_null, nullif};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use sqlparser::ast::{Expr, Function};
use wharf_catalog::ColumnType;

use super::builtin::{Builtin, MANY};
use super::call::Call;
use super::entry::Entry;
use super::syntax::take_exactly;
use super::typing::{Comparison, common_type, comparison_type, known_type};
use crate::error::Result;

pub(super) fn functions() -> Vec<Entry> {
    vec![
        Builtin::typed("if", 3..=3, |types, _| common_type(&types[1..]), choose).doc(
            "condition, a, b",
            "`a` if the condition is true, and `b` if it is false or NULL",
            "if(NULL, 'a', 'b')",
        ),
        Builtin::typed("ifnull", 2..=2, |types, _| common_type(types), first_present).alias("nvl").doc(
            "a, b",
            "`a`, or `b` if `a` is NULL",
            "ifnull(NULL, 2)",
        ),
        Builtin::typed("coalesce", 1..=MANY, |types, _| common_type(types), first_present).doc(
            "a, ...",
            "The first argument that is not NULL",
            "coalesce(NULL, 2, 'x')",
        ),
        Builtin::typed("nullif", 2..=2, |types, _| known_type(&types[0]), null_if_equal).doc(
            "a, b",
            "NULL if the two are equal, else `a`",
            "nullif('', '')",
        ),
        Builtin::typed("greatest", 1..=MANY, |types, _| ordered_type(types), |call| extreme(call, gt)).doc(
            "a, ...",
            "The greatest argument, or NULL if any is NULL",
            "greatest(1, 3, 2)",
        ),
        Builtin::typed("least", 1..=MANY, |types, _| ordered_type(types), |call| extreme(call, lt)).doc(
            "a, ...",
            "The least argument, or NULL if any is NULL",
            "least(1, NULL)",
        ),
        Entry::rewritten(&["isnull"], |name, call| Ok(Expr::IsNull(sole_argument(name, call)?))).doc(
            "x",
            "`x IS NULL`",
            "isnull(1 / 0)",
        ),
        Entry::rewritten(&["isnotnull"], |name, call| Ok(Expr::IsNotNull(sole_argument(name, call)?))).doc(
            "x",
            "`x IS NOT NULL`",
            "isnotnull('')",
        ),
        Builtin::new("typeof", 1..=1, ColumnType::String, type_name).doc(
            "x",
            "The name of a value's type",
            "typeof(5 / 2)",
        ),
        Builtin::new("is_between", 3..=3, ColumnType::Boolean, is_between).unlisted(),
    ]
}

fn sole_argument(name: &str, mut function: Function) -> Result<Box<Expr>> {
    take_exactly(name, &mut function).map(|[argument]| Box::new(argument))
}

fn type_name(call: &Call) -> Result<ArrayRef> {
    let name = known_type(&call.args[0].data_type())?.to_string();
    call.build_text(|_, out| out.push(&name))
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

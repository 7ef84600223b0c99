//! The functions that SQL can call: ours where DataFusion's answer differs from StarRocks', and
//! DataFusion's for the rest.
//!
//! Ours take arguments of any type and convert them as a load would, so `year(field)` works on the
//! text of a CSV field. A value that does not convert gives NULL, never an error.

mod aggregates;
mod arithmetic;
mod builtin;
mod call;
mod cast;
mod conditional;
mod date_format;
mod date_parse;
mod dates;
mod intervals;
mod json;
mod math;
mod sleep;
mod strings;
pub(crate) mod typing;
mod unix_time;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{Expr, ScalarUDF};

pub(crate) use aggregates::aggregate_functions;
pub(crate) use builtin::value_at_instant;
pub(crate) use cast::cast_function;

use crate::error::Error;

/// DataFusion's functions that describe DataFusion itself, or return types that no column has.
const WITHHELD: &[&str] = &[
    "arrow_cast",
    "arrow_field",
    "arrow_metadata",
    "arrow_try_cast",
    "arrow_typeof",
    "file_row_index",
    "input_file_name",
    "make_time",
    "to_time",
    "union_extract",
    "union_tag",
    "version",
    "with_metadata",
];

static SCALAR_FUNCTIONS: LazyLock<HashMap<String, Arc<ScalarUDF>>> = LazyLock::new(|| {
    let builtins = [
        arithmetic::functions(),
        conditional::functions(),
        dates::functions(),
        intervals::functions(),
        json::functions(),
        math::functions(),
        strings::functions(),
        unix_time::functions(),
    ];
    let ours = builtins.into_iter().flatten().map(ScalarUDF::from).chain([cast::as_number(), sleep::function()]);
    let theirs = SessionStateDefaults::default_scalar_functions();
    let theirs = theirs.into_iter().filter(|function| !WITHHELD.contains(&function.name()));
    let mut by_name = HashMap::new();
    for function in ours.map(Arc::new).chain(theirs) {
        let names = [&[function.name().to_owned()], function.aliases()].concat();
        if !names.iter().any(|name| by_name.contains_key(name)) {
            by_name.extend(names.into_iter().map(|name| (name, function.clone())));
        }
    }
    by_name
});

/// Every scalar function but the casts. No two share a name or an alias.
pub(crate) fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let under_own_name = SCALAR_FUNCTIONS.iter().filter(|(name, function)| *name == function.name());
    under_own_name.map(|(_, function)| function.clone()).collect()
}

/// The name that a scalar function goes by, or `name` itself if there is no such function.
///
/// DataFusion wraps a call by any other name in an alias. That hides it from a matching GROUP BY, and
/// doubles the time to find its type at each level of nesting.
pub(crate) fn own_name(name: &str) -> &str {
    SCALAR_FUNCTIONS.get(name).map_or(name, |function| function.name())
}

/// A call of one of the functions defined in this module.
pub(crate) fn call(name: &'static str, args: Vec<Expr>) -> Expr {
    Expr::ScalarFunction(ScalarFunction::new_udf(SCALAR_FUNCTIONS[name].clone(), args))
}

/// Why a function that StarRocks has cannot be called here.
pub(crate) fn refusal(name: &str) -> Option<Error> {
    let lower_case = name.to_ascii_lowercase();
    let family = lower_case.split('_').find_map(|word| match word {
        "bitmap" => Some("BITMAP"),
        "hll" => Some("HLL"),
        _ => None,
    })?;
    Some(Error::unsupported(format!(
        "Function {lower_case} is not supported, because there is no {family} type; \
         store the plain values and use COUNT(DISTINCT) or approx_count_distinct"
    )))
}

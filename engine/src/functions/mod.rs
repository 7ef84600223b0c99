//! The functions that SQL can call, with StarRocks' answers.
//!
//! Each is an [`entry::Entry`] of one registry, from which the planner, `SHOW BUILTIN FUNCTIONS` and the
//! reference in the docs all read. A function of DataFusion's can be called only if an entry names it.
//!
//! Scalar functions take arguments of any type and convert them as a load would, so `year(field)` works
//! on the text of a CSV field. A value that does not convert gives NULL, never an error.

mod aggregates;
mod arithmetic;
mod bounds;
mod builtin;
mod call;
mod cast;
mod collections;
mod conditional;
mod entry;
mod hashes;
mod integers;
mod json;
mod math;
mod parsed;
mod registry;
mod sleep;
mod syntax;
mod text;
mod time;
pub(crate) mod typing;

pub(crate) use builtin::value_at_instant;
pub(crate) use cast::{cast_function, cast_target};
pub(crate) use collections::lambda::higher_order_function;
pub(crate) use registry::{Listed, aggregate_functions, call, listed, own_name, scalar_functions};
pub(crate) use syntax::rewrite_call;

use crate::error::Error;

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

//! Every function, by topic and by name.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::datatypes::{DataType, Field};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{AggregateUDF, Expr, ReturnFieldArgs, ScalarUDF};
use wharf_catalog::ColumnType;

use super::builtin::Builtin;
use super::entry::{Definition, Entry, Manual};
use super::typing::known_type;
use super::{aggregates, arithmetic, cast, collections, conditional, hashes, integers, json, math, text, time};
use crate::error::Result;

pub(super) struct Topic {
    pub title: &'static str,
    pub takes: Takes,
    pub entries: Vec<Entry>,
}

/// What the functions of a topic are applied to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Takes {
    /// Text, numbers and dates. A JSON string loses its quotes on the way in.
    PlainValues,
    AnyValues,
    Rows,
}

pub(super) static TOPICS: LazyLock<Vec<Topic>> = LazyLock::new(|| {
    let operators = arithmetic::functions().into_iter().map(Builtin::unlisted);
    let operators = operators.chain([Entry::scalar(Arc::new(cast::as_number()))]).collect();
    let topics = [
        ("Operators", Takes::PlainValues, operators),
        ("Conditions", Takes::AnyValues, conditional::functions()),
        ("Text", Takes::PlainValues, text::strings::functions()),
        ("Searching and splitting text", Takes::PlainValues, text::search::functions()),
        ("Regular expressions", Takes::PlainValues, text::patterns::functions()),
        ("Encodings", Takes::PlainValues, text::encodings::functions()),
        ("URLs and addresses", Takes::PlainValues, text::urls::functions()),
        ("Hashes and identifiers", Takes::PlainValues, hashes::functions()),
        ("Numbers", Takes::PlainValues, math::functions()),
        ("Digits and bits", Takes::PlainValues, integers::functions()),
        ("Dates and times", Takes::PlainValues, time::dates::functions()),
        ("The calendar", Takes::PlainValues, time::calendar::functions()),
        ("Adding to times", Takes::PlainValues, time::intervals::functions()),
        ("Differences between times", Takes::PlainValues, time::differences::functions()),
        ("Times of day", Takes::PlainValues, time::clock::functions()),
        ("Unix time and zones", Takes::PlainValues, time::unix_time::functions()),
        ("Reading JSON", Takes::AnyValues, json::functions()),
        ("Making JSON", Takes::AnyValues, json::build::functions()),
        ("Making arrays", Takes::AnyValues, collections::arrays::functions()),
        ("Searching arrays", Takes::AnyValues, collections::search::functions()),
        ("Computing with arrays", Takes::AnyValues, collections::numbers::functions()),
        ("Maps and structs", Takes::AnyValues, collections::maps::functions()),
        ("Aggregates", Takes::Rows, aggregates::functions()),
        ("Windows", Takes::Rows, aggregates::windows::functions()),
    ];
    topics.into_iter().map(|(title, takes, entries)| Topic { title, takes, entries }).collect()
});

/// If two entries have a name, as one that only documents an operator's function does, the first counts.
static BY_NAME: LazyLock<HashMap<&str, (&Entry, Takes)>> = LazyLock::new(|| {
    let entries = TOPICS.iter().flat_map(|topic| topic.entries.iter().map(|entry| (entry, topic.takes)));
    entries.rev().flat_map(|found| found.0.names.iter().map(move |name| (name.as_str(), found))).collect()
});

pub(super) fn find(name: &str) -> Option<(&'static Entry, Takes)> {
    BY_NAME.get(name).copied()
}

fn definitions() -> impl Iterator<Item = &'static Definition> {
    TOPICS.iter().flat_map(|topic| &topic.entries).map(|entry| &entry.definition)
}

/// Every scalar function but the casts.
pub(crate) fn scalar_functions() -> Vec<Arc<ScalarUDF>> {
    let scalar = |definition: &Definition| match definition {
        Definition::Scalar(function) => Some(function.clone()),
        _ => None,
    };
    definitions().filter_map(scalar).collect()
}

pub(crate) fn aggregate_functions() -> Vec<Arc<AggregateUDF>> {
    let aggregate = |definition: &Definition| match definition {
        Definition::Aggregate(function) => Some(function.clone()),
        _ => None,
    };
    definitions().filter_map(aggregate).collect()
}

/// The name that a function goes by in a plan, or `name` itself if there is no such function.
///
/// DataFusion wraps a call by any other name in an alias. That hides it from a matching GROUP BY, and
/// doubles the time to find its type at each level of nesting.
pub(crate) fn own_name(name: &str) -> &str {
    match find(name).map(|(entry, _)| &entry.definition) {
        Some(Definition::Scalar(function)) => function.name(),
        Some(Definition::Aggregate(function)) => function.name(),
        Some(Definition::Elsewhere) | None => name,
    }
}

pub(super) fn scalar(name: &'static str) -> &'static Arc<ScalarUDF> {
    let Definition::Scalar(function) = &BY_NAME[name].0.definition else { unreachable!("{name} is a scalar function") };
    function
}

/// A call of one of the scalar functions defined in this module.
pub(crate) fn call(name: &'static str, args: Vec<Expr>) -> Expr {
    Expr::ScalarFunction(ScalarFunction::new_udf(scalar(name).clone(), args))
}

/// The type of a sum divided by a count.
pub(super) fn quotient_type(sum: &DataType) -> Result<ColumnType> {
    let operands = [sum, &DataType::Int64].map(|operand| Arc::new(Field::new("", operand.clone(), true)));
    let args = ReturnFieldArgs { arg_fields: &operands, scalar_arguments: &[None, None] };
    known_type(scalar("divide").return_field_from_args(args)?.data_type())
}

/// One name of a function that users may call.
pub(crate) struct Listed {
    pub name: &'static str,
    pub topic: &'static str,
    pub manual: &'static Manual,
}

pub(crate) fn listed() -> Vec<Listed> {
    let mut listed = Vec::new();
    for topic in TOPICS.iter() {
        for entry in &topic.entries {
            let Some(manual) = &entry.manual else { continue };
            listed.extend(entry.names.iter().map(|name| Listed { name, topic: topic.title, manual }));
        }
    }
    listed
}

//! What the registry knows of a function: its names, how it is computed, and its lines in the reference.

use std::sync::Arc;

use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use sqlparser::ast::{Expr, Function};

use super::builtin::Builtin;
use super::collections::lambda::LambdaUse;
use crate::error::Result;

/// Restates a call, given the name that it was made by, in terms of other functions.
type Rewrite = fn(&str, Function) -> Result<Expr>;

#[derive(Default)]
pub(super) struct Entry {
    pub names: Vec<String>,
    pub definition: Definition,
    pub rewrite: Option<Rewrite>,
    pub lambda: Option<LambdaUse>,
    /// `None` for a function that exists only to serve others.
    pub manual: Option<Manual>,
}

#[derive(Default)]
pub(super) enum Definition {
    Scalar(Arc<ScalarUDF>),
    Aggregate(Arc<AggregateUDF>),
    /// The grammar, a rewrite or DataFusion's window functions supply it.
    #[default]
    Elsewhere,
}

pub(crate) struct Manual {
    pub arguments: &'static str,
    pub meaning: &'static str,
    /// An expression, or a whole query. The reference shows its value, and a test keeps that true.
    pub example: &'static str,
}

impl Entry {
    pub fn named(names: &[&str]) -> Self {
        Self { names: names.iter().map(|name| (*name).to_owned()).collect(), ..Self::default() }
    }

    pub fn rewritten(names: &[&str], rewrite: Rewrite) -> Self {
        Self::named(names).rewriting(rewrite)
    }

    pub fn aggregate(names: &[&str], function: Arc<AggregateUDF>) -> Self {
        Self { definition: Definition::Aggregate(function), ..Self::named(names) }
    }

    pub fn scalar(function: Arc<ScalarUDF>) -> Self {
        let names = [&[function.name().to_owned()], function.aliases()].concat();
        Self { names, definition: Definition::Scalar(function), ..Self::default() }
    }

    pub fn rewriting(self, rewrite: Rewrite) -> Self {
        Self { rewrite: Some(rewrite), ..self }
    }

    pub fn taking_lambda(self, lambda: LambdaUse) -> Self {
        Self { lambda: Some(lambda), ..self }
    }

    pub fn doc(self, arguments: &'static str, meaning: &'static str, example: &'static str) -> Self {
        Self { manual: Some(Manual { arguments, meaning, example }), ..self }
    }
}

impl Builtin {
    pub fn unlisted(self) -> Entry {
        Entry::scalar(Arc::new(self.into()))
    }

    pub fn doc(self, arguments: &'static str, meaning: &'static str, example: &'static str) -> Entry {
        self.unlisted().doc(arguments, meaning, example)
    }
}

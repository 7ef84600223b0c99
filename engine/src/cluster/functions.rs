//! What the names of a plan's functions stand for.
//!
//! A plan travels with names alone. Some functions are made for one statement, as a cast is for its type, and some of
//! DataFusion's have the name of one of ours.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use datafusion::execution::{SessionState, SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF};
use serde::{Deserialize, Serialize};
use wharf_catalog::{Column, ColumnType};

use crate::error::{Error, Result};
use crate::functions::{cast_function, cast_target, higher_order_function};
use crate::semantics::{strict_cast_function, strict_cast_target};
use crate::sql::base_state;
use crate::table::{fit_sum_function, fitted_column};

static DATAFUSION: LazyLock<SessionState> = LazyLock::new(|| SessionStateBuilder::new_with_default_features().build());

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Functions {
    scalar: BTreeMap<String, Origin>,
    aggregate: BTreeMap<String, Origin>,
    with_lambda: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Origin {
    Ours,
    DataFusion,
    Cast(ColumnType),
    StrictCast(ColumnType),
    FitSum(Box<Column>),
}

impl Origin {
    fn scalar(&self, name: &str) -> Option<Arc<ScalarUDF>> {
        match self.clone() {
            Self::Ours => base_state().scalar_functions().get(name).cloned(),
            Self::DataFusion => DATAFUSION.scalar_functions().get(name).cloned(),
            Self::Cast(to) => Some(cast_function(to)),
            Self::StrictCast(to) => Some(strict_cast_function(to)),
            Self::FitSum(column) => Some(Arc::new(fit_sum_function(*column))),
        }
    }

    fn aggregate(&self, name: &str) -> Option<Arc<AggregateUDF>> {
        if *self == Self::Ours { base_state() } else { &DATAFUSION }.aggregate_functions().get(name).cloned()
    }
}

impl Functions {
    pub fn add_scalar(&mut self, function: &ScalarUDF) -> Result<()> {
        let made = [
            cast_target(function).cloned().map(Origin::Cast),
            strict_cast_target(function).cloned().map(Origin::StrictCast),
            fitted_column(function).map(|column| Origin::FitSum(Box::new(column.clone()))),
        ];
        let mut origins = made.into_iter().flatten().chain([Origin::Ours, Origin::DataFusion]);
        let name = function.name();
        add(&mut self.scalar, name, origins.find(|origin| origin.scalar(name).as_deref() == Some(function)))
    }

    pub fn add_aggregate(&mut self, function: &AggregateUDF) -> Result<()> {
        let (mut origins, name) = ([Origin::Ours, Origin::DataFusion].into_iter(), function.name());
        add(&mut self.aggregate, name, origins.find(|origin| origin.aggregate(name).as_deref() == Some(function)))
    }

    pub fn add_with_lambda(&mut self, function: &HigherOrderUDF) -> Result<()> {
        higher_order_function(function.name()).ok_or_else(|| cannot_send(function.name()))?;
        self.with_lambda.insert(function.name().to_owned());
        Ok(())
    }

    pub fn build(&self, builder: SessionStateBuilder) -> Result<SessionState> {
        let scalar = resolve(&self.scalar, Origin::scalar)?;
        let aggregate = resolve(&self.aggregate, Origin::aggregate)?;
        let state = builder
            .with_scalar_functions(scalar.clone())
            .with_aggregate_functions(aggregate.clone())
            .with_higher_order_functions(
                self.with_lambda.iter().filter_map(|name| higher_order_function(name)).collect(),
            )
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .build();
        // One function's alias may have taken another's name.
        let scalar =
            scalar.iter().filter(|&it| state.scalar_functions().get(it.name()) != Some(it)).map(|it| it.name());
        let aggregate = aggregate.iter().filter(|&it| state.aggregate_functions().get(it.name()) != Some(it));
        let hidden = scalar.chain(aggregate.map(|it| it.name())).next().map(cannot_send);
        hidden.map_or(Ok(state), Err)
    }
}

fn add(known: &mut BTreeMap<String, Origin>, name: &str, origin: Option<Origin>) -> Result<()> {
    let origin = origin.ok_or_else(|| cannot_send(name))?;
    if *known.entry(name.to_owned()).or_insert(origin.clone()) == origin { Ok(()) } else { Err(cannot_send(name)) }
}

fn resolve<F>(known: &BTreeMap<String, Origin>, find: fn(&Origin, &str) -> Option<F>) -> Result<Vec<F>> {
    known.iter().map(|(name, origin)| find(origin, name).ok_or_else(|| cannot_send(name))).collect()
}

fn cannot_send(name: &str) -> Error {
    Error::unsupported(format!("the function {name} cannot be sent to a worker"))
}

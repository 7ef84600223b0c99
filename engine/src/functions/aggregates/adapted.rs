//! Aggregates that one of DataFusion's accumulates, but that have another name, type or last step.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::error::Result as PlanResult;
use datafusion::functions_aggregate as df;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, GroupsAccumulator, ReversedUDAF, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;
use datafusion::scalar::ScalarValue;

use super::finishing::Finishing;
use crate::error::{Error, Result};
use crate::functions::registry::quotient_type;
use crate::functions::syntax::wrong_count;
use crate::functions::typing::MAX_PRECISION;
use crate::values::arrow_type;

struct Types {
    input: DataType,
    accumulated: DataType,
    result: DataType,
}

/// DataFusion cuts a decimal mean off. Asked for one place more, it gives enough to round by.
pub(super) fn avg() -> Arc<AggregateUDF> {
    adapt("avg", df::average::avg_udaf(), |input| match arrow_type(&quotient_type(input)?) {
        DataType::Decimal128(precision, scale) => {
            let accumulated = DataType::Decimal128(precision, (scale + 1).min(MAX_PRECISION.cast_signed()));
            Ok(Types { input: input.clone(), accumulated, result: DataType::Decimal128(precision, scale) })
        }
        _ => doubles(input),
    })
}

/// DataFusion's name for it, `stddev`, means the population's in MySQL.
pub(super) fn stddev_samp() -> Arc<AggregateUDF> {
    adapt("stddev_samp", df::stddev::stddev_udaf(), doubles)
}

pub(super) fn approx_count_distinct() -> Arc<AggregateUDF> {
    adapt("approx_count_distinct", df::approx_distinct::approx_distinct_udaf(), |input| {
        let input = if input.is_floating() { DataType::Utf8View } else { input.clone() };
        Ok(Types { input, accumulated: DataType::UInt64, result: DataType::Int64 })
    })
}

pub(super) fn percentile_disc() -> Arc<AggregateUDF> {
    let types = |input: &DataType| {
        Ok(Types { input: input.clone(), accumulated: DataType::new_list(input.clone(), true), result: input.clone() })
    };
    Arc::new(
        Adapted { picks_percentile: true, ..Adapted::new("percentile_disc", df::array_agg::array_agg_udaf(), types) }
            .into(),
    )
}

/// An argument that has been coerced to DOUBLE.
pub(super) fn constant_argument(args: &AccumulatorArgs, index: usize) -> Option<f64> {
    match args.exprs.get(index)?.downcast_ref::<Literal>()?.value() {
        ScalarValue::Float64(value) => *value,
        _ => None,
    }
}

/// The second argument of a percentile.
pub(super) fn fraction(name: &str, args: &AccumulatorArgs) -> Result<f64> {
    let fraction = constant_argument(args, 1).filter(|fraction| (0.0..=1.0).contains(fraction));
    fraction.ok_or_else(|| Error::invalid(format!("{name}: the fraction must be a constant from 0 to 1")))
}

fn doubles(_: &DataType) -> Result<Types> {
    Ok(Types { input: DataType::Float64, accumulated: DataType::Float64, result: DataType::Float64 })
}

fn adapt(name: &'static str, inner: Arc<AggregateUDF>, types: fn(&DataType) -> Result<Types>) -> Arc<AggregateUDF> {
    Arc::new(Adapted::new(name, inner, types).into())
}

#[derive(Debug)]
struct Adapted {
    name: &'static str,
    /// It is given the first argument alone.
    inner: Arc<AggregateUDF>,
    types: fn(&DataType) -> Result<Types>,
    /// Whether a second argument says which of the accumulated values is the result.
    picks_percentile: bool,
    signature: Signature,
}

impl Adapted {
    fn new(name: &'static str, inner: Arc<AggregateUDF>, types: fn(&DataType) -> Result<Types>) -> Self {
        Self { name, inner, types, picks_percentile: false, signature: Signature::user_defined(Volatility::Immutable) }
    }

    fn accumulated_field(&self, input: &Field) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(self.name, (self.types)(input.data_type())?.accumulated, true)))
    }

    fn inner_args<'a>(&self, args: &AccumulatorArgs<'a>) -> Result<AccumulatorArgs<'a>> {
        let (exprs, expr_fields) = (&args.exprs[..1], &args.expr_fields[..1]);
        let return_field = self.accumulated_field(&expr_fields[0])?;
        Ok(AccumulatorArgs { return_field, exprs, expr_fields, ignore_nulls: true, order_bys: &[], ..args.clone() })
    }

    fn finishing<A>(&self, inner: A, args: &AccumulatorArgs) -> Result<Finishing<A>> {
        let fraction = self.picks_percentile.then(|| fraction(self.name, args));
        Ok(Finishing { inner, fraction: fraction.transpose()?, result: args.return_type().clone() })
    }
}

impl AggregateUDFImpl for Adapted {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> PlanResult<Vec<DataType>> {
        match (types, self.picks_percentile) {
            ([input], false) => Ok(vec![(self.types)(input)?.input]),
            ([input, _], true) => Ok(vec![(self.types)(input)?.input, DataType::Float64]),
            _ => Err(wrong_count(self.name, if self.picks_percentile { "2" } else { "1" }, types.len()).into()),
        }
    }

    fn return_type(&self, types: &[DataType]) -> PlanResult<DataType> {
        Ok((self.types)(&self.coerce_types(types)?[0])?.result)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> PlanResult<Vec<FieldRef>> {
        let return_field = self.accumulated_field(&args.input_fields[0])?;
        self.inner.state_fields(StateFieldsArgs {
            input_fields: &args.input_fields[..1],
            return_field,
            ordering_fields: &[],
            ..args
        })
    }

    fn accumulator(&self, args: AccumulatorArgs) -> PlanResult<Box<dyn Accumulator>> {
        Ok(Box::new(self.finishing(self.inner.accumulator(self.inner_args(&args)?)?, &args)?))
    }

    fn create_sliding_accumulator(&self, args: AccumulatorArgs) -> PlanResult<Box<dyn Accumulator>> {
        Ok(Box::new(self.finishing(self.inner.create_sliding_accumulator(self.inner_args(&args)?)?, &args)?))
    }

    fn groups_accumulator_supported(&self, args: AccumulatorArgs) -> bool {
        self.inner_args(&args).is_ok_and(|args| self.inner.groups_accumulator_supported(args))
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs) -> PlanResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.finishing(self.inner.create_groups_accumulator(self.inner_args(&args)?)?, &args)?))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }
}

impl PartialEq for Adapted {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Adapted {}

impl Hash for Adapted {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

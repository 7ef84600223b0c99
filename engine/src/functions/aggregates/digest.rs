//! `percentile_approx`, by DataFusion's t-digest.
//!
//! A digest reserves room for all its centroids at the first value, and is rewritten at each update.
//! So values wait in a list until there are many, which keeps a small group small and quick.

use std::mem::take;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array};
use arrow::compute::filter;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::error::Result;
use datafusion::functions_aggregate::approx_percentile_cont::{
    ApproxPercentileAccumulator, approx_percentile_cont_udaf,
};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility};
use datafusion::scalar::ScalarValue;

use super::adapted::{constant_argument, fraction};
use crate::error::Error;
use crate::functions::syntax::wrong_count;

const NAME: &str = "percentile_approx";
const MIN_CENTROIDS: f64 = 2_048.0;
const MAX_CENTROIDS: f64 = 10_000.0;
const MAX_WAITING: usize = 16_384;

pub(super) fn percentile_approx() -> Arc<AggregateUDF> {
    Arc::new(PercentileApprox(Signature::user_defined(Volatility::Immutable)).into())
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct PercentileApprox(Signature);

impl AggregateUDFImpl for PercentileApprox {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        match types.len() {
            count @ 2..=3 => Ok(vec![DataType::Float64; count]),
            count => Err(wrong_count(NAME, "2 to 3", count).into()),
        }
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Float64)
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let waiting =
            Field::new(format_state_name(args.name, "waiting"), DataType::new_list(DataType::Float64, true), false);
        Ok([vec![Arc::new(waiting)], approx_percentile_cont_udaf().state_fields(args)?].concat())
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let asked = if args.exprs.len() > 2 { constant_argument(&args, 2) } else { Some(MAX_CENTROIDS) };
        let asked = asked.ok_or_else(|| Error::invalid(format!("{NAME}: the compression must be a constant")))?;
        let centroids = asked.clamp(MIN_CENTROIDS, MAX_CENTROIDS) as usize;
        let digest =
            ApproxPercentileAccumulator::new_with_max_size(fraction(NAME, &args)?, DataType::Float64, centroids);
        Ok(Box::new(LazyDigest { waiting: Vec::new(), digest }))
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

#[derive(Debug)]
struct LazyDigest {
    waiting: Vec<f64>,
    digest: ApproxPercentileAccumulator,
}

impl LazyDigest {
    fn add(&mut self, values: &ArrayRef) -> Result<()> {
        self.waiting.extend(values.as_primitive::<Float64Type>().iter().flatten().filter(|value| value.is_finite()));
        if self.waiting.len() < MAX_WAITING { Ok(()) } else { self.digest_waiting() }
    }

    fn digest_waiting(&mut self) -> Result<()> {
        self.digest.update_batch(&[Arc::new(Float64Array::from(take(&mut self.waiting)))])
    }
}

impl Accumulator for LazyDigest {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0])
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let waiting = SingleRowListArrayBuilder::new(Arc::new(Float64Array::from(take(&mut self.waiting))));
        Ok([vec![waiting.build_list_scalar()], self.digest.state()?].concat())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let [waiting, digests @ ..] = states else { return Ok(()) };
        waiting.as_list::<i32>().iter().flatten().try_for_each(|values| self.add(&values))?;
        // A merge of empty digests would forget how many centroids were asked for.
        let centroids = digests[digests.len() - 1].as_list::<i32>();
        let is_filled: BooleanArray = centroids.iter().map(|list| list.map(|list| !list.is_empty())).collect();
        if is_filled.true_count() == 0 {
            return Ok(());
        }
        self.digest.merge_batch(&digests.iter().map(|part| filter(part, &is_filled)).collect::<Result<Vec<_>, _>>()?)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.digest_waiting()?;
        self.digest.evaluate()
    }

    fn size(&self) -> usize {
        self.digest.size() + self.waiting.capacity() * size_of::<f64>()
    }
}

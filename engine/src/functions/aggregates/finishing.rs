//! An accumulator of DataFusion's, with one more step at the end.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::{cast, sort_to_indices, take};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};
use datafusion::scalar::ScalarValue;

#[derive(Debug)]
pub(super) struct Finishing<A> {
    /// It is given the first argument alone.
    pub inner: A,
    /// If there is one, `inner` collects arrays, and this percentile of each is the result.
    pub fraction: Option<f64>,
    pub result: DataType,
}

impl<A> Finishing<A> {
    fn finish(&self, accumulated: &ArrayRef) -> Result<ArrayRef> {
        let Some(fraction) = self.fraction else { return Ok(cast(accumulated, &self.result)?) };
        let lists = accumulated.as_list::<i32>();
        let place = |row: usize| {
            let values = lists.value(row);
            let Some(last) = values.len().checked_sub(1).filter(|_| lists.is_valid(row)) else { return Ok(None) };
            // The product may lie a rounding error above the whole number that it stands for.
            let rank = (last as f64 * fraction * (1.0 - 2.0 * f64::EPSILON)).ceil() as usize;
            Ok(Some(lists.offsets()[row] as u32 + sort_to_indices(&values, None, None)?.value(rank)))
        };
        Ok(take(lists.values(), &(0..lists.len()).map(place).collect::<Result<UInt32Array>>()?, None)?)
    }
}

impl Accumulator for Finishing<Box<dyn Accumulator>> {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.update_batch(&values[..1])
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.inner.retract_batch(&values[..1])
    }

    fn supports_retract_batch(&self) -> bool {
        self.inner.supports_retract_batch()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.inner.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.inner.merge_batch(states)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let accumulated = self.inner.evaluate()?;
        if accumulated.data_type() == self.result {
            return Ok(accumulated);
        }
        ScalarValue::try_from_array(&self.finish(&accumulated.to_array()?)?, 0)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

impl GroupsAccumulator for Finishing<Box<dyn GroupsAccumulator>> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        count: usize,
    ) -> Result<()> {
        self.inner.update_batch(&values[..1], groups, filter, count)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.inner.convert_to_state(&values[..1], filter)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.inner.state(emit_to)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], count: usize) -> Result<()> {
        self.inner.merge_batch(states, groups, count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let accumulated = self.inner.evaluate(emit_to)?;
        self.finish(&accumulated)
    }

    fn size(&self) -> usize {
        self.inner.size()
    }
}

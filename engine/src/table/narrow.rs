//! Rows that wait to be sorted, in as few bytes as will hold them.
//!
//! A sort reads each column in random order, so its time depends on how much of a column stays in
//! cache. The encoder takes integers of any width and text with a dictionary, so nothing is widened again.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, Int32Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Int64Type};

use super::order;
use crate::encode::with_one_dictionary;
use crate::error::Result;
use crate::kernels::vectorized;

/// The digits of a DECIMAL, or a BIGINT, as the narrowest integers that will do.
pub(super) fn narrowed(values: &ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Int64 => as_int32::<Int64Type>(values, |number| number).unwrap_or_else(|| values.clone()),
        DataType::Decimal128(..=18, _) => {
            as_int32::<Decimal128Type>(values, |digits| digits as i64).unwrap_or_else(|| {
                let wide: Int64Array = values.as_primitive::<Decimal128Type>().unary(|digits| digits as i64);
                Arc::new(wide)
            })
        }
        _ => values.clone(),
    }
}

fn as_int32<T: ArrowPrimitiveType>(values: &ArrayRef, number: impl Fn(T::Native) -> i64) -> Option<ArrayRef> {
    let (wide, mut excess) = (values.as_primitive::<T>().values(), 0);
    let mut narrow = vec![0; wide.len()];
    vectorized(
        #[inline(always)]
        || {
            for (slot, &value) in narrow.iter_mut().zip(wide.iter()) {
                *slot = number(value) as i32;
                excess |= number(value) ^ i64::from(*slot);
            }
        },
    );
    (excess == 0).then(|| Arc::new(Int32Array::new(narrow.into(), values.nulls().cloned())) as ArrayRef)
}

/// The pieces of one column as one array. Some may have been narrowed.
pub(super) fn join(pieces: Vec<ArrayRef>) -> Result<ArrayRef> {
    if let Some(coded) = with_one_dictionary(&pieces) {
        return Ok(coded);
    }
    let mut pieces: Vec<_> = pieces.iter().map(narrowed).collect();
    if pieces.iter().any(|piece| *piece.data_type() == DataType::Int64) {
        pieces = pieces.iter().map(|piece| cast(piece, &DataType::Int64)).collect::<Result<_, _>>()?;
    }
    order::join(pieces)
}

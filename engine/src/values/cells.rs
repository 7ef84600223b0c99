//! The outcome of converting one value, and of converting an array of them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, BooleanBufferBuilder, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;

/// Values of a column's type, and the rows that changed on the way. A mask with no row set is `None`.
#[derive(Clone, Debug)]
pub(crate) struct Converted {
    pub values: ArrayRef,
    /// Rows that were not NULL and now are.
    pub nulled: Option<BooleanBuffer>,
    /// Rows that lost information, such as a fraction, a time of day or an element.
    pub truncated: Option<BooleanBuffer>,
}

impl Converted {
    pub fn exact(values: ArrayRef) -> Self {
        Self { values, nulled: None, truncated: None }
    }

    /// Rows that changed in either way.
    pub(super) fn changed(&self) -> Option<BooleanBuffer> {
        either(self.nulled.clone(), self.truncated.clone())
    }

    /// Passes the values through a second conversion and keeps the marks of both.
    pub fn then<E>(self, step: impl FnOnce(&ArrayRef) -> Result<Self, E>) -> Result<Self, E> {
        let next = step(&self.values)?;
        let truncated = valid_rows(either(self.truncated, next.truncated), next.values.nulls());
        Ok(Self { values: next.values, nulled: either(self.nulled, next.nulled), truncated })
    }
}

/// A value that fits its type, whole or cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Fit<T> {
    pub value: T,
    pub cut: bool,
}

impl<T> Fit<T> {
    pub fn exact(value: T) -> Self {
        Self { value, cut: false }
    }

    pub fn and_then<U>(self, narrow: impl FnOnce(T) -> Option<U>) -> Option<Fit<U>> {
        Some(Fit { value: narrow(self.value)?, cut: self.cut })
    }
}

/// A set of rows that costs nothing until the first is added.
pub(super) struct Marks {
    len: usize,
    bits: Option<BooleanBufferBuilder>,
}

impl Marks {
    pub fn new(len: usize) -> Self {
        Self { len, bits: None }
    }

    #[cold]
    pub fn add(&mut self, row: usize) {
        let cleared = || {
            let mut bits = BooleanBufferBuilder::new(self.len);
            bits.append_n(self.len, false);
            bits
        };
        self.bits.get_or_insert_with(cleared).set_bit(row, true);
    }

    pub fn finish(self) -> Option<BooleanBuffer> {
        self.bits.map(|mut bits| bits.finish())
    }
}

/// Converts each row with `cell`, which answers `None` for a value that does not fit.
///
/// `cell` also sees whatever lies under a NULL, so that the loop tests validity only for misfits.
#[inline]
pub(super) fn convert_cells<T: ArrowPrimitiveType>(
    source: &dyn Array,
    data_type: DataType,
    cell: impl Fn(usize) -> Option<Fit<T::Native>>,
) -> Converted {
    let (len, nulls) = (source.len(), source.nulls());
    let is_valid = |row| nulls.is_none_or(|nulls| nulls.is_valid(row));
    let (mut nulled, mut truncated) = (Marks::new(len), Marks::new(len));
    let values: Vec<_> = (0..len)
        .map(|row| match cell(row) {
            Some(Fit { value, cut }) => {
                if cut && is_valid(row) {
                    truncated.add(row);
                }
                value
            }
            None => {
                if is_valid(row) {
                    nulled.add(row);
                }
                T::Native::default()
            }
        })
        .collect();
    let nulled = nulled.finish();
    let values = PrimitiveArray::<T>::new(values.into(), with_nulled(nulls, nulled.as_ref())).with_data_type(data_type);
    Converted { values: Arc::new(values), nulled, truncated: truncated.finish() }
}

pub(super) fn with_nulled(nulls: Option<&NullBuffer>, nulled: Option<&BooleanBuffer>) -> Option<NullBuffer> {
    NullBuffer::union(nulls, nulled.map(|nulled| NullBuffer::new(!nulled)).as_ref())
}

pub(super) fn either(left: Option<BooleanBuffer>, right: Option<BooleanBuffer>) -> Option<BooleanBuffer> {
    match (left, right) {
        (Some(left), Some(right)) => Some(&left | &right),
        (left, right) => left.or(right),
    }
}

/// The marked rows that are not NULL, if there are any.
pub(super) fn valid_rows(marks: Option<BooleanBuffer>, nulls: Option<&NullBuffer>) -> Option<BooleanBuffer> {
    let marks = match (marks?, nulls) {
        (marks, Some(nulls)) => &marks & nulls.inner(),
        (marks, None) => marks,
    };
    (marks.count_set_bits() > 0).then_some(marks)
}

/// The rows of a list or map that hold a marked element.
pub(super) fn rows_holding(elements: Option<BooleanBuffer>, offsets: &[i32]) -> Option<BooleanBuffer> {
    let elements = elements?;
    let holds = |row: usize| (offsets[row]..offsets[row + 1]).any(|element| elements.value(element as usize));
    Some(BooleanBuffer::collect_bool(offsets.len() - 1, holds))
}

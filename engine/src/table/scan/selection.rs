//! The rows of a window that have passed every test so far.

use std::ops::Deref;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use crate::kernels::select::RowFilter;

pub(super) struct Selection(RowFilter);

impl Deref for Selection {
    type Target = RowFilter;

    fn deref(&self) -> &RowFilter {
        &self.0
    }
}

impl Selection {
    pub fn all(rows: usize) -> Self {
        Self::new(BooleanBuffer::new_set(rows))
    }

    pub fn new(mask: BooleanBuffer) -> Self {
        Self(RowFilter::new(mask))
    }

    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self::new(self.mask().slice(start, rows))
    }

    /// `passed` has a bit for every row of the window.
    pub fn and(&self, passed: &BooleanBuffer) -> Self {
        Self::new(self.mask() & passed)
    }

    /// `passed` has a bit for every selected row.
    pub fn narrowed(&self, passed: &BooleanBuffer) -> Self {
        let mut mask = BooleanBufferBuilder::new(self.mask().len());
        mask.append_n(self.mask().len(), false);
        let bytes = mask.as_slice_mut();
        self.mask().set_indices().zip(passed).for_each(|(row, passes)| bytes[row / 8] |= u8::from(passes) << (row % 8));
        Self::new(mask.finish())
    }
}

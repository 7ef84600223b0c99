//! A column of values that are mostly parts of the text they were read from, and so need no copy.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};

use crate::kernels::masks::mask_of;
use crate::kernels::views::view;

const TEXT_BUFFER: u32 = 0;
const REWRITTEN_BUFFER: u32 = 1;
/// Stands for NULL while a column is filled. An empty string's view has no bit set.
pub(in crate::formats) const NULL_VIEW: u128 = 1 << 127;

/// The view of a part of the text.
#[inline(always)]
pub(in crate::formats) fn text_view(text: &[u8], value: Range<usize>) -> u128 {
    view(text, value, TEXT_BUFFER)
}

#[derive(Default)]
pub(in crate::formats) struct TextColumn {
    pub views: Vec<u128>,
    /// The values that differ from how they were written.
    pub rewritten: Vec<u8>,
}

impl TextColumn {
    pub fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows), rewritten: Vec::new() }
    }

    /// `value` is a part of [`Self::rewritten`].
    pub fn push_rewritten(&mut self, value: Range<usize>) {
        self.views.push(view(&self.rewritten, value, REWRITTEN_BUFFER));
    }

    pub fn push_copy(&mut self, value: Option<&str>) {
        let Some(value) = value else { return self.views.push(NULL_VIEW) };
        self.rewritten.extend_from_slice(value.as_bytes());
        self.push_rewritten(self.rewritten.len() - value.len()..self.rewritten.len());
    }

    /// # Safety
    /// `text` must be what [`text_view`] was given, and each value must be UTF-8.
    pub unsafe fn finish(mut self, text: Buffer) -> ArrayRef {
        let nulls = NullBuffer::new(mask_of(&self.views, |view| {
            ((view >> 64) as u64 ^ (NULL_VIEW >> 64) as u64) | view as u64 != 0
        }));
        let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
        nulls.iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| self.views[row] = 0));
        let mut buffers = vec![text];
        if !self.rewritten.is_empty() {
            buffers.push(Buffer::from_vec(self.rewritten));
        }
        // SAFETY: each view is empty or describes a range of the buffer that it names, and the caller vouches for the text.
        Arc::new(unsafe { StringViewArray::new_unchecked(self.views.into(), buffers, nulls) })
    }
}

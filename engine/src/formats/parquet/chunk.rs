//! A flat column chunk, read with our own [page decoder](crate::pages). Text keeps its dictionary.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray};
use arrow::compute::concat;
use arrow::datatypes::{DataType, Int32Type};

use super::damaged;
use crate::error::Result;
use crate::formats::stored::Stored;
use crate::pages::{Layout, Page};
use crate::values::expanded;

/// Most headers fit in the first. One may also hold a page's least and greatest value.
const HEADER_GUESSES: [usize; 2] = [256, 32 << 10];

pub(super) struct ChunkDecoder {
    layout: Layout,
    stored: Stored,
    page_lengths: std::vec::IntoIter<usize>,
    dictionary: Option<ArrayRef>,
    /// What is left of the last page.
    rest: Option<ArrayRef>,
}

impl ChunkDecoder {
    /// None if some page is one for the parquet crate. Footers list encodings too loosely to tell.
    pub fn new(layout: Layout, stored: &Stored) -> Result<Option<Self>> {
        let (mut pages, mut lengths) = (stored.clone(), Vec::new());
        while !pages.is_empty() {
            let measure = |guess| pages.peek(guess).map(|start| layout.page_length(&start)).transpose();
            let length = HEADER_GUESSES.into_iter().find_map(measure).transpose()?;
            let Some(length) = length.filter(|&length| length <= pages.len()) else { return Ok(None) };
            pages.skip(length);
            lengths.push(length);
        }
        let (stored, page_lengths) = (stored.clone(), lengths.into_iter());
        Ok(Some(Self { layout, stored, page_lengths, dictionary: None, rest: None }))
    }

    /// Fewer only at the end of the chunk, and None after it.
    pub fn next(&mut self, mut rows: usize) -> Result<Option<ArrayRef>> {
        let mut parts = Vec::new();
        while rows > 0
            && let Some(page) = self.rest.take().map_or_else(|| self.next_page(), |rest| Ok(Some(rest)))?
        {
            let count = rows.min(page.len());
            self.rest = (count < page.len()).then(|| page.slice(count, page.len() - count));
            parts.push(page.slice(0, count));
            rows -= count;
        }
        if parts.len() > 1 {
            parts = vec![joined(&parts)?];
        }
        let is_text = self.dictionary.as_ref().is_some_and(|entries| *entries.data_type() == DataType::Utf8View);
        parts.pop().map(|values| if is_text { Ok(values) } else { expanded(&values) }).transpose()
    }

    fn next_page(&mut self) -> Result<Option<ArrayRef>> {
        for length in self.page_lengths.by_ref() {
            match self.layout.decode(&mut self.stored.take(length)?, self.dictionary.as_ref()) {
                Some(Page::Dictionary(entries)) if self.dictionary.is_none() => self.dictionary = Some(entries),
                Some(Page::Rows(rows)) if rows.is_empty() => {}
                Some(Page::Rows(rows)) => return Ok(Some(rows)),
                _ => return Err(damaged("a page cannot be decoded, or holds text that is not UTF-8")),
            }
        }
        Ok(None)
    }
}

/// The parts are of one chunk, so those with a dictionary share it.
fn joined(parts: &[ArrayRef]) -> Result<ArrayRef> {
    let Some(coded) = parts.iter().map(|part| part.as_dictionary_opt::<Int32Type>()).collect::<Option<Vec<_>>>() else {
        let parts = parts.iter().map(expanded).collect::<Result<Vec<_>>>()?;
        return Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
    };
    let keys = concat(&coded.iter().map(|part| part.keys() as &dyn Array).collect::<Vec<_>>())?;
    // SAFETY: the keys were valid for this dictionary in their parts.
    Ok(Arc::new(unsafe {
        DictionaryArray::new_unchecked(keys.as_primitive::<Int32Type>().clone(), coded[0].values().clone())
    }))
}

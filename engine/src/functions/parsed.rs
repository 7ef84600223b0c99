//! An argument that is text in a small language, such as a pattern, a path or a zone. It is usually a
//! constant or one of a few values, so what has been parsed is kept.

use arrow::array::StringViewArray;

use super::call::{Call, text_in};
use crate::error::{Error, Result};

const MAX_KEPT: usize = 32;

pub(super) struct Parsed<T> {
    texts: StringViewArray,
    parse: fn(&str) -> Result<T>,
    kept: Vec<(String, T)>,
    failure: Option<Error>,
}

impl<T> Parsed<T> {
    pub fn new(texts: StringViewArray, parse: fn(&str) -> Result<T>) -> Self {
        Self { texts, parse, kept: Vec::new(), failure: None }
    }

    pub fn argument(call: &Call, index: usize, parse: fn(&str) -> Result<T>) -> Result<Self> {
        Ok(Self::new(call.text(index)?, parse))
    }

    /// `None` for NULL, and from the first text that does not parse.
    pub fn at(&mut self, row: usize) -> Option<&T> {
        let text = text_in(&self.texts, row).filter(|_| self.failure.is_none())?;
        if let Some(index) = self.kept.iter().position(|(known, _)| known == text) {
            return Some(&self.kept[index].1);
        }
        let parsed = (self.parse)(text).map_err(|error| self.failure = Some(error)).ok()?;
        self.kept.truncate(MAX_KEPT - 1);
        self.kept.push((text.to_owned(), parsed));
        self.kept.last().map(|(_, parsed)| parsed)
    }

    /// `result`, unless some text did not parse.
    pub fn checked<R>(self, result: R) -> Result<R> {
        self.failure.map_or(Ok(result), Err)
    }
}

//! What SHOW WARNINGS says of the latest statement.

use crate::error::Error;

#[derive(Clone, Debug, Default)]
pub(crate) struct Diagnostics {
    pub warnings: Vec<String>,
    pub error: Option<Error>,
    /// The warnings and the errors of the statement before the one that is running.
    earlier_counts: Option<(usize, usize)>,
    were_listed: bool,
}

impl Diagnostics {
    pub(super) fn start_statement(&mut self) {
        *self = Self::default();
    }

    /// As [`start_statement`](Self::start_statement), for one that may yet ask for the counts.
    pub(super) fn start_keeping_counts(&mut self) {
        *self = Self { earlier_counts: Some(self.counts()), ..Self::default() };
    }

    /// SHOW WARNINGS keeps them, but raises none itself: a driver that fetches every warning would never stop.
    pub(super) fn start_listing(&mut self) {
        self.were_listed = true;
    }

    /// The count for the latest statement's reply.
    pub(super) fn raised(&self) -> u16 {
        if self.were_listed { 0 } else { self.warnings.len().try_into().unwrap_or(u16::MAX) }
    }

    pub(super) fn end_statement(&mut self) {
        self.earlier_counts = None;
    }

    pub(super) fn fail(&mut self, error: &Error) {
        *self = Self { error: Some(error.clone()), ..Self::default() };
    }

    /// `@@warning_count`, which includes errors, and `@@error_count`.
    pub(super) fn counts(&self) -> (usize, usize) {
        let errors = usize::from(self.error.is_some());
        self.earlier_counts.unwrap_or((self.warnings.len() + errors, errors))
    }
}

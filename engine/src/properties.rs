//! `("key" = "value", …)` lists. Whoever understands a key takes it, and what nobody takes is
//! refused, so no property is silently ignored.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MIN_LIKENESS: f64 = 1.0 / 3.0;

/// Keys match in any letter case. Values may be secrets, so `Debug` shows keys alone.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Properties {
    entries: Vec<(String, String)>,
    /// Every key that was asked for: the candidates for "did you mean".
    #[serde(skip)]
    understood: Vec<String>,
}

impl Properties {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Adds a property. It wins over an earlier one with the same key.
    pub fn push(&mut self, key: impl Into<String>, value: impl Into<String>) {
        self.entries.push((key.into(), value.into()));
    }

    /// Removes a property that goes by any of these names. The one written last wins.
    pub fn take(&mut self, names: &[&str]) -> Option<String> {
        self.take_entry(names).map(|(_, value)| value)
    }

    pub fn take_bool(&mut self, names: &[&str]) -> Result<Option<bool>> {
        let parse = |(key, value): (String, String)| {
            value.trim().to_ascii_lowercase().parse().map_err(|_| Error::invalid(format!("{key} is not a boolean")))
        };
        self.take_entry(names).map(parse).transpose()
    }

    /// `expected` completes the sentence "`key` must be …".
    pub fn take_parsed<T: FromStr>(&mut self, names: &[&str], expected: &str) -> Result<Option<T>> {
        let parse = |(key, value): (String, String)| {
            value.trim().parse().map_err(|_| Error::invalid(format!("{key} must be {expected}")))
        };
        self.take_entry(names).map(parse).transpose()
    }

    /// The value must be one of the words, in any letter case.
    pub fn take_choice<T: Copy>(&mut self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(value) = self.take(&[name]) else { return Ok(None) };
        let found = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(value.trim()));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        found
            .map(|(_, choice)| Some(*choice))
            .ok_or_else(|| Error::invalid(format!("{name} must be one of {}", words())))
    }

    /// Removes and returns every property whose key passes the test.
    pub fn take_matching(&mut self, mut test: impl FnMut(&str) -> bool) -> Vec<(String, String)> {
        self.entries.extract_if(.., |(key, _)| test(key)).collect()
    }

    /// Refuses the first property that nobody took, naming the nearest valid key.
    pub fn finish(self) -> Result<()> {
        let Some((key, _)) = self.entries.first() else { return Ok(()) };
        let hint = nearest(key, self.understood.iter().map(String::as_str))
            .map(|name| format!("; did you mean {name}?"))
            .unwrap_or_default();
        Err(Error::invalid(format!("{key} is invalid property{hint}")))
    }

    fn take_entry(&mut self, names: &[&str]) -> Option<(String, String)> {
        if self.entries.is_empty() {
            return None;
        }
        self.understood.extend(names.iter().map(|name| (*name).to_owned()));
        self.take_matching(|key| names.iter().any(|name| name.eq_ignore_ascii_case(key))).pop()
    }
}

/// The candidate spelled most like `name`, unless even that one would be a wild guess.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Scoring is quadratic, and no valid name is this long.
    let name: String = name.to_lowercase().chars().take(128).collect();
    let likeness = |candidate: &str| strsim::normalized_damerau_levenshtein(&name, &candidate.to_lowercase());
    candidates
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|best| likeness(best) >= MIN_LIKENESS)
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        Self { entries, understood: Vec::new() }
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|(key, _)| key)).finish()
    }
}

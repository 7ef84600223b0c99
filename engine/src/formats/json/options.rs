//! Where the rows and their fields are in a JSON file.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::formats::text::Coding;
use crate::json_path::JsonPath;
use crate::properties::Properties;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct JsonOptions {
    pub(in crate::formats) coding: Coding,
    /// One for each field, in order. With none, fields are found by name.
    pub(super) paths: Vec<JsonPath>,
    pub(super) root: Option<JsonPath>,
    pub(super) strip_outer_array: bool,
}

impl JsonOptions {
    pub(in crate::formats) fn new(options: &mut Properties) -> Result<Self> {
        let mut take_text = |name| options.take(&[name]).filter(|text| !text.trim().is_empty());
        let paths: Vec<String> =
            take_text("jsonpaths").map_or(Ok(Vec::new()), |list| serde_json::from_str(&list)).map_err(|_| {
                Error::invalid(r#"jsonpaths must be a JSON array of paths, such as ["$.id", "$.geo.city"]"#)
            })?;
        Ok(Self {
            coding: Coding::default(),
            paths: paths.iter().map(|path| path.parse()).collect::<Result<_>>()?,
            root: take_text("json_root").map(|path| path.parse()).transpose()?,
            strip_outer_array: options.take_bool(&["strip_outer_array"])?.unwrap_or(false),
        })
    }

    pub(in crate::formats) fn matches_by_name(&self) -> bool {
        self.paths.is_empty()
    }

    /// Whether a row may be an array or a scalar, because some path does not ask for a key.
    pub(super) fn allows_any_row(&self) -> bool {
        self.paths.iter().any(|path| path.split_first_key().is_none())
    }

    /// Whether an array is meant as one row, and not as a list of them.
    pub(super) fn expects_array_rows(&self) -> bool {
        self.paths.iter().any(JsonPath::starts_with_index)
    }
}

impl fmt::Display for JsonOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("json")?;
        let flags = [
            ("jsonpaths", !self.paths.is_empty()),
            ("json_root", self.root.is_some()),
            ("strip_outer_array", self.strip_outer_array),
        ];
        flags.iter().filter(|(_, is_set)| *is_set).try_for_each(|(name, _)| write!(f, " {name}"))?;
        self.coding.fmt(f)
    }
}

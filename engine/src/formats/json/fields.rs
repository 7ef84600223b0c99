//! Picks the wanted values out of a row, in one pass over its keys.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};
use foldhash::HashMap;
use serde_json::value::RawValue;

use super::JsonOptions;
use crate::formats::{Fault, PRESENCE_FIELD, WantedField};
use crate::json_path::{JsonPath, for_each_member, unquoted};

pub(super) struct Picker {
    /// The top-level keys that some column starts from, each with its slot.
    slots: HashMap<String, usize>,
    /// The same in lower case. Empty for `jsonpaths`, whose keys must match exactly.
    folded_slots: HashMap<String, usize>,
    columns: Vec<Column>,
}

struct Column {
    source: Source,
    as_json: bool,
    values: StringViewBuilder,
}

enum Source {
    Member {
        slot: usize,
        onwards: Option<JsonPath>,
    },
    Row(JsonPath),
    /// A field beyond the last of `jsonpaths`.
    Nothing,
    Presence,
}

impl Picker {
    pub fn new(options: &JsonOptions, wanted: &[WantedField]) -> Self {
        let mut slots = HashMap::default();
        let mut member = |key: &str, onwards| {
            let unused = slots.len();
            Source::Member { slot: *slots.entry(key.to_owned()).or_insert(unused), onwards }
        };
        let mut column = |field: &WantedField| {
            let source = match options.paths.get(field.position) {
                None if field.name == PRESENCE_FIELD => Source::Presence,
                None if options.matches_by_name() => member(&field.name, None),
                None => Source::Nothing,
                Some(path) => match path.split_first_key() {
                    Some((key, onwards)) => member(key, Some(onwards)),
                    None => Source::Row(path.clone()),
                },
            };
            Column { source, as_json: field.as_json, values: StringViewBuilder::new() }
        };
        let columns = wanted.iter().map(&mut column).collect();
        let names = slots.iter().filter(|_| options.matches_by_name());
        Self { folded_slots: names.map(|(name, &slot)| (name.to_lowercase(), slot)).collect(), slots, columns }
    }

    /// Refuses an object that has keys but none of the fields, since it is likely a wrapper around the rows.
    pub fn append(&mut self, row: &RawValue) -> Result<(), Fault> {
        let mut members = vec![None; self.slots.len()];
        let mut has_other_keys = false;
        for_each_member(row.get(), |key, value| match self.slots.get(key) {
            Some(&slot) => members[slot] = Some(value),
            None => has_other_keys = true,
        });
        if has_other_keys && !self.folded_slots.is_empty() && members.iter().any(Option::is_none) {
            for_each_member(row.get(), |key, value| {
                if let Some(&slot) = self.folded_slots.get(&key.to_lowercase()) {
                    members[slot].get_or_insert(value);
                }
            });
            if members.iter().all(Option::is_none) {
                return Err(Fault::Other("No key of the object names a field; check json_root and jsonpaths".into()));
            }
        }
        let is_present =
            |column: &Column| matches!(column.source, Source::Member { slot, .. } if members[slot].is_some());
        let wants_presence = self.columns.last().is_some_and(|column| matches!(column.source, Source::Presence));
        let presence: String = self
            .columns
            .iter()
            .take_while(|_| wants_presence)
            .map(|column| if is_present(column) { '1' } else { '0' })
            .collect();
        for column in &mut self.columns {
            let value = match &column.source {
                Source::Member { slot, onwards: None } => members[*slot],
                Source::Member { slot, onwards: Some(path) } => members[*slot].and_then(|member| path.find(member)),
                Source::Row(path) => path.find(row),
                Source::Nothing => None,
                Source::Presence => {
                    column.values.append_value(&presence);
                    continue;
                }
            };
            let text = match value {
                Some(value) if column.as_json && value.get() != "null" => Some(Cow::Borrowed(value.get())),
                other => other.and_then(unquoted),
            };
            column.values.append_option(text);
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Vec<ArrayRef> {
        self.columns.iter_mut().map(|column| Arc::new(column.values.finish()) as ArrayRef).collect()
    }
}

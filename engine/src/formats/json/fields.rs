//! Picks the wanted values out of a row, in one pass over its keys.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use arrow::buffer::Buffer;
use bytes::Bytes;
use foldhash::HashMap;
use serde_json::value::RawValue;

use super::JsonOptions;
use super::frame::is_too_deep;
use super::quick::{Member, Scanner, Shape, Slot};
use crate::formats::text::column::{NULL_VIEW, TextColumn, text_view};
use crate::formats::{Fault, PRESENCE_FIELD, WantedField};
use crate::json_path::{JsonPath, for_each_member, unquoted};
use crate::limits::ROW_BYTES;

pub(super) struct Picker {
    /// The top-level keys that some column starts from, each with its slot.
    slots: HashMap<String, usize>,
    /// The same in lower case. Empty for `jsonpaths`, whose keys must match exactly.
    folded_slots: HashMap<String, usize>,
    columns: Vec<Column>,
    /// With room for a row's members. None unless every column is one member as it stands.
    quick: Option<(Scanner, Vec<Member>)>,
}

struct Column {
    source: Source,
    as_json: bool,
    values: TextColumn,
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
                    Some((key, onwards)) => member(key, Some(onwards).filter(|path| !path.is_root())),
                    None => Source::Row(path.clone()),
                },
            };
            Column { source, as_json: field.as_json, values: TextColumn::default() }
        };
        let columns: Vec<_> = wanted.iter().map(&mut column).collect();
        let names = slots.iter().filter(|_| options.matches_by_name());
        let folded_slots = names.map(|(name, &slot)| (name.to_lowercase(), slot)).collect();
        let is_plain =
            |column: &Column| matches!(column.source, Source::Member { onwards: None, .. } | Source::Nothing);
        let quick = columns.iter().all(is_plain).then(|| (Scanner::default(), vec![Member::default(); slots.len()]));
        Self { folded_slots, slots, columns, quick }
    }

    /// Appends the object at `start` and returns its end, unless it is one for [`append`](Self::append).
    pub fn append_quickly(&mut self, text: &[u8], start: usize) -> Option<usize> {
        let (scanner, members) = self.quick.as_mut()?;
        let slot_of = |key: &str| {
            let folded = || self.folded_slots.get(&key.to_lowercase()).copied().map(Slot::Folded);
            self.slots.get(key).copied().map(Slot::Exact).or_else(folded).unwrap_or(Slot::Unwanted)
        };
        members.iter_mut().for_each(|member| member.shape = Shape::Missing);
        let end = scanner
            .scan(text, start, slot_of, members)
            .filter(|&end| end - start <= ROW_BYTES.value && !is_too_deep(&text[start..end]))?;
        members.iter().find(|member| member.shape != Shape::Missing)?;
        for Column { source, as_json, values } in &mut self.columns {
            let Member { shape, span } =
                if let Source::Member { slot, .. } = source { members[*slot].clone() } else { Member::default() };
            let quotes = usize::from(shape == Shape::Quoted && !*as_json);
            match shape {
                Shape::Missing | Shape::Null => values.views.push(NULL_VIEW),
                Shape::Escaped if !*as_json => {
                    values.push_copy(serde_json::from_slice(&text[span]).ok().and_then(unquoted).as_deref());
                }
                _ => values.views.push(text_view(text, span.start + quotes..span.end - quotes)),
            }
        }
        Some(end)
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
                    column.values.push_copy(Some(&presence));
                    continue;
                }
            };
            let text = match value {
                Some(value) if column.as_json && value.get() != "null" => Some(Cow::Borrowed(value.get())),
                other => other.and_then(unquoted),
            };
            column.values.push_copy(text.as_deref());
        }
        Ok(())
    }

    /// # Safety
    /// `text` must be what [`append_quickly`](Self::append_quickly) was given since the last call.
    pub unsafe fn finish(&mut self, text: &Bytes) -> Vec<ArrayRef> {
        let finish = |column: &mut Column| {
            let next = TextColumn::with_capacity(column.values.views.len());
            // SAFETY: a value is a copy of a `str`, or lies between ASCII bytes of a row that the scanner found to be UTF-8.
            unsafe { std::mem::replace(&mut column.values, next).finish(Buffer::from(text.clone())) }
        };
        self.columns.iter_mut().map(finish).collect()
    }
}

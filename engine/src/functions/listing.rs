//! The rows of `SHOW [FULL] BUILTIN FUNCTIONS`, from which the reference in the docs is generated.

use super::entry::Manual;
use super::registry::TOPICS;
use crate::error::Result;
use crate::sql::NamedTable;
use crate::system::in_memory;
use crate::system::listing::Cell::Text;
use crate::system::listing::{Columns, text};

struct Listed {
    name: &'static str,
    topic: &'static str,
    manual: &'static Manual,
}

const COLUMNS: Columns<Listed> = &[
    ("Function Name", Text(|listed| text(listed.name))),
    ("Topic", Text(|listed| text(listed.topic))),
    ("Arguments", Text(|listed| text(listed.manual.arguments))),
    ("Description", Text(|listed| text(listed.manual.meaning))),
    ("Example", Text(|listed| text(listed.manual.example))),
];

/// A row for each name of each function: in full and topic by topic, or else the names alone and sorted.
pub(crate) fn listing(full: bool) -> Result<NamedTable> {
    let mut listed = listed();
    if full {
        return in_memory(COLUMNS, &listed);
    }
    listed.sort_by_key(|listed| listed.name);
    in_memory(&COLUMNS[..1], &listed)
}

fn listed() -> Vec<Listed> {
    let mut listed = Vec::new();
    for topic in TOPICS.iter() {
        for entry in &topic.entries {
            let Some(manual) = &entry.manual else { continue };
            listed.extend(entry.names.iter().map(|name| Listed { name, topic: topic.title, manual }));
        }
    }
    listed
}

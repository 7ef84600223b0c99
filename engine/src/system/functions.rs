//! `SHOW [FULL] BUILTIN FUNCTIONS`, from which the reference in the docs is generated.

use crate::error::Result;
use crate::functions::{Listed, listed};
use crate::listing::Cell::Text;
use crate::listing::{Columns, in_memory, text};
use crate::sql::NamedTable;

const COLUMNS: Columns<Listed> = &[
    ("Function Name", Text(|listed| text(listed.name))),
    ("Topic", Text(|listed| text(listed.topic))),
    ("Arguments", Text(|listed| text(listed.manual.arguments))),
    ("Description", Text(|listed| text(listed.manual.meaning))),
    ("Example", Text(|listed| text(listed.manual.example))),
];

/// A row for each name of each function: in full and topic by topic, or else the names alone and sorted.
pub(super) fn list(full: bool) -> Result<NamedTable> {
    let mut listed = listed();
    if full {
        return in_memory(COLUMNS, &listed);
    }
    listed.sort_by_key(|listed| listed.name);
    in_memory(&COLUMNS[..1], &listed)
}

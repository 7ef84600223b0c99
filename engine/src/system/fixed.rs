//! The listings that are the same on every server, and for every user.

use sqlparser::keywords::{
    ALL_KEYWORDS, ALL_KEYWORDS_INDEX, Keyword, RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_IDENTIFIER,
    RESERVED_FOR_TABLE_ALIAS,
};

use super::absent;
use super::information_schema::{Gathered, SystemTable};
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, excerpt, in_memory, text};
use crate::sql::ast::FixedListing;
use crate::sql::{DEFAULT_CATALOG, NamedTable};

pub(super) const ENGINE: &str = "OLAP";
pub(super) const CHARACTER_SET: &str = "utf8mb4";
pub(super) const COLLATION: &str = "utf8mb4_bin";

pub(super) fn list(listing: FixedListing) -> Result<NamedTable> {
    match listing {
        FixedListing::Catalogs => in_memory(CATALOGS, &[()]),
        FixedListing::CharacterSets => excerpt(CHARACTER_SET_COLUMNS, &ENCODINGS, SHOW_CHARSET),
        FixedListing::Collations => excerpt(COLLATION_COLUMNS, &ENCODINGS, SHOW_COLLATION),
        FixedListing::Engines => excerpt(ENGINE_COLUMNS, &[()], SHOW_ENGINES),
        FixedListing::Events => absent::SHOW_EVENTS.table(),
        FixedListing::Routines => absent::SHOW_ROUTINES.table(),
        FixedListing::MaterializedViews => absent::SHOW_MATERIALIZED_VIEWS.table(),
        FixedListing::Plugins => absent::SHOW_PLUGINS.table(),
        FixedListing::Triggers => absent::SHOW_TRIGGERS.table(),
    }
}

pub(super) const CHARACTER_SETS: &dyn SystemTable = &Gathered(CHARACTER_SET_COLUMNS, |_| Ok(ENCODINGS.into()));
pub(super) const COLLATIONS: &dyn SystemTable = &Gathered(COLLATION_COLUMNS, |_| Ok(ENCODINGS.into()));
pub(super) const ENGINES: &dyn SystemTable = &Gathered(ENGINE_COLUMNS, |_| Ok(vec![()]));
pub(super) const KEYWORDS: &dyn SystemTable = &Gathered(KEYWORD_COLUMNS, |_| Ok(keywords()));

const CATALOGS: Columns<()> = &[
    ("Catalog", Text(|_| text(DEFAULT_CATALOG))),
    ("Type", Text(|_| text("Internal"))),
    ("Comment", Text(|_| text("The databases of this server"))),
];

/// A character set with its one collation.
struct Encoding {
    name: &'static str,
    description: &'static str,
    max_bytes: i64,
    collation: &'static str,
    /// MySQL's number for the collation.
    id: i64,
}

const ENCODINGS: [Encoding; 2] = [
    Encoding { name: "binary", description: "Binary pseudo charset", max_bytes: 1, collation: "binary", id: 63 },
    Encoding { name: CHARACTER_SET, description: "UTF-8 Unicode", max_bytes: 4, collation: COLLATION, id: 46 },
];

const CHARACTER_SET_COLUMNS: Columns<Encoding> = &[
    ("CHARACTER_SET_NAME", Text(|encoding| text(encoding.name))),
    ("DEFAULT_COLLATE_NAME", Text(|encoding| text(encoding.collation))),
    ("DESCRIPTION", Text(|encoding| text(encoding.description))),
    ("MAXLEN", Number(|encoding| Some(encoding.max_bytes))),
];

const SHOW_CHARSET: &[(&str, &str)] = &[
    ("Charset", "CHARACTER_SET_NAME"),
    ("Description", "DESCRIPTION"),
    ("Default collation", "DEFAULT_COLLATE_NAME"),
    ("Maxlen", "MAXLEN"),
];

const COLLATION_COLUMNS: Columns<Encoding> = &[
    ("COLLATION_NAME", Text(|encoding| text(encoding.collation))),
    ("CHARACTER_SET_NAME", Text(|encoding| text(encoding.name))),
    ("ID", Number(|encoding| Some(encoding.id))),
    ("IS_DEFAULT", Text(|_| text("Yes"))),
    ("IS_COMPILED", Text(|_| text("Yes"))),
    ("SORTLEN", Number(|_| Some(1))),
    ("PAD_ATTRIBUTE", Text(|_| text("NO PAD"))),
];

const SHOW_COLLATION: &[(&str, &str)] = &[
    ("Collation", "COLLATION_NAME"),
    ("Charset", "CHARACTER_SET_NAME"),
    ("Id", "ID"),
    ("Default", "IS_DEFAULT"),
    ("Compiled", "IS_COMPILED"),
    ("Sortlen", "SORTLEN"),
    ("Pad_attribute", "PAD_ATTRIBUTE"),
];

const ENGINE_COLUMNS: Columns<()> = &[
    ("ENGINE", Text(|_| text(ENGINE))),
    ("SUPPORT", Text(|_| text("DEFAULT"))),
    ("COMMENT", Text(|_| text("Columnar tables; each statement commits by itself"))),
    ("TRANSACTIONS", Text(|_| text("NO"))),
    ("XA", Text(|_| text("NO"))),
    ("SAVEPOINTS", Text(|_| text("NO"))),
];

const SHOW_ENGINES: &[(&str, &str)] = &[
    ("Engine", "ENGINE"),
    ("Support", "SUPPORT"),
    ("Comment", "COMMENT"),
    ("Transactions", "TRANSACTIONS"),
    ("XA", "XA"),
    ("Savepoints", "SAVEPOINTS"),
];

const KEYWORD_COLUMNS: Columns<(&str, bool)> =
    &[("WORD", Text(|(word, _)| text(word))), ("RESERVED", Number(|(_, is_reserved)| Some(i64::from(*is_reserved))))];

/// The parser's own. A word is reserved if there is a place where it needs backticks to be a name.
fn keywords() -> Vec<(&'static str, bool)> {
    let reserved = [RESERVED_FOR_COLUMN_ALIAS, RESERVED_FOR_TABLE_ALIAS, RESERVED_FOR_IDENTIFIER].concat();
    let is_reserved = |keyword: &Keyword| reserved.contains(keyword);
    ALL_KEYWORDS.iter().copied().zip(ALL_KEYWORDS_INDEX.iter().map(is_reserved)).collect()
}

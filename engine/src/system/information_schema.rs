//! The tables of `information_schema`. Their names, and those of their columns, ignore letter case.

use super::{absent, columns, definitions, fixed, grants, keys, loads, sessions};
use crate::error::Result;
use crate::listing::{self, Columns, Heading, in_memory};
use crate::session::Scope;
use crate::sql::{INFORMATION_SCHEMA, NamedTable};

/// What MySQL calls its only catalog.
pub(super) const CATALOG: &str = "def";

/// In the order of their names.
pub(super) const SYSTEM_TABLES: &[(&str, &dyn SystemTable)] = &[
    ("character_sets", fixed::CHARACTER_SETS),
    ("check_constraints", &absent::CHECK_CONSTRAINTS),
    ("collations", fixed::COLLATIONS),
    ("column_privileges", &absent::COLUMN_PRIVILEGES),
    ("columns", columns::COLUMNS),
    ("engines", fixed::ENGINES),
    ("events", &absent::EVENTS),
    ("global_variables", sessions::GLOBAL_VARIABLES),
    ("key_column_usage", keys::KEY_COLUMN_USAGE),
    ("keywords", fixed::KEYWORDS),
    ("load_error_counts", loads::LOAD_ERROR_COUNTS),
    ("load_errors", loads::LOAD_ERRORS),
    ("load_tracking_logs", loads::LOAD_TRACKING_LOGS),
    ("loads", loads::LOADS),
    ("materialized_views", &absent::MATERIALIZED_VIEWS),
    ("parameters", &absent::PARAMETERS),
    ("partitions", &absent::PARTITIONS),
    ("processlist", sessions::PROCESSLIST),
    ("referential_constraints", &absent::REFERENTIAL_CONSTRAINTS),
    ("routines", &absent::ROUTINES),
    ("schema_privileges", grants::SCHEMA_PRIVILEGES),
    ("schemata", definitions::SCHEMATA),
    ("session_variables", sessions::SESSION_VARIABLES),
    ("statistics", keys::STATISTICS),
    ("table_constraints", keys::TABLE_CONSTRAINTS),
    ("table_privileges", grants::TABLE_PRIVILEGES),
    ("tables", definitions::TABLES),
    ("tables_config", definitions::TABLES_CONFIG),
    ("triggers", &absent::TRIGGERS),
    ("user_privileges", grants::USER_PRIVILEGES),
    ("views", definitions::VIEWS),
];

pub(super) trait SystemTable {
    fn headings(&self) -> Vec<Heading>;

    /// With the rows that the session's user may see.
    fn open(&self, scope: &Scope) -> Result<NamedTable>;
}

/// A table whose records are gathered when a query is planned.
pub(super) struct Gathered<T: 'static>(pub Columns<T>, pub fn(&Scope) -> Result<Vec<T>>);

impl<T> SystemTable for Gathered<T> {
    fn headings(&self) -> Vec<Heading> {
        listing::headings(self.0)
    }

    fn open(&self, scope: &Scope) -> Result<NamedTable> {
        in_memory(self.0, &(self.1)(scope)?)
    }
}

pub(crate) fn information_table(name: &str, scope: &Scope) -> Result<NamedTable> {
    system_table(name)?.open(scope)
}

pub(super) fn system_table(name: &str) -> Result<&'static dyn SystemTable> {
    match SYSTEM_TABLES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        Some(&(_, table)) => Ok(table),
        None => Err(wharf_catalog::Error::UnknownTable(format!("{INFORMATION_SCHEMA}.{name}")).into()),
    }
}

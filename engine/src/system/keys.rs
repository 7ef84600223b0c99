//! Keys as MySQL's indexes and constraints. A DUPLICATE KEY constrains nothing, so it is neither.

use std::sync::Arc;

use wharf_catalog::{Column, KeyModel, Table};

use super::information_schema::{CATALOG, Gathered, SystemTable};
use super::relations::{Relation, visible_tables};
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, excerpt, text};
use crate::session::Scope;
use crate::sql::NamedTable;

pub(super) const STATISTICS: &dyn SystemTable = &Gathered(INDEXES, all_parts);
pub(super) const KEY_COLUMN_USAGE: &dyn SystemTable = &Gathered(USAGE, all_parts);
pub(super) const TABLE_CONSTRAINTS: &dyn SystemTable = &Gathered(CONSTRAINTS, first_parts);

/// One column of a key.
struct Part {
    table: Arc<Table>,
    column: Column,
    /// From 1.
    position: i64,
}

impl Part {
    fn database(&self) -> Option<String> {
        text(&self.table.database)
    }

    /// Drivers know a primary key by the name PRIMARY.
    fn key_name(&self) -> Option<String> {
        text(self.table.schema.model)
    }

    fn constraint_type(&self) -> Option<String> {
        text(if self.table.schema.model == KeyModel::Primary { "PRIMARY KEY" } else { "UNIQUE" })
    }
}

const INDEXES: Columns<Part> = &[
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(Part::database)),
    ("TABLE_NAME", Text(|part| text(&part.table.name))),
    ("NON_UNIQUE", Number(|_| Some(0))),
    ("INDEX_SCHEMA", Text(Part::database)),
    ("INDEX_NAME", Text(Part::key_name)),
    ("SEQ_IN_INDEX", Number(|part| Some(part.position))),
    ("COLUMN_NAME", Text(|part| text(&part.column.name))),
    ("COLLATION", Text(|_| text("A"))),
    ("CARDINALITY", Number(|_| None)),
    ("SUB_PART", Number(|_| None)),
    ("PACKED", Text(|_| None)),
    ("NULLABLE", Text(|part| text(if part.column.nullable { "YES" } else { "" }))),
    ("INDEX_TYPE", Text(|_| text("SORTED"))),
    ("COMMENT", Text(|_| text(""))),
    ("INDEX_COMMENT", Text(|_| text(""))),
    ("IS_VISIBLE", Text(|_| text("YES"))),
    ("EXPRESSION", Text(|_| None)),
];

const SHOW_INDEX: &[(&str, &str)] = &[
    ("Table", "TABLE_NAME"),
    ("Non_unique", "NON_UNIQUE"),
    ("Key_name", "INDEX_NAME"),
    ("Seq_in_index", "SEQ_IN_INDEX"),
    ("Column_name", "COLUMN_NAME"),
    ("Collation", "COLLATION"),
    ("Cardinality", "CARDINALITY"),
    ("Sub_part", "SUB_PART"),
    ("Packed", "PACKED"),
    ("Null", "NULLABLE"),
    ("Index_type", "INDEX_TYPE"),
    ("Comment", "COMMENT"),
    ("Index_comment", "INDEX_COMMENT"),
    ("Visible", "IS_VISIBLE"),
    ("Expression", "EXPRESSION"),
];

const USAGE: Columns<Part> = &[
    ("CONSTRAINT_CATALOG", Text(|_| text(CATALOG))),
    ("CONSTRAINT_SCHEMA", Text(Part::database)),
    ("CONSTRAINT_NAME", Text(Part::key_name)),
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(Part::database)),
    ("TABLE_NAME", Text(|part| text(&part.table.name))),
    ("COLUMN_NAME", Text(|part| text(&part.column.name))),
    ("ORDINAL_POSITION", Number(|part| Some(part.position))),
    ("POSITION_IN_UNIQUE_CONSTRAINT", Number(|_| None)),
    ("REFERENCED_TABLE_SCHEMA", Text(|_| None)),
    ("REFERENCED_TABLE_NAME", Text(|_| None)),
    ("REFERENCED_COLUMN_NAME", Text(|_| None)),
];

const CONSTRAINTS: Columns<Part> = &[
    ("CONSTRAINT_CATALOG", Text(|_| text(CATALOG))),
    ("CONSTRAINT_SCHEMA", Text(Part::database)),
    ("CONSTRAINT_NAME", Text(Part::key_name)),
    ("TABLE_SCHEMA", Text(Part::database)),
    ("TABLE_NAME", Text(|part| text(&part.table.name))),
    ("CONSTRAINT_TYPE", Text(Part::constraint_type)),
    ("ENFORCED", Text(|_| text("YES"))),
];

pub(super) fn show_index(relation: &Relation) -> Result<NamedTable> {
    excerpt(INDEXES, &relation.table().map(parts).unwrap_or_default(), SHOW_INDEX)
}

fn all_parts(scope: &Scope) -> Result<Vec<Part>> {
    Ok(visible_tables(scope).iter().flat_map(parts).collect())
}

fn first_parts(scope: &Scope) -> Result<Vec<Part>> {
    Ok(all_parts(scope)?.into_iter().filter(|part| part.position == 1).collect())
}

fn parts(table: &Arc<Table>) -> Vec<Part> {
    if table.schema.model == KeyModel::Duplicate {
        return Vec::new();
    }
    let part = |(position, column): (i64, &Column)| Part { table: table.clone(), column: column.clone(), position };
    (1..).zip(table.schema.columns_with(&table.schema.key)).map(part).collect()
}

//! DESCRIBE, SHOW COLUMNS and `information_schema.columns`.

use std::rc::Rc;

use wharf_catalog::{Column, ColumnType, KeyModel, Privilege};

use super::create_table::{declared_type, default_text};
use super::fixed::{CHARACTER_SET, COLLATION};
use super::information_schema::{CATALOG, Gathered, SystemTable};
use super::relations::{Kind, Relation, visible_relations};
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text, yes_or_no};
use crate::privileges::privilege_name;
use crate::session::Scope;
use crate::sql::{NamedTable, quote_name};
use crate::table::hidden;

pub(super) const COLUMNS: &dyn SystemTable = &Gathered(DEFINITIONS, all_columns);

struct Placed {
    relation: Rc<Relation>,
    /// From 1.
    position: i64,
    column: Column,
    privileges: String,
}

impl Placed {
    /// The table's model, if the column is in its key.
    fn key(&self) -> Option<KeyModel> {
        let schema = &self.relation.table()?.schema;
        schema.key.contains(&self.column.id).then_some(schema.model)
    }

    fn key_name(&self) -> Option<String> {
        text(self.key().map_or("", |model| match model {
            KeyModel::Duplicate => "DUP",
            KeyModel::Aggregate => "AGG",
            KeyModel::Unique => "UNI",
            KeyModel::Primary => "PRI",
        }))
    }

    fn if_text(&self, value: &str) -> Option<String> {
        self.column.column_type.is_text().then(|| value.to_owned())
    }

    fn comment(&self) -> Option<String> {
        text(self.column.comment.as_deref().unwrap_or_default())
    }

    fn max_bytes(&self) -> Option<i64> {
        self.column.column_type.max_bytes().map(i64::from)
    }

    /// The digits in all, and those after the point.
    fn digits(&self) -> Option<(i64, Option<i64>)> {
        Some(match self.column.column_type {
            ColumnType::Boolean => (1, Some(0)),
            ColumnType::TinyInt => (3, Some(0)),
            ColumnType::SmallInt => (5, Some(0)),
            ColumnType::Int => (10, Some(0)),
            ColumnType::BigInt => (19, Some(0)),
            ColumnType::LargeInt => (39, Some(0)),
            ColumnType::Float => (7, None),
            ColumnType::Double => (15, None),
            ColumnType::Decimal { precision, scale } => (precision.into(), Some(scale.into())),
            _ => return None,
        })
    }

    fn fraction_digits(&self) -> Option<i64> {
        let ColumnType::DateTime { fraction_digits } = self.column.column_type else { return None };
        Some(fraction_digits.unwrap_or(6).into())
    }

    /// Drivers know only MySQL's names, and StarRocks' connector reads `bigint unsigned` as LARGEINT.
    fn driver_type(&self) -> String {
        match &self.column.column_type {
            ColumnType::Boolean => "tinyint(1)".to_owned(),
            ColumnType::LargeInt => "bigint unsigned".to_owned(),
            ColumnType::String => format!("varchar({})", ColumnType::MAX_BYTES),
            other => with_bare_fields(other),
        }
    }

    fn extra(&self) -> Option<String> {
        text(match self.column.aggregate {
            Some(aggregate) => aggregate.name(),
            None if self.column.id.is_reserved() => "REPLACE",
            None if self.column.generated.is_some() => "STORED GENERATED",
            None if self.column.is_auto_increment() => "auto_increment",
            None => "",
        })
    }

    fn described_extra(&self) -> Option<String> {
        let generated = self.column.generated.as_ref().filter(|_| !self.column.id.is_reserved());
        generated.map(|generated| format!("AS {}", generated.expression)).or_else(|| self.extra())
    }
}

/// The `starrocks` dialect of SQLAlchemy cannot read a field's name in backticks.
fn with_bare_fields(column_type: &ColumnType) -> String {
    let field = |(name, field_type): &(String, ColumnType)| {
        let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
            && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
        format!("{} {}", if is_word { name.clone() } else { quote_name(name) }, with_bare_fields(field_type))
    };
    match column_type {
        ColumnType::Array(element) => format!("array<{}>", with_bare_fields(element)),
        ColumnType::Map(key, value) => format!("map<{key},{}>", with_bare_fields(value)),
        ColumnType::Struct(fields) => format!("struct<{}>", fields.iter().map(field).collect::<Vec<_>>().join(", ")),
        scalar => scalar.to_string(),
    }
}

const DEFINITIONS: Columns<Placed> = &[
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(|placed| text(&placed.relation.database))),
    ("TABLE_NAME", Text(|placed| text(&placed.relation.name))),
    ("COLUMN_NAME", Text(|placed| text(&placed.column.name))),
    ("ORDINAL_POSITION", Number(|placed| Some(placed.position))),
    ("COLUMN_DEFAULT", Text(|placed| default_text(&placed.column))),
    ("IS_NULLABLE", Text(|placed| yes_or_no(placed.column.nullable))),
    ("DATA_TYPE", Text(|placed| placed.driver_type().split(['(', '<']).next().and_then(text))),
    ("CHARACTER_MAXIMUM_LENGTH", Number(Placed::max_bytes)),
    ("CHARACTER_OCTET_LENGTH", Number(Placed::max_bytes)),
    ("NUMERIC_PRECISION", Number(|placed| Some(placed.digits()?.0))),
    ("NUMERIC_SCALE", Number(|placed| placed.digits()?.1)),
    ("DATETIME_PRECISION", Number(Placed::fraction_digits)),
    ("CHARACTER_SET_NAME", Text(|placed| placed.if_text(CHARACTER_SET))),
    ("COLLATION_NAME", Text(|placed| placed.if_text(COLLATION))),
    ("COLUMN_TYPE", Text(|placed| Some(placed.driver_type()))),
    ("COLUMN_KEY", Text(Placed::key_name)),
    ("EXTRA", Text(Placed::extra)),
    ("PRIVILEGES", Text(|placed| text(&placed.privileges))),
    ("COLUMN_COMMENT", Text(Placed::comment)),
    ("COLUMN_SIZE", Number(|placed| placed.max_bytes().or(placed.digits().map(|digits| digits.0)))),
    ("DECIMAL_DIGITS", Number(|placed| placed.fraction_digits().or(placed.digits().and_then(|digits| digits.1)))),
    ("GENERATION_EXPRESSION", Text(|placed| text(placed.column.generated.as_ref().map_or("", |it| &it.expression)))),
    ("SRS_ID", Number(|_| None)),
];

const DESCRIBED: Columns<Placed> = &[
    ("Field", Text(|placed| text(&placed.column.name))),
    ("Type", Text(|placed| Some(declared_type(&placed.column.column_type)))),
    ("Null", Text(|placed| yes_or_no(placed.column.nullable))),
    ("Key", Text(|placed| text(placed.key().is_some()))),
    ("Default", Text(|placed| default_text(&placed.column))),
    ("Extra", Text(Placed::described_extra)),
];

const FULLY_DESCRIBED: Columns<Placed> = &[
    ("Field", Text(|placed| text(&placed.column.name))),
    ("Type", Text(|placed| Some(declared_type(&placed.column.column_type)))),
    ("Collation", Text(|placed| placed.if_text(COLLATION))),
    ("Null", Text(|placed| yes_or_no(placed.column.nullable))),
    ("Key", Text(|placed| yes_or_no(placed.key().is_some()))),
    ("Default", Text(|placed| default_text(&placed.column))),
    ("Extra", Text(Placed::described_extra)),
    ("Privileges", Text(|placed| text(&placed.privileges))),
    ("Comment", Text(Placed::comment)),
];

pub(super) fn describe(relation: Relation, full: bool, scope: &Scope) -> Result<NamedTable> {
    let mut columns = relation.columns();
    if let Some(table) = relation.table().filter(|_| scope.variables.is_on("show_hidden_columns")) {
        columns.extend(hidden::shown(&table.schema).cloned());
    }
    in_memory(if full { FULLY_DESCRIBED } else { DESCRIBED }, &place(columns, relation, scope))
}

fn all_columns(scope: &Scope) -> Result<Vec<Placed>> {
    Ok(visible_relations(scope).into_iter().flat_map(|relation| place(relation.columns(), relation, scope)).collect())
}

fn place(columns: Vec<Column>, relation: Relation, scope: &Scope) -> Vec<Placed> {
    let is_held = |privilege: &Privilege| match relation.kind {
        Kind::Table(_) => scope.rights.allows(*privilege, relation.object()),
        Kind::View(_) => *privilege == Privilege::Select && scope.rights.allows(*privilege, relation.object()),
        Kind::System(_) => *privilege == Privilege::Select,
    };
    let held = [Privilege::Select, Privilege::Insert, Privilege::Update].into_iter().filter(is_held);
    let privileges = held.map(privilege_name).collect::<Vec<_>>().join(",").to_lowercase();
    let relation = Rc::new(relation);
    let placed = |(position, column): (i64, Column)| Placed {
        relation: relation.clone(),
        position,
        column,
        privileges: privileges.clone(),
    };
    (1..).zip(columns).map(placed).collect()
}

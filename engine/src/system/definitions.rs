//! The tables of `information_schema` that describe databases, tables and columns.

use std::sync::Arc;

use chrono::NaiveDateTime;
use wharf_catalog::{Column, ColumnId, ColumnType, DataFile, KeyModel, Table};

use super::INFORMATION_SCHEMA;
use super::create_table::default_text;
use super::information_schema::TABLE_NAMES;
use super::listing::Cell::{Number, Text, Time};
use super::listing::{Columns, text, wall_clock};
use super::show::in_memory;
use crate::engine::Core;
use crate::error::Result;
use crate::sql::{NamedTable, quote_name};
use crate::zone::Zone;

const CATALOG: &str = "def";
const CHARACTER_SET: &str = "utf8mb4";
const COLLATION: &str = "utf8mb4_bin";

const SCHEMATA: Columns<String> = &[
    ("CATALOG_NAME", Text(|_| text(CATALOG))),
    ("SCHEMA_NAME", Text(|name| text(name))),
    ("DEFAULT_CHARACTER_SET_NAME", Text(|_| text(CHARACTER_SET))),
    ("DEFAULT_COLLATION_NAME", Text(|_| text(COLLATION))),
    ("SQL_PATH", Text(|_| None)),
];

struct Listed {
    name: String,
    /// None for a table of `information_schema`.
    stored: Option<Arc<Table>>,
    zone: Zone,
}

impl Listed {
    fn total(&self, measure: fn(&DataFile) -> u64) -> Option<i64> {
        Some(self.stored.as_ref()?.files.iter().map(|file| measure(file) as i64).sum())
    }

    fn updated(&self) -> Option<NaiveDateTime> {
        wall_clock(self.stored.as_ref()?.partitions.iter().map(|partition| partition.changed_at_ms).max()?, &self.zone)
    }
}

const TABLES: Columns<Listed> = &[
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(|table| text(table.stored.as_ref().map_or(INFORMATION_SCHEMA, |table| &table.database)))),
    ("TABLE_NAME", Text(|table| text(&table.name))),
    ("TABLE_TYPE", Text(|table| text(if table.stored.is_some() { "BASE TABLE" } else { "SYSTEM VIEW" }))),
    ("ENGINE", Text(|table| table.stored.as_ref().and(text("OLAP")))),
    ("TABLE_ROWS", Number(|table| table.total(DataFile::live_rows))),
    ("DATA_LENGTH", Number(|table| table.total(|file| file.contents.bytes))),
    ("CREATE_TIME", Time(|table| wall_clock(table.stored.as_ref()?.created_at_ms, &table.zone))),
    ("UPDATE_TIME", Time(Listed::updated)),
    ("TABLE_COLLATION", Text(|_| text(COLLATION))),
    (
        "TABLE_COMMENT",
        Text(|table| text(table.stored.as_ref().and_then(|table| table.schema.comment.as_deref()).unwrap_or_default())),
    ),
];

const TABLES_CONFIG: Columns<Arc<Table>> = &[
    ("TABLE_SCHEMA", Text(|table| text(&table.database))),
    ("TABLE_NAME", Text(|table| text(&table.name))),
    ("TABLE_ENGINE", Text(|_| text("OLAP"))),
    ("TABLE_MODEL", Text(|table| text(model_names(table).0))),
    ("PRIMARY_KEY", Text(|table| names(table, if table.schema.model.is_keyed() { &table.schema.key } else { &[] }))),
    ("PARTITION_KEY", Text(|table| names(table, table.schema.partitioning.columns()))),
    ("DISTRIBUTE_KEY", Text(|table| names(table, hash_columns(table)))),
    ("DISTRIBUTE_TYPE", Text(|table| text(if hash_columns(table).is_empty() { "RANDOM" } else { "HASH" }))),
    (
        "DISTRIBUTE_BUCKET",
        Number(|table| Some(table.schema.distribution.as_ref().and_then(|it| it.buckets).map_or(0, i64::from))),
    ),
    ("SORT_KEY", Text(|table| names(table, &table.schema.sort_key))),
    ("PROPERTIES", Text(|table| text(serde_json::Value::from_iter(table.schema.properties.clone())))),
    ("TABLE_ID", Number(|table| Some(table.id.0))),
];

fn hash_columns(table: &Table) -> &[ColumnId] {
    table.schema.distribution.as_ref().map_or(&[], |distribution| &distribution.hash_columns)
}

fn names(table: &Table, ids: &[ColumnId]) -> Option<String> {
    Some(table.schema.columns_with(ids).iter().map(|column| quote_name(&column.name)).collect::<Vec<_>>().join(", "))
}

/// Of the model, and of a column in its key.
fn model_names(table: &Table) -> (&'static str, &'static str) {
    match table.schema.model {
        KeyModel::Duplicate => ("DUP_KEYS", "DUP"),
        KeyModel::Aggregate => ("AGG_KEYS", "AGG"),
        KeyModel::Unique => ("UNIQUE_KEYS", "UNI"),
        KeyModel::Primary => ("PRIMARY_KEYS", "PRI"),
    }
}

struct Placed(Arc<Table>, usize);

impl Placed {
    fn column(&self) -> &Column {
        &self.0.schema.columns[self.1]
    }

    fn max_bytes(&self) -> Option<i64> {
        self.column().column_type.max_bytes().map(i64::from)
    }

    /// The digits in all, and those after the point.
    fn digits(&self) -> Option<(i64, Option<i64>)> {
        Some(match self.column().column_type {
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
        let ColumnType::DateTime { fraction_digits } = self.column().column_type else { return None };
        Some(fraction_digits.unwrap_or(6).into())
    }

    /// Drivers know only MySQL's names, and StarRocks' connector reads `bigint unsigned` as LARGEINT.
    fn type_text(&self) -> String {
        match &self.column().column_type {
            ColumnType::Boolean => "tinyint(1)".to_owned(),
            ColumnType::LargeInt => "bigint unsigned".to_owned(),
            ColumnType::String => format!("varchar({})", ColumnType::MAX_BYTES),
            other => other.to_string(),
        }
    }

    fn extra(&self) -> Option<String> {
        let generated = self.column().generated.as_ref().map(|_| "STORED GENERATED");
        text(generated.or(self.column().aggregate.map(|aggregate| aggregate.name())).unwrap_or_default())
    }
}

const COLUMNS: Columns<Placed> = &[
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(|placed| text(&placed.0.database))),
    ("TABLE_NAME", Text(|placed| text(&placed.0.name))),
    ("COLUMN_NAME", Text(|placed| text(&placed.column().name))),
    ("ORDINAL_POSITION", Number(|placed| Some(placed.1 as i64 + 1))),
    ("COLUMN_DEFAULT", Text(|placed| default_text(placed.column()))),
    ("IS_NULLABLE", Text(|placed| text(if placed.column().nullable { "YES" } else { "NO" }))),
    ("DATA_TYPE", Text(|placed| placed.type_text().split(['(', '<']).next().and_then(text))),
    ("CHARACTER_MAXIMUM_LENGTH", Number(Placed::max_bytes)),
    ("CHARACTER_OCTET_LENGTH", Number(Placed::max_bytes)),
    ("NUMERIC_PRECISION", Number(|placed| Some(placed.digits()?.0))),
    ("NUMERIC_SCALE", Number(|placed| placed.digits()?.1)),
    ("DATETIME_PRECISION", Number(Placed::fraction_digits)),
    ("CHARACTER_SET_NAME", Text(|placed| text(CHARACTER_SET).filter(|_| placed.column().column_type.is_text()))),
    ("COLLATION_NAME", Text(|placed| text(COLLATION).filter(|_| placed.column().column_type.is_text()))),
    ("COLUMN_TYPE", Text(|placed| Some(placed.type_text()))),
    (
        "COLUMN_KEY",
        Text(|placed| text(if placed.1 < placed.0.schema.key.len() { model_names(&placed.0).1 } else { "" })),
    ),
    ("EXTRA", Text(Placed::extra)),
    ("PRIVILEGES", Text(|_| text(""))),
    ("COLUMN_COMMENT", Text(|placed| text(placed.column().comment.as_deref().unwrap_or_default()))),
    ("COLUMN_SIZE", Number(|placed| placed.max_bytes().or(placed.digits().map(|digits| digits.0)))),
    ("DECIMAL_DIGITS", Number(|placed| placed.fraction_digits().or(placed.digits().and_then(|digits| digits.1)))),
    ("GENERATION_EXPRESSION", Text(|placed| text(placed.column().generated.as_ref().map_or("", |it| &it.expression)))),
];

/// `name` is in lower case.
pub(super) fn table(name: &str, core: &Core, zone: &Zone) -> Option<Result<NamedTable>> {
    let mut tables = core.catalog.snapshot();
    tables.sort_by(|a, b| (&a.database, &a.name).cmp(&(&b.database, &b.name)));
    Some(match name {
        "schemata" => in_memory(SCHEMATA, &[vec![INFORMATION_SCHEMA.to_owned()], core.catalog.databases()].concat()),
        "tables" => {
            let system = TABLE_NAMES.iter().map(|&name| (name.to_owned(), None));
            let all = system.chain(tables.into_iter().map(|table| (table.name.clone(), Some(table))));
            in_memory(
                TABLES,
                &all.map(|(name, stored)| Listed { name, stored, zone: zone.clone() }).collect::<Vec<_>>(),
            )
        }
        "tables_config" => in_memory(TABLES_CONFIG, &tables),
        "columns" => {
            let columns = |table: Arc<Table>| {
                (0..table.schema.visible_columns().len()).map(move |position| Placed(table.clone(), position))
            };
            in_memory(COLUMNS, &tables.into_iter().flat_map(columns).collect::<Vec<_>>())
        }
        _ => return None,
    })
}

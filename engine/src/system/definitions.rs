//! The listings of databases, tables and views.

use std::sync::Arc;

use chrono::NaiveDateTime;
use wharf_catalog::{ColumnId, DataFile, KeyModel, Principal, Table};

use super::fixed::{CHARACTER_SET, COLLATION, ENGINE};
use super::information_schema::{CATALOG, Gathered, SystemTable};
use super::relations::{Kind, Relation, visible_databases, visible_in, visible_relations, visible_tables};
use crate::error::Result;
use crate::listing::Cell::{Number, Text, Time};
use crate::listing::{Columns, excerpt, text, wall_clock};
use crate::session::Scope;
use crate::sql::{NamedTable, quote_name};
use crate::zone::Zone;

pub(super) const SCHEMATA: &dyn SystemTable = &Gathered(DATABASES, |scope| Ok(visible_databases(scope)));
pub(super) const TABLES: &dyn SystemTable = &Gathered(RELATIONS, |scope| listed(visible_relations(scope), scope));
pub(super) const TABLES_CONFIG: &dyn SystemTable = &Gathered(CONFIG, |scope| Ok(visible_tables(scope)));
pub(super) const VIEWS: &dyn SystemTable = &Gathered(VIEW_DEFINITIONS, views);

const DATABASES: Columns<String> = &[
    ("CATALOG_NAME", Text(|_| text(CATALOG))),
    ("SCHEMA_NAME", Text(|name| text(name))),
    ("DEFAULT_CHARACTER_SET_NAME", Text(|_| text(CHARACTER_SET))),
    ("DEFAULT_COLLATION_NAME", Text(|_| text(COLLATION))),
    ("SQL_PATH", Text(|_| None)),
    ("DEFAULT_ENCRYPTION", Text(|_| text("NO"))),
];

struct Listed {
    relation: Relation,
    zone: Zone,
}

impl Listed {
    fn total(&self, measure: fn(&DataFile) -> u64) -> Option<i64> {
        Some(self.relation.table()?.files.iter().map(|file| measure(file) as i64).sum())
    }

    fn rows(&self) -> Option<i64> {
        self.total(DataFile::live_rows)
    }

    fn bytes(&self) -> Option<i64> {
        self.total(|file| file.contents.bytes)
    }

    fn created(&self) -> Option<NaiveDateTime> {
        match &self.relation.kind {
            Kind::Table(table) => wall_clock(table.created_at_ms, &self.zone),
            Kind::View(view) => wall_clock(view.created_at_ms, &self.zone),
            Kind::System(_) => None,
        }
    }

    fn updated(&self) -> Option<NaiveDateTime> {
        wall_clock(self.relation.table()?.partitions.iter().map(|partition| partition.changed_at_ms).max()?, &self.zone)
    }
}

const RELATIONS: Columns<Listed> = &[
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(|listed| text(&listed.relation.database))),
    ("TABLE_NAME", Text(|listed| text(&listed.relation.name))),
    ("TABLE_TYPE", Text(|listed| text(listed.relation.type_name()))),
    ("ENGINE", Text(|listed| listed.relation.table().and(text(ENGINE)))),
    ("VERSION", Number(|_| None)),
    ("ROW_FORMAT", Text(|_| None)),
    ("TABLE_ROWS", Number(Listed::rows)),
    ("AVG_ROW_LENGTH", Number(|listed| Some(listed.bytes()?.checked_div(listed.rows()?).unwrap_or(0)))),
    ("DATA_LENGTH", Number(Listed::bytes)),
    ("MAX_DATA_LENGTH", Number(|_| None)),
    ("INDEX_LENGTH", Number(|listed| listed.relation.table().and(Some(0)))),
    ("DATA_FREE", Number(|_| None)),
    ("AUTO_INCREMENT", Number(|_| None)),
    ("CREATE_TIME", Time(Listed::created)),
    ("UPDATE_TIME", Time(Listed::updated)),
    ("CHECK_TIME", Time(|_| None)),
    ("TABLE_COLLATION", Text(|_| text(COLLATION))),
    ("CHECKSUM", Number(|_| None)),
    ("CREATE_OPTIONS", Text(|_| text(""))),
    ("TABLE_COMMENT", Text(|listed| text(listed.relation.comment().unwrap_or_default()))),
];

const TABLE_STATUS: &[(&str, &str)] = &[
    ("Name", "TABLE_NAME"),
    ("Engine", "ENGINE"),
    ("Version", "VERSION"),
    ("Row_format", "ROW_FORMAT"),
    ("Rows", "TABLE_ROWS"),
    ("Avg_row_length", "AVG_ROW_LENGTH"),
    ("Data_length", "DATA_LENGTH"),
    ("Max_data_length", "MAX_DATA_LENGTH"),
    ("Index_length", "INDEX_LENGTH"),
    ("Data_free", "DATA_FREE"),
    ("Auto_increment", "AUTO_INCREMENT"),
    ("Create_time", "CREATE_TIME"),
    ("Update_time", "UPDATE_TIME"),
    ("Check_time", "CHECK_TIME"),
    ("Collation", "TABLE_COLLATION"),
    ("Checksum", "CHECKSUM"),
    ("Create_options", "CREATE_OPTIONS"),
    ("Comment", "TABLE_COMMENT"),
];

const NAMES: Columns<Relation> =
    &[("Name", Text(|relation| text(&relation.name))), ("Table_type", Text(|relation| text(relation.type_name())))];

fn listed(relations: Vec<Relation>, scope: &Scope) -> Result<Vec<Listed>> {
    let zone = scope.zone()?;
    Ok(relations.into_iter().map(|relation| Listed { relation, zone: zone.clone() }).collect())
}

pub(super) fn show_tables(database: &str, full: bool, scope: &Scope) -> Result<NamedTable> {
    let heading = format!("Tables_in_{database}");
    let chosen = [(heading.as_str(), "Name"), ("Table_type", "Table_type")];
    excerpt(NAMES, &visible_in(database, scope), if full { &chosen[..] } else { &chosen[..1] })
}

pub(super) fn show_table_status(database: &str, scope: &Scope) -> Result<NamedTable> {
    excerpt(RELATIONS, &listed(visible_in(database, scope), scope)?, TABLE_STATUS)
}

const VIEW_DEFINITIONS: Columns<Relation> = &[
    ("TABLE_CATALOG", Text(|_| text(CATALOG))),
    ("TABLE_SCHEMA", Text(|relation| text(&relation.database))),
    ("TABLE_NAME", Text(|relation| text(&relation.name))),
    ("VIEW_DEFINITION", Text(|relation| text(&relation.view()?.query))),
    ("CHECK_OPTION", Text(|_| text("NONE"))),
    ("IS_UPDATABLE", Text(|_| text("NO"))),
    ("DEFINER", Text(definer)),
    ("SECURITY_TYPE", Text(|relation| text(if relation.view()?.runs_as_invoker { "INVOKER" } else { "DEFINER" }))),
    ("CHARACTER_SET_CLIENT", Text(|_| text(CHARACTER_SET))),
    ("COLLATION_CONNECTION", Text(|_| text(COLLATION))),
];

fn views(scope: &Scope) -> Result<Vec<Relation>> {
    Ok(visible_relations(scope).into_iter().filter(|relation| relation.view().is_some()).collect())
}

fn definer(relation: &Relation) -> Option<String> {
    match &relation.view()?.definer {
        Principal::User { name, host } => Some(format!("{name}@{host}")),
        Principal::Role(name) => text(name),
    }
}

const CONFIG: Columns<Arc<Table>> = &[
    ("TABLE_SCHEMA", Text(|table| text(&table.database))),
    ("TABLE_NAME", Text(|table| text(&table.name))),
    ("TABLE_ENGINE", Text(|_| text(ENGINE))),
    ("TABLE_MODEL", Text(|table| text(model_name(table.schema.model)))),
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

fn model_name(model: KeyModel) -> &'static str {
    match model {
        KeyModel::Duplicate => "DUP_KEYS",
        KeyModel::Aggregate => "AGG_KEYS",
        KeyModel::Unique => "UNIQUE_KEYS",
        KeyModel::Primary => "PRIMARY_KEYS",
    }
}

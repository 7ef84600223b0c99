//! SHOW CREATE TABLE and SHOW CREATE VIEW. Running the text makes an equal table or view.
//!
//! SQLAlchemy reads the text line by line, so it keeps MySQL's layout: one column to a line, two spaces,
//! backticks and single quotes. Of what follows the columns, only a partition may begin a new line.

use sqlparser::ast::Expr;
use wharf_catalog::{
    Bounds, Column, ColumnDefault, ColumnId, ColumnType, KeyModel, Partitioning, Scalar, Schema, StoredView, Table,
    ViewColumn,
};

use super::fixed::{CHARACTER_SET, COLLATION, ENGINE};
use super::relations::{Kind, Relation};
use crate::ddl::{BATCH_DELETE, CLUSTER_PROPERTY, bound_text};
use crate::error::{Error, ErrorKind, Result};
use crate::listing::Cell::Text;
use crate::listing::{Columns, in_memory, text};
use crate::periods::unit_name;
use crate::sql::{Cursor, NamedTable, quote_name, quote_text};

const CREATE_TABLE: Columns<(String, String)> =
    &[("Table", Text(|(name, _)| text(name))), ("Create Table", Text(|(_, ddl)| text(ddl)))];
const CREATE_VIEW: Columns<(String, String)> = &[
    ("View", Text(|(name, _)| text(name))),
    ("Create View", Text(|(_, ddl)| text(ddl))),
    ("character_set_client", Text(|_| text(CHARACTER_SET))),
    ("collation_connection", Text(|_| text(COLLATION))),
];

pub(super) fn show_table(relation: &Relation) -> Result<NamedTable> {
    match &relation.kind {
        Kind::Table(table) => in_memory(CREATE_TABLE, &[(relation.name.clone(), create_table(table))]),
        Kind::View(_) => show_view(relation),
        Kind::System(_) => Err(Error::invalid("No statement makes a table of information_schema; use DESCRIBE")),
    }
}

pub(super) fn show_view(relation: &Relation) -> Result<NamedTable> {
    let Relation { database, name, .. } = relation;
    let not_view = || Error::new(ErrorKind::WrongObject, format!("'{database}.{name}' is not VIEW"));
    in_memory(CREATE_VIEW, &[(name.clone(), create_view(name, relation.view().ok_or_else(not_view)?))])
}

fn create_view(name: &str, view: &StoredView) -> String {
    let column = |column: &ViewColumn| quote_name(&column.name) + &comment_sql(column.comment.as_deref());
    let columns = view.columns.iter().map(column).collect::<Vec<_>>().join(", ");
    let (comment, security) =
        (comment_sql(view.comment.as_deref()), if view.runs_as_invoker { " SECURITY INVOKER" } else { "" });
    format!("CREATE VIEW {} ({columns}){comment}{security} AS {}", quote_name(name), view.query)
}

fn create_table(table: &Table) -> String {
    let schema = &table.schema;
    let mut inner: Vec<_> = schema.visible_columns().iter().map(column_sql).collect();
    if schema.model == KeyModel::Primary {
        let key: Vec<_> = schema.columns_with(&schema.key).iter().map(|column| quote_name(&column.name)).collect();
        inner.push(format!("  PRIMARY KEY ({})", key.join(",")));
    }
    let mut clauses =
        vec![format!("CREATE TABLE {} (\n{}\n) ENGINE={ENGINE}", quote_name(&table.name), inner.join(",\n"))];
    if !schema.key.is_empty() {
        clauses.push(format!("{} KEY({})", schema.model, names(schema, &schema.key)));
    }
    clauses.extend(schema.comment.iter().map(|comment| format!("COMMENT {}", single_quoted(comment))));
    clauses.extend(partitioning_sql(table));
    if let Some(distribution) = &schema.distribution {
        let method = match distribution.hash_columns.as_slice() {
            [] => "RANDOM".to_owned(),
            columns => format!("HASH({})", names(schema, columns)),
        };
        let buckets = distribution.buckets.map(|buckets| format!(" BUCKETS {buckets}")).unwrap_or_default();
        clauses.push(format!("DISTRIBUTED BY {method}{buckets}"));
    }
    if schema.sort_key != schema.key && !schema.sort_key.is_empty() {
        clauses.push(format!("ORDER BY({})", names(schema, &schema.sort_key)));
    }
    let mut properties = schema.properties.clone();
    properties.extend(
        (schema.model == KeyModel::Unique && schema.has_batch_delete)
            .then(|| (BATCH_DELETE.to_owned(), "true".to_owned())),
    );
    properties.extend(
        (!schema.cluster_key.is_empty()).then(|| (CLUSTER_PROPERTY.to_owned(), names(schema, &schema.cluster_key))),
    );
    if !properties.is_empty() {
        let property = |(key, value): &(String, String)| format!("{} = {}", quote_text(key), quote_text(value));
        clauses.push(format!("PROPERTIES ({})", properties.iter().map(property).collect::<Vec<_>>().join(", ")));
    }
    clauses.join(" ")
}

fn column_sql(column: &Column) -> String {
    let mut parts = vec![format!("  {} {}", quote_name(&column.name), declared_type(&column.column_type))];
    parts.extend(column.aggregate.map(|aggregate| aggregate.name().to_owned()));
    parts.push(if column.nullable { "NULL" } else { "NOT NULL" }.to_owned());
    parts.extend(column.default.iter().map(default_clause));
    parts.extend(column.generated.iter().map(|generated| format!("AS {}", bracketed(&generated.expression))));
    parts.join(" ") + &comment_sql(column.comment.as_deref())
}

/// STRING goes by its other name, which MySQL's tools know.
pub(super) fn declared_type(column_type: &ColumnType) -> String {
    if *column_type == ColumnType::String { "text".to_owned() } else { column_type.to_string() }
}

/// As DESCRIBE shows it.
pub(super) fn default_text(column: &Column) -> Option<String> {
    column.default.as_ref().and_then(default_value)
}

fn default_value(default: &ColumnDefault) -> Option<String> {
    match default {
        ColumnDefault::Null | ColumnDefault::AutoIncrement { .. } => None,
        ColumnDefault::Literal(value) => text(value),
        ColumnDefault::CurrentTimestamp { fraction_digits: 0 } => text("CURRENT_TIMESTAMP"),
        ColumnDefault::CurrentTimestamp { fraction_digits } => Some(format!("CURRENT_TIMESTAMP({fraction_digits})")),
        ColumnDefault::CurrentDate => text("CURRENT_DATE"),
        ColumnDefault::Uuid => text("(uuid())"),
    }
}

fn default_clause(default: &ColumnDefault) -> String {
    match default {
        ColumnDefault::AutoIncrement { start: 1 } => "AUTO_INCREMENT".to_owned(),
        ColumnDefault::AutoIncrement { start } => format!("AUTO_INCREMENT ({start})"),
        ColumnDefault::Literal(value) => format!("DEFAULT {}", single_quoted(value)),
        other => format!("DEFAULT {}", default_value(other).as_deref().unwrap_or("NULL")),
    }
}

/// One pair is enough, or each copy of a table would gain another.
fn bracketed(expression: &str) -> String {
    match Cursor::read(expression, Cursor::expr) {
        Ok(Expr::Nested(_)) => expression.to_owned(),
        _ => format!("({expression})"),
    }
}

fn comment_sql(comment: Option<&str>) -> String {
    comment.map(|comment| format!(" COMMENT {}", single_quoted(comment))).unwrap_or_default()
}

fn single_quoted(value: &str) -> String {
    format!("'{}'", value.replace('\\', r"\\").replace('\'', "''").replace('\n', r"\n").replace('\r', r"\r"))
}

/// Automatic partitions are left out, as they come back with the rows.
fn partitioning_sql(table: &Table) -> Option<String> {
    let (schema, ids) = (&table.schema, table.schema.partitioning.columns());
    let (names, columns) = (names(schema, ids), schema.columns_with(ids));
    let listed = |method: &str| {
        let partitions = table.partitions.iter().map(|partition| {
            let values = match &partition.spec.bounds {
                Bounds::Range { lower, upper } => {
                    format!("[{}, {})", key_sql(lower, &columns), key_sql(upper, &columns))
                }
                Bounds::List(keys) => {
                    format!("IN ({})", keys.iter().map(|key| key_sql(key, &columns)).collect::<Vec<_>>().join(", "))
                }
                Bounds::All => String::new(),
            };
            format!("PARTITION {} VALUES {values}", quote_name(&partition.spec.name))
        });
        format!("{method}({names}) ({})", partitions.collect::<Vec<_>>().join(",\n"))
    };
    let scheme = match schema.partitioning {
        Partitioning::None => return None,
        Partitioning::Range(_) => listed("RANGE"),
        Partitioning::List(_) => listed("LIST"),
        Partitioning::AutoList(_) => format!("({names})"),
        Partitioning::AutoRange { unit, step: 1, .. } => format!("date_trunc('{}', {names})", unit_name(unit)),
        Partitioning::AutoRange { unit, step, .. } => {
            format!("time_slice({names}, INTERVAL {step} {})", unit_name(unit))
        }
    };
    Some(format!("PARTITION BY {scheme}"))
}

pub(super) fn key_sql(key: &[Scalar], columns: &[&Column]) -> String {
    let value = |(bound, column): (&Scalar, &&Column)| match (bound_text(bound, &column.column_type), bound) {
        (Some(text), _) => quote_text(&text),
        (None, Scalar::Min) => "MINVALUE".to_owned(),
        (None, Scalar::Max) => "MAXVALUE".to_owned(),
        (None, _) => "NULL".to_owned(),
    };
    format!("({})", key.iter().zip(columns).map(value).collect::<Vec<_>>().join(", "))
}

fn names(schema: &Schema, ids: &[ColumnId]) -> String {
    schema.columns_with(ids).iter().map(|column| quote_name(&column.name)).collect::<Vec<_>>().join(", ")
}

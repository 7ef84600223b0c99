//! SHOW CREATE TABLE. Running the text makes an equal table. Tools read it line by line, so it keeps
//! MySQL's layout: one column to a line, two spaces, backticks.

use wharf_catalog::{Bounds, Column, ColumnDefault, ColumnId, KeyModel, Partitioning, Scalar, Schema, Table};

use crate::ddl::{BATCH_DELETE, bound_text};
use crate::sql::{quote_name, quote_text};
use crate::table::calendar::unit_name;

pub(super) fn create_table(table: &Table) -> String {
    let schema = &table.schema;
    let columns: Vec<_> = schema.visible_columns().iter().map(column_sql).collect();
    let mut lines = vec![format!("CREATE TABLE {} (\n{}\n) ENGINE=OLAP", quote_name(&table.name), columns.join(",\n"))];
    if !schema.key.is_empty() {
        lines.push(format!("{} KEY({})", schema.model, names(schema, &schema.key)));
    }
    lines.extend(schema.comment.iter().map(|comment| format!("COMMENT {}", quote_text(comment))));
    lines.extend(partitioning_sql(table));
    if let Some(distribution) = &schema.distribution {
        let method = match distribution.hash_columns.as_slice() {
            [] => "RANDOM".to_owned(),
            columns => format!("HASH({})", names(schema, columns)),
        };
        let buckets = distribution.buckets.map(|buckets| format!(" BUCKETS {buckets}")).unwrap_or_default();
        lines.push(format!("DISTRIBUTED BY {method}{buckets}"));
    }
    if schema.sort_key != schema.key && !schema.sort_key.is_empty() {
        lines.push(format!("ORDER BY({})", names(schema, &schema.sort_key)));
    }
    let mut properties = schema.properties.clone();
    properties.extend(
        (schema.model == KeyModel::Unique && schema.has_batch_delete)
            .then(|| (BATCH_DELETE.to_owned(), "true".to_owned())),
    );
    if !properties.is_empty() {
        let property = |(key, value): &(String, String)| format!("{} = {}", quote_text(key), quote_text(value));
        lines.push(format!("PROPERTIES (\n{}\n)", properties.iter().map(property).collect::<Vec<_>>().join(",\n")));
    }
    lines.join("\n")
}

fn column_sql(column: &Column) -> String {
    let mut parts = vec![format!("  {} {}", quote_name(&column.name), column.column_type)];
    parts.extend(column.aggregate.map(|aggregate| aggregate.name().to_owned()));
    parts.push(if column.nullable { "NULL" } else { "NOT NULL" }.to_owned());
    parts.extend(column.default.iter().map(|default| format!("DEFAULT {}", default_sql(default))));
    parts.extend(column.generated.iter().map(|generated| format!("AS {}", generated.expression)));
    parts.extend(column.comment.iter().map(|comment| format!("COMMENT {}", quote_text(comment))));
    parts.join(" ")
}

/// As DESCRIBE shows it.
pub(super) fn default_text(column: &Column) -> Option<String> {
    match column.default.as_ref()? {
        ColumnDefault::Null => None,
        ColumnDefault::Literal(value) => Some(value.clone()),
        other => Some(default_sql(other)),
    }
}

fn default_sql(default: &ColumnDefault) -> String {
    match default {
        ColumnDefault::Null => "NULL".to_owned(),
        ColumnDefault::Literal(value) => quote_text(value),
        ColumnDefault::CurrentTimestamp { fraction_digits: 0 } => "CURRENT_TIMESTAMP".to_owned(),
        ColumnDefault::CurrentTimestamp { fraction_digits } => format!("CURRENT_TIMESTAMP({fraction_digits})"),
        ColumnDefault::CurrentDate => "CURRENT_DATE".to_owned(),
        ColumnDefault::Uuid => "(uuid())".to_owned(),
    }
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
        format!("{method}({names})\n({})", partitions.collect::<Vec<_>>().join(",\n"))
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

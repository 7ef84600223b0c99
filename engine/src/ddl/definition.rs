//! From the columns and clauses of CREATE TABLE to a schema.

use wharf_catalog::{
    Aggregate, Column, ColumnDefault, ColumnId, Distribution, Generated, KeyModel, Partitioning, Schema, is_same_name,
};

use super::{features, properties, rules};
use crate::error::{Error, ErrorKind, Result};
use crate::session::Scope;
use crate::sql::ast::{ColumnDefinition, PartitionScheme, TableClauses};
use crate::table::scalar::is_ordered;
use crate::zone::Zone;

const MAX_CHOSEN_KEY_COLUMNS: usize = 3;

pub(super) fn schema(definitions: Vec<ColumnDefinition>, clauses: TableClauses, scope: &Scope) -> Result<Schema> {
    let zone = scope.zone()?;
    let (model, key) = clauses.key.unwrap_or_else(|| implied_key(&definitions));
    if let Some(column) = definitions
        .iter()
        .find(|column| column.is_key && !key.iter().any(|name| name.eq_ignore_ascii_case(&column.name)))
    {
        return Err(Error::invalid(format!("Column {} is marked KEY, but the key clause leaves it out", column.name)));
    }
    let mut schema = Schema {
        columns: Vec::new(),
        next_column_id: ColumnId::FIRST,
        model,
        key: Vec::new(),
        sort_key: Vec::new(),
        cluster_key: Vec::new(),
        partitioning: Partitioning::None,
        distribution: None,
        comment: clauses.comment.filter(|comment| !comment.is_empty()),
        properties: Vec::new(),
        has_batch_delete: false,
    };
    for mut definition in definitions {
        if model == KeyModel::Primary && key.iter().any(|name| is_same_name(name, &definition.name)) {
            definition.nullable = false;
        }
        let column = new_column(definition, &mut schema, &zone);
        schema.columns.push(column);
    }
    rules::check_names(&schema)?;
    schema.key = ids(&schema, &key, "the key")?;
    schema.sort_key =
        clauses.order_by.map_or_else(|| Ok(schema.key.clone()), |names| ids(&schema, &names, "ORDER BY"))?;
    if let Some((scheme, _)) = clauses.partitioning {
        let columns = |names: &[String]| ids(&schema, names, "PARTITION BY");
        schema.partitioning = match scheme {
            PartitionScheme::Range(names) => Partitioning::Range(columns(&names)?),
            PartitionScheme::List(names) => Partitioning::List(columns(&names)?),
            PartitionScheme::AutoList(names) => Partitioning::AutoList(columns(&names)?),
            PartitionScheme::AutoRange { column, unit, step } => {
                Partitioning::AutoRange { column: columns(&[column])?[0], unit, step }
            }
        };
    }
    if let Some((names, buckets)) = clauses.distribution {
        schema.distribution = Some(Distribution { hash_columns: ids(&schema, &names, "DISTRIBUTED BY")?, buckets });
    }
    properties::set(&mut schema, clauses.properties.unwrap_or_default());
    super::clustering::take_property(&mut schema)?;
    features::add_hidden_columns(&mut schema, scope.core.settings.get().enable_batch_delete_by_default)?;
    rules::check(&schema)?;
    Ok(schema)
}

/// Takes the schema's next id. The caller gives the column its place.
pub(super) fn new_column(definition: ColumnDefinition, schema: &mut Schema, zone: &Zone) -> Column {
    let ColumnDefinition { name, column_type, aggregate, nullable, default, generated, comment, .. } = definition;
    // Doris shows this on the value columns of a UNIQUE KEY table, where it says nothing.
    let aggregate = aggregate.filter(|&aggregate| !(aggregate == Aggregate::Replace && schema.model.is_keyed()));
    let id = schema.next_column_id;
    schema.next_column_id.0 += 1;
    let generated = generated.map(|expression| Generated { expression, time_zone: zone.to_string() });
    let nullable = nullable && !matches!(default, Some(ColumnDefault::AutoIncrement { .. }));
    Column { id, name, column_type, nullable, default, aggregate, generated, fill: None, comment }
}

/// As StarRocks chooses: the columns without an aggregate, or a few leading ones up to the first text.
fn implied_key(columns: &[ColumnDefinition]) -> (KeyModel, Vec<String>) {
    let names = |is_key: &dyn Fn(&ColumnDefinition) -> bool| {
        columns.iter().filter(|column| is_key(column)).map(|column| column.name.clone()).collect()
    };
    if columns.iter().any(|column| column.aggregate.is_some()) {
        return (KeyModel::Aggregate, names(&|column| column.aggregate.is_none()));
    }
    if columns.iter().any(|column| column.is_key) {
        return (KeyModel::Duplicate, names(&|column| column.is_key));
    }
    let mut key = Vec::new();
    let usable = columns.iter().take_while(|column| is_ordered(&column.column_type) && column.generated.is_none());
    for column in usable.take(MAX_CHOSEN_KEY_COLUMNS) {
        key.push(column.name.clone());
        if column.column_type.is_text() {
            break;
        }
    }
    (KeyModel::Duplicate, key)
}

pub(super) fn ids(schema: &Schema, names: &[String], clause: &str) -> Result<Vec<ColumnId>> {
    let mut ids = Vec::new();
    for name in names {
        let id = known_column(schema, name, clause)?.id;
        if ids.contains(&id) {
            return Err(Error::invalid(format!("Duplicate column '{name}' in {clause}")));
        }
        ids.push(id);
    }
    Ok(ids)
}

pub(super) fn known_column<'a>(schema: &'a Schema, name: &str, clause: &str) -> Result<&'a Column> {
    schema
        .column(name)
        .filter(|column| !column.id.is_reserved())
        .ok_or_else(|| Error::new(ErrorKind::UnknownColumn, format!("Unknown column '{name}' in {clause}")))
}

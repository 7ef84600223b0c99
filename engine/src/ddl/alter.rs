//! ALTER TABLE. All of a statement's clauses make one new version of the table, or none does.

use chrono::Utc;
use wharf_catalog::{Column, ColumnDefault, KeyModel, Partitioning, Schema, Table, TableEdit};

use super::definition::{known_column, new_column};
use super::{keep_dynamic_partitions, partitions, properties, rules};
use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::ast::{Alteration, ColumnDefinition, ColumnPlace};
use crate::sql::columns_in;
use crate::table::named_partition;
use crate::table::scalar::is_ordered;
use crate::zone::Zone;

pub(super) fn table(table: &Table, changes: Vec<Alteration>, scope: &Scope) -> Result<()> {
    let (core, zone) = (&scope.core, scope.zone()?);
    core.catalog.alter_table(table, "alter", |edit| {
        let mut schema = Schema::clone(&edit.table().schema);
        for change in changes {
            apply(change, &mut schema, edit, &zone)?;
        }
        if schema != *edit.table().schema {
            rules::check(&schema)?;
            edit.set_schema(schema)?;
        }
        Ok::<_, Error>(())
    })?;
    core.catalog.table_by_id(table.id).map_or(Ok(()), |altered| keep_dynamic_partitions(core, &altered))
}

fn apply(change: Alteration, schema: &mut Schema, edit: &mut TableEdit, zone: &Zone) -> Result<()> {
    match change {
        Alteration::AddPartitions(definition) => {
            let existing: Vec<_> = edit.table().partitions.iter().map(|partition| &partition.spec).collect();
            for partition in partitions::resolve(definition, schema, &existing)? {
                edit.add_partition(partition)?;
            }
        }
        Alteration::DropPartition { .. } if schema.partitioning == Partitioning::None => {
            return Err(Error::invalid("The table is not partitioned; use TRUNCATE TABLE to empty it"));
        }
        Alteration::DropPartition { name, if_exists } => {
            if !if_exists || edit.table().partition(&name).is_some() {
                edit.drop_partition(named_partition(edit.table(), &name)?.id)?;
            }
        }
        Alteration::AddColumn(definition, place) => add_column(definition, place, schema, zone)?,
        Alteration::DropColumn(name) => drop_column(&name, schema)?,
        Alteration::SetProperties(changed) => properties::set(schema, changed),
    }
    Ok(())
}

fn add_column(
    definition: ColumnDefinition,
    place: Option<ColumnPlace>,
    schema: &mut Schema,
    zone: &Zone,
) -> Result<()> {
    let is_declared_key = definition.is_key || (schema.model == KeyModel::Aggregate && definition.aggregate.is_none());
    let position = match place {
        Some(ColumnPlace::First) => 0,
        Some(ColumnPlace::After(name)) => schema.positions(&[known_column(schema, &name, "AFTER")?.id])[0] + 1,
        None if is_declared_key => schema.key.len(),
        None => schema.columns.len(),
    };
    let mut column = new_column(definition, schema, zone);
    column.fill = fill(&column, zone)?;
    // A DUPLICATE key only sorts, so a column that is put among its columns can join it.
    let joins_key =
        schema.model == KeyModel::Duplicate && position < schema.key.len() && is_ordered(&column.column_type);
    if is_declared_key || joins_key {
        let sorts_by_key = schema.sort_key == schema.key;
        schema.key.insert(position.min(schema.key.len()), column.id);
        if sorts_by_key || schema.model == KeyModel::Aggregate {
            schema.sort_key = schema.key.clone();
        }
    }
    schema.columns.insert(position, column);
    rules::check_names(schema)
}

/// What the rows that are already stored will show.
fn fill(column: &Column, zone: &Zone) -> Result<Option<String>> {
    let now = |pattern| Some(zone.wall_clock(Utc::now()).format(pattern).to_string());
    match &column.default {
        Some(ColumnDefault::Literal(text)) => Ok(Some(text.clone())),
        Some(ColumnDefault::CurrentTimestamp { .. }) => Ok(now("%Y-%m-%d %H:%M:%S")),
        Some(ColumnDefault::CurrentDate) => Ok(now("%Y-%m-%d")),
        Some(ColumnDefault::Uuid) => Err(Error::unsupported("Adding a column with DEFAULT (uuid()) is not supported")),
        Some(ColumnDefault::Null) | None if column.nullable => Ok(None),
        _ => Err(Error::invalid(format!("The new column '{}' is NOT NULL, so it needs a DEFAULT", column.name))),
    }
}

fn drop_column(name: &str, schema: &mut Schema) -> Result<()> {
    let id = known_column(schema, name, "DROP COLUMN")?.id;
    let refuse = |role: &str| Err(Error::invalid(format!("Column '{name}' cannot be dropped: {role}")));
    if schema.partitioning.columns().contains(&id) {
        return refuse("the table is partitioned by it");
    }
    if schema.distribution.iter().any(|distribution| distribution.hash_columns.contains(&id)) {
        return refuse("the table is distributed by it");
    }
    if schema.model == KeyModel::Aggregate && schema.key.contains(&id) {
        return refuse("it is in the AGGREGATE KEY");
    }
    for column in &schema.columns {
        if let Some(generated) = &column.generated
            && columns_in(&generated.expression)?.contains(&name.to_lowercase())
        {
            return refuse(&format!("the generated column '{}' reads it", column.name));
        }
    }
    schema.columns.retain(|column| column.id != id);
    schema.key.retain(|&other| other != id);
    schema.sort_key.retain(|&other| other != id);
    Ok(())
}

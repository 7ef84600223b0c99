//! ALTER TABLE. All of a statement's clauses make one new version of the table, or none does.

use chrono::Utc;
use datafusion::execution::SessionState;
use wharf_catalog::{Aggregate, Column, ColumnDefault, KeyModel, Origin, Partitioning, Schema, TableEdit};

use super::definition::{known_column, new_column};
use super::stored_rows::check_stored_rows;
use super::{forget_sources_if_empty, keep_dynamic_partitions, partitions, properties, rules};
use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::ast::{Alteration, ColumnDefinition, ColumnPlace, Name};
use crate::sql::columns_in;
use crate::table::named_partition;
use crate::table::scalar::is_ordered;
use crate::zone::Zone;

pub(super) async fn table(
    name: &Name,
    changes: Vec<Alteration>,
    scope: &mut Scope,
    state: &SessionState,
) -> Result<()> {
    let (core, zone, (table, lock)) = (scope.core.clone(), scope.zone()?, scope.lock_table(name).await?);
    if changes
        .iter()
        .any(|change| matches!(change, Alteration::AddColumn(ColumnDefinition { generated: Some(_), .. }, _)))
    {
        let mut schema = Schema::clone(&table.schema);
        changes.iter().try_for_each(|change| change_schema(change.clone(), &mut schema, &zone))?;
        rules::check(&schema)?;
        scope.warnings = check_stored_rows(&table, schema, scope, state).await?;
    }
    core.blocking(|| {
        core.catalog.alter_table(&table, Origin::statement("ALTER TABLE", &scope.user), |edit| {
            let mut schema = Schema::clone(&edit.table().schema);
            for change in changes {
                change_partitions(change.clone(), &schema, edit)?;
                change_schema(change, &mut schema, &zone)?;
            }
            if schema != *edit.table().schema {
                rules::check(&schema)?;
                edit.set_schema(schema)?;
            }
            Ok::<_, Error>(())
        })
    })?;
    drop(lock);
    keep_dynamic_partitions(&core, &core.catalog.table_by_id(table.id).unwrap_or(table)).await
}

fn change_schema(change: Alteration, schema: &mut Schema, zone: &Zone) -> Result<()> {
    match change {
        Alteration::AddColumn(definition, place) => add_column(definition, place, schema, zone)?,
        Alteration::DropColumn(name) => drop_column(&name, schema)?,
        Alteration::SetProperties(changed) => properties::change(schema, changed)?,
        Alteration::AddPartitions(_) | Alteration::DropPartition { .. } => {}
    }
    Ok(())
}

fn change_partitions(change: Alteration, schema: &Schema, edit: &mut TableEdit) -> Result<()> {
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
                forget_sources_if_empty(edit)?;
            }
        }
        Alteration::AddColumn(..) | Alteration::DropColumn(_) | Alteration::SetProperties(_) => {}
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
        None => schema.visible_columns().len(),
    };
    if schema.model.is_keyed() && (is_declared_key || position < schema.key.len()) {
        return Err(Error::unsupported(format!("Adding a column to a {} KEY is not supported", schema.model)));
    }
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
        // Reads would add it once for each file that holds a key.
        Some(ColumnDefault::Literal(text))
            if column.aggregate == Some(Aggregate::Sum) && text.trim().parse() != Ok(0.0) =>
        {
            Err(Error::invalid(format!("The new SUM column '{}' can have no DEFAULT but 0 or NULL", column.name)))
        }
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
    if schema.model != KeyModel::Duplicate && schema.key.contains(&id) {
        return refuse(&format!("it is in the {} KEY", schema.model));
    }
    for column in &schema.columns {
        if let Some(generated) = &column.generated
            && columns_in(&generated.expression)?.contains(&name.to_lowercase())
        {
            return match column.id.is_reserved() {
                true => refuse("it is the table's sequence"),
                false => refuse(&format!("the generated column '{}' reads it", column.name)),
            };
        }
    }
    schema.columns.retain(|column| column.id != id);
    schema.key.retain(|&other| other != id);
    schema.sort_key.retain(|&other| other != id);
    Ok(())
}

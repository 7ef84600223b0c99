//! ALTER TABLE. All of a statement's clauses make one new version of the table, or none does.

use datafusion::execution::SessionState;
use wharf_catalog::{Origin, Partitioning, Schema, TableEdit};

use super::stored_rows::check_stored_rows;
use super::{clustering, columns, forget_sources_if_empty, keep_dynamic_partitions, partitions, properties, rules};
use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::ast::{Alteration, ColumnDefinition, Name};
use crate::table::named_partition;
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
        scope.diagnostics.warnings = check_stored_rows(&table, schema, scope, state).await?;
    }
    core.freeing_space(|| {
        core.catalog.alter_table(&table, Origin::statement("ALTER TABLE", &scope.user), |edit| {
            let mut schema = Schema::clone(&edit.table().schema);
            for change in &changes {
                change_partitions(change.clone(), &schema, edit)?;
                change_schema(change.clone(), &mut schema, &zone)?;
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
        Alteration::AddColumn(definition, place) => columns::add(definition, place, schema, zone)?,
        Alteration::DropColumn(name) => columns::remove(&name, schema)?,
        Alteration::RenameColumn(old, new) => columns::rename(&old, new, schema)?,
        Alteration::ModifyColumn(definition, place) => columns::modify(definition, place, schema)?,
        Alteration::Comment { column, text } => {
            let comment = match column {
                Some(name) => &mut columns::find(&name, "MODIFY COLUMN", schema)?.comment,
                None => &mut schema.comment,
            };
            *comment = Some(text).filter(|text| !text.is_empty());
        }
        Alteration::SetProperties(changed) => {
            properties::change(schema, changed)?;
            clustering::take_property(schema)?;
        }
        Alteration::ClusterBy(names) => clustering::set(schema, &names)?,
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
        Alteration::DropPartition { name, if_exists } if !if_exists || edit.table().partition(&name).is_some() => {
            edit.drop_partition(named_partition(edit.table(), &name)?.id)?;
            forget_sources_if_empty(edit)?;
        }
        _ => {}
    }
    Ok(())
}

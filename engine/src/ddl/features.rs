//! The hidden columns of keyed tables, and ALTER TABLE … ENABLE FEATURE, which adds them to a table in use.

use std::fmt;
use std::sync::Arc;

use wharf_catalog::{Column, ColumnId, ColumnType, Generated, KeyModel, Origin, Schema, Table, TableEdit};

use super::definition::known_column;
use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::session::Scope;
use crate::sql::ast::Name;
use crate::sql::{quote_name, type_named};
use crate::table::hidden;

pub(super) const SEQUENCE_COLUMN: &str = "function_column.sequence_col";
pub(super) const SEQUENCE_TYPE: &str = "function_column.sequence_type";
pub(crate) const BATCH_DELETE: &str = "enable_batch_delete";

/// For a new table, by its model and its properties.
pub(super) fn add_hidden_columns(schema: &mut Schema, deletes_by_default: bool) -> Result<()> {
    let asked = super::properties::of(schema).take_bool(&[BATCH_DELETE])?;
    schema.properties.retain(|(key, _)| key != BATCH_DELETE);
    if schema.model.is_keyed() {
        schema.has_batch_delete = schema.model == KeyModel::Primary || asked.unwrap_or(deletes_by_default);
        schema.columns.push(hidden::delete_sign(schema.model));
    } else if asked == Some(true) {
        return Err(only_unique("Batch delete"));
    }
    let sequence = match (schema.property(SEQUENCE_COLUMN), schema.property(SEQUENCE_TYPE)) {
        (None, None) => return Ok(()),
        (None, Some(type_name)) => sequence_column(type_named(type_name).ok())?,
        (Some(name), None) => {
            let tied = known_column(schema, name, SEQUENCE_COLUMN)?;
            let generated = Some(Generated { expression: quote_name(&tied.name), time_zone: "UTC".to_owned() });
            Column { generated, ..sequence_column(Some(tied.column_type.clone()))? }
        }
        (Some(_), Some(_)) => {
            return Err(Error::invalid(format!("Give {SEQUENCE_COLUMN} or {SEQUENCE_TYPE}, but not both")));
        }
    };
    add_sequence(schema, sequence)
}

fn sequence_column(column_type: Option<ColumnType>) -> Result<Column> {
    let column_type = column_type.filter(|of| of.is_integer() || of.is_temporal());
    let column_type = column_type
        .ok_or_else(|| Error::invalid("unknown sequence column type; use an integer type, DATE or DATETIME"))?;
    Ok(Column::new(ColumnId::SEQUENCE, hidden::SEQUENCE, column_type))
}

fn add_sequence(schema: &mut Schema, sequence: Column) -> Result<()> {
    if schema.model != KeyModel::Unique {
        return Err(only_unique("Sequence load"));
    }
    if schema.column_with(ColumnId::SEQUENCE).is_some() {
        return Err(Error::invalid("Can not enable sequence column support, already supported sequence column."));
    }
    schema.columns.push(sequence);
    Ok(())
}

fn only_unique(feature: &str) -> Error {
    Error::invalid(format!("{feature} only supported in unique tables."))
}

#[derive(Debug)]
pub(crate) struct EnableFeature {
    table: Arc<Table>,
    /// The type as it was written, and the column. None for batch delete.
    sequence: Option<(String, Column)>,
    user: String,
}

impl EnableFeature {
    pub fn new(table: &Name, feature: &str, mut properties: Properties, scope: &Scope) -> Result<Self> {
        let sequence = match feature.to_ascii_uppercase().as_str() {
            "BATCH_DELETE" => None,
            "SEQUENCE_LOAD" => {
                let type_name = properties.take(&[SEQUENCE_TYPE]).unwrap_or_default();
                Some(sequence_column(type_named(&type_name).ok()).map(|column| (type_name, column))?)
            }
            _ => {
                return Err(Error::invalid(format!(
                    "unknown feature for alter clause: {feature}; use BATCH_DELETE or SEQUENCE_LOAD"
                )));
            }
        };
        properties.finish()?;
        let command = Self { table: scope.table(table)?, sequence, user: scope.user.clone() };
        command.applied_to(&command.table.schema).map(|_| command)
    }

    fn applied_to(&self, schema: &Schema) -> Result<Schema> {
        let mut schema = schema.clone();
        match &self.sequence {
            Some((type_name, column)) => {
                add_sequence(&mut schema, column.clone())?;
                schema.properties.push((SEQUENCE_TYPE.to_owned(), type_name.clone()));
            }
            None if schema.model != KeyModel::Unique => return Err(only_unique("Batch delete")),
            None if schema.has_batch_delete => {
                return Err(Error::invalid("Can not enable batch delete support, already supported batch delete."));
            }
            None => schema.has_batch_delete = true,
        }
        Ok(schema)
    }
}

impl fmt::Display for EnableFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}.{}, feature=", self.table.database, self.table.name)?;
        match &self.sequence {
            Some((_, column)) => write!(f, "SEQUENCE_LOAD, type={}", column.column_type),
            None => f.write_str("BATCH_DELETE"),
        }
    }
}

impl Command for EnableFeature {
    fn name(&self) -> &'static str {
        "EnableFeature"
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move {
            let (_lock, origin) = (core.gates.lock(self.table.id).await, Origin::statement("ALTER TABLE", &self.user));
            let enable = |edit: &mut TableEdit| Ok(edit.set_schema(self.applied_to(&edit.table().schema)?)?);
            core.blocking(|| core.catalog.alter_table(&self.table, origin, enable)).map(|()| None)
        })
    }
}

//! What must hold of every schema, whether it is new or altered.

use std::collections::HashSet;

use arrow::array::new_empty_array;
use chrono::Utc;
use wharf_catalog::{Aggregate, Column, ColumnDefault, ColumnType, KeyModel, Partitioning, Schema, TimeUnit};

use super::{check_name, properties};
use crate::error::{Error, Result};
use crate::limits::TABLE_COLUMNS;
use crate::sql::{ExprCompiler, check_type, columns_in};
use crate::table::scalar::{is_ordered, parse_value};
use crate::table::{hidden, logical_schema};
use crate::values::convert;
use crate::zone::Zone;

const UUID_BYTES: u32 = 36;

pub(super) fn check_names(schema: &Schema) -> Result<()> {
    if !(1..=TABLE_COLUMNS.value).contains(&schema.columns.iter().filter(|column| !column.id.is_reserved()).count()) {
        return Err(Error::invalid(format!(
            "A table must have from 1 to {} columns ({TABLE_COLUMNS})",
            TABLE_COLUMNS.value
        )));
    }
    let mut seen = HashSet::new();
    for Column { name, .. } in schema.columns.iter().filter(|column| !column.id.is_reserved()) {
        check_name("column", name)?;
        if hidden::is_reserved(name) {
            return Err(Error::invalid(format!("The column name '{name}' is reserved")));
        }
        if !seen.insert(name.to_lowercase()) {
            return Err(Error::invalid(format!("Duplicate column name '{name}'")));
        }
    }
    Ok(())
}

pub(super) fn check(schema: &Schema) -> Result<()> {
    check_names(schema)?;
    check_key(schema)?;
    check_partitioning(schema)?;
    if schema.columns.iter().filter(|column| column.is_auto_increment()).count() > 1 {
        return Err(Error::invalid("A table can have only one AUTO_INCREMENT column"));
    }
    for (position, column) in schema.columns.iter().enumerate() {
        check_type(&column.column_type).map_err(|error| error.context(format!("Column '{}'", column.name)))?;
        check_aggregate(column, schema)?;
        check_default(column).map_err(|error| error.context(format!("Invalid default value for '{}'", column.name)))?;
        check_generated(position, schema)
            .map_err(|error| error.context(format!("Generated column '{}'", column.name)))?;
    }
    properties::check(schema)
}

fn check_key(schema: &Schema) -> Result<()> {
    if !schema.positions(&schema.key).into_iter().eq(0..schema.key.len()) {
        return Err(Error::invalid("Key columns must be the first few columns of the schema, in the same order"));
    }
    let in_use = [
        (&schema.key[..], "key"),
        (&schema.sort_key, "ORDER BY"),
        (schema.partitioning.columns(), "partition"),
        (&schema.cluster_key, "CLUSTER BY"),
    ];
    for (ids, role) in in_use {
        if let Some(Column { name, column_type, .. }) =
            schema.columns_with(ids).into_iter().find(|column| !is_ordered(&column.column_type))
        {
            return Err(Error::invalid(format!("The {role} column '{name}' cannot be of type {column_type}")));
        }
    }
    let sorts_by_key =
        schema.sort_key.len() == schema.key.len() && schema.key.iter().all(|id| schema.sort_key.contains(id));
    if schema.model == KeyModel::Aggregate && (schema.key.is_empty() || !sorts_by_key) {
        return Err(Error::invalid(
            "An AGGREGATE KEY table needs a key, and its ORDER BY must name exactly the key columns",
        ));
    }
    Ok(())
}

fn check_partitioning(schema: &Schema) -> Result<()> {
    let columns = schema.columns_with(schema.partitioning.columns());
    if let Some(column) =
        columns.iter().find(|column| schema.model != KeyModel::Duplicate && !schema.key.contains(&column.id))
    {
        return Err(Error::invalid(format!("The partition column '{}' must be a key column", column.name)));
    }
    match schema.partitioning {
        Partitioning::AutoRange { unit, .. } => check_time_column(columns[0], unit),
        _ => Ok(()),
    }
}

pub(super) fn check_time_column(column: &Column, unit: TimeUnit) -> Result<()> {
    let problem = match column.column_type {
        ColumnType::Date if unit == TimeUnit::Hour => "Partitions by hour need a DATETIME column",
        ColumnType::Date | ColumnType::DateTime { .. } => return Ok(()),
        _ => "Partitions by time need a DATE or DATETIME column",
    };
    Err(Error::invalid(format!("{problem}, and '{}' is {}", column.name, column.column_type)))
}

fn check_aggregate(column: &Column, schema: &Schema) -> Result<()> {
    let Column { name, column_type, .. } = column;
    let needs_aggregate = schema.model == KeyModel::Aggregate && !schema.key.contains(&column.id);
    let problem = match column.aggregate {
        None if needs_aggregate => {
            "is not in the AGGREGATE KEY, so it needs SUM, MIN, MAX, REPLACE or REPLACE_IF_NOT_NULL"
        }
        Some(_) if !needs_aggregate => {
            "cannot have an aggregate, which is for the value columns of an AGGREGATE KEY table"
        }
        Some(Aggregate::Sum) if !column_type.is_numeric() => "is not a number, so it cannot have SUM",
        Some(Aggregate::Min | Aggregate::Max) if !column_type.is_numeric() && !is_ordered(column_type) => {
            "has no order, so it cannot have MIN or MAX"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("Column '{name}' {problem}")))
}

fn check_default(column: &Column) -> Result<()> {
    let problem = match (&column.default, &column.column_type) {
        (None, _) => return Ok(()),
        (Some(_), _) if column.generated.is_some() => "a generated column has no default",
        (Some(ColumnDefault::Literal(text)), column_type) => return parse_value(text, column_type).map(drop),
        (Some(ColumnDefault::AutoIncrement { start: ..0 }), _) => "AUTO_INCREMENT cannot start below 0",
        (Some(ColumnDefault::AutoIncrement { .. }), column_type)
            if !matches!(column_type, ColumnType::Int | ColumnType::BigInt) =>
        {
            "AUTO_INCREMENT needs an INT or a BIGINT"
        }
        (Some(ColumnDefault::AutoIncrement { .. }), _) if column.aggregate.is_some() => {
            "AUTO_INCREMENT cannot have an aggregate"
        }
        (Some(ColumnDefault::Null), _) if !column.nullable => "the column is NOT NULL",
        (Some(ColumnDefault::CurrentTimestamp { fraction_digits }), ColumnType::DateTime { fraction_digits: kept })
            if *fraction_digits <= kept.unwrap_or(6) =>
        {
            return Ok(());
        }
        (Some(ColumnDefault::CurrentTimestamp { .. }), _) => {
            "CURRENT_TIMESTAMP needs a DATETIME that keeps as many digits"
        }
        (Some(ColumnDefault::CurrentDate), column_type) if !column_type.is_temporal() => "CURRENT_DATE needs a DATE",
        (Some(ColumnDefault::Uuid), column_type)
            if !column_type.is_text() || column_type.max_bytes() < Some(UUID_BYTES) =>
        {
            "uuid() needs a VARCHAR of 36 bytes or more"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(problem))
}

fn check_generated(position: usize, schema: &Schema) -> Result<()> {
    let column = &schema.columns[position];
    let Some(generated) = &column.generated else { return Ok(()) };
    if schema.model == KeyModel::Aggregate {
        return Err(Error::unsupported("generated columns are not supported in an AGGREGATE KEY table"));
    }
    if schema.model.is_keyed() && schema.key.contains(&column.id) {
        return Err(Error::unsupported(format!("a generated column is not supported in a {} KEY", schema.model)));
    }
    if let Some(name) = columns_in(&generated.expression)?.iter().find(|name| hidden::is_reserved(name)) {
        return Err(Error::invalid(format!("it cannot read the hidden column '{name}'")));
    }
    let is_numbered = |name: &&String| schema.column(name).is_some_and(Column::is_auto_increment);
    if let Some(name) = columns_in(&generated.expression)?.iter().find(is_numbered) {
        return Err(Error::invalid(format!("it cannot read the AUTO_INCREMENT column '{name}'")));
    }
    let is_later_generated = |name: &&String| {
        schema.position(name).is_some_and(|at| at >= position && schema.columns[at].generated.is_some())
    };
    if let Some(name) = columns_in(&generated.expression)?.iter().find(is_later_generated) {
        return Err(Error::invalid(format!("it can read only the generated columns before it, and not '{name}'")));
    }
    let zone: Zone = generated.time_zone.parse()?;
    let compiled = ExprCompiler::new(zone.clone(), Utc::now()).value(&generated.expression, &logical_schema(schema))?;
    if !compiled.depends_on_row_alone() {
        return Err(Error::invalid("its value must depend on the row alone, and not on the clock or on chance"));
    }
    convert(&new_empty_array(&compiled.data_type), &column.column_type, &zone).map(drop)
}

//! Adding, dropping, renaming and widening columns. Files name columns by id and are cast as they are read.

use chrono::Utc;
use wharf_catalog::{Aggregate, Column, ColumnDefault, ColumnId, ColumnType, KeyModel, Schema};

use super::definition::{known_column, new_column};
use super::features::SEQUENCE_COLUMN;
use super::{properties, rules};
use crate::error::{Error, Result};
use crate::sql::ast::{ColumnDefinition, ColumnPlace};
use crate::sql::{columns_in, quote_name};
use crate::table::scalar::is_ordered;
use crate::values::arrow_type;
use crate::zone::Zone;

pub(super) fn add(
    definition: ColumnDefinition,
    place: Option<ColumnPlace>,
    schema: &mut Schema,
    zone: &Zone,
) -> Result<()> {
    let is_declared_key = definition.is_key || (schema.model == KeyModel::Aggregate && definition.aggregate.is_none());
    let position = match place {
        Some(place) => position_for(&place, schema)?,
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
        Some(ColumnDefault::AutoIncrement { .. }) => {
            Err(Error::unsupported("Adding an AUTO_INCREMENT column is not supported"))
        }
        Some(ColumnDefault::Null) | None if column.nullable => Ok(None),
        _ => Err(Error::invalid(format!("The new column '{}' is NOT NULL, so it needs a DEFAULT", column.name))),
    }
}

pub(super) fn remove(name: &str, schema: &mut Schema) -> Result<()> {
    let id = known_column(schema, name, "DROP COLUMN")?.id;
    let refuse = |role: &str| Err(Error::invalid(format!("Column '{name}' cannot be dropped: {role}")));
    if schema.partitioning.columns().contains(&id) {
        return refuse("the table is partitioned by it");
    }
    if schema.cluster_key.contains(&id) {
        return refuse("the table is clustered by it");
    }
    if schema.distribution.iter().any(|distribution| distribution.hash_columns.contains(&id)) {
        return refuse("the table is distributed by it");
    }
    if schema.model != KeyModel::Duplicate && schema.key.contains(&id) {
        return refuse(&format!("it is in the {} KEY", schema.model));
    }
    if let Some(role) = role_as_input(name, schema)? {
        return refuse(&role);
    }
    schema.columns.retain(|column| column.id != id);
    schema.key.retain(|&other| other != id);
    schema.sort_key.retain(|&other| other != id);
    Ok(())
}

pub(super) fn rename(old: &str, new: String, schema: &mut Schema) -> Result<()> {
    let column = find(old, "RENAME COLUMN", schema)?;
    let old = std::mem::replace(&mut column.name, new.clone());
    let sequence = schema.columns.iter_mut().find(|column| column.id == ColumnId::SEQUENCE);
    if let Some(tie) = sequence.and_then(|it| it.generated.as_mut()).filter(|tie| tie.expression == quote_name(&old)) {
        tie.expression = quote_name(&new);
        properties::set(schema, [(SEQUENCE_COLUMN, new.as_str())].into_iter().collect());
    }
    match role_as_input(&old, schema)? {
        Some(role) if old.to_lowercase() != new.to_lowercase() => {
            Err(Error::invalid(format!("Column '{old}' cannot be renamed: {role}")))
        }
        _ => rules::check_names(schema),
    }
}

/// A default, a comment or an aggregate that the definition leaves out stays.
pub(super) fn modify(new: ColumnDefinition, place: Option<ColumnPlace>, schema: &mut Schema) -> Result<()> {
    let old = known_column(schema, &new.name, "MODIFY COLUMN")?.clone();
    let (from, to, is_key) = (&old.column_type, &new.column_type, schema.key.contains(&old.id));
    let refuse = |reason: &str| {
        Err(Error::unsupported(format!("This change of column '{}' is not supported: {reason}", old.name)))
    };
    let stays_required = old.is_auto_increment() || (is_key && schema.model == KeyModel::Primary);
    let places_rows =
        (is_key && schema.model != KeyModel::Duplicate) || schema.partitioning.columns().contains(&old.id);
    let names_numbering = matches!(new.default, Some(ColumnDefault::AutoIncrement { .. }));
    let aggregate = new.aggregate.filter(|&aggregate| !(aggregate == Aggregate::Replace && schema.model.is_keyed()));
    let problems = [
        (!is_widening(from, to), format!("{to} does not hold every {from}")),
        (old.nullable && !new.nullable, "stored rows may be NULL".to_owned()),
        (places_rows && from.scale() != to.scale(), "a key or partition column must keep its scale".to_owned()),
        (new.is_key && !is_key, "it is not in the key".to_owned()),
        (aggregate.is_some_and(|_| aggregate != old.aggregate), "its aggregate cannot change".to_owned()),
        (new.generated.is_some() || old.generated.is_some(), "drop a generated column and add it again".to_owned()),
        (
            new.default.is_some() && names_numbering != old.is_auto_increment(),
            "AUTO_INCREMENT cannot come or go".to_owned(),
        ),
    ];
    if let Some((_, reason)) = problems.iter().find(|(applies, _)| *applies) {
        return refuse(reason);
    }
    if let Some(role) = role_as_input(&old.name, schema)?.filter(|_| arrow_type(from) != arrow_type(to)) {
        return refuse(&role);
    }
    let mut position = schema.positions(&[old.id])[0];
    schema.columns.remove(position);
    if let Some(place) = place {
        position = position_for(&place, schema)?;
    }
    let column = Column {
        nullable: new.nullable && !stays_required,
        column_type: new.column_type,
        default: new.default.or(old.default),
        comment: new.comment.or(old.comment),
        ..old
    };
    schema.columns.insert(position, column);
    Ok(())
}

pub(super) fn find<'a>(name: &str, clause: &str, schema: &'a mut Schema) -> Result<&'a mut Column> {
    let position = schema.positions(&[known_column(schema, name, clause)?.id])[0];
    Ok(&mut schema.columns[position])
}

fn position_for(place: &ColumnPlace, schema: &Schema) -> Result<usize> {
    Ok(match place {
        ColumnPlace::First => 0,
        ColumnPlace::After(name) => schema.positions(&[known_column(schema, name, "AFTER")?.id])[0] + 1,
    })
}

/// Why another column depends on this one, if any does.
fn role_as_input(name: &str, schema: &Schema) -> Result<Option<String>> {
    for column in &schema.columns {
        if let Some(generated) = &column.generated
            && columns_in(&generated.expression)?.contains(&name.to_lowercase())
        {
            return Ok(Some(match column.id.is_reserved() {
                true => "it is the table's sequence".to_owned(),
                false => format!("the generated column '{}' reads it", column.name),
            }));
        }
    }
    Ok(None)
}

/// Whether every value keeps its meaning and its place in the order.
fn is_widening(from: &ColumnType, to: &ColumnType) -> bool {
    use ColumnType::*;
    /// The digits before and after the point.
    fn digits(of: &ColumnType) -> Option<(u8, u8)> {
        Some(match of {
            TinyInt => (3, 0),
            SmallInt => (5, 0),
            Int => (10, 0),
            BigInt => (19, 0),
            LargeInt => (39, 0),
            Decimal { precision, scale } => (precision - scale, *scale),
            _ => return None,
        })
    }
    match (from, to) {
        _ if from == to => true,
        (TinyInt | SmallInt, Float) | (TinyInt | SmallInt | Int | Float, Double) | (Date, DateTime { .. }) => true,
        (DateTime { fraction_digits: from }, DateTime { fraction_digits: to }) => from.unwrap_or(6) <= to.unwrap_or(6),
        (Varbinary { max_bytes: from }, Varbinary { max_bytes: to }) => from <= to,
        _ if from.is_text() && to.is_text() => from.max_bytes() <= to.max_bytes(),
        // An integer type holds only some of the numbers with its count of digits.
        _ => digits(from)
            .zip(digits(to))
            .is_some_and(|(had, has)| had.0 + u8::from(to.is_integer()) <= has.0 && had.1 <= has.1),
    }
}

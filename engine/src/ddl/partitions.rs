//! From partitions as DDL writes them to bounds, and from bounds back to text.

use std::collections::HashSet;

use wharf_catalog::{Bounds, Column, ColumnType, PartitionSpec, Partitioning, Scalar, Schema, TimeUnit};

use super::{check_name, rules};
use crate::error::{Error, Result};
use crate::periods;
use crate::sql::ast::{BoundValue, PartitionDefinition, PartitionValues};
use crate::table::{MAX_NEW_PARTITIONS, scalar, too_many_partitions};

/// The partitions of a new table. An unpartitioned one has a single partition with its own name.
pub(super) fn initial(
    table: &str,
    schema: &Schema,
    definitions: Vec<PartitionDefinition>,
) -> Result<Vec<PartitionSpec>> {
    if schema.partitioning == Partitioning::None {
        return Ok(vec![PartitionSpec { name: table.to_owned(), bounds: Bounds::All }]);
    }
    let mut partitions = Vec::new();
    for definition in definitions {
        let more = resolve(definition, schema, &partitions.iter().collect::<Vec<_>>())?;
        partitions.extend(more);
        if partitions.len() > MAX_NEW_PARTITIONS {
            return Err(too_many_partitions());
        }
    }
    Ok(partitions)
}

/// The partitions to add. The catalog refuses one that overlaps another or repeats its name.
pub(super) fn resolve(
    definition: PartitionDefinition,
    schema: &Schema,
    existing: &[&PartitionSpec],
) -> Result<Vec<PartitionSpec>> {
    let columns = schema.columns_with(schema.partitioning.columns());
    if columns.is_empty() {
        return Err(Error::invalid("The table is not partitioned"));
    }
    let partitions = match definition {
        PartitionDefinition::Named { name, if_not_exists: true, .. }
            if existing.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) =>
        {
            Vec::new()
        }
        PartitionDefinition::Named { name, values, .. } => {
            check_name("partition", &name)?;
            let bounds =
                bounds(values, &columns, existing).map_err(|error| error.context(format!("Partition {name}")))?;
            vec![PartitionSpec { name, bounds }]
        }
        PartitionDefinition::Series { start, end, step, unit } => series(&start, &end, step, unit, &columns)?,
    };
    partitions.iter().try_for_each(|partition| check_fit(partition, &schema.partitioning, columns[0]))?;
    Ok(partitions)
}

fn check_fit(partition: &PartitionSpec, partitioning: &Partitioning, first_column: &Column) -> Result<()> {
    let problem = match (partitioning, &partition.bounds) {
        (Partitioning::List(_) | Partitioning::AutoList(_), Bounds::List(_)) => return Ok(()),
        (Partitioning::List(_) | Partitioning::AutoList(_), _) => {
            "needs VALUES IN, as the table is partitioned by list"
        }
        (_, Bounds::Range { lower, upper }) if lower >= upper => {
            "holds no value: its lower bound must be below its upper"
        }
        (&Partitioning::AutoRange { unit, step, .. }, Bounds::Range { lower, upper }) => {
            let starts_period = |bound: &Scalar| {
                periods::to_time(bound, &first_column.column_type)
                    .is_none_or(|time| periods::floor(time, unit, step) == Some(time))
            };
            if starts_period(&lower[0]) && starts_period(&upper[0]) {
                return Ok(());
            }
            "must begin and end where the table's automatic partitions do"
        }
        (_, Bounds::Range { .. }) => return Ok(()),
        _ => "needs a range, as the table is partitioned by range",
    };
    Err(Error::invalid(format!("Partition {} {problem}", partition.name)))
}

fn bounds(values: PartitionValues, columns: &[&Column], existing: &[&PartitionSpec]) -> Result<Bounds> {
    match values {
        PartitionValues::Between(lower, upper) => {
            Ok(Bounds::Range { lower: range_key(lower, columns)?, upper: range_key(upper, columns)? })
        }
        PartitionValues::LessThan(upper) => {
            let upper = range_key(upper, columns)?;
            let ends = existing
                .iter()
                .filter_map(|other| if let Bounds::Range { upper, .. } = &other.bounds { Some(upper) } else { None });
            let lower =
                ends.filter(|end| **end < upper).max().cloned().unwrap_or_else(|| vec![Scalar::Min; columns.len()]);
            Ok(Bounds::Range { lower, upper })
        }
        PartitionValues::In(keys) => {
            let keys = keys.into_iter().map(|key| list_key(key, columns)).collect::<Result<Vec<_>>>()?;
            if keys.iter().collect::<HashSet<_>>().len() < keys.len() {
                return Err(Error::invalid("a value is listed twice"));
            }
            Ok(Bounds::List(keys))
        }
    }
}

/// Values that are left out are the least there are.
fn range_key(values: Vec<BoundValue>, columns: &[&Column]) -> Result<Vec<Scalar>> {
    if values.len() > columns.len() {
        return Err(wrong_length(columns));
    }
    let bound = |(value, column): (BoundValue, &&Column)| match value {
        BoundValue::Null => Err(Error::invalid("a range cannot be bounded by NULL")),
        BoundValue::Max => Ok(Scalar::Max),
        BoundValue::Text(text) if least_value(&column.column_type).is_none_or(|least| least != text) => {
            scalar::parse(&text, &column.column_type)
        }
        BoundValue::Min | BoundValue::Text(_) => Ok(Scalar::Min),
    };
    let mut key = values.into_iter().zip(columns).map(bound).collect::<Result<Vec<_>>>()?;
    key.resize(columns.len(), if key == [Scalar::Max] { Scalar::Max } else { Scalar::Min });
    Ok(key)
}

fn list_key(values: Vec<BoundValue>, columns: &[&Column]) -> Result<Vec<Scalar>> {
    if values.len() != columns.len() {
        return Err(wrong_length(columns));
    }
    let value = |(value, column): (BoundValue, &&Column)| match value {
        BoundValue::Null => Ok(Scalar::Null),
        BoundValue::Text(text) => scalar::parse(&text, &column.column_type),
        BoundValue::Min | BoundValue::Max => Err(Error::invalid("a list cannot hold MINVALUE or MAXVALUE")),
    };
    values.into_iter().zip(columns).map(value).collect()
}

fn wrong_length(columns: &[&Column]) -> Error {
    Error::invalid(format!("its values do not match the table's {} partition column(s)", columns.len()))
}

/// The last partition stops at `end`, even within its period.
fn series(
    start: &str,
    end: &str,
    step: u32,
    unit: Option<TimeUnit>,
    columns: &[&Column],
) -> Result<Vec<PartitionSpec>> {
    let [column] = columns else {
        return Err(Error::invalid("A series of partitions needs a single partition column"));
    };
    let column_type = &column.column_type;
    let (start, end) = (scalar::parse(start, column_type)?, scalar::parse(end, column_type)?);
    let partitions: Vec<_> = match (unit, &start, &end) {
        _ if start >= end => return Err(Error::invalid("A series of partitions must start before it ends")),
        (Some(unit), ..) => {
            rules::check_time_column(column, unit)?;
            let times = periods::to_time(&start, column_type).zip(periods::to_time(&end, column_type));
            let (start, end) = times.ok_or_else(|| Error::internal("a date is out of range"))?;
            let edge =
                |index: i64| periods::advance(start, unit, index * i64::from(step)).map_or(end, |edge| edge.min(end));
            let spans = (0..).map(|index| (edge(index), edge(index + 1))).take_while(|(from, to)| from < to);
            spans.map(|span| periods::partition("p", span, unit, column_type)).take(MAX_NEW_PARTITIONS + 1).collect()
        }
        (None, &Scalar::Int(start), &Scalar::Int(end)) if column_type.is_integer() => {
            let partition = |from: i128| PartitionSpec {
                name: format!("p{from}").replace('-', "_"),
                bounds: Bounds::Range {
                    lower: vec![Scalar::Int(from)],
                    upper: vec![Scalar::Int(from.saturating_add(step.into()).min(end))],
                },
            };
            (start..end).step_by(step as usize).map(partition).take(MAX_NEW_PARTITIONS + 1).collect()
        }
        _ => {
            return Err(Error::invalid(format!(
                "A series of partitions over {column_type} needs a unit, as in INTERVAL 1 DAY"
            )));
        }
    };
    if partitions.len() > MAX_NEW_PARTITIONS { Err(too_many_partitions()) } else { Ok(partitions) }
}

/// None for NULL, for MAXVALUE, and for the minimum of a type that has no least value.
pub(crate) fn bound_text(bound: &Scalar, column_type: &ColumnType) -> Option<String> {
    if *bound == Scalar::Min { least_value(column_type) } else { scalar::to_text(bound, column_type) }
}

/// How the originals write a range that has no lower bound. Such a range also holds NULL.
fn least_value(column_type: &ColumnType) -> Option<String> {
    Some(match column_type {
        ColumnType::TinyInt => i8::MIN.to_string(),
        ColumnType::SmallInt => i16::MIN.to_string(),
        ColumnType::Int => i32::MIN.to_string(),
        ColumnType::BigInt => i64::MIN.to_string(),
        ColumnType::LargeInt => i128::MIN.to_string(),
        ColumnType::Date => "0000-01-01".to_owned(),
        ColumnType::DateTime { .. } => "0000-01-01 00:00:00".to_owned(),
        _ => return None,
    })
}

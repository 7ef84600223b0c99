//! The statements that read and change a table's history. [`crate::table::history`] does the work.

mod commands;
mod listings;
mod undo;
mod vacuum;

use std::collections::HashSet;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Schema, TimestampMicrosecondType};
use chrono::Utc;
use sqlparser::ast::Value;
use wharf_catalog::{ColumnType, Table, Version};

pub(crate) use self::commands::plan;
pub(crate) use self::listings::{describe, tags};
use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::ast::Moment;
use crate::sql::{ExprCompiler, NamedTable, PastRequest, SessionValues};
use crate::table::{history, named_partition};
use crate::values::convert;

pub(crate) fn read(
    table: &Table,
    partitions: Option<&[String]>,
    request: &PastRequest,
    scope: &Scope,
) -> Result<NamedTable> {
    let core = &scope.core;
    match request {
        PastRequest::At(moment) => {
            let outline = core.catalog.outline_at(table, version_at(table, moment, scope)?)?;
            let ids = |names: &[String]| {
                names.iter().map(|name| Ok(named_partition(&outline, name)?.id)).collect::<Result<HashSet<_>>>()
            };
            let (partitions, columns) = (partitions.map(ids).transpose()?, outline.schema.visible_columns());
            let column_spellings = columns.iter().map(|column| column.name.clone()).collect();
            Ok(NamedTable { provider: history::table_at(core, outline, partitions)?, column_spellings })
        }
        PastRequest::Changes(first, last) => {
            let first = version_at(table, first, scope)?.max(Version(1));
            let last = last.as_ref().map_or(Ok(table.version), |last| version_at(table, last, scope))?;
            // One past the last is what a reader that has caught up asks for.
            if first.0 - 1 > last.0 {
                return Err(Error::invalid(format!(
                    "table_changes cannot start at version {first}, since it ends at version {last}"
                )));
            }
            history::changes(core, &core.catalog.outline_at(table, last)?, first)
        }
    }
}

/// The version need not be a kept one, unless it is found by its time.
fn version_at(table: &Table, moment: &Moment, scope: &Scope) -> Result<Version> {
    let catalog = &scope.core.catalog;
    let (Moment::Version(text) | Moment::Time(text)) = moment;
    let variable = text.starts_with('@').then(|| scope.variable(text)).transpose()?;
    if let Moment::Time(_) = moment {
        let time_ms = instant_ms(&variable.map_or_else(|| text.clone(), |value| value.to_string()), scope)?;
        let too_early = || {
            Error::invalid(format!(
                "Table {} has no kept version as old as {text}; DESCRIBE HISTORY lists those it has",
                table.name
            ))
        };
        return catalog
            .version_at(table, time_ms)?
            .filter(|&version| version >= table.oldest_version)
            .ok_or_else(too_early);
    }
    let text = match variable {
        Some(Value::Number(text, _) | Value::SingleQuotedString(text)) => text,
        _ => text.clone(),
    };
    if let Ok(number) = text.parse() {
        return Ok(Version(number));
    }
    let tag = catalog.tags(table.id)?.into_iter().find(|tag| tag.name == text);
    tag.map(|tag| tag.version).ok_or_else(|| {
        Error::invalid(format!("Table {} has no tag '{text}'; SHOW TAGS lists those it has", table.name))
    })
}

/// A time without a zone is in the session's.
fn instant_ms(expression: &str, scope: &Scope) -> Result<i64> {
    let zone = scope.zone()?;
    let value = ExprCompiler::new(zone.clone(), Utc::now()).value(expression, &Schema::empty())?.evaluate(&[], 1)?;
    let time = convert(&value, &ColumnType::DATETIME, &zone)?.values;
    let wall_clock = time.as_primitive::<TimestampMicrosecondType>().value_as_datetime(0).filter(|_| time.is_valid(0));
    let instant = wall_clock.and_then(|wall_clock| zone.instant(wall_clock));
    instant
        .map(|instant| instant.timestamp_millis())
        .ok_or_else(|| Error::invalid(format!("{expression} is not a date and time")))
}

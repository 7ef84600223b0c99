//! `table_changes`: the rows that each version added and removed, as queries would have seen them.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::datasource::ViewTable;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, ExprFunctionExt, LogicalPlan, LogicalPlanBuilder, cast, ident, lit, when};
use wharf_catalog::{ColumnId, KeyModel, Past, Schema, Table, Version};

use super::lineage::Lineage;
use super::marks::Choice;
use crate::error::{Error, Result};
use crate::sql::NamedTable;
use crate::table::Warehouse;
use crate::table::folded_scan::fold_rows;
use crate::table::hidden::{DELETED, FILE, ROW, VERSION};

const CHANGE_TYPE: &str = "_change_type";
const CHANGE_VERSION: &str = "_version";
/// The version that made a change, whether the row is the one after it, and how many rows its key has there.
const AT: &str = "__wharf_at";
const IS_NEW: &str = "__wharf_is_new";
const SIDES: &str = "__wharf_sides";

/// Those of the versions from `first` to that of `outline`, both included, with the columns of `outline`.
pub(crate) fn changes(warehouse: &Warehouse, outline: &Table, first: Version) -> Result<NamedTable> {
    let (schema, versions) = (&outline.schema, first.0..=outline.version.0);
    if let Some(name) = [CHANGE_TYPE, CHANGE_VERSION].into_iter().find(|name| schema.column(name).is_some()) {
        return Err(Error::invalid(format!(
            "table_changes adds the column {name}, which table {} already has",
            outline.name
        )));
    }
    let past = Arc::new(warehouse.blocking(|| warehouse.catalog.past(outline, Version(first.0 - 1)))?);
    // A tag keeps its own version, and none of those after it.
    if first.0 - 1 < past.current.oldest_version.0 && past.current.oldest_version.0 > 1 {
        return Err(wharf_catalog::Error::VersionNotKept {
            table: outline.name.clone(),
            version: Version(first.0 - 1),
        }
        .into());
    }
    let mut rows = match schema.model {
        KeyModel::Aggregate => folded_sides(&past, schema, &versions)?,
        _ => stored_sides(&past, schema, &versions)?,
    };
    let side = |new: &str, old: &str| when(ident(IS_NEW), lit(new)).otherwise(lit(old));
    let mut change_type = side("insert", "delete")?;
    if schema.model != KeyModel::Duplicate {
        let sides = Expr::from(WindowFunction::new(count_udaf(), vec![lit(1)]))
            .partition_by(key(schema).chain([ident(AT)]).collect());
        rows = rows.window([sides.build()?.alias(SIDES)])?;
        change_type =
            when(ident(SIDES).eq(lit(2i64)), side("update_postimage", "update_preimage")?).otherwise(change_type)?;
    }
    let added = [cast(change_type, DataType::Utf8View).alias(CHANGE_TYPE), ident(AT).alias(CHANGE_VERSION)];
    let plan = rows.project(visible(schema).chain(added))?.build()?;
    let spellings =
        schema.visible_columns().iter().map(|column| column.name.as_str()).chain([CHANGE_TYPE, CHANGE_VERSION]);
    Ok(NamedTable {
        provider: Arc::new(ViewTable::new(plan, None)),
        column_spellings: spellings.map(str::to_owned).collect(),
    })
}

fn visible(schema: &Schema) -> impl Iterator<Item = Expr> {
    schema.visible_columns().iter().map(|column| ident(column.name.to_lowercase()))
}

pub(super) fn key(schema: &Schema) -> impl Iterator<Item = Expr> {
    visible(schema).take(schema.key.len())
}

/// A row that was dead on arrival was never seen, and neither is a tombstone.
fn stored_sides(past: &Arc<Past>, schema: &Schema, versions: &RangeInclusive<i64>) -> Result<LogicalPlanBuilder> {
    let side = |choice, at: &str| {
        let is_upsert =
            schema.column_with(ColumnId::DELETE_SIGN).map(|sign| ident(sign.name.to_lowercase()).eq(lit(0i8)));
        let was_seen = ident(DELETED).is_null().or(ident(DELETED).not_eq(ident(VERSION)));
        let rows =
            Lineage::plan(past, schema, vec![choice])?.filter(is_upsert.into_iter().fold(was_seen, Expr::and))?;
        Ok::<_, Error>(rows.project(visible(schema).chain([ident(at).alias(AT), lit(at == VERSION).alias(IS_NEW)]))?)
    };
    Ok(side(Choice::DeletedIn(versions.clone()), DELETED)?
        .union(side(Choice::AddedIn(versions.clone()), VERSION)?.build()?)?)
}

/// Each key that a version touched, folded as it was before and after.
fn folded_sides(past: &Arc<Past>, schema: &Schema, versions: &RangeInclusive<i64>) -> Result<LogicalPlanBuilder> {
    let touched_key = |index: usize| format!("__wharf_key_{index}");
    let touched = |choice, at: &str, is_new: bool| {
        let key = key(schema).enumerate().map(|(index, column)| column.alias(touched_key(index)));
        Ok::<_, Error>(
            Lineage::plan(past, schema, vec![choice])?
                .project(key.chain([ident(at).alias(AT), lit(is_new).alias(IS_NEW)]))?,
        )
    };
    let (added, deleted) = (|| Choice::AddedIn(versions.clone()), || Choice::DeletedIn(versions.clone()));
    let events = touched(added(), VERSION, true)?
        .union(touched(added(), VERSION, false)?.build()?)?
        .union(touched(deleted(), DELETED, true)?.build()?)?
        .union(touched(deleted(), DELETED, false)?.build()?)?
        .distinct()?;
    let rows = Lineage::plan(past, schema, vec![Choice::VisibleAt(past.since), added()])?.build()?;
    let pairs = schema.columns[..schema.key.len()]
        .iter()
        .enumerate()
        .map(|(index, column)| (touched_key(index), column.name.to_lowercase()));
    let seen_at = || when(ident(IS_NEW), ident(AT)).otherwise(ident(AT) - lit(1i64));
    let is_visible = ident(VERSION).lt_eq(seen_at()?).and(ident(DELETED).is_null().or(ident(DELETED).gt(seen_at()?)));
    let joined = join_keys(events, rows, JoinType::Inner, pairs)?.filter(is_visible)?;
    Ok(fold_rows(joined, schema, &[AT, IS_NEW], &[VERSION, FILE, ROW])?)
}

/// On pairs of column names. NULL is a key like any other.
pub(super) fn join_keys(
    left: LogicalPlanBuilder,
    right: LogicalPlan,
    kind: JoinType,
    pairs: impl Iterator<Item = (String, String)>,
) -> Result<LogicalPlanBuilder> {
    let column = Column::new_unqualified;
    let keys: (Vec<_>, Vec<_>) = pairs.map(|(left, right)| (column(left), column(right))).unzip();
    Ok(left.join_detailed(right, kind, keys, None, NullEquality::NullEqualsNull)?)
}

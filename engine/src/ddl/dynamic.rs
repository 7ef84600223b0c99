//! `dynamic_partition.*`: partitions that are made ahead of the clock and dropped behind it.

use chrono::{NaiveDateTime, TimeDelta, Utc};
use wharf_catalog::{
    Bounds, ColumnType, Origin, PartitionSpec, Partitioning, Scalar, Schema, Table, TableEdit, TimeUnit,
};

use super::{check_name, properties, rules};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::periods;
use crate::properties::Properties;
use crate::table::{MAX_NEW_PARTITIONS, too_many_partitions};
use crate::zone::Zone;

pub(super) struct DynamicPartitions {
    unit: TimeUnit,
    /// In periods from the present one. Partitions that end before it are dropped.
    first_kept: Option<i64>,
    first_created: i64,
    last_created: i64,
    prefix: String,
    /// How long after a Monday or the first of a month a period starts.
    shift: TimeDelta,
    zone: Option<Zone>,
    column_type: ColumnType,
}

impl DynamicPartitions {
    /// None if the table has no such properties, or they are switched off.
    pub fn take(properties: &mut Properties, schema: &Schema) -> Result<Option<Self>> {
        let mut number =
            |name: &str| properties.take_parsed::<i32>(&[&format!("dynamic_partition.{name}")], "a whole number");
        let (start, end, history) = (number("start")?, number("end")?, number("history_partition_num")?);
        let (day_of_week, day_of_month) =
            (number("start_day_of_week")?.unwrap_or(1), number("start_day_of_month")?.unwrap_or(1));
        let is_enabled = properties.take_bool(&["dynamic_partition.enable"])?;
        let creates_history = properties.take_bool(&["dynamic_partition.create_history_partition"])?;
        let unit =
            properties.take(&["dynamic_partition.time_unit"]).map(|name| periods::unit_named(&name)).transpose()?;
        let prefix = properties.take(&["dynamic_partition.prefix"]).unwrap_or_else(|| "p".to_owned());
        let zone = properties.take(&["dynamic_partition.time_zone"]).map(|name| name.parse()).transpose()?;
        // Doris prints "NULL" for none. Passing over real periods would drop partitions that they protect.
        let reserved = properties.take(&["dynamic_partition.reserved_history_periods"]);
        if reserved.is_some_and(|periods| !periods.eq_ignore_ascii_case("NULL")) {
            return Err(Error::unsupported("dynamic_partition.reserved_history_periods is not supported"));
        }
        if !is_enabled.unwrap_or(unit.is_some() || start.is_some() || end.is_some()) {
            return Ok(None);
        }
        let (Some(unit), Some(end @ 0..), None | Some(..=0)) = (unit, end, start) else {
            return Err(Error::invalid(
                "dynamic_partition needs a time_unit, an end of 0 or more, and no start above 0",
            ));
        };
        if !(1..=7).contains(&day_of_week) || !(1..=28).contains(&day_of_month) {
            return Err(Error::invalid("start_day_of_week must be from 1 to 7, and start_day_of_month from 1 to 28"));
        }
        check_name("partition", &prefix)?;
        let days = match unit {
            TimeUnit::Week => day_of_week - 1,
            TimeUnit::Month => day_of_month - 1,
            _ => 0,
        };
        // The originals write the least integer for "never".
        let first_kept = start.filter(|&start| start != i32::MIN).map(i64::from);
        let first_created = match (creates_history, history.filter(|&count| count > 0)) {
            (Some(false), _) | (None, None) => 0,
            (_, Some(count)) => i64::from(-count).max(first_kept.unwrap_or(i64::MIN)),
            (Some(true), None) => first_kept.ok_or_else(|| Error::invalid("create_history_partition needs a start"))?,
        };
        if i64::from(end) - first_created >= MAX_NEW_PARTITIONS as i64 {
            return Err(too_many_partitions());
        }
        let (column_type, shift) = (time_column(schema, unit, days)?, TimeDelta::days(days.into()));
        Ok(Some(Self { unit, first_kept, first_created, last_created: end.into(), prefix, shift, zone, column_type }))
    }

    fn apply(&self, edit: &mut TableEdit, now: NaiveDateTime) -> Result<()> {
        if let Some(oldest) = self.first_kept.and_then(|offset| self.start_of(offset, now)) {
            let oldest = periods::to_scalar(oldest, &self.column_type);
            let has_expired = |bounds: &Bounds| matches!(bounds, Bounds::Range { upper, .. } if upper[0] <= oldest && oldest != Scalar::Max);
            let expired = edit.table().partitions.iter().filter(|partition| has_expired(&partition.spec.bounds));
            for id in expired.map(|partition| partition.id).collect::<Vec<_>>() {
                match edit.drop_partition(id) {
                    // It goes in a later round.
                    Err(wharf_catalog::Error::AwaitsCommit { .. }) => {}
                    outcome => outcome?,
                }
            }
        }
        for wanted in (self.first_created..=self.last_created).filter_map(|offset| self.period(offset, now)) {
            let clashes = |other: &PartitionSpec| {
                other.name.eq_ignore_ascii_case(&wanted.name) || other.bounds.overlaps(&wanted.bounds)
            };
            if !edit.table().partitions.iter().any(|other| clashes(&other.spec)) {
                edit.add_partition(wanted)?;
            }
        }
        Ok(())
    }

    fn start_of(&self, offset: i64, now: NaiveDateTime) -> Option<NaiveDateTime> {
        periods::advance(periods::floor(now - self.shift, self.unit, 1)?, self.unit, offset)?
            .checked_add_signed(self.shift)
    }

    fn period(&self, offset: i64, now: NaiveDateTime) -> Option<PartitionSpec> {
        let span = (self.start_of(offset, now)?, self.start_of(offset + 1, now)?);
        Some(periods::partition(&self.prefix, span, self.unit, &self.column_type))
    }
}

fn time_column(schema: &Schema, unit: TimeUnit, shift_days: i32) -> Result<ColumnType> {
    let fits = match schema.partitioning {
        Partitioning::Range(ref columns) => columns.len() == 1,
        Partitioning::AutoRange { unit: own, step, .. } => (own, step, shift_days) == (unit, 1, 0),
        _ => false,
    };
    if !fits {
        let need = "PARTITION BY RANGE on one column, or automatic partitions of the same unit";
        return Err(Error::invalid(format!("dynamic_partition needs {need}")));
    }
    let column = schema.columns_with(schema.partitioning.columns())[0];
    rules::check_time_column(column, unit).map(|()| column.column_type.clone())
}

pub(crate) async fn keep_dynamic_partitions(core: &Core, table: &Table) -> Result<()> {
    let rule = |table: &Table| DynamicPartitions::take(&mut properties::of(&table.schema), &table.schema);
    if rule(table)?.is_none() {
        return Ok(());
    }
    // The rule is read again under the lock, in case it has just been switched off.
    let keep = |edit: &mut TableEdit| match rule(edit.table())? {
        Some(rule) => rule.apply(edit, rule.zone.as_ref().unwrap_or(&core.zone).wall_clock(Utc::now())),
        None => Ok(()),
    };
    let (_lock, origin) =
        (core.gates.lock(table.id).await, Origin { operation: "DYNAMIC PARTITIONS", ..Origin::default() });
    core.blocking(|| core.catalog.alter_table(table, origin, keep))
}

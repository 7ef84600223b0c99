//! Carries out a [`Mapping`], batch by batch. Each row ends as loaded, rejected or unselected:
//!
//! ```text
//! PRECEDING FILTER → SET → convert → strict check → generated columns → WHERE → NOT NULL, bounds → partition
//! ```
//!
//! A rejected row counts once, under its first fault. A changed value counts only if its row loads.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_empty_array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::compute::kernels::numeric::neg;
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef, UInt32Type, UInt64Type};
use chrono::DateTime;
use wharf_catalog::{Action, Column, ColumnType};

use super::mapping::{ColumnSource, Mapping};
use super::receipt::{Detail, Place, Receipt, Subject, clip};
use crate::error::{Error, Result};
use crate::sql::{Compiled, ExprCompiler};
use crate::table::{Router, logical_schema, loose_batch};
use crate::values::{Converted, convert, convert_keeping_dictionaries, out_of_bounds, text_at};
use crate::zone::Zone;

/// How much of a value a reason quotes.
const QUOTED_BYTES: usize = 100;

pub(super) struct Converter {
    mapping: Arc<Mapping>,
    /// The table's columns, all nullable.
    schema: SchemaRef,
    preceding_filter: Option<Compiled>,
    recipes: Vec<Recipe>,
    filters: Vec<Compiled>,
    /// None if every row has a partition.
    router: Option<Router>,
    rows_seen: u64,
}

enum Recipe {
    Field(usize),
    FromFields(Compiled),
    FromColumns(Compiled, Zone),
}

/// A column's values before and after conversion.
struct Filled {
    source: ArrayRef,
    converted: Converted,
}

impl Converter {
    /// Fails for any fault that does not depend on a row.
    pub fn new(mapping: Arc<Mapping>, fields: &Fields) -> Result<Self> {
        let now = DateTime::from_timestamp_micros(mapping.now).unwrap_or_default();
        let compiler = ExprCompiler::new(mapping.zone.clone(), now);
        let (fields, schema) = (Schema::new(fields[..mapping.fields.len()].to_vec()), row_schema(&mapping));
        let recipe = |(column, source): (&Column, &ColumnSource)| {
            let recipe = match (source, &column.generated) {
                (_, Some(generated)) => {
                    let zone: Zone = generated.time_zone.parse()?;
                    Recipe::FromColumns(
                        ExprCompiler::new(zone.clone(), now).value(&generated.expression, &schema)?,
                        zone,
                    )
                }
                (ColumnSource::Field(position), _) => Recipe::Field(*position),
                (ColumnSource::Expression(text) | ColumnSource::Default(text), _) => {
                    Recipe::FromFields(compiler.value(text, &fields)?)
                }
                (ColumnSource::Generated, None) => return Err(Error::internal("the column is not generated")),
            };
            let data_type = match &recipe {
                Recipe::Field(position) => fields.field(*position).data_type(),
                Recipe::FromFields(expr) | Recipe::FromColumns(expr, _) => &expr.data_type,
            };
            convert(&new_empty_array(data_type), &column.column_type, &mapping.zone)?;
            Ok(recipe)
        };
        let sources = mapping.target.schema.columns.iter().zip(&mapping.columns);
        let recipes =
            sources.map(|pair| recipe(pair).map_err(|error| error.context(format!("Column {}", pair.0.name))));
        let preceding_filter = mapping.preceding_filter.as_ref().map(|text| compiler.condition(text, &fields));
        let filters = mapping.filters.iter().map(|text| compiler.condition(text, &schema));
        let partitioning = &mapping.target.schema.partitioning;
        let is_routed =
            mapping.partitions.is_some() || !(partitioning.is_automatic() || partitioning.columns().is_empty());
        Ok(Self {
            recipes: recipes.collect::<Result<_>>()?,
            preceding_filter: preceding_filter.transpose().map_err(|error| error.context("PRECEDING FILTER"))?,
            filters: filters
                .collect::<Result<_>>()
                .map_err(|error| error.context("WHERE reads the table's columns"))?,
            router: is_routed.then(|| Router::new(&mapping.target)),
            rows_seen: 0,
            schema,
            mapping,
        })
    }

    /// `input` is the fields, followed by each row's split, line and text if it came from a file.
    pub fn convert(&mut self, mut input: RecordBatch, receipt: &Receipt) -> Result<RecordBatch> {
        let (mapping, scanned, first_line) = (self.mapping.clone(), input.num_rows(), self.rows_seen + 1);
        self.rows_seen += scanned as u64;
        if let Some(condition) = &self.preceding_filter {
            input = keep(&input, condition.test(input.columns(), scanned)?)?;
        }
        let (rows, columns) = (input.num_rows(), &mapping.target.schema.columns);
        let (filled, values) = self.fill(&input)?;
        let alive = BooleanBuffer::new_set(rows);
        let mut verdicts = Verdicts { mapping: &mapping, input: &input, first_line, receipt, alive, rejected: 0 };

        for ((column, filled), recipe) in columns.iter().zip(&filled).zip(&self.recipes) {
            if mapping.strict && matches!(recipe, Recipe::Field(_)) {
                verdicts.reject(filled.converted.nulled.as_ref(), column, filled, |value| misfit(value, column));
            }
        }
        for condition in &self.filters {
            verdicts.alive = &verdicts.alive & &condition.test(&values, rows)?;
        }
        for (column, filled) in columns.iter().zip(&filled) {
            verdicts.check(column, filled);
        }
        self.check_partitions(&values, &filled, &mut verdicts)?;
        for (column, filled) in columns.iter().zip(&filled) {
            verdicts.note_changes(column, filled);
        }

        let loaded = verdicts.alive.count_set_bits();
        receipt.count_rows(loaded, scanned - loaded - verdicts.rejected);
        keep(&loose_batch(&self.schema, values, rows)?, verdicts.alive)
    }

    fn fill(&self, input: &RecordBatch) -> Result<(Vec<Filled>, Vec<ArrayRef>)> {
        let (rows, columns) = (input.num_rows(), &self.mapping.target.schema.columns);
        let fill = |source: ArrayRef, column: &Column, zone| {
            let mut converted = convert_keeping_dictionaries(&source, &column.column_type, zone)?;
            if self.mapping.negative && column.aggregate.is_some() {
                converted.values = neg(&converted.values).map_err(|error| Error::from(error).context("NEGATIVE"))?;
            }
            Ok::<_, Error>(Filled { source, converted })
        };
        let mut filled = Vec::with_capacity(columns.len());
        for (column, recipe) in columns.iter().zip(&self.recipes) {
            let source = match recipe {
                Recipe::Field(position) => input.column(*position).clone(),
                Recipe::FromFields(expr) => expr.evaluate(input.columns(), rows)?,
                Recipe::FromColumns(..) => new_null_array(&DataType::Null, rows),
            };
            filled.push(fill(source, column, &self.mapping.zone)?);
        }
        let mut values: Vec<_> = filled.iter().map(|filled| filled.converted.values.clone()).collect();
        for (position, recipe) in self.recipes.iter().enumerate() {
            if let Recipe::FromColumns(expr, zone) = recipe {
                filled[position] = fill(expr.evaluate(&values, rows)?, &columns[position], zone)?;
                values[position] = filled[position].converted.values.clone();
            }
        }
        Ok((filled, values))
    }

    fn check_partitions(&mut self, values: &[ArrayRef], filled: &[Filled], verdicts: &mut Verdicts) -> Result<()> {
        let schema = &self.mapping.target.schema;
        let (Some(router), Some(&position)) =
            (&mut self.router, schema.positions(schema.partitioning.columns()).first())
        else {
            return Ok(());
        };
        let (found, column, filled) = (router.find(values)?, &schema.columns[position], &filled[position]);
        if !schema.partitioning.is_automatic() {
            let homeless = BooleanBuffer::collect_bool(found.len(), |row| found[row].is_none());
            let reason = |_: &str| "The row is out of partition ranges. Please add a new partition.".to_owned();
            verdicts.reject(Some(&homeless), column, filled, reason);
        }
        if let Some(allowed) = &self.mapping.partitions {
            let is_allowed = |index| allowed.binary_search(&router.partition(index).name).is_ok();
            let elsewhere = BooleanBuffer::collect_bool(found.len(), |row| !found[row].is_some_and(is_allowed));
            let reason = |_: &str| format!("The row is outside the partitions named: {}", allowed.join(", "));
            verdicts.reject(Some(&elsewhere), column, filled, reason);
        }
        Ok(())
    }
}

/// What has become of the rows of one batch so far.
struct Verdicts<'a> {
    mapping: &'a Mapping,
    input: &'a RecordBatch,
    /// The number of the first row, if the rows are not from a file.
    first_line: u64,
    receipt: &'a Receipt,
    alive: BooleanBuffer,
    rejected: usize,
}

impl Verdicts<'_> {
    fn check(&mut self, column: &Column, filled: &Filled) {
        let Converted { values, nulled, .. } = &filled.converted;
        if !column.nullable {
            let reason = format!("NULL value in non-nullable column '{}'", column.name);
            self.reject(nulled.as_ref(), column, filled, |value| format!("{reason}: {}", misfit(value, column)));
            let nulls = values.logical_nulls().filter(|nulls| nulls.null_count() > 0).map(|nulls| !nulls.inner());
            self.reject(nulls.as_ref(), column, filled, |_| reason.clone());
        }
        self.reject(out_of_bounds(values, &column.column_type).as_ref(), column, filled, |value| {
            too_large(value, column)
        });
    }

    fn note_changes(&self, column: &Column, filled: &Filled) {
        let Converted { nulled, truncated, .. } = &filled.converted;
        if let Some(rows) = nulled {
            self.record(Action::Nulled, rows, column, filled, |value| {
                format!("{}; loaded as NULL", misfit(value, column))
            });
        }
        if let Some(rows) = truncated {
            let reason =
                |value: &str| format!("Value '{}' was cut to fit {}", clip(value, QUOTED_BYTES), column.column_type);
            self.record(Action::Truncated, rows, column, filled, reason);
        }
    }

    fn reject(
        &mut self,
        rows: Option<&BooleanBuffer>,
        column: &Column,
        filled: &Filled,
        reason: impl Fn(&str) -> String,
    ) {
        let Some(rows) = rows else { return };
        self.rejected += self.record(Action::Rejected, rows, column, filled, reason);
        self.alive = &self.alive & &!rows;
    }

    /// Records those of the rows that are still alive, and returns their number.
    fn record(
        &self,
        action: Action,
        rows: &BooleanBuffer,
        column: &Column,
        filled: &Filled,
        reason: impl Fn(&str) -> String,
    ) -> usize {
        let rows = rows & &self.alive;
        let count = rows.count_set_bits();
        let describe = |row| {
            let value = text_at(&filled.source, row);
            Detail { reason: reason(value.as_deref().unwrap_or("NULL")), value, raw_row: self.raw_row(row) }
        };
        let subject = Subject { table: self.mapping.target.name.clone(), column: Some(column.name.clone()), action };
        self.receipt.record(subject, count, rows.set_indices().map(|row| (self.place(row), row)), describe);
        count
    }

    fn place(&self, row: usize) -> Place {
        match &self.input.columns()[self.mapping.fields.len()..] {
            [splits, lines, _] => Place {
                split: splits.as_primitive::<UInt32Type>().value(row),
                line: lines.as_primitive::<UInt64Type>().value(row),
            },
            _ => Place { split: 0, line: self.first_line + row as u64 },
        }
    }

    fn raw_row(&self, row: usize) -> String {
        let (fields, origin) = self.input.columns().split_at(self.mapping.fields.len());
        origin.last().and_then(|text| text_at(text, row)).unwrap_or_else(|| row_text(fields, row))
    }
}

pub(super) fn row_schema(mapping: &Mapping) -> SchemaRef {
    let table = logical_schema(&mapping.target.schema);
    Arc::new(Schema::new(
        table.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect::<Fields>(),
    ))
}

pub(super) fn row_text(columns: &[ArrayRef], row: usize) -> String {
    let values: Vec<_> =
        columns.iter().map(|values| text_at(values, row).unwrap_or_else(|| "NULL".to_owned())).collect();
    format!("[{}]", values.join(", "))
}

fn misfit(value: &str, column: &Column) -> String {
    format!(
        "Value '{}' does not convert to {} for column '{}'",
        clip(value, QUOTED_BYTES),
        column.column_type,
        column.name
    )
}

fn too_large(value: &str, column: &Column) -> String {
    let (quoted, Column { name, column_type, .. }) = (clip(value, QUOTED_BYTES), column);
    match column_type.max_bytes() {
        Some(limit) if !matches!(column_type, ColumnType::Varbinary { .. }) => {
            format!("String '{quoted}'(length={}) is too long. The max length of '{name}' is {limit}", value.len())
        }
        _ => format!("Value '{quoted}' is out of range. The type of '{name}' is {column_type}"),
    }
}

/// When few rows remain their text is copied, so that they do not keep a whole read buffer alive.
fn keep(batch: &RecordBatch, rows: BooleanBuffer) -> Result<RecordBatch> {
    let kept = rows.count_set_bits();
    if kept == batch.num_rows() {
        return Ok(batch.clone());
    }
    let filtered = filter_record_batch(batch, &BooleanArray::new(rows, None))?;
    let compact = |values: &ArrayRef| match values.as_string_view_opt() {
        Some(text) if kept < batch.num_rows() / 4 => Arc::new(text.gc()) as ArrayRef,
        _ => values.clone(),
    };
    loose_batch(&filtered.schema(), filtered.columns().iter().map(compact).collect(), kept)
}

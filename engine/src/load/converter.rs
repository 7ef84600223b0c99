//! Carries out a [`Mapping`], batch by batch. Each row ends as loaded, rejected or unselected:
//!
//! ```text
//! PRECEDING FILTER → SET → convert → strict check → generated columns → WHERE → NOT NULL, bounds → partition
//! ```
//!
//! A rejected row counts once, under its first fault. A changed value counts only if its row loads.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, new_empty_array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::numeric::neg;
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use chrono::DateTime;
use wharf_catalog::{Column, ColumnType};

use super::mapping::{ColumnSource, Mapping};
use super::receipt::Receipt;
use super::verdicts::{Filled, Verdicts, misfit};
use crate::error::{Error, Result};
use crate::sql::{Compiled, ExprCompiler};
use crate::table::{Router, logical_schema, loose_batch};
use crate::values::{Converted, convert, convert_keeping_dictionaries};
use crate::zone::Zone;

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
                converted = negated(converted, &column.column_type, zone)?;
            }
            Ok::<_, Error>(Filled { source, converted, lost: None })
        };
        let compute = |expr: &Compiled, row: &[ArrayRef], column, zone| {
            let source = expr.evaluate(row, rows)?;
            let lost = expr.lost_rows(row, &source).map(|lost| (lost, expr.inputs(row)));
            Ok::<_, Error>(Filled { lost, ..fill(source, column, zone)? })
        };
        let (mut filled, zone) = (Vec::with_capacity(columns.len()), &self.mapping.zone);
        for (column, recipe) in columns.iter().zip(&self.recipes) {
            filled.push(match recipe {
                Recipe::Field(position) => fill(input.column(*position).clone(), column, zone)?,
                Recipe::FromFields(expr) => compute(expr, input.columns(), column, zone)?,
                Recipe::FromColumns(..) => fill(new_null_array(&DataType::Null, rows), column, zone)?,
            });
        }
        let mut values: Vec<_> = filled.iter().map(|filled| filled.converted.values.clone()).collect();
        for (position, recipe) in self.recipes.iter().enumerate() {
            if let Recipe::FromColumns(expr, zone) = recipe {
                filled[position] = compute(expr, &values, &columns[position], zone)?;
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

/// The least integer of a type has no opposite in it, and so counts as a value that does not convert.
fn negated(converted: Converted, column_type: &ColumnType, zone: &Zone) -> Result<Converted> {
    if !column_type.is_integer() {
        return Ok(Converted { values: neg(&converted.values)?, ..converted });
    }
    converted.then(|values| convert(&neg(&cast(values, &DataType::Decimal256(40, 0))?)?, column_type, zone))
}

pub(super) fn row_schema(mapping: &Mapping) -> SchemaRef {
    let table = logical_schema(&mapping.target.schema);
    Arc::new(Schema::new(
        table.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect::<Fields>(),
    ))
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

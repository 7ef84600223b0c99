//! Carries out a [`Mapping`], batch by batch. Each row ends as loaded, rejected or unselected:
//!
//! ```text
//! PRECEDING FILTER → SET → convert → strict check → generated columns → WHERE → AUTO_INCREMENT
//!   → NOT NULL, bounds → partition
//! ```
//!
//! A rejected row counts once, under its first fault. A changed value counts only if its row loads.

use std::cell::LazyCell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int8Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::compute::kernels::numeric::neg;
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use wharf_catalog::{Column, ColumnId, ColumnType};

use super::keyed::value_for_new_key;
use super::mapping::{ColumnSource, Mapping};
use super::numbering::Numbering;
use super::receipt::Receipt;
use super::recipe::{Compilation, Recipe, placeholder};
use super::verdicts::{Filled, Verdicts, misfit};
use crate::error::{Error, Result};
use crate::kernels::select::RowFilter;
use crate::sql::{Compiled, ExprCompiler};
use crate::table::{Router, logical_schema};
use crate::values::{Converted, convert, loose_batch};
use crate::zone::Zone;

pub(super) struct Converter {
    mapping: Arc<Mapping>,
    /// The table's columns, all nullable.
    schema: SchemaRef,
    preceding_filter: Option<Compiled>,
    recipes: Vec<Recipe>,
    given: Vec<Given>,
    filters: Vec<Compiled>,
    /// None if every row has a partition.
    router: Option<Router>,
    rows_seen: u64,
}

/// In which rows a column has a value of its own. In the others the commit takes the stored one.
enum Given {
    Always,
    Never,
    /// With its flag in the presence column, and how a new key gets a value.
    Sometimes(usize, Option<Recipe>),
}

impl Converter {
    /// Fails for any fault that does not depend on a row.
    pub fn new(mapping: Arc<Mapping>, fields: &Fields) -> Result<Self> {
        let (fields, schema, table) =
            (Schema::new(fields[..mapping.fields.len()].to_vec()), row_schema(&mapping), &mapping.target.schema);
        let compiler = LazyCell::new(|| ExprCompiler::new(mapping.zone.clone(), mapping.now()));
        let compilation = Compilation { mapping: &mapping, fields: &fields, columns: &schema, compiler };
        let recipe = |(column, source): (&Column, &ColumnSource)| {
            compilation.recipe(column, source).map_err(|error| error.context(format!("Column {}", column.name)))
        };
        let given = |column: &Column| {
            let Some(partial) = &mapping.merge.partial else { return Ok(Given::Always) };
            Ok(match partial.given.iter().find(|(id, _)| *id == column.id) {
                None => Given::Never,
                Some((_, None)) => Given::Always,
                Some((_, Some(flag))) if column.generated.is_some() => Given::Sometimes(*flag, None),
                Some((_, Some(flag))) => Given::Sometimes(
                    *flag,
                    Some(recipe((column, &ColumnSource::Default(value_for_new_key(column, table))))?),
                ),
            })
        };
        let recipes = table.columns.iter().zip(&mapping.columns).map(recipe);
        let preceding_filter =
            mapping.preceding_filter.as_ref().map(|text| compilation.compiler.condition(text, &fields));
        let filters = mapping.filters.iter().map(|text| compilation.compiler.condition(text, &schema));
        let partitioning = &mapping.target.schema.partitioning;
        let is_routed =
            mapping.partitions.is_some() || !(partitioning.is_automatic() || partitioning.columns().is_empty());
        Ok(Self {
            recipes: recipes.collect::<Result<_>>()?,
            given: table.columns.iter().map(given).collect::<Result<_>>()?,
            preceding_filter: preceding_filter.transpose().map_err(|error| error.context("PRECEDING FILTER"))?,
            filters: filters
                .collect::<Result<_>>()
                .map_err(|error| error.context("WHERE reads the table's columns"))?,
            router: is_routed.then(|| Router::new(&mapping.target)),
            rows_seen: 0,
            schema: schema.clone(),
            mapping: mapping.clone(),
        })
    }

    /// `input` is the fields, followed by each row's split, line and text if it came from a file.
    pub fn convert(
        &mut self,
        mut input: RecordBatch,
        receipt: &Receipt,
        numbering: Option<&Numbering>,
    ) -> Result<RecordBatch> {
        let (mapping, scanned, first_line) = (self.mapping.clone(), input.num_rows(), self.rows_seen + 1);
        self.rows_seen += scanned as u64;
        if let Some(condition) = &self.preceding_filter {
            input = keep(&input, condition.test(input.columns(), scanned)?)?;
        }
        let (rows, columns) = (input.num_rows(), &mapping.target.schema.columns);
        let (mut filled, mut values) = self.fill(&input)?;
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
        self.check_keys_are_given(&filled, &mut verdicts);
        let sign = mapping.target.schema.position_of(ColumnId::DELETE_SIGN);
        let deletes = sign.map(|position| verdicts.check_sign(&columns[position], &filled[position]));
        if let Some((position, deletes)) = sign.zip(deletes.as_ref()) {
            values[position] = Arc::new(Int8Array::from_iter_values(deletes.iter().map(i8::from)));
        }
        if let Some(position) = columns.iter().position(Column::is_auto_increment) {
            let upserts =
                deletes.as_ref().map_or_else(|| verdicts.alive.clone(), |deletes| &verdicts.alive & &!deletes);
            let numbering = numbering.ok_or_else(|| Error::internal("a worker cannot draw AUTO_INCREMENT values"))?;
            values[position] = numbering.fill(mapping.target.table, &columns[position], &values[position], &upserts)?;
            filled[position].converted.values = values[position].clone();
        }
        let ordinary = || columns.iter().zip(&filled).enumerate().filter(|&(position, _)| Some(position) != sign);
        for (position, (column, filled)) in ordinary() {
            let needs_no_value = || {
                let deletes = deletes.clone().filter(|_| position >= mapping.target.schema.key.len());
                deletes.into_iter().chain(self.absent(&self.given[position], &input)).reduce(|a, b| &a | &b)
            };
            verdicts.check(column, filled, needs_no_value);
        }
        self.check_partitions(&values, &filled, &mut verdicts)?;
        for (_, (column, filled)) in ordinary() {
            verdicts.note_changes(column, filled);
        }

        let loaded = verdicts.alive.count_set_bits();
        receipt.count_rows(loaded, scanned - loaded - verdicts.rejected);
        keep(&loose_batch(&self.schema, values, rows)?, verdicts.alive)
    }

    fn fill(&self, input: &RecordBatch) -> Result<(Vec<Filled>, Vec<ArrayRef>)> {
        let (rows, columns, zone) = (input.num_rows(), &self.mapping.target.schema.columns, &self.mapping.zone);
        let mut filled = Vec::with_capacity(columns.len());
        for ((column, recipe), given) in columns.iter().zip(&self.recipes).zip(&self.given) {
            let mut own = if recipe.reads_columns() {
                placeholder(rows, column, zone)
            } else {
                recipe.fill(input.columns(), rows, column, zone)
            }?;
            if self.mapping.negative && column.aggregate.is_some() {
                own.converted = negated(own.converted, &column.column_type, zone)?;
            }
            if let (Given::Sometimes(_, Some(fallback)), Some(absent)) = (given, self.absent(given, input)) {
                let fallback = fallback.fill(input.columns(), rows, column, zone)?.converted.values;
                own.converted.values = zip(&BooleanArray::new(absent, None), &fallback, &own.converted.values)?;
            }
            filled.push(own);
        }
        let mut values: Vec<_> = filled.iter().map(|filled| filled.converted.values.clone()).collect();
        for (position, recipe) in self.recipes.iter().enumerate().filter(|(_, recipe)| recipe.reads_columns()) {
            filled[position] = recipe.fill(&values, rows, &columns[position], zone)?;
            values[position] = filled[position].converted.values.clone();
        }
        Ok((filled, values))
    }

    /// The rows that give a column no value of their own.
    fn absent(&self, given: &Given, input: &RecordBatch) -> Option<BooleanBuffer> {
        let Given::Sometimes(flag, _) = given else {
            return matches!(given, Given::Never).then(|| BooleanBuffer::new_set(input.num_rows()));
        };
        // The presence column is the last field.
        let flags = input.column(self.mapping.fields.len() - 1).as_string_view();
        Some(BooleanBuffer::collect_bool(flags.len(), |row| flags.value(row).as_bytes().get(*flag) != Some(&b'1')))
    }

    /// In a flexible update, a row without its key would change the row whose key is NULL.
    fn check_keys_are_given(&self, filled: &[Filled], verdicts: &mut Verdicts) {
        let schema = &self.mapping.target.schema;
        if schema.column_with(ColumnId::PRESENCE).is_none() {
            return;
        }
        for (position, column) in schema.columns[..schema.key.len()].iter().enumerate() {
            let ColumnSource::Field(field) = self.mapping.columns[position] else { continue };
            let absent = self.absent(&Given::Sometimes(field, None), verdicts.input);
            let reason = |_: &str| format!("The row lacks the key column '{}'", column.name);
            verdicts.reject(absent.as_ref(), column, &filled[position], reason);
        }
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

fn keep(batch: &RecordBatch, rows: BooleanBuffer) -> Result<RecordBatch> {
    let filter = RowFilter::new(rows);
    if filter.keeps_all() {
        return Ok(batch.clone());
    }
    let columns = batch.columns().iter().map(|values| filter.apply(values)).collect::<Result<_>>()?;
    loose_batch(batch.schema_ref(), columns, filter.count())
}

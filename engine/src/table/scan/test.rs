//! A condition that a scan applies to rows itself.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int32Type, Schema, SchemaRef};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{
    BinaryExpr, Column, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, Literal, NotExpr, lit,
};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_expr::{PhysicalExprRef, conjunction};

use super::KeyFilter;
use crate::error::Result;
use crate::kernels::fragments::Fragments;
use crate::kernels::masks::mask_of;
use crate::values::expanded;

#[derive(Debug)]
pub(super) struct Test {
    /// Positions in the scan's schema.
    pub columns: Vec<usize>,
    /// Those columns alone, all nullable.
    schema: SchemaRef,
    kind: Kind,
    /// A quicker way to the same result, and whether rows that match are the ones that pass.
    fragments: Option<(Fragments, bool)>,
    pub cost: Cost,
    /// A later operator drops the same rows, so the test may be left out.
    pub is_optional: bool,
}

#[derive(Debug)]
enum Kind {
    Expr(PhysicalExprRef),
    Keys(Arc<KeyFilter>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cost {
    /// It is quicker to test every row than to pick out those that are still selected.
    Comparison,
    Pattern,
    /// It may fail, so it comes last and in the order written, and sees no row that another has dropped.
    Unknown,
}

/// The schema that a test of some columns is compiled against.
pub(super) fn schema_of(columns: &[usize], schema: &Schema) -> SchemaRef {
    let fields = columns.iter().map(|&position| schema.field(position).clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Test {
    pub fn new(expr: PhysicalExprRef, columns: Vec<usize>, schema: SchemaRef) -> Self {
        Self {
            cost: cost(&expr),
            fragments: fragments(&expr),
            columns,
            schema,
            kind: Kind::Expr(expr),
            is_optional: false,
        }
    }

    /// `expr` may be over any schema that shares its names with the scan's.
    pub fn by_names(expr: PhysicalExprRef, schema: &Schema) -> Result<Self> {
        let columns = collect_columns(&expr).into_iter().map(|column| schema.index_of(column.name()));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        let schema = schema_of(&columns, schema);
        Ok(Self::new(reassign_expr_columns(expr, &schema)?, columns, schema))
    }

    pub fn of_keys(keys: Arc<KeyFilter>, column: usize, schema: &Schema) -> Self {
        let (columns, schema) = (vec![column], schema_of(&[column], schema));
        Self { columns, schema, kind: Kind::Keys(keys), fragments: None, cost: Cost::Comparison, is_optional: true }
    }

    /// Over its own columns. None for a test of keys.
    pub fn expr(&self) -> Option<&PhysicalExprRef> {
        if let Kind::Expr(expr) = &self.kind { Some(expr) } else { None }
    }

    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub fn is_ready(&self) -> bool {
        !matches!(&self.kind, Kind::Keys(keys) if keys.get().is_none())
    }

    /// What statistics can be checked against, over the scan's schema.
    pub fn outline(&self, schema: &Schema) -> Result<PhysicalExprRef> {
        let keys = match &self.kind {
            Kind::Expr(expr) => return Ok(reassign_expr_columns(expr.clone(), schema)?),
            Kind::Keys(keys) => keys.get().and_then(|keys| keys.bounds),
        };
        let field = self.schema.field(0);
        let bound = |(op, key): (Operator, i64)| {
            let key = ScalarValue::from(key).cast_to(field.data_type()).ok()?;
            Some(Arc::new(BinaryExpr::new(Arc::new(Column::new(field.name(), self.columns[0])), op, lit(key))) as _)
        };
        let sides =
            keys.into_iter().flat_map(|(least, greatest)| [(Operator::GtEq, least), (Operator::LtEq, greatest)]);
        Ok(conjunction(sides.filter_map(bound)))
    }

    /// The rows for which it is true.
    pub fn evaluate(&self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let columns = columns.iter().map(expanded).collect::<Result<Vec<_>>>()?;
        if let Some((fragments, wanted)) = &self.fragments
            && let Some(values) = columns[0].as_string_view_opt()
        {
            return Ok(fragments.test(values, *wanted));
        }
        let expr = match &self.kind {
            Kind::Expr(expr) => expr,
            Kind::Keys(keys) => {
                return keys.get().map_or(Ok(BooleanBuffer::new_set(rows)), |keys| keys.test(&columns[0]));
            }
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        let truths = arrow::compute::cast(&expr.evaluate(&batch)?.into_array(rows)?, &DataType::Boolean)?;
        let truths = truths.as_boolean();
        Ok(truths.nulls().map_or_else(|| truths.values().clone(), |nulls| truths.values() & nulls.inner()))
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Expr(expr) => expr.fmt(f),
            Kind::Keys(_) => write!(f, "{} IN join keys", self.schema.field(0).name()),
        }
    }
}

fn fragments(expr: &PhysicalExprRef) -> Option<(Fragments, bool)> {
    let like = expr.downcast_ref::<LikeExpr>().filter(|like| !like.case_insensitive() && like.expr().is::<Column>())?;
    let pattern = like.pattern().downcast_ref::<Literal>()?.value().try_as_str()??;
    Some((Fragments::of_pattern(pattern)?, !like.negated()))
}

fn cost(expr: &PhysicalExprRef) -> Cost {
    let mut worst = Cost::Comparison;
    _ = expr.exists(|part| {
        let compares = |binary: &BinaryExpr| binary.op().is_logic_operator() || binary.op().negate().is_some();
        let is_simple = part.is::<Column>() || part.is::<Literal>() || part.is::<InListExpr>() || part.is::<NotExpr>();
        let is_simple = is_simple || part.is::<IsNullExpr>() || part.is::<IsNotNullExpr>();
        if !is_simple && !part.downcast_ref().is_some_and(compares) {
            worst = worst.max(if part.is::<LikeExpr>() { Cost::Pattern } else { Cost::Unknown });
        }
        Ok(worst == Cost::Unknown)
    });
    worst
}

/// What a test says of each entry of a dictionary.
pub(super) struct Verdicts {
    /// 1 for an entry that passes.
    entries: Vec<u32>,
    /// Those that pass, if they are neighbours. Dictionaries of numbers are sorted, so they often are.
    run: Option<Range<u32>>,
    null_passes: bool,
}

impl Verdicts {
    /// An error may be about a value that no selected row has.
    pub fn new(test: &Test, dictionary: &ArrayRef) -> Result<Self> {
        let passed = test.evaluate(std::slice::from_ref(dictionary), dictionary.len())?;
        let mut runs = passed.set_slices().map(|(start, end)| start as u32..end as u32);
        Ok(Self {
            run: Some(runs.next().unwrap_or_default()).filter(|_| runs.next().is_none()),
            entries: passed.iter().map(u32::from).chain([0]).collect(),
            null_passes: test.evaluate(&[new_null_array(dictionary.data_type(), 1)], 1)?.value(0),
        })
    }

    pub fn none_passes(&self) -> bool {
        !self.null_passes && self.run.as_ref().is_some_and(Range::is_empty)
    }

    pub fn of_rows(&self, rows: &DictionaryArray<Int32Type>) -> BooleanBuffer {
        let (keys, entries, last) = (rows.keys().values(), &self.entries[..], self.entries.len() - 1);
        let passed = match self.run {
            Some(Range { start, end }) => mask_of(keys, |key| (key as u32).wrapping_sub(start) < end - start),
            None => mask_of(keys, |key| entries[(key as u32 as usize).min(last)] != 0),
        };
        match rows.nulls() {
            Some(nulls) if self.null_passes => &passed | &!nulls.inner(),
            Some(nulls) => &passed & nulls.inner(),
            None => passed,
        }
    }
}

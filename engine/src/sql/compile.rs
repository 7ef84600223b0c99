//! Compiles an expression that stands alone: a load's SET or WHERE, a default, a generated column.
//!
//! It follows the same rules as in a query, but sees one row and no session, so the text alone is
//! enough to describe it to another machine.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Int32Type, Schema, SchemaRef};
use chrono::{DateTime, Utc};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, Projection, Volatility, lit};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::sql::planner::PlannerContext;
use parking_lot::Mutex;
use sqlparser::ast::{self, Value, Visit, Visitor};
use wharf_catalog::ColumnType;

use super::cursor::Cursor;
use super::planner::simplifier;
use super::rewrite::Rewriter;
use super::{Environment, NamedTable, base_state, set_zone};
use crate::error::{Error, Result};
use crate::functions::{cast_function, value_at_instant};
use crate::semantics::as_condition;
use crate::values::{expanded, loose_batch};
use crate::zone::Zone;

pub(crate) struct ExprCompiler {
    state: SessionState,
    now: DateTime<Utc>,
}

impl ExprCompiler {
    pub fn new(zone: Zone, now: DateTime<Utc>) -> Self {
        let mut state = base_state().clone();
        set_zone(&mut state, &zone);
        Self { state, now }
    }

    /// The names in `row` are in lower case.
    fn logical(&self, text: &str, row: &Schema) -> Result<Expr> {
        let mut expr = Cursor::read(text, Cursor::expr)?;
        let mut rewriter = Rewriter::new(&self.state, &OneRow, Default::default());
        rewriter.rewrite(&mut expr)?;
        let row = DFSchema::try_from(row.clone())?;
        let expr = rewriter.planner.sql().sql_to_expr(expr, &row, &mut PlannerContext::new())?;
        let needs_other_rows =
            |expr: &Expr| Ok(matches!(expr, Expr::AggregateFunction(_) | Expr::WindowFunction(_) | Expr::Unnest(_)));
        if expr.exists(needs_other_rows)? {
            return Err(sees_one_row("An aggregate or a window function"));
        }
        Ok(expr)
    }

    pub fn value(&self, text: &str, row: &Schema) -> Result<Compiled> {
        self.narrowed(self.logical(text, row)?, row)
    }

    pub fn condition(&self, text: &str, row: &Schema) -> Result<Compiled> {
        self.narrowed(as_condition(self.logical(text, row)?, &DFSchema::try_from(row.clone())?)?, row)
    }

    /// The value cast to a column's type, for batches that hold the whole of `row`.
    pub fn cast_value(&self, text: &str, row: &Schema, to: &ColumnType) -> Result<Arc<dyn PhysicalExpr>> {
        self.physical(cast_function(to.clone()).call(vec![self.logical(text, row)?]), row)
    }

    fn narrowed(&self, expr: Expr, row: &Schema) -> Result<Compiled> {
        let mut inputs =
            expr.column_refs().iter().map(|column| row.index_of(&column.name)).collect::<Result<Vec<_>, _>>()?;
        inputs.sort_unstable();
        // Rows are checked for NULLs only after their expressions have run.
        let field = |&input: &usize| Field::new(row.field(input).name(), row.field(input).data_type().clone(), true);
        let schema = Arc::new(Schema::new(inputs.iter().map(field).collect::<Vec<_>>()));
        let varies = |expr: &Expr| {
            Ok(matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
        };
        let gives_null = |expr: &Expr| {
            Ok(match expr {
                Expr::Literal(value, _) => value.is_null(),
                Expr::Case(case) => case.else_expr.is_none(),
                other => matches!(other, Expr::ScalarFunction(call) if call.name() == "nullif"),
            })
        };
        let intends_nulls = expr.exists(gives_null)?;
        let is_repeatable = !expr.exists(varies)?;
        let expr = self.physical(expr, &schema)?;
        let (data_type, last_dictionary) = (expr.data_type(&schema)?, Arc::default());
        Ok(Compiled { data_type, expr, inputs, schema, is_repeatable, intends_nulls, last_dictionary })
    }

    fn physical(&self, expr: Expr, row: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
        let (schema, options) = (Arc::new(DFSchema::try_from(row.clone())?), self.state.config_options());
        let read_clock = |expr: Expr| {
            let Expr::ScalarFunction(function) = &expr else { return Ok(Transformed::no(expr)) };
            let value = value_at_instant(function, self.now, options)?;
            Ok(value.map_or(Transformed::no(expr), |value| Transformed::yes(lit(value))))
        };
        let expr = expr.transform_up(read_clock).data()?;
        let input = LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema: schema.clone() });
        let plan = LogicalPlan::Projection(Projection::try_new(vec![expr], Arc::new(input))?);
        let analyzed = self.state.analyzer().execute_and_check(plan, options, |_, _| {})?.expressions().pop();
        let analyzed = analyzed.ok_or_else(|| Error::internal("the analyzer dropped an expression"))?.unalias();
        Ok(self.state.create_physical_expr(simplifier(&self.state, schema.clone()).simplify(analyzed)?, &schema)?)
    }
}

/// The names of the columns that an expression reads, in lower case. No types are needed for this.
pub(crate) fn columns_in(text: &str) -> Result<BTreeSet<String>> {
    let mut expr = Cursor::read(text, Cursor::expr)?;
    Rewriter::new(base_state(), &OneRow, Default::default()).rewrite(&mut expr)?;
    let mut found = ColumnNames::default();
    expr.visit(&mut found).break_value().map_or(Ok(found.names), Err)
}

#[derive(Default)]
struct ColumnNames {
    names: BTreeSet<String>,
    /// Those of the enclosing lambdas, which hide columns of the same name.
    parameters: Vec<String>,
}

impl Visitor for ColumnNames {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Error> {
        let mut read = |name: &ast::Ident| {
            if !self.parameters.contains(&name.value) {
                self.names.insert(name.value.clone());
            }
        };
        match expr {
            ast::Expr::Identifier(name) => read(name),
            ast::Expr::CompoundIdentifier(path) => read(&path[0]),
            ast::Expr::Lambda(lambda) => {
                self.parameters.extend(lambda.params.iter().map(|parameter| parameter.name.value.to_lowercase()));
            }
            ast::Expr::Subquery(_) | ast::Expr::InSubquery { .. } | ast::Expr::Exists { .. } => {
                return ControlFlow::Break(sees_one_row("A subquery"));
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &ast::Expr) -> ControlFlow<Error> {
        if let ast::Expr::Lambda(lambda) = expr {
            self.parameters.truncate(self.parameters.len() - lambda.params.len());
        }
        ControlFlow::Continue(())
    }
}

/// An expression, and the few columns of its row that it reads.
#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    expr: Arc<dyn PhysicalExpr>,
    pub data_type: DataType,
    inputs: Vec<usize>,
    schema: SchemaRef,
    is_repeatable: bool,
    /// Whether the text itself asks for NULLs, as `nullif` does.
    intends_nulls: bool,
    last_dictionary: Arc<Mutex<Option<DictionaryValues>>>,
}

/// A dictionary, and what an expression gives for its entries.
type DictionaryValues = (ArrayRef, Option<ArrayRef>);

impl Compiled {
    pub fn depends_on_row_alone(&self) -> bool {
        self.is_repeatable
    }

    /// Any of the columns may be a dictionary of its declared type, and so may a result that is text.
    pub fn evaluate(&self, row: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        if let [input] = self.inputs[..]
            && let Some(coded) = row[input].as_dictionary_opt::<Int32Type>()
            && let Some(entries) = self.for_entries(coded.values(), rows)
        {
            let values: ArrayRef = Arc::new(coded.with_values(entries));
            return if self.data_type == DataType::Utf8View { Ok(values) } else { expanded(&values) };
        }
        self.evaluate_plain(self.inputs.iter().map(|&input| expanded(&row[input])).collect::<Result<_>>()?, rows)
    }

    fn evaluate_plain(&self, inputs: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        Ok(self.expr.evaluate(&loose_batch(&self.schema, inputs, rows)?)?.into_array(rows)?)
    }

    /// The value for each entry of a dictionary, if that spares work and NULL alone gives NULL.
    fn for_entries(&self, dictionary: &ArrayRef, rows: usize) -> Option<ArrayRef> {
        let mut last = self.last_dictionary.lock();
        if !last.as_ref().is_some_and(|(last, _)| Arc::ptr_eq(last, dictionary)) {
            // An entry that fails may be one that no row has.
            let evaluate = |values: ArrayRef| self.evaluate_plain(vec![values.clone()], values.len()).ok();
            let keeps_null =
                || evaluate(new_null_array(dictionary.data_type(), 1)).is_some_and(|value| value.is_null(0));
            let is_worthwhile = self.is_repeatable && dictionary.len() <= 2 * rows && keeps_null();
            let entries = is_worthwhile.then(|| evaluate(dictionary.clone())).flatten();
            *last = Some((dictionary.clone(), entries.filter(|entries| entries.logical_null_count() == 0)));
        }
        last.as_ref()?.1.clone()
    }

    /// The rows whose `result` is NULL though no input is, as when `str_to_date` meets another format.
    pub fn lost_rows(&self, row: &[ArrayRef], result: &ArrayRef) -> Option<BooleanBuffer> {
        let nulls = result.logical_nulls().filter(|nulls| nulls.null_count() > 0 && !self.intends_nulls)?;
        let inputs = self.inputs.iter().filter_map(|&input| row[input].logical_nulls());
        Some(inputs.fold(!nulls.inner(), |lost, valid| &lost & valid.inner()))
    }

    pub fn inputs(&self, row: &[ArrayRef]) -> Vec<ArrayRef> {
        self.inputs.iter().map(|&input| row[input].clone()).collect()
    }

    /// The rows for which a condition is true, and not false or NULL.
    pub fn test(&self, row: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        let outcome = self.evaluate(row, rows)?;
        let Some(truth) = outcome.as_boolean_opt() else { return Ok(BooleanBuffer::new_unset(rows)) };
        Ok(truth.nulls().map_or_else(|| truth.values().clone(), |nulls| truth.values() & nulls.inner()))
    }
}

struct OneRow;

impl Environment for OneRow {
    fn table(&self, _: Option<&str>, _: &str, _: Option<&[String]>) -> Result<NamedTable> {
        Err(sees_one_row("A subquery"))
    }

    fn variable(&self, name: &str) -> Result<Value> {
        Err(sees_one_row(&format!("The variable {name}")))
    }

    fn session_function(&self, _: &str) -> Option<Value> {
        None
    }
}

fn sees_one_row(what: &str) -> Error {
    Error::unsupported(format!("{what} is not supported here: the expression sees one row and nothing else"))
}

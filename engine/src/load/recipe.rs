//! How one column of a [`Mapping`] gets its values from a batch.

use std::cell::LazyCell;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray, UInt32Array, new_empty_array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Schema};
use wharf_catalog::Column;

use super::keyed::{NULL, tied_column};
use super::mapping::{ColumnSource, Mapping};
use super::verdicts::Filled;
use crate::error::{Error, Result};
use crate::sql::{Compiled, Cursor, ExprCompiler};
use crate::values::{Converted, convert, convert_keeping_dictionaries};
use crate::zone::Zone;

pub(super) enum Recipe {
    Field(usize),
    /// One value of the column's type. Planning it as an expression would cost more than a small load.
    Constant(ArrayRef),
    FromFields(Compiled),
    FromColumns(Compiled, Zone),
    CopyOfColumn(usize),
}

/// What expressions are compiled against.
pub(super) struct Compilation<'a, F> {
    pub mapping: &'a Mapping,
    pub fields: &'a Schema,
    pub columns: &'a Schema,
    pub compiler: LazyCell<ExprCompiler, F>,
}

impl<F: FnOnce() -> ExprCompiler> Compilation<'_, F> {
    /// Fails for any fault that does not depend on a row.
    pub fn recipe(&self, column: &Column, source: &ColumnSource) -> Result<Recipe> {
        let (mapping, tied) = (self.mapping, tied_column(column, &self.mapping.target.schema));
        let recipe = match (source, &column.generated, tied) {
            (.., Some(position)) => return Ok(Recipe::CopyOfColumn(position)),
            (_, Some(generated), _) => {
                let zone: Zone = generated.time_zone.parse()?;
                Recipe::FromColumns(
                    ExprCompiler::new(zone.clone(), mapping.now()).value(&generated.expression, self.columns)?,
                    zone,
                )
            }
            (ColumnSource::Field(position), ..) => Recipe::Field(*position),
            (ColumnSource::Expression(text) | ColumnSource::Default(text), ..) => {
                match constant(text, column, &mapping.zone) {
                    Some(value) => return Ok(Recipe::Constant(value)),
                    None => Recipe::FromFields(self.compiler.value(text, self.fields)?),
                }
            }
            (ColumnSource::OfColumns(text), ..) => {
                Recipe::FromColumns(self.compiler.value(text, self.columns)?, mapping.zone.clone())
            }
            (ColumnSource::Generated, ..) => return Err(Error::internal("the column is not generated")),
        };
        let data_type = match &recipe {
            Recipe::Field(position) => self.fields.field(*position).data_type(),
            Recipe::FromFields(expr) | Recipe::FromColumns(expr, _) => &expr.data_type,
            Recipe::Constant(_) | Recipe::CopyOfColumn(_) => &DataType::Null,
        };
        // Text converts to every type.
        if *data_type != DataType::Utf8View {
            convert(&new_empty_array(data_type), &column.column_type, &mapping.zone)?;
        }
        Ok(recipe)
    }
}

/// None unless the text is a plain value that the column takes unchanged.
fn constant(text: &str, column: &Column, zone: &Zone) -> Option<ArrayRef> {
    let text = match text {
        NULL => None,
        "0" | "1" if column.column_type.is_numeric() => Some(text.to_owned()),
        _ if text.starts_with(['\'', '"']) => Some(Cursor::read(text, Cursor::string).ok()?),
        _ => return None,
    };
    let converted =
        convert(&(Arc::new(StringViewArray::from_iter([text])) as ArrayRef), &column.column_type, zone).ok()?;
    (converted.nulled.is_none() && converted.truncated.is_none()).then_some(converted.values)
}

impl Recipe {
    pub fn reads_columns(&self) -> bool {
        matches!(self, Self::FromColumns(..) | Self::CopyOfColumn(_))
    }

    /// `row` is the fields or the columns, whichever the recipe reads.
    pub fn fill(&self, row: &[ArrayRef], rows: usize, column: &Column, zone: &Zone) -> Result<Filled> {
        let (expr, zone) = match self {
            Self::Field(position) | Self::CopyOfColumn(position) => {
                return filled(row[*position].clone(), column, zone);
            }
            Self::Constant(value) => {
                let values = take(value, &UInt32Array::from_value(0, rows), None)?;
                return Ok(Filled { source: values.clone(), converted: Converted::exact(values), lost: None });
            }
            Self::FromFields(expr) => (expr, zone),
            Self::FromColumns(expr, own_zone) => (expr, own_zone),
        };
        let source = expr.evaluate(row, rows)?;
        let lost = expr.lost_rows(row, &source).map(|lost| (lost, expr.inputs(row)));
        Ok(Filled { lost, ..filled(source, column, zone)? })
    }
}

/// Stands for a column until those that it reads are there.
pub(super) fn placeholder(rows: usize, column: &Column, zone: &Zone) -> Result<Filled> {
    filled(new_null_array(&DataType::Null, rows), column, zone)
}

fn filled(source: ArrayRef, column: &Column, zone: &Zone) -> Result<Filled> {
    Ok(Filled { converted: convert_keeping_dictionaries(&source, &column.column_type, zone)?, source, lost: None })
}

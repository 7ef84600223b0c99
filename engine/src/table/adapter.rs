//! Reads a file under today's definition of its table: columns are found by id, and one that was
//! added since the file was written gets its fill value. One that was widened since is cast.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use chrono::Utc;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column as ColumnExpr, TryCastExpr, lit};
use wharf_catalog::{Column, Schema};

use super::{logical_schema, scalar, stored_name};
use crate::sql::ExprCompiler;
use crate::values::arrow_type;

/// The type to cast to, if a file has another. A past version can be narrower than the file, and then
/// only rows that it does not show fail to fit.
pub(super) fn changed_type(column: &Column, stored: &DataType) -> Option<DataType> {
    let may_differ = column.column_type.is_numeric() || column.column_type.is_temporal();
    may_differ.then(|| arrow_type(&column.column_type)).filter(|wanted| wanted != stored)
}

/// The value of a column that a file lacks, from the columns that it has.
pub(super) fn missing(column: &Column, schema: &Schema, file_schema: SchemaRef) -> Result<Arc<dyn PhysicalExpr>> {
    let fill = fill(column, schema)?;
    match column.generated {
        Some(_) => FileColumns { schema, file_schema }.rewrite(fill),
        None => Ok(fill),
    }
}

fn fill(column: &Column, schema: &Schema) -> Result<Arc<dyn PhysicalExpr>> {
    if let Some(generated) = &column.generated {
        let compiler = ExprCompiler::new(generated.time_zone.parse()?, Utc::now());
        return Ok(compiler.cast_value(&generated.expression, &logical_schema(schema), &column.column_type)?);
    }
    Ok(lit(match &column.fill {
        Some(text) => ScalarValue::try_from_array(&scalar::parse_value(text, &column.column_type)?, 0)?,
        None => ScalarValue::try_new_null(&arrow_type(&column.column_type))?,
    }))
}

struct FileColumns<'a> {
    schema: &'a Schema,
    file_schema: SchemaRef,
}

impl FileColumns<'_> {
    /// From an expression over the table to one over the file.
    fn rewrite(&self, expr: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        expr.transform_up(|node| {
            let Some(name) = node.downcast_ref::<ColumnExpr>().map(ColumnExpr::name) else {
                return Ok(Transformed::no(node));
            };
            let column = self.schema.column(name);
            let name = column.map_or_else(|| name.to_owned(), |column| stored_name(column.id));
            Ok(match (self.file_schema.column_with_name(&name), column) {
                (Some((index, field)), _) => {
                    let stored = Arc::new(ColumnExpr::new(&name, index));
                    Transformed::yes(match column.and_then(|column| changed_type(column, field.data_type())) {
                        Some(data_type) => Arc::new(TryCastExpr::new(stored, data_type)) as Arc<dyn PhysicalExpr>,
                        None => stored,
                    })
                }
                (None, Some(column)) => Transformed::yes(self.rewrite(fill(column, self.schema)?)?),
                (None, None) => Transformed::no(node),
            })
        })
        .data()
    }
}

//! Reads a file under today's definition of its table: columns are found by id, and one that was
//! added since the file was written gets its fill value.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use chrono::Utc;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column as ColumnExpr, lit};
use datafusion::physical_expr_adapter::{PhysicalExprAdapter, PhysicalExprAdapterFactory};
use wharf_catalog::{Column, DataFile, Schema};

use super::statistics::recorded;
use super::{logical_schema, scalar, stored_name};
use crate::error::Error;
use crate::sql::ExprCompiler;
use crate::values::arrow_type;

/// By the names that plans use.
#[derive(Clone, Debug)]
pub(super) struct StoredColumns(Arc<HashMap<String, StoredColumn>>);

#[derive(Debug)]
struct StoredColumn {
    name_in_files: String,
    /// Set if any of the files lacks the column.
    fill: Option<Arc<dyn PhysicalExpr>>,
}

impl StoredColumns {
    pub fn new(schema: &Schema, files: &[Arc<DataFile>]) -> Result<Self> {
        let entry = |column: &Column| {
            let is_missing = files.iter().any(|file| recorded(file, column).is_none());
            let fill = is_missing.then(|| fill(column, schema)).transpose()?;
            Ok((column.name.to_lowercase(), StoredColumn { name_in_files: stored_name(column.id), fill }))
        };
        Ok(Self(Arc::new(schema.columns.iter().map(entry).collect::<Result<_>>()?)))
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

impl PhysicalExprAdapterFactory for StoredColumns {
    fn create(&self, _logical: SchemaRef, file_schema: SchemaRef) -> Result<Arc<dyn PhysicalExprAdapter>> {
        Ok(Arc::new(FileColumns { columns: self.clone(), file_schema }))
    }
}

#[derive(Debug)]
struct FileColumns {
    columns: StoredColumns,
    file_schema: SchemaRef,
}

impl PhysicalExprAdapter for FileColumns {
    fn rewrite(&self, expr: Arc<dyn PhysicalExpr>) -> Result<Arc<dyn PhysicalExpr>> {
        expr.transform_up(|node| {
            let Some(column) = node.downcast_ref::<ColumnExpr>().and_then(|column| self.columns.0.get(column.name()))
            else {
                return Ok(Transformed::no(node));
            };
            Ok(Transformed::yes(match (self.file_schema.index_of(&column.name_in_files), &column.fill) {
                (Ok(index), _) => Arc::new(ColumnExpr::new(&column.name_in_files, index)),
                (Err(_), Some(fill)) => self.rewrite(fill.clone())?,
                (Err(_), None) => Err(Error::storage(format!("A stored file lacks column {}", column.name_in_files)))?,
            }))
        })
        .data()
    }
}

//! Reads an AGGREGATE KEY table whose files may repeat a key.
//!
//! The fold is an ordinary GROUP BY, so the optimizer moves only filters on the key below it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::TableReference;
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::functions_aggregate::first_last::last_value_udaf;
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprFunctionExt, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, cast, ident,
};
use wharf_catalog::{Aggregate, Column, ColumnType, Schema};

use super::TableScan;
use super::fold::sum_overflow;
use super::hidden::{FILE, ROW};
use crate::error::Error;
use crate::values::{arrow_type, convert, out_of_bounds};
use crate::zone::Zone;

pub(super) fn view(raw: TableScan) -> Result<ViewTable> {
    let (name, schema) = (raw.table().name.clone(), raw.table().schema.clone());
    let rows = LogicalPlanBuilder::scan(TableReference::bare(name), provider_as_source(Arc::new(raw)), None)?;
    Ok(ViewTable::new(fold_rows(rows, &schema, &[], &[FILE, ROW])?.build()?, None))
}

/// Folds the rows that agree in the key and in the columns `apart`, which follow the table's. `order` is that of arrival.
pub(super) fn fold_rows(
    rows: LogicalPlanBuilder,
    schema: &Schema,
    apart: &[&str],
    order: &[&str],
) -> Result<LogicalPlanBuilder> {
    let (mut keys, mut folds, mut outputs) = (Vec::new(), Vec::new(), Vec::new());
    for column in &schema.columns {
        let name = column.name.to_lowercase();
        let Some(aggregate) = column.aggregate else {
            keys.push(ident(&name));
            outputs.push(ident(&name));
            continue;
        };
        let folded_name = format!("{}({name})", aggregate.name());
        folds.push(fold(ident(&name), aggregate, &column.column_type, order)?.alias(&folded_name));
        outputs.push(match aggregate {
            Aggregate::Sum => fit_sum_function(column.clone()).call(vec![ident(folded_name)]).alias(name),
            _ => ident(folded_name).alias(name),
        });
    }
    let apart = || apart.iter().copied().map(ident);
    rows.aggregate(keys.into_iter().chain(apart()), folds)?.project(outputs.into_iter().chain(apart()))
}

fn fold(value: Expr, aggregate: Aggregate, column_type: &ColumnType, order: &[&str]) -> Result<Expr> {
    let latest = |value| {
        last_value_udaf().call(vec![value]).order_by(order.iter().map(|&name| ident(name).sort(true, true)).collect())
    };
    match aggregate {
        // DataFusion's own would turn an infinity into the largest finite number.
        Aggregate::Min | Aggregate::Max if matches!(column_type, ColumnType::Float | ColumnType::Double) => {
            last_value_udaf()
                .call(vec![value.clone()])
                .order_by(vec![value.sort(aggregate == Aggregate::Max, true)])
                .build()
        }
        Aggregate::Min => Ok(min(value)),
        Aggregate::Max => Ok(max(value)),
        Aggregate::Replace => latest(value).build(),
        Aggregate::ReplaceIfNotNull => latest(value).null_treatment(NullTreatment::IgnoreNulls).build(),
        // DataFusion's sums wrap, so they get a type that they cannot fill.
        Aggregate::Sum => Ok(sum(match *column_type {
            ColumnType::BigInt => cast(value, DataType::Decimal128(20, 0)),
            ColumnType::Decimal { precision: precision @ 29.., scale } => {
                cast(value, DataType::Decimal256(precision, scale as i8))
            }
            _ => value,
        })),
    }
}

/// Narrows a sum to its column's type, and fails where a cast would give NULL.
#[derive(Debug, PartialEq)]
struct FitSum {
    /// Workers find functions by their names.
    name: String,
    column: Column,
    signature: Signature,
}

pub(crate) fn fit_sum_function(column: Column) -> ScalarUDF {
    FitSum { name: format!("fit_sum_of_{}", column.name), column, signature: Signature::any(1, Volatility::Immutable) }
        .into()
}

pub(crate) fn fitted_column(function: &ScalarUDF) -> Option<&Column> {
    function.inner().downcast_ref::<FitSum>().map(|fit| &fit.column)
}

impl Eq for FitSum {}

impl Hash for FitSum {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.column.id.hash(state);
    }
}

impl ScalarUDFImpl for FitSum {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(arrow_type(&self.column.column_type))
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let column_type = &self.column.column_type;
        let sums = convert(&arguments.args[0].to_array(arguments.number_rows)?, column_type, &Zone::utc())?;
        if sums.nulled.is_some() || out_of_bounds(&sums.values, column_type).is_some() {
            let advice = "filter by key to find the row, and then insert the opposite amount";
            return Err(Error::invalid(format!("{} across loads; {advice}", sum_overflow(&self.column))).into());
        }
        Ok(sums.values.into())
    }
}

//! CAST under the `sql_mode` ALLOW_THROW_EXCEPTION, where a value that does not fit is an error.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::DataType;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};
use wharf_catalog::ColumnType;

use crate::error::Error;
use crate::functions::cast_function;
use crate::values::TextFormatter;

pub(crate) fn strict_cast_function(to: ColumnType) -> Arc<ScalarUDF> {
    Arc::new(StrictCast { name: format!("strict_cast_as_{to}"), lenient: cast_function(to.clone()), to }.into())
}

pub(crate) fn strict_cast_target(function: &ScalarUDF) -> Option<&ColumnType> {
    function.inner().downcast_ref::<StrictCast>().map(|cast| &cast.to)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct StrictCast {
    name: String,
    to: ColumnType,
    lenient: Arc<ScalarUDF>,
}

impl ScalarUDFImpl for StrictCast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.lenient.signature()
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.lenient.return_type(types)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [given] = take_function_args(&self.name, call.args.clone())?;
        let rows = call.number_rows;
        let cast = self.lenient.invoke_with_args(call)?;
        let (given, results) = (given.into_array(rows)?, cast.to_array(rows)?);
        let was_null = given.logical_nulls();
        let is_lost = |&row: &usize| results.is_null(row) && was_null.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let Some(row) = (0..rows).find(is_lost) else { return Ok(cast) };
        let mut text = Vec::new();
        TextFormatter::new(&given)?.write(row, &mut text);
        let value = String::from_utf8_lossy(&text);
        Err(Error::invalid(format!("Value '{value:.100}' does not convert to {}", self.to)).into())
    }
}

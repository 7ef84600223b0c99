//! `sleep(seconds)`. It waits without holding a thread, so the statement can be killed meanwhile.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::{DataType, Float64Type};
use async_trait::async_trait;
use datafusion::common::not_impl_err;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::async_udf::{AsyncScalarUDF, AsyncScalarUDFImpl};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use wharf_catalog::ColumnType;

use super::cast::cast_value;
use crate::error::Error;
use crate::zone::Zone;

pub(super) fn function() -> ScalarUDF {
    AsyncScalarUDF::new(Arc::new(Sleep(Signature::any(1, Volatility::Volatile)))).into_scalar_udf()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Sleep(Signature);

impl ScalarUDFImpl for Sleep {
    fn name(&self) -> &str {
        "sleep"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        not_impl_err!("sleep is supported only in the select list and the WHERE clause of a query")
    }
}

#[async_trait]
impl AsyncScalarUDFImpl for Sleep {
    async fn invoke_async_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [seconds] = take_function_args("sleep", &args.args)?;
        let seconds = cast_value(seconds, &ColumnType::Double, &Zone::utc())?.into_array(args.number_rows)?;
        let seconds = seconds.as_primitive::<Float64Type>();
        for wait in seconds.iter().flatten() {
            let invalid = |_| Error::invalid(format!("sleep: cannot wait for {wait} seconds"));
            tokio::time::sleep(Duration::try_from_secs_f64(wait).map_err(invalid)?).await;
        }
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::from_unary(seconds, |_| true))))
    }
}

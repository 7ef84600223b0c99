//! CAST, and the conversion of an operand to a number.

use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::compute::nullif;
use arrow::datatypes::DataType;
use datafusion::common::utils::take_function_args;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast,
};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType;

use super::typing::number_type;
use crate::error::Result;
use crate::values::{arrow_type, convert, out_of_bounds};
use crate::zone::Zone;

/// `CAST(x AS to)`. A value that does not fit gives NULL, and the length of a text type is not applied.
pub(crate) fn cast_function(to: ColumnType) -> Arc<ScalarUDF> {
    Arc::new(Cast::new(format!("cast_as_{to}"), Some(to)).into())
}

/// The opposite of [`cast_function`].
pub(crate) fn cast_target(function: &ScalarUDF) -> Option<&ColumnType> {
    function.inner().downcast_ref::<Cast>()?.to.as_ref()
}

/// Picks its target from its argument, so it can be planned before that argument's type is final.
pub(super) fn as_number() -> ScalarUDF {
    Cast::new("as_number".to_owned(), None).into()
}

pub(super) fn cast_array(values: &ArrayRef, to: &ColumnType, zone: &Zone) -> Result<ArrayRef> {
    let values = convert(values, to, zone)?.values;
    match to.is_numeric().then(|| out_of_bounds(&values, to)).flatten() {
        Some(too_wide) => Ok(nullif(&values, &too_wide.into())?),
        None => Ok(values),
    }
}

pub(super) fn cast_value(value: &ColumnarValue, to: &ColumnType, zone: &Zone) -> Result<ColumnarValue> {
    Ok(match value {
        ColumnarValue::Array(values) => cast_array(values, to, zone)?.into(),
        ColumnarValue::Scalar(value) => {
            ScalarValue::try_from_array(&cast_array(&value.to_array()?, to, zone)?, 0)?.into()
        }
    })
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Cast {
    name: String,
    /// `None` is the type that the argument has in arithmetic.
    to: Option<ColumnType>,
    signature: Signature,
}

impl Cast {
    fn new(name: String, to: Option<ColumnType>) -> Self {
        Self { name, to, signature: Signature::any(1, Volatility::Immutable) }
    }

    fn target(&self, from: &DataType) -> Result<ColumnType> {
        self.to.clone().map_or_else(|| number_type(from), Ok)
    }
}

impl ScalarUDFImpl for Cast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> PlanResult<DataType> {
        let [from] = take_function_args(&self.name, types)?;
        let to = self.target(from)?;
        // A pair of types that never converts fails here, before any row is read.
        convert(&new_empty_array(from), &to, &Zone::utc())?;
        Ok(arrow_type(&to))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let [value] = take_function_args(&self.name, &args.args)?;
        Ok(cast_value(value, &self.target(&value.data_type())?, &Zone::of(&args.config_options)?)?)
    }

    /// DataFusion prunes files through its own cast, so that one is used where the two agree.
    fn simplify(&self, args: Vec<Expr>, context: &SimplifyContext) -> PlanResult<ExprSimplifyResult> {
        let [value] = take_function_args(&self.name, args)?;
        let from = context.get_data_type(&value)?;
        let to = self.target(&from)?;
        Ok(if from == arrow_type(&to) && keeps_every_value(&to) {
            ExprSimplifyResult::Simplified(value)
        } else if is_widening(&from, &to) {
            ExprSimplifyResult::Simplified(cast(value, arrow_type(&to)))
        } else {
            ExprSimplifyResult::Original(vec![value])
        })
    }
}

/// Whether a type asks no more of a value than its Arrow type does.
fn keeps_every_value(to: &ColumnType) -> bool {
    !to.is_nested() && !matches!(to, ColumnType::Json | ColumnType::DateTime { fraction_digits: Some(..6) })
}

fn is_widening(from: &DataType, to: &ColumnType) -> bool {
    match to {
        ColumnType::SmallInt | ColumnType::Int | ColumnType::BigInt => {
            from.is_signed_integer() && from.primitive_width() < arrow_type(to).primitive_width()
        }
        ColumnType::Double => from.is_signed_integer() || from.is_floating(),
        ColumnType::DateTime { .. } => *from == DataType::Date32,
        _ => false,
    }
}

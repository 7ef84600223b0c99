//! Declares a scalar function by its name, its result type and a kernel.

use std::hash::{Hash, Hasher};
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use chrono::{DateTime, Utc};
use datafusion::common::config::ConfigOptions;
use datafusion::common::internal_err;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType;

use super::call::Call;
use super::cast::cast_array;
use super::syntax::wrong_count;
use super::typing::known_type;
use crate::error::Result;
use crate::values::arrow_type;
use crate::zone::Zone;

/// The upper end of an arity that has none.
pub(super) const MANY: usize = usize::MAX;

/// Computes a value for each row. The values are then converted to the function's result type.
type Kernel = fn(&Call) -> Result<ArrayRef>;

/// Finds a result type from the types of the arguments, and the values of those that are constant.
type Typer = fn(&[DataType], &[Option<&ScalarValue>]) -> Result<ColumnType>;

#[derive(Debug)]
enum Returns {
    Fixed(ColumnType),
    Computed(Typer),
}

#[derive(Debug)]
pub(super) struct Builtin {
    name: &'static str,
    aliases: Vec<String>,
    arity: RangeInclusive<usize>,
    returns: Returns,
    kernel: Kernel,
    signature: Signature,
}

impl Builtin {
    pub fn new(name: &'static str, arity: RangeInclusive<usize>, returns: ColumnType, kernel: Kernel) -> Self {
        Self::returning(name, arity, Returns::Fixed(returns), kernel)
    }

    pub fn typed(name: &'static str, arity: RangeInclusive<usize>, typer: Typer, kernel: Kernel) -> Self {
        Self::returning(name, arity, Returns::Computed(typer), kernel)
    }

    fn returning(name: &'static str, arity: RangeInclusive<usize>, returns: Returns, kernel: Kernel) -> Self {
        // DataFusion's own coercion fails on a value that does not fit, so it is given nothing to do.
        let anything = vec![TypeSignature::Nullary, TypeSignature::VariadicAny];
        let signature = Signature::one_of(anything, Volatility::Immutable);
        Self { name, aliases: Vec::new(), arity, returns, kernel, signature }
    }

    pub fn alias(mut self, alias: &str) -> Self {
        self.aliases.push(alias.to_owned());
        self
    }

    /// Marks a function that may read [`Call::now`].
    pub fn reading_clock(mut self) -> Self {
        self.signature.volatility = Volatility::Stable;
        self
    }

    pub fn volatile(mut self) -> Self {
        self.signature.volatility = Volatility::Volatile;
        self
    }

    fn result_type(&self, types: &[DataType], constants: &[Option<&ScalarValue>]) -> Result<ColumnType> {
        if !self.arity.contains(&types.len()) {
            let expected = match (*self.arity.start(), *self.arity.end()) {
                (least, MANY) => format!("at least {least}"),
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            return Err(wrong_count(self.name, &expected, types.len()));
        }
        match &self.returns {
            Returns::Fixed(fixed) => Ok(fixed.clone()),
            Returns::Computed(typer) => typer(types, constants).map_err(|error| error.context(self.name)),
        }
    }

    fn run(&self, call: &Call) -> Result<ArrayRef> {
        let values = (self.kernel)(call).map_err(|error| error.context(self.name))?;
        if *values.data_type() == arrow_type(&call.result_type) {
            return Ok(values);
        }
        cast_array(&values, &call.result_type, &call.zone)
    }
}

/// The value of a call that reads the clock, so that a statement can give all such calls one instant.
pub(crate) fn value_at_instant(
    function: &ScalarFunction,
    now: DateTime<Utc>,
    options: &ConfigOptions,
) -> Result<Option<ScalarValue>> {
    let builtin = function.func.inner().downcast_ref::<Builtin>();
    let Some(builtin) = builtin.filter(|builtin| builtin.signature.volatility == Volatility::Stable) else {
        return Ok(None);
    };
    let constants: Vec<_> = function.args.iter().map(|arg| arg.as_literal()).collect();
    let args: Option<Vec<ColumnarValue>> = constants.iter().map(|value| Some((*value)?.clone().into())).collect();
    let Some(args) = args else { return Ok(None) };
    let types: Vec<_> = args.iter().map(ColumnarValue::data_type).collect();
    let result_type = builtin.result_type(&types, &constants)?;
    let call = Call { args, rows: 1, result_type, now, zone: Zone::of(options)?, options: Arc::new(options.clone()) };
    Ok(Some(ScalarValue::try_from_array(&builtin.run(&call)?, 0)?))
}

impl ScalarUDFImpl for Builtin {
    fn name(&self) -> &str {
        self.name
    }

    fn aliases(&self) -> &[String] {
        &self.aliases
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        internal_err!("the type of {} comes from return_field_from_args", self.name)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> PlanResult<FieldRef> {
        let types: Vec<_> = args.arg_fields.iter().map(|field| field.data_type().clone()).collect();
        let result_type = self.result_type(&types, args.scalar_arguments)?;
        Ok(Arc::new(Field::new(self.name, arrow_type(&result_type), true)))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let is_constant = self.signature.volatility != Volatility::Volatile
            && args.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let values = self.run(&Call {
            rows: if is_constant { 1 } else { args.number_rows },
            result_type: known_type(args.return_type())?,
            now: Utc::now(),
            zone: Zone::of(&args.config_options)?,
            args: args.args,
            options: args.config_options,
        })?;
        Ok(if is_constant { ScalarValue::try_from_array(&values, 0)?.into() } else { values.into() })
    }
}

impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Builtin {}

impl Hash for Builtin {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

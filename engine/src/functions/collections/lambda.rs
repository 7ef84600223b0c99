//! Calls with a lambda. The lambda is applied at each position of its arrays, or to each entry of its
//! map, and the array of its values is then given to an ordinary function:
//!
//! ```text
//! array_filter(x -> x > 1, [1, 2])    is    array_filter([1, 2], [false, true])
//! ```

use std::convert::Infallible;
use std::iter::repeat_n;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::take_arrays;
use arrow::datatypes::{DataType, Field, FieldRef};
use chrono::Utc;
use datafusion::error::Result as PlanResult;
use datafusion::logical_expr::{
    ColumnarValue, HigherOrderFunctionArgs, HigherOrderReturnFieldArgs, HigherOrderSignature, HigherOrderUDF,
    HigherOrderUDFImpl, LambdaArgument, LambdaParametersProgress, ReturnFieldArgs, ScalarUDF, ValueOrLambda,
    Volatility,
};
use sqlparser::ast::{
    Expr, Function, LambdaFunction, LambdaFunctionParameter, LambdaSyntax, OneOrManyWithParens, visit_expressions_mut,
};

use super::arrays::{check_lengths, ranges};
use super::lists::{element_type, entry_types, lists_from, select};
use super::search::is_map;
use crate::error::{Error, Result};
use crate::expressions::call;
use crate::functions::bounds::{Budget, for_each_row, weight};
use crate::functions::call::Call;
use crate::functions::entry::Definition;
use crate::functions::registry::find;
use crate::functions::syntax::{take, take_arguments};
use crate::functions::typing::known_type;
use crate::values::arrow_type;
use crate::zone::Zone;

/// DataFusion looks for a scalar function first, so the form with a lambda needs a name of its own.
const SUFFIX: &str = "_with_lambda";
/// The two syntaxes plan alike, so one can mark a lambda whose body is yet to be found.
const STARTED: LambdaSyntax = LambdaSyntax::LambdaKeyword;

/// How the array of a lambda's values is passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::functions) enum LambdaUse {
    Alone,
    /// After the first array, or the map.
    Beside,
}

/// `None` unless `parameters` is a name or a list of names.
///
/// The arrow binds tightly, for JSON's sake, so `x -> x + 1` is parsed as `(x -> x) + 1`. What this
/// makes is therefore only a mark on the first operand of the body, until [`complete`] finds it.
pub(in crate::functions) fn start(parameters: &Expr, first_operand: Expr) -> Option<Expr> {
    let names = match parameters {
        Expr::Tuple(names) => names.as_slice(),
        Expr::Nested(name) => std::slice::from_ref(name.as_ref()),
        name => std::slice::from_ref(name),
    };
    let parameter = |name: &Expr| match name {
        Expr::Identifier(name) => Some(LambdaFunctionParameter { name: name.clone(), data_type: None }),
        _ => None,
    };
    let params = OneOrManyWithParens::Many(names.iter().map(parameter).collect::<Option<_>>()?);
    Some(Expr::Lambda(LambdaFunction { params, body: Box::new(first_operand), syntax: STARTED }))
}

/// Makes a whole argument the body of the lambda that was started in it. Returns whether one was.
pub(in crate::functions) fn complete(argument: &mut Expr) -> bool {
    let mut found = None;
    let ControlFlow::<Infallible>::Continue(()) = visit_expressions_mut(argument, |part| {
        if let Expr::Lambda(LambdaFunction { params, body, syntax: STARTED }) = part {
            found = Some(params.clone());
            *part = take(body);
        }
        ControlFlow::Continue(())
    });
    let Some(params) = found else { return false };
    *argument = Expr::Lambda(LambdaFunction { params, body: Box::new(take(argument)), syntax: LambdaSyntax::Arrow });
    true
}

/// The lambda may be written first or last.
pub(in crate::functions) fn rewrite(name: &str, function: &mut Function) -> Result<Expr> {
    let mut arguments = take_arguments(name, function)?;
    arguments.sort_by_key(|argument| !matches!(argument, Expr::Lambda(_)));
    Ok(call(&format!("{name}{SUFFIX}"), arguments))
}

pub(super) fn require(name: &str, _: Function) -> Result<Expr> {
    Err(Error::invalid(format!("{name} takes a lambda, such as x -> x + 1")))
}

pub(crate) fn higher_order_function(name: &str) -> Option<Arc<HigherOrderUDF>> {
    let (entry, _) = find(name.strip_suffix(SUFFIX)?)?;
    let Definition::Scalar(function) = &entry.definition else { return None };
    let signature = HigherOrderSignature::variadic_any(Volatility::Immutable);
    Some(Arc::new(
        WithLambda { name: name.to_owned(), function: function.clone(), usage: entry.lambda?, signature }.into(),
    ))
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct WithLambda {
    name: String,
    function: Arc<ScalarUDF>,
    usage: LambdaUse,
    signature: HigherOrderSignature,
}

impl WithLambda {
    fn split<'a, V: Clone, L>(&self, args: &'a [ValueOrLambda<V, L>]) -> Result<(&'a L, Vec<V>)> {
        let value =
            |arg: &ValueOrLambda<V, L>| if let ValueOrLambda::Value(value) = arg { Some(value.clone()) } else { None };
        match args {
            [ValueOrLambda::Lambda(lambda), rest @ ..] if !rest.is_empty() => {
                rest.iter().map(value).collect::<Option<_>>().map(|values| (lambda, values))
            }
            _ => None,
        }
        .ok_or_else(|| Error::invalid(format!("{} takes a lambda and what to apply it to", self.function.name())))
    }

    fn arguments<T: Clone>(&self, collections: &[T], mapped: T) -> Vec<T> {
        match self.usage {
            LambdaUse::Alone => vec![mapped],
            LambdaUse::Beside => vec![collections[0].clone(), mapped],
        }
    }
}

fn field(data_type: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(data_type, true))
}

impl HigherOrderUDFImpl for WithLambda {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &HigherOrderSignature {
        &self.signature
    }

    fn lambda_parameters(
        &self,
        _: usize,
        fields: &[ValueOrLambda<FieldRef, Option<FieldRef>>],
    ) -> PlanResult<LambdaParametersProgress> {
        let mut parameters = Vec::new();
        for collection in self.split(fields)?.1 {
            match collection.data_type() {
                map if is_map(map) => parameters.extend(<[_; 2]>::from(entry_types(map)?)),
                list => parameters.push(element_type(list).map_err(|error| error.context(self.function.name()))?),
            }
        }
        Ok(LambdaParametersProgress::Complete(vec![parameters.iter().map(arrow_type).map(field).collect()]))
    }

    fn return_field_from_args(&self, args: HigherOrderReturnFieldArgs) -> PlanResult<FieldRef> {
        let (body, collections) = self.split(args.arg_fields)?;
        let arg_fields = &self.arguments(&collections, field(DataType::List(field(body.data_type().clone()))));
        self.function
            .return_field_from_args(ReturnFieldArgs { arg_fields, scalar_arguments: &vec![None; arg_fields.len()] })
    }

    fn invoke_with_args(&self, args: HigherOrderFunctionArgs) -> PlanResult<ColumnarValue> {
        let (lambda, collections) = self.split(&args.args)?;
        let (result_type, zone) = (known_type(args.return_type())?, Zone::of(&args.config_options)?);
        let call = Call {
            args: collections,
            rows: args.number_rows,
            result_type,
            now: Utc::now(),
            zone,
            options: args.config_options.clone(),
        };
        let mapped = apply(lambda, &call).map_err(|error| error.context(self.function.name()))?;
        Ok(call.forward(&self.function, self.arguments(&call.args, mapped.into()))?.into())
    }
}

fn apply(lambda: &LambdaArgument, call: &Call) -> Result<ArrayRef> {
    let mut lists = Vec::new();
    for (index, data_type) in call.types().iter().enumerate() {
        if is_map(data_type) { lists.extend(call.own_entries(index)?) } else { lists.push(call.own_lists(index)?) }
    }
    check_lengths(call.rows, &lists.iter().collect::<Vec<_>>())?;
    let aligned =
        |index: usize| select(call.rows, &lists[index].values, |row| Some(ranges(&lists, row)?.swap_remove(index)));
    let aligned = (0..lists.len()).map(aligned).collect::<Result<Vec<_>>>()?;
    let shape = aligned[0].as_list::<i32>();
    let lengths: Vec<_> =
        (0..call.rows).map(|row| shape.is_valid(row).then(|| shape.value_length(row) as usize)).collect();

    let parameters: Vec<_> = aligned.iter().map(|lists| move || Ok(lists.as_list::<i32>().values().clone())).collect();
    let parameters: Vec<_> =
        parameters.iter().map(|parameter| parameter as &dyn Fn() -> PlanResult<ArrayRef>).collect();
    let values = lambda.evaluate(&parameters, |columns| Ok(copy_for_each_element(columns, &lengths)?))?;
    lists_from(&lengths, for_each_row(values, shape.values().len())?)
}

/// The columns that a lambda's body reads from its row.
fn copy_for_each_element(columns: &[ArrayRef], lengths: &[Option<usize>]) -> Result<Vec<ArrayRef>> {
    let (mut rows, mut budget) = (Vec::new(), Budget::default());
    for (row, length) in lengths.iter().map(|length| length.unwrap_or(0)).enumerate() {
        let mut nested = columns.iter().filter(|column| column.data_type().is_nested());
        nested.try_for_each(|column| budget.spend(weight(column, row).saturating_mul(length)))?;
        rows.extend(repeat_n(row as u32, length));
    }
    Ok(take_arrays(columns, &UInt32Array::from(rows), None)?)
}

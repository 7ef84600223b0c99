//! What a kernel sees: its arguments, each converted to the type it asks for.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryViewArray, BooleanArray, Float64Array, Int64Array, StringViewArray,
    StringViewBuilder, TimestampMicrosecondArray,
};
use arrow::datatypes::{DataType, Field};
use chrono::{DateTime, Datelike, NaiveDateTime, Utc};
use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::{ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF};
use datafusion::scalar::ScalarValue;
use wharf_catalog::ColumnType;

use super::bounds::{BoundedText, Budget, MAX_LENGTH, build_text, for_each_row};
use super::cast::cast_value;
use crate::error::Result;
use crate::zone::Zone;

pub(super) const BYTES: ColumnType = ColumnType::Varbinary { max_bytes: ColumnType::MAX_BYTES };

pub(super) struct Call {
    pub args: Vec<ColumnarValue>,
    pub rows: usize,
    pub result_type: ColumnType,
    pub now: DateTime<Utc>,
    pub zone: Zone,
    pub options: Arc<ConfigOptions>,
}

impl Call {
    pub fn types(&self) -> Vec<DataType> {
        self.args.iter().map(ColumnarValue::data_type).collect()
    }

    pub fn constants(&self) -> Vec<Option<&ScalarValue>> {
        self.args.iter().map(constant).collect()
    }

    pub fn value(&self, index: usize, to: &ColumnType) -> Result<ColumnarValue> {
        cast_value(&self.args[index], to, &self.zone)
    }

    pub fn array(&self, index: usize, to: &ColumnType) -> Result<ArrayRef> {
        for_each_row(self.value(index, to)?, self.rows)
    }

    pub fn text(&self, index: usize) -> Result<StringViewArray> {
        Ok(self.array(index, &ColumnType::String)?.as_string_view().clone())
    }

    pub fn text_or(&self, index: usize, if_absent: &str) -> Result<StringViewArray> {
        if index < self.args.len() {
            return self.text(index);
        }
        Ok(ScalarValue::Utf8View(Some(if_absent.to_owned())).to_array_of_size(self.rows)?.as_string_view().clone())
    }

    /// Binary values as they are, and any others as their text.
    pub fn bytes(&self, index: usize) -> Result<BinaryViewArray> {
        Ok(self.array(index, &BYTES)?.as_binary_view().clone())
    }

    pub fn all_text(&self) -> Result<Vec<StringViewArray>> {
        (0..self.args.len()).map(|index| self.text(index)).collect()
    }

    pub fn integers(&self, index: usize) -> Result<Int64Array> {
        Ok(self.array(index, &ColumnType::BigInt)?.as_primitive().clone())
    }

    pub fn integers_or(&self, index: usize, if_absent: i64) -> Result<Int64Array> {
        if index < self.args.len() { self.integers(index) } else { Ok(Int64Array::from_value(if_absent, self.rows)) }
    }

    pub fn doubles(&self, index: usize) -> Result<Float64Array> {
        Ok(self.array(index, &ColumnType::Double)?.as_primitive().clone())
    }

    pub fn times(&self, index: usize) -> Result<Vec<Option<NaiveDateTime>>> {
        let values = self.array(index, &ColumnType::DATETIME)?;
        let micros: &TimestampMicrosecondArray = values.as_primitive();
        Ok(micros.iter().map(|micros| Some(DateTime::from_timestamp_micros(micros?)?.naive_utc())).collect())
    }

    /// Text that `write` builds for each row. It answers `None` for NULL, as text that grows too long does.
    pub fn build_text(&self, write: impl FnMut(usize, &mut BoundedText) -> Option<()>) -> Result<ArrayRef> {
        build_text(self.rows, MAX_LENGTH, write)
    }

    /// Text that is ready for each row, such as a part of an argument.
    pub fn build_parts<T: AsRef<str>>(&self, mut part: impl FnMut(usize) -> Option<T>) -> Result<ArrayRef> {
        let (mut built, mut budget) = (StringViewBuilder::with_capacity(self.rows), Budget::default());
        for row in 0..self.rows {
            let part = part(row);
            budget.spend(part.as_ref().map_or(0, |part| part.as_ref().len()))?;
            built.append_option(part);
        }
        Ok(Arc::new(built.finish()))
    }

    /// Runs one of DataFusion's functions on the arguments as text.
    pub fn forward_text(&self, function: &ScalarUDF) -> Result<ArrayRef> {
        let args = (0..self.args.len()).map(|index| self.value(index, &ColumnType::String));
        self.forward(function, args.collect::<Result<_>>()?)
    }

    /// Runs one of DataFusion's functions.
    pub fn forward(&self, function: &ScalarUDF, args: Vec<ColumnarValue>) -> Result<ArrayRef> {
        let given: Vec<_> = args.iter().map(|arg| Arc::new(Field::new("", arg.data_type(), true))).collect();
        let arg_fields = fields_with_udf(&given, function)?;
        let args = args.iter().zip(&arg_fields).map(|(arg, field)| arg.cast_to(field.data_type(), None));
        let args = args.collect::<Result<Vec<_>, _>>()?;
        let scalar_arguments = &args.iter().map(constant).collect::<Vec<_>>();
        let return_field =
            function.return_field_from_args(ReturnFieldArgs { arg_fields: &arg_fields, scalar_arguments })?;
        let (number_rows, config_options) = (self.rows, self.options.clone());
        let args = ScalarFunctionArgs { args, arg_fields, number_rows, return_field, config_options };
        for_each_row(function.invoke_with_args(args)?, self.rows)
    }
}

fn constant(value: &ColumnarValue) -> Option<&ScalarValue> {
    match value {
        ColumnarValue::Scalar(value) => Some(value),
        ColumnarValue::Array(_) => None,
    }
}

pub(super) fn constant_text(constant: Option<&ScalarValue>) -> Option<&str> {
    constant?.try_as_str()?
}

pub(super) fn text_in(text: &StringViewArray, row: usize) -> Option<&str> {
    text.is_valid(row).then(|| text.value(row))
}

pub(super) fn integer_in(integers: &Int64Array, row: usize) -> Option<i64> {
    integers.is_valid(row).then(|| integers.value(row))
}

pub(super) fn integer_array(integers: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(integers.collect::<Int64Array>())
}

pub(super) fn boolean_array(truths: impl Iterator<Item = Option<bool>>) -> ArrayRef {
    Arc::new(truths.collect::<BooleanArray>())
}

/// A negative number counts as none.
pub(super) fn count(number: i64) -> usize {
    usize::try_from(number).unwrap_or(0)
}

/// A time outside the years 0 to 9999 becomes NULL.
pub(super) fn time_array(times: impl Iterator<Item = Option<NaiveDateTime>>) -> ArrayRef {
    let in_range = times.map(|time| time.filter(|time| (0..=9999).contains(&time.year())));
    Arc::new(in_range.map(|time| Some(time?.and_utc().timestamp_micros())).collect::<TimestampMicrosecondArray>())
}

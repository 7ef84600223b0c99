//! `LIKE`, which takes operands of any type and an `ESCAPE` of any character.

use std::mem::take;
use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, StringViewArray};
use arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::error::Result;
use datafusion::logical_expr::{ColumnarValue, ExprSchemable, Like, ScalarUDF, Volatility, create_udf, lit};
use wharf_catalog::ColumnType;

use super::comparison::is_text;
use super::operators::converted;

/// Arrow knows no escape but the backslash.
pub(super) static WITH_BACKSLASHES: LazyLock<ScalarUDF> = LazyLock::new(|| {
    let text = DataType::Utf8View;
    create_udf("escape_with_backslashes", vec![text.clone(); 2], text, Volatility::Immutable, Arc::new(respell_all))
});

pub(super) fn rewrite(like: &mut Like, schema: &DFSchema) -> Result<()> {
    for operand in [&mut *like.expr, &mut *like.pattern] {
        if !is_text(&operand.get_type(schema)?) {
            *operand = converted(take(operand), &ColumnType::String, schema)?;
        }
    }
    if let Some(escape) = like.escape_char.take().filter(|&escape| escape != '\\') {
        *like.pattern = WITH_BACKSLASHES.call(vec![take(&mut *like.pattern), lit(escape.to_string())]);
    }
    Ok(())
}

fn respell_all(args: &[ColumnarValue]) -> Result<ColumnarValue> {
    let args = ColumnarValue::values_to_arrays(args)?;
    let rows = args[0].as_string_view().iter().zip(args[1].as_string_view());
    let patterns = rows.map(|(pattern, escape)| Some(respell(pattern?, escape?.chars().next()?)));
    Ok(ColumnarValue::Array(Arc::new(patterns.collect::<StringViewArray>())))
}

fn respell(pattern: &str, escape: char) -> String {
    let (mut characters, mut respelled) = (pattern.chars(), String::new());
    while let Some(character) = characters.next() {
        let escaped = (character == escape).then(|| characters.next()).flatten();
        match escaped.unwrap_or(character) {
            wildcard @ ('%' | '_') if escaped.is_some() => respelled.extend(['\\', wildcard]),
            '\\' => respelled.push_str(r"\\"),
            other => respelled.push(other),
        }
    }
    respelled
}

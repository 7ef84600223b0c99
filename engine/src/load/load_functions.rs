//! Calls that mean something of their own as the whole right-hand side of a load's SET.

use wharf_catalog::Column;

use super::mapping::default_expression;
use crate::error::{Error, Result};
use crate::sql::{Cursor, quote_name};
use crate::table::scalar::parse_value;

/// The ordinary expression that `SET (column = expression)` stands for.
pub(super) fn expand(expression: &str, column: &Column) -> Result<String> {
    let call = Cursor::read(expression, |cursor| Ok((cursor.name()?, cursor.optional_items(Cursor::expr_text)?)));
    let Ok((function, arguments)) = call else { return Ok(expression.to_owned()) };
    let field = quote_name(&column.name);
    Ok(match (function.to_lowercase().as_str(), arguments.as_slice()) {
        // The originals check this format and then ignore it.
        ("strftime", [format, seconds]) if is_time_format(format) => format!("from_unixtime({seconds})"),
        ("time_format", [output, input, text]) if is_time_format(output) && is_time_format(input) => {
            format!("date_format(str_to_date({text}, {input}), {output})")
        }
        ("substitute", [field]) => field.clone(),
        ("default_value", [value]) => fitting(value, column)?,
        ("replace_value", [old, new]) => format!("if({field} <=> ({old}), {}, {field})", fitting(new, column)?),
        ("replace_value", [old]) if column.default.is_some() => {
            format!("if({field} <=> ({old}), {}, {field})", default_expression(column)?)
        }
        ("replace_value", [_]) => {
            return Err(Error::invalid(format!(
                "replace_value needs a new value: column {} has no default value",
                column.name
            )));
        }
        ("strftime", _) => return Err(misused("strftime(\"%Y-%m-%d %H:%M:%S\", field)")),
        ("time_format", _) => return Err(misused("time_format(\"%Y-%m-%d\", \"%d/%m/%Y\", field)")),
        ("substitute", _) => return Err(misused("substitute(field)")),
        ("default_value", _) => return Err(misused("default_value(\"value\")")),
        ("replace_value", _) => return Err(misused("replace_value(\"old\", \"new\")")),
        _ => expression.to_owned(),
    })
}

fn is_time_format(argument: &str) -> bool {
    Cursor::read(argument, Cursor::string).is_ok_and(|format| format.contains('%') && !format.ends_with('%'))
}

fn fitting(constant: &str, column: &Column) -> Result<String> {
    let outcome = match constant.eq_ignore_ascii_case("NULL") {
        true if column.nullable => Ok(()),
        true => Err(Error::invalid("NULL does not fit a NOT NULL column")),
        false => {
            Cursor::read(constant, Cursor::value).and_then(|text| parse_value(&text, &column.column_type).map(drop))
        }
    };
    outcome
        .map(|()| constant.to_owned())
        .map_err(|error| error.context(format!("Invalid value for column {}", column.name)))
}

fn misused(example: &str) -> Error {
    Error::invalid(format!("Wrong arguments in SET; write the call like {example}"))
}

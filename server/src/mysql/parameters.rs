//! The parameters that opensrv has decoded, as the engine takes them.

use opensrv_mysql::{ColumnType, ParamParser, ParamValue, ValueInner};
use wharf_engine::Parameter;

use super::packet::Fields;
use super::reply::Refusal;

pub(super) fn read(values: ParamParser) -> Result<Vec<Parameter>, Refusal> {
    let read_one = |(value, position): (ParamValue, usize)| {
        let wire_type = value.coltype;
        let unreadable = || Refusal::wrong_arguments(&format!("parameter {position} is no valid {wire_type:?}"));
        parameter(value.value.into_inner(), wire_type).ok_or_else(unreadable)
    };
    values.into_iter().zip(1..).map(read_one).collect()
}

fn parameter(value: ValueInner, wire_type: ColumnType) -> Option<Parameter> {
    Some(match value {
        ValueInner::NULL => Parameter::Null,
        ValueInner::Int(number) => Parameter::Integer(number.into()),
        ValueInner::UInt(number) => Parameter::Integer(number.into()),
        ValueInner::Double(number) => Parameter::Double(number),
        ValueInner::Date(bytes) => Parameter::Date(date_and_time(bytes)?.0),
        ValueInner::Datetime(bytes) => {
            let (date, time) = date_and_time(bytes)?;
            Parameter::DateTime(format!("{date} {time}"))
        }
        ValueInner::Time(bytes) => Parameter::Text(duration(bytes)?),
        ValueInner::Bytes(bytes) => string(wire_type, bytes.to_vec())?,
    })
}

fn string(wire_type: ColumnType, bytes: Vec<u8>) -> Option<Parameter> {
    use ColumnType::*;
    Some(match wire_type {
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => Parameter::Decimal(String::from_utf8(bytes).ok()?),
        MYSQL_TYPE_VARCHAR
        | MYSQL_TYPE_VAR_STRING
        | MYSQL_TYPE_STRING
        | MYSQL_TYPE_ENUM
        | MYSQL_TYPE_SET
        | MYSQL_TYPE_JSON => {
            String::from_utf8(bytes).map_or_else(|error| Parameter::Bytes(error.into_bytes()), Parameter::Text)
        }
        _ => Parameter::Bytes(bytes),
    })
}

/// Trailing parts that are zero may be left out. Two more bytes would be a zone offset, which is refused.
fn date_and_time(bytes: &[u8]) -> Option<(String, String)> {
    let [year, month, day, hour, minute, second, micros] = parts(bytes, &[0, 4, 7, 11], [2, 1, 1, 1, 1, 1, 4])?;
    Some((format!("{year:04}-{month:02}-{day:02}"), clock(hour, minute, second, micros)?))
}

fn duration(bytes: &[u8]) -> Option<String> {
    let [is_negative, days, hour, minute, second, micros] = parts(bytes, &[0, 8, 12], [1, 4, 1, 1, 1, 4])?;
    let sign = if is_negative == 0 { "" } else { "-" };
    Some(format!("{sign}{}", clock(days * 24 + hour, minute, second, micros)?))
}

fn parts<const N: usize>(bytes: &[u8], lengths: &[usize], widths: [usize; N]) -> Option<[u64; N]> {
    let mut fields = Fields(bytes);
    lengths.contains(&bytes.len()).then(|| widths.map(|width| fields.integer(width).unwrap_or(0)))
}

fn clock(hours: u64, minute: u64, second: u64, micros: u64) -> Option<String> {
    match micros {
        0 => Some(format!("{hours:02}:{minute:02}:{second:02}")),
        1..1_000_000 => Some(format!("{hours:02}:{minute:02}:{second:02}.{micros:06}")),
        _ => None,
    }
}

//! Makes an execute command safe for opensrv, which panics on a short one and misreads one without types.

use std::collections::BTreeMap;

use opensrv_mysql::ColumnType;

use super::packet::{Fields, put_length_prefixed};
use super::reply::Refusal;

const TYPES_FOLLOW: u8 = 1;

/// The values that were sent ahead in pieces, by position. The execute command leaves them out.
pub(super) type LongData = BTreeMap<usize, Vec<u8>>;

enum Width {
    Fixed(usize),
    /// One byte gives it.
    Temporal,
    /// A length-encoded integer gives it.
    String,
}

/// Appends a bitmap of NULLs, the types and every value to `command`. `given` may lack the long data,
/// and the types if they are those of the last execution, which `types` remembers.
pub(super) fn complete_parameters(
    mut given: Fields,
    count: usize,
    types: &mut Vec<u8>,
    long_data: &LongData,
    command: &mut Vec<u8>,
) -> Result<(), Refusal> {
    if count == 0 {
        return Ok(());
    }
    let nulls_at = command.len();
    command.extend_from_slice(given.bytes(count.div_ceil(8)).ok_or_else(Refusal::malformed)?);
    if given.integer(1).ok_or_else(Refusal::malformed)? != 0 {
        *types = given.bytes(2 * count).ok_or_else(Refusal::malformed)?.to_vec();
    }
    if types.is_empty() {
        return Err(Refusal::wrong_arguments("the first execution must give the parameters' types"));
    }
    command.push(TYPES_FOLLOW);
    command.extend_from_slice(types);
    for (index, &code) in types.iter().step_by(2).enumerate() {
        let unreadable = || Refusal::wrong_arguments(&format!("parameter {} is no value of type {code}", index + 1));
        let (null_byte, null_bit) = (nulls_at + index / 8, 1 << (index % 8));
        match (long_data.get(&index), width(code).ok_or_else(unreadable)?) {
            (Some(value), Width::String) => {
                command[null_byte] &= !null_bit;
                put_length_prefixed(command, value);
            }
            (Some(_), _) => return Err(unreadable()),
            (None, _) if command[null_byte] & null_bit != 0 => {}
            (None, width) => command.extend_from_slice(value(&mut given, width).ok_or_else(unreadable)?),
        }
    }
    Ok(())
}

/// `None` for a type that opensrv cannot read.
fn width(code: u8) -> Option<Width> {
    use ColumnType::*;
    Some(match ColumnType::try_from(code).ok()? {
        MYSQL_TYPE_NULL => Width::Fixed(0),
        MYSQL_TYPE_TINY => Width::Fixed(1),
        MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => Width::Fixed(2),
        MYSQL_TYPE_LONG | MYSQL_TYPE_INT24 | MYSQL_TYPE_FLOAT => Width::Fixed(4),
        MYSQL_TYPE_LONGLONG | MYSQL_TYPE_DOUBLE => Width::Fixed(8),
        MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIME => Width::Temporal,
        MYSQL_TYPE_DECIMAL
        | MYSQL_TYPE_NEWDECIMAL
        | MYSQL_TYPE_VARCHAR
        | MYSQL_TYPE_VAR_STRING
        | MYSQL_TYPE_STRING
        | MYSQL_TYPE_ENUM
        | MYSQL_TYPE_SET
        | MYSQL_TYPE_JSON
        | MYSQL_TYPE_TINY_BLOB
        | MYSQL_TYPE_BLOB
        | MYSQL_TYPE_MEDIUM_BLOB
        | MYSQL_TYPE_LONG_BLOB
        | MYSQL_TYPE_BIT
        | MYSQL_TYPE_GEOMETRY => Width::String,
        _ => return None,
    })
}

/// With its length, if it has one.
fn value<'a>(given: &mut Fields<'a>, width: Width) -> Option<&'a [u8]> {
    let start = given.0;
    let length = match width {
        Width::Fixed(length) => length,
        Width::Temporal => given.integer(1)? as usize,
        Width::String => given.length()?.try_into().ok()?,
    };
    given.bytes(length)?;
    Some(&start[..start.len() - given.0.len()])
}

//! Column definitions. Drivers choose a value's type, precision and decoding from these.

use arrow::datatypes::DataType;
use opensrv_mysql::{Column, ColumnFlags, ColumnType};
use wharf_engine::ResultColumn;

use super::packet::put_length_prefixed;

pub(super) const UTF8MB4: u8 = 45;
const BINARY: u8 = 63;
const BYTES_PER_CHARACTER: u32 = 4;
/// The length declared for a string whose own is not known, such as an expression's.
const DEFAULT_STRING_LENGTH: u32 = 65_533;
/// The `decimals` of a floating-point number.
const FLOATING_POINT: u8 = 31;
/// LARGEINT is a decimal of this precision, and is declared as text.
const LARGEINT_DIGITS: u8 = 39;
/// MySQL cuts longer labels too.
const MAX_NAME_BYTES: usize = 250;
const FIXED_FIELDS_BYTES: u8 = 12;

pub(super) fn definition(column: &ResultColumn) -> Vec<u8> {
    let (database, table, original_name) = match &column.origin {
        Some(origin) => (origin.database.as_str(), origin.table.as_str(), origin.column.as_str()),
        None => ("", "", ""),
    };
    let mut wire_type = WireType::new(&column.data_type, column.max_bytes, column.fraction_digits);
    wire_type.flags.set(ColumnFlags::NOT_NULL_FLAG, !column.nullable);
    wire_type.flags.set(ColumnFlags::PRI_KEY_FLAG | ColumnFlags::PART_KEY_FLAG, column.is_key);
    wire_type.flags.set(ColumnFlags::AUTO_INCREMENT_FLAG, column.is_auto_increment);
    wire_type.definition([database, table, table, &column.label, original_name])
}

/// A parameter takes whichever type the client binds, and a string is the type that suggests none.
pub(super) fn parameter_definition() -> Vec<u8> {
    WireType::text(DEFAULT_STRING_LENGTH).definition(["", "", "", "?", ""])
}

/// The type and sign under which values are declared, and so must be encoded in binary rows.
pub(super) fn declared_as(data_type: &DataType) -> Column {
    let WireType { code, flags, .. } = WireType::new(data_type, None, None);
    Column { table: String::new(), column: String::new(), coltype: code, colflags: flags }
}

#[derive(Clone, Copy)]
struct WireType {
    code: ColumnType,
    /// The longest value as text, in bytes.
    length: u32,
    decimals: u8,
    character_set: u8,
    flags: ColumnFlags,
}

impl WireType {
    fn new(data_type: &DataType, max_bytes: Option<u32>, fraction_digits: Option<u8>) -> Self {
        use ColumnType::*;
        let string_length = max_bytes.unwrap_or(DEFAULT_STRING_LENGTH);
        match *data_type {
            DataType::Null => Self::binary(MYSQL_TYPE_NULL, 0, 0),
            // JDBC knows a boolean by its length of one.
            DataType::Boolean => Self::binary(MYSQL_TYPE_TINY, 1, 0),
            DataType::Int8 => Self::binary(MYSQL_TYPE_TINY, 4, 0),
            DataType::Int16 => Self::binary(MYSQL_TYPE_SHORT, 6, 0),
            DataType::Int32 => Self::binary(MYSQL_TYPE_LONG, 11, 0),
            DataType::Int64 => Self::binary(MYSQL_TYPE_LONGLONG, 20, 0),
            DataType::UInt8 => Self::unsigned(MYSQL_TYPE_TINY, 3),
            DataType::UInt16 => Self::unsigned(MYSQL_TYPE_SHORT, 5),
            DataType::UInt32 => Self::unsigned(MYSQL_TYPE_LONG, 10),
            DataType::UInt64 => Self::unsigned(MYSQL_TYPE_LONGLONG, 20),
            DataType::Float16 | DataType::Float32 => Self::binary(MYSQL_TYPE_FLOAT, 12, FLOATING_POINT),
            DataType::Float64 => Self::binary(MYSQL_TYPE_DOUBLE, 22, FLOATING_POINT),
            DataType::Decimal256(LARGEINT_DIGITS, 0) => Self::text(u32::from(LARGEINT_DIGITS) + 1),
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale) => {
                let sign_and_point = 1 + u32::from(scale > 0);
                Self::binary(MYSQL_TYPE_NEWDECIMAL, u32::from(precision) + sign_and_point, scale.max(0) as u8)
            }
            DataType::Date32 | DataType::Date64 => Self::binary(MYSQL_TYPE_DATE, 10, 0),
            DataType::Timestamp(..) => Self::with_fraction(MYSQL_TYPE_DATETIME, 19, fraction_digits),
            DataType::Time32(_) | DataType::Time64(_) | DataType::Duration(_) => {
                Self::with_fraction(MYSQL_TYPE_TIME, 10, fraction_digits)
            }
            DataType::Binary | DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => {
                Self { flags: ColumnFlags::BINARY_FLAG, ..Self::binary(MYSQL_TYPE_VAR_STRING, string_length, 0) }
            }
            DataType::Dictionary(_, ref values) => Self::new(values, max_bytes, fraction_digits),
            _ => Self::text(string_length),
        }
    }

    /// The names are the database, the table's alias, the table, the label and the column.
    fn definition(self, names: [&str; 5]) -> Vec<u8> {
        let mut message = Vec::with_capacity(128);
        for name in ["def"].into_iter().chain(names) {
            put_length_prefixed(&mut message, &name.as_bytes()[..name.floor_char_boundary(MAX_NAME_BYTES)]);
        }
        message.extend([FIXED_FIELDS_BYTES, self.character_set, 0]);
        message.extend(self.length.to_le_bytes());
        message.push(self.code as u8);
        message.extend(self.flags.bits().to_le_bytes());
        message.extend([self.decimals, 0, 0]);
        message
    }

    fn binary(code: ColumnType, length: u32, decimals: u8) -> Self {
        Self { code, length, decimals, character_set: BINARY, flags: ColumnFlags::empty() }
    }

    fn unsigned(code: ColumnType, length: u32) -> Self {
        Self { flags: ColumnFlags::UNSIGNED_FLAG, ..Self::binary(code, length, 0) }
    }

    /// Some drivers cut a value to its declared digits, so an unknown count is the greatest.
    fn with_fraction(code: ColumnType, whole_length: u32, fraction_digits: Option<u8>) -> Self {
        let digits = fraction_digits.unwrap_or(6);
        Self::binary(code, whole_length + u32::from(digits > 0) + u32::from(digits), digits)
    }

    fn text(characters: u32) -> Self {
        let length = characters.saturating_mul(BYTES_PER_CHARACTER);
        Self { character_set: UTF8MB4, ..Self::binary(ColumnType::MYSQL_TYPE_VAR_STRING, length, 0) }
    }
}

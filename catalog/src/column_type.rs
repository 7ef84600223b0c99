//! The types a column can be declared with. They print as they are written in DDL.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The serialized form is part of the stored format: add variants, never rename them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    /// A signed 128-bit integer.
    LargeInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Date,
    /// Keeps microseconds unless declared with fewer fraction digits.
    DateTime {
        fraction_digits: Option<u8>,
    },
    Char {
        max_bytes: u32,
    },
    Varchar {
        max_bytes: u32,
    },
    String,
    Varbinary {
        max_bytes: u32,
    },
    Json,
    Array(Box<ColumnType>),
    Map(Box<ColumnType>, Box<ColumnType>),
    Struct(Vec<(String, ColumnType)>),
}

impl ColumnType {
    /// The longest VARCHAR, STRING or VARBINARY value.
    pub const MAX_BYTES: u32 = 1 << 20;
    pub const DATETIME: Self = Self::DateTime { fraction_digits: None };

    pub fn max_bytes(&self) -> Option<u32> {
        match self {
            Self::Char { max_bytes } | Self::Varchar { max_bytes } | Self::Varbinary { max_bytes } => Some(*max_bytes),
            Self::String => Some(Self::MAX_BYTES),
            _ => None,
        }
    }

    /// Of two types that MODIFY COLUMN connects, those of one scale store a value as the same [`Scalar`](crate::Scalar).
    pub fn scale(&self) -> u8 {
        match self {
            Self::Decimal { scale, .. } => *scale,
            Self::DateTime { .. } => 6,
            _ => 0,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt | Self::LargeInt)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float | Self::Double | Self::Decimal { .. })
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::DateTime { .. })
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Char { .. } | Self::Varchar { .. } | Self::String)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("boolean"),
            Self::TinyInt => f.write_str("tinyint"),
            Self::SmallInt => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::BigInt => f.write_str("bigint"),
            Self::LargeInt => f.write_str("largeint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Date => f.write_str("date"),
            Self::DateTime { fraction_digits: None } => f.write_str("datetime"),
            Self::DateTime { fraction_digits: Some(digits) } => write!(f, "datetime({digits})"),
            Self::Char { max_bytes } => write!(f, "char({max_bytes})"),
            Self::Varchar { max_bytes } => write!(f, "varchar({max_bytes})"),
            Self::String => f.write_str("string"),
            Self::Varbinary { max_bytes } => write!(f, "varbinary({max_bytes})"),
            Self::Json => f.write_str("json"),
            Self::Array(element) => write!(f, "array<{element}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|(name, field_type)| format!("`{}` {field_type}", name.replace('`', "``")))
                    .collect();
                write!(f, "struct<{}>", fields.join(", "))
            }
        }
    }
}

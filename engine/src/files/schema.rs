//! The narrowest type that holds every sampled value without changing it.

use wharf_catalog::ColumnType;

const MAX_PRECISION: u8 = 38;

/// What is known of a column. At first that is nothing, as after NULLs.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Found {
    column_type: Option<ColumnType>,
    /// Whether an integer was seen that a DOUBLE would round.
    has_long_integer: bool,
}

impl From<Option<ColumnType>> for Found {
    fn from(column_type: Option<ColumnType>) -> Self {
        Self { column_type, has_long_integer: false }
    }
}

impl Found {
    pub(super) fn of_text(text: &str) -> Self {
        let column_type = type_of_text(text);
        let is_long = column_type == ColumnType::BigInt && text.len() > f64::DIGITS as usize;
        Self { has_long_integer: is_long && !is_exact_double(text), column_type: Some(column_type) }
    }

    pub(super) fn of_json(text: &str) -> Self {
        match text.as_bytes().first() {
            None | Some(b'n') => Self::default(),
            Some(b'[' | b'{') => Some(ColumnType::Json).into(),
            _ => Self::of_text(text),
        }
    }

    pub(super) fn widen(&mut self, other: Self) {
        self.column_type = self.column_type.take().into_iter().chain(other.column_type).reduce(common_type);
        self.has_long_integer |= other.has_long_integer;
    }

    pub fn column_type(self) -> ColumnType {
        let would_round = |found: &ColumnType| *found == ColumnType::Double && self.has_long_integer;
        self.column_type.filter(|found| !would_round(found)).unwrap_or(ColumnType::String)
    }
}

fn common_type(one: ColumnType, other: ColumnType) -> ColumnType {
    use ColumnType::*;
    match (one, other) {
        (one, other) if one == other => one,
        (Date, DateTime { .. }) | (DateTime { .. }, Date) => ColumnType::DATETIME,
        (Array(one), Array(other)) => Array(Box::new(common_type(*one, *other))),
        (Map(key, value), Map(other_key, other_value)) => {
            Map(Box::new(common_type(*key, *other_key)), Box::new(common_type(*value, *other_value)))
        }
        (Struct(mut fields), Struct(others)) => {
            for (name, other) in others {
                match fields.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
                    Some((_, known)) => *known = common_type(known.clone(), other),
                    None => fields.push((name, other)),
                }
            }
            Struct(fields)
        }
        (binary @ Varbinary { .. }, _) | (_, binary @ Varbinary { .. }) => binary,
        (LargeInt, Float | Double) | (Float | Double, LargeInt) => String,
        (Float | Double, other) | (other, Float | Double) if other.is_numeric() => Double,
        (one, other) => match (digits(&one), digits(&other)) {
            (Some(mine), Some(theirs)) if one.is_integer() && other.is_integer() => {
                if mine > theirs {
                    one
                } else {
                    other
                }
            }
            (Some((whole, scale)), Some((other_whole, other_scale))) => {
                let scale = scale.max(other_scale);
                let precision = whole.max(other_whole) + scale;
                if precision <= MAX_PRECISION { Decimal { precision, scale } } else { String }
            }
            _ => String,
        },
    }
}

/// Before and after the point.
fn digits(column_type: &ColumnType) -> Option<(u8, u8)> {
    Some(match *column_type {
        ColumnType::TinyInt => (3, 0),
        ColumnType::SmallInt => (5, 0),
        ColumnType::Int => (10, 0),
        ColumnType::BigInt => (19, 0),
        ColumnType::LargeInt => (39, 0),
        ColumnType::Decimal { precision, scale } => (precision - scale, scale),
        _ => return None,
    })
}

/// Text is a number only if nothing would be lost, so `007` and a price of 20 digits stay text.
fn type_of_text(text: &str) -> ColumnType {
    let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
    match unsigned {
        _ if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => ColumnType::Boolean,
        [b'0', b'0'..=b'9', ..] => ColumnType::String,
        [b'0'..=b'9', ..] if text.parse::<i64>().is_ok() => ColumnType::BigInt,
        [b'0'..=b'9', ..] if text.parse::<i128>().is_ok() => ColumnType::LargeInt,
        [b'0'..=b'9', ..] if is_exact_double(text) => ColumnType::Double,
        _ => ColumnType::String,
    }
}

/// Whether the text has the same digits after a trip through DOUBLE.
pub(crate) fn is_exact_double(text: &str) -> bool {
    let significant = |text: &str| {
        let digits: String =
            text.chars().take_while(|it| !matches!(it, 'e' | 'E')).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    text.parse::<f64>().is_ok_and(|value| value.is_finite() && significant(&format!("{value:e}")) == significant(text))
}

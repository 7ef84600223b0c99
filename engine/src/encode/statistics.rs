//! The least and greatest value of a page or a chunk, in the forms that Parquet stores.

use parquet::basic::{ConvertedType, Type};
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

/// Longer strings are cut, so that footers stay small.
pub(super) const MAX_BOUND_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Bounds<'a> {
    Integers(i64, i64),
    Strings(&'a [u8], &'a [u8]),
}

impl Bounds<'_> {
    pub fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integers(min, max), Self::Integers(low, high)) => Self::Integers(min.min(low), max.max(high)),
            (Self::Strings(min, max), Self::Strings(low, high)) => Self::Strings(min.min(low), max.max(high)),
            _ => unreachable!("a column has one type"),
        }
    }

    /// Plain-encoded limits that enclose every value.
    pub fn limits(self, column: &ColumnDescriptor) -> (Vec<u8>, Vec<u8>) {
        match self {
            Self::Integers(min, max) => {
                let plain = |value: i64| value.to_le_bytes()[..integer_bytes(column.physical_type())].to_vec();
                (plain(min), plain(max))
            }
            Self::Strings(min, max) => {
                let is_text = column.converted_type() == ConvertedType::UTF8;
                (cut(min, is_text).to_vec(), upper_limit(max, is_text).unwrap_or_else(|| max.to_vec()))
            }
        }
    }
}

pub(super) fn integer_bytes(physical: Type) -> usize {
    if physical == Type::INT32 { 4 } else { 8 }
}

/// `bounds` is `None` for a chunk of nothing but NULLs.
pub(super) fn of_chunk(bounds: Option<Bounds>, nulls: usize, column: &ColumnDescriptor) -> Statistics {
    fn exact<T>(bounds: Option<(T, T)>, nulls: usize) -> ValueStatistics<T> {
        let (min, max) = bounds.unzip();
        ValueStatistics::new(min, max, None, Some(nulls as u64), false)
    }
    match (bounds, column.physical_type()) {
        (Some(Bounds::Integers(min, max)), Type::INT32) => exact(Some((min as i32, max as i32)), nulls).into(),
        (Some(Bounds::Integers(min, max)), _) => exact(Some((min, max)), nulls).into(),
        (Some(bounds @ Bounds::Strings(min, max)), _) => {
            let (lower, upper) = bounds.limits(column);
            let (min_is_exact, max_is_exact) = (lower == min, upper == max);
            let statistics = exact::<ByteArray>(Some((lower.into(), upper.into())), nulls);
            statistics.with_min_is_exact(min_is_exact).with_max_is_exact(max_is_exact).into()
        }
        (None, Type::INT32) => exact::<i32>(None, nulls).into(),
        (None, Type::INT64) => exact::<i64>(None, nulls).into(),
        (None, _) => exact::<ByteArray>(None, nulls).into(),
    }
}

/// Text is cut between characters, as readers expect its bounds to be text too.
fn cut(value: &[u8], is_text: bool) -> &[u8] {
    let start = &value[..value.len().min(MAX_BOUND_BYTES)];
    if is_text { start.utf8_chunks().next().map_or(&[], |chunk| chunk.valid().as_bytes()) } else { start }
}

/// A short string above `value`, if `value` is long and there is one.
fn upper_limit(value: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if value.len() <= MAX_BOUND_BYTES {
        return None;
    }
    let start = cut(value, is_text);
    if is_text {
        let text = str::from_utf8(start).ok()?;
        let (at, next) = text.char_indices().rev().find_map(|(at, last)| Some((at, (last..=char::MAX).nth(1)?)))?;
        Some(format!("{}{next}", &text[..at]).into_bytes())
    } else {
        let at = start.iter().rposition(|&byte| byte < u8::MAX)?;
        Some([&start[..at], &[start[at] + 1]].concat())
    }
}

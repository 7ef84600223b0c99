//! Puts buffered rows in the order of their partitions and keys.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{LexicographicalComparator, SortColumn, cast, concat, max, min, take};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use wharf_catalog::Scalar;

use super::scalar;
use crate::error::Result;
use crate::kernels::radix::sort_by_high_bits;
use crate::values::expanded;

pub(super) fn key_at(batch: &RecordBatch, key: &[usize], row: usize) -> Result<Vec<Scalar>> {
    key.iter().map(|&position| Ok(scalar::reader(batch.column(position))?(row))).collect()
}

pub(super) fn is_sorted(batch: &RecordBatch, key: &[usize]) -> Result<bool> {
    if batch.num_rows() < 2 {
        return Ok(true);
    }
    if let &[only] = key
        && let Some(numbers) = integers(batch.column(only)).filter(|numbers| numbers.null_count() == 0)
    {
        return Ok(numbers.values().is_sorted());
    }
    let column = |&position: &usize| SortColumn { values: batch.column(position).clone(), options: None };
    let comparator = LexicographicalComparator::try_new(&key.iter().map(column).collect::<Vec<_>>())?;
    Ok((1..batch.num_rows()).all(|row| comparator.compare(row - 1, row).is_le()))
}

/// For each column, its part of each batch.
pub(super) fn pieces(batches: Vec<RecordBatch>) -> Vec<Vec<ArrayRef>> {
    let mut pieces = vec![Vec::new(); batches.first().map_or(0, RecordBatch::num_columns)];
    for batch in batches {
        pieces.iter_mut().zip(batch.columns()).for_each(|(pieces, column)| pieces.push(column.clone()));
    }
    pieces
}

/// The pieces of one column as one array, with no dictionary.
pub(super) fn join(pieces: Vec<ArrayRef>) -> Result<ArrayRef> {
    if let [only] = pieces.as_slice() {
        return expanded(only);
    }
    let pieces = pieces.iter().map(expanded).collect::<Result<Vec<_>>>()?;
    Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

/// Sorts by partition and then key. Equal rows keep their order, on which REPLACE depends.
///
/// `join` makes a column of its pieces. Each is sorted at once, while it is in cache, and its pieces are freed.
pub(super) fn sort<P: Default>(
    mut columns: Vec<P>,
    join: impl Fn(P) -> Result<ArrayRef>,
    partitions: &mut [u32],
    key: &[usize],
) -> Result<Vec<ArrayRef>> {
    let mut keys: Vec<ArrayRef> = vec![Arc::new(UInt32Array::from(partitions.to_vec()))];
    for &position in key {
        keys.push(join(std::mem::take(&mut columns[position]))?);
    }
    let order = by_integers(&keys).map_or_else(|| sorted_indices(&keys), Ok)?;
    if !partitions.is_sorted() {
        partitions.sort_unstable();
    }
    let sorted = |(position, pieces): (usize, P)| {
        let column = key
            .iter()
            .position(|&other| other == position)
            .map_or_else(|| join(pieces), |at| Ok(keys[at + 1].clone()))?;
        Ok(take(&column, &order, None)?)
    };
    columns.into_iter().enumerate().map(sorted).collect()
}

fn integers(values: &ArrayRef) -> Option<Int64Array> {
    let from = values.data_type();
    let is_integer = from.is_integer() || matches!(from, DataType::Date32 | DataType::Timestamp(..));
    Some(cast(is_integer.then_some(values)?, &DataType::Int64).ok()?.as_primitive().clone())
}

/// None unless the keys are integers whose ranges fit in one word, together with a row's index.
fn by_integers(keys: &[ArrayRef]) -> Option<UInt32Array> {
    let bits = |greatest: u64| u64::BITS - greatest.leading_zeros();
    let index_bits = bits(keys[0].len() as u64);
    let (mut entries, mut end): (Vec<u64>, _) = ((0..keys[0].len() as u64).collect(), index_bits);
    for key in keys.iter().rev() {
        let numbers = integers(key)?;
        let Some((least, greatest)) = min(&numbers).zip(max(&numbers)) else { continue };
        // NULL comes first, as zero.
        let above_null = u64::from(numbers.null_count() > 0);
        let width =
            Some(bits(greatest.abs_diff(least).checked_add(above_null)?)).filter(|width| end + width <= u64::BITS)?;
        if width > 0 {
            for (row, (entry, number)) in entries.iter_mut().zip(numbers.values().iter()).enumerate() {
                let is_present = above_null == 0 || numbers.is_valid(row);
                *entry |= if is_present { (number.abs_diff(least) + above_null) << end } else { 0 };
            }
        }
        end += width;
    }
    sort_by_high_bits(&mut entries, index_bits, end);
    Some(UInt32Array::from_iter_values(entries.into_iter().map(|entry| (entry & ((1 << index_bits) - 1)) as u32)))
}

fn sorted_indices(keys: &[ArrayRef]) -> Result<UInt32Array> {
    let converter = RowConverter::new(keys.iter().map(|key| SortField::new(key.data_type().clone())).collect())?;
    let rows = converter.convert_columns(keys)?;
    // Most comparisons end within the first 16 bytes, which sit beside the index and need no look-up.
    let prefix = |bytes: &[u8]| {
        let (mut prefix, length) = ([0; 16], bytes.len().min(16));
        prefix[..length].copy_from_slice(&bytes[..length]);
        let prefix = u128::from_be_bytes(prefix);
        ((prefix >> 64) as u64, prefix as u64)
    };
    let mut entries: Vec<_> = rows.iter().zip(0u32..).map(|(row, index)| (prefix(row.data()), index)).collect();
    entries.sort_unstable();
    if rows.lengths().any(|length| length > 16) {
        for ties in entries.chunk_by_mut(|a, b| a.0 == b.0) {
            ties.sort_by_key(|(_, index)| rows.row(*index as usize));
        }
    }
    Ok(UInt32Array::from_iter_values(entries.into_iter().map(|(_, index)| index)))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringViewArray;
    use arrow::datatypes::UInt32Type;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn sorting_by_integers_agrees_with_sorting_by_bytes() {
        let mut random = StdRng::seed_from_u64(9);
        for (base, spread) in [(0, 0), (-5, 10), (i64::MIN, 1 << 20), (i64::MAX - 99, 99)] {
            let mut key = |null_share| {
                let number = |_| (!random.random_bool(null_share)).then(|| base + random.random_range(0..=spread));
                Arc::new((0..3000).map(number).collect::<Int64Array>()) as ArrayRef
            };
            let keys = [key(0.0), key(1.0), key(0.1)];
            assert_eq!(by_integers(&keys).unwrap(), sorted_indices(&keys).unwrap());
        }
        assert_eq!(by_integers(&[Arc::new(Int64Array::from(vec![i64::MAX, i64::MIN]))]), None);
    }

    #[test]
    fn sorting_agrees_with_a_plain_stable_sort() {
        let mut random = StdRng::seed_from_u64(7);
        for prefix in ["", "a prefix longer than sixteen bytes "] {
            let mut rows: Vec<(u32, Option<String>, u32)> = (0..2000)
                .map(|index| {
                    let key = random.random_bool(0.9).then(|| format!("{prefix}{}", random.random_range(0..50)));
                    (random.random_range(0..3), key, index)
                })
                .collect();
            let keys: StringViewArray = rows.iter().map(|row| row.1.as_deref()).collect();
            let mut partitions: Vec<_> = rows.iter().map(|row| row.0).collect();
            let columns: Vec<ArrayRef> = vec![Arc::new(keys), Arc::new(UInt32Array::from_iter_values(0..2000))];
            let sorted =
                sort(columns.into_iter().map(|column| vec![column]).collect(), join, &mut partitions, &[0]).unwrap();
            rows.sort();
            assert!(sorted[1].as_primitive::<UInt32Type>().values().iter().eq(rows.iter().map(|row| &row.2)));
            assert!(partitions.iter().eq(rows.iter().map(|row| &row.0)));
        }
    }
}

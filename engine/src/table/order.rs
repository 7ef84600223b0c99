//! Puts buffered rows in the order of their partitions and keys.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::{LexicographicalComparator, SortColumn, concat, take};
use arrow::row::{RowConverter, SortField};
use wharf_catalog::Scalar;

use super::{expanded, scalar};
use crate::error::Result;

pub(super) fn key_at(batch: &RecordBatch, key: &[usize], row: usize) -> Result<Vec<Scalar>> {
    key.iter().map(|&position| Ok(scalar::reader(batch.column(position))?(row))).collect()
}

pub(super) fn is_sorted(batch: &RecordBatch, key: &[usize]) -> Result<bool> {
    if batch.num_rows() < 2 {
        return Ok(true);
    }
    let column = |&position: &usize| SortColumn { values: batch.column(position).clone(), options: None };
    let comparator = LexicographicalComparator::try_new(&key.iter().map(column).collect::<Vec<_>>())?;
    Ok((1..batch.num_rows()).all(|row| comparator.compare(row - 1, row).is_le()))
}

/// Joins batches, one column at a time so that each input is freed as soon as it is copied.
pub(super) fn concatenate(batches: Vec<RecordBatch>) -> Result<Vec<ArrayRef>> {
    let mut pieces = vec![Vec::new(); batches.first().map_or(0, RecordBatch::num_columns)];
    for batch in batches {
        pieces.iter_mut().zip(batch.columns()).for_each(|(pieces, column)| pieces.push(column.clone()));
    }
    pieces.into_iter().map(join).collect()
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
pub(super) fn sort(columns: Vec<ArrayRef>, partitions: &mut [u32], key: &[usize]) -> Result<Vec<ArrayRef>> {
    let mut keys: Vec<ArrayRef> = vec![Arc::new(UInt32Array::from(partitions.to_vec()))];
    keys.extend(key.iter().map(|&position| columns[position].clone()));
    let order = sorted_indices(&keys)?;
    drop(keys);
    partitions.sort_unstable();
    columns.into_iter().map(|column| Ok(take(&column, &order, None)?)).collect()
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
    use arrow::array::{AsArray, StringViewArray};
    use arrow::datatypes::UInt32Type;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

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
            let sorted = sort(columns, &mut partitions, &[0]).unwrap();
            rows.sort();
            assert!(sorted[1].as_primitive::<UInt32Type>().values().iter().eq(rows.iter().map(|row| &row.2)));
            assert!(partitions.iter().eq(rows.iter().map(|row| &row.0)));
        }
    }
}

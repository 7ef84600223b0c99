//! Merges sorted sources a stretch at a time. Rows come by key, then by source, then as they were.

use std::sync::Arc;

use arrow::array::{Array, BinaryArray};
use futures::TryStreamExt;
use futures::stream::BoxStream;

use crate::error::Result;

/// Some rows of a source, with their encoded keys.
pub(super) struct Run<T> {
    pub keys: BinaryArray,
    pub rows: T,
}

impl<T> Run<T> {
    /// The first row from `start` on whose key fails the test. Near rows are found quickest.
    pub fn seek(&self, mut start: usize, is_before: impl Fn(&[u8]) -> bool) -> usize {
        let (mut end, mut stride) = (start, 1);
        while end < self.keys.len() && is_before(self.keys.value(end)) {
            (start, end, stride) = (end + 1, self.keys.len().min(end + stride), stride * 2);
        }
        while start < end {
            let middle = start.midpoint(end);
            if is_before(self.keys.value(middle)) { start = middle + 1 } else { end = middle }
        }
        start
    }
}

pub(super) type Runs<T> = BoxStream<'static, Result<Arc<Run<T>>>>;

pub(super) struct Merge<T>(Vec<Cursor<T>>);

struct Cursor<T> {
    source: usize,
    runs: Runs<T>,
    run: Option<Arc<Run<T>>>,
    next_row: usize,
}

/// It has at least one row. The rows of one key may go on in the next.
pub(super) struct Stretch<T> {
    /// Each with the index of its source.
    pub runs: Vec<(usize, Arc<Run<T>>)>,
    /// Indexes into `runs` and their rows.
    pub rows: Vec<(usize, usize)>,
}

impl<T> Stretch<T> {
    pub fn key(&self, &(run, row): &(usize, usize)) -> &[u8] {
        self.runs[run].1.keys.value(row)
    }
}

impl<T> Merge<T> {
    pub fn new(sources: impl Iterator<Item = Runs<T>>) -> Self {
        Self(sources.enumerate().map(|(source, runs)| Cursor { source, runs, run: None, next_row: 0 }).collect())
    }

    /// Takes every row up to the end of the run that ends first. No later row can come before those.
    pub async fn next(&mut self) -> Result<Option<Stretch<T>>> {
        for cursor in &mut self.0 {
            while cursor.run.as_ref().is_none_or(|run| cursor.next_row == run.keys.len()) {
                (cursor.run, cursor.next_row) = (cursor.runs.try_next().await?, 0);
                if cursor.run.is_none() {
                    break;
                }
            }
        }
        self.0.retain(|cursor| cursor.run.is_some());
        let runs: Vec<_> = self.0.iter().filter_map(|cursor| Some((cursor.source, cursor.run.clone()?))).collect();
        let Some(limit) = runs.iter().map(|(source, run)| (run.keys.value(run.keys.len() - 1), *source)).min() else {
            return Ok(None);
        };
        let mut rows = Vec::new();
        for (index, (cursor, (source, run))) in self.0.iter_mut().zip(&runs).enumerate() {
            let end = run.seek(cursor.next_row, |key| (key, *source) <= limit);
            rows.extend((cursor.next_row..end).map(|row| (index, row)));
            cursor.next_row = end;
        }
        if rows.first().map(|row| row.0) != rows.last().map(|row| row.0) {
            rows.sort_by_key(|&(run, row)| runs[run].1.keys.value(row));
        }
        Ok(Some(Stretch { runs, rows }))
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[tokio::test]
    async fn merging_agrees_with_a_stable_sort_wherever_runs_end() {
        let mut random = StdRng::seed_from_u64(11);
        for _ in 0..200 {
            let (mut sources, mut expected) = (Vec::new(), Vec::new());
            for source in 0..random.random_range(0..5) {
                let mut keys: Vec<u8> = (0..random.random_range(0..40)).map(|_| random.random_range(0..12)).collect();
                keys.sort_unstable();
                let rows: Vec<_> = keys.into_iter().zip(0..).map(|(key, row)| (key, source, row)).collect();
                let run = |rows: &[(u8, i32, i32)]| {
                    Ok(Arc::new(Run {
                        keys: BinaryArray::from_iter_values(rows.iter().map(|row| [row.0])),
                        rows: rows.to_vec(),
                    }))
                };
                sources.push(stream::iter(rows.chunks(random.random_range(1..9)).map(run).collect::<Vec<_>>()).boxed());
                expected.extend(rows);
            }
            expected.sort_unstable();
            let (mut merge, mut merged) = (Merge::new(sources.into_iter()), Vec::new());
            while let Some(stretch) = merge.next().await.unwrap() {
                merged.extend(stretch.rows.iter().map(|&(run, row)| stretch.runs[run].1.rows[row]));
            }
            assert_eq!(merged, expected);
        }
    }
}

//! Where the sorted rows of a rewrite go: into new files, or into history if they fold or have expired.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, partition, take};
use arrow::datatypes::{Int64Type, UInt32Type};
use wharf_catalog::{ColumnId, KeyModel, Schema, Version};

use crate::error::{ErrorKind, Result};
use crate::table::history::HistoryWriter;
use crate::table::{TableWriter, fold, order, tombstones};

/// The table's columns, its rows' transactions and versions, and last each row's number among those of all the inputs.
pub(super) type Rows = Vec<ArrayRef>;

pub(super) struct Output {
    pub schema: Arc<Schema>,
    pub key: Vec<usize>,
    pub expired: Version,
    pub writer: TableWriter,
    pub history: HistoryWriter,
    /// For each row of the inputs, its number among those written.
    pub numbers: Vec<u32>,
    pub written: u32,
    /// The rows of an AGGREGATE KEY table's last key, until it is known that no more follow.
    pub unfinished_key: Option<Rows>,
}

impl Output {
    /// The rows are in key order.
    pub async fn push(&mut self, mut rows: Rows, ends_key: bool) -> Result<()> {
        if self.schema.model == KeyModel::Aggregate {
            rows = self.fold(rows, ends_key).await?;
        } else if let Some(signs) = self.schema.position_of(ColumnId::DELETE_SIGN) {
            rows = self.without_expired(rows, signs).await?;
        }
        let Some(numbers) = rows.pop() else { return Ok(()) };
        for &number in numbers.as_primitive::<UInt32Type>().values() {
            self.numbers[number as usize] = self.written;
            self.written += 1;
        }
        self.writer.push_columns(rows).await
    }

    /// An expired tombstone counts as dead on arrival, so that UNDO LOAD still knows of its delete.
    async fn without_expired(&mut self, rows: Rows, signs: usize) -> Result<Rows> {
        let (deletes, versions) = (tombstones(&rows[signs]), rows[rows.len() - 2].clone());
        let expired = &deletes
            & BooleanArray::from_unary(versions.as_primitive::<Int64Type>(), |version| version <= self.expired.0)
                .values();
        if expired.count_set_bits() == 0 {
            return Ok(rows);
        }
        self.move_to_history(&rows, &expired, versions).await?;
        only(&rows, !&expired)
    }

    /// `deleted` has a version for each of the rows, chosen or not.
    async fn move_to_history(&mut self, rows: &Rows, chosen: &BooleanBuffer, deleted: ArrayRef) -> Result<()> {
        let is_needed =
            BooleanArray::from_unary(deleted.as_primitive::<Int64Type>(), |version| version > self.history.floor.0);
        let columns: Rows = rows[..rows.len() - 1].iter().cloned().chain([deleted]).collect();
        self.history.push(only(&columns, chosen & is_needed.values())?).await
    }

    /// A folded row takes the place of the last that went into it. Deletes take every row of a key, so that is enough.
    async fn fold(&mut self, mut rows: Rows, ends_key: bool) -> Result<Rows> {
        if let Some(earlier) = self.unfinished_key.take() {
            rows = earlier
                .into_iter()
                .zip(rows)
                .map(|(earlier, later)| order::join(vec![earlier, later]))
                .collect::<Result<_>>()?;
        }
        let mut groups = partition(&self.key.iter().map(|&at| rows[at].clone()).collect::<Vec<_>>())?.ranges();
        if let Some(last) = groups.pop_if(|_| !ends_key) {
            self.unfinished_key = Some(rows.iter().map(|column| column.slice(last.start, last.len())).collect());
            rows = rows.iter().map(|column| column.slice(0, last.start)).collect();
        }
        let (numbers, columns) = rows.split_last().expect("rows have their numbers");
        let folded = match fold::fold_groups(columns, &self.schema, &groups) {
            // Only a query that reads such a sum should fail.
            Err(error) if error.kind() == ErrorKind::Invalid => return Ok(rows),
            folded => folded?,
        };
        let last_rows = UInt32Array::from_iter_values(groups.iter().map(|group| group.end as u32 - 1));
        let folded = folded.into_iter().chain([take(numbers, &last_rows, None)?]).collect();

        let [transactions, versions] =
            [2, 1].map(|back| columns[columns.len() - back].as_primitive::<Int64Type>().values());
        let (mut is_mixed, mut deleted) = (BooleanBufferBuilder::new(numbers.len()), Vec::with_capacity(numbers.len()));
        for group in groups {
            // No version can see the parts of one load's row.
            let differs = |values: &[i64]| values[group.clone()].iter().any(|&value| value != values[group.start]);
            is_mixed.append_n(group.len(), differs(transactions) || differs(versions));
            deleted.resize(group.end, versions[group.end - 1]);
        }
        self.move_to_history(&rows, &is_mixed.finish(), Arc::new(Int64Array::from(deleted))).await?;
        Ok(folded)
    }
}

fn only(rows: &Rows, chosen: BooleanBuffer) -> Result<Rows> {
    let chosen = BooleanArray::new(chosen, None);
    rows.iter().map(|column| Ok(filter(column, &chosen)?)).collect()
}

//! Turns one ordered stream of rows into synced files.
//!
//! Rows that already come in key order for one partition stream straight into row groups. Any
//! others are buffered and sorted, so memory depends on neither the load's size nor its partitions.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::execution::memory_pool::MemoryReservation;
use serde::{Deserialize, Serialize};
use wharf_catalog::{KeyModel, NewFile, PartitionSpec, Scalar, Schema, SchemaId, Table, TableId};

use super::encode::{EncodedRowGroup, FileEncoder};
use super::open_files::{OpenFiles, Placement};
use super::{Router, TransactionFiles, fold, loose_batch, order, stored_schema};
use crate::error::Result;

const ROW_GROUP_ROWS: usize = 128 << 10;

/// A table as it was when a load was planned.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WriteTarget {
    pub table: TableId,
    pub name: String,
    pub schema_id: SchemaId,
    pub schema: Arc<Schema>,
    pub partitions: Vec<PartitionSpec>,
}

impl WriteTarget {
    pub fn new(table: &Table) -> Self {
        Self {
            table: table.id,
            name: table.name.clone(),
            schema_id: table.schema_id,
            schema: table.schema.clone(),
            partitions: table.partitions.iter().map(|partition| partition.spec.clone()).collect(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct WriterLimits {
    pub buffer_bytes: usize,
    /// Row groups that other cores may encode while this writer reads on.
    pub encode_ahead: usize,
}

pub(crate) struct TableWriter {
    target: Arc<WriteTarget>,
    stored_schema: SchemaRef,
    sort_key: Vec<usize>,
    limits: WriterLimits,
    reservation: MemoryReservation,
    router: Router,
    buffer: Buffer,
    encoder: Arc<FileEncoder>,
    encoding: VecDeque<(SpawnedTask<Result<EncodedRowGroup>>, Placement)>,
    files: OpenFiles,
}

#[derive(Default)]
struct Buffer {
    batches: Vec<RecordBatch>,
    /// One for each row.
    partitions: Vec<u32>,
    memory: RecordBatchMemoryCounter,
    needs_sorting: bool,
    last_key: Vec<Scalar>,
}

impl TableWriter {
    pub fn new(
        target: Arc<WriteTarget>,
        transaction: Arc<TransactionFiles>,
        lane: usize,
        limits: WriterLimits,
        reservation: MemoryReservation,
    ) -> Result<Self> {
        let stored_schema = stored_schema(&target.schema);
        let encoder = Arc::new(FileEncoder::new(stored_schema.clone())?);
        Ok(Self {
            stored_schema,
            sort_key: target.schema.positions(&target.schema.sort_key),
            limits,
            reservation,
            router: Router::new(&target),
            buffer: Buffer::default(),
            encoding: VecDeque::new(),
            files: OpenFiles::new(target.clone(), transaction, encoder.clone(), lane),
            encoder,
            target,
        })
    }

    /// Takes rows that have passed every check. Text columns may be dictionaries.
    pub async fn push(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(());
        }
        let partitions = self.router.assign(batch.columns())?;
        let buffer = &mut self.buffer;
        if !buffer.needs_sorting {
            let partition = *buffer.partitions.first().unwrap_or(&partitions[0]);
            buffer.needs_sorting = partitions.iter().any(|&other| other != partition)
                || order::key_at(&batch, &self.sort_key, 0)? < buffer.last_key
                || !order::is_sorted(&batch, &self.sort_key)?;
            buffer.last_key = order::key_at(&batch, &self.sort_key, rows - 1)?;
        }
        buffer.partitions.extend(partitions);
        buffer.memory.count_batch(&batch);
        // Sorting expands dictionaries to 16 bytes a value, and needs about 48 bytes a row of its own.
        let dictionaries = batch.columns().iter().filter(|column| column.as_any_dictionary_opt().is_some()).count();
        let bytes = buffer.memory.memory_usage() + buffer.partitions.len() * (48 + 12 * dictionaries);
        buffer.batches.push(batch);

        let fills_row_group = !buffer.needs_sorting && buffer.partitions.len() >= ROW_GROUP_ROWS;
        let is_full = bytes >= self.limits.buffer_bytes || self.reservation.try_resize(bytes).is_err();
        if is_full || (fills_row_group && !self.folds()) {
            self.flush().await?;
        }
        Ok(())
    }

    /// The files, synced.
    pub async fn finish(mut self) -> Result<Vec<NewFile>> {
        self.flush().await?;
        self.store_encoded(0).await?;
        let Self { files, router, .. } = self;
        let files = SpawnedTask::spawn_blocking(|| files.finish()).join().await??;
        let describe = |(partition, contents)| NewFile { partition: router.partition(partition).clone(), contents };
        Ok(files.into_iter().map(describe).collect())
    }

    fn folds(&self) -> bool {
        self.target.schema.model == KeyModel::Aggregate
    }

    async fn flush(&mut self) -> Result<()> {
        let Buffer { batches, mut partitions, needs_sorting, .. } = std::mem::take(&mut self.buffer);
        let Some(&first_partition) = partitions.first() else { return Ok(()) };
        if needs_sorting || self.folds() {
            let mut columns = order::concatenate(batches)?;
            if needs_sorting {
                columns = order::sort(columns, &mut partitions, &self.sort_key)?;
            }
            let mut start = 0;
            for run in partitions.chunk_by(|a, b| a == b) {
                self.write_run(run[0], columns.iter().map(|column| column.slice(start, run.len())).collect()).await?;
                start += run.len();
            }
        } else {
            self.write_row_group(first_partition, batches, false).await?;
        }
        self.reservation.free();
        Ok(())
    }

    /// A folded run gets a file to itself, since reads count on a file holding each key once.
    async fn write_run(&mut self, partition: u32, mut columns: Vec<ArrayRef>) -> Result<()> {
        if self.folds() {
            columns = fold::fold(columns, &self.target.schema)?;
        }
        let rows = columns[0].len();
        let run = loose_batch(&self.stored_schema, columns, rows)?;
        let rows_each = rows.div_ceil(rows.div_ceil(ROW_GROUP_ROWS));
        for start in (0..rows).step_by(rows_each) {
            let end = rows.min(start + rows_each);
            self.write_row_group(partition, vec![run.slice(start, end - start)], self.folds() && end == rows).await?;
        }
        Ok(())
    }

    async fn write_row_group(&mut self, partition: u32, batches: Vec<RecordBatch>, ends_file: bool) -> Result<()> {
        let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return Ok(()) };
        let first_key = order::key_at(first, &self.sort_key, 0)?;
        let last_key = order::key_at(last, &self.sort_key, last.num_rows() - 1)?;
        let placement = Placement { partition, first_key, last_key, ends_file };
        if self.limits.encode_ahead == 0 {
            self.files.append(self.encoder.encode_row_group(&batches)?, placement)?;
            // A place to stop, if the load was cancelled.
            tokio::task::yield_now().await;
            return Ok(());
        }
        let encoder = self.encoder.clone();
        self.encoding.push_back((SpawnedTask::spawn(async move { encoder.encode_row_group(&batches) }), placement));
        self.store_encoded(self.limits.encode_ahead).await
    }

    async fn store_encoded(&mut self, leave: usize) -> Result<()> {
        while self.encoding.len() > leave
            && let Some((task, placement)) = self.encoding.pop_front()
        {
            self.files.append(task.join().await??, placement)?;
        }
        Ok(())
    }
}

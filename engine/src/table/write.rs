//! Turns one ordered stream of rows into synced files.
//!
//! Rows that already come in key order for one partition stream straight into row groups. Any
//! others are buffered and sorted, so memory depends on neither the load's size nor its partitions.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::utils::memory::RecordBatchMemoryCounter;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use serde::{Deserialize, Serialize};
use wharf_catalog::{KeyModel, NewFile, PartitionSpec, Scalar, Schema, SchemaId, Table, TableId};

use super::open_files::{KeyMarks, OpenFiles, Placement};
use super::{Router, TransactionFiles, fold, inline, narrow, order, stored_schema};
use crate::encode::{EncodedRowGroup, FileEncoder};
use crate::error::Result;
use crate::memory::Thrift;
use crate::overlap;
use crate::table::Machine;
use crate::values::loose_batch;

const ROW_GROUP_ROWS: usize = 128 << 10;
const MAX_BUFFER_BYTES: u64 = 128 << 20;
/// Sorting a buffer takes about as much again, and reading and encoding need their share.
const BUFFERS_PER_LANE: u64 = 4;
/// For a row's place, and for the one column at a time that is held twice.
const SORTING_BYTES_PER_ROW: usize = 64;
const MAX_ENCODE_AHEAD: usize = 4;

/// A table as it was when a load was planned.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct WriterLimits {
    pub buffer_bytes: usize,
    /// Where the transaction has fewer writers, the other cores encode while they read on.
    pub cores: usize,
    pub may_inline: bool,
}

impl WriterLimits {
    /// For each of `lanes` writers that share `memory_bytes`.
    pub fn new(machine: &Machine, lanes: usize, memory_bytes: Option<u64>, may_inline: bool) -> Self {
        let memory = memory_bytes.unwrap_or(u64::MAX).min(machine.memory_limit_bytes);
        Self {
            buffer_bytes: (memory / lanes as u64 / BUFFERS_PER_LANE).min(MAX_BUFFER_BYTES) as usize,
            cores: machine.cores,
            may_inline,
        }
    }
}

pub(crate) struct TableWriter {
    target: Arc<WriteTarget>,
    stored_schema: SchemaRef,
    sort_key: Vec<usize>,
    folds: bool,
    limits: WriterLimits,
    reservation: MemoryReservation,
    router: Router,
    buffer: Buffer,
    /// Since the order was last broken, written ones included.
    rows_in_order: usize,
    /// Made for the first row group, since inline rows need none.
    encoder: Option<Arc<FileEncoder>>,
    encoding: VecDeque<(SpawnedTask<Result<EncodedRowGroup>>, Placement)>,
    files: OpenFiles,
    /// Shared by the transaction's writers that are at work.
    company: Arc<()>,
}

#[derive(Default)]
struct Buffer {
    batches: Vec<RecordBatch>,
    /// One for each row.
    partitions: Vec<u32>,
    memory: RecordBatchMemoryCounter,
    needs_sorting: bool,
    /// Until they are too many to go inline.
    own_bytes: usize,
    is_narrowed: bool,
    last_key: Vec<Scalar>,
}

impl TableWriter {
    pub fn new(
        machine: &Machine,
        target: Arc<WriteTarget>,
        transaction: Arc<TransactionFiles>,
        lane: usize,
        limits: WriterLimits,
    ) -> Self {
        Self {
            stored_schema: stored_schema(&target.schema),
            sort_key: target.schema.positions(target.schema.file_order()),
            folds: target.schema.model == KeyModel::Aggregate,
            limits,
            reservation: MemoryConsumer::new(format!("load into {}", target.name))
                .with_can_spill(true)
                .register(&machine.memory.pool(Thrift::Usual)),
            router: Router::new(&target),
            buffer: Buffer::default(),
            rows_in_order: 0,
            encoder: None,
            encoding: VecDeque::new(),
            company: transaction.join_writers(),
            files: OpenFiles::new(target.clone(), transaction, lane),
            target,
        }
    }

    /// Sorted rows then reach the files exactly as they were pushed.
    pub(super) fn without_folding(self) -> Self {
        Self { folds: false, ..self }
    }

    pub(super) async fn push_columns(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let rows = columns[0].len();
        self.push(loose_batch(&self.stored_schema, columns, rows)?).await
    }

    /// Takes rows that have passed every check. Text columns may be dictionaries.
    pub async fn push(&mut self, mut batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(());
        }
        let partitions = self.router.assign(batch.columns())?;
        if !self.buffer.needs_sorting {
            self.follow_order(&batch, &partitions).await?;
        }
        let buffer = &mut self.buffer;
        if buffer.own_bytes <= inline::MAX_BYTES {
            buffer.own_bytes += inline::size(&batch);
        }
        if buffer.needs_sorting && !self.folds && buffer.own_bytes > inline::MAX_BYTES {
            batch = loose_batch(batch.schema_ref(), batch.columns().iter().map(narrow::narrowed).collect(), rows)?;
            buffer.is_narrowed = true;
        }
        buffer.partitions.extend(partitions);
        buffer.memory.count_batch(&batch);
        let bytes = buffer.memory.memory_usage() + buffer.partitions.len() * SORTING_BYTES_PER_ROW;
        buffer.batches.push(batch);

        let fills_row_group = !buffer.needs_sorting && buffer.partitions.len() >= ROW_GROUP_ROWS;
        let is_full = bytes >= self.limits.buffer_bytes || self.reservation.try_resize(bytes).is_err();
        if is_full || (fills_row_group && !self.folds) {
            self.flush().await?;
        }
        Ok(())
    }

    /// Notes whether the buffer will still be in order with this batch.
    async fn follow_order(&mut self, batch: &RecordBatch, partitions: &[u32]) -> Result<()> {
        let is_ordered =
            partitions.iter().all(|&other| other == partitions[0]) && order::is_sorted(batch, &self.sort_key)?;
        let mut continues = self.buffer.partitions.first().is_none_or(|&first| first == partitions[0])
            && order::key_at(batch, &self.sort_key, 0)? >= self.buffer.last_key;
        // One long run after another, as from files that are each sorted, gains nothing from a sort of the seam.
        if is_ordered && !continues && self.rows_in_order >= ROW_GROUP_ROWS && !self.folds {
            self.flush().await?;
            (continues, self.rows_in_order) = (true, 0);
        }
        self.buffer.needs_sorting = !(is_ordered && continues);
        self.buffer.last_key = order::key_at(batch, &self.sort_key, batch.num_rows() - 1)?;
        self.rows_in_order = if self.buffer.needs_sorting { 0 } else { self.rows_in_order + batch.num_rows() };
        Ok(())
    }

    /// The files, synced.
    pub async fn finish(mut self) -> Result<Vec<NewFile>> {
        if self.limits.may_inline && self.encoder.is_none() && self.buffer.own_bytes <= inline::MAX_BYTES {
            for (partition, columns) in self.sorted_runs()? {
                self.files.add_inline(partition, inline::contents(columns, &self.target.schema, &self.stored_schema)?);
            }
        }
        self.flush().await?;
        self.store_encoded(0).await?;
        let Self { files, router, company, .. } = self;
        drop(company);
        let files = files.finish().await?;
        let describe = |(partition, contents)| NewFile {
            partition: router.partition(partition).clone(),
            contents: Arc::new(contents),
        };
        Ok(files.into_iter().map(describe).collect())
    }

    /// Writes the rows so far, so that they are not sorted together with later ones.
    pub(super) async fn flush(&mut self) -> Result<()> {
        let Some(&first_partition) = self.buffer.partitions.first() else { return Ok(()) };
        if self.buffer.needs_sorting || self.folds || self.buffer.partitions.len() >= 2 * ROW_GROUP_ROWS {
            for (partition, columns) in self.sorted_runs()? {
                self.write_run(partition, columns).await?;
            }
        } else {
            let batches = std::mem::take(&mut self.buffer).batches;
            self.write_row_group(first_partition, batches).await?;
        }
        self.reservation.free();
        Ok(())
    }

    /// Later rows go into files of their own.
    pub(super) async fn end_files(&mut self) -> Result<()> {
        self.flush().await?;
        self.store_encoded(0).await?;
        self.files.close_all()
    }

    /// Empties the buffer into the rows of each partition.
    fn sorted_runs(&mut self) -> Result<Vec<(u32, Vec<ArrayRef>)>> {
        let Buffer { batches, mut partitions, needs_sorting, is_narrowed, .. } = std::mem::take(&mut self.buffer);
        let (pieces, join) = (order::pieces(batches), if is_narrowed { narrow::join } else { order::join });
        let columns: Vec<_> = match needs_sorting {
            true => order::sort(pieces, join, &mut partitions, &self.sort_key)?,
            false => pieces.into_iter().map(join).collect::<Result<_>>()?,
        };
        let mut end = 0;
        let run = |run: &[u32]| {
            end += run.len();
            let columns = columns.iter().map(|column| column.slice(end - run.len(), run.len())).collect();
            Ok((run[0], if self.folds { fold::fold(columns, &self.target.schema)? } else { columns }))
        };
        partitions.chunk_by(|a, b| a == b).map(run).collect()
    }

    async fn write_run(&mut self, partition: u32, columns: Vec<ArrayRef>) -> Result<()> {
        let rows = columns[0].len();
        let run = loose_batch(&self.stored_schema, columns, rows)?;
        let rows_each = rows.div_ceil(rows.div_ceil(ROW_GROUP_ROWS));
        for start in (0..rows).step_by(rows_each) {
            self.write_row_group(partition, vec![run.slice(start, rows_each.min(rows - start))]).await?;
        }
        Ok(())
    }

    async fn write_row_group(&mut self, partition: u32, batches: Vec<RecordBatch>) -> Result<()> {
        let (Some(first), Some(last)) = (batches.first(), batches.last()) else { return Ok(()) };
        let placement = Placement {
            partition,
            first_key: order::key_at(first, &self.sort_key, 0)?,
            last_key: order::key_at(last, &self.sort_key, last.num_rows() - 1)?,
            rows: batches.iter().map(|batch| batch.num_rows() as u32).sum(),
            marks: KeyMarks::of(&batches, &self.target.schema)?,
        };
        let encoder = match &self.encoder {
            Some(encoder) => encoder.clone(),
            None => self.encoder.insert(Arc::new(FileEncoder::new(self.stored_schema.clone())?)).clone(),
        };
        let spare_cores = (self.limits.cores / Arc::strong_count(&self.company)).saturating_sub(1);
        let ahead = (2 * spare_cores).min(MAX_ENCODE_AHEAD);
        if ahead == 0 {
            self.store_encoded(0).await?;
            self.files.append(&encoder, encoder.encode_row_group(&batches)?, placement).await?;
            // A place to stop, if the load was cancelled.
            tokio::task::yield_now().await;
            return Ok(());
        }
        self.encoding.push_back((SpawnedTask::spawn(async move { encoder.encode_row_group(&batches) }), placement));
        overlap::offer_to_idle_threads();
        self.store_encoded(ahead).await
    }

    async fn store_encoded(&mut self, leave: usize) -> Result<()> {
        while self.encoding.len() > leave
            && let Some(encoder) = &self.encoder
            && let Some((task, placement)) = self.encoding.pop_front()
        {
            self.files.append(encoder, task.join().await??, placement).await?;
        }
        Ok(())
    }
}

//! The operator that encodes a query's rows and hands them to the export's files. It yields no rows.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{DataType, Schema};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::directories::Directories;
use super::file_set::FileSet;
use super::options::ExportOptions;
use crate::error::{Error, Result};
use crate::formats::write::{Chunk, OutputFormat};
use crate::operator::{Batches, Call, Operator, Plan, execute, handle};
use crate::table::Machine;

/// The rows of a stripe or a row group, by what they take in memory.
const COLUMNAR_GROUP_BYTES: u64 = 48 << 20;
/// CSV gains nothing from more, and this much stays in the cache.
const CSV_GROUP_BYTES: u64 = 4 << 20;
const MIN_GROUP_BYTES: u64 = 1 << 20;
/// Unless it is told otherwise, an export takes at most this fraction of the server's memory.
const MEMORY_SHARE: u64 = 4;

pub(super) const NAME: &str = "FileWriteExec";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileWrite {
    pub options: ExportOptions,
    pub directories: Directories,
    /// The positions of the columns that the files hold.
    pub stored_columns: Vec<usize>,
    pub lanes: usize,
}

struct Group {
    batches: Vec<RecordBatch>,
    memory: MemoryReservation,
}

impl FileWrite {
    pub fn plan(&self, rows: Plan) -> Plan {
        let lanes = rows.output_partitioning().partition_count().max(1);
        Self { lanes, ..self.clone() }.into_plan(vec![rows], Arc::new(Schema::empty()), lanes)
    }

    /// The bytes of a group, and how many a lane has in flight. A sorted query has one lane, which then keeps
    /// every core busy and its rows in order.
    fn groups(&self, machine: &Machine) -> (usize, usize) {
        let (options, in_flight) = (&self.options, machine.cores.div_ceil(self.lanes));
        let is_plain_csv = matches!(options.format, OutputFormat::Csv(_)) && self.directories.is_empty();
        let memory_bytes = options.memory_bytes.unwrap_or(machine.memory_limit_bytes / MEMORY_SHARE);
        // A group is held both as rows and encoded.
        let affordable = (memory_bytes / (2 * self.lanes * in_flight) as u64).max(MIN_GROUP_BYTES);
        let best = if is_plain_csv { CSV_GROUP_BYTES } else { COLUMNAR_GROUP_BYTES };
        (best.min(affordable).min(options.max_file_bytes / 2) as usize, in_flight)
    }

    async fn write_lane(self: Arc<Self>, lane: usize, call: Call) -> Result<()> {
        let (files, machine) = (handle::<FileSet>(&call.task)?, handle::<Machine>(&call.task)?);
        let memory = MemoryConsumer::new(NAME).register(call.task.memory_pool());
        let (rows, (group_bytes, in_flight)) =
            (execute(&call.inputs[0], lane, call.task)?.fuse(), self.groups(&machine));
        let groups = stream::try_unfold((rows, memory), move |(mut rows, memory)| async move {
            let mut group = Group { batches: Vec::new(), memory: memory.new_empty() };
            while group.memory.size() < group_bytes
                && let Some(batch) = rows.try_next().await?
            {
                if batch.num_rows() > 0 {
                    // The size of a group is bounded, and the query's operators can spill to make room.
                    group.memory.grow(batch.columns().iter().map(bytes_in_use).sum());
                    group.batches.push(batch);
                }
            }
            Ok::<_, Error>((!group.batches.is_empty()).then_some((group, (rows, memory))))
        });
        let encode = |group: Group| {
            let (write, files) = (self.clone(), files.clone());
            let task =
                SpawnedTask::spawn(
                    async move { Ok::<_, Error>((write.encode(&group.batches, &files)?, group.memory)) },
                );
            async move { task.await? }
        };
        let mut encoded = groups.map_ok(encode).try_buffered(in_flight).boxed();
        while let Some((chunks, _memory)) = encoded.try_next().await? {
            for (directory, chunk) in chunks {
                files.append(&directory, lane, chunk).await?;
            }
        }
        Ok(())
    }

    /// Each chunk with its directory.
    fn encode(&self, batches: &[RecordBatch], files: &FileSet) -> Result<Vec<(String, Chunk)>> {
        let stored = batches.iter().map(|batch| batch.project(&self.stored_columns)).collect::<Result<Vec<_>, _>>()?;
        let mut chunks = Vec::new();
        let mut add = |directory: &str, batches: &[RecordBatch]| {
            encode_to_fit(batches, files, &mut |chunk| chunks.push((directory.to_owned(), chunk)))
        };
        if self.directories.is_empty() {
            add("", &stored)?;
        } else {
            let stored: Vec<_> = stored.iter().collect();
            for (directory, rows) in self.directories.divide(batches)? {
                add(&directory, &[interleave_record_batch(&stored, &rows)?])?;
            }
        }
        Ok(chunks)
    }
}

/// Halves the rows until each chunk fits a file, or is one row.
fn encode_to_fit(batches: &[RecordBatch], files: &FileSet, add: &mut dyn FnMut(Chunk)) -> Result<()> {
    let chunk = files.encoder.encode(batches)?;
    if chunk.file_bytes <= files.room_bytes || chunk.rows == 1 {
        add(chunk);
        return Ok(());
    }
    drop(chunk);
    let halves = match batches {
        [only] => {
            let (rows, half) = (only.num_rows(), only.num_rows() / 2);
            &[only.slice(0, half), only.slice(half, rows - half)]
        }
        several => several,
    };
    halves.chunks(halves.len().div_ceil(2)).try_for_each(|half| encode_to_fit(half, files, add))
}

/// Arrow's own measure counts the whole of every shared buffer, which would make groups tiny.
fn bytes_in_use(array: &ArrayRef) -> usize {
    let share = |child: &ArrayRef, offsets: &[i32]| {
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        size_of_val(offsets) + bytes_in_use(&child.slice(start, end - start))
    };
    let views = array.len() * size_of::<u128>();
    match array.data_type() {
        DataType::Utf8View => views + array.as_string_view().total_buffer_bytes_used(),
        DataType::BinaryView => views + array.as_binary_view().total_buffer_bytes_used(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(bytes_in_use).sum(),
        DataType::List(_) => share(array.as_list::<i32>().values(), array.as_list::<i32>().offsets()),
        DataType::Map(..) => {
            let maps = array.as_map();
            share(maps.keys(), maps.offsets()) + share(maps.values(), maps.offsets())
        }
        _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_array_memory_size()).max(array.len()),
    }
}

impl fmt::Display for FileWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ExportOptions { format, partition_by, .. } = &self.options;
        write!(f, "{format}, lanes={}", self.lanes)?;
        if partition_by.is_empty() { Ok(()) } else { write!(f, ", partition_by=[{}]", partition_by.join(", ")) }
    }
}

impl Operator for FileWrite {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        Ok(stream::once(self.write_lane(lane, call)).try_filter_map(async |()| Ok(None)).boxed())
    }
}

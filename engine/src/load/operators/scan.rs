//! Reads ranges of source files. After its fields, each row has its split, its line and its text.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch, StringViewArray, UInt32Array, new_null_array};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use datafusion::common::runtime::SpawnedTask;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::LaneContext;
use crate::error::{Error, Result};
use crate::formats::{self, ReadRequest, SourceBatch, SourceFile};
use crate::load::source::Reading;
use crate::operator::{Batches, Call, Operator, Plan, handle};
use crate::overlap;
use crate::remote::RemoteFile;
use crate::values::loose_batch;

pub(super) const NAME: &str = "FileScanExec";

/// Small files are opened ahead of their turn, since waiting for each would take longer than reading it.
const SMALL_FILE_BYTES: u64 = 1 << 20;
const FILES_AHEAD: usize = 16;
/// Once a core has no lane, it decodes for one that is left.
const BATCHES_AHEAD: usize = 4;

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::load) struct FileScan {
    pub table: String,
    /// As the statement wrote them.
    pub paths: Vec<String>,
    pub reading: Reading,
    pub lanes: Vec<Vec<Split>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::load) struct Split {
    pub id: u32,
    pub file: RemoteFile,
    pub range: Range<u64>,
    pub path_values: Vec<String>,
}

impl FileScan {
    pub fn plan(self, fields: &Fields) -> Plan {
        let lanes = self.lanes.len();
        self.into_plan(Vec::new(), schema_with_origin(fields), lanes)
    }

    pub fn of_lanes(&self, lanes: Range<usize>) -> Self {
        let (table, paths, reading) = (self.table.clone(), self.paths.clone(), self.reading.clone());
        Self { table, paths, reading, lanes: self.lanes[lanes].to_vec() }
    }

    async fn open(self: Arc<Self>, split: Split, schema: SchemaRef, context: Arc<LaneContext>) -> Result<Batches> {
        let remote = context.remote.as_ref().ok_or_else(|| Error::internal("a file scan has no storage client"))?;
        let (store, meta) = remote.store(&split.file).await?;
        let (file, Reading { format, field_count, wanted }) =
            (SourceFile { store, meta, url: split.file.url.clone() }, self.reading.clone());
        context.receipt.start_split(split.id, &split.file.url, split.range.start == 0);
        let batches = formats::read(ReadRequest { file, format, range: split.range.clone(), field_count, wanted });
        let (readers, cores) = (Arc::downgrade(&context.readers), context.machine.cores);
        // The context itself is one of the holders.
        let batches =
            overlap::ahead(batches, BATCHES_AHEAD, Handle::current(), move || readers.strong_count() <= cores);
        let mut lines = 0;
        let account = move |batch: Option<Result<SourceBatch>>| {
            let receipt = &context.receipt;
            let Some(batch) = batch.transpose()? else {
                receipt.finish_split(split.id, lines);
                return Ok(None);
            };
            lines += batch.lines_read;
            receipt.count_bytes(batch.bytes_read);
            receipt.record_malformed(&self.table, split.id, &batch.malformed);
            with_origin(batch, split.id, &split.path_values, &schema).map(Some)
        };
        let with_end = batches.map(Some).chain(stream::iter([None]));
        Ok(with_end.map(account).filter_map(|batch| future::ready(batch.transpose())).boxed())
    }
}

pub(super) fn schema_with_origin(fields: &Fields) -> SchemaRef {
    // No field has a capital letter, so expressions cannot name these.
    let origin = [("_Split", DataType::UInt32), ("_Line", DataType::UInt64), ("_Text", DataType::BinaryView)];
    let origin = origin.map(|(name, data_type)| Arc::new(Field::new(name, data_type, true)));
    Arc::new(Schema::new([&fields[..], &origin].concat()))
}

pub(super) fn with_origin(
    batch: SourceBatch,
    split: u32,
    path_values: &[String],
    schema: &SchemaRef,
) -> Result<RecordBatch> {
    let (rows, mut columns) = (batch.lines.len(), batch.columns);
    for value in path_values {
        let distinct = Arc::new(StringViewArray::from_iter_values([value]));
        columns.push(Arc::new(DictionaryArray::try_new(Int32Array::from_value(0, rows), distinct)?));
    }
    let text = batch.raw.map_or_else(|| new_null_array(&DataType::BinaryView, rows), |raw| Arc::new(raw) as ArrayRef);
    columns.extend([Arc::new(UInt32Array::from_value(split, rows)) as ArrayRef, Arc::new(batch.lines), text]);
    loose_batch(schema, columns, rows)
}

impl fmt::Display for FileScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields: Vec<_> = self.reading.wanted.iter().map(|field| field.name.as_str()).collect();
        write!(f, "paths=[{}], format={}, fields=[{}]", self.paths.join(", "), self.reading.format, fields.join(", "))
    }
}

impl Operator for FileScan {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let context = handle::<LaneContext>(&call.task)?;
        let (reader, memory) = (context.readers.clone(), context.machine.memory.clone());
        let start = move |scan: Arc<Self>, split: Split| {
            let is_small = split.file.size <= SMALL_FILE_BYTES;
            let batches = stream::once(scan.open(split, call.schema.clone(), context.clone())).try_flatten().boxed();
            if !is_small {
                return future::ok(batches).boxed();
            }
            let first = SpawnedTask::spawn(batches.into_future());
            first
                .map(|opened| Ok::<_, Error>(opened.map(|(first, rest)| stream::iter(first).chain(rest).boxed())?))
                .boxed()
        };
        let splits = stream::iter(self.lanes[lane].clone());
        let batches = splits.map(move |split| start(self.clone(), split)).buffered(FILES_AHEAD).try_flatten();
        // Decoding may never wait, and the job must be able to stop and others to run.
        let batches = memory.paced(batches.then(|batch| tokio::task::yield_now().map(|()| batch)).boxed());
        Ok(batches.chain(stream::once(async move { drop(reader) }).filter_map(|()| future::ready(None))).boxed())
    }
}

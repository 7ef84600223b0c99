//! Writes each lane's rows into files of its own, and yields one row for each file.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use wharf_catalog::{NewFile, TableId};

use super::LaneContext;
use crate::error::{Error, ErrorKind, Result};
use crate::load::options::JobOptions;
use crate::operator::{Batches, Call, Operator, Plan, execute, handle};
use crate::portable::{message_batch, message_schema};
use crate::table::{TableWriter, WriteTarget, WriterLimits};

pub(super) const NAME: &str = "TableWriteExec";

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::load) struct TableWrite {
    target: Arc<WriteTarget>,
    may_inline: bool,
    memory_bytes: Option<u64>,
    /// With no bad row allowed, the first one dooms the load. It reads on for the receipt alone.
    stops_at_bad_row: bool,
}

/// A row of this operator's output, as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct Written {
    pub table: TableId,
    pub file: NewFile,
}

impl TableWrite {
    pub fn plan(input: Plan, target: Arc<WriteTarget>, options: &JobOptions) -> Plan {
        let lanes = input.output_partitioning().partition_count();
        let JobOptions { may_inline, memory_bytes, max_filter_ratio, .. } = *options;
        let write = Self { target, may_inline, memory_bytes, stops_at_bad_row: max_filter_ratio == 0.0 };
        write.into_plan(vec![input], message_schema(), lanes)
    }

    async fn write(&self, lane: usize, call: Call) -> Result<RecordBatch> {
        let (context, lanes) =
            (handle::<LaneContext>(&call.task)?, call.inputs[0].output_partitioning().partition_count());
        let files = context.files.clone().ok_or_else(|| Error::internal("a load wrote outside a transaction"))?;
        let limits = WriterLimits::new(&context.machine, lanes, self.memory_bytes, self.may_inline);
        let mut writer =
            TableWriter::new(&context.machine, self.target.clone(), files, context.lanes_before + lane, limits);
        let is_doomed = || self.stops_at_bad_row && context.receipt.rows().filtered > 0;
        let mut input = execute(&call.inputs[0], lane, call.task)?;
        while let Some(batch) = input.try_next().await? {
            self.check_memory(&batch)?;
            if !is_doomed() {
                writer.push(batch).await?;
            }
        }
        let files = if is_doomed() { Vec::new() } else { writer.finish().await? };
        let files = files.into_iter().map(|file| Written { table: self.target.table, file });
        let (inline, on_disk): (Vec<_>, Vec<_>) = files.partition(|written| written.file.contents.inline.is_some());
        context.handed_over.lock().extend(inline);
        message_batch(&on_disk)
    }

    /// Buffers shrink to fit a limit, but a batch cannot.
    fn check_memory(&self, batch: &RecordBatch) -> Result<()> {
        let Some(limit) = self.memory_bytes else { return Ok(()) };
        let needed = get_record_batch_memory_size(batch) as u64;
        if needed <= limit {
            return Ok(());
        }
        let message = format!("Memory limit exceeded: one batch needs {needed} bytes, and load_mem_limit is {limit}");
        Err(Error::new(ErrorKind::Exhausted, message))
    }
}

impl fmt::Display for TableWrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schema = &self.target.schema;
        let key: Vec<_> = schema.columns_with(schema.file_order()).iter().map(|column| column.name.as_str()).collect();
        write!(f, "table={}, model={}, sort_key=[{}]", self.target.name, schema.model, key.join(", "))
    }
}

impl Operator for TableWrite {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        Ok(stream::once(async move { self.write(lane, call).await }).boxed())
    }
}

//! What a statement gives back.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use tokio::sync::mpsc;
use wharf_catalog::ColumnType;

use super::interrupt::Interrupt;
use crate::error::Result;
use crate::operator::Plan;
use crate::sql::{PlannedQuery, declared_column};

#[derive(Debug)]
pub enum Outcome {
    Done(Done),
    Rows(Rows),
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Done {
    pub affected_rows: u64,
    /// A line for people, such as an INSERT's label.
    pub info: String,
    pub warnings: u16,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ResultColumn {
    /// As the statement spelled it. Labels may repeat, and the batches' own names may differ.
    pub label: String,
    pub data_type: DataType,
    pub nullable: bool,
    /// The declared length of a text or binary column.
    pub max_bytes: Option<u32>,
    /// The declared precision of a DATETIME column.
    pub fraction_digits: Option<u8>,
    pub origin: Option<ColumnOrigin>,
}

/// The table column that a result shows unchanged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnOrigin {
    pub database: String,
    pub table: String,
    pub column: String,
}

/// A result that is computed as it is read, a batch or two ahead.
#[derive(Debug)]
pub struct Rows {
    columns: Vec<ResultColumn>,
    batches: mpsc::Receiver<RecordBatch>,
    /// Its outcome says why the batches ended.
    producer: Option<SpawnedTask<Result<()>>>,
    interrupt: Interrupt,
}

impl Rows {
    pub(super) fn start(query: PlannedQuery, plan: Plan, task: Arc<TaskContext>, interrupt: Interrupt) -> Self {
        let describe = |(position, (label, field)): (usize, (String, &Arc<Field>))| {
            let declared = declared_column(&query.plan, position);
            let column_type = declared.as_ref().map(|(.., column)| &column.column_type);
            ResultColumn {
                label,
                data_type: field.data_type().clone(),
                nullable: field.is_nullable(),
                max_bytes: column_type.and_then(ColumnType::max_bytes),
                fraction_digits: if let Some(ColumnType::DateTime { fraction_digits }) = column_type {
                    *fraction_digits
                } else {
                    None
                },
                origin: declared.map(|(database, table, column)| ColumnOrigin { database, table, column: column.name }),
            }
        };
        let columns = query.labels.into_iter().zip(plan.schema().fields()).enumerate().map(describe).collect();
        let (sender, batches) = mpsc::channel(1);
        let producer = SpawnedTask::spawn(async move {
            let mut stream = execute_stream(plan, task)?;
            while let Some(batch) = stream.try_next().await?
                && sender.send(batch).await.is_ok()
            {}
            Ok(())
        });
        Self { columns, batches, producer: Some(producer), interrupt }
    }

    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    /// None after the last batch, or after an error.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.producer.is_none() {
            return Ok(None);
        }
        let received = self.interrupt.guard(self.batches.recv()).await;
        if let Ok(Some(batch)) = received {
            return Ok(Some(batch));
        }
        let producer = self.producer.take();
        received?;
        match producer {
            Some(producer) => producer.join().await?.map(|()| None),
            None => Ok(None),
        }
    }
}

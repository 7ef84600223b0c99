//! What a statement gives back.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::runtime::SpawnedTask;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execute_stream;
use futures::TryStreamExt;
use tokio::sync::mpsc;
use wharf_catalog::ColumnType;

use super::activity::Interrupt;
use crate::error::Result;
use crate::load::FileRequest;
use crate::operator::Plan;
use crate::sql::PlannedQuery;
use crate::table::declared_column;

#[derive(Debug)]
pub enum Outcome {
    Done(Done),
    Rows(Rows),
    /// LOAD DATA LOCAL INFILE, which [`Session::load_file`](crate::Session::load_file) finishes.
    NeedsFile(FileRequest),
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Done {
    pub affected_rows: u64,
    /// A line for people, such as an INSERT's label.
    pub info: String,
    pub warnings: u16,
    /// The first AUTO_INCREMENT value that the statement drew, or 0.
    pub last_insert_id: u64,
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
    /// Whether the origin is in a PRIMARY or UNIQUE KEY.
    pub is_key: bool,
    pub is_auto_increment: bool,
}

/// The table column that a result shows unchanged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnOrigin {
    pub database: String,
    pub table: String,
    pub column: String,
}

impl ResultColumn {
    fn new(label: String, field: &Field) -> Self {
        Self {
            label,
            data_type: field.data_type().clone(),
            nullable: field.is_nullable(),
            max_bytes: None,
            fraction_digits: None,
            origin: None,
            is_key: false,
            is_auto_increment: false,
        }
    }
}

/// `schema` is that of the query's physical plan.
pub(super) fn describe_columns(query: &PlannedQuery, schema: &Schema) -> Vec<ResultColumn> {
    let describe = |(position, (label, field)): (usize, (&String, &Arc<Field>))| {
        let plain = ResultColumn::new(label.clone(), field);
        let Some((table, column)) = declared_column(&query.plan, position) else { return plain };
        ResultColumn {
            max_bytes: column.column_type.max_bytes(),
            fraction_digits: if let ColumnType::DateTime { fraction_digits } = column.column_type {
                fraction_digits
            } else {
                None
            },
            is_key: table.schema.model.is_keyed() && table.schema.key.contains(&column.id),
            is_auto_increment: column.is_auto_increment(),
            origin: Some(ColumnOrigin {
                database: table.database.clone(),
                table: table.name.clone(),
                column: column.name,
            }),
            ..plain
        }
    };
    query.labels.iter().zip(schema.fields()).enumerate().map(describe).collect()
}

/// A result that is computed as it is read, a batch or two ahead.
#[derive(Debug)]
pub struct Rows {
    columns: Vec<ResultColumn>,
    /// The first batch, if it has been computed and not yet taken.
    ready: Option<RecordBatch>,
    running: Option<Running>,
}

#[derive(Debug)]
struct Running {
    batches: mpsc::Receiver<RecordBatch>,
    /// Its outcome says why the batches ended.
    producer: SpawnedTask<Result<()>>,
    interrupt: Interrupt,
}

impl Rows {
    pub(super) fn start(query: &PlannedQuery, plan: Plan, task: Arc<TaskContext>, interrupt: Interrupt) -> Self {
        let (columns, (sender, batches)) = (describe_columns(query, &plan.schema()), mpsc::channel(1));
        let stop = interrupt.clone();
        let produce = async move {
            let mut stream = execute_stream(plan, task)?;
            while let Some(batch) = stream.try_next().await?
                && sender.send(batch).await.is_ok()
            {}
            Ok(())
        };
        // So a kill frees the query's memory even while its client reads nothing.
        let producer = SpawnedTask::spawn(async move { stop.guard(produce).await? });
        Self { columns, ready: None, running: Some(Running { batches, producer, interrupt }) }
    }

    pub(super) fn of_constants(row: Vec<(String, ArrayRef)>) -> Result<Self> {
        let batch = RecordBatch::try_from_iter(row)?;
        let columns =
            batch.schema().fields().iter().map(|field| ResultColumn::new(field.name().clone(), field)).collect();
        Ok(Self { columns, ready: Some(batch), running: None })
    }

    pub fn columns(&self) -> &[ResultColumn] {
        &self.columns
    }

    pub(super) async fn compute_first_batch(&mut self) -> Result<()> {
        // Its failure is not yet the statement's, which may be tried again.
        self.ready = self.receive().await?;
        Ok(())
    }

    /// None after the last batch, or after an error.
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let interrupt = self.running.as_ref().map(|running| running.interrupt.clone());
        self.receive().await.inspect_err(|error| interrupt.iter().for_each(|it| it.note_failure(error)))
    }

    async fn receive(&mut self) -> Result<Option<RecordBatch>> {
        let (None, Some(running)) = (&self.ready, &mut self.running) else { return Ok(self.ready.take()) };
        let received = running.interrupt.guard(running.batches.recv()).await;
        if let Ok(Some(batch)) = received {
            return Ok(Some(batch));
        }
        let running = self.running.take();
        received?;
        match running {
            Some(running) => running.producer.join().await?.map(|()| None),
            None => Ok(None),
        }
    }
}

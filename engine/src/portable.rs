//! What an operator must offer to run on another machine: its description as JSON, and for a scan, its parts.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use crate::error::{Error, Result};
use crate::operator::{Batches, Operator, Plan, operator_of, pass_through};

pub(crate) struct Portable {
    /// That of its plan node.
    pub name: &'static str,
    pub describe: fn(&Plan) -> Result<Box<RawValue>>,
    /// From its description, its inputs, its columns and its number of lanes.
    pub rebuild: fn(&RawValue, Vec<Plan>, SchemaRef, usize) -> Result<Plan>,
    pub divide: fn(&Plan, usize) -> Option<Vec<Plan>>,
}

impl Portable {
    pub const fn of<O: Operator + Serialize + DeserializeOwned>(name: &'static str) -> Self {
        Self {
            name,
            describe: |plan| to_raw_value(&operator_of::<O>(plan)).map_err(Error::internal),
            rebuild: |json, inputs, schema, lanes| Ok(from_json::<O>(json.get())?.into_plan(inputs, schema, lanes)),
            divide: |plan, parts| {
                let lanes = plan.output_partitioning().partition_count();
                let parts = operator_of::<O>(plan)?.divide(parts)?.into_iter();
                Some(parts.map(|part| part.into_plan(Vec::new(), plan.schema(), lanes)).collect())
            },
        }
    }

    /// For one that was made by [`pass_through`].
    pub const fn passing_through<O: Operator + Serialize + DeserializeOwned>(name: &'static str) -> Self {
        Self {
            rebuild: |json, mut inputs, _, _| {
                let input = inputs.pop().ok_or_else(|| Error::internal("an operator lacks its input"))?;
                Ok(pass_through(from_json::<O>(json.get())?, input))
            },
            ..Self::of::<O>(name)
        }
    }
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(Error::internal)
}

/// In a session's configuration, it says that the plan is for a cluster.
#[derive(Debug)]
pub(crate) struct LargeScans {
    pub min_rows: u64,
}

/// The lanes of a scan that is to be divided among workers. The plan above it must expect several.
pub(crate) fn lanes_if_large(state: &dyn Session, rows: u64) -> Option<usize> {
    let large = state.config().get_extension::<LargeScans>()?;
    (rows >= large.min_rows).then(|| state.config().target_partitions())
}

/// Of an operator whose rows are messages to the one above it, each as JSON.
pub(crate) fn message_schema() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("message", DataType::Utf8, false)]))
}

pub(crate) fn message_batch<T: Serialize>(messages: &[T]) -> Result<RecordBatch> {
    let rows = messages.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>().map_err(Error::internal)?;
    Ok(RecordBatch::try_new(message_schema(), vec![Arc::new(StringArray::from(rows))])?)
}

pub(crate) fn messages<T: DeserializeOwned + Send + 'static>(batches: Batches) -> BoxStream<'static, Result<T>> {
    let parse = |batch: RecordBatch| {
        stream::iter(batch.column(0).as_string::<i32>().iter().flatten().map(from_json).collect::<Vec<_>>())
    };
    batches.map_ok(parse).try_flatten().boxed()
}

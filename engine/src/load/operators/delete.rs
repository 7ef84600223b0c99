//! Marks the rows that a query finds as dead, and commits. The table stays locked throughout.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, Schema};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;
use wharf_catalog::{Table, TableCommit};

use super::{LoadContext, empty_change};
use crate::error::Result;
use crate::operator::{Batches, Call, Operator, Plan, execute, handle};
use crate::table::WriteTarget;

#[derive(Debug)]
struct Delete(Arc<Table>);

/// `places` yields each row's file, as an index into those of `table`, and its position.
pub(in crate::load) fn delete(places: Plan, table: Arc<Table>) -> Plan {
    Delete(table).into_plan(vec![Arc::new(CoalescePartitionsExec::new(places))], Arc::new(Schema::empty()), 1)
}

impl Delete {
    async fn delete(&self, call: Call) -> Result<RecordBatch> {
        let context = handle::<LoadContext>(&call.task)?;
        let (mut places, mut doomed) = (execute(&call.inputs[0], 0, call.task)?, BTreeMap::<_, RoaringBitmap>::new());
        while let Some(batch) = places.try_next().await? {
            let [files, rows] = [0, 1].map(|column| batch.column(column).as_primitive::<Int64Type>());
            for (file, row) in files.iter().zip(rows).filter_map(|(file, row)| file.zip(row)) {
                doomed.entry(file as usize).or_default().insert(row as u32);
            }
        }
        context.job.receipt.count_rows(doomed.values().map(RoaringBitmap::len).sum::<u64>() as usize, 0);
        let deletions =
            doomed.into_iter().map(|(file, rows)| (self.0.files[file].contents.path.clone(), rows)).collect();
        let (target, lock) = (Arc::new(WriteTarget::new(&self.0)), context.lock.lock().take());
        context.job.stage(&target, TableCommit { deletions, ..empty_change(&target, Default::default()) })?;
        context.job.commit(&context.core, lock).await.map(|()| RecordBatch::new_empty(call.schema))
    }
}

impl fmt::Display for Delete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}", self.0.name)
    }
}

impl Operator for Delete {
    fn name(&self) -> &str {
        "DeleteExec"
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        Ok(stream::once(async move { self.delete(call).await }).boxed())
    }
}

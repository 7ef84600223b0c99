//! Gathers the files of every lane, judges the load, and makes it visible in one step.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Schema;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use wharf_catalog::{JobKind, SourceChanges, TableCommit};

use super::LoadContext;
use super::write::Written;
use crate::error::{Error, Result};
use crate::load::hints::check_quality;
use crate::load::receipt::Receipt;
use crate::operator::{Batches, Call, Operator, Plan, execute, handle};
use crate::table::{MAX_NEW_PARTITIONS, WriteTarget, too_many_partitions};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::load) struct CommitRules {
    pub kind: JobKind,
    pub max_filter_ratio: f64,
    pub requires_rows: bool,
    pub reads_csv: bool,
}

impl CommitRules {
    /// Fails if a load with this receipt must not commit.
    pub fn judge(&self, receipt: &Receipt) -> Result<()> {
        let summary = match self.kind {
            JobKind::Broker => "quality not good enough to cancel",
            JobKind::Insert => "Insert has filtered data in strict mode",
        };
        check_quality(receipt, self.max_filter_ratio, summary, self.reads_csv)?;
        if self.requires_rows && receipt.rows().loaded == 0 {
            return Err(Error::invalid("all partitions have no load data"));
        }
        Ok(())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Commit {
    rules: CommitRules,
    tables: Vec<(Arc<WriteTarget>, SourceChanges)>,
}

pub(in crate::load) fn commit(
    writes: Plan,
    tables: Vec<(Arc<WriteTarget>, SourceChanges)>,
    rules: CommitRules,
) -> Plan {
    Commit { rules, tables }.into_plan(
        vec![Arc::new(CoalescePartitionsExec::new(writes))],
        Arc::new(Schema::empty()),
        1,
    )
}

impl Commit {
    async fn commit(&self, call: Call) -> Result<RecordBatch> {
        let context = handle::<LoadContext>(&call.task)?;
        let without_files = |(target, sources): &(Arc<WriteTarget>, SourceChanges)| TableCommit {
            table: target.table,
            name: target.name.clone(),
            schema_id: target.schema_id,
            files: Vec::new(),
            sources: sources.clone(),
        };
        let mut tables: Vec<_> = self.tables.iter().map(without_files).collect();
        let mut input = execute(&call.inputs[0], 0, call.task)?;
        while let Some(batch) = input.try_next().await? {
            for row in batch.column(0).as_string::<i32>().iter().flatten() {
                let Written { table, file } = serde_json::from_str(row).map_err(Error::internal)?;
                let commit = tables.iter_mut().find(|commit| commit.table == table);
                commit.ok_or_else(|| Error::internal("a file was written for another table"))?.files.push(file);
            }
        }
        self.rules.judge(&context.job.receipt)?;
        for (commit, (target, _)) in tables.iter().zip(&self.tables) {
            let mut created: HashSet<_> = commit.files.iter().map(|file| &file.partition).collect();
            target.partitions.iter().for_each(|existing| _ = created.remove(existing));
            if created.len() > MAX_NEW_PARTITIONS {
                return Err(too_many_partitions());
            }
        }
        context.job.commit(&context.core, context.transaction()?.transaction.id, tables)?;
        Ok(RecordBatch::new_empty(call.schema))
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables: Vec<_> = self.tables.iter().map(|(target, _)| target.name.as_str()).collect();
        write!(f, "tables=[{}], max_filter_ratio={:?}", tables.join(", "), self.rules.max_filter_ratio)
    }
}

impl Operator for Commit {
    fn name(&self) -> &str {
        "CommitExec"
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        Ok(stream::once(async move { self.commit(call).await }).boxed())
    }
}

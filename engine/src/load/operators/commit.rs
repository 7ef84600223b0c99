//! Gathers the files of every lane, judges the load, and makes it visible in one step.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use futures::{StreamExt, TryStreamExt, stream};
use wharf_catalog::{JobKind, MergeRule, TableCommit};

use super::write::Written;
use super::{LaneContext, LoadContext};
use crate::error::{Error, Result};
use crate::load::hints::{Advice, check_quality};
use crate::load::receipt::Receipt;
use crate::operator::{Batches, Call, Operator, Plan, execute, handle};
use crate::portable::messages;
use crate::table::{MAX_NEW_PARTITIONS, WriteTarget, too_many_partitions};

#[derive(Clone, Debug)]
pub(in crate::load) struct CommitRules {
    pub kind: JobKind,
    pub max_filter_ratio: f64,
    pub requires_rows: bool,
    pub reads_csv: bool,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::load) enum Ending {
    Commit,
    /// With how long it may stay prepared.
    Prepare(Duration),
    /// More rows may follow in the same transaction.
    StayOpen,
}

impl CommitRules {
    /// Fails if a load with this receipt must not commit.
    pub fn judge(&self, receipt: &Receipt) -> Result<()> {
        let (summary, advice) = match self.kind {
            JobKind::Broker => ("quality not good enough to cancel", Advice::Clauses),
            JobKind::Stream => ("[DATA_QUALITY_ERROR]too many filtered rows", Advice::Headers),
            _ => ("Insert has filtered data in strict mode", Advice::Clauses),
        };
        check_quality(receipt, self.max_filter_ratio, summary, self.reads_csv.then_some(advice))?;
        if self.requires_rows && receipt.rows().loaded == 0 {
            return Err(Error::invalid("all partitions have no load data"));
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Commit {
    rules: CommitRules,
    /// Each still without its files.
    tables: Vec<(Arc<WriteTarget>, TableCommit)>,
}

pub(in crate::load) fn empty_change(target: &WriteTarget, merge: MergeRule) -> TableCommit {
    TableCommit {
        table: target.table,
        name: target.name.clone(),
        schema_id: target.schema_id,
        merge,
        ..TableCommit::default()
    }
}

pub(in crate::load) fn commit(writes: Plan, tables: Vec<(Arc<WriteTarget>, TableCommit)>, rules: CommitRules) -> Plan {
    Commit { rules, tables }.into_plan(
        vec![Arc::new(CoalescePartitionsExec::new(writes))],
        Arc::new(Schema::empty()),
        1,
    )
}

impl Commit {
    async fn commit(&self, call: Call) -> Result<RecordBatch> {
        let context = handle::<LoadContext>(&call.task)?;
        let lanes = handle::<LaneContext>(&call.task)?;
        let mut written: Vec<Written> = messages(execute(&call.inputs[0], 0, call.task)?).try_collect().await?;
        written.append(&mut lanes.handed_over.lock());
        // Later rows may yet bring a ratio down, unless no bad row at all is allowed.
        if self.rules.ending != Ending::StayOpen || self.rules.max_filter_ratio == 0.0 {
            self.rules.judge(&context.job.receipt)?;
        }
        for (target, change) in &self.tables {
            let files: Vec<_> =
                written.extract_if(.., |written| written.table == target.table).map(|written| written.file).collect();
            if files.len() > MAX_NEW_PARTITIONS {
                let mut created: HashSet<_> = files.iter().map(|file| &file.partition).collect();
                target.partitions.iter().for_each(|existing| _ = created.remove(existing));
                if created.len() > MAX_NEW_PARTITIONS {
                    return Err(too_many_partitions());
                }
            }
            context.job.stage(target, TableCommit { files, ..change.clone() })?;
        }
        let lock = context.lock.lock().take();
        match self.rules.ending {
            Ending::Commit => context.job.commit(&context.core, lock).await?,
            Ending::Prepare(timeout) => context.job.prepare(&context.core, timeout)?,
            Ending::StayOpen => {}
        }
        Ok(RecordBatch::new_empty(call.schema))
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables: Vec<_> = self.tables.iter().map(|(target, _)| target.name.as_str()).collect();
        write!(f, "tables=[{}], max_filter_ratio={:?}", tables.join(", "), self.rules.max_filter_ratio)?;
        for (_, TableCommit { overwrites, merge, .. }) in &self.tables {
            let flags = [
                (overwrites.is_some(), "overwrite"),
                (merge.partial.is_some(), "partial_update"),
                (merge.condition.is_some(), "merge_condition"),
            ];
            flags.iter().filter(|(is_set, _)| *is_set).try_for_each(|(_, name)| write!(f, ", {name}"))?;
        }
        Ok(())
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

//! The top of what one machine runs for a load. It reports its progress, and at last its files and its receipt.

use std::fmt;
use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlanProperties;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use wharf_catalog::Transaction;

use super::LaneContext;
use super::write::Written;
use crate::cluster::{self, Task};
use crate::error::Result;
use crate::load::receipt::{Receipt, Tally};
use crate::operator::{Batches, Call, Operator, Plan, execute_all, handle, with_handle};
use crate::portable::{message_schema, messages};
use crate::remote::Access;
use crate::table::{Machine, TransactionFiles};

pub(super) const NAME: &str = "ShareExec";

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Share {
    /// One of its own, so that another try has other names for its files.
    pub transaction: Transaction,
    pub access: Option<Access>,
    pub rejected_samples: usize,
    pub lanes_before: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Outcome {
    pub files: Vec<Written>,
    pub receipt: Tally,
}

impl Share {
    pub fn plan(self, writes: Plan) -> Plan {
        self.into_plan(vec![writes], message_schema(), 1)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("files and a receipt")
    }
}

impl Operator for Share {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        let (machine, task, writes) = (handle::<Machine>(&call.task)?, Task::of(&call.task), &call.inputs[0]);
        let receipt = Arc::new(Receipt::new(self.rejected_samples));
        let context = Arc::new(LaneContext {
            receipt: receipt.clone(),
            remote: self.access.as_ref().map(|access| access.connect(&machine.policy, &machine.io)).transpose()?,
            files: Some(TransactionFiles::borrowed(self.transaction.clone(), &machine.storage)),
            numbering: handle::<LaneContext>(&call.task).ok().and_then(|outer| outer.numbering.clone()),
            lanes_before: self.lanes_before + task.number * writes.output_partitioning().partition_count(),
            readers: Arc::default(),
            handed_over: Default::default(),
            machine,
        });
        let written = messages(execute_all(writes, with_handle(&call.task, context.clone()))?);
        let work = async move {
            let mut files: Vec<Written> = written.try_collect().await?;
            files.append(&mut context.handed_over.lock());
            Ok(Outcome { files, receipt: context.receipt.tally() })
        };
        Ok(cluster::report(task, work, move || receipt.progress()))
    }
}

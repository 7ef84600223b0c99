//! The top of what one machine runs for an export. It writes files of its own, and leaves publishing them to the job.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::delivery::{Consignment, Delivery};
use super::file_set::{FileSet, WrittenFile};
use super::options::ExportOptions;
use crate::cluster::{self, Task};
use crate::error::Result;
use crate::formats::write::{Encoder, OutputColumn};
use crate::operator::{Batches, Call, Operator, execute_all, handle, with_handle};
use crate::remote::Access;
use crate::table::Machine;
use crate::zone::Zone;

pub(super) const NAME: &str = "ExportShareExec";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Share {
    pub access: Access,
    pub url: String,
    pub options: ExportOptions,
    pub columns: Vec<OutputColumn>,
    pub zone: Zone,
    /// The numbers that earlier tries have used.
    pub shares_before: usize,
}

pub(super) type Outcome = (Vec<WrittenFile>, Consignment);

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "directory={}", self.url)
    }
}

impl Operator for Share {
    fn name(&self) -> &str {
        NAME
    }

    fn execute(self: Arc<Self>, _: usize, call: Call) -> Result<Batches> {
        let (machine, task, mut options) = (handle::<Machine>(&call.task)?, Task::of(&call.task), self.options.clone());
        options.names.share = Some(self.shares_before + task.number);
        let remote = self.access.connect(&machine.policy, &machine.io)?;
        let delivery = Delivery::new(remote.destination(&self.url)?, options.names.clone());
        let encoder = Encoder::new(&options.format, self.columns.clone(), self.zone.clone())?;
        let files = Arc::new(FileSet::new(delivery, encoder, options)?);
        let counted = files.clone();
        let work = async move {
            files.delivery.check_open_to_shares().await?;
            execute_all(&call.inputs[0], with_handle(&call.task, files.clone()))?
                .try_for_each(async |_| Ok(()))
                .await?;
            Ok::<Outcome, _>((files.finish().await?, files.delivery.hand_over()))
        };
        let reports = cluster::report(task, work, move || counted.rows.load(Ordering::Relaxed));
        Ok(Box::pin(reports.map_err(move |error| remote.scrub(error))))
    }
}

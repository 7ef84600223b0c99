//! Has workers write an export's files, and starts over under other names if one is lost.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::execution::TaskContext;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;

use super::file_set::FileSet;
use super::options::ExportOptions;
use super::share::{Outcome, Share};
use super::write::FileWrite;
use crate::cluster::{Spread, Tries};
use crate::engine::Core;
use crate::error::Result;
use crate::operator::{Operator, Plan};
use crate::portable::message_schema;
use crate::remote::{Destination, Remote, escape};
use crate::table::sweep;

pub(super) struct Delegate {
    query: Spread,
    write: FileWrite,
    share: Share,
    leftovers: Leftovers,
    /// Whether a try is under way, and so may have files that the delivery has not heard of.
    is_trying: AtomicBool,
    has_failed_a_try: AtomicBool,
}

impl Delegate {
    pub fn new(query: Spread, write: FileWrite, share: Share, remote: Arc<Remote>, destination: Destination) -> Self {
        let leftovers = Leftovers { options: share.options.clone(), remote, destination };
        Self { query, write, share, leftovers, is_trying: false.into(), has_failed_a_try: false.into() }
    }

    pub async fn explain(&self) -> Result<String> {
        self.query.explain(&|rows| self.writing(rows, 0)).await
    }

    fn writing(&self, rows: Plan, shares_before: usize) -> Plan {
        let share = Share { shares_before, ..self.share.clone() };
        Arc::new(CoalescePartitionsExec::new(share.into_plan(vec![self.write.plan(rows)], message_schema(), 1)))
    }

    pub async fn write_into(&self, files: &FileSet, task: &Arc<TaskContext>, core: &Core) -> Result<()> {
        files.delivery.open_to_shares().await?;
        let (mut tries, mut shares_before) = (Tries::default(), 0);
        loop {
            self.is_trying.store(true, Ordering::Relaxed);
            let run = self.query.start(tries, &move |rows| self.writing(rows, shares_before), task).await?;
            let (workers, mut rows) = (run.workers.clone(), HashMap::new());
            shares_before += run.max_tasks();
            let note = |task, written: u64| {
                rows.insert(task, written);
                files.rows.store(rows.values().sum(), Ordering::Relaxed);
            };
            match run.outcomes::<Outcome, _>(note).await {
                Ok(outcomes) => {
                    for (written, consignment) in outcomes {
                        files.take_over(written);
                        files.delivery.take_over(consignment);
                    }
                    self.is_trying.store(false, Ordering::Relaxed);
                    return Ok(());
                }
                Err(error) => tries = tries.after(error, &workers, core).await?,
            }
            self.abandon().await?;
        }
    }

    /// Removes the files of a try that did not end. Staged ones go with the staging directory.
    pub async fn abandon(&self) -> Result<()> {
        if !self.is_trying.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.has_failed_a_try.store(true, Ordering::Relaxed);
        if !self.leftovers.destination.directory.can_rename() {
            self.leftovers.remove(&HashSet::new()).await?;
        }
        self.is_trying.store(false, Ordering::Relaxed);
        Ok(())
    }

    /// Call it when the export has ended, with the files that it published.
    pub fn sweep_late_files(&self, published: HashSet<String>, core: &Arc<Core>) {
        if self.has_failed_a_try.load(Ordering::Relaxed) {
            let (leftovers, core) = (self.leftovers.clone(), core.clone());
            core.clone().spawn(async move { sweep::repeatedly(&core, || leftovers.remove(&published)).await });
        }
    }
}

/// It outlives the [`Delegate`], whose query pins table files.
#[derive(Clone)]
struct Leftovers {
    options: ExportOptions,
    remote: Arc<Remote>,
    destination: Destination,
}

impl Leftovers {
    async fn remove(&self, spared: &HashSet<String>) -> Result<()> {
        let ExportOptions { names, partition_by, .. } = &self.options;
        let removed = if self.destination.directory.can_rename() {
            self.destination.directory.remove(&names.staging_directory()).await
        } else {
            let pattern = format!("{}{}*", "*/".repeat(partition_by.len()), escape(&names.stem));
            let is_left_over = |path: &str| names.is_data_file(path) && !spared.contains(path);
            self.remote.remove_matching(&self.destination, &pattern, is_left_over).await
        };
        removed.map_err(|error| self.remote.scrub(error))
    }
}

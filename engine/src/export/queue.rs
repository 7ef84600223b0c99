//! The exports that have not ended. A few background jobs run at once, and the rest wait in order.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::job::{LiveExport, USER_CANCEL, Work};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::load::label_used;

const MAX_RUNNING_JOBS: usize = 5;
const MAX_UNFINISHED_JOBS: usize = 1024;

pub(crate) struct ExportQueue {
    /// By query id.
    live: Mutex<HashMap<String, Arc<LiveExport>>>,
    turns: Semaphore,
}

impl Default for ExportQueue {
    fn default() -> Self {
        Self { live: Mutex::default(), turns: Semaphore::new(MAX_RUNNING_JOBS) }
    }
}

impl ExportQueue {
    /// Stores the job if it is to be listed, and starts it.
    pub(super) fn submit(&self, work: Arc<Work>, core: &Arc<Core>) -> Result<Arc<LiveExport>> {
        // Held throughout, so that whoever finds the record finds the job as well.
        let mut live = self.live.lock();
        if self.turns.is_closed() {
            return Err(wharf_catalog::Error::Closed.into());
        }
        if live.len() >= MAX_UNFINISHED_JOBS {
            let message = format!("There are already {MAX_UNFINISHED_JOBS} unfinished exports; retry later");
            return Err(Error::new(ErrorKind::Exhausted, message));
        }
        let record = match &work.database {
            Some(database) => core
                .catalog
                .submit_export(database, work.record.clone())?
                .ok_or_else(|| label_used(&work.record.label))?,
            None => work.record.clone(),
        };
        let job = LiveExport::new(work);
        live.insert(record.query_id.clone(), job.clone());
        core.cpu.spawn(job.clone().drive(core.clone(), record));
        Ok(job)
    }

    pub(super) async fn turn(&self) -> Result<SemaphorePermit<'_>> {
        self.turns.acquire().await.map_err(|_| wharf_catalog::Error::Closed.into())
    }

    pub(super) fn find(&self, query_id: &str) -> Option<Arc<LiveExport>> {
        self.live.lock().get(query_id).cloned()
    }

    pub(super) fn remove(&self, query_id: &str) {
        self.live.lock().remove(query_id);
    }

    pub fn percent_done(&self, query_id: &str) -> u64 {
        self.find(query_id).map_or(0, |job| job.percent_done())
    }

    pub fn unfinished(&self) -> usize {
        self.live.lock().len()
    }

    pub async fn finish_running(&self) {
        let live: Vec<_> = self.live.lock().values().cloned().collect();
        for job in live {
            job.ended.cancelled().await;
        }
    }

    /// Stops the jobs of a database that is gone, since nobody could list or cancel them.
    pub fn stop_jobs_in(&self, database: &str) {
        for job in self.live.lock().values().filter(|job| job.work.database.as_deref() == Some(database)) {
            job.stop(&format!("{USER_CANCEL}: the database was dropped"));
        }
    }

    /// Refuses new exports, stops the rest and waits until their files are gone.
    pub async fn close(&self) {
        {
            let live = self.live.lock();
            live.values().for_each(|job| job.stop("the server was shut down before the export finished"));
            self.turns.close();
        }
        self.finish_running().await;
    }
}

//! The jobs that have not ended. A few run at once, and the rest wait by priority and then by age.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::Utc;
use parking_lot::Mutex;
use wharf_catalog::{FailureKind, Job, JobFilter, JobId, JobKind, JobState};

use super::job::LiveJob;
use super::options::JobOptions;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::Settings;

#[derive(Debug, Default)]
pub(crate) struct JobQueue {
    live: Mutex<BTreeMap<JobId, Arc<LiveJob>>>,
    /// Held while a job is submitted, so that the limit on waiting jobs is exact.
    is_closed: Mutex<bool>,
}

impl JobQueue {
    /// Stores the job and takes its label. The caller must then [drive](LiveJob::drive) it.
    pub(super) fn submit(&self, record: Job, options: &JobOptions, core: &Core) -> Result<Arc<LiveJob>> {
        let is_closed = self.is_closed.lock();
        if *is_closed {
            return Err(wharf_catalog::Error::Closed.into());
        }
        let limit = core.settings.get().desired_max_waiting_jobs;
        let waiting = self.live.lock().values().filter(|job| !job.admitted.is_cancelled()).count() as u64;
        if record.kind == JobKind::Broker && waiting >= limit {
            let message =
                format!("There are already {waiting} load jobs waiting (desired_max_waiting_jobs); retry later");
            return Err(Error::new(ErrorKind::Exhausted, message));
        }
        let record = core.catalog.submit_job(record)?;
        let (id, kind, job) = (record.id, record.kind, LiveJob::new(record, options));
        // An INSERT has a client waiting for it.
        if kind == JobKind::Insert {
            admit(&job);
        }
        self.live.lock().insert(id, job.clone());
        self.admit_waiting(&core.settings);
        Ok(job)
    }

    pub(super) fn remove(&self, id: JobId, settings: &Settings) {
        self.live.lock().remove(&id);
        self.admit_waiting(settings);
    }

    /// Starts as many jobs as there is room for.
    pub fn admit_waiting(&self, settings: &Settings) {
        let live = self.live.lock();
        let loads = live.values().filter(|job| job.record.lock().kind == JobKind::Broker);
        let (running, mut waiting): (Vec<_>, Vec<_>) = loads.partition(|job| job.admitted.is_cancelled());
        waiting.sort_by_cached_key(|job| Reverse(job.record.lock().priority));
        let room = (settings.get().max_broker_load_job_concurrency as usize).saturating_sub(running.len());
        waiting.into_iter().take(room).for_each(|job| admit(job));
    }

    pub(super) fn live(&self) -> Vec<Arc<LiveJob>> {
        self.live.lock().values().cloned().collect()
    }

    /// The catalog's jobs, with the present state of those that have not ended.
    pub fn list(&self, core: &Core, filter: JobFilter<'_>) -> Result<Vec<Job>> {
        // In this order, a job that ends in between is seen as ended and never as pending again.
        let live = self.live.lock().clone();
        let stored = core.blocking(|| core.catalog.jobs(filter))?;
        let freshest =
            |job: Job| live.get(&job.id).filter(|_| job.ended_at_ms.is_none()).map_or(job, |live| live.snapshot());
        Ok(stored.into_iter().map(freshest).collect())
    }

    /// Stops the jobs that load into a database that is gone.
    pub fn stop_jobs_in(&self, database: &str) {
        for job in self.live().iter().filter(|job| job.record.lock().database == database) {
            job.stop(FailureKind::UserCancel, "the database was dropped");
        }
    }

    /// Refuses new jobs, stops the rest and waits until they have ended.
    pub async fn close(&self) {
        *self.is_closed.lock() = true;
        let live = self.live();
        for job in &live {
            job.stop(FailureKind::LoadRunFail, "the server was shut down before the load finished; nothing was loaded");
        }
        for job in live {
            job.ended.cancelled().await;
        }
    }
}

fn admit(job: &LiveJob) {
    let mut record = job.record.lock();
    if record.state == JobState::Pending {
        (record.state, record.started_at_ms) = (JobState::Loading, Some(Utc::now().timestamp_millis()));
    }
    job.admitted.cancel();
}

//! The jobs that have not ended. A few run at once, and the rest wait by priority and then by age.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::Utc;
use parking_lot::Mutex;
use wharf_catalog::{DatabaseId, FailureKind, Job, JobFilter, JobId, JobKind, JobState};

use super::job::LiveJob;
use super::options::JobOptions;
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::settings::Settings;

#[derive(Debug, Default)]
pub(crate) struct JobQueue {
    live: Mutex<BTreeMap<JobId, Arc<LiveJob>>>,
    /// Held while a job is submitted, so that two cannot take one label or the last place.
    is_closed: Mutex<bool>,
}

impl JobQueue {
    /// Gives the job its id and its label. The caller must then [drive](LiveJob::drive) it.
    ///
    /// A job whose client waits for it starts at once, and is first stored when it ends.
    pub(super) fn submit(&self, mut record: Job, options: &JobOptions, core: &Core) -> Result<Arc<LiveJob>> {
        record.database_id = core.catalog.database_id(&record.database)?;
        let (is_closed, kind) = (self.is_closed.lock(), record.kind);
        if *is_closed {
            return Err(wharf_catalog::Error::Closed.into());
        }
        if !record.label_is_generated && self.label_holder(core, record.database_id, &record.label)?.is_some() {
            return Err(label_used(&record.label));
        }
        let waiting = self.live.lock().values().filter(|job| !job.admitted.is_cancelled()).count() as u64;
        if kind == JobKind::Broker && waiting >= core.settings.get().desired_max_waiting_jobs {
            let message =
                format!("There are already {waiting} load jobs waiting (desired_max_waiting_jobs); retry later");
            return Err(Error::new(ErrorKind::Exhausted, message));
        }
        record.id = JobId(core.catalog.next_id());
        let (id, job) = (record.id, LiveJob::new(record, options));
        if kind != JobKind::Broker {
            admit(&job);
        }
        self.live.lock().insert(id, job.clone());
        drop(is_closed);
        if kind == JobKind::Broker {
            if let Err(error) = core.blocking(|| core.catalog.store_job(&job.snapshot(), &[])) {
                self.remove(id, kind, &core.settings);
                job.ended.cancel();
                return Err(error.into());
            }
            let Job { database, label, user, .. } = job.snapshot();
            tracing::info!(job_id = id.0, database, label, user, "load submitted");
            self.admit_waiting(&core.settings);
        }
        Ok(job)
    }

    /// A job is stored before it stops being live, so looking in this order misses none.
    pub(super) fn label_holder(&self, core: &Core, database: DatabaseId, label: &str) -> Result<Option<JobId>> {
        let holds = |job: &Job| job.state != JobState::Cancelled && JobFilter::Label(database, label).admits(job);
        let live = self.live.lock().iter().find(|(_, job)| holds(&job.record.lock())).map(|(&id, _)| id);
        if live.is_some() { Ok(live) } else { Ok(core.catalog.label_holder(database, label)?) }
    }

    pub(super) fn find(&self, id: JobId) -> Option<Arc<LiveJob>> {
        self.live.lock().get(&id).cloned()
    }

    pub(super) fn remove(&self, id: JobId, kind: JobKind, settings: &Settings) {
        self.live.lock().remove(&id);
        if kind == JobKind::Broker {
            self.admit_waiting(settings);
        }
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

    pub fn running_and_waiting(&self) -> (usize, usize) {
        let live = self.live.lock();
        let running = live.values().filter(|job| job.admitted.is_cancelled()).count();
        (running, live.len() - running)
    }

    /// Only those in the background. The others end with the call of their client.
    pub async fn finish_running(&self) {
        let mut live = self.live();
        live.retain(|job| job.admitted.is_cancelled() && job.record.lock().kind == JobKind::Broker);
        for job in live {
            job.ended.cancelled().await;
        }
    }

    /// The catalog's jobs, with the present state of those that have not ended.
    pub fn list(&self, core: &Core, filter: JobFilter<'_>) -> Result<Vec<Job>> {
        // In this order, a job that ends in between is seen as ended and never as pending again.
        let live = self.live();
        let mut jobs: BTreeMap<_, _> =
            core.blocking(|| core.catalog.jobs(filter))?.into_iter().map(|job| (job.id, job)).collect();
        for job in live.iter().map(|job| job.snapshot()).filter(|job| filter.admits(job)) {
            if jobs.get(&job.id).is_none_or(|stored| stored.state == JobState::Pending) {
                jobs.insert(job.id, job);
            }
        }
        Ok(jobs.into_values().collect())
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

pub(crate) fn label_used(label: &str) -> Error {
    Error::new(ErrorKind::LabelUsed, format!("Label [{label}] has already been used."))
}

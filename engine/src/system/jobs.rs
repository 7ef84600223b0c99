//! A job's cells, as both SHOW LOAD and `information_schema.loads` give them.

use chrono::NaiveDateTime;
use serde_json::json;
use wharf_catalog::{BackendId, Job, JobFilter, JobState};

use crate::access::Rights;
use crate::engine::{Addresses, Core};
use crate::error::Result;
use crate::listing::wall_clock;
use crate::load::{describe_changes, describe_sample};
use crate::zone::Zone;

pub(super) const ERROR_LOG_PATH: &str = "/api/_load_error_log?file=";

pub(super) struct JobView {
    pub job: Job,
    zone: Zone,
    pub url: Option<String>,
}

impl JobView {
    pub fn new(job: Job, core: &Core, zone: &Zone) -> Self {
        let link = |(at, name): (&Addresses, _)| format!("http://{}:{}{ERROR_LOG_PATH}{name}", at.host, at.http_port);
        let url = core.addresses.lock().as_ref().zip(job.error_log.as_ref()).map(link);
        Self { job, zone: zone.clone(), url }
    }

    pub fn created(&self) -> Option<NaiveDateTime> {
        wall_clock(self.job.created_at_ms, &self.zone)
    }

    pub fn started(&self) -> Option<NaiveDateTime> {
        wall_clock(self.job.started_at_ms?, &self.zone)
    }

    pub fn ended(&self) -> Option<NaiveDateTime> {
        wall_clock(self.job.ended_at_ms?, &self.zone)
    }

    /// By bytes read, and held at 99% until the rows are visible.
    pub fn progress(&self) -> String {
        let Job { state, scanned_bytes, file_bytes, .. } = self.job;
        match state {
            JobState::Cancelled => "ETL:N/A; LOAD:N/A".to_owned(),
            JobState::Finished => "ETL:N/A; LOAD:100%".to_owned(),
            _ => format!("ETL:N/A; LOAD:{}%", (scanned_bytes * 100).checked_div(file_bytes).unwrap_or(0).min(99)),
        }
    }

    pub fn etl_info(&self) -> Option<String> {
        let Job { state, rows, .. } = self.job;
        (state != JobState::Pending).then(|| {
            format!(
                "unselected.rows={}; dpp.abnorm.ALL={}; dpp.norm.ALL={}",
                rows.unselected, rows.filtered, rows.loaded
            )
        })
    }

    pub fn task_info(&self) -> String {
        format!(
            "cluster:N/A; timeout(s):{}; max_filter_ratio:{:?}",
            self.job.timeout_seconds, self.job.max_filter_ratio
        )
    }

    pub fn error_message(&self) -> Option<String> {
        let failure =
            self.job.failure.as_ref().map(|failure| format!("type:{}; msg:{}", failure.kind.name(), failure.message));
        failure.or_else(|| Some(format!("type:UNDONE; msg:{}", self.undone()?)))
    }

    pub fn undone(&self) -> Option<String> {
        Some(format!("the load was undone at {}", wall_clock(self.job.undone_at_ms?, &self.zone)?))
    }

    pub fn changed_values(&self) -> Option<String> {
        describe_changes(&self.job.column_counts, self.job.tables.len() > 1)
            .filter(|_| self.job.state != JobState::Cancelled)
    }

    /// Written by hand to keep the originals' order of keys.
    pub fn details(&self) -> String {
        let Job { id, state, rows, tasks, files, file_bytes, scanned_bytes, skipped_files, lanes, .. } = &self.job;
        let (unfinished, all): (&[_], &[_]) = match (&self.job.backends[..], state) {
            ([], JobState::Loading) => (&[BackendId::COORDINATOR], &[BackendId::COORDINATOR]),
            ([], _) => (&[], &[BackendId::COORDINATOR]),
            (all, _) => (&self.job.unfinished_backends, all),
        };
        let listed = |backends| self.job.started_at_ms.map_or(json!({}), |_| json!({ id.to_string(): backends }));
        let (unfinished, all, scanned) = (listed(unfinished), listed(all), rows.scanned());
        format!(
            r#"{{"Unfinished backends":{unfinished},"ScannedRows":{scanned},"TaskNumber":{tasks},"All backends":{all},"FileNumber":{files},"FileSize":{file_bytes},"ScanBytes":{scanned_bytes},"SkippedFileNumber":{skipped_files},"Lanes":{lanes}}}"#
        )
    }

    pub fn properties(&self) -> String {
        let Job { timeout_seconds, max_filter_ratio, strict_mode, time_zone, .. } = &self.job;
        json!({ "timeout": timeout_seconds, "max_filter_ratio": max_filter_ratio, "strict_mode": strict_mode, "timezone": time_zone })
            .to_string()
    }

    pub fn tracking_sql(&self) -> Option<String> {
        let query = "select tracking_log from information_schema.load_tracking_logs where job_id=";
        self.job.error_log.as_ref().map(|_| format!("{query}{}", self.job.id))
    }
}

pub(super) fn visible_jobs(core: &Core, filter: JobFilter<'_>, rights: &Rights) -> Result<Vec<Job>> {
    Ok(core.jobs.list(core, filter)?.into_iter().filter(|job| rights.sees_job(job)).collect())
}

pub(crate) fn error_log(core: &Core, job: &Job) -> Result<String> {
    Ok(core.catalog.samples(job.id)?.iter().map(|sample| describe_sample(sample) + "\n").collect())
}

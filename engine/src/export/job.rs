//! An export from its start to its end. However it ends, it leaves all of its files or none.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use chrono::Utc;
use datafusion::execution::TaskContext;
use futures::future::OptionFuture;
use futures::{FutureExt, TryStreamExt};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use wharf_catalog::{ExportJob, ExportState, ExportTotals};

use super::delegate::Delegate;
use super::file_set::{FileSet, WrittenFile};
use crate::engine::Core;
use crate::error::{Error, ErrorKind, Result};
use crate::operator::{Plan, execute};
use crate::remote::Remote;

/// What an export runs. Its plan pins the snapshot that it reads.
pub(super) struct Work {
    pub pipeline: Plan,
    /// It carries `files` to the operators.
    pub task: Arc<TaskContext>,
    pub files: Arc<FileSet>,
    /// Set if workers write the files, in place of `pipeline`.
    pub delegate: Option<Delegate>,
    pub remote: Arc<Remote>,
    /// The manifest, without what only the end can tell.
    pub manifest: Value,
    pub expected_rows: Option<u64>,
    pub record: ExportJob,
    /// Where the job is listed. Only EXPORT TABLE is.
    pub database: Option<String>,
    pub is_background: bool,
}

pub(super) struct LiveExport {
    pub work: Arc<Work>,
    pub ended: CancellationToken,
    stopping: CancellationToken,
    stop_reason: OnceLock<Error>,
    outcome: OnceLock<Result<ExportTotals>>,
}

impl LiveExport {
    pub fn new(work: Arc<Work>) -> Arc<Self> {
        let (ended, stopping, stop_reason, outcome) = Default::default();
        Arc::new(Self { work, ended, stopping, stop_reason, outcome })
    }

    /// An export that is already publishing finishes all the same.
    pub fn stop(&self, reason: &str) {
        _ = self.stop_reason.set(Error::new(ErrorKind::Interrupted, reason));
        self.stopping.cancel();
    }

    pub async fn outcome(&self) -> Result<ExportTotals> {
        self.ended.cancelled().await;
        self.outcome.get().cloned().unwrap_or_else(|| Err(Error::internal("an export ended without an outcome")))
    }

    /// Below 100 until the manifest is written.
    pub fn percent_done(&self) -> u64 {
        let rows = self.work.files.rows.load(Ordering::Relaxed);
        self.work.expected_rows.and_then(|expected| (rows * 100).checked_div(expected)).unwrap_or(0).min(99)
    }

    pub async fn drive(self: Arc<Self>, core: Arc<Core>, mut record: ExportJob) {
        let mut published = HashSet::new();
        let outcome = AssertUnwindSafe(self.export(&core, &mut record, &mut published)).catch_unwind().await;
        let mut outcome = outcome.unwrap_or_else(|_| Err(Error::internal("internal error; see the server's log")));
        if let Err(error) = &mut outcome {
            published.clear();
            if let Err(cause) = self.abandon(&core).await {
                *error =
                    Error::new(error.kind(), format!("{error}. Cleaning up failed ({cause}), so {}", record.leftovers));
            }
            *error = self.work.remote.scrub(error.clone());
        }
        if let Some(delegate) = &self.work.delegate {
            delegate.sweep_late_files(published, &core);
        }
        match &outcome {
            Ok(totals) => (record.state, record.totals) = (ExportState::Finished, *totals),
            Err(error) => (record.state, record.failure) = (ExportState::Cancelled, Some(failure(error))),
        }
        record.ended_at_ms = Some(Utc::now().timestamp_millis());
        if let Err(error) = self.store(&record, &core) {
            tracing::warn!(%error, "cannot record the end of an export");
        }
        self.work.files.delivery.unmark(&core);
        core.metrics.export_ended(&record);
        let (job_id, state) = (self.work.database.as_ref().map(|_| record.id.0), record.state.name());
        tracing::info!(job_id, query_id = record.query_id, state, rows = record.totals.rows, "export ended");
        _ = self.outcome.set(outcome);
        core.exports.remove(&record.query_id);
        self.ended.cancel();
    }

    async fn abandon(&self, core: &Core) -> Result<()> {
        let of_workers = OptionFuture::from(self.work.delegate.as_ref().map(Delegate::abandon)).await;
        self.work.files.delivery.abandon(core).await.and(of_workers.unwrap_or(Ok(())))
    }

    async fn export(&self, core: &Core, record: &mut ExportJob, paths: &mut HashSet<String>) -> Result<ExportTotals> {
        let (files, seconds) = (&self.work.files, record.timeout_seconds);
        let written = tokio::select! {
            biased;
            () = self.stopping.cancelled() => {
                Err(self.stop_reason.get().cloned().unwrap_or_else(|| Error::internal("stopped without a reason")))
            }
            () = tokio::time::sleep(Duration::from_secs(seconds)) => Err(Error::new(
                ErrorKind::Interrupted,
                format!("{TIMEOUT}: it did not finish within {seconds} seconds; raise the timeout property"),
            )),
            written = self.write_files(core, record) => written,
        }?;
        let totals = ExportTotals {
            files: written.len() as u64,
            rows: written.iter().map(|file| file.rows).sum(),
            bytes: written.iter().map(|file| file.bytes).sum(),
        };
        let mut manifest = self.work.manifest.clone();
        let entries = written.iter().map(|file| json!({"path": file.path, "rows": file.rows, "bytes": file.bytes}));
        (manifest["rows"], manifest["files"]) = (json!(totals.rows), entries.collect());
        paths.extend(written.into_iter().map(|file| file.path));
        files
            .delivery
            .publish(core, format!("{manifest:#}\n").into(), totals, files.options.success_file.as_deref())
            .await?;
        Ok(totals)
    }

    async fn write_files(&self, core: &Core, record: &mut ExportJob) -> Result<Vec<WrittenFile>> {
        let Work { pipeline, task, files, is_background, .. } = &*self.work;
        let _turn = if *is_background { Some(core.exports.turn().await?) } else { None };
        (record.state, record.started_at_ms) = (ExportState::Exporting, Some(Utc::now().timestamp_millis()));
        // From here on, the next start removes what a crash has left, or says what it may be.
        let delivery = &files.delivery;
        delivery.mark(core, Vec::new(), ExportTotals::default())?;
        self.store(record, core)?;
        delivery.destination.directory.probe().await.map_err(|error| delivery.cannot_write("", error))?;
        if let Some(name) = &files.options.success_file {
            delivery.refuse_if_taken(name).await?;
        }
        match &self.work.delegate {
            Some(delegate) => delegate.write_into(files, task, core).await?,
            None => execute(pipeline, 0, task.clone())?.try_for_each(async |_| Ok(())).await?,
        }
        files.finish().await
    }

    fn store(&self, record: &ExportJob, core: &Core) -> Result<()> {
        match self.work.database {
            Some(_) => core.freeing_space(|| core.catalog.update_export(record)),
            None => Ok(()),
        }
    }
}

pub(super) const USER_CANCEL: &str = "user cancel";
const TIMEOUT: &str = "export timeout";

/// ErrorMsg, with the types that the originals print.
pub(super) fn failure(error: &Error) -> String {
    let kind = match error.to_string() {
        message if error.kind() == ErrorKind::Interrupted && message.starts_with(USER_CANCEL) => "USER_CANCEL",
        message if error.kind() == ErrorKind::Interrupted && message.starts_with(TIMEOUT) => "TIMEOUT",
        _ => "RUN_FAIL",
    };
    format!("type:{kind}; msg:{error}")
}

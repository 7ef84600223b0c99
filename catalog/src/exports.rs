//! The records of EXPORT jobs. Their labels are apart from those of loads.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::record::Json;
use crate::store::records;
use crate::{Catalog, DatabaseId, JobId, Result};

/// It never holds a storage secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExportJob {
    pub id: JobId,
    /// Part of the names of its files.
    pub query_id: String,
    pub label: String,
    pub user: String,
    pub table: String,
    /// As the statement wrote it.
    pub path: String,
    /// What is exported and in which format, as JSON text.
    pub task: String,
    pub timeout_seconds: u64,
    /// The URL of its files, with a wildcard.
    pub files_url: String,
    /// Tells a person which files the job may have left, should it not end by itself.
    pub leftovers: String,

    pub state: ExportState,
    pub failure: Option<String>,
    pub totals: ExportTotals,
    pub created_at_ms: i64,
    pub started_at_ms: Option<i64>,
    pub ended_at_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExportTotals {
    pub files: u64,
    pub rows: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExportState {
    #[default]
    Pending,
    Exporting,
    Finished,
    Cancelled,
}

impl ExportState {
    pub const ALL: [Self; 4] = [Self::Pending, Self::Exporting, Self::Finished, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "PENDING",
            Self::Exporting => "EXPORTING",
            Self::Finished => "FINISHED",
            Self::Cancelled => "CANCELLED",
        }
    }
}

impl Catalog {
    /// Gives a new job its id and takes its label. Gives nothing if another export has the label.
    pub fn submit_export(&self, database: &str, mut job: ExportJob) -> Result<Option<ExportJob>> {
        let mut connection = self.store.connection()?;
        let database = self.database_id(database)?;
        let sql = connection.transaction()?;
        job.id = JobId(self.store.next_id());
        let record = params![job.id, database, job.label, Json(&job)];
        if sql.execute("INSERT OR IGNORE INTO exports VALUES (?, ?, ?, NULL, ?)", record)? == 0 {
            return Ok(None);
        }
        self.store.seal(sql)?;
        Ok(Some(job))
    }

    /// A job whose database was dropped stays forgotten.
    pub fn update_export(&self, job: &ExportJob) -> Result<()> {
        let held_label = (job.state != ExportState::Cancelled).then_some(&job.label);
        let update = "UPDATE exports SET held_label = ?, ended_at_ms = ?, record = ? WHERE id = ?";
        self.store.connection()?.execute(update, params![held_label, job.ended_at_ms, Json(job), job.id])?;
        Ok(())
    }

    /// In the order of their ids.
    pub fn exports(&self, database: DatabaseId) -> Result<Vec<ExportJob>> {
        records(&*self.store.connection()?, "SELECT record FROM exports WHERE database_id = ? ORDER BY id", [database])
    }

    pub fn unfinished_exports(&self) -> Result<Vec<ExportJob>> {
        records(&*self.store.connection()?, "SELECT record FROM exports WHERE ended_at_ms IS NULL", [])
    }

    /// Forgets the jobs that ended before a time, and frees their labels.
    pub fn expire_exports(&self, ended_before_ms: i64) -> Result<()> {
        self.store.connection()?.execute("DELETE FROM exports WHERE ended_at_ms < ?", [ended_before_ms])?;
        Ok(())
    }
}

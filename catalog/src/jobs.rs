//! Storing jobs, their labels and their receipts. All are looked up on disk, so none costs memory.

use rusqlite::{Connection, params};

use crate::record::Json;
use crate::store::{execute, records, rows};
use crate::{Catalog, DatabaseId, Job, JobId, JobKind, JobState, Result, Sample};

#[derive(Clone, Copy, Debug)]
pub enum JobFilter<'a> {
    All,
    Id(JobId),
    Database(DatabaseId),
    /// Those that are Stream Loads, or those that are not. None is every database.
    Streams(Option<DatabaseId>, bool),
    Label(DatabaseId, &'a str),
    ErrorLog(&'a str),
    Unfinished,
}

impl JobFilter<'_> {
    pub fn admits(&self, job: &Job) -> bool {
        match *self {
            Self::All => true,
            Self::Id(id) => job.id == id,
            Self::Database(database) => job.database_id == database,
            Self::Streams(database, wanted) => {
                database.is_none_or(|database| job.database_id == database) && (job.kind == JobKind::Stream) == wanted
            }
            Self::Label(database, label) => job.database_id == database && job.label == label,
            Self::ErrorLog(name) => job.error_log.as_deref() == Some(name),
            Self::Unfinished => job.ended_at_ms.is_none(),
        }
    }
}

impl Catalog {
    /// Stores a job that has nothing to commit: one that waits, or one that has ended.
    pub fn store_job(&self, job: &Job, samples: &[Sample]) -> Result<()> {
        self.store.write(|sql| store(sql, job, samples))
    }

    /// The stored job that keeps others from using a label. Its record may have expired.
    pub fn label_holder(&self, database: DatabaseId, label: &str) -> Result<Option<JobId>> {
        let query = "SELECT id FROM jobs WHERE database_id = ?1 AND label = ?2 AND holds_label
            UNION ALL SELECT job_id FROM labels WHERE database_id = ?1 AND label = ?2";
        Ok(self.store.read(|sql| rows(sql, query, params![database, label], |row| row.get(0)))?.pop())
    }

    /// In the order of their ids.
    pub fn jobs(&self, filter: JobFilter<'_>) -> Result<Vec<Job>> {
        let (condition, parameters) = match &filter {
            JobFilter::All => ("TRUE", params![]),
            JobFilter::Id(id) => ("id = ?", params![*id]),
            JobFilter::Database(database) => ("database_id = ?", params![*database]),
            JobFilter::Streams(database, wanted) => {
                ("database_id = coalesce(?, database_id) AND (kind = 'STREAM_LOAD') = ?", params![*database, *wanted])
            }
            JobFilter::Label(database, label) => ("database_id = ? AND label = ?", params![*database, *label]),
            JobFilter::ErrorLog(name) => ("error_log = ?", params![*name]),
            JobFilter::Unfinished => ("label_is_generated IN (0, 1) AND ended_at_ms IS NULL", params![]),
        };
        self.store
            .read(|sql| records(sql, &format!("SELECT record FROM jobs WHERE {condition} ORDER BY id"), parameters))
    }

    pub fn samples(&self, job: JobId) -> Result<Vec<Sample>> {
        self.store.read(|sql| records(sql, "SELECT record FROM samples WHERE job_id = ? ORDER BY rowid", [job]))
    }

    /// Frees one label, or all of a database, and forgets their jobs. Running jobs are left alone.
    /// Returns the number of labels freed.
    pub fn clean_labels(&self, database: DatabaseId, label: Option<&str>) -> Result<usize> {
        let chosen = "database_id = ?1 AND (?2 IS NULL OR label = ?2)";
        self.store.write(|sql| {
            let forget = format!("DELETE FROM jobs WHERE {chosen} AND ended_at_ms IS NOT NULL RETURNING holds_label");
            let held: Vec<bool> = rows(sql, &forget, params![database, label], |row| row.get(0))?;
            let expired = sql.execute(&format!("DELETE FROM labels WHERE {chosen}"), params![database, label])?;
            Ok(held.into_iter().filter(|&held| held).count() + expired)
        })
    }

    /// Forgets the jobs of one kind of label that ended before a time. That of a finished LOAD LABEL stays taken.
    pub fn expire_jobs(&self, label_is_generated: bool, ended_before_ms: i64) -> Result<()> {
        let expired = "FROM jobs WHERE label_is_generated = ? AND ended_at_ms < ?";
        let keep_labels =
            format!("INSERT INTO labels SELECT database_id, label, id {expired} AND holds_label AND kind = 'BROKER'");
        self.store.write(|sql| {
            execute(sql, &keep_labels, params![label_is_generated, ended_before_ms])?;
            execute(sql, &format!("DELETE {expired}"), params![label_is_generated, ended_before_ms]).map(drop)
        })
    }
}

pub(crate) fn store(sql: &Connection, job: &Job, samples: &[Sample]) -> Result<()> {
    let statement = "INSERT INTO jobs SELECT ?, id, ?, ?, ?, ?, ?, ?, ? FROM databases WHERE id = ?
        ON CONFLICT (id) DO UPDATE SET holds_label = excluded.holds_label, ended_at_ms = excluded.ended_at_ms,
            error_log = excluded.error_log, record = excluded.record";
    let Job { id, label, kind, ended_at_ms, error_log, database_id, .. } = job;
    let holds_label = job.state != JobState::Cancelled;
    if execute(
        sql,
        statement,
        params![
            id,
            label,
            kind.name(),
            holds_label,
            job.label_is_generated,
            ended_at_ms,
            error_log,
            Json(job),
            database_id
        ],
    )? == 0
    {
        // Its database was dropped.
        return Ok(());
    }
    samples
        .iter()
        .try_for_each(|sample| execute(sql, "INSERT INTO samples VALUES (?, ?)", params![id, Json(sample)]).map(drop))
}

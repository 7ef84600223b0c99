//! Storing jobs, their labels and their receipts. All are looked up on disk, so none costs memory.

use rusqlite::{Connection, params};

use crate::catalog::{Json, next_id, records};
use crate::{Catalog, DatabaseId, Error, Job, JobId, JobKind, JobState, Result, Sample};

#[derive(Clone, Copy, Debug)]
pub enum JobFilter<'a> {
    All,
    Database(DatabaseId),
    Label(DatabaseId, &'a str),
    ErrorLog(&'a str),
    Unfinished,
}

impl Catalog {
    /// Gives a new job its id and takes its label.
    pub fn submit_job(&self, mut job: Job) -> Result<Job> {
        let mut connection = self.connection()?;
        job.database_id = self.database_id(&job.database)?;
        let sql = connection.transaction()?;
        job.id = JobId(next_id(&sql)?);
        if !job.label_is_generated {
            let label = params![job.database_id, job.label, job.id, job.kind != JobKind::Broker];
            if sql.execute("INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)", label)? == 0 {
                return Err(Error::LabelUsed(job.label));
            }
        }
        let record = params![job.id, job.database_id, job.label, Json(&job)];
        sql.execute("INSERT INTO jobs VALUES (?, ?, ?, NULL, NULL, ?)", record)?;
        sql.commit()?;
        Ok(job)
    }

    pub fn is_label_taken(&self, database: DatabaseId, label: &str) -> Result<bool> {
        let query = "SELECT 1 FROM labels WHERE database_id = ? AND label = ?";
        Ok(self.connection()?.prepare_cached(query)?.exists(params![database, label])?)
    }

    /// Stores the end of a job that has nothing to commit. A cancelled job gives up its label.
    pub fn end_job(&self, job: &Job, samples: &[Sample]) -> Result<()> {
        let mut connection = self.connection()?;
        let sql = connection.transaction()?;
        store(&sql, job, samples)?;
        Ok(sql.commit()?)
    }

    /// In the order of their ids.
    pub fn jobs(&self, filter: JobFilter<'_>) -> Result<Vec<Job>> {
        let (condition, parameters) = match &filter {
            JobFilter::All => ("TRUE", params![]),
            JobFilter::Database(database) => ("database_id = ?", params![*database]),
            JobFilter::Label(database, label) => ("database_id = ? AND label = ?", params![*database, *label]),
            JobFilter::ErrorLog(name) => ("error_log = ?", params![*name]),
            JobFilter::Unfinished => ("ended_at_ms IS NULL", params![]),
        };
        records(&*self.connection()?, &format!("SELECT record FROM jobs WHERE {condition} ORDER BY id"), parameters)
    }

    pub fn samples(&self, job: JobId) -> Result<Vec<Sample>> {
        records(&*self.connection()?, "SELECT record FROM samples WHERE job_id = ? ORDER BY rowid", [job])
    }

    /// Frees one label, or all of a database, and forgets their jobs. Running jobs are left alone.
    /// Returns the number of labels freed.
    pub fn clean_labels(&self, database: DatabaseId, label: Option<&str>) -> Result<usize> {
        let mut connection = self.connection()?;
        let sql = connection.transaction()?;
        let chosen = "database_id = ?1 AND (?2 IS NULL OR label = ?2)";
        sql.execute(&format!("DELETE FROM jobs WHERE {chosen} AND ended_at_ms IS NOT NULL"), params![database, label])?;
        let query = format!("DELETE FROM labels WHERE {chosen} AND job_id NOT IN (SELECT id FROM jobs)");
        let freed = sql.execute(&query, params![database, label])?;
        sql.commit()?;
        Ok(freed)
    }

    /// Forgets the jobs that ended before a time. The label of a finished LOAD LABEL stays taken.
    pub fn expire_jobs(&self, ended_before_ms: i64) -> Result<()> {
        let mut connection = self.connection()?;
        let sql = connection.transaction()?;
        let free_labels = "DELETE FROM labels WHERE expires AND (database_id, label, job_id) IN
            (SELECT database_id, label, id FROM jobs WHERE ended_at_ms < ?)";
        sql.execute(free_labels, [ended_before_ms])?;
        sql.execute("DELETE FROM jobs WHERE ended_at_ms < ?", [ended_before_ms])?;
        Ok(sql.commit()?)
    }
}

pub(crate) fn store(sql: &Connection, job: &Job, samples: &[Sample]) -> Result<()> {
    let record = params![job.ended_at_ms, job.error_log, Json(job), job.id];
    if sql.execute("UPDATE jobs SET ended_at_ms = ?, error_log = ?, record = ? WHERE id = ?", record)? == 0 {
        // Its database was dropped.
        return Ok(());
    }
    for sample in samples {
        sql.prepare_cached("INSERT INTO samples VALUES (?, ?)")?.execute(params![job.id, Json(sample)])?;
    }
    if job.state == JobState::Cancelled {
        let label = params![job.database_id, job.label, job.id];
        sql.execute("DELETE FROM labels WHERE database_id = ? AND label = ? AND job_id = ?", label)?;
    }
    Ok(())
}

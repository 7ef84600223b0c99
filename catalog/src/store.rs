//! The SQLite database: one connection that writes, a few that read, and the ids that it hands out.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::{Connection, OpenFlags};
use serde::de::DeserializeOwned;

use crate::record::Json;
use crate::{Catalog, Error, Result, migrations};

/// Ids are reserved this far ahead, so that handing one out needs no sync and a crash repeats none.
const RESERVED_IDS: i64 = 10_000;
const MAX_IDLE_READERS: usize = 4;
const CACHED_STATEMENTS: usize = 64;

pub(crate) struct Store {
    path: PathBuf,
    /// Held for the whole of a change, until the copy in memory shows it. So a writer sees the true state.
    writer: Mutex<Option<(Connection, File)>>,
    /// These never wait for a sync. None once the store is closed.
    idle_readers: Mutex<Option<Vec<Connection>>>,
    last_id: AtomicI64,
}

impl Store {
    pub fn open(directory: &Path) -> Result<Self> {
        let path = directory.join(Catalog::FILE_NAME);
        migrations::refuse_newer(&path)?;
        let directory_lock = File::options().append(true).create(true).open(directory.join("LOCK"))?;
        directory_lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(directory.to_owned()),
            TryLockError::Error(error) => error.into(),
        })?;
        let mut connection = Connection::open(&path)?;
        migrations::version(&connection)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY",
        )?;
        migrations::migrate(&mut connection)?;
        let last_id = connection.query_row("SELECT last FROM id_counter", [], |row| row.get(0))?;
        let store = Self {
            path,
            writer: Mutex::new(Some((connection, directory_lock))),
            idle_readers: Mutex::new(Some(Vec::new())),
            last_id: AtomicI64::new(last_id),
        };
        store.write(|_| Ok(()))?;
        Ok(store)
    }

    pub fn close(&self) {
        self.idle_readers.lock().take();
        self.writer.lock().take();
    }

    pub fn next_id(&self) -> i64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn connection(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        MutexGuard::try_map(self.writer.lock(), |writer| writer.as_mut().map(|(connection, _)| connection))
            .map_err(|_| Error::Closed)
    }

    /// Commits and syncs.
    pub fn seal(&self, sql: rusqlite::Transaction<'_>) -> Result<()> {
        let last_id = self.last_id.load(Ordering::Relaxed);
        sql.prepare_cached("UPDATE id_counter SET last = ?1 + ?2 WHERE last < ?1 + ?2 / 2")?
            .execute([last_id, RESERVED_IDS])?;
        sql.commit().map_err(|error| match Error::from(error) {
            // The log had no room for the commit's last frame, so it cannot be found whole.
            Error::DiskFull => Error::DiskFull,
            other => Error::Uncertain(other.to_string()),
        })
    }

    /// For a change that the copy in memory does not show.
    pub fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection()?;
        let sql = connection.transaction()?;
        let outcome = change(&sql)?;
        self.seal(sql).map(|()| outcome)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle_readers.lock().as_mut().ok_or(Error::Closed)?.pop();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = idle.map_or_else(|| Connection::open_with_flags(&self.path, flags), Ok)?;
        let outcome = query(&connection);
        if let Some(idle) = self.idle_readers.lock().as_mut().filter(|idle| idle.len() < MAX_IDLE_READERS) {
            idle.push(connection);
        }
        outcome
    }
}

pub(crate) fn execute(connection: &Connection, statement: &str, parameters: impl rusqlite::Params) -> Result<usize> {
    Ok(connection.prepare_cached(statement)?.execute(parameters)?)
}

pub(crate) fn rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(query)?.query_map(parameters, read)?.collect::<rusqlite::Result<_>>()?)
}

pub(crate) fn records<T: DeserializeOwned>(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<T>> {
    rows(connection, query, parameters, |row| row.get(0).map(|Json(record)| record))
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// Keeps the fields that most records leave empty out of their JSON.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

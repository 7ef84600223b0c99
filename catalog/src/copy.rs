//! A private copy of the catalog at one moment, for checks and backups. Taking it needs no lock, so a
//! server may be running.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rusqlite::{Connection, OpenFlags};

use crate::record::verified;
use crate::store::rows;
use crate::{Catalog, Error, FileContents, Result, StorageRecord, Transaction, migrations, storage, transaction};

const TABLE_NAME: &str = "' in table ' || (SELECT d.name || '.' || t.name FROM tables t
    JOIN databases d ON d.id = t.database_id WHERE t.id = table_id)";
const FILE_NAME: &str = "coalesce(path, 'the inline commit of version ' || files.version)";

pub struct CatalogCopy(Connection);

impl CatalogCopy {
    /// Writes the copy to `path`, in this build's format.
    pub fn take(directory: &Path, path: &Path) -> Result<Self> {
        let source = directory.join(Catalog::FILE_NAME);
        if !source.try_exists()? {
            return Err(io::Error::other(format!("it has no {}", Catalog::FILE_NAME)).into());
        }
        migrations::refuse_newer(&source)?;
        let source = Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let verdict: String = source.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
        if verdict != "ok" {
            return Err(Error::Damaged(verdict.replace('\n', " ")));
        }
        source.execute("VACUUM INTO ?", [path.to_string_lossy().into_owned()])?;
        let copy = Self::open(path)?;
        // They describe this machine's disk.
        copy.0.execute("DELETE FROM deliveries", [])?;
        Ok(copy)
    }

    /// Opens a copy that was taken earlier, and brings it to this build's format.
    pub fn open(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        migrations::migrate(&mut connection)?;
        Ok(Self(connection))
    }

    /// Says of each record that fails its checksum what it describes.
    pub fn damaged_records(&self) -> Result<Vec<String>> {
        let places = [
            ("files", "record", format!("{FILE_NAME} || {TABLE_NAME}")),
            (
                "files JOIN deletions ON id = file_id",
                "positions",
                format!("'rows deleted from ' || {FILE_NAME} || {TABLE_NAME}"),
            ),
            ("schemas", "record", format!("'definition ' || id || {TABLE_NAME}")),
            ("partitions", "record", format!("'partition ' || id || {TABLE_NAME}")),
            ("views", "record", "'view ' || name".to_owned()),
            ("transactions", "table_ids", "'transaction ' || id".to_owned()),
            ("transactions", "prepared", "'prepared transaction ' || id".to_owned()),
            ("jobs", "record", "'load ' || label".to_owned()),
            ("samples", "record", "'a bad row of job ' || job_id".to_owned()),
            ("exports", "record", "'export ' || id".to_owned()),
            ("resources", "record", "'resource ' || name".to_owned()),
            ("accounts", "principal", "'the name of an account'".to_owned()),
            ("accounts", "record", "'account ' || principal".to_owned()),
        ];
        let mut damaged = Vec::new();
        for (table, column, subject) in places {
            let query = format!("SELECT {column}, {subject} FROM {table} WHERE {column} IS NOT NULL");
            rows(&self.0, &query, [], |row| {
                if verified(row.get_ref(0)?).is_none() {
                    let subject = String::from_utf8_lossy(row.get_ref(1)?.as_bytes().unwrap_or_default());
                    damaged.push(format!("The catalog's record of {subject} fails its checksum"));
                }
                Ok(())
            })?;
        }
        Ok(damaged)
    }

    /// Every file on disk that a kept version, a dropped table or a prepared transaction holds.
    /// Those whose records are damaged are left out.
    pub fn files(&self) -> Result<Vec<Arc<FileContents>>> {
        storage::files(&self.0)
    }

    pub fn storage(&self) -> Result<StorageRecord> {
        storage::record(&self.0)
    }

    /// Makes it the catalog of other files than those of its original.
    pub fn set_storage(&self, storage: &StorageRecord) -> Result<()> {
        storage::set_record(&self.0, storage)
    }

    /// Files that only wait to be deleted.
    pub fn garbage(&self) -> Result<Vec<String>> {
        rows(&self.0, "SELECT path FROM garbage", [], |row| row.get(0))
    }

    pub fn unfinished_transactions(&self) -> Result<Vec<Transaction>> {
        transaction::unfinished(&self.0)
    }
}

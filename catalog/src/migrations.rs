//! The stored format. Its version is SQLite's `user_version`: the number of migrations applied.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::{Connection, OpenFlags};

use crate::record::{checksummed_bytes, checksummed_text};
use crate::{Error, Result};

/// A released migration is never edited. To change the format, append another.
const MIGRATIONS: &[&str] =
    &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql"), include_str!("migrations/3.sql")];

/// Looks at the file alone, and creates nothing beside it.
pub(crate) fn refuse_newer(path: &Path) -> Result<()> {
    let escaped = path.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let opened = Connection::open_with_flags(format!("file:{escaped}?immutable=1"), flags);
    match opened.map_err(Error::from).and_then(|connection| version(&connection)) {
        Err(newer @ Error::NewerFormat { .. }) => Err(newer),
        // Without its log, a sound file may be unreadable.
        _ => Ok(()),
    }
}

/// Fails if it is newer than this build, and the connection then closes without a write.
pub(crate) fn version(connection: &Connection) -> Result<u32> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let supported = MIGRATIONS.len() as u32;
    if found > supported {
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        return Err(Error::NewerFormat { found, supported });
    }
    Ok(found)
}

/// A crash leaves the format of some migration, whole.
pub(crate) fn migrate(connection: &mut Connection) -> Result<()> {
    let (found, flags) = (version(connection)? as usize, FunctionFlags::SQLITE_UTF8);
    if found == MIGRATIONS.len() {
        return Ok(());
    }
    connection.create_scalar_function("checksummed_text", 1, flags, |call| {
        Ok(call.get::<Option<String>>(0)?.map(|text| checksummed_text(&text)))
    })?;
    connection.create_scalar_function("checksummed_bytes", 1, flags, |call| Ok(checksummed_bytes(call.get(0)?)))?;
    for (version, migration) in (1u32..).zip(MIGRATIONS).skip(found) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    // So that an older build finds the new version in the file itself.
    Ok(connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?)
}

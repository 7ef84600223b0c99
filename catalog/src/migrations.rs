//! The stored format. Its version is SQLite's `user_version`: the number of migrations applied.

use rusqlite::Connection;

use crate::{Error, Result};

/// A released migration is never edited. To change the format, append another.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

pub(crate) fn migrate(connection: &mut Connection) -> Result<()> {
    let found: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let supported = MIGRATIONS.len() as u32;
    if found > supported {
        return Err(Error::NewerFormat { found, supported });
    }
    for (version, migration) in (1u32..).zip(MIGRATIONS).skip(found as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", version)?;
        transaction.commit()?;
    }
    Ok(())
}

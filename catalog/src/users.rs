//! Users and what proves their passwords.

use rusqlite::{OptionalExtension, params};

use crate::{Catalog, Result};

/// A password hashed twice with each digest that MySQL clients use. Guard them like the password.
#[derive(Clone, PartialEq, Eq)]
pub struct PasswordHashes {
    pub sha1_twice: Vec<u8>,
    pub sha256_twice: Vec<u8>,
}

impl Catalog {
    /// None if the user has never had a password.
    pub fn password(&self, user: &str) -> Result<Option<PasswordHashes>> {
        let query = "SELECT sha1_twice, sha256_twice FROM users WHERE name = ?";
        let read = |row: &rusqlite::Row<'_>| Ok(PasswordHashes { sha1_twice: row.get(0)?, sha256_twice: row.get(1)? });
        Ok(self.store.connection()?.query_row(query, [user], read).optional()?)
    }

    pub fn set_password(&self, user: &str, hashes: &PasswordHashes) -> Result<()> {
        let record = params![user, hashes.sha1_twice, hashes.sha256_twice];
        self.store.connection()?.execute("INSERT OR REPLACE INTO users VALUES (?, ?, ?)", record)?;
        Ok(())
    }
}

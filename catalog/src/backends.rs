//! The addresses of workers, and the ids that they go by.

use rusqlite::params;

use crate::store::{execute, rows};
use crate::{BackendId, Catalog, Result};

impl Catalog {
    /// The same at every call. With `adds`, the address is among the [added ones](Self::added_backends) from now on.
    pub fn backend_id(&self, address: &str, adds: bool) -> Result<BackendId> {
        // As in the originals, ids begin at 10001.
        let upsert = "INSERT INTO backends VALUES ((SELECT coalesce(max(id), 10000) + 1 FROM backends), ?, ?)
            ON CONFLICT (address) DO UPDATE SET is_added = max(is_added, excluded.is_added) RETURNING id";
        self.store.write(|sql| Ok(sql.query_row(upsert, params![address, adds], |row| row.get(0))?))
    }

    pub fn added_backends(&self) -> Result<Vec<String>> {
        self.store
            .read(|sql| rows(sql, "SELECT address FROM backends WHERE is_added ORDER BY id", [], |row| row.get(0)))
    }

    pub fn drop_backend(&self, id: BackendId) -> Result<()> {
        self.store.write(|sql| execute(sql, "UPDATE backends SET is_added = FALSE WHERE id = ?", [id]).map(drop))
    }
}

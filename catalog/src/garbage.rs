//! Files that no table holds any longer. Each is listed until it has been deleted, so a crash leaks none.

use rusqlite::Connection;

use crate::store::execute;
use crate::{Catalog, Result};

impl Catalog {
    /// The paths that no running query reads, and no later one can.
    pub fn unpinned_garbage(&self) -> Vec<String> {
        let mut state = self.state.write();
        state.pins.tidy();
        state.garbage.iter().filter(|path| !state.pins.is_pinned(path)).cloned().collect()
    }

    /// Call it only after the files are gone.
    pub fn forget_garbage(&self, paths: &[String]) -> Result<()> {
        let forget = "DELETE FROM garbage WHERE path = ?";
        self.store.write(|sql| paths.iter().try_for_each(|path| execute(sql, forget, [path]).map(drop)))?;
        let mut state = self.state.write();
        for path in paths {
            state.garbage.remove(path);
        }
        Ok(())
    }
}

pub(crate) fn add(sql: &Connection, path: &str) -> Result<()> {
    execute(sql, "INSERT INTO garbage VALUES (?)", [path]).map(drop)
}

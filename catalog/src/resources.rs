//! What CREATE EXTERNAL RESOURCE has named.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::record::Json;
use crate::store::{execute, rows};
use crate::{Catalog, Result};

/// A resource's properties. One that may be a secret has no value here.
pub type Resource = BTreeMap<String, Option<String>>;

impl Catalog {
    pub fn resources(&self) -> Result<BTreeMap<String, Resource>> {
        let read = |row: &rusqlite::Row<'_>| row.try_into().map(|(name, Json(resource))| (name, resource));
        Ok(self.store.read(|sql| rows(sql, "SELECT name, record FROM resources", [], read))?.into_iter().collect())
    }

    /// None drops it.
    pub fn set_resource(&self, name: &str, resource: Option<&Resource>) -> Result<()> {
        self.store.write(|sql| match resource {
            Some(resource) => {
                execute(sql, "INSERT OR REPLACE INTO resources VALUES (?, ?)", params![name, Json(resource)])
            }
            None => execute(sql, "DELETE FROM resources WHERE name = ?", [name]),
        })?;
        Ok(())
    }
}

//! The values that SET GLOBAL has given to variables.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::params;

use crate::store::execute;
use crate::{Catalog, Result};

pub type Globals = BTreeMap<String, String>;

impl Catalog {
    pub fn globals(&self) -> Arc<Globals> {
        self.state.read().globals.clone()
    }

    /// None takes a variable back to its default.
    pub fn set_globals(&self, changes: Vec<(String, Option<String>)>) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (sql, mut globals) = (connection.transaction()?, Globals::clone(&self.globals()));
        for (name, value) in changes {
            execute(&sql, "DELETE FROM globals WHERE name = ?", [&name])?;
            globals.remove(&name);
            if let Some(value) = value {
                execute(&sql, "INSERT INTO globals VALUES (?, ?)", params![name, value])?;
                globals.insert(name, value);
            }
        }
        self.store.seal(sql)?;
        self.state.write().globals = Arc::new(globals);
        Ok(())
    }
}

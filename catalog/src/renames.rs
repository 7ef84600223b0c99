//! Renaming tables and views. A table keeps its id, and so its history and the loads that are running.

use std::sync::Arc;

use rusqlite::params;

use crate::record::Json;
use crate::store::execute;
use crate::{Catalog, Error, Result, Table};

impl Catalog {
    /// Takes each step in turn, from an old name to a new one. Readers see all of them or none.
    pub fn rename(&self, database: &str, steps: &[(String, String)]) -> Result<()> {
        let mut connection = self.store.connection()?;
        let mut names = self.state.read().database(database)?.clone();
        let sql = connection.transaction()?;
        for (old, new) in steps {
            if names.holds(new) {
                return Err(Error::TableExists(new.clone()));
            }
            if let Some(view) = names.views.remove(old) {
                execute(&sql, "DELETE FROM views WHERE database_id = ? AND name = ?", params![names.id, old])?;
                execute(&sql, "INSERT INTO views VALUES (?, ?, ?)", params![names.id, new, Json(&view)])?;
                names.views.insert(new.clone(), view);
            } else {
                let id = names.tables.remove(old).ok_or_else(|| Error::UnknownTable(format!("{database}.{old}")))?;
                execute(&sql, "UPDATE tables SET name = ? WHERE id = ?", params![new, id])?;
                names.tables.insert(new.clone(), id);
            }
        }
        self.store.seal(sql)?;
        let mut state = self.state.write();
        for (name, id) in &names.tables {
            if let Some(table) = state.tables.get_mut(id).filter(|table| table.name != *name) {
                *table = Arc::new(Table { name: name.clone(), ..Table::clone(table) });
            }
        }
        *state.database_mut(database)? = names;
        Ok(())
    }
}

//! Views. They share the names of a database with its tables.

use std::sync::Arc;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::record::Json;
use crate::store::execute;
use crate::{Catalog, ColumnType, Error, Principal, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredView {
    pub query: String,
    /// Where the query's unqualified tables are.
    pub default_database: Option<String>,
    pub columns: Vec<ViewColumn>,
    pub definer: Principal,
    /// Whether its tables are read with the rights of whoever queries it, and not the definer's.
    pub runs_as_invoker: bool,
    pub comment: Option<String>,
    pub created_at_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ViewColumn {
    pub name: String,
    /// Its label in the query, which keeps a `*` from growing with its table.
    pub source: String,
    /// As it was when the view was defined.
    pub column_type: ColumnType,
    pub comment: Option<String>,
}

impl Catalog {
    pub fn view(&self, database: &str, name: &str) -> Option<Arc<StoredView>> {
        self.state.read().database(database).ok()?.views.get(name).cloned()
    }

    /// In the order of their names.
    pub fn views(&self, database: &str) -> Result<Vec<(String, Arc<StoredView>)>> {
        Ok(self.state.read().database(database)?.views.clone().into_iter().collect())
    }

    pub fn put_view(&self, database: &str, name: &str, view: StoredView, may_replace: bool) -> Result<()> {
        let mut connection = self.store.connection()?;
        let id = self.database_id(database)?;
        if !(may_replace && self.view(database, name).is_some()) {
            self.check_name_is_free(database, name)?;
        }
        let sql = connection.transaction()?;
        execute(&sql, "INSERT OR REPLACE INTO views VALUES (?, ?, ?)", params![id, name, Json(&view)])?;
        self.store.seal(sql)?;
        self.state.write().database_mut(database)?.views.insert(name.to_owned(), Arc::new(view));
        Ok(())
    }

    pub fn drop_view(&self, database: &str, name: &str) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (id, sql) = (self.database_id(database)?, connection.transaction()?);
        if execute(&sql, "DELETE FROM views WHERE database_id = ? AND name = ?", params![id, name])? == 0 {
            return Err(Error::UnknownTable(format!("{database}.{name}")));
        }
        self.store.seal(sql)?;
        self.state.write().database_mut(database)?.views.remove(name);
        Ok(())
    }
}

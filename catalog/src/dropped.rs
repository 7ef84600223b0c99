//! Dropping databases and tables. A dropped table keeps everything but its name, until it is purged.

use std::sync::Arc;

use rusqlite::params;

use crate::catalog::read_tables;
use crate::record::Json;
use crate::store::{execute, now_ms, rows};
use crate::{Catalog, Error, Result, Schema, Table, TableId, files, prepared};

impl Catalog {
    /// Its tables, labels and jobs go with it, for good.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (id, tables) = (self.database_id(name)?, self.tables(name)?);
        let sql = connection.transaction()?;
        tables.iter().try_for_each(|table| prepared::refuse_conflict(&sql, table.id, |_| true))?;
        let paths = files::discard(&sql, "table_id IN (SELECT id FROM tables WHERE database_id = ?)", [id])?;
        execute(&sql, "DELETE FROM databases WHERE id = ?", [id])?;
        self.store.seal(sql)?;
        let mut state = self.state.write();
        tables.iter().for_each(|table| state.remove(table));
        state.remove_database(name);
        state.garbage.extend(paths.into_iter().flatten());
        Ok(())
    }

    pub fn drop_table(&self, table: &Table, for_good: bool) -> Result<()> {
        let mut connection = self.store.connection()?;
        let table = self.current(table)?;
        let sql = connection.transaction()?;
        prepared::refuse_conflict(&sql, table.id, |_| true)?;
        execute(&sql, "UPDATE tables SET dropped_at_ms = ? WHERE id = ?", params![now_ms(), table.id])?;
        let paths = if for_good { purge(&sql, table.id)? } else { Vec::new() };
        self.store.seal(sql)?;
        let mut state = self.state.write();
        state.remove(&table);
        state.garbage.extend(paths);
        Ok(())
    }

    /// Removes for good each table that was dropped longer ago than `keep_ms` gives for it.
    pub fn purge_dropped_tables(&self, keep_ms: impl Fn(&Schema) -> i64) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (sql, mut paths) = (connection.transaction()?, Vec::new());
        let query = "SELECT t.id, t.dropped_at_ms, s.record FROM tables t
            JOIN schemas s ON s.table_id = t.id AND s.id = t.schema_id WHERE t.dropped_at_ms IS NOT NULL";
        for (id, dropped_at_ms, Json(schema)) in rows::<(_, i64, _)>(&sql, query, [], |row| row.try_into())? {
            if dropped_at_ms + keep_ms(&schema) <= now_ms() {
                paths.extend(purge(&sql, id)?);
            }
        }
        self.store.seal(sql)?;
        self.state.write().garbage.extend(paths);
        Ok(())
    }

    /// Brings back the table that was last dropped under a name.
    pub fn recover_table(&self, database: &str, name: &str, new_name: &str) -> Result<()> {
        let mut connection = self.store.connection()?;
        self.check_name_is_free(database, new_name)?;
        let sql = connection.transaction()?;
        let recover = "UPDATE tables SET name = ?3, dropped_at_ms = NULL WHERE id = (SELECT id FROM tables
            WHERE database_id = ?1 AND name = ?2 AND dropped_at_ms IS NOT NULL ORDER BY dropped_at_ms DESC, id DESC) RETURNING id";
        let id: Option<TableId> =
            rows(&sql, recover, params![self.database_id(database)?, name, new_name], |row| row.get(0))?.pop();
        let mut table = read_tables(&sql, "t.id = ?", [id])?
            .pop()
            .ok_or_else(|| Error::NotDropped(format!("{database}.{name}")))?;
        self.store.seal(sql)?;
        let mut state = self.state.write();
        table.files.iter_mut().for_each(|file| state.pins.share(file));
        state.put(Arc::new(table));
        Ok(())
    }
}

fn purge(sql: &rusqlite::Connection, table: TableId) -> Result<Vec<String>> {
    let paths = files::discard(sql, "table_id = ?", [table])?;
    execute(sql, "DELETE FROM tables WHERE id = ?", [table])?;
    Ok(paths.into_iter().flatten().collect())
}

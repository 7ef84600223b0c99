//! Which versions are kept, by age or by a tag, and forgetting what only the others needed.

use std::sync::Arc;

use rusqlite::params;

use crate::snapshots::kept;
use crate::store::{execute, now_ms, records, rows};
use crate::{Catalog, Error, FileContents, Result, Schema, Table, TableId, Version, files};

const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Debug)]
pub struct Tag {
    pub name: String,
    pub version: Version,
    pub created_at_ms: i64,
}

/// For rows of the table `?1` that were there from a version until their `removed_version`, with `?2` the oldest kept.
fn is_unneeded(first_version: &str) -> String {
    format!(
        "table_id = ?1 AND removed_version <= ?2 AND NOT EXISTS
        (SELECT 1 FROM tags WHERE tags.table_id = ?1 AND tags.version >= {first_version} AND tags.version < removed_version)"
    )
}

impl Catalog {
    /// In the order of their versions.
    pub fn tags(&self, table: TableId) -> Result<Vec<Tag>> {
        let query = "SELECT name, version, created_at_ms FROM tags WHERE table_id = ? ORDER BY version, name";
        let read = |row: &rusqlite::Row<'_>| {
            row.try_into().map(|(name, version, created_at_ms)| Tag { name, version, created_at_ms })
        };
        self.store.read(|sql| rows(sql, query, [table], read))
    }

    /// False if the name is taken.
    pub fn create_tag(&self, table: &Table, name: &str, version: Version) -> Result<bool> {
        self.store.write(|sql| {
            kept(sql, &*self.current(table)?, version)?;
            Ok(execute(
                sql,
                "INSERT OR IGNORE INTO tags VALUES (?, ?, ?, ?)",
                params![table.id, name, version, now_ms()],
            )? > 0)
        })
    }

    /// False if there is no such tag.
    pub fn drop_tag(&self, table: TableId, name: &str) -> Result<bool> {
        self.store.write(|sql| {
            Ok(execute(sql, "DELETE FROM tags WHERE table_id = ? AND name = ?", params![table, name])? > 0)
        })
    }

    /// The oldest version that is kept for any reason, and every definition that the table has had since, from the latest.
    pub fn kept_since(&self, table: &Table) -> Result<(Version, Vec<Schema>)> {
        let oldest =
            "SELECT min(oldest_version, coalesce((SELECT min(version) FROM tags WHERE table_id = id), oldest_version))
            FROM tables WHERE id = ?";
        let schemas = "SELECT record FROM schemas WHERE table_id = ?1 AND id <= ?3
            AND id >= (SELECT schema_id FROM snapshots WHERE table_id = ?1 AND version <= ?2 ORDER BY version DESC LIMIT 1) ORDER BY id DESC";
        self.store.read(|sql| {
            let version = rows(sql, oldest, [table.id], |row| row.get(0))?.pop();
            let version = version.ok_or_else(|| Error::UnknownTable(table.name.clone()))?;
            Ok((version, records(sql, schemas, params![table.id, version, table.schema_id])?))
        })
    }

    /// The files that would go if versions before `oldest` were no longer kept for their age.
    pub fn expirable_files(&self, table: &Table, oldest: Version) -> Result<Vec<FileContents>> {
        let chosen = params![table.id, oldest.max(table.oldest_version)];
        let mut files = self.store.read(|sql| files::read(sql, &is_unneeded("first_version"), chosen))?;
        files.sort_by_key(|(file, _)| file.id);
        Ok(files.into_iter().map(|(file, _)| FileContents::clone(&file.contents)).collect())
    }

    /// Stops keeping the versions before `oldest` for their age.
    pub fn expire_versions(&self, table: &Table, oldest: Version) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (table, sql) = (self.current(table)?, connection.transaction()?);
        let oldest = oldest.max(table.oldest_version);
        let chosen = params![table.id, oldest];
        execute(&sql, "UPDATE tables SET oldest_version = ?2 WHERE id = ?1 AND oldest_version < ?2", chosen)?;
        let paths = files::discard(&sql, &is_unneeded("first_version"), chosen)?;
        execute(&sql, &format!("DELETE FROM partitions WHERE {}", is_unneeded("created_version")), chosen)?;
        execute(&sql, &format!("DELETE FROM loaded_files WHERE {}", is_unneeded("loaded_files.version")), chosen)?;
        // The last of each day stays, so that the age of an old tombstone can still be told.
        let forget = format!(
            "DELETE FROM snapshots WHERE table_id = ?1 AND version < ?2 AND version NOT IN (
                SELECT version FROM tags WHERE table_id = ?1 UNION ALL
                SELECT max(version) FROM snapshots WHERE table_id = ?1 AND version < ?2 GROUP BY committed_at_ms / {DAY_MS})"
        );
        execute(&sql, &forget, chosen)?;
        self.store.seal(sql)?;
        let mut state = self.state.write();
        state.garbage.extend(paths.into_iter().flatten());
        state.put(Arc::new(Table { oldest_version: oldest, ..Table::clone(&table) }));
        Ok(())
    }
}

//! Making a table's next version. Each step changes an open SQLite transaction and a private copy
//! of the table alike, and the copy is published once that transaction has committed.

use std::collections::HashSet;
use std::sync::Arc;

use roaring::RoaringBitmap;
use rusqlite::{Connection, params};

use crate::catalog::State;
use crate::record::Json;
use crate::store::{Store, execute, now_ms};
use crate::{
    DataFile, Error, FileId, NewFile, Partition, PartitionId, PartitionSpec, Result, Schema, SchemaId, Table,
    TransactionId, Version, files, prepared, sources,
};

pub struct TableEdit<'a> {
    sql: &'a Connection,
    store: &'a Store,
    table: Table,
    /// The partitions whose records must be stored again.
    touched: HashSet<PartitionId>,
    removed_files: Vec<Arc<DataFile>>,
    rows_added: u64,
    rows_removed: u64,
    changes_before: u64,
}

/// What made a version.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin<'a> {
    pub operation: &'a str,
    /// None for the server's own upkeep.
    pub user: Option<&'a str>,
    pub transaction: Option<TransactionId>,
    pub label: Option<&'a str>,
    pub undoes: Option<Version>,
    pub restores: Option<Version>,
}

impl<'a> Origin<'a> {
    pub fn statement(operation: &'a str, user: &'a str) -> Self {
        Self { operation, user: Some(user), ..Self::default() }
    }
}

#[must_use]
pub(crate) struct Edited {
    pub table: Arc<Table>,
    removed_files: Vec<Arc<DataFile>>,
}

impl<'a> TableEdit<'a> {
    pub(crate) fn new(sql: &'a Connection, store: &'a Store, table: &Table) -> Self {
        let mut table = table.clone();
        table.version.0 += 1;
        let (touched, removed_files, changes_before) = (HashSet::new(), Vec::new(), sql.total_changes());
        Self { sql, store, table, touched, removed_files, rows_added: 0, rows_removed: 0, changes_before }
    }

    /// The table with the steps so far applied.
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn set_schema(&mut self, schema: Schema) -> Result<()> {
        if schema.columns != self.table.schema.columns {
            prepared::refuse_conflict(self.sql, self.table.id, |change| !change.suits(&self.table.schema, &schema))?;
        }
        self.table.schema_id.0 += 1;
        let record = params![self.table.id, self.table.schema_id, self.store.next_id(), now_ms(), Json(&schema)];
        execute(self.sql, "INSERT INTO schemas VALUES (?, ?, ?, ?, ?)", record)?;
        self.table.schema = Arc::new(schema);
        Ok(())
    }

    pub fn add_partition(&mut self, spec: PartitionSpec) -> Result<PartitionId> {
        if self.table.partition(&spec.name).is_some() {
            return Err(Error::Conflict(format!("Duplicate partition name {}", spec.name)));
        }
        if let Some(other) = self.table.partitions.iter().find(|other| other.spec.bounds.overlaps(&spec.bounds)) {
            return Err(Error::Conflict(format!("Partition {} overlaps partition {}", spec.name, other.spec.name)));
        }
        if self.table.schema.partitioning.is_automatic() {
            let splits = |file: &NewFile| {
                spec.bounds.overlaps(&file.partition.bounds) && !spec.bounds.covers(&file.partition.bounds)
            };
            prepared::refuse_conflict(self.sql, self.table.id, |change| change.files.iter().any(splits))?;
        }
        let id = PartitionId(self.store.next_id());
        let partition = Partition { id, spec, version: self.table.version, changed_at_ms: now_ms() };
        let record = params![id, self.table.id, self.table.version, Json(&partition)];
        execute(self.sql, "INSERT INTO partitions VALUES (?, ?, ?, NULL, ?)", record)?;
        let position = self.table.partitions.partition_point(|other| other.spec.bounds < partition.spec.bounds);
        self.table.partitions.insert(position, Arc::new(partition));
        Ok(id)
    }

    pub fn drop_partition(&mut self, id: PartitionId) -> Result<()> {
        let is_in_it =
            |file: &NewFile| self.table.partition_covering(&file.partition.bounds).is_some_and(|it| it.id == id);
        prepared::refuse_conflict(self.sql, self.table.id, |change| change.files.iter().any(is_in_it))?;
        self.truncate_partition(id)?;
        execute(self.sql, "UPDATE partitions SET removed_version = ? WHERE id = ?", params![self.table.version, id])?;
        self.table.partitions.retain(|partition| partition.id != id);
        Ok(())
    }

    pub fn truncate_partition(&mut self, id: PartitionId) -> Result<()> {
        self.remove_files(|file| file.partition == id)
    }

    /// Removes every row, and the record of which source files the table has had.
    pub fn truncate(&mut self) -> Result<()> {
        sources::forget_all(self.sql, &self.table)?;
        self.remove_files(|_| true)
    }

    fn remove_files(&mut self, doomed: impl Fn(&DataFile) -> bool) -> Result<()> {
        for file in self.table.files.extract_if(.., |file| doomed(file)) {
            files::retire(self.sql, file.id, self.table.version)?;
            self.touched.insert(file.partition);
            self.rows_removed += file.live_rows();
            self.removed_files.push(file);
        }
        Ok(())
    }

    /// Files must be added in the order of their ranks.
    pub(crate) fn add_file(&mut self, file: NewFile, schema_id: SchemaId, transaction: TransactionId) -> Result<()> {
        let (id, partition, version) =
            (FileId(self.store.next_id()), self.partition_for(file.partition)?, self.table.version);
        let file =
            DataFile { id, partition, schema_id, transaction, version, contents: file.contents, dead: Arc::default() };
        files::insert(self.sql, self.table.id, &file)?;
        self.touched.insert(partition);
        self.rows_added += file.live_rows();
        self.table.files.push(Arc::new(file));
        Ok(())
    }

    /// At most once for each file, which may be one that this edit added.
    pub(crate) fn delete_rows(&mut self, path: &str, mut positions: RoaringBitmap) -> Result<()> {
        let found = self.table.files.iter_mut().rfind(|file| file.contents.path == path);
        let file =
            found.ok_or_else(|| Error::Conflict(format!("table {} changed during the load", self.table.name)))?;
        positions -= &*file.dead;
        if positions.is_empty() {
            return Ok(());
        }
        positions.optimize();
        files::insert_deletion(self.sql, file.id, self.table.version, &positions)?;
        let rows = positions.difference_len(&file.contents.tombstones);
        if file.version == self.table.version {
            self.rows_added -= rows;
        } else {
            self.rows_removed += rows;
        }
        self.touched.insert(file.partition);
        *Arc::make_mut(&mut Arc::make_mut(file).dead) |= positions;
        Ok(())
    }

    /// Writers name partitions by their bounds, so that automatic ones appear only with their rows.
    fn partition_for(&mut self, wanted: PartitionSpec) -> Result<PartitionId> {
        if let Some(found) = self.table.place_for(&wanted)? {
            return Ok(found);
        }
        let mut name = wanted.name.clone();
        let mut attempt = 1;
        while self.table.partition(&name).is_some() {
            attempt += 1;
            name = format!("{}_{attempt}", wanted.name);
        }
        self.add_partition(PartitionSpec { name, bounds: wanted.bounds })
    }

    pub(crate) fn changed(&self) -> bool {
        self.sql.total_changes() != self.changes_before
    }

    pub(crate) fn finish(mut self, origin: &Origin<'_>) -> Result<Edited> {
        let (now, version) = (now_ms(), self.table.version);
        for partition in self.table.partitions.iter_mut().filter(|partition| self.touched.contains(&partition.id)) {
            let partition = Arc::make_mut(partition);
            (partition.version, partition.changed_at_ms) = (version, now);
            execute(
                self.sql,
                "UPDATE partitions SET record = ? WHERE id = ?",
                params![Json(&*partition), partition.id],
            )?;
        }
        let (id, schema_id, Origin { operation, user, transaction, label, undoes, restores }) =
            (self.table.id, self.table.schema_id, origin);
        execute(
            self.sql,
            "UPDATE tables SET version = ?, schema_id = ? WHERE id = ?",
            params![version, schema_id, id],
        )?;
        let (added, removed) = (self.rows_added as i64, self.rows_removed as i64);
        let snapshot =
            params![id, version, operation, schema_id, now, user, transaction, label, added, removed, undoes, restores];
        execute(self.sql, "INSERT INTO snapshots VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", snapshot)?;
        Ok(Edited { table: Arc::new(self.table), removed_files: self.removed_files })
    }
}

impl Edited {
    pub fn publish(self, state: &mut State) -> Arc<Table> {
        state.pins.remember(&self.removed_files);
        state.put(self.table)
    }
}

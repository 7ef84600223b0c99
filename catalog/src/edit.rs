//! Making a table's next version. Each step changes an open SQLite transaction and a private copy
//! of the table alike, and the copy is published once that transaction has committed.

use std::collections::HashSet;
use std::sync::Arc;

use rusqlite::{Connection, params};

use crate::catalog::{Json, State, next_id, now_ms};
use crate::{
    DataFile, Error, JobId, NewFile, Partition, PartitionId, PartitionSpec, Result, Schema, SchemaId, Table,
    TransactionId,
};

pub struct TableEdit<'a> {
    sql: &'a Connection,
    table: Table,
    /// The partitions whose records must be stored again.
    touched: HashSet<PartitionId>,
    removed_files: Vec<Arc<DataFile>>,
    changes_before: u64,
}

#[must_use]
pub(crate) struct Edited {
    table: Table,
    removed_files: Vec<Arc<DataFile>>,
}

impl<'a> TableEdit<'a> {
    pub(crate) fn new(sql: &'a Connection, table: &Table) -> Self {
        let mut table = table.clone();
        table.version.0 += 1;
        Self { sql, table, touched: HashSet::new(), removed_files: Vec::new(), changes_before: sql.total_changes() }
    }

    /// The table with the steps so far applied.
    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn set_schema(&mut self, schema: Schema) -> Result<()> {
        self.table.schema_id.0 += 1;
        let record = params![self.table.id, self.table.schema_id, Json(&schema)];
        self.sql.execute("INSERT INTO schemas VALUES (?, ?, ?)", record)?;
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
        let id = PartitionId(next_id(self.sql)?);
        let partition = Partition { id, spec, version: self.table.version, changed_at_ms: now_ms() };
        let record = params![id, self.table.id, self.table.version, Json(&partition)];
        self.sql.prepare_cached("INSERT INTO partitions VALUES (?, ?, ?, ?)")?.execute(record)?;
        let position = self.table.partitions.partition_point(|other| other.spec.bounds < partition.spec.bounds);
        self.table.partitions.insert(position, Arc::new(partition));
        Ok(id)
    }

    pub fn drop_partition(&mut self, id: PartitionId) -> Result<()> {
        self.truncate_partition(id)?;
        self.sql.execute("DELETE FROM partitions WHERE id = ?", [id])?;
        self.table.partitions.retain(|partition| partition.id != id);
        Ok(())
    }

    pub fn truncate_partition(&mut self, id: PartitionId) -> Result<()> {
        self.remove_files(|file| file.partition == id)
    }

    /// Removes every row, and the record of which source files the table has had.
    pub fn truncate(&mut self) -> Result<()> {
        self.sql.execute("DELETE FROM loaded_files WHERE table_id = ?", [self.table.id])?;
        self.remove_files(|_| true)
    }

    fn remove_files(&mut self, doomed: impl Fn(&DataFile) -> bool) -> Result<()> {
        for file in self.table.files.extract_if(.., |file| doomed(file)) {
            self.sql.prepare_cached("DELETE FROM files WHERE path = ?")?.execute([&file.contents.path])?;
            self.sql.prepare_cached("INSERT INTO garbage VALUES (?)")?.execute([&file.contents.path])?;
            self.touched.insert(file.partition);
            self.removed_files.push(file);
        }
        Ok(())
    }

    /// Files must be added in the order of their ranks.
    pub(crate) fn add_file(&mut self, file: NewFile, schema_id: SchemaId, transaction: TransactionId) -> Result<()> {
        let partition = self.partition_for(file.partition)?;
        let (version, contents) = (self.table.version, file.contents);
        let record = params![contents.path, self.table.id, partition, schema_id, transaction, version, Json(&contents)];
        self.sql.prepare_cached("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)")?.execute(record)?;
        self.touched.insert(partition);
        self.table.files.push(Arc::new(DataFile { partition, schema_id, transaction, version, contents }));
        Ok(())
    }

    /// Writers name partitions by their bounds, so that automatic ones appear only with their rows.
    fn partition_for(&mut self, wanted: PartitionSpec) -> Result<PartitionId> {
        if let Some(found) = self.table.partitions.iter().find(|known| known.spec.bounds.covers(&wanted.bounds)) {
            return Ok(found.id);
        }
        if !self.table.schema.partitioning.is_automatic() {
            return Err(Error::Conflict(format!(
                "partition {} of table {} was dropped during the load",
                wanted.name, self.table.name
            )));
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

    pub(crate) fn finish(mut self, operation: &str, load: Option<(TransactionId, JobId)>) -> Result<Edited> {
        let (now, version) = (now_ms(), self.table.version);
        for partition in self.table.partitions.iter_mut().filter(|partition| self.touched.contains(&partition.id)) {
            let partition = Arc::make_mut(partition);
            (partition.version, partition.changed_at_ms) = (version, now);
            let record = params![Json(&*partition), partition.id];
            self.sql.prepare_cached("UPDATE partitions SET record = ? WHERE id = ?")?.execute(record)?;
        }
        let (id, schema_id, (transaction, job)) = (self.table.id, self.table.schema_id, load.unzip());
        self.sql
            .execute("UPDATE tables SET version = ?, schema_id = ? WHERE id = ?", params![version, schema_id, id])?;
        let snapshot = params![id, version, operation, schema_id, transaction, job, now];
        self.sql.execute("INSERT INTO snapshots VALUES (?, ?, ?, ?, ?, ?, ?)", snapshot)?;
        Ok(Edited { table: self.table, removed_files: self.removed_files })
    }
}

impl Edited {
    pub fn publish(self, state: &mut State) -> Arc<Table> {
        state.discard(&self.removed_files);
        state.put(self.table)
    }
}

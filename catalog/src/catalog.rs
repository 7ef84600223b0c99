//! Opening the catalog, its copy in memory, and databases and tables coming and going.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard, RwLock};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{DataFile, DatabaseId, Error, Partition, PartitionSpec, Result, Schema, Table, TableEdit, TableId};

pub struct Catalog {
    /// Held for the whole of a change, until `state` shows it. So a writer sees the true state.
    store: Mutex<Option<Store>>,
    pub(crate) state: RwLock<State>,
}

struct Store {
    connection: Connection,
    _directory_lock: File,
}

#[derive(Default)]
pub(crate) struct State {
    databases: BTreeMap<String, Database>,
    pub tables: HashMap<TableId, Arc<Table>>,
    /// Each path, with the record through which running queries pin it.
    pub garbage: BTreeMap<String, Weak<DataFile>>,
}

struct Database {
    id: DatabaseId,
    tables: BTreeMap<String, TableId>,
}

impl Catalog {
    /// Opens or creates the catalog in a directory that exists, and locks the directory.
    pub fn open(directory: &Path) -> Result<Self> {
        let directory_lock = File::create(directory.join("LOCK"))?;
        directory_lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(directory.to_owned()),
            TryLockError::Error(error) => error.into(),
        })?;
        let mut connection = Connection::open(directory.join("catalog.db"))?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
        crate::migrations::migrate(&mut connection)?;
        connection.execute("DELETE FROM tables WHERE is_provisional", [])?;
        let state = State::read(&connection)?;
        Ok(Self {
            store: Mutex::new(Some(Store { connection, _directory_lock: directory_lock })),
            state: RwLock::new(state),
        })
    }

    /// Releases the directory. Every later change fails.
    pub fn close(&self) {
        self.store.lock().take();
    }

    pub fn databases(&self) -> Vec<String> {
        self.state.read().databases.keys().cloned().collect()
    }

    pub fn database_id(&self, name: &str) -> Result<DatabaseId> {
        Ok(self.state.read().database(name)?.id)
    }

    /// In the order of their names.
    pub fn tables(&self, database: &str) -> Result<Vec<Arc<Table>>> {
        let state = self.state.read();
        Ok(state.database(database)?.tables.values().map(|id| state.tables[id].clone()).collect())
    }

    pub fn table(&self, database: &str, name: &str) -> Result<Arc<Table>> {
        let state = self.state.read();
        let id = state.database(database)?.tables.get(name);
        id.map(|id| state.tables[id].clone()).ok_or_else(|| Error::UnknownTable(format!("{database}.{name}")))
    }

    pub fn table_by_id(&self, id: TableId) -> Option<Arc<Table>> {
        self.state.read().tables.get(&id).cloned()
    }

    /// Every table at one moment, so that a query sees all of a commit or none of it.
    pub fn snapshot(&self) -> Vec<Arc<Table>> {
        self.state.read().tables.values().cloned().collect()
    }

    pub fn create_database(&self, name: &str) -> Result<()> {
        let mut connection = self.connection()?;
        if self.database_id(name).is_ok() {
            return Err(Error::DatabaseExists(name.to_owned()));
        }
        let sql = connection.transaction()?;
        let id = DatabaseId(next_id(&sql)?);
        sql.execute("INSERT INTO databases VALUES (?, ?)", params![id, name])?;
        sql.commit()?;
        self.state.write().databases.insert(name.to_owned(), Database { id, tables: BTreeMap::new() });
        Ok(())
    }

    /// Its tables, labels and jobs go with it.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        let mut connection = self.connection()?;
        let (id, tables) = (self.database_id(name)?, self.tables(name)?);
        let sql = connection.transaction()?;
        for table in &tables {
            sql.execute("INSERT INTO garbage SELECT path FROM files WHERE table_id = ?", [table.id])?;
        }
        sql.execute("DELETE FROM databases WHERE id = ?", [id])?;
        sql.commit()?;
        let mut state = self.state.write();
        tables.iter().for_each(|table| state.remove(table));
        state.databases.remove(name);
        Ok(())
    }

    /// A provisional table is gone at the next start, unless a load has committed to it by then.
    pub fn create_table(
        &self,
        database: &str,
        name: &str,
        schema: Schema,
        partitions: Vec<PartitionSpec>,
        is_provisional: bool,
    ) -> Result<Arc<Table>> {
        let mut connection = self.connection()?;
        let database_id = self.database_id(database)?;
        if self.table(database, name).is_ok() {
            return Err(Error::TableExists(name.to_owned()));
        }
        let sql = connection.transaction()?;
        let empty = Table {
            id: TableId(next_id(&sql)?),
            database_id,
            database: database.to_owned(),
            name: name.to_owned(),
            version: Default::default(),
            schema_id: Default::default(),
            schema: Arc::new(schema.clone()),
            partitions: Vec::new(),
            files: Vec::new(),
        };
        sql.execute(
            "INSERT INTO tables VALUES (?, ?, ?, 0, 0, ?)",
            params![empty.id, database_id, name, is_provisional],
        )?;
        let mut edit = TableEdit::new(&sql, &empty);
        edit.set_schema(schema)?;
        for partition in partitions {
            edit.add_partition(partition)?;
        }
        let edited = edit.finish("create", None)?;
        sql.commit()?;
        Ok(edited.publish(&mut self.state.write()))
    }

    pub fn drop_table(&self, table: &Table) -> Result<()> {
        let mut connection = self.connection()?;
        let table = self.current(table)?;
        let sql = connection.transaction()?;
        sql.execute("INSERT INTO garbage SELECT path FROM files WHERE table_id = ?", [table.id])?;
        sql.execute("DELETE FROM tables WHERE id = ?", [table.id])?;
        sql.commit()?;
        self.state.write().remove(&table);
        Ok(())
    }

    /// Applies all of `change` to the table as it is now, as one new version, or nothing if it fails.
    pub fn alter_table<E: From<Error>>(
        &self,
        table: &Table,
        operation: &str,
        change: impl FnOnce(&mut TableEdit<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut connection = self.connection()?;
        let table = self.current(table)?;
        let sql = connection.transaction().map_err(Error::from)?;
        let mut edit = TableEdit::new(&sql, &table);
        change(&mut edit)?;
        if edit.changed() {
            let edited = edit.finish(operation, None)?;
            sql.commit().map_err(Error::from)?;
            edited.publish(&mut self.state.write());
        }
        Ok(())
    }

    fn current(&self, table: &Table) -> Result<Arc<Table>> {
        self.table_by_id(table.id).ok_or_else(|| Error::UnknownTable(format!("{}.{}", table.database, table.name)))
    }

    pub(crate) fn connection(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        MutexGuard::try_map(self.store.lock(), |store| store.as_mut().map(|store| &mut store.connection))
            .map_err(|_| Error::Closed)
    }
}

impl State {
    fn read(connection: &Connection) -> Result<Self> {
        let mut state = Self::default();
        for (id, name) in rows(connection, "SELECT id, name FROM databases", [], |row| row.try_into())? {
            state.databases.insert(name, Database { id, tables: BTreeMap::new() });
        }
        let query = "SELECT t.id, d.id, d.name, t.name, t.version, s.id, s.record FROM tables t
            JOIN databases d ON d.id = t.database_id JOIN schemas s ON s.table_id = t.id AND s.id = t.schema_id";
        for (id, database_id, database, name, version, schema_id, Json(schema)) in
            rows(connection, query, [], |row| row.try_into())?
        {
            let (partitions, files) = (read_partitions(connection, id)?, read_files(connection, id)?);
            state.put(Table { id, database_id, database, name, version, schema_id, schema, partitions, files });
        }
        let garbage = rows(connection, "SELECT path FROM garbage", [], |row| Ok((row.get(0)?, Weak::new())))?;
        state.garbage.extend(garbage);
        Ok(state)
    }

    fn database(&self, name: &str) -> Result<&Database> {
        self.databases.get(name).ok_or_else(|| Error::UnknownDatabase(name.to_owned()))
    }

    pub fn put(&mut self, table: Table) -> Arc<Table> {
        let table = Arc::new(table);
        if let Some(database) = self.databases.get_mut(&table.database) {
            database.tables.insert(table.name.clone(), table.id);
        }
        self.tables.insert(table.id, table.clone());
        table
    }

    fn remove(&mut self, table: &Table) {
        if let Some(database) = self.databases.get_mut(&table.database) {
            database.tables.remove(&table.name);
        }
        self.tables.remove(&table.id);
        self.discard(&table.files);
    }

    pub fn discard(&mut self, files: &[Arc<DataFile>]) {
        self.garbage.extend(files.iter().map(|file| (file.contents.path.clone(), Arc::downgrade(file))));
    }
}

fn read_partitions(connection: &Connection, table: TableId) -> Result<Vec<Arc<Partition>>> {
    let mut partitions: Vec<Arc<Partition>> =
        records(connection, "SELECT record FROM partitions WHERE table_id = ?", [table])?;
    partitions.sort_by(|a, b| a.spec.bounds.cmp(&b.spec.bounds));
    Ok(partitions)
}

fn read_files(connection: &Connection, table: TableId) -> Result<Vec<Arc<DataFile>>> {
    let query = "SELECT partition_id, schema_id, transaction_id, version, record FROM files WHERE table_id = ?";
    let mut files = rows(connection, query, [table], |row| {
        let (partition, schema_id, transaction, version, Json(contents)) = row.try_into()?;
        Ok(Arc::new(DataFile { partition, schema_id, transaction, version, contents }))
    })?;
    files.sort_by_key(|file| (file.version, file.contents.rank));
    Ok(files)
}

pub(crate) fn rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(query)?.query_map(parameters, read)?.collect::<rusqlite::Result<_>>()?)
}

pub(crate) fn records<T: DeserializeOwned>(
    connection: &Connection,
    query: &str,
    parameters: impl rusqlite::Params,
) -> Result<Vec<T>> {
    rows(connection, query, parameters, |row| row.get(0).map(|Json(record)| record))
}

pub(crate) fn next_id(connection: &Connection) -> Result<i64> {
    let mut statement = connection.prepare_cached("UPDATE id_counter SET last = last + 1 RETURNING last")?;
    Ok(statement.query_row([], |row| row.get(0))?)
}

pub(crate) fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// A record in a text column.
pub(crate) struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(target)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

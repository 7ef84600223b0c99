//! Opening the catalog, its copy in memory, and databases and tables coming and going.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, params};

use crate::commit::Waiting;
use crate::store::{Json, Store, now_ms, records, rows};
use crate::{
    DataFile, DatabaseId, Error, FileContents, Origin, Partition, PartitionSpec, Result, Schema, Table, TableEdit,
    TableId, files, prepared,
};

pub struct Catalog {
    pub(crate) store: Store,
    pub(crate) state: RwLock<State>,
    pub(crate) waiting: Mutex<Vec<Waiting>>,
}

#[derive(Default)]
pub(crate) struct State {
    databases: BTreeMap<String, Database>,
    pub tables: HashMap<TableId, Arc<Table>>,
    /// Each path, with the record through which running queries pin it.
    pub garbage: BTreeMap<String, Weak<FileContents>>,
}

struct Database {
    id: DatabaseId,
    tables: BTreeMap<String, TableId>,
}

impl Catalog {
    /// Opens or creates the catalog in a directory that exists, and locks the directory.
    pub fn open(directory: &Path) -> Result<Self> {
        let store = Store::open(directory)?;
        let state = store.write(|sql| {
            sql.execute("DELETE FROM tables WHERE is_provisional", [])?;
            State::read(sql)
        })?;
        Ok(Self { store, state: RwLock::new(state), waiting: Mutex::default() })
    }

    /// Releases the directory. Every later change fails.
    pub fn close(&self) {
        self.store.close();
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
        let mut connection = self.store.connection()?;
        if self.database_id(name).is_ok() {
            return Err(Error::DatabaseExists(name.to_owned()));
        }
        let sql = connection.transaction()?;
        let id = DatabaseId(self.store.next_id());
        sql.execute("INSERT INTO databases VALUES (?, ?)", params![id, name])?;
        self.store.seal(sql)?;
        self.state.write().databases.insert(name.to_owned(), Database { id, tables: BTreeMap::new() });
        Ok(())
    }

    /// Its tables, labels and jobs go with it.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        let mut connection = self.store.connection()?;
        let (id, tables) = (self.database_id(name)?, self.tables(name)?);
        let sql = connection.transaction()?;
        for table in &tables {
            prepared::refuse_conflict(&sql, table.id, |_| true)?;
            files::discard_all(&sql, table.id)?;
        }
        sql.execute("DELETE FROM databases WHERE id = ?", [id])?;
        self.store.seal(sql)?;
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
        user: &str,
    ) -> Result<Arc<Table>> {
        let mut connection = self.store.connection()?;
        let database_id = self.database_id(database)?;
        if self.table(database, name).is_ok() {
            return Err(Error::TableExists(name.to_owned()));
        }
        let sql = connection.transaction()?;
        let empty = Table {
            id: TableId(self.store.next_id()),
            database_id,
            database: database.to_owned(),
            name: name.to_owned(),
            created_at_ms: now_ms(),
            version: Default::default(),
            schema_id: Default::default(),
            schema: Arc::new(schema.clone()),
            partitions: Vec::new(),
            files: Vec::new(),
        };
        sql.execute(
            "INSERT INTO tables VALUES (?, ?, ?, 0, 0, ?, ?)",
            params![empty.id, database_id, name, is_provisional, empty.created_at_ms],
        )?;
        let mut edit = TableEdit::new(&sql, &self.store, &empty);
        edit.set_schema(schema)?;
        for partition in partitions {
            edit.add_partition(partition)?;
        }
        let edited = edit.finish(&Origin::statement("CREATE TABLE", user))?;
        self.store.seal(sql)?;
        Ok(edited.publish(&mut self.state.write()))
    }

    pub fn drop_table(&self, table: &Table) -> Result<()> {
        let mut connection = self.store.connection()?;
        let table = self.current(table)?;
        let sql = connection.transaction()?;
        prepared::refuse_conflict(&sql, table.id, |_| true)?;
        files::discard_all(&sql, table.id)?;
        sql.execute("DELETE FROM tables WHERE id = ?", [table.id])?;
        self.store.seal(sql)?;
        self.state.write().remove(&table);
        Ok(())
    }

    /// Applies all of `change` to the table as it is now, as one new version, or nothing if it fails.
    pub fn alter_table<E: From<Error>>(
        &self,
        table: &Table,
        origin: Origin<'_>,
        change: impl FnOnce(&mut TableEdit<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut connection = self.store.connection()?;
        let table = self.current(table)?;
        let sql = connection.transaction().map_err(Error::from)?;
        let mut edit = TableEdit::new(&sql, &self.store, &table);
        change(&mut edit)?;
        if edit.changed() {
            let edited = edit.finish(&origin)?;
            self.store.seal(sql)?;
            edited.publish(&mut self.state.write());
        }
        Ok(())
    }

    pub(crate) fn current(&self, table: &Table) -> Result<Arc<Table>> {
        self.table_by_id(table.id).ok_or_else(|| Error::UnknownTable(format!("{}.{}", table.database, table.name)))
    }
}

impl State {
    fn read(connection: &Connection) -> Result<Self> {
        let mut state = Self::default();
        for (id, name) in rows(connection, "SELECT id, name FROM databases", [], |row| row.try_into())? {
            state.databases.insert(name, Database { id, tables: BTreeMap::new() });
        }
        let query = "SELECT t.id, d.id, d.name, t.name, t.created_at_ms, t.version, s.id, s.record FROM tables t
            JOIN databases d ON d.id = t.database_id JOIN schemas s ON s.table_id = t.id AND s.id = t.schema_id";
        for (id, database_id, database, name, created_at_ms, version, schema_id, Json(schema)) in
            rows(connection, query, [], |row| row.try_into())?
        {
            let (partitions, files) = (read_partitions(connection, id)?, files::read(connection, id)?);
            state.put(Arc::new(Table {
                id,
                database_id,
                database,
                name,
                created_at_ms,
                version,
                schema_id,
                schema,
                partitions,
                files,
            }));
        }
        let garbage = rows(connection, "SELECT path FROM garbage", [], |row| Ok((row.get(0)?, Weak::new())))?;
        state.garbage.extend(garbage);
        Ok(state)
    }

    fn database(&self, name: &str) -> Result<&Database> {
        self.databases.get(name).ok_or_else(|| Error::UnknownDatabase(name.to_owned()))
    }

    pub fn put(&mut self, table: Arc<Table>) -> Arc<Table> {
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
        let on_disk = files.iter().filter(|file| !file.is_inline());
        self.garbage.extend(on_disk.map(|file| (file.contents.path.clone(), Arc::downgrade(&file.contents))));
    }
}

fn read_partitions(connection: &Connection, table: TableId) -> Result<Vec<Arc<Partition>>> {
    let mut partitions: Vec<Arc<Partition>> =
        records(connection, "SELECT record FROM partitions WHERE table_id = ?", [table])?;
    partitions.sort_by(|a, b| a.spec.bounds.cmp(&b.spec.bounds));
    Ok(partitions)
}

//! Opening the catalog, its copy in memory, and creating and altering databases and tables.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, params};

use crate::commit::Waiting;
use crate::files::Pins;
use crate::record::Json;
use crate::store::{Store, now_ms, records, rows};
use crate::{
    Accounts, DatabaseId, Error, Globals, Origin, Partition, PartitionSpec, Result, Schema, StoredView, Table,
    TableEdit, TableId, Version, accounts, files,
};

pub struct Catalog {
    pub(crate) store: Store,
    pub(crate) state: RwLock<State>,
    pub(crate) waiting: Mutex<Vec<Waiting>>,
    /// Reserved for AUTO_INCREMENT and not yet handed out.
    pub(crate) spare_numbers: Mutex<HashMap<TableId, Range<i64>>>,
}

#[derive(Default)]
pub(crate) struct State {
    databases: BTreeMap<String, Database>,
    pub tables: HashMap<TableId, Arc<Table>>,
    pub garbage: BTreeSet<String>,
    pub pins: Pins,
    pub accounts: Arc<Accounts>,
    pub globals: Arc<Globals>,
}

#[derive(Clone, Default)]
pub(crate) struct Database {
    pub id: DatabaseId,
    pub tables: BTreeMap<String, TableId>,
    pub views: BTreeMap<String, Arc<StoredView>>,
}

impl Database {
    pub fn holds(&self, name: &str) -> bool {
        self.tables.contains_key(name) || self.views.contains_key(name)
    }
}

impl Catalog {
    pub const FILE_NAME: &str = "catalog.db";

    /// Opens or creates the catalog in a directory that exists, and locks the directory.
    pub fn open(directory: &Path) -> Result<Self> {
        let store = Store::open(directory)?;
        let state = store.write(|sql| {
            sql.execute("DELETE FROM tables WHERE is_provisional", [])?;
            State::read(sql)
        })?;
        Ok(Self { store, state: RwLock::new(state), waiting: Mutex::default(), spare_numbers: Mutex::default() })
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
        let names = state.database(database)?;
        if names.views.contains_key(name) {
            return Err(Error::IsView(format!("{database}.{name}")));
        }
        let id = names.tables.get(name);
        id.map(|id| state.tables[id].clone()).ok_or_else(|| Error::UnknownTable(format!("{database}.{name}")))
    }

    pub fn check_name_is_free(&self, database: &str, name: &str) -> Result<()> {
        match self.state.read().database(database)?.holds(name) {
            true => Err(Error::TableExists(name.to_owned())),
            false => Ok(()),
        }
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
        self.state.write().databases.insert(name.to_owned(), Database { id, ..Database::default() });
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
        self.check_name_is_free(database, name)?;
        let sql = connection.transaction()?;
        let empty = Table {
            id: TableId(self.store.next_id()),
            database_id,
            database: database.to_owned(),
            name: name.to_owned(),
            created_at_ms: now_ms(),
            version: Default::default(),
            oldest_version: Version(1),
            schema_id: Default::default(),
            schema: Arc::new(schema.clone()),
            partitions: Vec::new(),
            files: Vec::new(),
        };
        sql.execute(
            "INSERT INTO tables VALUES (?, ?, ?, 0, 0, ?, ?, 1, NULL, 0)",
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
            state.databases.insert(name, Database { id, ..Database::default() });
        }
        read_tables(connection, "t.dropped_at_ms IS NULL", [])?
            .into_iter()
            .for_each(|table| _ = state.put(Arc::new(table)));
        state.garbage.extend(rows::<String>(connection, "SELECT path FROM garbage", [], |row| row.get(0))?);
        let views = "SELECT d.name, v.name, v.record FROM views v JOIN databases d ON d.id = v.database_id";
        for (database, name, Json(view)) in rows::<(String, _, _)>(connection, views, [], |row| row.try_into())? {
            state.database_mut(&database)?.views.insert(name, view);
        }
        state.accounts = Arc::new(accounts::read(connection)?);
        let globals =
            rows::<(String, String)>(connection, "SELECT name, value FROM globals", [], |row| row.try_into())?;
        state.globals = Arc::new(globals.into_iter().collect());
        Ok(state)
    }

    pub fn database_mut(&mut self, name: &str) -> Result<&mut Database> {
        self.databases.get_mut(name).ok_or_else(|| Error::UnknownDatabase(name.to_owned()))
    }

    pub fn database(&self, name: &str) -> Result<&Database> {
        self.databases.get(name).ok_or_else(|| Error::UnknownDatabase(name.to_owned()))
    }

    pub fn put(&mut self, table: Arc<Table>) -> Arc<Table> {
        if let Some(database) = self.databases.get_mut(&table.database) {
            database.tables.insert(table.name.clone(), table.id);
        }
        self.tables.insert(table.id, table.clone());
        table
    }

    pub fn remove(&mut self, table: &Table) {
        if let Some(database) = self.databases.get_mut(&table.database) {
            database.tables.remove(&table.name);
        }
        self.tables.remove(&table.id);
        self.pins.remember(&table.files);
    }

    pub fn remove_database(&mut self, name: &str) {
        self.databases.remove(name);
    }
}

/// The condition calls a table `t`.
pub(crate) fn read_tables(sql: &Connection, condition: &str, parameters: impl rusqlite::Params) -> Result<Vec<Table>> {
    let query = format!(
        "SELECT t.id, d.id, d.name, t.name, t.created_at_ms, t.version, t.oldest_version, s.id, s.record FROM tables t
        JOIN databases d ON d.id = t.database_id JOIN schemas s ON s.table_id = t.id AND s.id = t.schema_id WHERE {condition}"
    );
    let mut tables = Vec::new();
    for (id, database_id, database, name, created_at_ms, version, oldest_version, schema_id, Json(schema)) in
        rows(sql, &query, parameters, |row| row.try_into())?
    {
        let (partitions, files) = (read_partitions(sql, id, version)?, files::read_live(sql, id)?);
        tables.push(Table {
            id,
            database_id,
            database,
            name,
            created_at_ms,
            version,
            oldest_version,
            schema_id,
            schema,
            partitions,
            files,
        });
    }
    Ok(tables)
}

/// Those that the table had at a version.
pub(crate) fn read_partitions(sql: &Connection, table: TableId, version: Version) -> Result<Vec<Arc<Partition>>> {
    let query = "SELECT record FROM partitions
        WHERE table_id = ?1 AND created_version <= ?2 AND (removed_version IS NULL OR removed_version > ?2)";
    let mut partitions: Vec<Arc<Partition>> = records(sql, query, params![table, version])?;
    partitions.sort_by(|a, b| a.spec.bounds.cmp(&b.spec.bounds));
    Ok(partitions)
}

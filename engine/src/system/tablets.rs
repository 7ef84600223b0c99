//! SHOW TABLETS, SHOW TABLET, and the SHOW PROC that it names. A tablet is a partition, with one replica.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use wharf_catalog::{BackendId, DataFile, Partition, PartitionId, Table};

use super::relations::visible_tables;
use crate::error::{Error, Result};
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text};
use crate::session::Scope;
use crate::sql::NamedTable;
use crate::table::named_partition;

struct Tablet {
    table: Arc<Table>,
    partition: Arc<Partition>,
    files: Vec<Arc<DataFile>>,
}

impl Tablet {
    fn total(&self, measure: fn(&DataFile) -> u64) -> Option<i64> {
        Some(self.files.iter().map(|file| measure(file) as i64).sum())
    }

    /// The commits whose rows are still apart. As in the originals, an empty tablet has one.
    fn version_count(&self) -> Option<i64> {
        Some(self.files.iter().map(|file| file.version).collect::<HashSet<_>>().len().max(1) as i64)
    }

    fn detail_command(&self) -> Option<String> {
        let (Table { database_id, id, .. }, tablet) = (&*self.table, self.partition.id);
        Some(format!("SHOW PROC '/dbs/{database_id}/{id}/partitions/{tablet}/{id}/{tablet}';"))
    }
}

/// The originals' columns, and then our own.
const TABLETS: Columns<Tablet> = &[
    ("TabletId", Number(|tablet| Some(tablet.partition.id.0))),
    ("ReplicaId", Number(|tablet| Some(tablet.partition.id.0))),
    ("BackendId", Number(|_| Some(BackendId::COORDINATOR.0))),
    ("SchemaHash", Number(|tablet| Some(tablet.table.schema_id.0.into()))),
    ("Version", Number(|tablet| Some(tablet.partition.version.0))),
    ("LstSuccessVersion", Number(|tablet| Some(tablet.partition.version.0))),
    ("LstFailedVersion", Number(|_| Some(-1))),
    ("LstFailedTime", Text(|_| None)),
    ("DataSize", Number(|tablet| tablet.total(|file| file.contents.bytes))),
    ("RowCount", Number(|tablet| tablet.total(DataFile::live_rows))),
    ("State", Text(|_| text("NORMAL"))),
    ("LstConsistencyCheckTime", Text(|_| None)),
    ("CheckVersion", Number(|_| Some(-1))),
    ("VersionCount", Number(Tablet::version_count)),
    ("PathHash", Number(|_| Some(-1))),
    ("MetaUrl", Text(|_| None)),
    ("CompactionStatus", Text(|_| None)),
    ("PartitionName", Text(|tablet| text(&tablet.partition.spec.name))),
    ("FileCount", Number(|tablet| tablet.total(|file| (!file.is_inline()).into()))),
    ("InlineCount", Number(|tablet| tablet.total(|file| file.is_inline().into()))),
    ("DeadRowCount", Number(|tablet| tablet.total(|file| file.contents.rows - file.live_rows()))),
];

const LOCATION: Columns<Tablet> = &[
    ("DbName", Text(|tablet| text(&tablet.table.database))),
    ("TableName", Text(|tablet| text(&tablet.table.name))),
    ("PartitionName", Text(|tablet| text(&tablet.partition.spec.name))),
    ("IndexName", Text(|tablet| text(&tablet.table.name))),
    ("DbId", Number(|tablet| Some(tablet.table.database_id.0))),
    ("TableId", Number(|tablet| Some(tablet.table.id.0))),
    ("PartitionId", Number(|tablet| Some(tablet.partition.id.0))),
    ("IndexId", Number(|tablet| Some(tablet.table.id.0))),
    ("IsSync", Text(|_| text(true))),
    ("DetailCmd", Text(Tablet::detail_command)),
];

pub(super) fn of_table(table: &Arc<Table>, partitions: Option<Vec<String>>) -> Result<NamedTable> {
    let ids =
        |names: Vec<String>| names.iter().map(|name| Ok(named_partition(table, name)?.id)).collect::<Result<Vec<_>>>();
    let chosen = partitions.map(ids).transpose()?;
    in_memory(TABLETS, &tablets(table, |id| chosen.as_ref().is_none_or(|chosen| chosen.contains(&id))))
}

pub(super) fn location(id: i64, scope: &Scope) -> Result<NamedTable> {
    in_memory(LOCATION, &find(id, scope)?)
}

pub(super) fn replicas(id: i64, scope: &Scope) -> Result<NamedTable> {
    in_memory(&TABLETS[1..], &find(id, scope)?)
}

fn find(id: i64, scope: &Scope) -> Result<Vec<Tablet>> {
    let has_it = |table: &&Arc<Table>| table.partitions.iter().any(|partition| partition.id.0 == id);
    let found = visible_tables(scope).iter().find(has_it).map(|table| tablets(table, |other| other.0 == id));
    found.ok_or_else(|| Error::invalid(format!("Unknown tablet {id}; SHOW TABLETS FROM lists those of a table")))
}

fn tablets(table: &Arc<Table>, is_chosen: impl Fn(PartitionId) -> bool) -> Vec<Tablet> {
    let mut files = HashMap::<_, Vec<_>>::new();
    table.files.iter().for_each(|file| files.entry(file.partition).or_default().push(file.clone()));
    let tablet = |partition: &Arc<Partition>| Tablet {
        table: table.clone(),
        partition: partition.clone(),
        files: files.remove(&partition.id).unwrap_or_default(),
    };
    table.partitions.iter().filter(|partition| is_chosen(partition.id)).map(tablet).collect()
}

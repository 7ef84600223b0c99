//! SHOW PARTITIONS.

use std::collections::HashMap;
use std::sync::Arc;

use wharf_catalog::{Bounds, Column, ColumnId, Partition, Scalar, Table};

use super::create_table::key_sql;
use crate::ddl::bound_text;
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{Columns, in_memory, text, wall_clock};
use crate::sql::NamedTable;
use crate::zone::Zone;

struct PartitionView {
    table: Arc<Table>,
    partition: Arc<Partition>,
    changed: Option<String>,
    rows: u64,
    bytes: u64,
}

const PARTITIONS: Columns<PartitionView> = &[
    ("PartitionId", Number(|view| Some(view.partition.id.0))),
    ("PartitionName", Text(|view| text(&view.partition.spec.name))),
    ("VisibleVersion", Number(|view| Some(view.partition.version.0))),
    ("VisibleVersionTime", Text(|view| view.changed.clone())),
    ("State", Text(|_| text("NORMAL"))),
    ("PartitionKey", Text(|view| Some(view.names(view.table.schema.partitioning.columns())))),
    ("Range", Text(|view| Some(view.bounds()))),
    ("DistributionKey", Text(|view| Some(view.names(&view.table.schema.distribution.as_ref()?.hash_columns)))),
    ("Buckets", Number(|view| view.table.schema.distribution.as_ref()?.buckets.map(i64::from))),
    ("ReplicationNum", Number(|view| Some(view.replicas().unwrap_or(1)))),
    ("DataSize", Number(|view| Some(view.bytes as i64))),
    ("RowCount", Number(|view| Some(view.rows as i64))),
];

pub(super) fn list(table: Arc<Table>, zone: &Zone) -> Result<NamedTable> {
    let mut sizes = HashMap::<_, (u64, u64)>::new();
    for file in &table.files {
        let (rows, bytes) = sizes.entry(file.partition).or_default();
        (*rows, *bytes) = (*rows + file.live_rows(), *bytes + file.contents.bytes);
    }
    let view = |partition: &Arc<Partition>| {
        let ((rows, bytes), changed) =
            (sizes.get(&partition.id).copied().unwrap_or_default(), wall_clock(partition.changed_at_ms, zone));
        PartitionView {
            table: table.clone(),
            partition: partition.clone(),
            changed: changed.and_then(text),
            rows,
            bytes,
        }
    };
    in_memory(PARTITIONS, &table.partitions.iter().map(view).collect::<Vec<_>>())
}

impl PartitionView {
    fn names(&self, ids: &[ColumnId]) -> String {
        self.table.schema.columns_with(ids).iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn replicas(&self) -> Option<i64> {
        self.table.schema.properties.iter().find(|(key, _)| key == "replication_num")?.1.parse().ok()
    }

    /// A range is in the form that the originals print, since scripts take it apart.
    fn bounds(&self) -> String {
        let columns = self.table.schema.columns_with(self.table.schema.partitioning.columns());
        let end = |key: &[Scalar]| {
            let value = |(bound, column): (&Scalar, &&Column)| {
                bound_text(bound, &column.column_type)
                    .unwrap_or_else(|| if *bound == Scalar::Max { "MAXVALUE" } else { "MINVALUE" }.to_owned())
            };
            let types: Vec<_> = columns.iter().map(|column| column.column_type.to_string().to_uppercase()).collect();
            format!(
                "types: [{}]; keys: [{}]; ",
                types.join(", "),
                key.iter().zip(&columns).map(value).collect::<Vec<_>>().join(", ")
            )
        };
        match &self.partition.spec.bounds {
            Bounds::All => String::new(),
            Bounds::Range { lower, upper } => format!("[{}..{})", end(lower), end(upper)),
            Bounds::List(keys) => {
                format!("({})", keys.iter().map(|key| key_sql(key, &columns)).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

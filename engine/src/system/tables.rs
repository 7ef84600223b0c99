//! DESCRIBE and SHOW PARTITIONS.

use std::collections::HashMap;
use std::sync::Arc;

use wharf_catalog::{Bounds, Column, ColumnId, Partition, Scalar, Table};

use super::create_table::{default_text, key_sql};
use super::listing::Cell::{Number, Text};
use super::listing::{Columns, text, wall_clock};
use super::show::in_memory;
use super::{information_table, is_information_schema};
use crate::ddl::bound_text;
use crate::error::Result;
use crate::session::Scope;
use crate::sql::NamedTable;
use crate::sql::ast::Name;
use crate::table::hidden;
use crate::values::column_type;
use crate::zone::Zone;

#[derive(Default)]
struct Described {
    name: String,
    column_type: String,
    is_text: bool,
    is_required: bool,
    is_key: bool,
    default: Option<String>,
    extra: String,
    comment: String,
}

const COLUMNS: Columns<Described> = &[
    ("Field", Text(|column| text(&column.name))),
    ("Type", Text(|column| text(&column.column_type))),
    ("Null", Text(|column| text(if column.is_required { "NO" } else { "YES" }))),
    ("Key", Text(|column| text(column.is_key))),
    ("Default", Text(|column| column.default.clone())),
    ("Extra", Text(|column| text(&column.extra))),
];

const FULL_COLUMNS: Columns<Described> = &[
    ("Field", Text(|column| text(&column.name))),
    ("Type", Text(|column| text(&column.column_type))),
    ("Collation", Text(|column| column.is_text.then(|| "utf8mb4_bin".to_owned()))),
    ("Null", Text(|column| text(if column.is_required { "NO" } else { "YES" }))),
    ("Key", Text(|column| text(if column.is_key { "YES" } else { "NO" }))),
    ("Default", Text(|column| column.default.clone())),
    ("Extra", Text(|column| text(&column.extra))),
    ("Privileges", Text(|_| text(""))),
    ("Comment", Text(|column| text(&column.comment))),
];

pub(super) fn columns(name: &Name, full: bool, scope: &Scope) -> Result<NamedTable> {
    let described: Vec<_> = if is_information_schema(&scope.database_or_system(name.database.clone())?) {
        let NamedTable { provider, column_spellings } = information_table(&name.name, &scope.core, scope.zone()?)?;
        let types: Vec<_> =
            provider.schema().fields().iter().filter_map(|field| column_type(field.data_type())).collect();
        let describe = |(name, of): (String, wharf_catalog::ColumnType)| Described {
            name,
            column_type: of.to_string(),
            is_text: of.is_text(),
            ..Default::default()
        };
        column_spellings.into_iter().zip(types).map(describe).collect()
    } else {
        let schema = scope.table(name)?.schema.clone();
        let hidden = hidden::shown(&schema).filter(|_| scope.variables.is_on("show_hidden_columns"));
        let hidden = hidden.map(|column| Described { extra: "REPLACE".to_owned(), ..describe(column, false) });
        let visible = schema.visible_columns().iter().map(|column| describe(column, schema.key.contains(&column.id)));
        visible.chain(hidden).collect()
    };
    in_memory(if full { FULL_COLUMNS } else { COLUMNS }, &described)
}

fn describe(column: &Column, is_key: bool) -> Described {
    let generated = column.generated.as_ref().map(|generated| format!("AS {}", generated.expression));
    Described {
        name: column.name.clone(),
        column_type: column.column_type.to_string(),
        is_text: column.column_type.is_text(),
        is_required: !column.nullable,
        is_key,
        default: default_text(column),
        extra: generated.or_else(|| text(column.aggregate?.name())).unwrap_or_default(),
        comment: column.comment.clone().unwrap_or_default(),
    }
}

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

pub(super) fn partitions(table: Arc<Table>, zone: &Zone) -> Result<NamedTable> {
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

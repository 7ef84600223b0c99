//! The columns that a table or a plan has without anyone declaring them.

use wharf_catalog::{Column, ColumnDefault, ColumnId, ColumnType, KeyModel, Schema};

pub(crate) const DELETE_SIGN: &str = "__DORIS_DELETE_SIGN__";
/// What a PRIMARY KEY table calls its delete sign.
pub(crate) const OPERATION: &str = "__op";
pub(crate) const SEQUENCE: &str = "__DORIS_SEQUENCE_COL__";
/// A row's file, as an index into those of its table, and its position there.
pub(crate) const FILE: &str = "__wharf_file";
pub(crate) const ROW: &str = "__wharf_row";

/// A row's lineage: the transaction that first wrote it, the version that added it and the one that deleted it.
pub(super) const TRANSACTION: &str = "__wharf_txn";
pub(super) const VERSION: &str = "__wharf_version";
pub(super) const DELETED: &str = "__wharf_deleted_version";

pub(crate) fn is_reserved(name: &str) -> bool {
    let name = name.to_lowercase();
    name == OPERATION || name.starts_with("__doris_") || name.starts_with("__wharf_")
}

/// Every keyed table has it, whether or not loads may set it yet.
pub(crate) fn delete_sign(model: KeyModel) -> Column {
    let name = if model == KeyModel::Primary { OPERATION } else { DELETE_SIGN };
    let default = Some(ColumnDefault::Literal("0".to_owned()));
    Column { nullable: false, default, ..Column::new(ColumnId::DELETE_SIGN, name, ColumnType::TinyInt) }
}

/// The hidden columns that `show_hidden_columns` shows after the others.
pub(crate) fn shown(schema: &Schema) -> impl Iterator<Item = &Column> {
    let hidden = schema.columns[schema.visible_columns().len()..].iter();
    hidden.filter(|column| {
        schema.model == KeyModel::Unique && (schema.has_batch_delete || column.id != ColumnId::DELETE_SIGN)
    })
}

/// What a flexible partial update writes before it commits.
pub(crate) fn with_presence(schema: &Schema) -> Schema {
    with(schema, [Column::new(ColumnId::PRESENCE, crate::formats::PRESENCE_FIELD, ColumnType::String)])
}

/// With the first `count` of the three columns of lineage.
pub(super) fn with_lineage(schema: &Schema, count: usize) -> Schema {
    let lineage =
        [(ColumnId::TRANSACTION, TRANSACTION), (ColumnId::VERSION, VERSION), (ColumnId::DELETED_VERSION, DELETED)];
    with(schema, lineage.into_iter().take(count).map(|(id, name)| Column::new(id, name, ColumnType::BigInt)))
}

/// With the columns that only earlier definitions have, which must outlive a rewrite for as long as those are kept.
pub(super) fn with_dropped(schema: &Schema, earlier: &[Schema]) -> Schema {
    let mut schema = schema.clone();
    for column in earlier.iter().flat_map(|earlier| &earlier.columns).filter(|column| column.generated.is_none()) {
        if schema.column_with(column.id).is_none() {
            schema.columns.push(Column {
                name: format!("__wharf_dropped_{}", column.id),
                nullable: true,
                ..column.clone()
            });
        }
    }
    schema
}

fn with(schema: &Schema, more: impl IntoIterator<Item = Column>) -> Schema {
    let mut schema = schema.clone();
    schema.columns.extend(more);
    schema
}

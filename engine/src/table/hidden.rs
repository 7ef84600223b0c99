//! The columns that a table or a plan has without anyone declaring them.

use wharf_catalog::{Column, ColumnDefault, ColumnId, ColumnType, KeyModel, Schema};

pub(crate) const DELETE_SIGN: &str = "__DORIS_DELETE_SIGN__";
/// What a PRIMARY KEY table calls its delete sign.
pub(crate) const OPERATION: &str = "__op";
pub(crate) const SEQUENCE: &str = "__DORIS_SEQUENCE_COL__";
/// A row's file, as an index into those of its table, and its position there.
pub(crate) const FILE: &str = "__wharf_file";
pub(crate) const ROW: &str = "__wharf_row";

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

/// What flush and compaction write.
pub(super) fn with_lineage(schema: &Schema) -> Schema {
    let lineage = [(ColumnId::TRANSACTION, "__wharf_txn"), (ColumnId::VERSION, "__wharf_version")];
    with(schema, lineage.map(|(id, name)| Column::new(id, name, ColumnType::BigInt)))
}

fn with(schema: &Schema, more: impl IntoIterator<Item = Column>) -> Schema {
    let mut schema = schema.clone();
    schema.columns.extend(more);
    schema
}

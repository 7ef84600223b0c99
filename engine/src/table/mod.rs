//! Stored tables: writing rows into immutable Parquet files, and reading them back.
//!
//! A file belongs to one partition and names its columns by id, so a table's definition can change
//! without a rewrite. The catalog's record of a file holds its statistics and block checksums.
//! A row is deleted by a mark beside its file, until [`compaction`] writes the file again without it.

mod adapter;
mod cache;
pub(crate) mod checksums;
mod commit;
pub(crate) mod compaction;
mod fold;
mod folded_scan;
mod gate;
pub(crate) mod hidden;
pub(crate) mod history;
mod inline;
mod keys;
mod machine;
mod merge;
mod narrow;
mod open_files;
mod order;
mod origin;
mod place;
mod read;
mod reader;
mod reserve;
mod route;
pub(crate) mod scalar;
mod scan;
mod sink;
mod statistics;
mod storage;
pub(crate) mod sweep;
mod transaction_files;
mod uploads;
mod warehouse;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Field, Int8Type, Schema as ArrowSchema, SchemaRef};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use wharf_catalog::{Column, ColumnId, Partition, Schema, Table};

pub(crate) use self::commit::PendingCommit;
pub(crate) use self::folded_scan::{fit_sum_function, fitted_column};
pub(crate) use self::gate::{Gates, TableLock};
pub(crate) use self::machine::Machine;
pub(crate) use self::origin::{declared_column, reads_table};
pub(crate) use self::place::{
    CONCURRENT_COPIES, Place, RemoteAddress, RemoteFiles, new_storage, read_file, settle_place,
};
pub(crate) use self::reserve::Reserve;
pub(crate) use self::route::{MAX_NEW_PARTITIONS, Router, too_many_partitions};
pub(crate) use self::scan::{KeyFilter, KeySet, ScanDescription, ScanExec, ScanNotes, TableScan, View, WantsSamples};
pub(crate) use self::storage::{Storage, directory_of, hold_files};
pub(crate) use self::transaction_files::{TransactionFiles, roll_back_patiently};
pub(crate) use self::warehouse::Warehouse;
pub(crate) use self::write::{TableWriter, WriteTarget, WriterLimits};
use crate::error::{Error, Result};
use crate::values::arrow_type;

/// The table as plans see it. Names are in lower case, which is how they come to ignore case.
pub(crate) fn logical_schema(schema: &Schema) -> SchemaRef {
    let field =
        |column: &Column| Field::new(column.name.to_lowercase(), arrow_type(&column.column_type), column.nullable);
    Arc::new(ArrowSchema::new(schema.columns.iter().map(field).collect::<Vec<_>>()))
}

/// The table as its files hold it. Every column may be NULL, so that a delete can carry its key alone.
fn stored_schema(schema: &Schema) -> SchemaRef {
    let field = |column: &Column| {
        Field::new(stored_name(column.id), arrow_type(&column.column_type), true)
            .with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), column.id.to_string())]))
    };
    Arc::new(ArrowSchema::new(schema.columns.iter().map(field).collect::<Vec<_>>()))
}

fn stored_name(column: ColumnId) -> String {
    format!("C{column}")
}

fn column_named(stored_name: &str) -> Option<ColumnId> {
    stored_name.strip_prefix('C')?.parse().ok().map(ColumnId)
}

pub(crate) fn named_partition<'a>(table: &'a Table, name: &str) -> Result<&'a Partition> {
    let unknown = || Error::invalid(format!("Unknown partition '{name}' in table '{}'", table.name));
    table.partition(name).map(Arc::as_ref).ok_or_else(unknown)
}

/// The rows whose delete sign is set.
pub(crate) fn tombstones(signs: &ArrayRef) -> BooleanBuffer {
    let signs = signs.as_primitive::<Int8Type>();
    BooleanBuffer::collect_bool(signs.len(), |row| signs.value(row) == 1 && signs.is_valid(row))
}

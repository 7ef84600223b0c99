//! A table at one version, and the files that hold its rows.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ColumnId, DatabaseId, Partition, PartitionId, Scalar, Schema, SchemaId, TableId, TransactionId, Version};

#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub database_id: DatabaseId,
    pub database: String,
    pub name: String,
    pub version: Version,
    pub schema_id: SchemaId,
    pub schema: Arc<Schema>,
    /// In the order of their bounds.
    pub partitions: Vec<Arc<Partition>>,
    /// By version and then rank, which is the order in which their rows arrived.
    pub files: Vec<Arc<DataFile>>,
}

impl Table {
    /// Partition names ignore letter case.
    pub fn partition(&self, name: &str) -> Option<&Arc<Partition>> {
        self.partitions.iter().find(|partition| partition.spec.name.eq_ignore_ascii_case(name))
    }
}

/// An immutable Parquet file. It stays on disk while any `Arc` of this record lives.
#[derive(Debug)]
pub struct DataFile {
    pub partition: PartitionId,
    pub schema_id: SchemaId,
    pub transaction: TransactionId,
    pub version: Version,
    pub contents: FileContents,
}

/// What the writer of a file knows about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileContents {
    /// Relative to the data directory.
    pub path: String,
    /// Orders the files of one commit by the part of the source that they came from.
    pub rank: i64,
    /// Whether the whole file is in the order of the sort key that it was written under.
    pub sorted: bool,
    pub rows: u64,
    pub bytes: u64,
    pub block_bytes: u64,
    /// The CRC-32 of each block.
    pub checksums: Vec<u32>,
    /// One entry for each column that the file holds.
    pub columns: Vec<ColumnStatistics>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub column: ColumnId,
    pub nulls: Option<u64>,
    /// The exact least and greatest value, where they are known and short.
    pub range: Option<(Scalar, Scalar)>,
}

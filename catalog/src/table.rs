//! A table at one version, and the files that hold its rows.

use std::sync::Arc;

use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use crate::store::is_default;
use crate::{
    Bounds, ColumnId, DatabaseId, Error, FileId, InlineRows, Partition, PartitionId, PartitionSpec, Result, Scalar,
    Schema, SchemaId, TableId, TransactionId, Version, binary,
};

#[derive(Clone, Debug)]
pub struct Table {
    pub id: TableId,
    pub database_id: DatabaseId,
    pub database: String,
    pub name: String,
    pub created_at_ms: i64,
    pub version: Version,
    /// Every version from this one on can be read.
    pub oldest_version: Version,
    pub schema_id: SchemaId,
    pub schema: Arc<Schema>,
    /// In the order of their bounds.
    pub partitions: Vec<Arc<Partition>>,
    /// In the order in which their rows arrived.
    pub files: Vec<Arc<DataFile>>,
}

impl Table {
    /// Fails if the record of any of its files is damaged. Its rows may then be removed, but not read or added to.
    pub fn check_whole(&self) -> Result<()> {
        self.files.iter().try_for_each(|file| self.check_file(file))
    }

    pub(crate) fn check_file(&self, file: &DataFile) -> Result<()> {
        if !file.contents.is_damaged {
            return Ok(());
        }
        let Self { database, name, .. } = self;
        Err(Error::Damaged(format!(
            "the record of {} in table {database}.{name} fails its checksum",
            file.contents.path
        )))
    }

    /// Partition names ignore letter case.
    pub fn partition(&self, name: &str) -> Option<&Arc<Partition>> {
        self.partitions.iter().find(|partition| partition.spec.name.eq_ignore_ascii_case(name))
    }

    pub fn partition_covering(&self, bounds: &Bounds) -> Option<&Arc<Partition>> {
        self.partitions.iter().find(|partition| partition.spec.bounds.covers(bounds))
    }

    /// The partition for rows that a writer has described, or None if their commit will create it.
    pub fn place_for(&self, wanted: &PartitionSpec) -> Result<Option<PartitionId>> {
        if let Some(found) = self.partition_covering(&wanted.bounds) {
            return Ok(Some(found.id));
        }
        let problem = match self.partitions.iter().find(|other| other.spec.bounds.overlaps(&wanted.bounds)) {
            _ if !self.schema.partitioning.is_automatic() => "was dropped during the load".to_owned(),
            Some(other) => format!("would overlap partition {}", other.spec.name),
            None => return Ok(None),
        };
        Err(Error::Conflict(format!("partition {} of table {} {problem}", wanted.name, self.name)))
    }
}

/// Immutable rows, in a Parquet file or inline, and which of them have been deleted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DataFile {
    pub id: FileId,
    pub partition: PartitionId,
    pub schema_id: SchemaId,
    /// Of every row, unless the file has these as columns. Then the version is the newest among its inputs.
    pub transaction: TransactionId,
    pub version: Version,
    /// The file stays on disk while any `Arc` of this lives.
    pub contents: Arc<FileContents>,
    #[serde(with = "binary::bitmap")]
    pub dead: Arc<RoaringBitmap>,
}

impl DataFile {
    /// Orders the files of a partition by when their rows arrived.
    pub fn arrival(&self) -> (Version, i64, FileId) {
        (self.version, self.contents.rank, self.id)
    }

    pub fn is_inline(&self) -> bool {
        self.contents.inline.is_some()
    }

    pub fn is_wholly_dead_on_disk(&self) -> bool {
        !self.is_inline() && self.dead.len() == self.contents.rows
    }

    /// The least and greatest value of a lineage column, or None if the file has no such column.
    pub fn range_of(&self, column: ColumnId) -> Option<(i64, i64)> {
        match self.contents.columns.iter().find(|statistics| statistics.column == column)?.range {
            Some((Scalar::Int(least), Scalar::Int(greatest))) => Some((least as i64, greatest as i64)),
            _ => Some((0, i64::MAX)),
        }
    }

    /// The rows that a query sees.
    pub fn live_rows(&self) -> u64 {
        self.contents.rows - self.dead.union_len(&self.contents.tombstones)
    }
}

/// What the writer of a file knows about it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileContents {
    /// Relative to the data directory. For inline rows it is only a name.
    pub path: String,
    /// Orders the files of one commit by the part of the source that they came from.
    pub rank: i64,
    /// The columns by which the whole file is in order, if it is.
    pub sorted_by: Option<Vec<ColumnId>>,
    /// The cluster key by which its rows were chosen, if any.
    #[serde(skip_serializing_if = "is_default")]
    pub clustered_by: Vec<ColumnId>,
    pub rows: u64,
    pub bytes: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub row_groups: Vec<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub block_bytes: u64,
    /// The CRC-32 of each block.
    #[serde(skip_serializing_if = "is_default")]
    pub checksums: Vec<u32>,
    /// One entry for each column of a Parquet file. Inline rows have them for the key and partition columns.
    pub columns: Vec<ColumnStatistics>,
    /// The whole file, in order. Empty in a DUPLICATE KEY table.
    #[serde(skip_serializing_if = "is_default")]
    pub key_blocks: Vec<KeyBlock>,
    /// The rows that stand for a deleted key. Key look-ups see them, and queries do not.
    #[serde(with = "binary::bitmap", skip_serializing_if = "is_default")]
    pub tombstones: RoaringBitmap,
    #[serde(skip_serializing_if = "is_default")]
    pub inline: Option<InlineRows>,
    /// The stored record failed its checksum. This one only names the file.
    #[serde(skip)]
    pub is_damaged: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub column: ColumnId,
    pub nulls: Option<u64>,
    /// The exact least and greatest value, where they are known and short.
    pub range: Option<(Scalar, Scalar)>,
    /// The [scale](crate::ColumnType::scale) of the column's type then, without which the range means nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: u8,
    /// The registers of a HyperLogLog of the values, or nothing.
    #[serde(default, with = "binary::bytes", skip_serializing_if = "is_default")]
    pub sketch: Vec<u8>,
}

/// The stretch of a sorted file that one key look-up reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyBlock {
    pub start: u32,
    pub rows: u32,
    /// The leading bytes of its first and last key, in an encoding that sorts as the keys do.
    #[serde(with = "binary::bytes")]
    pub first: Vec<u8>,
    #[serde(with = "binary::bytes")]
    pub last: Vec<u8>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeats_keys: bool,
}

//! What exists in a data directory, and what has committed.
//!
//! The catalog is one SQLite database. Every change is one synced SQLite transaction, after which
//! the copy in memory is replaced, so a reader sees all of a change or none of it. Readers take an
//! [`Arc<Table>`](Table): an immutable snapshot that keeps its files on disk for as long as it lives.
//!
//! The catalog records paths and never touches the files they name. It tells the engine which to
//! delete: those of [unfinished transactions](Catalog::unfinished_transactions), and
//! [garbage](Catalog::unpinned_garbage).
//!
//! Records are stored as JSON, so the serialized form of every type here is part of the format.
//! This crate is internal to Wharf; embed `wharf-engine` instead.

mod accounts;
mod backends;
mod binary;
mod catalog;
mod column_type;
mod commit;
mod compaction;
mod copy;
mod deliveries;
mod dropped;
mod edit;
mod error;
mod exports;
mod files;
mod garbage;
mod globals;
mod ids;
mod job;
mod jobs;
mod migrations;
mod numbering;
mod partition;
mod prepared;
mod record;
mod renames;
mod resources;
mod retention;
mod reversal;
mod schema;
mod snapshots;
mod sources;
mod storage;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod transaction;
mod views;

pub use accounts::{Account, Accounts, Grant, Objects, PasswordHashes, Principal, Privilege, Target};
pub use binary::InlineRows;
pub use catalog::Catalog;
pub use column_type::ColumnType;
pub use compaction::Replacement;
pub use copy::CatalogCopy;
pub use deliveries::DeliveryMarker;
pub use edit::{Origin, TableEdit};
pub use error::{Error, Result};
pub use exports::{ExportJob, ExportState, ExportTotals};
pub use globals::Globals;
pub use ids::{BackendId, ColumnId, DatabaseId, FileId, JobId, PartitionId, SchemaId, TableId, TransactionId, Version};
pub use job::{Action, ColumnCount, Failure, FailureKind, Job, JobKind, JobState, Priority, RowCounts, Sample};
pub use jobs::JobFilter;
pub use partition::{Bounds, Partition, PartitionSpec, Partitioning, Scalar, TimeUnit};
pub use resources::Resource;
pub use retention::Tag;
pub use reversal::Reversal;
pub use schema::{Aggregate, Column, ColumnDefault, Distribution, Generated, KeyModel, Schema, is_same_name};
pub use snapshots::{Past, PastFile, SchemaChange, Snapshot};
pub use sources::{SourceChanges, SourceIdentity};
pub use storage::StorageRecord;
pub use table::{ColumnStatistics, DataFile, FileContents, KeyBlock, Table};
pub use transaction::{Commit, MergeRule, NewFile, Overwrite, PartialUpdate, TableCommit, Transaction};
pub use views::{StoredView, ViewColumn};

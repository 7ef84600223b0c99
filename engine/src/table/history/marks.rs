//! Which rows of a file were added or deleted when. A file is opened only if its record cannot tell.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use roaring::{MultiOps, RoaringBitmap};
use serde::{Deserialize, Serialize};
use wharf_catalog::{ColumnId, DataFile, PastFile, Schema, TransactionId, Version};

use super::after;
use crate::error::Result;
use crate::table::read::{FileReader, all_but};
use crate::table::{Storage, hidden};

/// Versions are no older than the one since which the file's deletions are known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Choice {
    VisibleAt(Version),
    AddedIn(RangeInclusive<i64>),
    DeletedIn(RangeInclusive<i64>),
    /// Visible at the version, and dead now.
    LostSince(Version),
    /// Deleted by the version, and added before it.
    DisplacedBy(Version),
    WrittenBy(TransactionId),
}

pub(super) struct Marks {
    storage: Arc<Storage>,
    schema: Arc<Schema>,
}

impl Marks {
    pub fn new(storage: &Arc<Storage>, schema: &Schema) -> Self {
        let without_columns = Schema { columns: Vec::new(), ..schema.clone() };
        Self { storage: storage.clone(), schema: Arc::new(hidden::with_lineage(&without_columns, 3)) }
    }

    pub async fn rows(&self, past: &PastFile, choice: Choice) -> Result<RoaringBitmap> {
        let file = &past.file;
        Ok(match choice {
            Choice::AddedIn(versions) => self.holding(file, ColumnId::VERSION, file.version.0, versions).await?,
            Choice::DeletedIn(versions) => self.deleted_in(past, versions).await?,
            Choice::WrittenBy(id) => self.holding(file, ColumnId::TRANSACTION, file.transaction.0, id.0..=id.0).await?,
            Choice::VisibleAt(version) => {
                let alive = if past.removed.is_none() { all_but(file, &file.dead) } else { RoaringBitmap::new() };
                self.added_by(file, version, alive | self.deleted_in(past, after(version)).await?).await?
            }
            Choice::LostSince(version) => {
                self.added_by(file, version, self.deleted_in(past, after(version)).await?).await?
            }
            Choice::DisplacedBy(version) => {
                self.added_by(file, Version(version.0 - 1), self.deleted_in(past, version.0..=version.0).await?).await?
            }
        })
    }

    /// Those of `rows` that the table had got by a version.
    async fn added_by(&self, file: &Arc<DataFile>, version: Version, rows: RoaringBitmap) -> Result<RoaringBitmap> {
        if rows.is_empty() {
            return Ok(rows);
        }
        Ok(rows - self.holding(file, ColumnId::VERSION, file.version.0, after(version)).await?)
    }

    async fn deleted_in(&self, past: &PastFile, versions: RangeInclusive<i64>) -> Result<RoaringBitmap> {
        let marked =
            past.deletions.iter().filter(|(version, _)| versions.contains(&version.0)).map(|(_, rows)| rows).union();
        let Some(removed) = past.removed else { return Ok(marked) };
        Ok(marked
            | (self.holding(&past.file, ColumnId::DELETED_VERSION, removed.0, versions).await? - &*past.file.dead))
    }

    /// `otherwise` is the value of every row of a file that lacks the column.
    async fn holding(
        &self,
        file: &Arc<DataFile>,
        column: ColumnId,
        otherwise: i64,
        wanted: RangeInclusive<i64>,
    ) -> Result<RoaringBitmap> {
        let ((least, greatest), all) =
            (file.range_of(column).unwrap_or((otherwise, otherwise)), all_but(file, &RoaringBitmap::new()));
        let mut found = RoaringBitmap::new();
        if greatest < *wanted.start() || *wanted.end() < least {
            return Ok(found);
        }
        if wanted.contains(&least) && wanted.contains(&greatest) {
            return Ok(all);
        }
        let (mut batches, mut start) =
            (FileReader::new(&self.storage, &self.schema, vec![column]).stream(file, &all), 0);
        while let Some(columns) = batches.try_next().await? {
            let values = columns[0].as_primitive::<Int64Type>().values();
            found.extend((start..).zip(values).filter(|(_, value)| wanted.contains(value)).map(|(row, _)| row));
            start += values.len() as u32;
        }
        Ok(found)
    }
}

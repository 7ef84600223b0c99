//! History files: dead rows with their lineage, in the order in which they arrived. They never change.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::TryStreamExt;
use roaring::{MultiOps, RoaringBitmap};
use wharf_catalog::{
    Bounds, DataFile, FileContents, KeyModel, PartitionSpec, Partitioning, PastFile, Schema, Table, Version,
};

use super::lineage::with_deleted_version;
use crate::error::{Error, ErrorKind, Result};
use crate::table::read::{FileReader, all_but};
use crate::table::{TableWriter, TransactionFiles, Warehouse, WriteTarget, WriterLimits, hidden};

/// Every flush may leave a history file, so a partition's small ones are joined once there are this many.
const MIN_JOINED: usize = 8;
const SMALL_FILE_BYTES: u64 = 1 << 20;

pub(in crate::table) struct HistoryWriter {
    /// Rows that were dead by this version are needed no longer.
    pub floor: Version,
    reader: FileReader,
    writer: TableWriter,
}

impl HistoryWriter {
    /// `columns` are the table's, with any that were dropped.
    pub fn new(
        warehouse: &Warehouse,
        table: &Table,
        columns: &Schema,
        floor: Version,
        (files, lane): (Arc<TransactionFiles>, usize),
    ) -> Self {
        let (model, key, sort_key, partitioning) = (KeyModel::Duplicate, Vec::new(), Vec::new(), Partitioning::None);
        let schema = Arc::new(Schema { model, key, sort_key, partitioning, ..hidden::with_lineage(columns, 3) });
        let reader = FileReader::new(
            &warehouse.machine.storage,
            &schema,
            schema.columns.iter().map(|column| column.id).collect(),
        );
        let partitions = vec![PartitionSpec { name: table.name.clone(), bounds: Bounds::All }];
        let target = Arc::new(WriteTarget { schema, partitions, ..WriteTarget::new(table) });
        let limits = WriterLimits { cores: 1, ..WriterLimits::new(&warehouse.machine, 2, None, false) };
        Self { floor, reader, writer: TableWriter::new(&warehouse.machine, target, files, lane, limits) }
    }

    /// Those that were dead at the version `read`.
    pub async fn take_dead_rows(&mut self, warehouse: &Warehouse, file: &Arc<DataFile>, read: Version) -> Result<()> {
        if file.dead.is_empty() {
            return Ok(());
        }
        let mut deletions = warehouse.catalog.deletions(file.id, self.floor)?;
        deletions.retain(|(version, _)| *version <= read);
        let rows = deletions.iter().map(|(_, rows)| rows).union();
        self.copy(&PastFile { file: file.clone(), deletions, removed: None }, &rows).await
    }

    async fn copy(&mut self, past: &PastFile, rows: &RoaringBitmap) -> Result<()> {
        let mut batches = with_deleted_version(&self.reader, past, rows);
        while let Some(columns) = batches.try_next().await? {
            self.push(columns).await?;
        }
        Ok(())
    }

    /// The columns, and then the three of lineage.
    pub async fn push(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        self.writer.push_columns(columns).await
    }

    pub async fn finish(self) -> Result<Vec<Arc<FileContents>>> {
        let mut files: Vec<_> = self.writer.finish().await?.into_iter().map(|file| file.contents).collect();
        files.sort_by_key(|contents| contents.rank);
        Ok(files)
    }
}

pub(in crate::table) async fn merge_small_files(warehouse: &Arc<Warehouse>, table: &Table) -> Result<()> {
    let mut partitions = HashMap::<_, Vec<_>>::new();
    for file in warehouse.blocking(|| warehouse.catalog.history_files(table.id, SMALL_FILE_BYTES))? {
        partitions.entry(file.partition).or_default().push(file);
    }
    for inputs in partitions.into_values().filter(|files| files.len() >= MIN_JOINED) {
        let ((floor, earlier), files) =
            (warehouse.catalog.kept_since(table)?, TransactionFiles::fresh(warehouse, table.id));
        let mut writer = HistoryWriter::new(
            warehouse,
            table,
            &hidden::with_dropped(&table.schema, &earlier),
            floor,
            (files.clone(), 0),
        );
        let write = async {
            for file in &inputs {
                writer
                    .copy(
                        &PastFile { file: file.clone(), deletions: Vec::new(), removed: None },
                        &all_but(file, &file.dead),
                    )
                    .await?;
            }
            writer.finish().await
        };
        let written = warehouse.stopping.run_until_cancelled(write).await.unwrap_or_else(|| Err(Error::interrupted()));
        let outcome = written.and_then(|outputs| {
            Ok(warehouse
                .blocking(|| warehouse.catalog.replace_history(table.id, files.transaction.id, &inputs, &outputs))?)
        });
        files.settle(&outcome);
        outcome.or_else(|error| if error.kind() == ErrorKind::Conflict { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

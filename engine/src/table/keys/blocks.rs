//! Key blocks: the catalog knows the first and last key of every few thousand rows of a sorted file,
//! so a look-up reads two pages of each key column. The blocks last read stay in memory.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray};
use roaring::RoaringBitmap;
use wharf_catalog::{Column, ColumnId, DataFile, KeyBlock, Schema};

use super::encoding::{bound, encode};
use crate::error::{Error, Result};
use crate::table::Storage;
use crate::table::cache::Cache;
use crate::table::merge::Run;
use crate::table::read::FileReader;

const BLOCK_ROWS: usize = 16 << 10;

pub(in crate::table) type Block = Run<BlockRows>;

pub(in crate::table) struct BlockRows {
    pub start: u32,
    /// The encoded values that decide between two rows of a key.
    pub order: Option<BinaryArray>,
}

/// The blocks of one row group.
pub(in crate::table) fn describe_blocks(key: &[ArrayRef]) -> Result<Vec<KeyBlock>> {
    let describe = |offset: usize| {
        let rows = BLOCK_ROWS.min(key[0].len() - offset);
        let keys = encode(&key.iter().map(|column| column.slice(offset, rows)).collect::<Vec<_>>())?;
        Ok(KeyBlock {
            start: offset as u32,
            rows: rows as u32,
            first: bound(keys.value(0)).to_vec(),
            last: bound(keys.value(rows - 1)).to_vec(),
            repeats_keys: (1..rows).any(|row| keys.value(row - 1) == keys.value(row)),
        })
    };
    (0..key[0].len()).step_by(BLOCK_ROWS).map(describe).collect()
}

/// The blocks of a file that may hold a key between two bounds.
pub(super) fn overlapping(file: &DataFile, first: &[u8], last: &[u8]) -> Range<usize> {
    let blocks = &file.contents.key_blocks;
    let start = blocks.partition_point(|block| *block.last < *first);
    start..start + blocks[start..].partition_point(|block| *block.first <= *last)
}

/// Whether the records alone show that no key is in the files twice.
pub(in crate::table) fn are_distinct<'a>(files: impl Iterator<Item = &'a Arc<DataFile>>, order: &[ColumnId]) -> bool {
    let mut blocks = Vec::new();
    for file in files {
        if file.contents.sorted_by.as_deref() != Some(order) {
            return false;
        }
        blocks.extend(file.contents.key_blocks.iter().map(|block| (file.partition, block)));
    }
    blocks.sort_unstable_by_key(|&(partition, block)| (partition, &block.first));
    blocks.iter().all(|(_, block)| !block.repeats_keys)
        && blocks.is_sorted_by(|(partition, block), (other, next)| partition != other || block.last < next.first)
}

/// By the block's first row, and the column of its order.
pub(in crate::table) type BlockCache = Cache<(u32, Option<ColumnId>), Arc<Block>>;

pub(super) struct BlockReader {
    storage: Arc<Storage>,
    /// Of the key, and then of the order.
    reader: FileReader,
    key_columns: usize,
    order: Option<ColumnId>,
}

impl BlockReader {
    pub fn new(storage: &Arc<Storage>, schema: &Arc<Schema>, order: Option<&Column>) -> Self {
        let columns = schema.columns_with(&schema.key).into_iter().chain(order).map(|column| column.id).collect();
        let (reader, order) = (FileReader::new(storage, schema, columns), order.map(|column| column.id));
        Self { storage: storage.clone(), reader, key_columns: schema.key.len(), order }
    }

    pub async fn read(&self, file: &Arc<DataFile>, block: usize) -> Result<Arc<Block>> {
        let KeyBlock { start, rows, .. } = file.contents.key_blocks[block];
        // Inline rows are in memory already, and soon gone.
        let cache_key = (!file.is_inline()).then_some((start, self.order));
        let cache = &self.storage.key_blocks;
        if let Some(block) = cache_key.and_then(|key| cache.get(&file.contents, key)) {
            return Ok(block);
        }
        let mut positions = RoaringBitmap::new();
        positions.insert_range(start..start + rows);
        let columns = self.reader.gather(file, &positions).await?;
        if columns[0].len() != rows as usize {
            return Err(Error::storage(format!("The stored file {} lacks some of its keys", file.contents.path)));
        }
        let (key, order) = columns.split_at(self.key_columns);
        let order = self.order.map(|_| encode(order)).transpose()?;
        let block = Arc::new(Run { keys: encode(key)?, rows: BlockRows { start, order } });
        let bytes = block.rows.order.iter().chain([&block.keys]).map(Array::get_buffer_memory_size).sum();
        cache_key.into_iter().for_each(|key| cache.put(&file.contents, key, block.clone(), bytes));
        Ok(block)
    }
}

//! Decides which row of each key wins: the greatest by sequence, then commit, then place in the source.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::Array;
use futures::{StreamExt, stream};
use roaring::RoaringBitmap;
use wharf_catalog::{ColumnId, DataFile, KeyBlock, MergeRule, Table};

use super::blocks::{Block, BlockReader, BlockRows, overlapping};
use super::encoding::{NULL, bound};
use crate::error::{Error, Result};
use crate::table::Storage;
use crate::table::merge::{Merge, Stretch};

/// The rows that a commit makes dead.
#[derive(Debug, Default)]
pub(in crate::table) struct Resolution {
    /// By path.
    pub losers: HashMap<String, RoaringBitmap>,
    /// The stored files in which a row beat one of the load's.
    pub defenders: Vec<Arc<DataFile>>,
}

/// A row of one of a [`Resolver`]'s files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub file: usize,
    pub row: u32,
}

/// A row of the load has taken its key, perhaps only until the next one does.
pub(super) struct Win {
    pub winner: Place,
    pub replaced: Option<Place>,
}

#[derive(Clone, Copy)]
struct Holder<'a> {
    place: Place,
    order: &'a [u8],
}

/// Works through the files that a load wrote for one partition.
pub(in crate::table) struct Resolver {
    /// The stored files, and then those of the load in the order of the source.
    pub(super) files: Vec<Arc<DataFile>>,
    pub(super) stored_files: usize,
    rule: MergeRule,
    blocks: Arc<BlockReader>,
    incoming: Merge<BlockRows>,
    losers: Vec<RoaringBitmap>,
    defenders: BTreeSet<usize>,
    /// The key at which the last stretch ended, with its holder and that row's order.
    unfinished: Option<(Vec<u8>, Place, Vec<u8>)>,
}

impl Resolver {
    pub fn new(
        storage: &Arc<Storage>,
        table: &Table,
        rule: &MergeRule,
        mut files: Vec<Arc<DataFile>>,
        written: &[Arc<DataFile>],
    ) -> Result<Self> {
        let dropped = || Error::invalid("The merge_condition column was dropped during the load");
        let order = match rule.condition {
            Some(column) => Some(table.schema.column_with(column).ok_or_else(dropped)?),
            None => table.schema.column_with(ColumnId::SEQUENCE).filter(|_| !rule.ignores_sequence),
        };
        let (blocks, stored_files) = (Arc::new(BlockReader::new(storage, &table.schema, order)), files.len());
        files.extend_from_slice(written);
        // A load in key order into an empty table reads nothing at all.
        let is_contested = |block: &KeyBlock| {
            let mut meetings = files.iter().flat_map(|other| overlapping(other, &block.first, &block.last));
            rule.partial.is_some() || block.repeats_keys || meetings.nth(1).is_some()
        };
        let contested = |file: &Arc<DataFile>| {
            let indexes: Vec<_> =
                (0..file.contents.key_blocks.len()).filter(|&at| is_contested(&file.contents.key_blocks[at])).collect();
            let (file, blocks) = (file.clone(), blocks.clone());
            let read = move |block| {
                let (file, blocks) = (file.clone(), blocks.clone());
                async move { blocks.read(&file, block).await }
            };
            stream::iter(indexes).then(read).boxed()
        };
        Ok(Self {
            incoming: Merge::new(written.iter().map(contested)),
            losers: vec![RoaringBitmap::new(); files.len()],
            files,
            stored_files,
            rule: rule.clone(),
            blocks,
            defenders: BTreeSet::new(),
            unfinished: None,
        })
    }

    /// Decides the keys that are left, and adds the outcome to `resolution`.
    pub async fn finish(mut self, resolution: &mut Resolution) -> Result<()> {
        while self.next_wins().await?.is_some() {}
        resolution.defenders.extend(self.defenders.iter().map(|&file| self.files[file].clone()));
        for (file, losers) in self.files.iter().zip(self.losers).filter(|(_, losers)| !losers.is_empty()) {
            *resolution.losers.entry(file.contents.path.clone()).or_default() |= losers;
        }
        Ok(())
    }

    /// Decides the next stretch of keys.
    pub(super) async fn next_wins(&mut self) -> Result<Option<Vec<Win>>> {
        let Some(stretch) = self.incoming.next().await? else { return Ok(None) };
        let (orders, found) = self.find_stored(&stretch).await?;
        let unfinished = self.unfinished.take();
        let mut current = unfinished.as_ref().map(|(key, place, order)| (&key[..], Holder { place: *place, order }));
        let mut wins = Vec::new();
        for (entry, stored) in stretch.rows.iter().zip(found) {
            let (key, (source, block)) = (stretch.key(entry), &stretch.runs[entry.0]);
            let mut challenger = holder(self.stored_files + source, block, entry.1);
            let held = current.filter(|(last_key, _)| *last_key == key).map(|(_, held)| held);
            let held = held.or_else(|| stored.map(|(place, order)| Holder { place, order: &orders[order] }));
            if let Some(held) = held {
                // A partial update that gives no sequence keeps the stored one.
                let inherits = self.rule.partial.is_some() && self.rule.condition.is_none() && challenger.order == NULL;
                if inherits && !self.is_tombstone(held.place) {
                    challenger.order = held.order;
                }
                if !inherits && !self.beats(challenger, held) {
                    self.losers[challenger.place.file].insert(challenger.place.row);
                    self.defenders.extend(Some(held.place.file).filter(|&file| file < self.stored_files));
                    current = Some((key, held));
                    continue;
                }
                self.losers[held.place.file].insert(held.place.row);
            }
            wins.push(Win { winner: challenger.place, replaced: held.map(|held| held.place) });
            current = Some((key, challenger));
        }
        self.unfinished = current.map(|(key, held)| (key.to_vec(), held.place, held.order.to_vec()));
        // Cached blocks never wait, and other work must get its turn.
        tokio::task::consume_budget().await;
        Ok(Some(wins))
    }

    /// A condition guards upserts alone, and a deleted key has no value to guard.
    fn beats(&self, challenger: Holder, held: Holder) -> bool {
        challenger.order >= held.order
            || (self.rule.condition.is_some() && (self.is_tombstone(challenger.place) || self.is_tombstone(held.place)))
    }

    pub(super) fn is_tombstone(&self, place: Place) -> bool {
        self.files[place.file].contents.tombstones.contains(place.row)
    }

    /// For each row, the stored row that holds its key, and where that row's order is in the bytes.
    async fn find_stored(
        &mut self,
        stretch: &Stretch<BlockRows>,
    ) -> Result<(Vec<u8>, Vec<Option<(Place, Range<usize>)>>)> {
        let (rows, key) = (&stretch.rows, |row| stretch.key(row));
        let (mut orders, mut found) = (Vec::new(), vec![None; rows.len()]);
        let (first, last) = (bound(key(&rows[0])), bound(key(&rows[rows.len() - 1])));
        // Keys that were just written are the likeliest to be written again.
        for (index, file) in self.files[..self.stored_files].iter().enumerate().rev() {
            for at in overlapping(file, first, last) {
                let KeyBlock { first, last, .. } = &file.contents.key_blocks[at];
                let start = rows.partition_point(|row| *bound(stretch.key(row)) < **first);
                let end = rows.partition_point(|row| *bound(stretch.key(row)) <= **last);
                if found[start..end].iter().all(Option::is_some) {
                    continue;
                }
                let (block, mut from) = (self.blocks.read(file, at).await?, 0);
                for (row, found) in
                    rows[start..end].iter().zip(&mut found[start..end]).filter(|(_, found)| found.is_none())
                {
                    from = block.seek(from, |stored| stored < key(row));
                    let holds_key = |stored| stored < block.keys.len() && block.keys.value(stored) == key(row);
                    while holds_key(from) && file.dead.contains(block.rows.start + from as u32) {
                        from += 1;
                    }
                    if holds_key(from) {
                        let Holder { place, order } = holder(index, &block, from);
                        *found = Some((place, orders.len()..orders.len() + order.len()));
                        orders.extend_from_slice(order);
                    }
                }
            }
        }
        Ok((orders, found))
    }
}

fn holder(file: usize, block: &Block, row: usize) -> Holder<'_> {
    let order = block.rows.order.as_ref().map_or(&[][..], |order| order.value(row));
    Holder { place: Place { file, row: block.rows.start + row as u32 }, order }
}

//! From written files to a new version of each table.
//!
//! A large load finds the rows that it replaces before it locks the table, and under the lock looks
//! only into the files that have appeared since. Small commits queue for the lock. Whichever gets it
//! resolves them all in turn, each against those before it, and stores them with one sync.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::oneshot;
use wharf_catalog::{Commit, DataFile, Job, KeyModel, NewFile, Overwrite, Sample, Table, TableCommit, TableId};

use super::keys::{Resolution, Resolver, complete_rows};
use super::read::all_but;
use super::{TableLock, TableWriter, TransactionFiles, WriteTarget, WriterLimits, compaction};
use crate::error::{Error, Result};
use crate::table::Warehouse;

pub(super) type Queued = (PendingCommit, oneshot::Sender<Result<()>>);

/// A table's files, with those of the commits that will share a sync.
type Files = Vec<Arc<DataFile>>;

pub(crate) struct PendingCommit {
    commit: Commit,
    /// What was found before the lock, with the files that were searched.
    early: HashMap<TableId, (Resolution, Files)>,
    /// Those of partial updates.
    rewrites: Vec<Arc<TransactionFiles>>,
}

impl PendingCommit {
    /// Does what needs no lock. It changes nothing, so it may be dropped at any point.
    pub async fn new(commit: Commit, warehouse: &Arc<Warehouse>) -> Result<Self> {
        let mut early = HashMap::new();
        for change in commit.tables.iter().filter(|change| !change.files.is_empty()) {
            compaction::wait_for_room(warehouse, change.table).await;
            let table = warehouse.catalog.table_for(change)?;
            if table.schema.model.is_keyed() && change.merge.partial.is_none() && !is_inline(change) {
                let mut resolution = Resolution::default();
                resolve(warehouse, &table, change, &table.files, &mut resolution).await?;
                early.insert(table.id, (resolution, table.files.clone()));
            }
        }
        Ok(Self { commit, early, rewrites: Vec::new() })
    }

    /// The job's final state and its receipt commit with the rows.
    pub fn end_job(&mut self, job: Job, samples: Vec<Sample>) {
        (self.commit.job, self.commit.samples) = (job, samples);
    }

    /// Must be awaited to its end. `lock` is that of its one table, if the caller holds it.
    pub async fn commit(self, warehouse: &Arc<Warehouse>, lock: Option<TableLock>) -> Result<()> {
        let tables: Vec<_> = self.commit.tables.iter().map(|change| change.table).collect();
        let (answer, outcome) = oneshot::channel();
        if lock.is_none() && self.can_share_a_sync() {
            let (gate, warehouse) = (warehouse.gates.of(tables[0]), warehouse.clone());
            let mut queue = gate.queue.lock();
            queue.push((self, answer));
            if queue.len() == 1 {
                let gate = gate.clone();
                warehouse.clone().spawn(async move {
                    let _lock = gate.lock.lock().await;
                    let group = std::mem::take(&mut *gate.queue.lock());
                    commit_together(&warehouse, group).await;
                });
            }
        } else {
            let _locks = if let Some(lock) = lock { vec![lock] } else { warehouse.gates.lock_all(tables).await };
            commit_together(warehouse, vec![(self, answer)]).await;
        }
        outcome.await.unwrap_or_else(|_| Err(Error::internal("internal error in a commit; see the server's log")))
    }

    /// Such a commit cannot be refused once it is resolved, so it cannot take the others with it.
    fn can_share_a_sync(&self) -> bool {
        matches!(self.commit.tables.as_slice(), [change] if is_inline(change) && !self.commit.is_prepared
            && change.overwrites.is_none() && change.sources == Default::default())
    }

    async fn settle(&mut self, warehouse: &Arc<Warehouse>, pending: &mut HashMap<TableId, Files>) -> Result<()> {
        for index in 0..self.commit.tables.len() {
            let change = &self.commit.tables[index];
            let table = warehouse.catalog.table_for(change)?;
            change.files.iter().try_for_each(|file| table.place_for(&file.partition).map(drop))?;
            if !table.schema.model.is_keyed() || change.files.is_empty() {
                continue;
            }
            let stored = pending.entry(table.id).or_insert_with(|| table.files.clone());
            let mut resolution = match change.merge.partial {
                Some(_) => self.complete_partial_rows(warehouse, &table, index, stored).await?,
                None => recheck(warehouse, &table, change, stored, self.early.remove(&table.id)).await?,
            };
            let change = &mut self.commit.tables[index];
            if table.schema.model == KeyModel::Primary {
                // Only a sequence needs to remember a deleted key.
                for NewFile { contents, .. } in change.files.iter().filter(|file| !file.contents.tombstones.is_empty())
                {
                    *resolution.losers.entry(contents.path.clone()).or_default() |= &contents.tombstones;
                }
            }
            stored.extend(change.files.iter().map(|file| unstored(&table, file)));
            for (path, losers) in resolution.losers {
                // An early loser's file may have been compacted. Its successor was searched instead.
                if let Some(file) = stored.iter_mut().rfind(|file| file.contents.path == path) {
                    *Arc::make_mut(&mut Arc::make_mut(file).dead) |= &losers;
                    change.deletions.push((path, losers));
                }
            }
        }
        Ok(())
    }

    async fn complete_partial_rows(
        &mut self,
        warehouse: &Arc<Warehouse>,
        table: &Table,
        index: usize,
        stored: &Files,
    ) -> Result<Resolution> {
        let (change, rewrite) = (&mut self.commit.tables[index], TransactionFiles::fresh(warehouse, table.id));
        self.commit.other_markers.push(rewrite.transaction.id);
        self.rewrites.push(rewrite.clone());
        let limits = WriterLimits::new(&warehouse.machine, 1, None, is_inline(change));
        let mut writer = TableWriter::new(&warehouse.machine, Arc::new(WriteTarget::new(table)), rewrite, 0, limits);
        let mut resolution = Resolution::default();
        for (stored, written) in by_partition(table, change, stored) {
            let mut resolver = Resolver::new(&warehouse.machine.storage, table, &change.merge, stored, &written)?;
            if let Some(update) = &change.merge.partial {
                complete_rows(&mut resolver, &warehouse.machine.storage, table, update, &mut writer).await?;
            }
            resolver.finish(&mut resolution).await?;
        }
        for staged in std::mem::replace(&mut change.files, writer.finish().await?) {
            let path = staged.contents.path.clone();
            if resolution.defenders.is_empty() {
                resolution.losers.remove(&path);
                self.commit.discarded.extend(staged.contents.inline.is_none().then_some(path));
            } else {
                // Like any row that loses to a stored one, these are stored dead on arrival.
                resolution.losers.insert(path, all_but(&unstored(table, &staged), &Default::default()));
                change.files.push(staged);
            }
        }
        change.schema_id = table.schema_id;
        Ok(resolution)
    }
}

/// The caller holds the lock of every table.
async fn commit_together(warehouse: &Arc<Warehouse>, group: Vec<Queued>) {
    let (mut files, mut commits, mut waiting) = (HashMap::new(), Vec::new(), Vec::new());
    for (mut pending, answer) in group {
        match pending.settle(warehouse, &mut files).await {
            Ok(()) => {
                commits.push(pending.commit);
                waiting.push((pending.rewrites, answer));
            }
            Err(error) => {
                pending.rewrites.iter().for_each(|rewrite| rewrite.roll_back());
                _ = answer.send(Err(error));
            }
        }
    }
    let tables: HashSet<_> = commits.iter().flat_map(|commit| &commit.tables).map(|change| change.table).collect();
    let outcome = warehouse.blocking(|| warehouse.catalog.commit(commits)).map_err(Error::from);
    for (rewrites, answer) in waiting {
        rewrites.iter().for_each(|rewrite| rewrite.settle(&outcome));
        _ = answer.send(outcome.clone());
    }
    tables.into_iter().for_each(|table| compaction::wake(warehouse, table));
}

/// Early losers stay losers, unless a stored row that beat one of them has gone.
async fn recheck(
    warehouse: &Warehouse,
    table: &Table,
    change: &TableCommit,
    stored: &Files,
    early: Option<(Resolution, Files)>,
) -> Result<Resolution> {
    let is_unchanged =
        |was: &Arc<DataFile>| stored.iter().any(|file| file.id == was.id && file.dead.len() == was.dead.len());
    let Some((mut resolution, searched)) = early.filter(|(early, _)| early.defenders.iter().all(is_unchanged)) else {
        let mut resolution = Resolution::default();
        return resolve(warehouse, table, change, stored, &mut resolution).await.map(|()| resolution);
    };
    let searched: HashSet<_> = searched.iter().map(|file| file.id).collect();
    let newer: Files = stored.iter().filter(|file| !searched.contains(&file.id)).cloned().collect();
    if !newer.is_empty() {
        resolve(warehouse, table, change, &newer, &mut resolution).await?;
    }
    Ok(resolution)
}

async fn resolve(
    warehouse: &Warehouse,
    table: &Table,
    change: &TableCommit,
    stored: &Files,
    resolution: &mut Resolution,
) -> Result<()> {
    for (stored, written) in by_partition(table, change, stored) {
        Resolver::new(&warehouse.machine.storage, table, &change.merge, stored, &written)?.finish(resolution).await?;
    }
    Ok(())
}

/// The stored files that outlive the commit and its own, for each partition that it writes to.
fn by_partition(table: &Table, change: &TableCommit, stored: &Files) -> Vec<(Files, Files)> {
    let mut groups = HashMap::<_, Files>::new();
    for file in &change.files {
        // Two calls of one transaction may describe a partition differently, if it was made in between.
        let bounds =
            table.partition_covering(&file.partition.bounds).map_or(&file.partition.bounds, |it| &it.spec.bounds);
        groups.entry(bounds).or_default().push(unstored(table, file));
    }
    let is_kept = |file: &DataFile| match &change.overwrites {
        None => true,
        Some(Overwrite::Table | Overwrite::Written) => false,
        Some(Overwrite::Partitions(emptied)) => !emptied.contains(&file.partition),
    };
    let with_stored = |mut written: Files| {
        written.sort_by_key(|file| file.contents.rank);
        let may_hold_keys = |file: &&Arc<DataFile>| {
            file.partition == written[0].partition && file.dead.len() < file.contents.rows && is_kept(file)
        };
        (stored.iter().filter(may_hold_keys).cloned().collect(), written)
    };
    groups.into_values().map(with_stored).collect()
}

/// Partitions that do not exist yet share one id. That does no harm, since no key is in two of them.
fn unstored(table: &Table, file: &NewFile) -> Arc<DataFile> {
    let partition = table.partition_covering(&file.partition.bounds).map(|partition| partition.id).unwrap_or_default();
    Arc::new(DataFile { partition, contents: file.contents.clone(), ..DataFile::default() })
}

fn is_inline(change: &TableCommit) -> bool {
    change.files.iter().all(|file| file.contents.inline.is_some())
}

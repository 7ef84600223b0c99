//! What orders the writers of one table. Readers never come here.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Notify, OwnedMutexGuard};
use wharf_catalog::TableId;

use super::commit::Queued;

/// While it is held, no other statement, load or compaction changes the table's rows or files.
pub(crate) type TableLock = OwnedMutexGuard<()>;

#[derive(Default)]
pub(crate) struct Gates(Mutex<HashMap<TableId, Arc<Gate>>>);

#[derive(Default)]
pub(super) struct Gate {
    pub lock: Arc<AsyncMutex<()>>,
    /// Small commits that wait for the lock. They all commit together when one of them gets it.
    pub queue: Mutex<Vec<Queued>>,
    /// A flush takes inline rows and a compaction takes files, so neither waits for the other.
    pub flushing: Arc<AsyncMutex<()>>,
    pub compacting: Arc<AsyncMutex<()>>,
    /// Wakes the writers that wait for either.
    pub relieved: Notify,
}

impl Gates {
    pub(super) fn of(&self, table: TableId) -> Arc<Gate> {
        self.0.lock().entry(table).or_default().clone()
    }

    pub async fn lock(&self, table: TableId) -> TableLock {
        self.of(table).lock.clone().lock_owned().await
    }

    /// Always in the order of their ids, so that two callers cannot wait for each other.
    pub async fn lock_all(&self, mut tables: Vec<TableId>) -> Vec<TableLock> {
        tables.sort_unstable();
        tables.dedup();
        let mut locks = Vec::new();
        for table in tables {
            locks.push(self.lock(table).await);
        }
        locks
    }

    /// Forgets the gates that nobody is at.
    pub fn tidy(&self) {
        let is_held =
            |gate: &Gate| [&gate.lock, &gate.flushing, &gate.compacting].iter().any(|lock| Arc::strong_count(lock) > 1);
        self.0.lock().retain(|_, gate| Arc::strong_count(gate) > 1 || is_held(gate));
    }
}

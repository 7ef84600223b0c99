//! Keeps the process within its memory limit.
//!
//! | Who | Does what |
//! | --- | --- |
//! | Operators and load buffers | Reserve from a [`pool`] of 60% of the limit, and spill or flush when it refuses |
//! | The [`watch`] | Reads the resident size, since the pool sees neither batches in flight nor what the allocator keeps |
//! | Loads and new queries | [Wait](Memory::paced) in turn while memory is tight |
//! | A query that runs out | Runs again [frugally](Thrift::Frugal), and fails only if that does not fit either |

mod pool;
mod watch;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use datafusion::execution::memory_pool::MemoryPool;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

use self::pool::{FrugalPool, SharedPool};
pub(crate) use self::watch::resident_bytes;
use crate::error::{Error, ErrorKind};

const POOL_PERCENT: u64 = 60;
/// How long each waiter holds up the rest. It is bounded, so that memory which nobody frees stops nobody for good.
const PACE: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(crate) struct Memory {
    pool: Arc<SharedPool>,
    pacing: AsyncMutex<()>,
    frugal_turn: Arc<AsyncMutex<()>>,
    /// From the oldest.
    claims: Mutex<Vec<Weak<Claim>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thrift {
    Usual,
    /// One at a time, on one lane, with joins that sort, and with a pool that no other query can take from.
    Frugal,
}

/// A running query, which may be evicted to free its memory.
#[derive(Debug)]
pub(crate) struct Claim {
    /// Cancelled by an eviction, as by a KILL.
    pub stopped: CancellationToken,
    is_evicted: AtomicBool,
    has_given_rows: AtomicBool,
    since: Instant,
    frugal_turn: Option<OwnedMutexGuard<()>>,
}

impl Memory {
    /// With `release`, the whole process is watched for as long as this lives.
    pub fn new(limit_bytes: u64, release: Option<fn()>) -> Arc<Self> {
        let capacity = (limit_bytes / 100 * POOL_PERCENT).try_into().unwrap_or(usize::MAX);
        let (pacing, frugal_turn, claims) = Default::default();
        let memory = Arc::new(Self { pool: Arc::new(SharedPool::new(capacity)), pacing, frugal_turn, claims });
        if let Some(Err(error)) = release.map(|release| watch::start(Arc::downgrade(&memory), limit_bytes, release)) {
            tracing::warn!(%error, "cannot watch the process's memory, so the limit covers only what operators reserve");
        }
        memory
    }

    pub fn pool(&self, thrift: Thrift) -> Arc<dyn MemoryPool> {
        match thrift {
            Thrift::Usual => self.pool.clone(),
            Thrift::Frugal => Arc::new(FrugalPool::new(self.pool.clone())),
        }
    }

    /// The same items, held back while memory is tight.
    pub fn paced<T: Send + 'static>(self: Arc<Self>, items: BoxStream<'static, T>) -> BoxStream<'static, T> {
        let next = |(mut items, memory): (BoxStream<'static, T>, Arc<Self>)| async move {
            let item = items.next().await?;
            memory.pace().await;
            Some((item, (items, memory)))
        };
        stream::unfold((items, self), next).fuse().boxed()
    }

    async fn pace(&self) {
        if self.pool.is_tight() {
            let _turn = self.pacing.lock().await;
            if self.pool.is_tight() {
                tokio::time::sleep(PACE).await;
            }
        }
    }

    pub async fn claim(&self, thrift: Thrift, killed: &CancellationToken) -> Arc<Claim> {
        let frugal_turn =
            if thrift == Thrift::Frugal { Some(self.frugal_turn.clone().lock_owned().await) } else { None };
        self.pace().await;
        let (is_evicted, has_given_rows) = Default::default();
        let claim = Arc::new(Claim {
            stopped: killed.child_token(),
            is_evicted,
            has_given_rows,
            since: Instant::now(),
            frugal_turn,
        });
        let mut claims = self.claims.lock();
        claims.retain(|other| other.strong_count() > 0);
        claims.push(Arc::downgrade(&claim));
        claim
    }
}

impl Claim {
    pub fn thrift(&self) -> Thrift {
        if self.frugal_turn.is_some() { Thrift::Frugal } else { Thrift::Usual }
    }

    /// From here on it cannot be run again.
    pub fn note_rows_given(&self) {
        self.has_given_rows.store(true, Ordering::Relaxed);
    }

    /// Gives an eviction as the cause of the interruption that it led to.
    pub fn explain(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Interrupted if self.is_evicted.load(Ordering::Acquire) => {
                out_of_memory("the server reached its limit")
            }
            _ => error,
        }
    }

    fn evict(&self) {
        self.is_evicted.store(true, Ordering::Release);
        self.stopped.cancel();
    }
}

fn out_of_memory(cause: &str) -> Error {
    let advice = "read fewer rows or columns at once, or raise --memory-limit";
    Error::new(ErrorKind::Exhausted, format!("The query does not fit in memory ({cause}); {advice}"))
}

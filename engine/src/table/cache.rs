//! Keeps what was last read from files, within a number of bytes.
//!
//! A path is never reused and a file never changes, so an entry is never stale.

use std::hash::Hash;

use datafusion::execution::cache::lru_queue::LruQueue;
use parking_lot::Mutex;

/// What an entry costs besides its value.
const ENTRY_BYTES: usize = 512;

pub(super) struct Cache<K: Eq + Hash + Clone, V> {
    limit_bytes: usize,
    /// With the sum of their bytes.
    entries: Mutex<(LruQueue<K, Entry<V>>, usize)>,
}

/// A value and its bytes.
type Entry<V> = (V, usize);

impl<K: Eq + Hash + Clone, V: Clone> Cache<K, V> {
    pub fn new(limit_bytes: u64) -> Self {
        Self { limit_bytes: limit_bytes as usize, entries: Mutex::new((LruQueue::new(), 0)) }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.entries.lock().0.get(key).map(|(value, _)| value.clone())
    }

    pub fn put(&self, key: K, value: V, bytes: usize) {
        let (entries, total) = &mut *self.entries.lock();
        *total += ENTRY_BYTES + bytes;
        *total -= entries.put(key, (value, ENTRY_BYTES + bytes)).map_or(0, |(_, bytes)| bytes);
        while *total > self.limit_bytes
            && let Some((_, (_, bytes))) = entries.pop()
        {
            *total -= bytes;
        }
    }
}

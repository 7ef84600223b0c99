//! Keeps what was last read from files, within a number of bytes.
//!
//! A path is never reused and a file never changes, so an entry is never stale.

use std::hash::Hash;
use std::sync::{Arc, Weak};

use datafusion::execution::cache::lru_queue::LruQueue;
use parking_lot::Mutex;
use wharf_catalog::FileContents;

/// What an entry costs besides its value.
const ENTRY_BYTES: usize = 512;

/// `Part` tells apart the entries of one file.
pub(super) struct Cache<Part: Eq + Hash + Clone, V> {
    limit_bytes: usize,
    /// With the sum of their bytes.
    entries: Mutex<(Entries<Part, V>, usize)>,
}

type Entries<Part, V> = LruQueue<(String, Part), Entry<V>>;

struct Entry<V> {
    value: V,
    bytes: usize,
    file: Weak<FileContents>,
}

impl<Part: Eq + Hash + Clone, V: Clone> Cache<Part, V> {
    pub fn new(limit_bytes: u64) -> Self {
        Self { limit_bytes: limit_bytes as usize, entries: Mutex::new((LruQueue::new(), 0)) }
    }

    pub fn get(&self, file: &FileContents, part: Part) -> Option<V> {
        let key = (file.path.clone(), part);
        self.entries.lock().0.get(&key).map(|entry| entry.value.clone())
    }

    pub fn put(&self, file: &Arc<FileContents>, part: Part, value: V, bytes: usize) {
        let entry = Entry { value, bytes: ENTRY_BYTES + bytes, file: Arc::downgrade(file) };
        let (entries, total) = &mut *self.entries.lock();
        *total += entry.bytes;
        *total -= entries.put((file.path.clone(), part), entry).map_or(0, |replaced| replaced.bytes);
        while *total > self.limit_bytes
            && let Some((_, oldest)) = entries.pop()
        {
            *total -= oldest.bytes;
        }
    }

    /// Drops the entries of files whose record no table and no query holds.
    pub fn tidy(&self) {
        let (entries, total) = &mut *self.entries.lock();
        let unused = entries.list_entries().into_iter().filter(|(_, entry)| entry.file.strong_count() == 0);
        for key in unused.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            *total -= entries.remove(&key).map_or(0, |entry| entry.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_go_with_their_file() {
        let [kept, deleted] = ["a", "b"].map(|path| FileContents { path: path.to_owned(), ..FileContents::default() });
        let (cache, held) = (Cache::new(1 << 20), Arc::new(kept));
        cache.put(&held, 1, 'a', 10);
        cache.put(&Arc::new(deleted.clone()), 1, 'b', 20);
        assert_eq!(cache.get(&deleted, 1), Some('b'));
        cache.tidy();
        assert_eq!((cache.get(&held, 1), cache.get(&deleted, 1)), (Some('a'), None));
        assert_eq!(cache.entries.lock().1, ENTRY_BYTES + 10);
    }
}

//! What operators reserve from.
//!
//! Whatever can spill leaves a quarter of the pool to what cannot. Whoever holds little is never
//! refused, so one large query cannot make the small ones fail.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use datafusion::error::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

use super::out_of_memory;

const ALWAYS_GRANTED_BYTES: usize = 1 << 20;
/// Spilling less than this at a time makes more files than it saves memory.
const WORTH_SPILLING_BYTES: usize = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct SharedPool {
    capacity: usize,
    reserved: AtomicUsize,
    spillers: AtomicUsize,
    is_tight: AtomicBool,
}

impl SharedPool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    /// Whether the process is near its limit, whatever has been reserved.
    pub fn is_tight(&self) -> bool {
        self.is_tight.load(Relaxed)
    }

    pub fn set_tight(&self, is_tight: bool) {
        self.is_tight.store(is_tight, Relaxed);
    }

    /// One of equal shares of `1 / part` of the pool.
    fn spillers_share(&self, part: usize) -> usize {
        self.capacity / part / self.spillers.load(Relaxed).max(1)
    }

    fn has_room(&self, reservation: &MemoryReservation, additional: usize) -> bool {
        let (own, all) = (reservation.size().saturating_add(additional), self.reserved().saturating_add(additional));
        own <= ALWAYS_GRANTED_BYTES
            || match reservation.consumer().can_spill() {
                true if own <= self.spillers_share(4).min(WORTH_SPILLING_BYTES) => true,
                true => all <= self.capacity / 4 * 3 && !self.is_tight(),
                false => all <= self.capacity,
            }
    }
}

impl MemoryPool for SharedPool {
    fn name(&self) -> &str {
        "shared"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Relaxed);
    }

    fn grow(&self, _: &MemoryReservation, additional: usize) {
        self.reserved.fetch_add(additional, Relaxed);
    }

    fn shrink(&self, _: &MemoryReservation, freed: usize) {
        self.reserved.fetch_sub(freed, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        grant(self, self.has_room(reservation, additional), reservation, additional)
    }

    fn reserved(&self) -> usize {
        self.reserved.load(Relaxed)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.capacity)
    }
}

/// One query's. It is judged as if that query were alone, and the others must make room.
#[derive(Debug)]
pub(super) struct FrugalPool {
    own: SharedPool,
    shared: Arc<SharedPool>,
}

impl FrugalPool {
    pub fn new(shared: Arc<SharedPool>) -> Self {
        Self { own: SharedPool::new(shared.capacity), shared }
    }
}

impl MemoryPool for FrugalPool {
    fn name(&self) -> &str {
        "frugal"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.own.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.own.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.own.grow(reservation, additional);
        self.shared.grow(reservation, additional);
    }

    fn shrink(&self, reservation: &MemoryReservation, freed: usize) {
        self.own.shrink(reservation, freed);
        self.shared.shrink(reservation, freed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let own = reservation.size().saturating_add(additional);
        let has_room = own <= WORTH_SPILLING_BYTES.min(self.own.capacity / 4)
            || match reservation.consumer().can_spill() {
                true => own <= self.own.spillers_share(3) && !self.shared.is_tight(),
                false => self.own.has_room(reservation, additional),
            };
        grant(self, has_room, reservation, additional)
    }

    fn reserved(&self) -> usize {
        self.own.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        self.own.memory_limit()
    }
}

fn grant(pool: &dyn MemoryPool, has_room: bool, reservation: &MemoryReservation, additional: usize) -> Result<()> {
    if !has_room {
        let (name, megabytes) = (reservation.consumer().name(), reservation.size().saturating_add(additional) >> 20);
        let refusal = out_of_memory(&format!("{name} needs {megabytes} MB or more"));
        // Operators spill on this kind of error alone.
        return Err(DataFusionError::ResourcesExhausted(refusal.to_string()));
    }
    pool.grow(reservation, additional);
    Ok(())
}

impl fmt::Display for SharedPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} bytes", self.reserved(), self.capacity)
    }
}

impl fmt::Display for FrugalPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.own.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    fn reserve(pool: &Arc<dyn MemoryPool>, can_spill: bool) -> MemoryReservation {
        MemoryConsumer::new("test").with_can_spill(can_spill).register(pool)
    }

    #[test]
    fn a_large_holder_leaves_room_for_the_others() {
        let shared = Arc::new(SharedPool::new(400 * MB));
        let pool: Arc<dyn MemoryPool> = shared.clone();
        let (sort, join, other_sort, small) =
            (reserve(&pool, true), reserve(&pool, false), reserve(&pool, true), reserve(&pool, false));
        assert!(sort.try_grow(300 * MB).is_ok() && sort.try_grow(1).is_err());
        assert!(join.try_grow(100 * MB).is_ok() && join.try_grow(1).is_err());
        assert!(other_sort.try_grow(16 * MB).is_ok() && other_sort.try_grow(1).is_err());
        assert!(small.try_grow(MB).is_ok());

        let frugal = reserve(&(Arc::new(FrugalPool::new(shared.clone())) as _), false);
        assert!(frugal.try_grow(400 * MB).is_ok() && frugal.try_grow(1).is_err());
        drop((sort, join, other_sort, small, frugal));
        assert_eq!(pool.reserved(), 0);
        shared.set_tight(true);
        assert!(reserve(&pool, true).try_grow(17 * MB).is_err());
    }
}

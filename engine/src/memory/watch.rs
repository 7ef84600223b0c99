//! Reads the process's resident size, and acts as it nears the limit.
//!
//! Nothing tells which query holds memory that it never reserved. So the first to be evicted are those
//! that can run again. They do so one at a time, and the one at fault then fails alone.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::{Claim, Memory, Thrift};

const STATISTICS: &str = "/proc/self/statm";
const TICK: Duration = Duration::from_millis(10);
const RELAXED_TICK: Duration = Duration::from_millis(50);
const RELEASE_PERCENT: u64 = 70;
const TIGHT_PERCENT: u64 = 80;
/// The time that evicted queries get to free their memory, and the age below which a query is spared.
const GRACE: Duration = Duration::from_millis(100);
/// Whatever the limit, work may take this much beyond what the process held at its start.
const LEAST_ROOM_BYTES: u64 = 128 << 20;

pub(super) fn start(memory: Weak<Memory>, limit_bytes: u64, release: fn()) -> io::Result<()> {
    let statistics = File::open(STATISTICS)?;
    let limit = limit_bytes.max(read_resident_bytes(&statistics) + LEAST_ROOM_BYTES);
    let watch = move || {
        let mut last_eviction: Option<Instant> = None;
        while let Some(memory) = memory.upgrade() {
            let mut used = read_resident_bytes(&statistics);
            if used > limit / 100 * RELEASE_PERCENT {
                release();
                used = read_resident_bytes(&statistics);
            }
            memory.pool.set_tight(used > limit / 100 * TIGHT_PERCENT);
            if used <= limit {
                last_eviction = None;
            } else if last_eviction.is_none_or(|last| last.elapsed() >= GRACE) {
                let running: Vec<_> = memory.claims.lock().iter().filter_map(Weak::upgrade).collect();
                let victims = choose_victims(running, last_eviction.is_some());
                if !victims.is_empty() {
                    tracing::warn!(
                        resident_mb = used >> 20,
                        queries = victims.len(),
                        "evicting queries to free memory"
                    );
                    victims.iter().for_each(|claim| claim.evict());
                    last_eviction = Some(Instant::now());
                }
            }
            thread::sleep(if used > limit / 4 { TICK } else { RELAXED_TICK });
        }
    };
    thread::Builder::new().name("wharf-memory".to_owned()).spawn(watch).map(drop)
}

/// All that can run again. If there are none, or that has not helped before, also one that will fail.
fn choose_victims(mut running: Vec<Arc<Claim>>, has_tried: bool) -> Vec<Arc<Claim>> {
    // One that is still unwinding may yet free enough.
    let is_unwinding = running.iter().any(|claim| claim.stopped.is_cancelled());
    running.retain(|claim| !claim.stopped.is_cancelled() && claim.since.elapsed() >= GRACE);
    let (mut victims, others): (Vec<_>, Vec<_>) = running
        .into_iter()
        .partition(|claim| claim.thrift() == Thrift::Usual && !claim.has_given_rows.load(Ordering::Relaxed));
    if (victims.is_empty() || has_tried) && !is_unwinding {
        victims.extend(others.into_iter().max_by_key(|claim| (claim.thrift() == Thrift::Frugal, claim.since)));
    }
    victims
}

/// Without the pages of files, such as the program itself, which the kernel can take back.
pub(crate) fn resident_bytes() -> u64 {
    File::open(STATISTICS).map_or(0, |statistics| read_resident_bytes(&statistics))
}

fn read_resident_bytes(statistics: &File) -> u64 {
    let mut text = [0; 128];
    let length = statistics.read_at(&mut text, 0).unwrap_or(0);
    let mut pages = str::from_utf8(&text[..length]).unwrap_or("").split(' ').skip(1).map(|field| field.parse().ok());
    let [resident, of_files] = [(); 2].map(|()| pages.next().flatten().unwrap_or(0_u64));
    // SAFETY: the call only reads a constant of the system.
    resident.saturating_sub(of_files) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64
}

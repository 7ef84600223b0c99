//! Disk space that is set aside. Freeing space takes a commit, and a commit takes space, so without it a
//! full disk would stay full.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::error::{ErrorKind, Result};

const BYTES: u64 = 8 << 20;
const STEP_BYTES: u64 = 64 << 10;

pub(crate) struct Reserve(Mutex<PathBuf>);

impl Reserve {
    pub fn new(data_dir: &Path) -> Self {
        Self(Mutex::new(data_dir.join("RESERVE")))
    }

    /// If the work fails on the disk, it runs again with the space.
    pub fn lend<T>(&self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if error.kind() == ErrorKind::Storage => self.without(work),
            outcome => outcome,
        }
    }

    pub fn without<T>(&self, work: impl FnOnce() -> T) -> T {
        let path = self.0.lock();
        _ = fs::remove_file(&*path);
        let outcome = work();
        fill(&path);
        outcome
    }

    /// Takes as much of the space as the disk has.
    pub fn fill(&self) {
        fill(&self.0.lock());
    }
}

fn fill(path: &Path) {
    let Ok(file) = File::options().append(true).create(true).open(path) else { return };
    let (mut length, mut step) = (file.metadata().map_or(0, |file| file.len()), BYTES);
    while length < BYTES && step >= STEP_BYTES {
        let wanted = BYTES.min(length + step);
        if allocate(&file, wanted) { length = wanted } else { step /= 2 }
    }
}

#[cfg(target_os = "linux")]
fn allocate(file: &File, length: u64) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: the call touches no memory of ours, and the borrow keeps the descriptor open.
    unsafe { libc::fallocate(file.as_raw_fd(), 0, 0, length as _) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn allocate(_: &File, _: u64) -> bool {
    false
}

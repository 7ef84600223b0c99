//! Making directories and names durable, and making sure that a data directory may be opened.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use wharf_catalog::Catalog;

use crate::error::{Error, Result};

/// Holds the table files.
pub(crate) const TABLES: &str = "tables";
/// The catalog, until a restore has brought back every file.
pub(crate) const RESTORING: &str = "catalog.restoring";

/// Creates the data directory if need be.
pub(crate) fn prepare(data_dir: &Path) -> Result<()> {
    create_durably(data_dir).map_err(|error| unusable(data_dir, error))?;
    if data_dir.join(RESTORING).exists() {
        return Err(unusable(data_dir, "a restore into it has not finished; run `wharf restore` again"));
    }
    let has_catalog = data_dir.join(Catalog::FILE_NAME).metadata().is_ok_and(|file| file.len() > 0);
    // A new catalog would hide the loss, and hand out the names of those files again.
    if !has_catalog && fs::read_dir(data_dir.join(TABLES)).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(unusable(data_dir, "it has table files and no catalog; put the catalog back, or restore a backup"));
    }
    Ok(())
}

pub(crate) fn unusable(data_dir: &Path, cause: impl std::fmt::Display) -> Error {
    Error::storage(format!("cannot use the data directory {}: {cause}", data_dir.display()))
}

/// Each new directory is synced into its parent, or a power loss could take it away with all that it holds.
pub(crate) fn create_durably(directory: &Path) -> io::Result<()> {
    let directory = std::path::absolute(directory)?;
    let missing: Vec<_> = directory.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    missing.into_iter().rev().try_for_each(|directory| match fs::create_dir(directory) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => sync_parent(directory),
    })
}

pub(crate) fn create_parents(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_durably)
}

/// Of a file or a directory.
pub(crate) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Makes it durable that a name is there, or is gone.
pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), sync)
}

/// Lets the disk work while the load does, so that the final sync has little left. It is only a
/// hint: the sync reports any failure.
#[cfg(target_os = "linux")]
pub(crate) fn start_write_back(file: &File, offset: u64, length: usize) {
    use std::os::fd::AsRawFd;
    // SAFETY: the call touches no memory of ours, and the borrow keeps the descriptor open.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset as _, length as _, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_write_back(_: &File, _: u64, _: usize) {}

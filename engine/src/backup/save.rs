//! Taking a backup, and removing old ones.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use wharf_catalog::{Catalog, FileContents};

use super::archive::{Archive, UNFINISHED};
use super::{BackupPlace, BackupReport, Manifest, catalog_name, file_name, manifest_name};
use crate::check::Moment;
use crate::directory::create_durably;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::table::checksums::{BLOCK_BYTES, Checksums};
use crate::table::{CONCURRENT_COPIES, Place, read_file};

/// Copies the catalog and the table files as they are at one moment, while a server goes on using it. Files that the place has already
/// are not copied again. With `keep`, all but that many of the newest backups are then removed.
///
/// Only one backup at a time may write to a place.
pub async fn back_up(options: &Options, place: &BackupPlace, keep: Option<NonZeroUsize>) -> Result<BackupReport> {
    let (name, data_dir) = (Utc::now().format("%Y%m%dT%H%M%S%.3fZ").to_string(), &options.data_dir);
    let moment = Moment::take(data_dir).await?;
    let tables = Place::new(&moment.catalog.storage()?, options)?;
    if let Some(problem) = moment.catalog.damaged_records()?.into_iter().next() {
        return Err(Error::storage(problem));
    }
    if let Some(path) = place.directory() {
        create_durably(path).map_err(|error| Error::invalid(format!("cannot create {}: {error}", path.display())))?;
    }
    let (archive, files) = (Archive::open(place, data_dir).await?, moment.catalog.files()?);
    let is_there =
        |file: &FileContents| archive.files.get(&file_name(file)).is_some_and(|copy| copy.size == file.bytes);
    let missing: Vec<_> = files.iter().filter(|file| !is_there(file)).cloned().collect();
    let copy = |file: Arc<FileContents>| {
        let (archive, name, content) = (&archive, file_name(&file), tables.read(&file));
        async move { archive.write(&name, content).await }
    };
    stream::iter(missing.clone()).map(Ok).try_for_each_concurrent(CONCURRENT_COPIES, copy).await?;

    let catalog = describe(moment.catalog_path()).await?;
    archive.write(&catalog_name(&name), read_file(moment.catalog_path())).await?;
    let copied_bytes = catalog.bytes + missing.iter().map(|file| file.bytes).sum::<u64>();
    let manifest = Manifest { catalog, files: files.iter().map(|file| file_name(file)).collect() };
    let text = serde_json::to_vec(&manifest).map_err(Error::internal)?;
    // A crash before this leaves only files, which the next backup uses.
    archive.write(&manifest_name(&name), stream::iter([Ok(text.into())]).boxed()).await?;
    if let Some(keep) = keep {
        remove_older(&archive, keep.get() - 1, manifest.files).await?;
    }
    if archive.destination.directory.can_rename() {
        archive.remove(UNFINISHED).await?;
    }
    Ok(BackupReport { name, files: files.len() as u64, copied_files: missing.len() as u64, copied_bytes })
}

/// Keeps the `needed` files, and `keep` of the backups that the archive had when it was opened.
async fn remove_older(archive: &Archive, keep: usize, needed: Vec<String>) -> Result<()> {
    let (backups, mut needed) = (archive.backups(), HashSet::<String>::from_iter(needed));
    for backup in backups.iter().rev().take(keep) {
        needed.extend(archive.manifest(backup).await?.files);
        needed.extend([manifest_name(backup), catalog_name(backup)]);
    }
    let (manifests, others): (Vec<_>, Vec<_>) =
        archive.files.keys().filter(|name| !needed.contains(*name)).partition(|name| name.ends_with(".json"));
    // Manifests go first, so that none outlives its files.
    for name in manifests.into_iter().chain(others) {
        archive.remove(name).await?;
    }
    Ok(())
}

async fn describe(catalog: PathBuf) -> Result<FileContents> {
    let mut checksums = Checksums::new(BLOCK_BYTES);
    let mut pieces = read_file(catalog);
    while let Some(piece) = pieces.try_next().await? {
        checksums.update(&piece);
    }
    let (path, bytes) = (Catalog::FILE_NAME.to_owned(), checksums.bytes());
    Ok(FileContents { path, bytes, block_bytes: BLOCK_BYTES, checksums: checksums.finish(), ..FileContents::default() })
}

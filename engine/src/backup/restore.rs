//! Making a data directory from a backup. The catalog gets its name last, so no server opens a part of one.

use std::fs;
use std::path::{Component, Path};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use wharf_catalog::{Catalog, CatalogCopy, FileContents};

use super::archive::Archive;
use super::{BackupPlace, BackupReport, catalog_name, file_name};
use crate::directory::{RESTORING, TABLES, sync, unusable};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::table::checksums::verified;
use crate::table::{CONCURRENT_COPIES, Place, new_storage};

/// Fills a directory that is missing or empty from the backup with that name, or else from the newest.
/// Table files go to the storage that the options name, wherever they were before. A restore that was cut short is started over.
pub async fn restore(place: &BackupPlace, name: Option<&str>, options: &Options) -> Result<BackupReport> {
    let data_dir = &std::path::absolute(&options.data_dir).map_err(|error| unusable(&options.data_dir, error))?;
    let (unfinished, failed) = (data_dir.join(RESTORING), |error| unusable(data_dir, error));
    let is_occupied = |entries: fs::ReadDir| entries.flatten().any(|entry| entry.file_name() != "lost+found");
    if !unfinished.exists() && fs::read_dir(data_dir).is_ok_and(is_occupied) {
        return Err(unusable(data_dir, "it is not empty, and a restore overwrites nothing"));
    }
    let archive = Archive::open(place, data_dir).await?;
    let name = choose(&archive, name)?;
    let catalog = Arc::new(archive.manifest(name).await?.catalog);
    download(&archive, &catalog_name(name), catalog.clone(), &Place::Disk(data_dir.clone()), RESTORING).await?;
    // Under an id of its own, since the original may still be using its files.
    let storage = new_storage(options);
    let files =
        CatalogCopy::open(&unfinished).and_then(|copy| copy.set_storage(&storage).and_then(|()| copy.files()))?;

    Place::Disk(data_dir.clone()).clear().await?;
    let tables = Place::new(&storage, options)?;
    let copy = async |file: Arc<FileContents>| {
        let path = Path::new(&file.path);
        if !path.starts_with(TABLES) || !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::unreadable(format!("the backup names a file outside {TABLES}/: {}", file.path)));
        }
        download(&archive, &file_name(&file), file.clone(), &tables, &file.path).await
    };
    let copied = stream::iter(files.clone()).map(Ok).try_for_each_concurrent(CONCURRENT_COPIES, copy).await;
    tables.clear_if_failed(copied).await?;
    fs::rename(&unfinished, data_dir.join(Catalog::FILE_NAME)).and_then(|()| sync(data_dir)).map_err(failed)?;
    let (count, copied_bytes) = (files.len() as u64, catalog.bytes + files.iter().map(|file| file.bytes).sum::<u64>());
    Ok(BackupReport { name: name.to_owned(), files: count, copied_files: count, copied_bytes })
}

fn choose<'a>(archive: &'a Archive, wanted: Option<&str>) -> Result<&'a str> {
    let (backups, url) = (archive.backups(), &archive.destination.url);
    backups.iter().copied().rfind(|&name| wanted.is_none_or(|wanted| wanted == name)).ok_or_else(|| match wanted {
        Some(name) if !backups.is_empty() => {
            Error::invalid(format!("{url} has no backup named {name}. It has: {}", backups.join(", ")))
        }
        _ => Error::invalid(format!("{url} has no backup")),
    })
}

async fn download(archive: &Archive, name: &str, record: Arc<FileContents>, place: &Place, path: &str) -> Result<()> {
    let copy = async { place.write(path, verified(archive.read(name).await?, record)).await };
    copy.await.map_err(|error| archive.failure("restore", name, error))
}

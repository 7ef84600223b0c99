//! Making a data directory from a backup. The catalog gets its name last, so no server opens a part of one.

use std::fs;
use std::path::{Component, Path};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::io::AsyncWriteExt;
use wharf_catalog::{Catalog, CatalogCopy, FileContents};

use super::archive::{Archive, verified};
use super::{BackupPlace, BackupReport, CONCURRENT_COPIES, catalog_name, file_name};
use crate::directory::{RESTORING, create_durably, create_parents, sync, sync_parent, unusable};
use crate::error::{Error, Result};
use crate::table::TABLES;

/// Fills a directory that is missing or empty from the backup with that name, or else from the newest.
/// A restore that was cut short is started over.
pub async fn restore(place: &BackupPlace, name: Option<&str>, data_dir: &Path) -> Result<BackupReport> {
    let data_dir = &std::path::absolute(data_dir).map_err(|error| unusable(data_dir, error))?;
    let (unfinished, failed) = (data_dir.join(RESTORING), |error| unusable(data_dir, error));
    let is_occupied = |entries: fs::ReadDir| entries.flatten().any(|entry| entry.file_name() != "lost+found");
    if !unfinished.exists() && fs::read_dir(data_dir).is_ok_and(is_occupied) {
        return Err(unusable(data_dir, "it is not empty, and a restore overwrites nothing"));
    }
    let archive = Archive::open(place, data_dir).await?;
    let name = choose(&archive, name)?;
    let catalog = Arc::new(archive.manifest(name).await?.catalog);
    download(&archive, &catalog_name(name), catalog.clone(), &unfinished).await?;
    let files = CatalogCopy::open(&unfinished)?.files()?;

    let tables = data_dir.join(TABLES);
    if tables.exists() { fs::remove_dir_all(&tables) } else { Ok(()) }
        .and_then(|()| create_durably(&tables))
        .map_err(failed)?;
    let copy = async |file: Arc<FileContents>| {
        let path = Path::new(&file.path);
        if !path.starts_with(TABLES) || !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::unreadable(format!("the backup names a file outside {TABLES}/: {}", file.path)));
        }
        download(&archive, &file_name(&file), file.clone(), &data_dir.join(path)).await
    };
    stream::iter(files.clone()).map(Ok).try_for_each_concurrent(CONCURRENT_COPIES, copy).await?;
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

async fn download(archive: &Archive, name: &str, record: Arc<FileContents>, path: &Path) -> Result<()> {
    let failed = |error| Error::storage(format!("cannot write {}: {error}", path.display()));
    let copy = async {
        let mut pieces = verified(archive.read(name).await?, record);
        create_parents(path).map_err(failed)?;
        let mut file = tokio::fs::File::create(path).await.map_err(failed)?;
        while let Some(piece) = pieces.try_next().await? {
            file.write_all(&piece).await.map_err(failed)?;
        }
        file.flush().await.map_err(failed)?;
        file.sync_all().await.and_then(|()| sync_parent(path)).map_err(failed)
    };
    copy.await.map_err(|error| archive.failure("restore", name, error))
}

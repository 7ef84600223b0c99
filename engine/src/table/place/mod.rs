//! Where table files are kept, and copying whole ones in and out.

mod remote;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use wharf_catalog::{Catalog, FileContents, StorageRecord};

pub(crate) use self::remote::{RemoteAddress, RemoteFiles};
use super::checksums::{damaged, verified};
use crate::directory::{TABLES, create_durably, create_parents, sync, sync_parent, unusable};
use crate::error::{Error, Result};
use crate::formats::Chunks;
use crate::options::Options;

const DISK_PIECE_BYTES: usize = 1 << 20;
const REMOTE_PIECE_BYTES: u64 = 8 << 20;
pub(crate) const CONCURRENT_COPIES: usize = 4;

#[derive(Clone)]
pub(crate) enum Place {
    /// The data directory.
    Disk(PathBuf),
    Remote(Arc<RemoteFiles>),
}

impl Place {
    /// Makes no request.
    pub fn new(record: &StorageRecord, options: &Options) -> Result<Self> {
        match RemoteAddress::new(record, options) {
            Some(address) => {
                RemoteFiles::new(address, options.allow_instance_role, &Handle::current()).map(Self::Remote)
            }
            None => Ok(Self::Disk(options.data_dir.clone())),
        }
    }

    /// The file's bytes, and then an error unless they are those that were written.
    pub fn read(&self, record: &Arc<FileContents>) -> Chunks {
        let file = record.clone();
        let pieces = match self.clone() {
            Self::Disk(root) => pieces_of(root.join(&file.path)).map_err(move |error| damaged(&file, error)).boxed(),
            Self::Remote(files) => {
                let starts = stream::iter((0..file.bytes).step_by(REMOTE_PIECE_BYTES as usize));
                let read = move |start: u64| {
                    let (files, file) = (files.clone(), file.clone());
                    async move { files.read(&file.path, start..file.bytes.min(start + REMOTE_PIECE_BYTES)).await }
                };
                starts.map(read).buffered(2).boxed()
            }
        };
        verified(pieces, record.clone())
    }

    /// Returns once the file is durable.
    pub async fn write(&self, path: &str, mut content: Chunks) -> Result<()> {
        let path = match self {
            Self::Disk(root) => root.join(path),
            Self::Remote(files) => return files.write(path, content).await,
        };
        let failed = |error| Error::storage(format!("cannot write {}: {error}", path.display()));
        create_parents(&path).map_err(failed)?;
        let mut file = tokio::fs::File::create(&path).await.map_err(failed)?;
        while let Some(piece) = content.try_next().await? {
            file.write_all(&piece).await.map_err(failed)?;
        }
        file.flush().await.map_err(failed)?;
        file.sync_all().await.and_then(|()| sync_parent(&path)).map_err(failed)
    }

    /// The path of every file that is there.
    pub async fn list(&self) -> Result<Vec<String>> {
        match self {
            Self::Disk(root) => files_beneath(root, TABLES).map_err(|error| unusable(root, error)),
            Self::Remote(files) => files.list().await,
        }
    }

    /// Removes every file.
    pub async fn clear(&self) -> Result<()> {
        let root = match self {
            Self::Disk(root) => root,
            Self::Remote(files) => return files.remove_directory(TABLES).await,
        };
        // The directory itself stays, since it is what backups lock.
        let remove = |entry: io::Result<fs::DirEntry>| {
            let path = entry?.path();
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
        };
        let tables = root.join(TABLES);
        let cleared = create_durably(&tables).and_then(|()| fs::read_dir(&tables)?.try_for_each(remove));
        cleared.and_then(|()| sync(&tables)).map_err(|error| unusable(root, error))
    }

    /// For a copy into a new folder, which nothing would name afterwards.
    pub async fn clear_if_failed(&self, copied: Result<()>) -> Result<()> {
        if copied.is_err() {
            _ = self.clear().await;
        }
        copied
    }
}

/// With a folder of its own beneath the URL, if there is one.
pub(crate) fn new_storage(options: &Options) -> StorageRecord {
    StorageRecord { id: format!("{:016x}", rand::random::<u64>()), url: options.storage.clone() }
}

/// The place that the options name, or else the one that the catalog remembers. Files on disk move to a new one.
pub(crate) async fn settle_place(catalog: &Catalog, options: &Options) -> Result<Place> {
    let (known, disk) = (catalog.storage()?, Place::Disk(options.data_dir.clone()));
    create_durably(&options.data_dir.join(TABLES)).map_err(|error| unusable(&options.data_dir, error))?;
    let wanted = match known.url {
        Some(_) => StorageRecord { url: options.storage.clone().or(known.url.clone()), ..known.clone() },
        // This directory may be a copy of one that has moved its files there already.
        None => new_storage(options),
    };
    let place = Place::new(&wanted, options)?;
    let (Place::Remote(remote), Some(url)) = (&place, &wanted.url) else { return Ok(place) };
    remote.probe().await?;
    match &known.url {
        Some(old) if old == url => {}
        Some(old) => {
            if let Some(file) = catalog.stored_files()?.first()
                && !remote.exists(&file.path).await?
            {
                return Err(Error::invalid(format!(
                    "the table files are at {old}, and not at {url}; copy them there first, or leave out --storage"
                )));
            }
        }
        None => {
            catalog.snapshot().iter().try_for_each(|table| table.check_whole())?;
            let files = catalog.stored_files()?;
            tracing::info!(files = files.len(), url, "moving the table files");
            // A crash before the URL is stored leaves the files on disk in use, and this starts over in another folder.
            let copy = async |file: Arc<FileContents>| place.write(&file.path, disk.read(&file)).await;
            let copied = stream::iter(files).map(Ok).try_for_each_concurrent(CONCURRENT_COPIES, copy).await;
            place.clear_if_failed(copied).await?;
        }
    }
    catalog.set_storage(&wanted)?;
    disk.clear().await.map(|()| place)
}

/// Of any file on this machine.
pub(crate) fn read_file(path: PathBuf) -> Chunks {
    pieces_of(path.clone())
        .map_err(move |error| Error::storage(format!("cannot read {}: {error}", path.display())))
        .boxed()
}

fn pieces_of(path: PathBuf) -> impl futures::Stream<Item = io::Result<Bytes>> {
    let next = |mut file: tokio::fs::File| async move {
        let mut piece = BytesMut::with_capacity(DISK_PIECE_BYTES);
        Ok((file.read_buf(&mut piece).await? > 0).then(|| (Bytes::from(piece), file)))
    };
    stream::once(tokio::fs::File::open(path)).map_ok(move |file| stream::try_unfold(file, next)).try_flatten()
}

/// Their paths start from `root`.
fn files_beneath(root: &Path, directory: &str) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(root.join(directory)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        let path = format!("{directory}/{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() { files.extend(files_beneath(root, &path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

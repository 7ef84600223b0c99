//! The data files of one export. Lanes append chunks to them, and a full file makes way for the next.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::delivery::{CONCURRENT_REQUESTS, Delivery, Upload};
use super::directories::check_count;
use super::options::ExportOptions;
use crate::error::{Error, Result};
use crate::formats::write::{Assembler, Chunk, Encoder};

/// For what a file of no rows lacks, such as a byte order mark.
const SPARE_BYTES: u64 = 64;

pub(super) struct FileSet {
    pub delivery: Arc<Delivery>,
    pub encoder: Encoder,
    pub options: ExportOptions,
    /// What the chunks of one file may take together.
    pub room_bytes: u64,
    pub rows: AtomicU64,
    /// By directory, and then by writer.
    series: Mutex<HashMap<String, HashMap<usize, SharedSeries>>>,
    open_files: AtomicUsize,
    written: Mutex<Vec<WrittenFile>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct WrittenFile {
    /// Relative to the manifest.
    pub path: String,
    pub rows: u64,
    pub bytes: u64,
    share: Option<usize>,
    place: Place,
}

/// A directory, a writer and a number among that writer's files.
type Place = (String, usize, u64);

type SharedSeries = Arc<tokio::sync::Mutex<Series>>;

/// The files that one writer makes in one directory, one after another.
#[derive(Default)]
struct Series {
    started: u64,
    open: Option<OpenFile>,
}

struct OpenFile {
    assembler: Assembler,
    upload: Upload,
    chunk_bytes: u64,
    record: WrittenFile,
}

impl FileSet {
    pub fn new(delivery: Arc<Delivery>, encoder: Encoder, options: ExportOptions) -> Result<Self> {
        let empty_file_bytes = encoder.start_file()?.finish()?.len() as u64;
        if empty_file_bytes > options.max_file_bytes / 2 {
            return Err(Error::invalid(format!(
                "max_file_size is too small: a file of no rows takes {empty_file_bytes} bytes"
            )));
        }
        let room_bytes = options.max_file_bytes - empty_file_bytes - SPARE_BYTES;
        let (rows, series, open_files, written) = Default::default();
        Ok(Self { delivery, encoder, options, room_bytes, rows, series, open_files, written })
    }

    pub async fn append(&self, directory: &str, lane: usize, chunk: Chunk) -> Result<()> {
        let writer = lane % self.options.parallelism;
        let series = self.series(directory, writer)?;
        let series = &mut *series.lock().await;
        if let Some(full) = series.open.take_if(|file| file.chunk_bytes + chunk.file_bytes > self.room_bytes) {
            self.close(full).await?;
        }
        let file = match &mut series.open {
            Some(file) => file,
            none => {
                series.started += 1;
                none.insert(self.open((directory.to_owned(), writer, series.started - 1)).await?)
            }
        };
        file.chunk_bytes += chunk.file_bytes;
        file.record.rows += chunk.rows;
        self.rows.fetch_add(chunk.rows, Ordering::Relaxed);
        for part in file.assembler.append(chunk)? {
            file.record.bytes += part.len() as u64;
            file.upload.write(part).await?;
        }
        // Beyond the limit, directories get more and smaller files, and memory stays bounded.
        let is_crowded = self.open_files.load(Ordering::Relaxed) > self.delivery.destination.directory.max_open_files();
        match series.open.take_if(|_| is_crowded) {
            Some(file) => self.close(file).await,
            None => Ok(()),
        }
    }

    /// Closes every file, and lists them in order.
    pub async fn finish(&self) -> Result<Vec<WrittenFile>> {
        let all: Vec<_> = self.series.lock().drain().flat_map(|(_, writers)| writers.into_values()).collect();
        // A file without rows still tells its reader the columns.
        let is_whole_export = self.options.names.share.is_none();
        if is_whole_export && all.is_empty() && self.written.lock().is_empty() && self.options.partition_by.is_empty() {
            self.close(self.open(Place::default()).await?).await?;
        }
        let close = |series: SharedSeries| async move {
            let open = series.lock().await.open.take();
            if let Some(file) = open { self.close(file).await } else { Ok(()) }
        };
        stream::iter(all).map(Ok).try_for_each_concurrent(CONCURRENT_REQUESTS, close).await?;
        let mut written = std::mem::take(&mut *self.written.lock());
        written.sort_by(|one, other| {
            (&one.place.0, one.share, &one.place).cmp(&(&other.place.0, other.share, &other.place))
        });
        Ok(written)
    }

    /// Those that a share has written.
    pub fn take_over(&self, files: Vec<WrittenFile>) {
        self.written.lock().extend(files);
    }

    fn series(&self, directory: &str, writer: usize) -> Result<SharedSeries> {
        let mut all = self.series.lock();
        let series = all.entry(directory.to_owned()).or_default().entry(writer).or_default().clone();
        check_count(all.len()).map(|()| series)
    }

    async fn open(&self, place: Place) -> Result<OpenFile> {
        let path = format!("{}{}", place.0, self.options.names.data_file(place.1, place.2));
        if !self.options.names.are_unique {
            self.delivery.refuse_if_taken(&path).await?;
        }
        self.open_files.fetch_add(1, Ordering::Relaxed);
        let (assembler, upload) = (self.encoder.start_file()?, self.delivery.start_file(path.clone()));
        let record = WrittenFile { path, rows: 0, bytes: 0, share: self.options.names.share, place };
        Ok(OpenFile { assembler, upload, chunk_bytes: 0, record })
    }

    async fn close(&self, file: OpenFile) -> Result<()> {
        let OpenFile { assembler, mut upload, mut record, .. } = file;
        let tail = assembler.finish()?;
        record.bytes += tail.len() as u64;
        upload.write(tail).await?;
        upload.finish().await?;
        self.open_files.fetch_sub(1, Ordering::Relaxed);
        self.written.lock().push(record);
        Ok(())
    }
}

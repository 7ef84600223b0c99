//! The files that one writer is filling, at most one for each partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use wharf_catalog::{FileContents, Scalar};

use super::encode::{EncodedRowGroup, FileEncoder, FileWriter};
use super::sink::{BLOCK_BYTES, FileSink};
use super::{TransactionFiles, WriteTarget, statistics};
use crate::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Below this size, fewer files are worth more than files in key order.
const SMALL_FILE_BYTES: u64 = 8 << 20;
const MAX_DESCRIPTORS: usize = 16;
/// A footer stays in memory until its file is closed, at a kilobyte or two for each column chunk.
const MAX_OPEN_CHUNKS: usize = 40_000;

/// Where a row group belongs.
pub(super) struct Placement {
    pub partition: u32,
    pub first_key: Vec<Scalar>,
    pub last_key: Vec<Scalar>,
    /// Whether it is the last row group that its file may hold.
    pub ends_file: bool,
}

pub(super) struct OpenFiles {
    target: Arc<WriteTarget>,
    transaction: Arc<TransactionFiles>,
    encoder: Arc<FileEncoder>,
    next_rank: i64,
    open: BTreeMap<u32, OpenFile>,
    open_row_groups: usize,
    closed: Vec<(u32, FileContents)>,
}

struct OpenFile {
    writer: FileWriter<FileSink>,
    path: String,
    rank: i64,
    row_groups: usize,
    sorted: bool,
    last_key: Vec<Scalar>,
}

impl OpenFiles {
    /// Ranks follow the order of the source: by `lane`, and then as files are started.
    pub fn new(
        target: Arc<WriteTarget>,
        transaction: Arc<TransactionFiles>,
        encoder: Arc<FileEncoder>,
        lane: usize,
    ) -> Self {
        let next_rank = (lane as i64) << 32;
        Self { target, transaction, encoder, next_rank, open: BTreeMap::new(), open_row_groups: 0, closed: Vec::new() }
    }

    pub fn append(&mut self, row_group: EncodedRowGroup, placement: Placement) -> Result<()> {
        let Placement { partition, first_key, last_key, ends_file } = placement;
        let breaks_order = |file: &OpenFile| first_key < file.last_key;
        if self
            .open
            .get(&partition)
            .is_some_and(|file| breaks_order(file) && file.writer.bytes_written() >= SMALL_FILE_BYTES)
        {
            self.close(partition)?;
        }
        let mut file = match self.open.remove(&partition) {
            Some(file) => file,
            None => self.start()?,
        };
        file.sorted &= !breaks_order(&file);
        file.last_key = last_key;
        file.writer.append(row_group)?;
        file.row_groups += 1;
        self.open_row_groups += 1;
        let is_full = file.writer.bytes_written() >= MAX_FILE_BYTES;
        self.open.insert(partition, file);
        if self.open_row_groups * self.target.schema.columns.len() > MAX_OPEN_CHUNKS {
            self.close_all()
        } else if is_full || ends_file {
            self.close(partition)
        } else {
            Ok(())
        }
    }

    /// Closes and syncs every file. Each comes with the index of its partition.
    pub fn finish(mut self) -> Result<Vec<(u32, FileContents)>> {
        self.close_all()?;
        let paths: Vec<_> = self.closed.iter().map(|(_, contents)| contents.path.as_str()).collect();
        if !paths.is_empty() {
            self.transaction.sync(self.target.table, &paths)?;
        }
        Ok(self.closed)
    }

    fn start(&mut self) -> Result<OpenFile> {
        let rank = self.next_rank;
        self.next_rank += 1;
        let path = self.transaction.relative_path(self.target.table, rank);
        let (full_path, file) = self.transaction.create(&path)?;
        let sink = FileSink::new(full_path, (self.open.len() < MAX_DESCRIPTORS).then_some(file));
        let writer = self.encoder.start_file(sink)?;
        Ok(OpenFile { writer, path, rank, row_groups: 0, sorted: true, last_key: Vec::new() })
    }

    fn close_all(&mut self) -> Result<()> {
        self.open.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|partition| self.close(partition))
    }

    fn close(&mut self, partition: u32) -> Result<()> {
        let Some(OpenFile { writer, path, rank, row_groups, sorted, .. }) = self.open.remove(&partition) else {
            return Ok(());
        };
        self.open_row_groups -= row_groups;
        let (sink, footer) = writer.finish()?;
        let (bytes, checksums) = sink.finish().map_err(Error::storage)?;
        let rows = footer.row_groups().iter().map(|row_group| row_group.num_rows() as u64).sum();
        let columns = statistics::of_footer(&footer, &self.target.schema)?;
        let block_bytes = BLOCK_BYTES as u64;
        self.closed
            .push((partition, FileContents { path, rank, sorted, rows, bytes, block_bytes, checksums, columns }));
        Ok(())
    }
}

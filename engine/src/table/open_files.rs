//! The files that one writer is filling, at most one for each partition.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use datafusion::common::runtime::SpawnedTask;
use roaring::RoaringBitmap;
use tempfile::TempPath;
use wharf_catalog::{ColumnId, FileContents, KeyBlock, KeyModel, Scalar, Schema};

use super::checksums::BLOCK_BYTES;
use super::keys::describe_blocks;
use super::sink::FileSink;
use super::uploads::Uploads;
use super::{Place, TransactionFiles, WriteTarget, order, statistics, tombstones};
use crate::encode::sketch::Sketch;
use crate::encode::{EncodedRowGroup, FileEncoder, FileWriter};
use crate::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// Compaction must be able to take any one file.
pub(super) const MAX_FILE_ROWS: u32 = 8 << 20;
/// Below this size, fewer files are worth more than files in key order, unless keys are looked up in them.
const SMALL_FILE_BYTES: u64 = 8 << 20;
const MAX_DESCRIPTORS: usize = 16;
/// A footer stays in memory until its file is closed, at a kilobyte or two for each column chunk.
const MAX_OPEN_CHUNKS: usize = 40_000;

/// Where a row group belongs.
pub(super) struct Placement {
    pub partition: u32,
    pub first_key: Vec<Scalar>,
    pub last_key: Vec<Scalar>,
    pub rows: u32,
    pub marks: KeyMarks,
}

/// What a file's record says of its keys.
#[derive(Default)]
pub(super) struct KeyMarks {
    pub key_blocks: Vec<KeyBlock>,
    pub tombstones: RoaringBitmap,
}

impl KeyMarks {
    /// Of one row group.
    pub fn of(batches: &[RecordBatch], schema: &Schema) -> Result<Self> {
        let column =
            |position: usize| order::join(batches.iter().map(|batch| batch.column(position).clone()).collect());
        let key_blocks = match schema.model {
            KeyModel::Duplicate => Vec::new(),
            _ => describe_blocks(
                &schema.positions(schema.file_order()).into_iter().map(column).collect::<Result<Vec<_>>>()?,
            )?,
        };
        let deletes =
            schema.position_of(ColumnId::DELETE_SIGN).map(column).transpose()?.map(|signs| tombstones(&signs));
        Ok(Self { key_blocks, tombstones: deletes.iter().flat_map(BooleanBuffer::set_indices_u32).collect() })
    }

    fn append(&mut self, more: Self, start: u32) {
        self.key_blocks
            .extend(more.key_blocks.into_iter().map(|block| KeyBlock { start: start + block.start, ..block }));
        self.tombstones.extend(more.tombstones.iter().map(|row| start + row));
    }
}

pub(super) struct OpenFiles {
    target: Arc<WriteTarget>,
    transaction: Arc<TransactionFiles>,
    next_rank: i64,
    open: BTreeMap<u32, OpenFile>,
    open_row_groups: usize,
    closed: Vec<(u32, FileContents)>,
    /// Set if the storage is remote.
    uploads: Option<Uploads>,
}

struct OpenFile {
    writer: FileWriter<FileSink>,
    path: String,
    /// Where it is until it has been uploaded.
    scratch: Option<TempPath>,
    rank: i64,
    row_groups: Vec<u32>,
    marks: KeyMarks,
    sketches: Vec<Option<Sketch>>,
    sorted: bool,
    last_key: Vec<Scalar>,
}

impl OpenFiles {
    /// Ranks follow the order of the source: by `lane`, and then as files are started.
    pub fn new(target: Arc<WriteTarget>, transaction: Arc<TransactionFiles>, lane: usize) -> Self {
        let next_rank = (lane as i64) << 32;
        let uploads = match &transaction.storage.place {
            Place::Remote(files) => Some(Uploads::new(files.clone())),
            Place::Disk(_) => None,
        };
        Self { target, transaction, next_rank, open: BTreeMap::new(), open_row_groups: 0, closed: Vec::new(), uploads }
    }

    pub async fn append(
        &mut self,
        encoder: &FileEncoder,
        row_group: EncodedRowGroup,
        placement: Placement,
    ) -> Result<()> {
        let Placement { partition, first_key, last_key, rows, marks } = placement;
        let needs_order = self.target.schema.model != KeyModel::Duplicate;
        let breaks_order = |file: &OpenFile| first_key < file.last_key;
        if self
            .open
            .get(&partition)
            .is_some_and(|file| breaks_order(file) && (needs_order || file.writer.bytes_written() >= SMALL_FILE_BYTES))
        {
            self.close(partition)?;
        }
        let mut file = match self.open.remove(&partition) {
            Some(file) => file,
            None => self.start(encoder)?,
        };
        file.sorted &= !breaks_order(&file);
        file.last_key = last_key;
        for (all, more) in file.sketches.iter_mut().zip(&row_group.sketches) {
            more.iter().for_each(|more| all.get_or_insert_default().merge(more));
        }
        file.writer.append(row_group)?;
        let start = file.row_groups.iter().sum();
        file.marks.append(marks, start);
        file.row_groups.push(rows);
        self.open_row_groups += 1;
        let is_full = file.writer.bytes_written() >= MAX_FILE_BYTES || start + rows >= MAX_FILE_ROWS;
        self.open.insert(partition, file);
        if self.open_row_groups * self.target.schema.columns.len() > MAX_OPEN_CHUNKS {
            self.close_all()?;
        } else if is_full {
            self.close(partition)?;
        }
        if let Some(uploads) = &mut self.uploads { uploads.make_room().await } else { Ok(()) }
    }

    /// Closes every file and makes it durable. Each comes with the index of its partition.
    pub async fn finish(mut self) -> Result<Vec<(u32, FileContents)>> {
        if self.is_all_inline() {
            return Ok(self.closed);
        }
        let close = move || {
            self.close_all()?;
            let paths: Vec<_> = self.closed.iter().map(|(_, contents)| contents.path.as_str()).collect();
            self.transaction.sync(self.target.table, &paths).map(|()| (self.closed, self.uploads))
        };
        let (closed, uploads) = SpawnedTask::spawn_blocking(close).join().await??;
        if let Some(uploads) = uploads {
            uploads.finish().await?;
        }
        Ok(closed)
    }

    /// Names inline rows, which take the place of a file.
    pub fn add_inline(&mut self, partition: u32, contents: FileContents) {
        let (path, rank) = self.next_name();
        self.closed.push((partition, FileContents { path, rank, ..contents }));
    }

    fn is_all_inline(&self) -> bool {
        self.open.is_empty() && self.closed.iter().all(|(_, contents)| contents.inline.is_some())
    }

    fn next_name(&mut self) -> (String, i64) {
        self.next_rank += 1;
        (self.transaction.relative_path(self.target.table, self.next_rank - 1), self.next_rank - 1)
    }

    fn start(&mut self, encoder: &FileEncoder) -> Result<OpenFile> {
        let (path, rank) = self.next_name();
        let (full_path, file) = self.transaction.create(&path)?;
        let scratch = self.uploads.is_some().then(|| TempPath::try_from_path(&full_path));
        let scratch = scratch.transpose().map_err(Error::storage)?;
        let sink = FileSink::new(full_path, (self.open.len() < MAX_DESCRIPTORS).then_some(file));
        let writer = encoder.start_file(sink)?;
        Ok(OpenFile {
            writer,
            path,
            scratch,
            rank,
            row_groups: Vec::new(),
            marks: KeyMarks::default(),
            sketches: vec![None; self.target.schema.columns.len()],
            sorted: true,
            last_key: Vec::new(),
        })
    }

    pub fn close_all(&mut self) -> Result<()> {
        self.open.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|partition| self.close(partition))
    }

    fn close(&mut self, partition: u32) -> Result<()> {
        let Some(OpenFile { writer, path, scratch, rank, row_groups, marks, sketches, sorted, .. }) =
            self.open.remove(&partition)
        else {
            return Ok(());
        };
        self.open_row_groups -= row_groups.len();
        let (sink, footer) = writer.finish()?;
        let (bytes, checksums) = sink.finish().map_err(Error::storage)?;
        if let Some((uploads, scratch)) = self.uploads.as_mut().zip(scratch) {
            uploads.start(scratch, path.clone());
        }
        let contents = FileContents {
            path,
            rank,
            sorted_by: sorted.then(|| self.target.schema.file_order().to_vec()),
            clustered_by: Vec::new(),
            rows: row_groups.iter().copied().map(u64::from).sum(),
            bytes,
            row_groups,
            block_bytes: BLOCK_BYTES,
            checksums,
            columns: statistics::of_footer(&footer, &self.target.schema, &sketches)?,
            key_blocks: marks.key_blocks,
            tombstones: marks.tombstones,
            inline: None,
            is_damaged: false,
        };
        self.closed.push((partition, contents));
        Ok(())
    }
}

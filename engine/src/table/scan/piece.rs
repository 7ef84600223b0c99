//! One row group, or all the inline rows: the share of a scan that a lane takes at a time.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBufferBuilder, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Int32Type;
use datafusion::physical_plan::metrics::Count;
use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringBitmap;

use super::Source;
use super::chunk::ChunkReader;
use super::prune_groups::OpenFile;
use super::selection::Selection;
use super::test::{Cost, Test, Verdicts};
use crate::encode::{PAGE_ROWS, has_own_pages};
use crate::error::Result;
use crate::table::read::{FileReader, all_but};
use crate::table::reader::CONCURRENT_READS;
use crate::values::expanded;

/// An optional test that lets more than this through is dropped for the rest of the piece.
const USEFUL_SHARE: f64 = 0.8;
/// A dictionary is tested whole unless it has this many times as many entries as there are rows to test.
const MAX_ENTRIES_PER_ROW: usize = 8;

pub(super) struct Piece {
    source: Arc<Source>,
    /// None for the inline rows.
    row_group: Option<(Arc<OpenFile>, usize)>,
    /// Of the piece's first row in its file.
    first_position: u32,
    /// From the first row that may be read to the last.
    span: Range<usize>,
    /// By position in the scan's schema. Each is opened when it is first needed.
    columns: Vec<Option<ColumnReader>>,
    trials: Vec<Trial>,
    bytes_read: Count,
}

enum ColumnReader {
    Pages(Box<ChunkReader>),
    /// The whole span.
    Decoded(ArrayRef),
}

/// A test, and how it has fared in this piece.
struct Trial {
    test: Arc<Test>,
    /// What it costs to read and test a row, in no particular unit.
    effort: f64,
    tested: usize,
    passed: usize,
    /// If its one column has a dictionary. None within if that could not be tested.
    verdicts: Option<Option<Verdicts>>,
}

impl Trial {
    fn passing_share(&self) -> f64 {
        (self.passed + 1) as f64 / (self.tested + 2) as f64
    }

    /// Tests that drop the most rows for their effort come first.
    fn rank(&self) -> f64 {
        if self.test.cost == Cost::Unknown { f64::INFINITY } else { self.effort / (1.0 - self.passing_share()) }
    }

    fn run(&mut self, columns: &[ArrayRef], rows: usize) -> Result<BooleanBuffer> {
        if let [column] = columns
            && let Some(coded) = column.as_dictionary_opt::<Int32Type>()
            && (self.verdicts.is_some() || coded.values().len() <= (self.tested + rows) * MAX_ENTRIES_PER_ROW)
            && let Some(verdicts) = self.verdicts.get_or_insert_with(|| Verdicts::new(&self.test, coded.values()).ok())
        {
            return Ok(verdicts.of_rows(coded));
        }
        self.test.evaluate(columns, rows)
    }
}

impl Piece {
    pub fn new(
        source: &Arc<Source>,
        row_group: Option<(Arc<OpenFile>, usize)>,
        span: Range<usize>,
        tests: &[Arc<Test>],
        bytes_read: &Count,
    ) -> Self {
        let bytes_per_row = |&position: &usize| {
            let (file, row_group) = row_group.as_ref()?;
            let chunk = file.footer.metadata.metadata().row_group(*row_group);
            let chunk = chunk.column(file.footer.leaf(source.column(position)?)?);
            Some(chunk.uncompressed_size() as f64 / chunk.num_values() as f64)
        };
        let trial = |test: &Arc<Test>| {
            let reading = test.columns.iter().map(|column| 1.0 + bytes_per_row(column).unwrap_or(8.0)).sum::<f64>();
            let effort = reading * if test.cost == Cost::Pattern { 2.0 } else { 1.0 };
            Trial { test: test.clone(), effort, tested: 0, passed: 0, verdicts: None }
        };
        let before =
            |(file, row_group): &(Arc<OpenFile>, usize)| file.reader.record.row_groups[..*row_group].iter().sum();
        Self {
            source: source.clone(),
            first_position: row_group.as_ref().map_or(0, before),
            span,
            columns: source.schema.fields().iter().map(|_| None).collect(),
            trials: tests.iter().filter(|test| test.is_ready()).map(trial).collect(),
            row_group,
            bytes_read: bytes_read.clone(),
        }
    }

    /// Opens every column that may be needed, side by side. Waiting for a remote one costs more than its bytes.
    pub async fn open_all(&mut self) -> Result<()> {
        let tested = self.trials.iter().flat_map(|trial| &trial.test.columns);
        let positions: BTreeSet<usize> = tested.chain(&self.source.projection).copied().collect();
        let opening: Vec<_> = positions.iter().map(|&position| self.open(position)).collect();
        let opened: Vec<_> = stream::iter(opening).buffered(CONCURRENT_READS).try_collect().await?;
        positions.into_iter().zip(opened).for_each(|(position, reader)| self.columns[position] = Some(reader));
        Ok(())
    }

    /// Windows end where pages do.
    pub fn windows(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let starts = (rows.start / PAGE_ROWS * PAGE_ROWS..rows.end).step_by(PAGE_ROWS);
        starts.map(move |start| start.max(rows.start)..rows.end.min(start + PAGE_ROWS))
    }

    /// The living rows of a window that pass the tests.
    pub async fn select(&mut self, window: Range<usize>) -> Result<Selection> {
        let mut selection = self.living(window.clone());
        self.trials.retain(|trial| !trial.test.is_optional || trial.passing_share() <= USEFUL_SHARE);
        self.trials.sort_by(|a, b| a.rank().total_cmp(&b.rank()));
        for index in 0..self.trials.len() {
            if selection.count() == 0 {
                break;
            }
            let test = self.trials[index].test.clone();
            let tests_all = selection.keeps_all() || (test.cost == Cost::Comparison && !selection.keeps_few());
            let every_row = Selection::all(window.len());
            let tested = if tests_all { &every_row } else { &selection };
            let columns = self.read_coded(&test.columns, window.clone(), tested).await?;
            let trial = &mut self.trials[index];
            let passed = trial.run(&columns, tested.count())?;
            trial.tested += selection.count();
            selection = if tests_all { selection.and(&passed) } else { selection.narrowed(&passed) };
            trial.passed += selection.count();
        }
        Ok(selection)
    }

    /// Whether a dictionary has shown that no later window has a row to give.
    pub fn is_hopeless(&self) -> bool {
        // The parquet crate, which writes the other types, may give up a dictionary in the middle of a chunk.
        let is_all_coded = |test: &Test| has_own_pages(self.source.schema.field(test.columns[0]).data_type());
        self.trials
            .iter()
            .any(|trial| trial.verdicts.iter().flatten().any(Verdicts::none_passes) && is_all_coded(&trial.test))
    }

    /// The selection must not be empty.
    pub async fn read(&mut self, columns: &[usize], window: Range<usize>, rows: &Selection) -> Result<Vec<ArrayRef>> {
        self.read_coded(columns, window, rows).await?.iter().map(expanded).collect()
    }

    async fn read_coded(&mut self, columns: &[usize], window: Range<usize>, rows: &Selection) -> Result<Vec<ArrayRef>> {
        let mut arrays = Vec::with_capacity(columns.len());
        for &position in columns {
            let reader = match self.columns[position].take() {
                Some(reader) => reader,
                None => self.open(position).await?,
            };
            arrays.push(match self.columns[position].insert(reader) {
                ColumnReader::Pages(chunk) => chunk.read(window.clone(), rows)?,
                ColumnReader::Decoded(span) => rows.apply(&span.slice(window.start - self.span.start, window.len()))?,
            });
        }
        Ok(arrays)
    }

    fn living(&self, window: Range<usize>) -> Selection {
        let positions = self.positions(&window);
        let skipped = self.row_group.as_ref().map(|(file, _)| &file.chosen.skipped);
        let Some(skipped) = skipped.filter(|skipped| skipped.range_cardinality(positions.clone()) > 0) else {
            return Selection::all(window.len());
        };
        let mut mask = BooleanBufferBuilder::new(window.len());
        mask.append_n(window.len(), true);
        skipped.range(positions.clone()).for_each(|row| mask.set_bit((row - positions.start) as usize, false));
        Selection::new(mask.finish())
    }

    fn positions(&self, rows: &Range<usize>) -> Range<u32> {
        self.first_position + rows.start as u32..self.first_position + rows.end as u32
    }

    async fn open(&self, position: usize) -> Result<ColumnReader> {
        let Source { storage, definition, inline, stored, .. } = &*self.source;
        let column = self.source.column(position);
        if let (Some(column), Some((file, row_group))) = (column, &self.row_group)
            && let Some(mut chunk) =
                ChunkReader::open((&file.reader, &file.footer), *row_group, column, &self.bytes_read)
        {
            if file.reader.is_remote() {
                chunk.fetch_whole().await?;
            }
            return Ok(ColumnReader::Pages(Box::new(chunk)));
        }
        let parts: Vec<(_, RoaringBitmap)> = match &self.row_group {
            Some((file, _)) => vec![(&file.chosen, self.positions(&self.span).collect())],
            None => inline.iter().map(|chosen| (chosen, all_but(&chosen.file, &chosen.skipped))).collect(),
        };
        let Some(column) = column else {
            let places =
                parts.iter().flat_map(|(chosen, rows)| rows.iter().map(|row| [chosen.index as i64, row.into()]));
            let values = Int64Array::from_iter_values(places.map(|place| place[position - stored.len()]));
            return Ok(ColumnReader::Decoded(Arc::new(values)));
        };
        let reader = FileReader::new(storage, definition, vec![column.id]);
        let mut values = match &self.row_group {
            Some((file, _)) => reader.gather(&file.chosen.file, &parts[0].1).await?,
            None => reader.inline(parts.iter().map(|(chosen, rows)| (&chosen.file, rows)))?,
        };
        Ok(ColumnReader::Decoded(values.remove(0)))
    }
}

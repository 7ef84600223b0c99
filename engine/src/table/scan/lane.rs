//! One lane's way through its share of a scan.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::concat_batches;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::{PhysicalExprRef, conjunction};
use datafusion::physical_expr_common::physical_expr::{snapshot_generation, snapshot_physical_expr};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::metrics::{BaselineMetrics, Count};

use super::piece::Piece;
use super::prune_groups::OpenFile;
use super::test::Cost;
use super::{Source, Test};
use crate::encode::PAGE_ROWS;
use crate::error::Result;
use crate::overlap::Turn;

/// Smaller results are joined, since every operator above pays for each batch.
const MIN_BATCH_ROWS: usize = PAGE_ROWS / 2;

#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// A file's index among those on disk, and a row group's in it.
    RowGroup(usize, usize),
    Inline,
}

pub(super) struct Meters {
    pub baseline: BaselineMetrics,
    pub bytes_read: Count,
    pub rows_examined: Count,
}

pub(super) struct Lane {
    pub source: Arc<Source>,
    pub schema: SchemaRef,
    pub places: std::vec::IntoIter<Place>,
    /// Besides those of the source.
    pub more_tests: Vec<Arc<Test>>,
    /// Conditions that tighten while the query runs, such as that of a sort with a limit.
    pub thresholds: Vec<PhysicalExprRef>,
    pub meters: Meters,
    pub progress: Progress,
}

#[derive(Default)]
pub(super) struct Progress {
    sieve: Option<Sieve>,
    /// With its index, and which of its row groups the sieve lets through.
    file: Option<(usize, Arc<OpenFile>, Vec<bool>)>,
    piece: Option<Piece>,
    windows: VecDeque<Range<usize>>,
    rows_given: usize,
    turn: Turn,
}

/// Every test as it stood at some moment.
struct Sieve {
    /// Changes whenever they do.
    generation: u64,
    tests: Vec<Arc<Test>>,
    pruning: Option<Arc<PruningPredicate>>,
}

/// None if statistics can say nothing of the tests.
pub(super) fn pruning_for(tests: &[Arc<Test>], schema: &SchemaRef) -> Option<Arc<PruningPredicate>> {
    let outlines: Vec<_> = tests.iter().filter_map(|test| test.outline(schema).ok()).collect();
    let outline = (!outlines.is_empty()).then(|| conjunction(outlines))?;
    let predicate = PruningPredicateBuilder::new().with_file_schema(schema.clone()).try_build(outline).ok()?;
    (!predicate.always_true()).then(|| Arc::new(predicate))
}

impl Lane {
    pub async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut batches, mut rows) = (Vec::new(), 0);
        let rows_left = self.source.limit.map_or(usize::MAX, |limit| limit.saturating_sub(self.progress.rows_given));
        while rows < MIN_BATCH_ROWS.min(rows_left) {
            self.progress.turn.yield_if_over().await;
            let time = self.meters.baseline.elapsed_compute().clone();
            let _timer = time.timer();
            let (Some(window), Some(piece)) = (self.progress.windows.pop_front(), &mut self.progress.piece) else {
                // A threshold can tighten only once its operator has seen the rows so far.
                if (rows > 0 && !self.thresholds.is_empty()) || !self.open_next_piece().await? {
                    break;
                }
                continue;
            };
            self.meters.rows_examined.add(window.len());
            let selection = piece.select(window.clone()).await?;
            if selection.count() > 0 {
                let columns = piece.read(&self.source.projection, window, &selection).await?;
                let options = RecordBatchOptions::new().with_row_count(Some(selection.count()));
                batches.push(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?);
                rows += selection.count();
            } else if piece.is_hopeless() {
                self.progress.windows.clear();
            }
        }
        self.progress.rows_given += rows;
        self.meters.baseline.record_output(rows);
        Ok(if batches.len() > 1 { Some(concat_batches(&self.schema, &batches)?) } else { batches.pop() })
    }

    /// False at the end. The piece may have no window.
    async fn open_next_piece(&mut self) -> Result<bool> {
        let Some(place) = self.places.next() else { return Ok(false) };
        let (source, progress) = (&self.source, &mut self.progress);
        let ready = self.more_tests.iter().filter(|test| test.is_ready()).count() as u64;
        let generation = self.thresholds.iter().map(snapshot_generation).fold(ready, u64::wrapping_add);
        let is_stale = progress.sieve.as_ref().is_none_or(|sieve| sieve.generation != generation);
        let sieve = match &mut progress.sieve {
            Some(sieve) if !is_stale => sieve,
            stale => stale.insert(Sieve::new(source, &self.more_tests, &self.thresholds, generation)?),
        };
        let (row_group, candidates) = match place {
            Place::Inline => {
                (None, Vec::from_iter(Some(0..source.inline.iter().map(|file| file.rows() as usize).sum())))
            }
            Place::RowGroup(index, row_group) => {
                let (file, may_match) = match progress.file.take().filter(|(open, ..)| *open == index) {
                    Some((_, file, may_match)) => (file, Some(may_match).filter(|_| !is_stale)),
                    None => (Arc::new(OpenFile::new(source, &source.on_disk[index]).await?), None),
                };
                let pruning = sieve.pruning.as_deref();
                let may_match = may_match.map_or_else(|| file.may_match(source, pruning), Ok)?;
                let candidates =
                    if may_match[row_group] { file.candidates(source, pruning, row_group)? } else { Vec::new() };
                progress.file = Some((index, file.clone(), may_match));
                (Some((file, row_group)), candidates)
            }
        };
        progress.piece = candidates.first().zip(candidates.last()).map(|(first, last)| {
            Piece::new(source, row_group, first.start..last.end, &sieve.tests, &self.meters.bytes_read)
        });
        if let Some(piece) = progress.piece.as_mut().filter(|_| source.storage.is_remote()) {
            piece.open_all().await?;
        }
        progress.windows = candidates.into_iter().flat_map(Piece::windows).collect();
        Ok(true)
    }
}

impl Sieve {
    fn new(source: &Source, more: &[Arc<Test>], thresholds: &[PhysicalExprRef], generation: u64) -> Result<Self> {
        let mut tests: Vec<_> = source.tests.iter().chain(more).filter(|test| test.is_ready()).cloned().collect();
        for threshold in thresholds {
            tests.extend(current(threshold, &source.schema)?);
        }
        let is_as_planned = tests.len() == source.tests.len();
        let pruning = if is_as_planned { source.pruning.clone() } else { pruning_for(&tests, &source.schema) };
        Ok(Self { generation, tests, pruning })
    }
}

fn current(threshold: &PhysicalExprRef, schema: &Schema) -> Result<Option<Arc<Test>>> {
    let now = snapshot_physical_expr(threshold.clone())?;
    let test = (!now.is::<Literal>()).then(|| Test::by_names(now, schema)).transpose()?;
    // One that may fail must not see rows that a join would have dropped.
    Ok(test.filter(|test| test.cost != Cost::Unknown).map(|test| Arc::new(test.optional())))
}

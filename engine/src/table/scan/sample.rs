//! Runs a scan's tests on some of its rows, so that joins can be ordered by how many will pass.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{cast, max, min};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::physical_plan::metrics::Count;

use super::Source;
use super::piece::Piece;
use super::prune_groups::OpenFile;
use crate::error::Result;

/// A table up to this size is read whole.
const SMALL_ROWS: u64 = 128 << 10;
/// Of a larger one, so many files are opened, and so many windows of so many rows read.
const FILES: usize = 8;
const WINDOWS: usize = 8;
const WINDOW_ROWS: usize = 2048;

/// In a session's configuration, it makes scans take samples.
#[derive(Debug)]
pub(crate) struct WantsSamples;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sample {
    /// Of the rows in the scan's files.
    pub passing_share: f64,
    /// For each column that the scan yields, its least and greatest passing value, if all were seen and are integers.
    pub ranges: Vec<Option<(i64, i64)>>,
}

pub(super) async fn take(source: &Arc<Source>) -> Result<Sample> {
    let is_small = source.rows() <= SMALL_ROWS;
    let (mut candidates, mut all_rows) = (Vec::new(), 0);
    for chosen in spaced(&source.on_disk, if is_small { usize::MAX } else { FILES }) {
        let file = Arc::new(OpenFile::new(source, chosen).await?);
        let may_match = file.may_match(source, source.pruning.as_deref())?.into_iter().enumerate();
        let with_rows =
            |row_group: usize| (Some((file.clone(), row_group)), chosen.file.contents.row_groups[row_group] as usize);
        candidates.extend(may_match.filter(|(_, may_match)| *may_match).map(|(row_group, _)| with_rows(row_group)));
        all_rows += chosen.rows();
    }
    if is_small || source.on_disk.is_empty() {
        let rows = source.inline.iter().map(|chosen| chosen.rows()).sum::<u64>();
        candidates.extend((rows > 0).then_some((None, rows as usize)));
        all_rows += rows;
    }

    let is_integer = |&position: &usize| source.schema.field(position).data_type().is_signed_integer();
    let integers: Vec<_> =
        source.projection.iter().copied().filter(|position| is_small && is_integer(position)).collect();
    let (mut examined, mut passed, mut ranges) = (0, 0, vec![None; source.schema.fields().len()]);
    let windows_each = WINDOWS.div_ceil(candidates.len().max(1));
    for (row_group, rows) in spaced(&candidates, if is_small { usize::MAX } else { WINDOWS }) {
        let mut windows: Vec<Range<usize>> = Piece::windows(0..*rows).collect();
        if !is_small {
            let shortened = |window: &Range<usize>| window.start..window.end.min(window.start + WINDOW_ROWS);
            windows = spaced(&windows, windows_each).map(shortened).collect();
        }
        let span = windows[0].start..windows[windows.len() - 1].end;
        let mut piece = Piece::new(source, row_group.clone(), span, &source.tests, &Count::new());
        for window in windows {
            let selection = piece.select(window.clone()).await?;
            (examined, passed) = (examined + window.len(), passed + selection.count());
            if selection.count() > 0 {
                for (&position, values) in integers.iter().zip(piece.read(&integers, window, &selection).await?) {
                    widen(&mut ranges[position], &values)?;
                }
            }
        }
    }
    let unpruned = candidates.iter().map(|(_, rows)| *rows as f64).sum::<f64>() / all_rows.max(1) as f64;
    Ok(Sample {
        // Rows that the sample missed may yet pass.
        passing_share: (unpruned * (passed as f64).max(0.5) / examined.max(1) as f64).min(1.0),
        ranges: source.projection.iter().map(|&position| ranges[position]).collect(),
    })
}

/// At most `count` of them, one from the middle of each equal part.
fn spaced<T>(items: &[T], count: usize) -> impl Iterator<Item = &T> + Send
where
    T: Sync,
{
    let count = count.min(items.len());
    (0..count).map(move |part| &items[(2 * part + 1) * items.len() / (2 * count)])
}

fn widen(range: &mut Option<(i64, i64)>, values: &ArrayRef) -> Result<()> {
    let values = cast(values, &DataType::Int64)?;
    let found = min(values.as_primitive::<Int64Type>()).zip(max(values.as_primitive::<Int64Type>()));
    *range = range.iter().copied().chain(found).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    Ok(())
}

//! Writes the rows of a rewrite along a [curve](super::curve), one file for each of its cells.
//!
//! The inputs are read once for their cluster columns, and then once for each run of cells that
//! fits in memory. Within a file, rows are in the order of the sort key as usual.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, UInt32Array};
use futures::TryStreamExt;
use roaring::RoaringBitmap;
use wharf_catalog::DataFile;

use super::curve::{Curve, MAX_LEVELS};
use super::output::Output;
use crate::error::Result;
use crate::table::read::{FileReader, all_but};
use crate::table::{Warehouse, keys, order};

/// Smaller files would cost more to open than skipping them saves.
pub(super) const MIN_CELL_ROWS: u64 = 32 << 10;
const SAMPLE_ROWS: u64 = 32 << 10;
/// The rows in hand may take one part in this many of the memory limit.
const MEMORY_SHARE: u64 = 8;
/// A guess at a row's size in memory: so much for each column, and so many times its stored size.
const BYTES_PER_VALUE: u64 = 16;
const EXPANSION: u64 = 3;

/// A file, with the number of its first row among those of all the inputs.
pub(super) type Input = (Arc<DataFile>, u32);

pub(super) async fn write(
    warehouse: &Warehouse,
    inputs: &[Input],
    reader: &FileReader,
    output: &mut Output,
) -> Result<()> {
    let cells = assign(warehouse, inputs, output).await?;
    let total = |measure: fn(&DataFile) -> u64| inputs.iter().map(|(file, _)| measure(file)).sum::<u64>();
    let stored_bytes = total(|file| file.contents.bytes) / total(|file| file.contents.rows).max(1);
    let row_bytes = BYTES_PER_VALUE * output.schema.columns.len() as u64 + EXPANSION * stored_bytes;
    let mut cells = cells.iter().peekable();
    while let Some(first) = cells.next() {
        let (mut run, mut rows) = (vec![first], first.len());
        while let Some(next) =
            cells.next_if(|next| (rows + next.len()) * row_bytes <= warehouse.machine.memory_limit_bytes / MEMORY_SHARE)
        {
            rows += next.len();
            run.push(next);
        }
        write_cells(&run, inputs, reader, output).await?;
    }
    Ok(())
}

/// For each cell that has living rows, their numbers.
async fn assign(warehouse: &Warehouse, inputs: &[Input], output: &Output) -> Result<Vec<RoaringBitmap>> {
    let reader = FileReader::new(&warehouse.machine.storage, &output.schema, output.schema.cluster_key.clone());
    let living: Vec<_> = inputs.iter().map(|(file, _)| all_but(file, &file.dead)).collect();
    let rows: u64 = living.iter().map(RoaringBitmap::len).sum();
    let mut cells = vec![RoaringBitmap::new(); 1 << MAX_LEVELS];
    let mut sample = vec![Vec::new(); output.schema.cluster_key.len()];
    for ((file, _), living) in inputs.iter().zip(&living) {
        // A fixed stride could fall in step with the values.
        let is_sampled = |&row: &u32| crate::encode::sketch::scramble(row.into()) % rows < SAMPLE_ROWS;
        let mut batches = reader.stream(file, &living.iter().filter(is_sampled).collect());
        while let Some(columns) = batches.try_next().await? {
            sample.iter_mut().zip(encoded(&columns)?).for_each(|(parts, more)| parts.push(more));
        }
    }
    let joined = |parts: &Vec<BinaryArray>| parts.iter().flatten().collect::<BinaryArray>();
    let curve = Curve::through(&sample.iter().map(joined).collect::<Vec<_>>(), (rows / MIN_CELL_ROWS).max(1).ilog2());

    for ((file, start), living) in inputs.iter().zip(&living) {
        let (mut batches, mut positions) = (reader.stream(file, living), living.iter());
        while let Some(columns) = batches.try_next().await? {
            let (rows, columns) = (0..columns[0].len(), encoded(&columns)?);
            for (row, position) in rows.zip(&mut positions) {
                cells[usize::from(curve.cell_of(&columns, row))].insert(start + position);
            }
            tokio::task::yield_now().await;
        }
    }
    cells.retain(|cell| !cell.is_empty());
    Ok(cells)
}

fn encoded(columns: &[ArrayRef]) -> Result<Vec<BinaryArray>> {
    columns.chunks(1).map(keys::encode).collect()
}

async fn write_cells(
    cells: &[&RoaringBitmap],
    inputs: &[Input],
    reader: &FileReader,
    output: &mut Output,
) -> Result<()> {
    let mut places: Vec<(u32, u32)> =
        cells.iter().zip(0..).flat_map(|(rows, cell)| rows.iter().map(move |row| (row, cell))).collect();
    places.sort_unstable();
    let (numbers, mut cell_of_row): (Vec<_>, Vec<_>) = places.into_iter().unzip();
    let mut pieces = vec![Vec::new(); output.schema.columns.len()];
    for (file, start) in inputs {
        let own = &numbers[numbers.partition_point(|number| number < start)..];
        let positions =
            own.iter().map(|number| number - start).take_while(|&position| u64::from(position) < file.contents.rows);
        let mut batches = reader.stream(file, &positions.collect());
        while let Some(columns) = batches.try_next().await? {
            pieces.iter_mut().zip(columns).for_each(|(pieces, column)| pieces.push(without_pages(column)));
            tokio::task::yield_now().await;
        }
    }
    pieces.push(vec![Arc::new(UInt32Array::from(numbers))]);
    let (columns, mut start) = (order::sort(pieces, order::join, &mut cell_of_row, &output.key)?, 0);
    for cell in cells {
        let rows = cell.len() as usize;
        output.push(columns.iter().map(|column| column.slice(start, rows)).collect(), true).await?;
        output.writer.end_files().await?;
        start += rows;
    }
    Ok(())
}

/// Text would otherwise keep alive the pages that it was picked from.
fn without_pages(column: ArrayRef) -> ArrayRef {
    match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(text), _) => Arc::new(text.gc()),
        (_, Some(bytes)) => Arc::new(bytes.gc()),
        _ => column,
    }
}

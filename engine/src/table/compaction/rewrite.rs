//! Writes the rows of some files again, in key order, and remembers where each row went.

use std::sync::Arc;

use arrow::array::{Array, UInt32Array};
use arrow::compute::interleave;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use wharf_catalog::{DataFile, Replacement, Schema, Table, Version};

use super::cluster;
use super::output::{Output, Rows};
use crate::error::Result;
use crate::table::history::HistoryWriter;
use crate::table::merge::{Merge, Run};
use crate::table::read::{FileReader, all_but};
use crate::table::{TableWriter, TransactionFiles, Warehouse, WriteTarget, WriterLimits, hidden, keys, order};

/// Inputs with no more rows than this are sorted at once, however many they are.
const SORTED_AT_ONCE_ROWS: u64 = 256 << 10;
const LEFT_OUT: u32 = u32::MAX;

/// What a rewrite must keep.
pub(super) struct Keep {
    /// The table's, with any dropped ones that a kept version has.
    pub columns: Schema,
    /// Rows that were deleted after this version go to a history file.
    pub floor: Version,
    /// Tombstones up to this version no longer hold back any row.
    pub expired: Version,
}

/// It uses `lane` and the next.
pub(super) async fn rewrite(
    warehouse: &Arc<Warehouse>,
    table: &Table,
    inputs: Vec<Arc<DataFile>>,
    (files, lane): (Arc<TransactionFiles>, usize),
    keep: &Keep,
) -> Result<Replacement> {
    let schema = Arc::new(hidden::with_lineage(&keep.columns, 2));
    let reader =
        FileReader::new(&warehouse.machine.storage, &schema, schema.columns.iter().map(|column| column.id).collect());
    // It keeps to one warehouse, and leaves the others to writers and queries.
    let limits = WriterLimits { cores: 1, ..WriterLimits::new(&warehouse.machine, 2, None, false) };
    let target = Arc::new(WriteTarget { schema: schema.clone(), ..WriteTarget::new(table) });
    let starts = offsets(inputs.iter().map(|file| file.contents.rows));
    let mut history = HistoryWriter::new(warehouse, table, &keep.columns, keep.floor, (files.clone(), lane + 1));
    for file in inputs.iter().filter(|file| !file.is_wholly_dead_on_disk()) {
        history.take_dead_rows(warehouse, file, table.version).await?;
    }
    let mut output = Output {
        history,
        writer: TableWriter::new(&warehouse.machine, target, files, lane, limits).without_folding(),
        numbers: vec![LEFT_OUT; starts[inputs.len()] as usize],
        written: 0,
        unfinished_key: None,
        key: schema.positions(schema.file_order()),
        schema: schema.clone(),
        expired: keep.expired,
    };
    let is_sorted =
        |file: &Arc<DataFile>| !file.is_inline() && file.contents.sorted_by.as_deref() == Some(schema.file_order());
    let numbered: Vec<_> = inputs.iter().cloned().zip(starts.iter().copied()).collect();
    let sources = numbered.chunk_by(|a, b| a.0.is_inline() && b.0.is_inline()).map(|files| living_rows(&reader, files));
    let is_large = u64::from(starts[inputs.len()]) > SORTED_AT_ONCE_ROWS;
    if !schema.cluster_key.is_empty() {
        cluster::write(warehouse, &numbered, &reader, &mut output).await?;
    } else if is_large && !output.key.is_empty() && inputs.iter().all(is_sorted) {
        merge(sources.collect(), &mut output).await?;
    } else {
        sort(sources.collect(), limits.buffer_bytes, &mut output).await?;
    }
    let Output { writer, history, numbers, .. } = output;
    let mut outputs: Vec<_> = writer.finish().await?.into_iter().map(|file| file.contents).collect();
    outputs.sort_by_key(|contents| contents.rank);
    outputs.iter_mut().for_each(|contents| Arc::make_mut(contents).clustered_by.clone_from(&schema.cluster_key));
    let output_starts = offsets(outputs.iter().map(|contents| contents.rows));
    let new_place = move |input: usize, position: u32| {
        let number = Some(numbers[(starts[input] + position) as usize]).filter(|&number| number != LEFT_OUT)?;
        let output = output_starts.partition_point(|&start| start <= number) - 1;
        Some((output, number - output_starts[output]))
    };
    Ok(Replacement { inputs, outputs, new_place: Box::new(new_place), history: history.finish().await? })
}

/// Where each length starts, and then where the last ends.
fn offsets(lengths: impl Iterator<Item = u64>) -> Vec<u32> {
    let ends = lengths.scan(0, |end, length| {
        *end += length as u32;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// Of one Parquet file or any number of inline ones, each with the number of its first row.
fn living_rows(reader: &FileReader, files: &[(Arc<DataFile>, u32)]) -> BoxStream<'static, Result<Rows>> {
    let living: Vec<_> = files.iter().map(|(file, _)| all_but(file, &file.dead)).collect();
    let batches = match files[0].0.is_inline() {
        true => stream::iter([reader.inline(files.iter().map(|(file, _)| file).zip(&living))]).boxed(),
        false => reader.stream(&files[0].0, &living[0]),
    };
    let starts: Vec<_> = files.iter().map(|(_, start)| *start).collect();
    let mut numbers =
        living.into_iter().zip(starts).flat_map(|(rows, start)| rows.into_iter().map(move |row| start + row));
    let with_numbers = move |mut rows: Rows| {
        rows.push(Arc::new(UInt32Array::from(numbers.by_ref().take(rows[0].len()).collect::<Vec<_>>())));
        rows
    };
    batches.map_ok(with_numbers).boxed()
}

async fn merge(sources: Vec<BoxStream<'static, Result<Rows>>>, output: &mut Output) -> Result<()> {
    let with_keys = |source: BoxStream<'static, Result<Rows>>| {
        let key = output.key.clone();
        let run = move |rows: Result<Rows>| {
            let rows = rows?;
            Ok(Arc::new(Run { keys: keys::encode(&key.iter().map(|&at| rows[at].clone()).collect::<Vec<_>>())?, rows }))
        };
        source.map(run).boxed()
    };
    let mut merge = Merge::new(sources.into_iter().map(with_keys));
    while let Some(stretch) = merge.next().await? {
        let column = |at: usize| {
            interleave(&stretch.runs.iter().map(|(_, run)| run.rows[at].as_ref()).collect::<Vec<_>>(), &stretch.rows)
        };
        output.push((0..stretch.runs[0].1.rows.len()).map(column).collect::<Result<_, _>>()?, false).await?;
    }
    match output.unfinished_key.take() {
        Some(rows) => output.push(rows, true).await,
        None => Ok(()),
    }
}

async fn sort(sources: Vec<BoxStream<'static, Result<Rows>>>, buffer_bytes: usize, output: &mut Output) -> Result<()> {
    let (mut source, mut buffer, mut bytes) = (stream::iter(sources).flatten(), Vec::<Rows>::new(), 0);
    loop {
        let rows = source.try_next().await?;
        let is_last = rows.is_none();
        bytes += rows.iter().flatten().map(|column| column.get_buffer_memory_size()).sum::<usize>();
        buffer.extend(rows);
        if let Some(first) = buffer.first().filter(|_| is_last || bytes >= buffer_bytes) {
            let mut partitions = vec![0; buffer.iter().map(|rows| rows[0].len()).sum()];
            let pieces = (0..first.len()).map(|at| buffer.iter().map(|rows| rows[at].clone()).collect()).collect();
            (buffer, bytes) = (Vec::new(), 0);
            output.push(order::sort(pieces, order::join, &mut partitions, &output.key)?, true).await?;
            output.writer.flush().await?;
        }
        if is_last {
            return Ok(());
        }
    }
}

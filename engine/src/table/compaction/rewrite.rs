//! Writes the rows of some files again, in key order, and remembers where each row went.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array};
use arrow::compute::{filter, interleave, partition, take};
use arrow::datatypes::{Int64Type, UInt32Type};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use wharf_catalog::{ColumnId, DataFile, KeyModel, Replacement, Schema, Table, Version};

use crate::engine::Core;
use crate::error::{ErrorKind, Result};
use crate::table::merge::{Merge, Run};
use crate::table::read::{FileReader, all_but};
use crate::table::{TableWriter, TransactionFiles, WriteTarget, WriterLimits, fold, hidden, keys, order, tombstones};

/// Inputs with no more rows than this are sorted at once, however many they are.
const SORTED_AT_ONCE_ROWS: u64 = 256 << 10;
const LEFT_OUT: u32 = u32::MAX;

/// The table's columns, its rows' lineage, and last each row's number among those of all the inputs.
type Rows = Vec<ArrayRef>;

/// Tombstones up to the version `expired` are left out.
pub(super) async fn rewrite(
    core: &Arc<Core>,
    table: &Table,
    inputs: Vec<Arc<DataFile>>,
    (files, lane): (Arc<TransactionFiles>, usize),
    expired: Version,
) -> Result<Replacement> {
    let schema = Arc::new(hidden::with_lineage(&table.schema));
    let reader = FileReader::new(&core.storage, &schema, schema.columns.iter().map(|column| column.id).collect());
    // It keeps to one core, and leaves the others to writers and queries.
    let limits = WriterLimits { encode_ahead: 0, ..WriterLimits::new(core, 2, None, false) };
    let target = Arc::new(WriteTarget { schema: schema.clone(), ..WriteTarget::new(table) });
    let starts = offsets(inputs.iter().map(|file| file.contents.rows));
    let mut output = Output {
        writer: TableWriter::new(core, target, files, lane, limits).without_folding(),
        numbers: vec![LEFT_OUT; starts[inputs.len()] as usize],
        written: 0,
        unfinished_key: None,
        key: schema.positions(schema.file_order()),
        schema: schema.clone(),
        expired,
    };
    let is_sorted =
        |file: &Arc<DataFile>| !file.is_inline() && file.contents.sorted_by.as_deref() == Some(schema.file_order());
    let numbered: Vec<_> = inputs.iter().cloned().zip(starts.iter().copied()).collect();
    let sources = numbered.chunk_by(|a, b| a.0.is_inline() && b.0.is_inline()).map(|files| living_rows(&reader, files));
    let is_large = u64::from(starts[inputs.len()]) > SORTED_AT_ONCE_ROWS;
    if is_large && !output.key.is_empty() && inputs.iter().all(is_sorted) {
        merge(sources.collect(), &mut output).await?;
    } else {
        sort(sources.collect(), limits.buffer_bytes, &mut output).await?;
    }
    let Output { writer, numbers, .. } = output;
    let mut outputs: Vec<_> = writer.finish().await?.into_iter().map(|file| file.contents).collect();
    outputs.sort_by_key(|contents| contents.rank);
    let output_starts = offsets(outputs.iter().map(|contents| contents.rows));
    let new_place = move |input: usize, position: u32| {
        let number = Some(numbers[(starts[input] + position) as usize]).filter(|&number| number != LEFT_OUT)?;
        let output = output_starts.partition_point(|&start| start <= number) - 1;
        Some((output, number - output_starts[output]))
    };
    Ok(Replacement { inputs, outputs, new_place: Box::new(new_place) })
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
            let column = |at: usize| order::join(buffer.iter().map(|rows| rows[at].clone()).collect());
            let rows = (0..first.len()).map(column).collect::<Result<Rows>>()?;
            (buffer, bytes) = (Vec::new(), 0);
            let mut partitions = vec![0; rows[0].len()];
            output.push(order::sort(rows, &mut partitions, &output.key)?, true).await?;
            output.writer.flush().await?;
        }
        if is_last {
            return Ok(());
        }
    }
}

struct Output {
    schema: Arc<Schema>,
    key: Vec<usize>,
    expired: Version,
    writer: TableWriter,
    /// For each row of the inputs, its number among those written.
    numbers: Vec<u32>,
    written: u32,
    /// The rows of an AGGREGATE KEY table's last key, until it is known that no more follow.
    unfinished_key: Option<Rows>,
}

impl Output {
    /// The rows are in key order.
    async fn push(&mut self, mut rows: Rows, ends_key: bool) -> Result<()> {
        if self.schema.model == KeyModel::Aggregate {
            rows = self.fold(rows, ends_key)?;
        } else if let Some(signs) = self.schema.position_of(ColumnId::DELETE_SIGN) {
            rows = self.without_expired(rows, signs)?;
        }
        let Some(numbers) = rows.pop() else { return Ok(()) };
        for &number in numbers.as_primitive::<UInt32Type>().values() {
            self.numbers[number as usize] = self.written;
            self.written += 1;
        }
        self.writer.push_columns(rows).await
    }

    fn without_expired(&self, rows: Rows, signs: usize) -> Result<Rows> {
        let (deletes, versions) = (tombstones(&rows[signs]), rows[rows.len() - 2].as_primitive::<Int64Type>());
        if deletes.count_set_bits() == 0 {
            return Ok(rows);
        }
        let kept = BooleanArray::from_unary(versions, |version| version > self.expired.0);
        let kept = BooleanArray::new(kept.values() | &!&deletes, None);
        rows.iter().map(|column| Ok(filter(column, &kept)?)).collect()
    }

    /// A folded row takes the place of the last that went into it. Deletes take every row of a key, so that is enough.
    fn fold(&mut self, mut rows: Rows, ends_key: bool) -> Result<Rows> {
        if let Some(earlier) = self.unfinished_key.take() {
            rows = earlier
                .into_iter()
                .zip(rows)
                .map(|(earlier, later)| order::join(vec![earlier, later]))
                .collect::<Result<_>>()?;
        }
        let mut groups = partition(&self.key.iter().map(|&at| rows[at].clone()).collect::<Vec<_>>())?.ranges();
        if let Some(last) = groups.pop_if(|_| !ends_key) {
            self.unfinished_key = Some(rows.iter().map(|column| column.slice(last.start, last.len())).collect());
            rows = rows.iter().map(|column| column.slice(0, last.start)).collect();
        }
        let (numbers, columns) = rows.split_last().expect("rows have their numbers");
        match fold::fold_groups(columns, &self.schema, &groups) {
            // Only a query that reads such a sum should fail.
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(rows),
            folded => {
                let last_rows = UInt32Array::from_iter_values(groups.iter().map(|group| group.end as u32 - 1));
                Ok(folded?.into_iter().chain([take(numbers, &last_rows, None)?]).collect())
            }
        }
    }
}

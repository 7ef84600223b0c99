//! What is known of files without opening them: kept from each footer, and handed to the optimizer.

use arrow::array::{ArrayRef, BooleanArray};
use datafusion::common::stats::Precision;
use datafusion::common::{self, ScalarValue};
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::file::metadata::ParquetMetaData;
use wharf_catalog::{Column, ColumnStatistics, DataFile, Scalar, Schema};

use super::{scalar, stored_name, stored_schema};
use crate::encode::sketch::Sketch;
use crate::error::Result;

pub(super) fn of_footer(
    footer: &ParquetMetaData,
    schema: &Schema,
    sketches: &[Option<Sketch>],
) -> Result<Vec<ColumnStatistics>> {
    let (stored, row_groups) = (stored_schema(schema), footer.row_groups());
    let of_column = |(column, sketch): (&Column, &Option<Sketch>)| {
        let (scale, sketch) = (column.column_type.scale(), sketch.as_ref().map_or_else(Vec::new, Sketch::to_bytes));
        let mut statistics = ColumnStatistics { column: column.id, nulls: None, range: None, scale, sketch };
        if column.column_type.is_nested() {
            return Ok(statistics);
        }
        let converter =
            StatisticsConverter::try_new(&stored_name(column.id), &stored, footer.file_metadata().schema_descr())?
                .with_missing_null_counts_as_zero(false);
        let nulls = converter.row_group_null_counts(row_groups)?;
        statistics.nulls = nulls.iter().sum();
        if scalar::is_ordered(&column.column_type) {
            let with_values =
                || row_groups.iter().zip(&nulls).filter(|(group, nulls)| *nulls != Some(group.num_rows() as u64));
            let with_values = || with_values().map(|(group, _)| group);
            let least = exact(
                converter.row_group_mins(with_values())?,
                converter.row_group_is_min_value_exact(with_values())?,
            )?;
            let greatest = exact(
                converter.row_group_maxes(with_values())?,
                converter.row_group_is_max_value_exact(with_values())?,
            )?;
            statistics.range = least.into_iter().min().zip(greatest.into_iter().max());
        }
        Ok(statistics)
    };
    schema.columns.iter().zip(sketches).map(of_column).collect()
}

/// Every row group's bound, or none at all if one is missing or was cut short.
fn exact(bounds: ArrayRef, is_exact: BooleanArray) -> Result<Vec<Scalar>> {
    if bounds.null_count() > 0 || is_exact.true_count() < bounds.len() {
        return Ok(Vec::new());
    }
    Ok((0..bounds.len()).map(scalar::reader(&bounds)?).collect())
}

pub(super) fn recorded<'a>(file: &'a DataFile, column: &Column) -> Option<&'a ColumnStatistics> {
    file.contents
        .columns
        .iter()
        .find(|statistics| statistics.column == column.id && statistics.scale == column.column_type.scale())
}

/// Exact where every file's are and no row is left out. `rows` is the number that a scan yields.
pub(super) fn of_column(files: &[&DataFile], column: &Column, rows: u64) -> Result<common::ColumnStatistics> {
    let mut statistics = common::ColumnStatistics::new_unknown();
    if let Some(nulls) = files.iter().map(|file| recorded(file, column)?.nulls).sum::<Option<u64>>() {
        statistics.null_count = Precision::Exact(nulls as usize);
    }
    if let Some((least, greatest)) = range(files.iter().copied(), column) {
        let bounds = scalar::to_array([least, greatest].into_iter(), &column.column_type)?;
        statistics.min_value = Precision::Exact(ScalarValue::try_from_array(&bounds, 0)?);
        statistics.max_value = Precision::Exact(ScalarValue::try_from_array(&bounds, 1)?);
    }
    let is_whole = rows == files.iter().map(|file| file.contents.rows).sum::<u64>();
    Ok(if is_whole { statistics } else { statistics.to_inexact() })
}

pub(super) fn integer_range<'a>(files: impl Iterator<Item = &'a DataFile>, column: &Column) -> Option<(i64, i64)> {
    match range(files, column).filter(|_| column.column_type.is_integer())? {
        (Scalar::Int(least), Scalar::Int(greatest)) => i64::try_from(*least).ok().zip(i64::try_from(*greatest).ok()),
        _ => None,
    }
}

/// By the files that have a sketch, if any has.
pub(super) fn distinct_values<'a>(files: impl Iterator<Item = &'a DataFile>, column: &Column) -> Option<f64> {
    let mut sketches = files.filter_map(|file| Sketch::from_bytes(&recorded(file, column)?.sketch));
    let mut all = sketches.next()?;
    sketches.for_each(|more| all.merge(&more));
    Some(all.estimate())
}

fn range<'a>(files: impl Iterator<Item = &'a DataFile>, column: &Column) -> Option<(&'a Scalar, &'a Scalar)> {
    let has_values =
        |file: &&DataFile| recorded(file, column).is_none_or(|known| known.nulls != Some(file.contents.rows));
    let ranges: Vec<_> =
        files.filter(has_values).map(|file| recorded(file, column)?.range.as_ref()).collect::<Option<_>>()?;
    ranges.iter().map(|range| &range.0).min().zip(ranges.iter().map(|range| &range.1).max())
}

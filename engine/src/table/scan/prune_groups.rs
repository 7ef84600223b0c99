//! Rules out row groups and pages by the statistics in a file's footer.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetColumnIndex, ParquetOffsetIndex, RowGroupMetaData};

use super::{Chosen, Source};
use crate::error::Result;
use crate::table::reader::{Footer, VerifyingReader};
use crate::table::stored_name;

pub(super) struct OpenFile {
    pub chosen: Chosen,
    pub reader: VerifyingReader,
    pub footer: Arc<Footer>,
}

impl OpenFile {
    pub async fn new(source: &Source, chosen: &Chosen) -> Result<Self> {
        let reader = VerifyingReader::open(&source.storage, &chosen.file.contents)?;
        Ok(Self { chosen: chosen.clone(), footer: reader.footer().await?, reader })
    }

    /// For each row group, whether it may hold a row that passes.
    pub fn may_match(&self, source: &Source, predicate: Option<&PruningPredicate>) -> Result<Vec<bool>> {
        let row_groups = RowGroups { file: self, source, all: self.footer.metadata.metadata().row_groups() };
        Ok(predicate.map_or(Ok(vec![true; row_groups.all.len()]), |predicate| predicate.prune(&row_groups))?)
    }

    /// The rows of a row group that may pass. Only the pages of the column that it is sorted by are apt to differ.
    pub fn candidates(
        &self,
        source: &Source,
        predicate: Option<&PruningPredicate>,
        row_group: usize,
    ) -> Result<Vec<Range<usize>>> {
        let rows = self.reader.record.row_groups[row_group] as usize;
        let Some((predicate, pages)) =
            predicate.and_then(|predicate| Some((predicate, self.pages(source, predicate, row_group)?)))
        else {
            return Ok(Vec::from_iter(Some(0..rows)));
        };
        let bounds: Vec<_> = pages.starts.iter().copied().chain([rows]).collect();
        let kept = bounds.windows(2).zip(predicate.prune(&pages)?).filter(|(_, may_match)| *may_match);
        let mut ranges: Vec<_> = kept.map(|(page, _)| page[0]..page[1]).collect();
        ranges.dedup_by(|next, range| (range.end == next.start).then(|| range.end = next.end).is_some());
        Ok(ranges)
    }

    fn pages<'a>(&'a self, source: &'a Source, predicate: &PruningPredicate, row_group: usize) -> Option<Pages<'a>> {
        let (metadata, &position) = (self.footer.metadata.metadata(), source.sort_key().first()?);
        let name = source.schema.field(position).name();
        let tested = datafusion::physical_expr::utils::collect_columns(predicate.orig_expr());
        let converter = tested.iter().any(|column| column.name() == name).then(|| self.converter(source, name))??;
        let (bounds, offsets) = (metadata.column_index()?, metadata.offset_index()?);
        let locations = offsets.get(row_group)?.get(converter.parquet_column_index()?)?.page_locations();
        let starts = locations.iter().map(|page| page.first_row_index as usize).collect();
        Some(Pages { name, converter, bounds, offsets, row_group: [row_group], starts })
    }

    fn converter(&self, source: &Source, name: &str) -> Option<StatisticsConverter<'_>> {
        let column = source.column(source.schema.index_of(name).ok()?)?;
        let (metadata, _) = (&self.footer.metadata, self.footer.leaf(column)?);
        let converter =
            StatisticsConverter::try_new(&stored_name(column.id), metadata.schema(), metadata.parquet_schema());
        Some(converter.ok()?.with_missing_null_counts_as_zero(false))
    }
}

struct RowGroups<'a> {
    file: &'a OpenFile,
    source: &'a Source,
    all: &'a [RowGroupMetaData],
}

impl PruningStatistics for RowGroups<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.file.converter(self.source, &column.name)?.row_group_mins(self.all).ok()
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.file.converter(self.source, &column.name)?.row_group_maxes(self.all).ok()
    }

    fn num_containers(&self) -> usize {
        self.all.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        Some(Arc::new(self.file.converter(self.source, &column.name)?.row_group_null_counts(self.all).ok()?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        Some(Arc::new(UInt64Array::from_iter_values(self.all.iter().map(|group| group.num_rows() as u64))))
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

/// Of one column in one row group.
struct Pages<'a> {
    name: &'a str,
    converter: StatisticsConverter<'a>,
    bounds: &'a ParquetColumnIndex,
    offsets: &'a ParquetOffsetIndex,
    row_group: [usize; 1],
    starts: Vec<usize>,
}

impl Pages<'_> {
    fn of<T>(&self, column: &Column, read: impl FnOnce() -> Result<T, ParquetError>) -> Option<T> {
        (column.name == self.name).then(read)?.ok()
    }
}

impl PruningStatistics for Pages<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.of(column, || self.converter.data_page_mins(self.bounds, self.offsets, &self.row_group))
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.of(column, || self.converter.data_page_maxes(self.bounds, self.offsets, &self.row_group))
    }

    fn num_containers(&self) -> usize {
        self.starts.len()
    }

    fn null_counts(&self, column: &Column) -> Option<ArrayRef> {
        let counts =
            self.of(column, || self.converter.data_page_null_counts(self.bounds, self.offsets, &self.row_group));
        Some(Arc::new(counts?))
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        None
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}

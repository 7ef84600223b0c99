//! Rules out files by their recorded statistics and their partitions' lists of values.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, UInt64Array};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{self, ScalarValue};
use datafusion::physical_optimizer::pruning::PruningPredicate;
use wharf_catalog::{Bounds, Column, DataFile, Scalar, Table};

use crate::error::Result;
use crate::table::scalar;
use crate::table::statistics::recorded;
use crate::values::arrow_type;

/// For each of the table's files, whether it may hold a row that passes the filter.
pub(super) fn may_match(table: &Table, predicate: Option<&PruningPredicate>) -> Result<Vec<bool>> {
    Ok(predicate.map_or(Ok(vec![true; table.files.len()]), |predicate| predicate.prune(&Files(table)))?)
}

struct Files<'a>(&'a Table);

impl Files<'_> {
    fn column(&self, column: &common::Column) -> Option<&Column> {
        self.0.schema.column(&column.name)
    }

    fn bounds(&self, column: &common::Column, side: fn(&(Scalar, Scalar)) -> &Scalar) -> Option<ArrayRef> {
        let column = self.column(column).filter(|column| scalar::is_ordered(&column.column_type))?;
        let bounds = self.0.files.iter().map(|file| recorded(file, column).and_then(|known| known.range.as_ref()));
        scalar::to_array(bounds.map(|range| range.map_or(&Scalar::Null, side)), &column.column_type).ok()
    }

    fn counts(&self, count: impl Fn(&Arc<DataFile>) -> Option<u64>) -> Option<ArrayRef> {
        Some(Arc::new(self.0.files.iter().map(count).collect::<UInt64Array>()))
    }
}

impl PruningStatistics for Files<'_> {
    fn min_values(&self, column: &common::Column) -> Option<ArrayRef> {
        self.bounds(column, |range| &range.0)
    }

    fn max_values(&self, column: &common::Column) -> Option<ArrayRef> {
        self.bounds(column, |range| &range.1)
    }

    fn num_containers(&self) -> usize {
        self.0.files.len()
    }

    fn null_counts(&self, column: &common::Column) -> Option<ArrayRef> {
        let column = self.column(column)?;
        self.counts(|file| recorded(file, column)?.nulls)
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        self.counts(|file| Some(file.contents.rows))
    }

    fn contained(&self, column: &common::Column, values: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        let column = self.column(column)?;
        let position = self.0.schema.partitioning.columns().iter().position(|&id| id == column.id)?;
        let values = ScalarValue::iter_to_array(values.iter().cloned()).ok()?;
        if *values.data_type() != arrow_type(&column.column_type) {
            return None;
        }
        let wanted: HashSet<_> = (0..values.len()).map(scalar::reader(&values).ok()?).collect();
        let lists_none = |bounds: &Bounds| matches!(bounds, Bounds::List(keys) if keys.iter().all(|key| !wanted.contains(&key[position])));
        let partitions = self.0.partitions.iter();
        let excluded: HashMap<_, _> =
            partitions.map(|partition| (partition.id, lists_none(&partition.spec.bounds))).collect();
        Some(self.0.files.iter().map(|file| excluded.get(&file.partition)?.then_some(false)).collect())
    }
}

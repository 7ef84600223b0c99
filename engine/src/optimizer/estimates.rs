//! How many rows a plan will yield, and how many different values each of its columns will hold.
//!
//! Scans know their row counts, a sketch and a range of each column, and from a sample how many rows
//! pass their tests. Above them, columns are taken to be independent, except those of a composite key.

use datafusion::common::JoinType;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::expressions::{BinaryExpr, Literal};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::union::UnionExec;

use super::column_of;
use crate::operator::Plan;
use crate::table::ScanExec;

/// The share of rows that pass a condition of which nothing is known.
pub(super) const PASSING_SHARE: f64 = 0.3;
const UNKNOWN_ROWS: f64 = 1000.0;
/// A range says something only of a column that fills this much of it. Otherwise one outlier would mislead.
const MIN_DENSITY: f64 = 0.1;

#[derive(Clone, Debug)]
pub(super) struct Estimate {
    pub rows: f64,
    pub columns: Vec<Values>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Values {
    /// Among the rows that are left. Zero if it is not known.
    distinct: f64,
    /// Within `range`, before any row was dropped.
    domain: f64,
    /// Its end is one past the greatest value.
    range: Option<(f64, f64)>,
    /// Of the table that the column comes from, before any row was dropped.
    table_rows: f64,
}

impl Values {
    pub fn unknown(rows: f64) -> Self {
        Self { distinct: 0.0, domain: rows, range: None, table_rows: rows }
    }

    pub fn within(self, rows: f64) -> Self {
        Self { distinct: self.distinct.min(rows), ..self }
    }

    fn count(self) -> f64 {
        if self.distinct > 0.0 { self.distinct } else { self.domain }.max(1.0)
    }

    /// The chance that a value of each is equal, and the values that then remain.
    fn meet(self, other: Self) -> (f64, Self) {
        let range = self.range.zip(other.range).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1)));
        let range = range.map(|(start, end)| (start, end.max(start + 1.0)));
        let inside = |side: Self| side.range.zip(range).map_or(1.0, |(own, both)| (both.1 - both.0) / (own.1 - own.0));
        let (own, others) = (inside(self), inside(other));
        let (distinct, domain) =
            ([self.distinct * own, other.distinct * others], (self.domain * own).min(other.domain * others));
        // The smaller domain lies within the larger, as a foreign key does within the key that it refers to.
        let chance = own * others / domain.max(distinct[0]).max(distinct[1]).max(1.0);
        let table_rows = self.table_rows.max(other.table_rows);
        (chance, Self { distinct: distinct[0].min(distinct[1]), domain, range, table_rows })
    }
}

/// The chance that a pair of rows agrees in all the keys, and the values that each key then has.
pub(super) fn matching(keys: &[(Values, Values)]) -> (f64, Vec<Values>) {
    let (chances, values): (Vec<f64>, Vec<_>) = keys.iter().map(|(left, right)| left.meet(*right)).unzip();
    let composite = one_table(keys.iter().map(|key| key.0)).zip(one_table(keys.iter().map(|key| key.1)));
    let floor = composite.map_or(0.0, |(left, right)| chances.iter().copied().fold(1.0 / left.min(right), f64::min));
    (chances.iter().product::<f64>().max(floor), values)
}

/// The rows of the table that all the columns seem to come from. It has no more combinations of them than that.
fn one_table(mut columns: impl Iterator<Item = Values>) -> Option<f64> {
    let rows = columns.next()?.table_rows;
    columns.all(|column| column.table_rows == rows).then_some(rows.max(1.0))
}

fn combinations(columns: &[Values], rows: f64) -> f64 {
    let product = columns.iter().map(|column| column.count()).product::<f64>();
    product.min(one_table(columns.iter().copied()).unwrap_or(rows)).min(rows)
}

impl Estimate {
    pub fn of(plan: &Plan) -> Self {
        let inputs: Vec<_> = plan.children().into_iter().map(Self::of).collect();
        let mut estimate = Self::of_node(plan, inputs);
        estimate.rows = estimate.rows.min(plan.fetch().map_or(f64::MAX, |fetch| fetch as f64)).max(1.0);
        estimate.columns.resize(plan.schema().fields().len(), Values::unknown(estimate.rows));
        estimate.columns.iter_mut().for_each(|column| *column = column.within(estimate.rows));
        estimate
    }

    pub fn values(&self, expr: &PhysicalExprRef) -> Values {
        values_of(expr, |column| self.columns.get(column).copied()).unwrap_or(Values::unknown(self.rows))
    }

    fn of_node(plan: &Plan, mut inputs: Vec<Self>) -> Self {
        if let Some(scan) = plan.downcast_ref::<ScanExec>() {
            Self::of_scan(scan, plan.schema().fields().len())
        } else if let (Some(projection), [input]) = (plan.downcast_ref::<ProjectionExec>(), &inputs[..]) {
            Self { rows: input.rows, columns: projection.expr().iter().map(|item| input.values(&item.expr)).collect() }
        } else if let (Some(filter), [input]) = (plan.downcast_ref::<FilterExec>(), &inputs[..]) {
            let share = split_conjunction(filter.predicate()).into_iter().map(|part| input.passing_share(part));
            Self { rows: input.rows * share.product::<f64>(), ..input.clone() }.project(filter.projection().as_deref())
        } else if let (Some(aggregate), [input]) = (plan.downcast_ref::<AggregateExec>(), &inputs[..]) {
            let columns: Vec<_> = aggregate.group_expr().expr().iter().map(|(key, _)| input.values(key)).collect();
            Self { rows: combinations(&columns, input.rows), columns }
        } else if let (Some(join), [left, right]) = (plan.downcast_ref::<HashJoinExec>(), &inputs[..]) {
            Self::of_join(*join.join_type(), join.on(), join.filter().is_some(), left, right)
                .project(join.projection.as_deref())
        } else if let (Some(join), [left, right]) = (plan.downcast_ref::<NestedLoopJoinExec>(), &inputs[..]) {
            Self::of_join(*join.join_type(), &[], join.filter().is_some(), left, right)
                .project(join.projection().as_deref())
        } else if let (true, [left, right]) = (plan.is::<CrossJoinExec>(), &inputs[..]) {
            Self::of_join(JoinType::Inner, &[], false, left, right)
        } else if plan.is::<UnionExec>() {
            let rows = inputs.iter().map(|input| input.rows).sum();
            let largest = inputs.into_iter().max_by(|a, b| a.rows.total_cmp(&b.rows));
            Self { rows, columns: largest.map_or_else(Vec::new, |input| input.columns) }
        } else if inputs.is_empty() {
            let known = StatisticsContext::new().compute(plan.as_ref(), &StatisticsArgs::new()).ok();
            let rows = known.and_then(|known| known.num_rows.get_value().copied());
            Self { rows: rows.map_or(UNKNOWN_ROWS, |rows| rows as f64), columns: Vec::new() }
        } else {
            inputs.swap_remove(0)
        }
    }

    fn of_scan(scan: &ScanExec, width: usize) -> Self {
        let table_rows = (scan.rows_before_tests() as f64).max(1.0);
        let share = scan.sample().map_or(1.0, |sample| sample.passing_share);
        let values = |column: usize| {
            let (Some(distinct), range) = scan.values_of(column) else { return Values::unknown(table_rows) };
            let span = |(least, greatest): (i64, i64)| (least as f64, greatest as f64 + 1.0);
            let domain =
                distinct.min(range.map(span).map_or(f64::MAX, |(start, end)| end - start)).clamp(1.0, table_rows);
            let range = range.map(span).filter(|(start, end)| end > start && domain >= (end - start) * MIN_DENSITY);
            let range = range.map(|whole| scan.sample().and_then(|sample| sample.ranges[column]).map_or(whole, span));
            let distinct = domain * (1.0 - (1.0 - share).powf(table_rows / domain));
            let domain = range.map_or(domain, |(start, end)| domain.min(end - start));
            Values { distinct: distinct.min(domain), domain, range, table_rows }
        };
        Self { rows: table_rows * share, columns: (0..width).map(values).collect() }
    }

    fn of_join(
        kind: JoinType,
        on: &[(PhysicalExprRef, PhysicalExprRef)],
        has_filter: bool,
        left: &Self,
        right: &Self,
    ) -> Self {
        let keys: Vec<_> = on.iter().map(|(own, other)| (left.values(own), right.values(other))).collect();
        let chance = matching(&keys).0 * if has_filter { PASSING_SHARE } else { 1.0 };
        let (left_keys, right_keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let matched = |other: &Self, keys: &[Values]| (chance * combinations(keys, other.rows)).min(1.0);
        let some_of = |side: &Self, share: f64| Self { rows: side.rows * share, columns: side.columns.clone() };
        let pairs = |at_least: f64| Self {
            rows: (left.rows * right.rows * chance).max(at_least),
            columns: [&left.columns[..], &right.columns].concat(),
        };
        match kind {
            JoinType::Inner => pairs(0.0),
            JoinType::Left => pairs(left.rows),
            JoinType::Right => pairs(right.rows),
            JoinType::Full => pairs(left.rows.max(right.rows)),
            JoinType::LeftSemi => some_of(left, matched(right, &right_keys)),
            JoinType::RightSemi => some_of(right, matched(left, &left_keys)),
            JoinType::LeftAnti => some_of(left, (1.0 - matched(right, &right_keys)).max(PASSING_SHARE)),
            JoinType::RightAnti => some_of(right, (1.0 - matched(left, &left_keys)).max(PASSING_SHARE)),
            JoinType::LeftMark => left.clone(),
            JoinType::RightMark => right.clone(),
        }
    }

    fn passing_share(&self, condition: &PhysicalExprRef) -> f64 {
        let equality = condition.downcast_ref::<BinaryExpr>().filter(|binary| *binary.op() == Operator::Eq);
        let compared =
            equality.filter(|binary| binary.right().is::<Literal>()).map(|binary| self.values(binary.left()));
        compared.filter(|values| values.distinct > 0.0).map_or(PASSING_SHARE, |values| 1.0 / values.count())
    }

    fn project(self, projection: Option<&[usize]>) -> Self {
        let column = |&index: &usize| self.columns.get(index).copied().unwrap_or(Values::unknown(self.rows));
        match projection {
            Some(projection) => Self { rows: self.rows, columns: projection.iter().map(column).collect() },
            None => self,
        }
    }
}

/// An expression of one column is taken to have as many values as that has.
pub(super) fn values_of(expr: &PhysicalExprRef, column: impl Fn(usize) -> Option<Values>) -> Option<Values> {
    if let Some(index) = column_of(expr) {
        return column(index);
    }
    match Vec::from_iter(collect_columns(expr)).as_slice() {
        [] => Some(Values { distinct: 1.0, ..Values::unknown(1.0) }),
        [only] => column(only.index()).map(|values| Values { range: None, ..values }),
        _ => None,
    }
}

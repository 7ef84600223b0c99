//! A scan as a node of a plan.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::compute::SortOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{ColumnStatistics, Statistics};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, SchedulingType, apply_expression_roots};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SortOrderPushdownResult,
};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::key_order::KeyOrder;
use super::lane::{Lane, Meters, Place};
use super::{KeyFilter, Sample, Source, Test};
use crate::error::Error;
use crate::operator::Plan;
use crate::table::statistics;

/// With fewer values in the first column of the key, ranges of them would share the rows out badly.
const MIN_KEYS_FOR_RANGES: f64 = 10_000.0;

#[derive(Clone, Debug)]
pub(crate) struct ScanExec {
    pub(super) source: Arc<Source>,
    sample: Option<Sample>,
    pub(super) walk: Walk,
    /// Those that it reads, counted along the walk.
    pub(super) row_groups: Range<usize>,
    key_filters: Vec<Arc<Test>>,
    pub(super) thresholds: Vec<PhysicalExprRef>,
    properties: Arc<PlanProperties>,
    statistics: OnceLock<Arc<Statistics>>,
    metrics: ExecutionPlanMetricsSet,
}

/// The order in which row groups are read. In all but the last, lanes take them in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Walk {
    AsStored,
    /// The latest rows are apt to have the greatest values.
    Backwards,
    /// By the files' indexes.
    InKeyOrder(Vec<usize>),
    /// The same, and each lane has a test for a range of keys of its own.
    #[serde(skip)]
    ByKeyRange(Vec<usize>, Vec<Arc<Test>>),
}

impl ScanExec {
    pub(super) fn new(source: Arc<Source>, sample: Option<Sample>, lanes: usize) -> Result<Self> {
        let (lanes, walk, row_groups) = (Partitioning::UnknownPartitioning(lanes), Walk::AsStored, 0..usize::MAX);
        let columns = EquivalenceProperties::new(Arc::new(source.schema.project(&source.projection)?));
        let properties = PlanProperties::new(columns, lanes, EmissionType::Incremental, Boundedness::Bounded);
        let properties = Arc::new(properties.with_scheduling_type(SchedulingType::Cooperative));
        let (key_filters, thresholds, statistics, metrics) = Default::default();
        Ok(Self { source, sample, walk, row_groups, key_filters, thresholds, properties, statistics, metrics })
    }

    /// The living rows of the files that it reads.
    pub fn rows_before_tests(&self) -> u64 {
        self.source.rows()
    }

    pub fn sample(&self) -> Option<&Sample> {
        self.sample.as_ref()
    }

    /// About how many different values one of its columns has before any test, and their range if they are integers.
    pub fn values_of(&self, column: usize) -> (Option<f64>, Option<(i64, i64)>) {
        let files = self.source.on_disk.iter().map(|chosen| &*chosen.file);
        self.source.column(self.source.projection[column]).map_or((None, None), |column| {
            (statistics::distinct_values(files.clone(), column), statistics::integer_range(files, column))
        })
    }

    /// None if the scan has a limit, so that dropping a row would let another in.
    pub fn with_key_filter(&self, keys: &Arc<KeyFilter>, column: usize) -> Option<Self> {
        let mut scan = self.source.limit.is_none().then(|| self.clone())?;
        let test = Test::of_keys(keys.clone(), self.source.projection[column], &self.source.schema);
        scan.key_filters.push(Arc::new(test));
        Some(scan)
    }

    /// The same rows, such that those which agree in `columns` come together and in one lane.
    pub fn grouped_by(&self, columns: &[usize]) -> Option<Self> {
        let order = KeyOrder::of(&self.source).filter(|_| self.source.limit.is_none())?;
        let leading = order.columns.get(..columns.len()).filter(|leading| !leading.is_empty())?;
        if !leading.iter().all(|&position| columns.iter().any(|&column| self.source.projection[column] == position)) {
            return None;
        }
        let files = self.source.on_disk.iter().map(|chosen| &*chosen.file);
        statistics::distinct_values(files, self.source.column(leading[0])?)
            .filter(|&keys| keys >= MIN_KEYS_FOR_RANGES)?;
        let ranges = order.ranges(&self.source, self.lanes())?;
        Some(Self { walk: Walk::ByKeyRange(order.files, ranges), ..self.clone() })
    }

    /// `order` is that in which each lane's rows come.
    pub(super) fn sorted(self, order: Vec<PhysicalSortExpr>) -> Self {
        let columns = EquivalenceProperties::new_with_orderings(self.schema(), [order]);
        Self { properties: Arc::new(PlanProperties::clone(&self.properties).with_eq_properties(columns)), ..self }
    }

    pub(super) fn lanes(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// Each as its file's index among those on disk, and its own in that file.
    pub(super) fn row_groups_along_walk(&self) -> Vec<(usize, usize)> {
        let on_disk = &self.source.on_disk;
        let files = match &self.walk {
            Walk::AsStored | Walk::Backwards => (0..on_disk.len()).collect(),
            Walk::InKeyOrder(files) | Walk::ByKeyRange(files, _) => files.clone(),
        };
        let of_file = |file: usize| (0..on_disk[file].file.contents.row_groups.len()).map(move |group| (file, group));
        files.into_iter().flat_map(of_file).take(self.row_groups.end).skip(self.row_groups.start).collect()
    }

    fn places(&self, lane: usize) -> Vec<Place> {
        let on_disk = self.row_groups_along_walk().into_iter().map(|(file, group)| Place::RowGroup(file, group));
        let all = on_disk.chain((!self.source.inline.is_empty()).then_some(Place::Inline));
        match self.walk {
            Walk::ByKeyRange(..) => all.collect(),
            Walk::Backwards => all.rev().skip(lane).step_by(self.lanes()).collect(),
            _ => all.skip(lane).step_by(self.lanes()).collect(),
        }
    }

    /// Exact only if no row is left out, so that COUNT, MIN and MAX then need no scan.
    fn whole_statistics(&self) -> Result<Statistics> {
        let source = &self.source;
        let files: Vec<_> = source.files().map(|chosen| &*chosen.file).collect();
        let of_column = |&position: &usize| match source.column(position) {
            Some(column) if source.tests.is_empty() => statistics::of_column(&files, column, source.rows()),
            _ => Ok(ColumnStatistics::new_unknown()),
        };
        let rows = source.rows() as f64 * self.sample.as_ref().map_or(1.0, |sample| sample.passing_share);
        let statistics = Statistics {
            num_rows: Precision::Exact((rows.ceil() as usize).min(source.limit.unwrap_or(usize::MAX))),
            total_byte_size: Precision::Absent,
            column_statistics: source.projection.iter().map(of_column).collect::<Result<_, Error>>()?,
        };
        Ok(if source.tests.is_empty() && source.limit.is_none() { statistics } else { statistics.to_inexact() })
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let (source, schema) = (&self.source, self.schema());
        let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
        write!(f, "{}: table={}, columns=[{}]", self.name(), source.name, names.join(", "))?;
        let tests: Vec<_> = source.tests.iter().chain(&self.key_filters).map(ToString::to_string).collect();
        if !tests.is_empty() {
            write!(f, ", tests=[{}]", tests.join(", "))?;
        }
        source.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))?;
        f.write_str(match self.walk {
            Walk::AsStored => "",
            Walk::Backwards => ", backwards",
            Walk::InKeyOrder(_) | Walk::ByKeyRange(..) => ", in key order",
        })
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "TableScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&PhysicalExprRef) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots(&self.thresholds, visit)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    /// A recursive query runs its plan again, and the thresholds of one round do not hold in the next.
    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(Arc::new(Self { thresholds: Vec::new(), ..Self::clone(&self) }))
    }

    fn execute(&self, lane: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let counter = |name| MetricBuilder::new(&self.metrics).counter(name, lane);
        let own_range = if let Walk::ByKeyRange(_, ranges) = &self.walk { ranges.get(lane) } else { None };
        let lane = Lane {
            source: self.source.clone(),
            schema: self.schema(),
            places: self.places(lane).into_iter(),
            more_tests: self.key_filters.iter().chain(own_range).cloned().collect(),
            thresholds: self.thresholds.clone(),
            meters: Meters {
                baseline: BaselineMetrics::new(&self.metrics, lane),
                bytes_read: counter("bytes_read"),
                rows_examined: counter("rows_examined"),
            },
            progress: Default::default(),
        };
        let next = |mut lane: Lane| async move { Ok::<_, Error>(lane.next_batch().await?.map(|batch| (batch, lane))) };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), stream::try_unfold(lane, next).err_into().fuse())))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> Result<Arc<Statistics>> {
        if arguments.partition().is_some() && self.lanes() > 1 {
            return Ok(Arc::new(Statistics::new_unknown(&self.schema())));
        }
        let known = self.statistics.get().cloned().map_or_else(|| self.whole_statistics().map(Arc::new), Ok)?;
        Ok(self.statistics.get_or_init(|| known).clone())
    }

    fn handle_child_pushdown_result(
        &self,
        phase: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Plan>> {
        // Each is only a hint here, so whoever offers it must still apply it.
        let answer =
            FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; offered.parent_filters.len()]);
        if matches!(phase, FilterPushdownPhase::Pre) || offered.parent_filters.is_empty() || self.source.limit.is_some()
        {
            return Ok(answer);
        }
        let mut scan = self.clone();
        scan.thresholds.extend(offered.parent_filters.into_iter().map(|offer| offer.filter));
        Ok(answer.with_updated_node(Arc::new(scan)))
    }

    fn try_pushdown_sort(&self, wanted: &[PhysicalSortExpr]) -> Result<SortOrderPushdownResult<Plan>> {
        if !matches!(self.walk, Walk::AsStored) || self.source.limit.is_some() {
            return Ok(SortOrderPushdownResult::Unsupported);
        }
        let ascending = |sort: &PhysicalSortExpr| {
            let column = sort.expr.downcast_ref::<Column>().filter(|_| sort.options == SortOptions::default())?;
            Some(self.source.projection[column.index()])
        };
        let order = wanted.iter().map(ascending).collect::<Option<Vec<_>>>();
        let order =
            order.and_then(|wanted| KeyOrder::of(&self.source).filter(|order| order.columns.starts_with(&wanted)));
        Ok(match order {
            Some(order) => {
                let scan = Self { walk: Walk::InKeyOrder(order.files), ..self.clone() }.sorted(wanted.to_vec());
                SortOrderPushdownResult::Exact { inner: Arc::new(scan) }
            }
            None if wanted.first().is_some_and(|sort| sort.options.descending) => {
                SortOrderPushdownResult::Inexact { inner: Arc::new(Self { walk: Walk::Backwards, ..self.clone() }) }
            }
            None => SortOrderPushdownResult::Unsupported,
        })
    }
}

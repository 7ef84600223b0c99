//! A scan in parts, and each part as plain data from which a worker makes the scan again.
//!
//! A file's record brings its checksums, its deleted rows and any inline rows, so a worker needs no catalog.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{Schema as ArrowSchema, SchemaRef};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{PhysicalExprRef, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};
use wharf_catalog::{DataFile, Schema};

use super::lane::pruning_for;
use super::operator::Walk;
use super::prune_groups::OpenFile;
use super::test::schema_of;
use super::{Chosen, ScanExec, Source, Test};
use crate::error::{Error, Result};
use crate::table::Storage;

/// With more files than this, a scan is taken to be as large as they are.
const MAX_FOOTERS_READ: usize = 8;

/// Expressions are text, in whatever encoding its maker chose.
#[derive(Serialize, Deserialize)]
pub(crate) struct ScanDescription {
    name: String,
    definition: Arc<Schema>,
    stored: Vec<usize>,
    projection: Vec<usize>,
    files: Vec<DescribedFile>,
    /// Each with its columns.
    tests: Vec<(String, Vec<usize>)>,
    thresholds: Vec<String>,
    limit: Option<usize>,
    walk: Walk,
    row_groups: Range<usize>,
    /// Among the columns that it yields.
    sorted_by: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
struct DescribedFile {
    index: usize,
    file: Arc<DataFile>,
    shows_tombstones: bool,
}

impl ScanExec {
    /// At most, once row groups have been ruled out.
    pub async fn rows_to_read(&self) -> Result<u64> {
        let source = &self.source;
        if let Some(limit) = source.limit.filter(|_| source.tests.is_empty()) {
            return Ok(source.rows().min(limit as u64));
        }
        if source.pruning.is_none() || source.on_disk.len() > MAX_FOOTERS_READ {
            return Ok(source.rows());
        }
        let mut rows = source.inline.iter().map(Chosen::rows).sum();
        for chosen in &source.on_disk {
            let may_match = OpenFile::new(source, chosen).await?.may_match(source, source.pruning.as_deref())?;
            let groups = chosen.file.contents.row_groups.iter().zip(may_match);
            rows += groups.filter_map(|(&rows, may_match)| may_match.then_some(u64::from(rows))).sum::<u64>();
        }
        Ok(rows)
    }

    /// Each part is one stretch of the walk, so that a worker opens few files and caches them well.
    pub fn divide(&self, parts: usize) -> Vec<Self> {
        let (source, groups) = (&self.source, self.row_groups_along_walk());
        let rows_of = |&(file, group): &(usize, usize)| u64::from(source.on_disk[file].file.contents.row_groups[group]);
        let total = groups.iter().map(rows_of).chain(source.inline.iter().map(Chosen::rows)).sum::<u64>().max(1);
        let (mut stretches, mut rows_before) = (vec![Vec::new(); parts], 0);
        let part_after = |rows: u64| ((rows * parts as u64 / total) as usize).min(parts - 1);
        for group in groups {
            stretches[part_after(rows_before)].push(group);
            rows_before += rows_of(&group);
        }
        let without_files = Source { on_disk: Vec::new(), inline: Vec::new(), ..Source::clone(source) };
        let part = |(part, stretch): (usize, Vec<(usize, usize)>)| {
            let files = stretch.chunk_by(|a, b| a.0 == b.0).map(|groups| source.on_disk[groups[0].0].clone());
            let (on_disk, first): (Vec<_>, _) = (files.collect(), stretch.first().map_or(0, |&(_, group)| group));
            let inline = if part == part_after(rows_before) { source.inline.clone() } else { Vec::new() };
            let mut scan = self.clone();
            if let Walk::InKeyOrder(files) = &mut scan.walk {
                *files = (0..on_disk.len()).collect();
            }
            scan.source = Arc::new(Source { on_disk, inline, ..without_files.clone() });
            scan.row_groups = first..first + stretch.len();
            scan
        };
        stretches.into_iter().enumerate().map(part).collect()
    }

    /// Comes with every column that the scan could read.
    pub fn describe(
        &self,
        encode: &dyn Fn(&PhysicalExprRef) -> Result<String>,
    ) -> Result<(ScanDescription, SchemaRef)> {
        let Source { name, definition, stored, projection, limit, schema, .. } = &*self.source;
        let test = |test: &Arc<Test>| {
            let expr = test.expr().ok_or_else(|| Error::internal("a test of join keys cannot be sent"))?;
            Ok((encode(expr)?, test.columns.clone()))
        };
        let order = self.properties().output_ordering().into_iter().flat_map(|order| order.iter());
        let description = ScanDescription {
            name: name.clone(),
            definition: definition.clone(),
            stored: stored.clone(),
            projection: projection.clone(),
            files: self.source.files().map(DescribedFile::new).collect(),
            tests: self.source.tests.iter().map(test).collect::<Result<_>>()?,
            thresholds: self.thresholds.iter().map(encode).collect::<Result<_>>()?,
            limit: *limit,
            walk: self.walk.clone(),
            row_groups: self.row_groups.clone(),
            sorted_by: order.map_while(|sort| sort.expr.downcast_ref().map(Column::index)).collect(),
        };
        Ok((description, schema.clone()))
    }
}

impl ScanDescription {
    pub fn into_scan(
        self,
        (schema, lanes): (SchemaRef, usize),
        storage: Arc<Storage>,
        decode: &dyn Fn(&str, &ArrowSchema) -> Result<PhysicalExprRef>,
    ) -> Result<ScanExec> {
        let Self { name, definition, stored, projection, limit, .. } = self;
        let test = |(expr, columns): (String, Vec<usize>)| {
            let own = schema_of(&columns, &schema);
            Ok(Arc::new(Test::new(decode(&expr, &own)?, columns, own)))
        };
        let tests = self.tests.into_iter().map(test).collect::<Result<Vec<_>>>()?;
        let files = self.files.iter().filter_map(|it| Chosen::new(it.index, &it.file, it.shows_tombstones));
        let ((inline, on_disk), pruning) = (files.partition(|it| it.file.is_inline()), pruning_for(&tests, &schema));
        let source =
            Source { storage, name, definition, schema, stored, projection, on_disk, inline, tests, pruning, limit };
        let mut scan = ScanExec::new(Arc::new(source), None, lanes)?;
        let shown = scan.schema();
        scan.thresholds = self.thresholds.iter().map(|expr| decode(expr, &shown)).collect::<Result<_>>()?;
        (scan.walk, scan.row_groups) = (self.walk, self.row_groups);
        let ascending = |at: usize| PhysicalSortExpr::new_default(Arc::new(Column::new(shown.field(at).name(), at)));
        Ok(scan.sorted(self.sorted_by.into_iter().map(ascending).collect()))
    }
}

impl DescribedFile {
    /// Without what only commits and the planner read.
    fn new(chosen: &Chosen) -> Self {
        let mut file = DataFile::clone(&chosen.file);
        let contents = Arc::make_mut(&mut file.contents);
        contents.key_blocks = Vec::new();
        contents.columns.iter_mut().for_each(|column| column.sketch = Vec::new());
        Self { index: chosen.index, shows_tombstones: chosen.skipped.len() == file.dead.len(), file: Arc::new(file) }
    }
}

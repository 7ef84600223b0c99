//! One snapshot of a table, as a source of rows for DataFusion.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema as ArrowSchema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, project_schema};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_expr::create_physical_expr;
use datafusion::physical_optimizer::pruning::PruningPredicate;
use datafusion::physical_plan::empty::EmptyExec;
use parking_lot::Mutex;
use wharf_catalog::{Column, KeyModel, PartitionId, Table};

use super::lane::pruning_for;
use super::test::schema_of;
use super::{Chosen, ScanExec, Source, Test, WantsSamples, prune_files, sample};
use crate::operator::{Plan, Planning, scan_with};
use crate::portable::lanes_if_large;
use crate::table::keys::are_distinct;
use crate::table::{Storage, folded_scan, hidden};
use crate::values::arrow_type;

/// Where scans say what they pruned, if a session's configuration carries it.
#[derive(Debug, Default)]
pub(crate) struct ScanNotes(pub Mutex<Vec<String>>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Rows,
    /// With the hidden columns, and the rows that stand for deleted keys.
    WithHidden,
    /// Unfolded, with the hidden columns and then each row's [file](hidden::FILE) and [position](hidden::ROW).
    Stored,
    /// The same, but of an AGGREGATE KEY table only the key, since its stored values are not those that queries see.
    Changeable,
}

#[derive(Clone, Debug)]
pub(crate) struct TableScan {
    table: Arc<Table>,
    storage: Arc<Storage>,
    /// None for all of them.
    partitions: Option<HashSet<PartitionId>>,
    view: View,
    schema: SchemaRef,
    needs_folding: bool,
}

impl TableScan {
    pub fn new(table: Arc<Table>, storage: Arc<Storage>, partitions: Option<HashSet<PartitionId>>) -> Self {
        Self::of(View::Rows, table, storage, partitions)
    }

    pub fn of(view: View, table: Arc<Table>, storage: Arc<Storage>, partitions: Option<HashSet<PartitionId>>) -> Self {
        // A tombstone need not have any value but its key.
        let shows_tombstones = view == View::WithHidden && table.schema.model == KeyModel::Unique;
        let field = |column: &Column| {
            let nullable = column.nullable || (shows_tombstones && !table.schema.key.contains(&column.id));
            Field::new(column.name.to_lowercase(), arrow_type(&column.column_type), nullable)
        };
        let mut fields: Vec<_> = columns(view, &table).into_iter().map(field).collect();
        let is_unfolded = matches!(view, View::Stored | View::Changeable);
        if is_unfolded {
            fields.extend([hidden::FILE, hidden::ROW].map(|name| Field::new(name, DataType::Int64, false)));
        }
        let needs_folding = table.schema.model == KeyModel::Aggregate
            && !is_unfolded
            && !are_distinct(table.files.iter(), table.schema.file_order());
        Self { table, storage, partitions, view, schema: Arc::new(ArrowSchema::new(fields)), needs_folding }
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    pub fn columns(&self) -> Vec<&Column> {
        columns(self.view, &self.table)
    }

    /// A scan on one lane, for filters that need no optimizer. None if the rows must be folded.
    pub fn lookup(&self, state: &dyn Session, projection: &Vec<usize>, filters: &[Expr]) -> Result<Option<Plan>> {
        let scan =
            || Ok(Arc::new(ScanExec::new(self.source(state, Some(projection), filters, None)?, None, 1)?) as Plan);
        (!self.needs_folding).then(scan).transpose()
    }

    fn source(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<Source>> {
        self.table.check_whole().map_err(crate::Error::from)?;
        let (tests, Table { database, name, schema: definition, .. }) = (self.tests(state, filters)?, &*self.table);
        let pruning = pruning_for(&tests, &self.schema);
        let files = self.files(state, pruning.as_deref())?.into_iter();
        let (inline, on_disk) = files.partition(|chosen| chosen.file.is_inline());
        Ok(Arc::new(Source {
            storage: self.storage.clone(),
            name: format!("{database}.{name}"),
            definition: definition.clone(),
            schema: self.schema.clone(),
            stored: definition.positions(&self.columns().iter().map(|column| column.id).collect::<Vec<_>>()),
            projection: projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect()),
            on_disk,
            inline,
            tests,
            pruning,
            limit,
        }))
    }

    /// Neighbouring filters on one column make one test, so that its dictionary is looked up once.
    fn tests(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<Arc<Test>>> {
        let mut grouped: Vec<(Vec<usize>, Expr)> = Vec::new();
        for filter in filters {
            let columns = filter.column_refs().into_iter().map(|column| self.schema.index_of(&column.name));
            let mut columns = columns.collect::<Result<Vec<_>, _>>()?;
            columns.sort_unstable();
            match grouped.last_mut() {
                Some((last, expr)) if *last == columns && columns.len() == 1 => {
                    *expr = std::mem::take(expr).and(filter.clone())
                }
                _ => grouped.push((columns, filter.clone())),
            }
        }
        let compile = |(columns, expr): (Vec<usize>, Expr)| {
            let schema = schema_of(&columns, &self.schema);
            let names = DFSchema::try_from(schema.clone())?;
            let expr = create_physical_expr(&expr, &names, state.execution_props(), &Default::default())?;
            Ok(Arc::new(Test::new(expr, columns, schema)))
        };
        grouped.into_iter().map(compile).collect()
    }

    fn files(&self, state: &dyn Session, pruning: Option<&PruningPredicate>) -> Result<Vec<Chosen>> {
        let may_match = prune_files::may_match(&self.table, pruning)?;
        let files = self.table.files.iter().enumerate().filter(|&(index, file)| {
            may_match[index] && self.partitions.as_ref().is_none_or(|chosen| chosen.contains(&file.partition))
        });
        let files = files.filter_map(|(index, file)| Chosen::new(index, file, self.view == View::WithHidden));
        let files: Vec<_> = files.collect();
        if let Some(notes) = state.config().get_extension::<ScanNotes>() {
            let Table { database, name, partitions, files: all_files, .. } = self.table.as_ref();
            let partitions_read = files.iter().map(|chosen| chosen.file.partition).collect::<HashSet<_>>().len();
            let (partitions, read, all) = (partitions.len(), files.len(), all_files.len());
            let bytes_read: u64 = files.iter().map(|chosen| chosen.file.contents.bytes).sum();
            let bytes: u64 = all_files.iter().map(|file| file.contents.bytes).sum();
            let shares =
                format!("bytes={bytes_read}/{bytes}, partitions={partitions_read}/{partitions}, files={read}/{all}");
            notes.0.lock().push(format!("{database}.{name}: {shares}"));
        }
        Ok(files)
    }

    fn plan_scan<'a>(
        &'a self,
        state: &'a dyn Session,
        projection: Option<&'a Vec<usize>>,
        filters: &'a [Expr],
        limit: Option<usize>,
    ) -> Planning<'a> {
        Box::pin(async move {
            if self.needs_folding {
                let stored = Self::of(View::Stored, self.table.clone(), self.storage.clone(), self.partitions.clone());
                return folded_scan::view(stored)?.scan(state, projection, filters, limit).await;
            }
            let source = self.source(state, projection, filters, limit)?;
            if source.rows() == 0 {
                return Ok(Arc::new(EmptyExec::new(project_schema(&self.schema, projection)?)) as Plan);
            }
            // A test that fails will do so again, if the query comes to its row.
            let wants_sample = !filters.is_empty() && state.config().get_extension::<WantsSamples>().is_some();
            let sample = if wants_sample { sample::take(&source).await.ok() } else { None };
            let lanes = lanes_if_large(state, source.rows())
                .unwrap_or_else(|| source.useful_lanes().min(state.config().target_partitions()));
            Ok(Arc::new(ScanExec::new(source, sample, lanes)?))
        })
    }
}

fn columns(view: View, table: &Table) -> Vec<&Column> {
    if view == View::Changeable && table.schema.model == KeyModel::Aggregate {
        return table.schema.columns_with(&table.schema.key);
    }
    let hidden = hidden::shown(&table.schema).filter(|_| view != View::Rows);
    table.schema.visible_columns().iter().chain(hidden).collect()
}

impl TableProvider for TableScan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        let reads_more = |part: &Expr| {
            Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) | Expr::SetComparison(_))
                || matches!(part, Expr::OuterReferenceColumn(..)))
        };
        let support = |filter: &&Expr| match filter.is_volatile() || filter.exists(reads_more)? {
            true => Ok(TableProviderFilterPushDown::Unsupported),
            false => Ok(TableProviderFilterPushDown::Exact),
        };
        filters.iter().map(support).collect()
    }

    scan_with!(plan_scan);
}

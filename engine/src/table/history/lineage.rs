//! Rows of any version with their lineage, as a table that plans can join, fold and sort.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema as ArrowSchema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{TableReference, project_schema};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, TableType};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use wharf_catalog::{Column, ColumnId, Past, PastFile, Schema, Version};

use super::marks::{Choice, Marks};
use crate::error::Result;
use crate::operator::{Batches, Call, Operator, Planning, handle, scan_with};
use crate::portable::{Portable, lanes_if_large};
use crate::table::read::FileReader;
use crate::table::{Machine, Storage, hidden};
use crate::values::{arrow_type, loose_batch};

const NAME: &str = "HistoryScanExec";

/// Its columns are the table's, hidden ones included, the three of lineage, and each row's file and position.
#[derive(Clone, Debug)]
pub(super) struct Lineage {
    past: Arc<Past>,
    /// With the columns of lineage.
    schema: Arc<Schema>,
    /// A row is read if any of them picks it.
    choices: Vec<Choice>,
}

impl Lineage {
    pub fn plan(past: &Arc<Past>, schema: &Schema, choices: Vec<Choice>) -> Result<LogicalPlanBuilder> {
        let schema = Arc::new(hidden::with_lineage(schema, 3));
        let rows = Self { past: past.clone(), schema, choices };
        Ok(LogicalPlanBuilder::scan(
            TableReference::bare(past.current.name.clone()),
            provider_as_source(Arc::new(rows)),
            None,
        )?)
    }

    fn plan_scan<'a>(
        &'a self,
        state: &'a dyn Session,
        wanted: Option<&'a Vec<usize>>,
        _: &'a [Expr],
        _: Option<usize>,
    ) -> Planning<'a> {
        Box::pin(async move {
            let (Past { current, since, files }, schema) = (&*self.past, TableProvider::schema(self));
            let lanes = lanes_if_large(state, files.iter().map(|past| past.file.contents.rows).sum())
                .unwrap_or_else(|| files.len().clamp(1, state.config().target_partitions()));
            let scan = LineageScan {
                table: current.name.clone(),
                since: *since,
                files: files.iter().cloned().enumerate().collect(),
                schema: self.schema.clone(),
                choices: self.choices.clone(),
                projection: wanted.cloned().unwrap_or_else(|| (0..schema.fields().len()).collect()),
                lanes,
            };
            Ok(scan.into_plan(Vec::new(), project_schema(&schema, wanted)?, lanes))
        })
    }
}

/// Reads rows of a file. The reader's last column is the deleted version, which only history files store.
pub(super) fn with_deleted_version(
    reader: &FileReader,
    past: &PastFile,
    rows: &RoaringBitmap,
) -> BoxStream<'static, Result<Vec<ArrayRef>>> {
    let batches = reader.stream(&past.file, rows);
    if past.file.range_of(ColumnId::DELETED_VERSION).is_some() {
        return batches;
    }
    let marked =
        past.deletions.iter().flat_map(|(version, dead)| (dead & rows).into_iter().map(|row| (row, version.0)));
    let mut marked: Vec<_> = marked.collect();
    marked.sort_unstable();
    let (mut marked, removed) = (marked.into_iter().peekable(), past.removed.map(|version| version.0));
    let mut versions = rows
        .clone()
        .into_iter()
        .map(move |row| marked.next_if(|(dead, _)| *dead == row).map(|(_, version)| version).or(removed));
    let fill = move |mut columns: Vec<ArrayRef>| {
        let rows = columns.pop().map_or(0, |unknown| unknown.len());
        columns.push(Arc::new(Int64Array::from(versions.by_ref().take(rows).collect::<Vec<_>>())));
        columns
    };
    batches.map_ok(fill).boxed()
}

impl TableProvider for Lineage {
    fn schema(&self) -> SchemaRef {
        let field = |column: &Column| Field::new(column.name.to_lowercase(), arrow_type(&column.column_type), true);
        let places = [hidden::FILE, hidden::ROW].map(|name| Field::new(name, DataType::Int64, true));
        Arc::new(ArrowSchema::new(self.schema.columns.iter().map(field).chain(places).collect::<Vec<_>>()))
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    scan_with!(plan_scan);
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct LineageScan {
    table: String,
    since: Version,
    /// Each with its place among those of the past.
    files: Vec<(usize, PastFile)>,
    schema: Arc<Schema>,
    choices: Vec<Choice>,
    projection: Vec<usize>,
    lanes: usize,
}

pub(crate) const PORTABLE: &[Portable] = &[Portable::of::<LineageScan>(NAME)];

impl LineageScan {
    async fn read(self: Arc<Self>, nth: usize, storage: Arc<Storage>, schema: SchemaRef) -> Result<Batches> {
        let (index, past) = (self.files[nth].0, &self.files[nth].1);
        let (marks, mut rows) = (Marks::new(&storage, &self.schema), RoaringBitmap::new());
        for choice in &self.choices {
            rows |= marks.rows(past, choice.clone()).await?;
        }
        if rows.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let mut ids: Vec<_> =
            self.projection.iter().filter_map(|&at| self.schema.columns.get(at)).map(|column| column.id).collect();
        ids.retain(|&id| id != ColumnId::DELETED_VERSION);
        ids.push(ColumnId::DELETED_VERSION);
        let batches = with_deleted_version(&FileReader::new(&storage, &self.schema, ids), past, &rows);
        let mut positions = rows.into_iter();
        let assemble = move |columns: Result<Vec<ArrayRef>>| -> Result<RecordBatch> {
            let mut columns = columns?;
            let deleted = columns.pop().expect("the deleted version is always read");
            let (rows, mut stored) = (deleted.len(), columns.into_iter());
            let places: ArrayRef =
                Arc::new(Int64Array::from(positions.by_ref().take(rows).map(i64::from).collect::<Vec<_>>()));
            let column = |&at: &usize| match (at + 1).checked_sub(self.schema.columns.len()) {
                None => stored.next(),
                Some(0) => Some(deleted.clone()),
                Some(1) => Some(Arc::new(Int64Array::from_value(index as i64, rows)) as ArrayRef),
                Some(_) => Some(places.clone()),
            };
            loose_batch(&schema, self.projection.iter().filter_map(column).collect(), rows)
        };
        Ok(batches.map(assemble).boxed())
    }
}

impl fmt::Display for LineageScan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}, since={}, files={}", self.table, self.since, self.files.len())
    }
}

impl Operator for LineageScan {
    fn name(&self) -> &str {
        NAME
    }

    fn estimated_rows(&self) -> Option<usize> {
        Some(self.files.iter().map(|(_, past)| past.file.contents.rows as usize).sum())
    }

    fn divide(&self, parts: usize) -> Option<Vec<Self>> {
        let without_files = Self { files: Vec::new(), ..self.clone() };
        let files = |part: usize| self.files.iter().skip(part).step_by(parts).cloned().collect();
        Some((0..parts).map(|part| Self { files: files(part), ..without_files.clone() }).collect())
    }

    fn execute(self: Arc<Self>, lane: usize, call: Call) -> Result<Batches> {
        let (storage, files) =
            (handle::<Machine>(&call.task)?.storage.clone(), (lane..self.files.len()).step_by(self.lanes));
        let read = move |nth| self.clone().read(nth, storage.clone(), call.schema.clone());
        Ok(stream::iter(files).then(read).try_flatten().boxed())
    }
}

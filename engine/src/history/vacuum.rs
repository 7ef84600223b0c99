//! VACUUM: does at once what the background cleaner would, and lists the files that it frees.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use wharf_catalog::{FileContents, Table, TableId};

use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::Result;
use crate::listing::Cell::{Number, Text};
use crate::listing::{self, Columns, text};
use crate::table::history::oldest_to_keep;

const COLUMNS: Columns<FileContents> = &[
    ("Path", Text(|file| text(if file.inline.is_some() { "(inline)" } else { &file.path }))),
    ("Rows", Number(|file| Some(file.rows as i64))),
    ("Bytes", Number(|file| Some(file.bytes as i64))),
];

#[derive(Debug)]
pub(super) struct Vacuum {
    table: TableId,
    name: String,
    is_dry_run: bool,
}

impl Vacuum {
    pub fn new(table: &Table, is_dry_run: bool) -> Self {
        Self { table: table.id, name: format!("{}.{}", table.database, table.name), is_dry_run }
    }

    pub fn labels() -> Vec<String> {
        listing::labels(COLUMNS)
    }

    fn free(&self, core: &Core) -> Result<Vec<FileContents>> {
        let table = core
            .catalog
            .table_by_id(self.table)
            .ok_or_else(|| wharf_catalog::Error::UnknownTable(self.name.clone()))?;
        let oldest = oldest_to_keep(core, &table)?;
        let files = core.catalog.expirable_files(&table, oldest)?;
        if !self.is_dry_run {
            core.catalog.expire_versions(&table, oldest)?;
            core.machine.storage.collect_garbage(&core.catalog, &core.data_dir)?;
        }
        Ok(files)
    }
}

impl fmt::Display for Vacuum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}, dry_run={}", self.name, self.is_dry_run)
    }
}

impl Command for Vacuum {
    fn name(&self) -> &'static str {
        "Vacuum"
    }

    fn schema(&self) -> SchemaRef {
        listing::schema(COLUMNS)
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move { listing::batch(COLUMNS, &core.freeing_space(|| self.free(core))?).map(Some) })
    }
}

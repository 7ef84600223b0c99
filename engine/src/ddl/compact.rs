//! ALTER TABLE … COMPACT.

use std::fmt;
use std::sync::Arc;

use wharf_catalog::{Table, TableId};

use crate::command::{Command, Running};
use crate::engine::Core;
use crate::error::Result;
use crate::table::compaction::{self, Goal};
use crate::table::named_partition;

#[derive(Debug)]
pub(crate) struct Compact {
    /// Not the table itself, which would keep its old files on disk.
    table: TableId,
    name: String,
}

impl Compact {
    /// The other partitions are compacted too, which changes no result.
    pub fn new(table: &Table, partitions: &[String]) -> Result<Self> {
        partitions.iter().try_for_each(|name| named_partition(table, name).map(drop))?;
        Ok(Self { table: table.id, name: format!("{}.{}", table.database, table.name) })
    }
}

impl fmt::Display for Compact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}", self.name)
    }
}

impl Command for Compact {
    fn name(&self) -> &'static str {
        "Compact"
    }

    fn run<'a>(&'a self, core: &'a Arc<Core>) -> Running<'a> {
        Box::pin(async move { compaction::run(&core.warehouse, self.table, Goal::Whole).await.map(|()| None) })
    }
}

//! Exports as they were written.

use sqlparser::ast::Query;
use wharf_catalog::ExportState;

use super::Name;
use crate::error::Result;
use crate::properties::Properties;
use crate::sql::{Cursor, FileFunction, quote_name};

pub(crate) struct ExportStatement {
    pub source: ExportSource,
    /// Those of the format, the job and the store together.
    pub properties: Properties,
}

pub(crate) enum ExportSource {
    Table(Box<TableExport>),
    Outfile { query: Box<Query>, path: String },
    Insert { query: Box<Query>, function: FileFunction },
}

pub(crate) struct TableExport {
    pub table: Name,
    pub partitions: Option<Vec<String>>,
    pub columns: Option<Vec<String>>,
    /// Canonical SQL text.
    pub filter: Option<String>,
    pub path: String,
    pub is_sync: bool,
}

impl TableExport {
    pub fn query(&self, database: &str) -> Result<Box<Query>> {
        let list = |names: &Vec<String>| names.iter().map(|name| quote_name(name)).collect::<Vec<_>>().join(", ");
        let columns = self.columns.as_ref().map_or("*".to_owned(), list);
        let mut text = format!("SELECT {columns} FROM {}.{}", quote_name(database), quote_name(&self.table.name));
        text.extend(self.partitions.as_ref().map(|names| format!(" PARTITION ({})", list(names))));
        text.extend(self.filter.as_ref().map(|filter| format!(" WHERE {filter}")));
        Cursor::read(&text, Cursor::query)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum ExportCondition {
    Id(i64),
    QueryId(String),
    Label(String),
    /// A SQL pattern.
    LabelLike(String),
    State(ExportState),
}

//! How a source's fields become a table's rows. It is plain data, which a [`Converter`] carries out.
//!
//! [`Converter`]: super::converter::Converter

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use wharf_catalog::{Column, ColumnDefault, MergeRule, Table};

use crate::error::{Error, Result};
use crate::sql::quote_text;
use crate::table::WriteTarget;
use crate::zone::Zone;

/// Expressions are SQL text. Those of the columns and the preceding filter read the fields, and the
/// other filters read the table's columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Mapping {
    pub target: Arc<WriteTarget>,
    /// The leading columns of the input, as the user spelled them.
    pub fields: Vec<String>,
    /// One for each of the table's columns.
    pub columns: Vec<ColumnSource>,
    pub preceding_filter: Option<String>,
    pub filters: Vec<String>,
    /// The only partitions that may receive rows, by the names that the table gives them.
    pub partitions: Option<Vec<String>>,
    pub negative: bool,
    pub merge: MergeRule,
    pub strict: bool,
    pub zone: Zone,
    /// What `now()` is for the whole job, in microseconds since 1970.
    pub now: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum ColumnSource {
    Field(usize),
    Expression(String),
    /// An expression that reads the table's columns.
    OfColumns(String),
    Default(String),
    Generated,
}

impl ColumnSource {
    /// Whether the statement gives the value.
    pub fn is_given(&self) -> bool {
        matches!(self, Self::Field(_) | Self::Expression(_) | Self::OfColumns(_))
    }
}

impl Mapping {
    pub fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_micros(self.now).unwrap_or_default()
    }

    /// Whether the statement computes anything that could be wrong.
    pub fn has_expressions(&self) -> bool {
        let is_computed = |source: &ColumnSource| source.is_given() && !matches!(source, ColumnSource::Field(_));
        !self.filters.is_empty() || self.columns.iter().any(is_computed)
    }

    /// With their positions. A hidden column is of interest only if the statement sets it.
    pub fn shown_columns(&self) -> impl Iterator<Item = (usize, &Column)> {
        let columns = self.target.schema.columns.iter().enumerate();
        columns.filter(|&(position, column)| !column.id.is_reserved() || self.columns[position].is_given())
    }

    /// Where a column's values come from, for people.
    pub fn describe(&self, position: usize) -> String {
        match &self.columns[position] {
            ColumnSource::Field(field) => format!("field {}", self.fields[*field]),
            ColumnSource::Expression(expression) | ColumnSource::OfColumns(expression) => expression.clone(),
            ColumnSource::Default(expression) => format!("DEFAULT {expression}"),
            ColumnSource::Generated => "generated".to_owned(),
        }
    }
}

/// Columns that take the field of their own name go without saying.
impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "table={}, strict={}, timezone={}", self.target.name, self.strict, self.zone)?;
        if let Some(condition) = &self.preceding_filter {
            write!(f, ", preceding_filter=[{condition}]")?;
        }
        let derived = self.shown_columns().filter(|&(at, _)| !matches!(self.columns[at], ColumnSource::Field(_)));
        let derived = derived.map(|(at, column)| format!("{} = {}", column.name, self.describe(at)));
        let lists = [
            ("set", &derived.collect()),
            ("where", &self.filters),
            ("partitions", &self.partitions.clone().unwrap_or_default()),
        ];
        for (name, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            write!(f, ", {name}=[{}]", list.join(", "))?;
        }
        if self.negative { f.write_str(", negative") } else { Ok(()) }
    }
}

/// The source of a column that a statement does not mention.
pub(super) fn omitted(column: &Column) -> Result<ColumnSource> {
    if column.generated.is_some() {
        Ok(ColumnSource::Generated)
    } else {
        default_expression(column).map(ColumnSource::Default)
    }
}

pub(super) fn default_expression(column: &Column) -> Result<String> {
    Ok(match &column.default {
        Some(ColumnDefault::Literal(text)) => quote_text(text),
        Some(ColumnDefault::CurrentTimestamp { fraction_digits }) => format!("now({fraction_digits})"),
        Some(ColumnDefault::CurrentDate) => "curdate()".to_owned(),
        Some(ColumnDefault::Uuid) => "uuid()".to_owned(),
        Some(ColumnDefault::AutoIncrement { .. }) => "NULL".to_owned(),
        Some(ColumnDefault::Null) | None if column.nullable => "NULL".to_owned(),
        _ => return Err(Error::invalid(format!("Column has no default value. column: {}", column.name))),
    })
}

pub(super) fn refuse_generated(column: &Column) -> Result<()> {
    let refusal = |_| Error::invalid(format!("The generated column {} cannot be given a value", column.name));
    column.generated.as_ref().map(refusal).map_or(Ok(()), Err)
}

/// Sorted, so that two lists can be compared.
pub(super) fn partition_names(table: &Table, written: Option<&[String]>) -> Result<Option<Vec<String>>> {
    let Some(written) = written else { return Ok(None) };
    let known = written.iter().map(|name| Ok(crate::table::named_partition(table, name)?.spec.name.clone()));
    let mut names = known.collect::<Result<Vec<_>>>()?;
    names.sort();
    names.dedup();
    Ok(Some(names))
}

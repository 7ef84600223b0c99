//! A table's definition.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ColumnId, ColumnType, Partitioning};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// Hidden columns come last.
    pub columns: Vec<Column>,
    pub next_column_id: ColumnId,
    pub model: KeyModel,
    pub key: Vec<ColumnId>,
    /// The key, unless ORDER BY says otherwise.
    pub sort_key: Vec<ColumnId>,
    /// The columns by which compaction divides rows among files, if any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_key: Vec<ColumnId>,
    pub partitioning: Partitioning,
    pub distribution: Option<Distribution>,
    pub comment: Option<String>,
    pub properties: Vec<(String, String)>,
    /// Whether a load may delete keys.
    pub has_batch_delete: bool,
}

/// Column names ignore letter case.
pub fn is_same_name(a: &str, b: &str) -> bool {
    if a.is_ascii() && b.is_ascii() { a.eq_ignore_ascii_case(b) } else { a.to_lowercase() == b.to_lowercase() }
}

impl Schema {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| is_same_name(&column.name, name))
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|position| &self.columns[position])
    }

    pub fn column_with(&self, id: ColumnId) -> Option<&Column> {
        self.columns.iter().find(|column| column.id == id)
    }

    pub fn position_of(&self, id: ColumnId) -> Option<usize> {
        self.columns.iter().position(|column| column.id == id)
    }

    /// `name` is in lower case.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn visible_columns(&self) -> &[Column] {
        &self.columns[..self.columns.partition_point(|column| !column.id.is_reserved())]
    }

    /// The order of rows within a file. Key look-ups need that of the key.
    pub fn file_order(&self) -> &[ColumnId] {
        if self.model.is_keyed() { &self.key } else { &self.sort_key }
    }

    /// Where the columns of a key stand in the table.
    pub fn positions(&self, ids: &[ColumnId]) -> Vec<usize> {
        ids.iter().map(|&id| self.position_of(id).expect("a column in use cannot be dropped")).collect()
    }

    pub fn columns_with(&self, ids: &[ColumnId]) -> Vec<&Column> {
        self.positions(ids).into_iter().map(|position| &self.columns[position]).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub column_type: ColumnType,
    pub nullable: bool,
    pub default: Option<ColumnDefault>,
    pub aggregate: Option<Aggregate>,
    pub generated: Option<Generated>,
    /// The value, as text, of rows that were stored before the column was added.
    pub fill: Option<String>,
    pub comment: Option<String>,
}

impl Column {
    /// It may be NULL, and has no default.
    pub fn new(id: ColumnId, name: &str, column_type: ColumnType) -> Self {
        let (default, aggregate, generated, fill, comment) = Default::default();
        Self { id, name: name.to_owned(), column_type, nullable: true, default, aggregate, generated, fill, comment }
    }

    pub fn is_auto_increment(&self) -> bool {
        matches!(self.default, Some(ColumnDefault::AutoIncrement { .. }))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    Null,
    Literal(String),
    CurrentTimestamp {
        fraction_digits: u8,
    },
    CurrentDate,
    Uuid,
    /// It also stands in for a NULL.
    AutoIncrement {
        start: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generated {
    pub expression: String,
    /// Fixed when the column is declared, so that its value depends on the row alone.
    pub time_zone: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyModel {
    Duplicate,
    Aggregate,
    Unique,
    Primary,
}

impl KeyModel {
    /// Whether a row replaces the stored one with its key.
    pub fn is_keyed(self) -> bool {
        matches!(self, Self::Unique | Self::Primary)
    }
}

impl fmt::Display for KeyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Duplicate => "DUPLICATE",
            Self::Aggregate => "AGGREGATE",
            Self::Unique => "UNIQUE",
            Self::Primary => "PRIMARY",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    Replace,
    ReplaceIfNotNull,
}

impl Aggregate {
    pub const ALL: [Self; 5] = [Self::Sum, Self::Min, Self::Max, Self::Replace, Self::ReplaceIfNotNull];

    pub fn name(self) -> &'static str {
        match self {
            Self::Sum => "SUM",
            Self::Min => "MIN",
            Self::Max => "MAX",
            Self::Replace => "REPLACE",
            Self::ReplaceIfNotNull => "REPLACE_IF_NOT_NULL",
        }
    }
}

/// Recorded and shown. It has no effect on how rows are stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    /// Empty for RANDOM.
    pub hash_columns: Vec<ColumnId>,
    pub buckets: Option<u32>,
}

//! A table's definition.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{ColumnId, ColumnType, Partitioning};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub columns: Vec<Column>,
    pub next_column_id: ColumnId,
    pub model: KeyModel,
    pub key: Vec<ColumnId>,
    /// The order of rows within a file: the key, unless ORDER BY says otherwise.
    pub sort_key: Vec<ColumnId>,
    pub partitioning: Partitioning,
    pub distribution: Option<Distribution>,
    pub comment: Option<String>,
    pub properties: Vec<(String, String)>,
}

impl Schema {
    /// Column names ignore letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        self.columns.iter().position(|column| column.name.to_lowercase() == name)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|position| &self.columns[position])
    }

    /// Where the columns of a key stand in the table.
    pub fn positions(&self, ids: &[ColumnId]) -> Vec<usize> {
        let position = |id| self.columns.iter().position(|column| column.id == id);
        ids.iter().map(|&id| position(id).expect("a column in use cannot be dropped")).collect()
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnDefault {
    Null,
    Literal(String),
    CurrentTimestamp { fraction_digits: u8 },
    CurrentDate,
    Uuid,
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
}

impl fmt::Display for KeyModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Duplicate => "DUPLICATE",
            Self::Aggregate => "AGGREGATE",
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

//! Partitions, and the values that bound them.

use serde::{Deserialize, Serialize};

use crate::{ColumnId, PartitionId, Version};

/// A value of a column whose type is known elsewhere. Booleans, integers, unscaled decimals, days
/// and microseconds since 1970 are all `Int`. The derived order is the order of values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scalar {
    Min,
    Null,
    Int(i128),
    Text(String),
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    Hour,
    Day,
    Week,
    Month,
    Year,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Partitioning {
    None,
    Range(Vec<ColumnId>),
    List(Vec<ColumnId>),
    /// A partition for every `step` units of time that a load brings.
    AutoRange {
        column: ColumnId,
        unit: TimeUnit,
        step: u32,
    },
    /// A partition for every value that a load brings.
    AutoList(Vec<ColumnId>),
}

impl Partitioning {
    pub fn columns(&self) -> &[ColumnId] {
        match self {
            Self::None => &[],
            Self::Range(columns) | Self::List(columns) | Self::AutoList(columns) => columns,
            Self::AutoRange { column, .. } => std::slice::from_ref(column),
        }
    }

    pub fn is_automatic(&self) -> bool {
        matches!(self, Self::AutoRange { .. } | Self::AutoList(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bounds {
    /// The one partition of an unpartitioned table.
    All,
    List(Vec<Vec<Scalar>>),
    /// Includes `lower` and excludes `upper`.
    Range {
        lower: Vec<Scalar>,
        upper: Vec<Scalar>,
    },
}

impl Bounds {
    pub fn holds(&self, key: &[Scalar]) -> bool {
        match self {
            Self::All => true,
            Self::List(keys) => keys.iter().any(|listed| listed == key),
            Self::Range { lower, upper } => lower.as_slice() <= key && key < upper.as_slice(),
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            _ if self == other => true,
            (_, Self::List(keys)) => keys.iter().all(|key| self.holds(key)),
            (Self::Range { lower, upper }, Self::Range { lower: from, upper: to }) => lower <= from && to <= upper,
            _ => *self == Self::All,
        }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(keys), other) | (other, Self::List(keys)) => keys.iter().any(|key| other.holds(key)),
            (Self::Range { lower, upper }, Self::Range { lower: from, upper: to }) => lower < to && from < upper,
            _ => true,
        }
    }
}

/// A partition as a statement or a writer describes it, whether or not it exists yet.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PartitionSpec {
    pub name: String,
    pub bounds: Bounds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub id: PartitionId,
    pub spec: PartitionSpec,
    /// The table's version when the partition's rows last changed.
    pub version: Version,
    pub changed_at_ms: i64,
}

//! Identifiers. None is ever reused, so something dropped cannot be mistaken for its successor.

use std::fmt;

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};
use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl ToSql for $name {
            fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
                self.0.to_sql(target)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                FromSql::column_result(value).map(Self)
            }
        }
    };
}

id!(DatabaseId(i64));
id!(TableId(i64));
id!(PartitionId(i64));
id!(FileId(i64));
id!(TransactionId(i64));
id!(JobId(i64));
id!(BackendId(i64));
id!(
    /// Counts a table's commits from 1. A snapshot is nothing more than this number.
    Version(i64)
);
id!(
    /// Counts a table's definitions from 1.
    SchemaId(i32)
);
id!(
    /// A column within its table, and its field id in stored files.
    ColumnId(i32)
);

/// Field ids that no declared column gets.
impl ColumnId {
    pub const FIRST: Self = Self(1);
    /// Stored files carry these three once rows move between files.
    pub const TRANSACTION: Self = Self(i32::MAX - 1);
    pub const VERSION: Self = Self(i32::MAX - 2);
    pub const DELETED_VERSION: Self = Self(i32::MAX - 3);
    pub const SEQUENCE: Self = Self(i32::MAX - 4);
    pub const DELETE_SIGN: Self = Self(i32::MAX - 5);
    /// Which columns each row of a flexible partial update gives, until it commits.
    pub const PRESENCE: Self = Self(i32::MAX - 6);

    pub fn is_reserved(self) -> bool {
        self >= Self::PRESENCE
    }
}

impl BackendId {
    /// The server that keeps the catalog.
    pub const COORDINATOR: Self = Self(1);
}

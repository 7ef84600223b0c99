//! Stored records carry a CRC-32, since SQLite's pages have none. A flipped bit in a file's range or
//! in a list of deleted rows would otherwise change the answers to queries.
//!
//! Text is the JSON array `[checksum,record]`. Bytes are followed by their checksum.

use roaring::RoaringBitmap;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::binary::portable;

/// A record in a text column.
pub(crate) struct Json<T>(pub T);

/// Rows of a file, in a blob column.
pub(crate) struct Positions<T = RoaringBitmap>(pub T);

pub(crate) fn checksummed_text(json: &str) -> String {
    format!("[{},{json}]", crc32fast::hash(json.as_bytes()))
}

pub(crate) fn checksummed_bytes(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The record within a stored value. None if it is damaged.
pub(crate) fn verified(value: ValueRef<'_>) -> Option<&[u8]> {
    let (checksum, record) = match value {
        ValueRef::Text([b'[', inside @ .., b']']) => {
            let (digits, rest) = inside.split_at(inside.iter().position(|&byte| byte == b',')?);
            (str::from_utf8(digits).ok()?.parse().ok()?, &rest[1..])
        }
        ValueRef::Blob(bytes) => bytes.split_last_chunk().map(|(record, last)| (u32::from_le_bytes(*last), record))?,
        _ => return None,
    };
    (crc32fast::hash(record) == checksum).then_some(record)
}

fn record_in(value: ValueRef<'_>) -> FromSqlResult<&[u8]> {
    verified(value).ok_or_else(|| FromSqlError::Other("a record fails its checksum".into()))
}

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        checksummed_text(&text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?).to_sql(target)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(record_in(value)?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

impl ToSql for Positions<&RoaringBitmap> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        checksummed_bytes(portable(self.0)).to_sql(target)
    }
}

impl FromSql for Positions {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        RoaringBitmap::deserialize_from(record_in(value)?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

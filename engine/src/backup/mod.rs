//! Copies of a data directory, in another directory or in a bucket. Many share one place:
//!
//! ```text
//! files/<digest>.parquet    each table file once, however many backups need it
//! backups/<name>.db         the catalog
//! backups/<name>.json       written last, so a backup without it does not exist
//! ```
//!
//! Every byte is verified on its way out and on its way back.

mod archive;
mod restore;
mod save;

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use wharf_catalog::FileContents;

pub use self::restore::restore;
pub use self::save::back_up;

/// Where backups are kept.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct BackupPlace {
    /// A directory's path, or a URL such as `s3://bucket/prefix`.
    pub location: String,
    /// The storage properties that a load would need for the URL.
    pub properties: Vec<(String, String)>,
}

/// Properties hold secrets.
impl fmt::Debug for BackupPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BackupPlace").field("location", &self.location).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BackupReport {
    /// The time at which it was taken, in UTC.
    pub name: String,
    /// The table files that it has.
    pub files: u64,
    /// Those that had to be copied.
    pub copied_files: u64,
    /// Of those, and of the catalog.
    pub copied_bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    catalog: FileContents,
    /// The names of the table files that it needs.
    files: Vec<String>,
}

fn catalog_name(backup: &str) -> String {
    format!("backups/{backup}.db")
}

fn manifest_name(backup: &str) -> String {
    format!("backups/{backup}.json")
}

/// A path alone would not do: a restored directory and its original go on to use the same paths.
fn file_name(file: &FileContents) -> String {
    let mut digest = Sha256::new().chain_update(&file.path).chain_update(file.bytes.to_le_bytes());
    file.checksums.iter().for_each(|checksum| digest.update(checksum.to_le_bytes()));
    format!("files/{}.parquet", hex::encode(&digest.finalize()[..16]))
}

//! Merge on write, for UNIQUE KEY and PRIMARY KEY tables.
//!
//! At most one row of each key is alive, so a query reads the files as they are, less their dead rows.
//! A load writes sorted files, repeated keys included. Its commit walks them in key order, finds the
//! stored row of each key through the [`blocks`] of the older files, and marks every loser dead:
//!
//! ```text
//! stored   k=1 s=5   k=2 s=9              dead after the commit: stored k=1,
//! load     k=1 s=7   k=2 s=3   k=3 s=1    and the load's own k=2
//! ```
//!
//! Nothing here holds more than a few blocks, so memory does not grow with the number of keys.

mod blocks;
mod encoding;
mod partial;
mod resolve;

pub(super) use self::blocks::{BlockCache, are_distinct, describe_blocks};
pub(super) use self::encoding::encode;
pub(super) use self::partial::complete_rows;
pub(super) use self::resolve::{Resolution, Resolver};

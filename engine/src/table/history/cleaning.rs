//! How long history is kept, and freeing what has outlived that.

use chrono::Utc;
use wharf_catalog::{Schema, Table, Version};

use crate::error::Result;
use crate::table::Warehouse;

pub(crate) const KEEP_PROPERTY: &str = "history_keep_seconds";
pub(crate) const DEFAULT_KEEP_SECONDS: u32 = 7 * 86_400;

pub(crate) fn keep_ms(schema: &Schema) -> i64 {
    1000 * i64::from(
        schema.property(KEEP_PROPERTY).and_then(|seconds| seconds.trim().parse().ok()).unwrap_or(DEFAULT_KEEP_SECONDS),
    )
}

/// The version that was current when the kept period began, so that every moment in it can be read.
pub(crate) fn oldest_to_keep(warehouse: &Warehouse, table: &Table) -> Result<Version> {
    Ok(warehouse.catalog.version_at(table, Utc::now().timestamp_millis() - keep_ms(&table.schema))?.unwrap_or_default())
}

/// Files go once no query reads them.
pub(crate) fn clean(warehouse: &Warehouse, table: &Table) -> Result<()> {
    let oldest = oldest_to_keep(warehouse, table)?;
    // Dropping a tag frees files though no version has aged.
    if oldest > table.oldest_version || !warehouse.catalog.expirable_files(table, oldest)?.is_empty() {
        warehouse.catalog.expire_versions(table, oldest)?;
    }
    Ok(())
}

//! A table's properties. They are stored as written, and shown again by SHOW CREATE TABLE.

use wharf_catalog::Schema;

use super::dynamic::DynamicPartitions;
use super::features::{BATCH_DELETE, SEQUENCE_COLUMN, SEQUENCE_TYPE};
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::table::compaction::TOMBSTONE_PROPERTY;
use crate::table::history::KEEP_PROPERTY;

/// These say how a cluster stores and copies data, so none can change a result.
const PHYSICAL: &[&str] = &[
    "binlog.enable",
    "bloom_filter_columns",
    "bloom_filter_fpp",
    "bucket_size",
    "colocate_with",
    "compaction_policy",
    "compression",
    "data_size",
    "datacache.enable",
    "datacache.partition_duration",
    "disable_auto_compaction",
    "dynamic_partition.buckets",
    "dynamic_partition.hot_partition_num",
    "dynamic_partition.replication_allocation",
    "dynamic_partition.replication_num",
    "dynamic_partition.storage_medium",
    "dynamic_partition.storage_policy",
    "enable_async_write_back",
    "enable_mow_light_delete",
    "enable_persistent_index",
    "enable_single_replica_compaction",
    "enable_unique_key_merge_on_write",
    "enable_unique_key_skip_bitmap_column",
    "estimate_partition_size",
    "fast_schema_evolution",
    "group_commit_data_bytes",
    "group_commit_interval_ms",
    "in_memory",
    "inverted_index_storage_format",
    "is_being_synced",
    "light_schema_change",
    "min_load_replica_num",
    "persistent_index_type",
    "replicated_storage",
    "replication_allocation",
    "replication_num",
    "storage_cooldown_time",
    "storage_cooldown_ttl",
    "storage_format",
    "storage_medium",
    "storage_volume",
    "store_row_column",
    "write_quorum",
];

/// These would drop rows.
const REFUSED: &[&str] = &["partition_live_number", "partition_ttl", "partition_retention_condition"];

pub(crate) fn take_physical_properties(properties: &mut Properties) {
    properties.take(PHYSICAL);
    properties.take_matching(|key| key.starts_with("time_series_compaction_"));
    // ALTER TABLE puts this before a property to set it for future partitions.
    properties.take_matching(|key| key.strip_prefix("default.").is_some_and(|key| PHYSICAL.contains(&key)));
}

pub(super) fn set(schema: &mut Schema, properties: Properties) {
    for (key, value) in properties.iter() {
        let key = key.to_ascii_lowercase();
        match schema.properties.iter_mut().find(|(known, _)| *known == key) {
            Some((_, known)) => *known = value.to_owned(),
            None => schema.properties.push((key, value.to_owned())),
        }
    }
}

pub(super) fn change(schema: &mut Schema, properties: Properties) -> Result<()> {
    let is_feature =
        |key: &&str| [SEQUENCE_COLUMN, SEQUENCE_TYPE, BATCH_DELETE].iter().any(|name| name.eq_ignore_ascii_case(key));
    if let Some(key) = properties.iter().map(|(key, _)| key).find(is_feature) {
        return Err(Error::unsupported(format!("Changing {key} is not supported; use ALTER TABLE … ENABLE FEATURE")));
    }
    set(schema, properties);
    Ok(())
}

pub(super) fn of(schema: &Schema) -> Properties {
    schema.properties.iter().cloned().collect()
}

pub(super) fn check(schema: &Schema) -> Result<()> {
    let mut properties = of(schema);
    if let Some((key, _)) = properties.iter().find(|(key, _)| REFUSED.contains(key)) {
        return Err(Error::unsupported(format!("The property {key} is not supported")));
    }
    take_physical_properties(&mut properties);
    properties.take(&[SEQUENCE_COLUMN, SEQUENCE_TYPE]);
    properties.take_parsed::<u32>(&[TOMBSTONE_PROPERTY], "a whole number of seconds")?;
    properties.take_parsed::<u32>(&[KEEP_PROPERTY], "a whole number of seconds")?;
    DynamicPartitions::take(&mut properties, schema)?;
    properties.finish()
}

//! The properties of tables and partitions that are accepted, and have no effect.

use crate::properties::Properties;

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

pub(crate) fn take_physical_properties(properties: &mut Properties) {
    properties.take(PHYSICAL);
    properties.take_matching(|key| key.starts_with("time_series_compaction_"));
    // ALTER TABLE puts this before a property to set it for future partitions.
    properties.take_matching(|key| key.strip_prefix("default.").is_some_and(|key| PHYSICAL.contains(&key)));
}
